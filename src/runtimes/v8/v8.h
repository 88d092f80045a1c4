/* node's V8, as the files of this folder share it. An object is given by its tagged pointer. The collector
 * may move one while it is read, so each is checked for its type, and gives 0 if that is another. */
#pragma once

#include "arch/generated.h"
#include "base/clock.h"
#include "base/dict.h"
#include "runtimes/interpreter.h"

/* What V8 publishes of these is incomplete, and changes its names. They are the same in all releases of one
 * node. */
struct v8_layout {
    unsigned node, major, minor;
    uint8_t closure_shared;
    uint8_t shared_name, shared_script, shared_number;
    uint8_t scope_names, scope_start; /* in words; 0 if the start follows the function's names */
    uint8_t bytecode_positions, bytecode_start;
    uint8_t code_data, code_positions, code_flags, code_size;
    uint8_t data_literals, data_shared, data_inlinings; /* in words, in the data for deoptimisation */
    bool has_bare_maglev;
};

/* The numbers that depend on how it was built, by their names after "v8dbg_". */
#define V8_CONSTANTS(EACH) \
    EACH(word_size, "TaggedSize") \
    EACH(first_other_type, "FirstNonstringType") \
    EACH(map_type, "type_Map__MAP_TYPE") \
    EACH(code_type, "type_Code__CODE_TYPE") \
    EACH(stream_type, "type_InstructionStream__INSTRUCTION_STREAM_TYPE") \
    EACH(bytecode_type, "type_BytecodeArray__BYTECODE_ARRAY_TYPE") \
    EACH(interpreter_data_type, "type_InterpreterData__INTERPRETER_DATA_TYPE") \
    EACH(shared_type, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE") \
    EACH(wrapper_type, "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE") \
    EACH(scope_type, "type_ScopeInfo__SCOPE_INFO_TYPE") \
    EACH(script_type, "type_Script__SCRIPT_TYPE") \
    EACH(debug_type, "type_DebugInfo__DEBUG_INFO_TYPE") \
    EACH(bytes_type, "type_ByteArray__BYTE_ARRAY_TYPE") \
    EACH(trusted_bytes_type, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE") \
    EACH(code_header_size, "class_Code__instruction_start__uintptr_t") \
    EACH(baseline_kind, "CodeKindBaseline") \
    EACH(wasm_frame, "frametype_WasmFrame")

struct v8_constants {
#define DECLARE(name, symbol) uint32_t name;
    V8_CONSTANTS(DECLARE)
#undef DECLARE
};

struct v8 {
    struct interpreter base;
    struct v8_layout at;
    struct v8_constants is;
    struct address_span builtins; /* in the module's file */
    VEC(uint8_t) bytecode_sizes;  /* for each of three widths of operands; or none */
    uint64_t now_ns, trust_ns;    /* for so long, what was found at an address is not checked again */

    struct dict interpreter_returns;  /* frames.c */
    struct dict sites, owners;        /* code.c */
    VEC(struct script_frame) inlined; /* of the sites */
    VEC(uint8_t) table, bytecode;     /* that were read last */
    struct dict functions, scripts;   /* functions.c */
    VEC(uint32_t) line_starts;        /* of the scripts */
};

static inline bool v8_is_object(uint64_t word)
{
    enum {
        TAG_MASK = 7,
        ADDRESS_BITS = 48
    };
    return (word & TAG_MASK) == 1 && !(word >> ADDRESS_BITS);
}

/* Of a word that holds a small integer. */
static inline int64_t v8_integer(uint64_t word)
{
    return (int32_t)(word >> 32);
}

static inline uint64_t v8_field(const struct v8 *v8, uint64_t object, uint64_t offset)
{
    return object ? memory_word(v8->base.memory, object - 1 + offset) : 0;
}

/* objects.c */

enum {
    V8_NO_TYPE = 1 << 16,
    V8_MOST_TABLE_BYTES = 4 << 20,
    V8_ARRAY_ITEMS = 16,
};

uint32_t v8_type_of(const struct v8 *v8, uint64_t object);

static inline bool v8_is_moving(const struct v8 *v8, uint64_t word)
{
    return v8_is_object(word) && v8_type_of(v8, word) == V8_NO_TYPE;
}

/* The object, if it has this type; else 0. */
uint64_t v8_as(const struct v8 *v8, uint64_t object, uint32_t type);

uint64_t v8_length(const struct v8 *v8, uint64_t array);

/* 0 beyond the end. A function that is held weakly, or through a wrapper, is given itself. */
uint64_t v8_item(const struct v8 *v8, uint64_t array, uint64_t index);

/* An array of bytes, or nothing. It holds until the next call. */
struct reader v8_read_table(struct v8 *v8, uint64_t table);

/* The characters of a string that is in one piece. */
struct v8_characters {
    uint64_t address;
    uint32_t count, width; /* 0 for any other object */
};

struct v8_characters v8_characters_of(const struct v8 *v8, uint64_t string);

/* "" unless it is a string. False if a part of it is being moved. */
bool v8_read_string(const struct v8 *v8, uint64_t string, char *text, size_t size);

/* functions.c. A function here is what all closures of one piece of source share. */

uint64_t v8_function_of(const struct v8 *v8, uint64_t closure);
uint64_t v8_bytecode_of(const struct v8 *v8, uint64_t function);

enum {
    V8_NO_POSITION = -1,
    V8_START_POSITION = -2
};

/* Of the function at `address`, for a position in its script. The place is 0 if it cannot be read. */
struct script_frame v8_frame(struct v8 *v8, uint64_t address, int64_t position);

/* maglev.c */

struct v8_maglev_frame {
    uint64_t function;
    int64_t offset; /* in its bytecode */
};

/* For an offset in the instructions, outermost first. Where no call returns, they are approximate. */
size_t v8_maglev_frames(struct v8 *v8, uint64_t data, struct address_span code, uint64_t offset,
                        bool is_return, struct v8_maglev_frame frames[MAX_INLINE_DEPTH]);

/* code.c */

struct v8_site {
    uint64_t key;
    uint64_t holder, stamp, checked_ns;
    enum {
        V8_UNKNOWN,
        V8_STUB,
        V8_UNNAMED, /* a function's, which could not be read */
        V8_NAMED,
    } kind;
    uint64_t function;          /* the outermost, or 0 */
    struct frame_extent extent; /* all 0 where the frame pointer is its own */
    uint32_t first, count;      /* its frames in `inlined`, innermost first */
};

/* `closure` is that of the frame. It may have moved since, and is used only if it fits. */
struct v8_site v8_code_site(struct v8 *v8, uint64_t address, bool is_return, uint64_t closure);
struct v8_site v8_bytecode_site(struct v8 *v8, uint64_t bytecode, uint64_t offset, uint64_t closure);

/* Bounds the memory. No earlier site may be used afterwards. */
void v8_trim_sites(struct v8 *v8);

/* frames.c */
enum crossed v8_cross(struct interpreter *interpreter, struct crossing *crossing);
