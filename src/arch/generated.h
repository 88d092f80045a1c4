/* The code and the frames that the compilers of HotSpot, V8 and Erlang make for this processor. */
#pragma once

#include "arch/instruction.h"

#ifdef __aarch64__
#include "arch/arm64/conventions.h"
#else
#include "arch/x86_64/conventions.h"
#endif

/* How much of its frame a function has at one instruction. */
struct frame_extent {
    uint32_t size;    /* from the stack pointer to just past the return address */
    bool has_kept_fp; /* its caller's frame pointer lies below that address, and not in the register alone */
    bool is_in_link;  /* the return address is in the link register; `size` is then all that it has pushed */
};

#define EXTENT_AT_ENTRY ((struct frame_extent){RETURN_SIZE, .is_in_link = HAS_LINK_REGISTER})

enum {
    GENERATED_BYTES_BEFORE = 8,
    GENERATED_EXIT_BYTES = 4,     /* of each call by which V8's code goes back to the interpreter */
    GENERATED_SCRIPT_BYTES = 192, /* enough for what comes before the prologue of V8's code */
};

/* In a compiled Java method whose whole frame has `size` bytes. `code` has that many around `address`. */
struct frame_extent generated_java_extent(struct machine_code code, uint64_t address, uint32_t size);

/* Where the first jump in `code` leads that either goes back for good, or may go to one of the exits; or 0.
 */
uint64_t generated_script_next_jump(struct machine_code code, uint64_t first_exit, uint64_t end);

/* Whether V8 has redirected a return address to here, since the function's code has become invalid. */
bool generated_script_is_abandoned(struct machine_code code, uint64_t address);

/* In a function that V8 has compiled. `code` has GENERATED_SCRIPT_BYTES before `address`, or else `has_start`
 * of the function. All is 0 where the frame pointer is the function's own. */
struct frame_extent generated_script_extent(struct machine_code code, uint64_t address, bool has_start);

/* Where the stack pointer of an Erlang process is, while its code has called C. */
struct erlang_exit {
    bool is_there;
    uint8_t base, offset; /* it is this register, or with an offset the word that this points to */
};

/* What one instruction of Erlang's code does to the stack of its process. */
struct erlang_effect {
    struct erlang_exit back; /* it takes that stack up again */
    bool leaves;             /* it puts it aside */
    int64_t amount;          /* it adds this to its pointer */
    unsigned loaded;         /* the register that it copies another or a word into, or REGISTER_COUNT */
    enum erlang_link {
        LINK_UNTOUCHED,
        LINK_SAVED,
        LINK_FROM_PROCESS, /* it loads the link register from `place`, */
        LINK_FROM_THREAD,  /* which is here on the thread's own stack */
    } link;
    int64_t place;
};

struct erlang_effect generated_erlang_effect(struct machine_code code, const struct instruction *instruction);
