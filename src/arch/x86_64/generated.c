#include "arch/generated.h"

#include "arch/registers.h"

/* In `pattern`, a question mark stands for any byte. */
static bool has(struct machine_code code, uint64_t address, const char *pattern)
{
    struct bytes bytes = bytes_slice(code.bytes, address - code.address, strlen(pattern));
    for (size_t i = 0; i < bytes.size; i++)
        if (pattern[i] != '?' && (uint8_t)pattern[i] != bytes.data[i])
            return false;
    return bytes.size == strlen(pattern);
}

/* The operand of an instruction that has a form with one byte and a form with four; or 0. */
static uint64_t operand(struct machine_code code, uint64_t address, const char *brief, const char *wide)
{
    bool is_brief = has(code, address, brief);
    struct reader reader = reader_of(code.bytes, address - code.address + strlen(brief));
    return is_brief ? read_u8(&reader) : has(code, address, wide) ? read_u32(&reader) : 0;
}

static uint64_t subtracted_from_sp(struct machine_code code, uint64_t address)
{
    return operand(code, address, "\x48\x83\xec", "\x48\x81\xec");
}

#define PUSH_FP "\x55"
#define POP_FP "\x5d"
#define LEAVE "\xc9"
#define SET_FP "\x48\x8b\xec"
#define RETURN "\xc3"

/* A method probes the stack, pushes the frame pointer and makes room; or it makes room and stores the frame
 * pointer. It ends by undoing that, and by asking whether the VM wants it to stop. */
struct frame_extent generated_java_extent(struct machine_code code, uint64_t address, uint32_t size)
{
    const struct frame_extent none = EXTENT_AT_ENTRY, pushed = {2 * WORD_SIZE, .has_kept_fp = true};
    uint64_t rest = size - 2 * WORD_SIZE, room = subtracted_from_sp(code, address);
    if (has(code, address, "\x89\x84\x24???\xff") || (room && room == size - WORD_SIZE) ||
        (has(code, address, PUSH_FP) &&
         (has(code, address + 1, SET_FP) || subtracted_from_sp(code, address + 1) == rest)))
        return none;
    if ((room && room == rest) || has(code, address, SET_FP) || has(code, address, POP_FP))
        return pushed;
    if (has(code, address, RETURN) || has(code, address, "\x0f?????" RETURN) ||
        has(code, address, "\x49\x3b\xa7") || has(code, address, "\x49\x3b\x67") ||
        has(code, address - 5, "\x48\x83\xc4?" POP_FP) || has(code, address - 1, LEAVE "\x49?\x7f\x08"))
        return none;
    uint64_t stored_at = operand(code, address, "\x48\x89\x6c\x24", "\x48\x89\xac\x24");
    return (struct frame_extent){size, .has_kept_fp = !stored_at || stored_at != rest};
}

/* Other bytes hardly ever look like a jump with four bytes of distance that stays within the function. */
uint64_t generated_script_next_jump(struct machine_code code, uint64_t first_exit, uint64_t end)
{
    enum {
        JUMP = 0xe9,
        CONDITIONAL_JUMPS = 0x80
    };
    const uint8_t *bytes = code.bytes.data;
    for (size_t at = 0; at + 1 + sizeof(int32_t) <= code.bytes.size; at++) {
        struct reader reader = reader_of(code.bytes, at + 1);
        uint64_t target = code.address + at + 1 + sizeof(int32_t) + read_signed(&reader, sizeof(int32_t));
        bool is_conditional = at && bytes[at - 1] == 0x0f && (bytes[at] & 0xf0) == CONDITIONAL_JUMPS;
        bool is_to_exit =
            target >= first_exit && target < end && (target - first_exit) % GENERATED_EXIT_BYTES == 0;
        if (bytes[at] == JUMP ? is_to_exit || target < code.address + at : is_conditional && is_to_exit)
            return target;
    }
    return 0;
}

bool generated_script_is_abandoned(struct machine_code code, uint64_t address)
{
    return has(code, address, "\x41\xff\x55?"); /* a call through the table of built-ins */
}

/* A function checks whether it is still wanted, and then sets up its frame. Once it has left that, it drops
 * its arguments from below the return address, which is then in a register for two instructions. */
struct frame_extent generated_script_extent(struct machine_code code, uint64_t address, bool has_start)
{
    enum {
        MOST_EPILOGUE_BYTES = 24
    };
    const struct frame_extent none = EXTENT_AT_ENTRY, pushed = {2 * WORD_SIZE, .has_kept_fp = true};
    for (uint64_t at = code.address; has_start && at < code.address + code.bytes.size; at++) {
        if (!has(code, at, PUSH_FP "\x48\x89\xe5"))
            continue;
        if (address <= at + 1)
            return address <= at ? none : pushed;
        break;
    }
    for (uint64_t at = address; address - at <= MOST_EPILOGUE_BYTES && !has(code, at - 1, RETURN); at--)
        if (has(code, at - 4, "\x48\x8b\xe5" POP_FP))
            return none;
    return (struct frame_extent){0};
}

/* The code runs on the stack of its process, and changes to the thread's to call C. */
struct erlang_effect generated_erlang_effect(struct machine_code code, const struct instruction *instruction)
{
    enum effect effect = instruction->effect;
    bool loads = instruction->flow == FLOW_ONWARD && effect != EFFECT_PUSH &&
                 (has(code, code.address, "?\x89") || has(code, code.address, "?\x8b"));
    return (struct erlang_effect){
        .back = has(code, code.address, "\x49\x8b\x65?")
                    ? (struct erlang_exit){true, REGISTER_R13, code.bytes.data[3]}
                    : (struct erlang_exit){has(code, code.address, "\x48\x89\xec"), REGISTER_FP, 0},
        .leaves = effect == EFFECT_LOSE_SP,
        .amount = effect == EFFECT_ADD_TO_SP ? instruction->amount
                  : effect == EFFECT_PUSH    ? -WORD_SIZE
                  : effect == EFFECT_POP     ? WORD_SIZE
                                             : 0,
        .loaded = loads ? instruction->operand : REGISTER_COUNT,
    };
}
