/* Where an indirect call got its pointer from, by the moves that lead up to it. */
#include "base/alloc.h"
#include "unwind/x86_decode.h"

enum {
    LOOK_BEHIND_BYTES = 96
};

static const struct pointer unknown = {.base = REGISTER_COUNT};

/* REGISTER_COUNT for one that is no general register of 32 or 64 bits. */
static unsigned number_of(unsigned name)
{
    static const x86_reg names[REGISTER_PC][2] = {
        {X86_REG_RAX, X86_REG_EAX},  {X86_REG_RDX, X86_REG_EDX},  {X86_REG_RCX, X86_REG_ECX},
        {X86_REG_RBX, X86_REG_EBX},  {X86_REG_RSI, X86_REG_ESI},  {X86_REG_RDI, X86_REG_EDI},
        {X86_REG_RBP, X86_REG_EBP},  {X86_REG_RSP, X86_REG_ESP},  {X86_REG_R8, X86_REG_R8D},
        {X86_REG_R9, X86_REG_R9D},   {X86_REG_R10, X86_REG_R10D}, {X86_REG_R11, X86_REG_R11D},
        {X86_REG_R12, X86_REG_R12D}, {X86_REG_R13, X86_REG_R13D}, {X86_REG_R14, X86_REG_R14D},
        {X86_REG_R15, X86_REG_R15D}};
    for (unsigned number = 0; number < ARRAY_SIZE(names); number++)
        if (name == names[number][0] || name == names[number][1])
            return number;
    return REGISTER_COUNT;
}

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
    struct pointer pointer = contents->of[number_of(memory->base)];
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
        return contents->of[number_of(operand->reg)];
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
static bool breaks_off(const cs_insn *decoded, size_t left)
{
    const cs_x86_op *target = decoded->detail->x86.operands;
    if (decoded->id == X86_INS_JMP)
        return target->type != X86_OP_IMM || (uint64_t)target->imm - decoded->address - decoded->size >= left;
    return decoded->id == X86_INS_CALL || decoded->id == X86_INS_RET;
}

static void run(const struct decoder *decoder, struct contents *contents, size_t left)
{
    const cs_insn *decoded = decoder->decoded;
    const cs_x86_op *to = &decoded->detail->x86.operands[0], *from = to + 1;
    cs_regs read, written;
    uint8_t read_count, written_count;
    if (decoded->id == X86_INS_MOV && to->type == X86_OP_REG)
        assign(contents, number_of(to->reg), value_of(contents, from, left));
    else if (decoded->id == X86_INS_LEA && to->size == WORD_SIZE)
        assign(contents, number_of(to->reg), address_of(contents, &from->mem, left));
    else if (breaks_off(decoded, left) ||
             cs_regs_access(decoder->capstone, decoded, read, &read_count, written, &written_count))
        forget(contents);
    else
        for (size_t i = 0; i < written_count; i++)
            assign(contents, number_of(written[i]), unknown);
}

/* Decoding that begins in the middle of an instruction soon falls into step, or misses the call. */
struct pointer decode_pointer(struct decoder *decoder, struct machine_code code, uint64_t return_address)
{
    uint64_t offset = return_address - code.address;
    for (size_t size = offset < LOOK_BEHIND_BYTES ? offset : LOOK_BEHIND_BYTES; size; size--) {
        struct bytes bytes = bytes_slice(code.bytes, offset - size, size);
        uint64_t address = return_address - size;
        struct contents contents;
        forget(&contents);
        while (decoder->decoded && bytes.size &&
               cs_disasm_iter(decoder->capstone, &bytes.data, &bytes.size, &address, decoder->decoded)) {
            if (address == return_address && decoder->decoded->id == X86_INS_CALL)
                return value_of(&contents, decoder->decoded->detail->x86.operands, 0);
            run(decoder, &contents, bytes.size);
        }
    }
    return unknown;
}
