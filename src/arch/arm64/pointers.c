/* Where an indirect call got its pointer from, by the moves that lead up to it. */
#include "arch/arm64/words.h"

static const struct pointer unknown = {.base = REGISTER_COUNT};

/* What the register holds at `address`, in terms of the registers that are kept across the call. */
static struct pointer content_of(struct machine_code code, uint64_t address, unsigned number, uint64_t call)
{
    if (number == FIELD_SP || SAVED_MASK >> number & 1)
        return find_writer(code, call, number) < address ? (struct pointer){.base = (uint8_t)number}
                                                         : unknown;
    uint64_t fixed = fixed_address_in(code, address, number), at = find_writer(code, address, number);
    if (fixed)
        return (struct pointer){.base = REGISTER_PC,
                                .offsets[0] = (int64_t)(fixed - call - INSTRUCTION_SIZE)};
    uint32_t word = word_in(code, at);
    struct access access = access_of(word);
    if (copied_register(word) < FIELD_SP)
        return content_of(code, at, copied_register(word), call);
    bool is_second = access.moved[1] == number;
    if (access.base == FIELD_NONE || access.advance || (access.moved[0] != number && !is_second))
        return unknown;
    struct pointer pointer = content_of(code, at, access.base, call);
    pointer.offsets[pointer.loads] += access.offset + (is_second ? WORD_SIZE : 0);
    return pointer.loads++ < MOST_LOADS ? pointer : unknown;
}

struct pointer instruction_pointer(struct decoder *decoder, struct machine_code code, uint64_t return_address)
{
    uint64_t call = return_address - INSTRUCTION_SIZE;
    struct instruction instruction = instruction_in(decoder, code, call);
    return instruction.flow == FLOW_CALL && !instruction.target
               ? content_of(code, call, instruction.operand, call)
               : unknown;
}
