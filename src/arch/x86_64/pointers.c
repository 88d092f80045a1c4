/* Where an indirect call got its pointer from, by the moves that lead up to it. */
#include "arch/x86_64/decoder.h"
#include "base/alloc.h"

enum {
    LOOK_BEHIND_BYTES = 96
};

static const struct pointer unknown = {.base = REGISTER_COUNT};

/* What each register holds, in terms of the registers as they are now. */
struct contents {
    struct pointer of[REGISTER_COUNT + 1];
};

static void forget(struct contents *contents)
{
    for (unsigned number = 0; number < ARRAY_SIZE(contents->of); number++)
        contents->of[number] = (struct pointer){.base = (uint8_t)number};
}

/* `left` is the distance from the end of the instruction to the return address. */
static struct pointer address_of(const struct contents *contents, const x86_op_mem *memory, size_t left)
{
    if (memory->index != X86_REG_INVALID || memory->segment != X86_REG_INVALID)
        return unknown;
    struct pointer pointer = contents->of[decoder_register(memory->base)];
    if (memory->base == X86_REG_RIP)
        pointer = (struct pointer){.base = REGISTER_PC, .offsets[0] = -(int64_t)left};
    pointer.offsets[pointer.loads] += memory->disp;
    return pointer;
}

static struct pointer value_of(const struct contents *contents, const cs_x86_op *operand, size_t left)
{
    if (operand->size != WORD_SIZE || operand->type == X86_OP_IMM)
        return unknown;
    if (operand->type == X86_OP_REG)
        return contents->of[decoder_register(operand->reg)];
    struct pointer pointer = address_of(contents, &operand->mem, left);
    return pointer.loads++ < MOST_LOADS ? pointer : unknown;
}

/* Unwinding restores the registers that a call keeps, so those stand for themselves. */
static void assign(struct contents *contents, unsigned number, struct pointer value)
{
    for (unsigned other = 0; other < REGISTER_PC; other++)
        if (other != number && contents->of[other].base == number)
            contents->of[other] = unknown;
    if (number < REGISTER_PC && number != REGISTER_SP && !(SAVED_MASK >> number & 1))
        contents->of[number] = value;
}

/* A jump that stays before the call only skips the other arm of a condition. */
static bool breaks_off(const struct instruction *instruction, size_t left)
{
    if (instruction->flow == FLOW_JUMP && !instruction->is_conditional)
        return instruction->target - instruction->next >= left;
    return instruction->flow == FLOW_CALL || instruction->flow == FLOW_RETURN;
}

static void run(const struct decoder *decoder, struct contents *contents, size_t left)
{
    const cs_insn *decoded = decoder->decoded;
    const cs_x86_op *to = &decoded->detail->x86.operands[0], *from = to + 1;
    cs_regs read, written;
    uint8_t read_count, written_count;
    if (decoded->id == X86_INS_MOV && to->type == X86_OP_REG)
        assign(contents, decoder_register(to->reg), value_of(contents, from, left));
    else if (decoded->id == X86_INS_LEA && to->size == WORD_SIZE)
        assign(contents, decoder_register(to->reg), address_of(contents, &from->mem, left));
    else if (cs_regs_access(decoder->capstone, decoded, read, &read_count, written, &written_count))
        forget(contents);
    else
        for (size_t i = 0; i < written_count; i++)
            assign(contents, decoder_register(written[i]), unknown);
}

/* Decoding that begins in the middle of an instruction soon falls into step, or misses the call. */
struct pointer instruction_pointer(struct decoder *decoder, struct machine_code code, uint64_t return_address)
{
    uint64_t offset = return_address - code.address;
    for (size_t size = offset < LOOK_BEHIND_BYTES ? offset : LOOK_BEHIND_BYTES; size; size--) {
        struct contents contents;
        forget(&contents);
        for (uint64_t address = return_address - size; address && address < return_address;) {
            struct instruction instruction = instruction_in(decoder, code, address);
            address = instruction.next;
            if (address == return_address && instruction.flow == FLOW_CALL)
                return value_of(&contents, decoder->decoded->detail->x86.operands, 0);
            if (!decoder->is_known || breaks_off(&instruction, return_address - address))
                forget(&contents);
            else
                run(decoder, &contents, return_address - address);
        }
    }
    return unknown;
}
