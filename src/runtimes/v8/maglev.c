/* The code of Maglev, node 24's middle tier, has no table of positions. But at each call and each check it
 * may go back to the interpreter, and it describes the frames that it would then make. */
#include <sys/param.h>

#include "runtimes/v8/v8.h"

enum {
    /* In the data for deoptimisation, in words. */
    DATA_TRANSLATIONS = 0,
    DATA_FIRST_EXIT = 9,
    DATA_ENTRIES = 12,
    ENTRY_WORDS = 3,
    ENTRY_TRANSLATION = 1,

    SAFEPOINT_HEADER_BYTES = 16,
    MOST_SAFEPOINT_BYTES = 16 << 10,
    MOST_SCANNED_BYTES = 1024,
    MOST_JUMPS = 3,

    /* The instructions of a translation. The first two begin a frame of the interpreter. */
    FRAME_OPCODES = 2,
    OPCODE_BEGIN = 14,
    OPCODE_BEGIN_WITH_FEEDBACK = 15,
    OPCODE_REPEAT =
        44, /* so many instructions of an earlier translation; a higher one holds that count itself */
    MOST_INSTRUCTIONS = 1 << 16,
};

static const char operand_counts[] = "643321343331003311101111111111111111101111121";

struct safepoint {
    uint64_t offset;
    int64_t exit; /* or -1 */
};

/* The first with an exit, at or after `offset`. The table follows the code. */
static struct safepoint find_safepoint(const struct v8 *v8, struct address_span code, uint64_t offset)
{
    enum {
        SIZE_BITS = 3,
        SIZE_MASK = (1 << SIZE_BITS) - 1
    };
    uint8_t bytes[MOST_SAFEPOINT_BYTES];
    const struct memory *memory = v8->base.memory;
    uint64_t table = code.start + code.size, header = memory_word(memory, table + sizeof(uint32_t));
    uint64_t count = (uint32_t)header, sizes = header >> 33;
    size_t register_size = sizes & SIZE_MASK, offset_size = sizes >> SIZE_BITS & SIZE_MASK,
           exit_size = sizes >> 2 * SIZE_BITS & SIZE_MASK;
    size_t size =
        header >> 32 & 1 ? MIN(count * (2 * offset_size + exit_size + 1 + register_size), sizeof bytes) : 0;
    struct reader reader = {bytes, memory->read(memory, table + SAFEPOINT_HEADER_BYTES, bytes, size), false};
    while (reader.left) {
        struct safepoint point;
        point.offset = read_unsigned(&reader, offset_size);
        point.exit = (int64_t)read_unsigned(&reader, exit_size) - 1;
        read_bytes(&reader, offset_size + 1 + register_size);
        if (!reader.failed && point.offset >= offset && point.exit >= 0)
            return point;
    }
    return (struct safepoint){code.size, -1};
}

/* Of the call that returns to `offset`, or else of the call or check that comes next. -1 if there is none. */
static int64_t find_exit(const struct v8 *v8, struct address_span code, uint64_t first_exit, uint64_t offset,
                         bool is_return)
{
    const struct memory *memory = v8->base.memory;
    for (unsigned jumps = 0; jumps < MOST_JUMPS && offset < first_exit; jumps++, is_return = false) {
        uint8_t bytes[MOST_SCANNED_BYTES];
        struct safepoint point = find_safepoint(v8, code, offset + !is_return);
        size_t size = MIN(MIN(point.offset, first_exit) - offset, sizeof bytes);
        struct machine_code ahead = {offset, {bytes, memory->read(memory, code.start + offset, bytes, size)}};
        offset = generated_script_next_jump(ahead, first_exit, code.size);
        if (!offset)
            return point.exit;
    }
    return offset >= first_exit ? (int64_t)((offset - first_exit) / GENERATED_EXIT_BYTES) : -1;
}

struct translated {
    uint8_t opcode;
    uint64_t operands[3]; /* the first ones */
};

static struct translated read_instruction(struct reader *reader)
{
    struct translated instruction = {read_u8(reader), {0}};
    if (instruction.opcode > OPCODE_REPEAT)
        return (struct translated){OPCODE_REPEAT, {instruction.opcode - OPCODE_REPEAT - 1U}};
    for (size_t i = 0; i < (size_t)(operand_counts[instruction.opcode] - '0'); i++) {
        uint64_t operand = read_uleb(reader);
        if (i < ARRAY_SIZE(instruction.operands))
            instruction.operands[i] = operand;
    }
    return instruction;
}

static bool is_beginning(struct translated instruction)
{
    return instruction.opcode == OPCODE_BEGIN || instruction.opcode == OPCODE_BEGIN_WITH_FEEDBACK;
}

static int64_t with_sign(uint64_t operand)
{
    return operand & 1 ? -(int64_t)(operand >> 1) : (int64_t)(operand >> 1);
}

size_t v8_maglev_frames(struct v8 *v8, uint64_t data, struct address_span code, uint64_t offset,
                        bool is_return, struct v8_maglev_frame frames[MAX_INLINE_DEPTH])
{
    uint64_t first_exit = (uint64_t)v8_integer(v8_item(v8, data, DATA_FIRST_EXIT));
    int64_t exit =
        first_exit && first_exit <= code.size ? find_exit(v8, code, first_exit, offset, is_return) : -1;
    uint64_t entry = DATA_ENTRIES + (uint64_t)exit * ENTRY_WORDS + ENTRY_TRANSLATION;
    if (exit < 0 || entry >= v8_length(v8, data))
        return 0;
    uint64_t start = (uint64_t)v8_integer(v8_item(v8, data, entry));
    struct reader table = v8_read_table(v8, v8_item(v8, data, DATA_TRANSLATIONS));
    const struct bytes bytes = {table.next, table.left};
    struct reader own = reader_of(bytes, start);
    struct translated first = read_instruction(&own);
    /* The earlier translation is read in step with this one. */
    struct reader earlier = reader_of(bytes, start - first.operands[0]);
    read_instruction(&earlier);
    size_t count = 0;
    uint64_t repeats = 0;
    for (unsigned steps = 0; is_beginning(first) && (repeats || own.left) && steps < MOST_INSTRUCTIONS;
         steps++) {
        struct translated instruction = repeats ? (struct translated){0} : read_instruction(&own);
        repeats = instruction.opcode == OPCODE_REPEAT ? instruction.operands[0] : repeats;
        struct translated repeated = read_instruction(&earlier);
        if (repeats) {
            instruction = repeated;
            repeats--;
        }
        if (is_beginning(instruction) || own.failed || count == MAX_INLINE_DEPTH)
            break;
        if (instruction.opcode < FRAME_OPCODES)
            frames[count++] = (struct v8_maglev_frame){v8_item(v8, v8_item(v8, data, v8->at.data_literals),
                                                               (uint64_t)with_sign(instruction.operands[1])),
                                                       with_sign(instruction.operands[0])};
    }
    return count;
}
