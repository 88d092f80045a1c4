#include "unwind/x86_decode.h"

void decoder_init(struct decoder *decoder)
{
    *decoder = (struct decoder){0};
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->capstone) == CS_ERR_OK) {
        cs_option(decoder->capstone, CS_OPT_DETAIL, CS_OPT_ON);
        decoder->decoded = cs_malloc(decoder->capstone);
    }
}

void decoder_deinit(struct decoder *decoder)
{
    if (decoder->decoded)
        cs_free(decoder->decoded, 1);
    cs_close(&decoder->capstone);
}

static bool is_register(const cs_x86_op *operand, x86_reg name)
{
    return operand->type == X86_OP_REG && operand->reg == name;
}

static bool is_offset_from(const cs_x86_op *operand, x86_reg base)
{
    return operand->type == X86_OP_MEM && operand->mem.base == base && operand->mem.index == X86_REG_INVALID;
}

static int saved_index(const cs_x86_op *operand)
{
    static const x86_reg names[SAVED_COUNT] = {X86_REG_RBP, X86_REG_RBX, X86_REG_R12,
                                               X86_REG_R13, X86_REG_R14, X86_REG_R15};
    for (int i = 0; i < SAVED_COUNT; i++)
        if (is_register(operand, names[i]))
            return i;
    return NO_INDEX;
}

static struct instruction with_amount(enum effect effect, int64_t amount)
{
    return (struct instruction){.effect = effect, .amount = amount};
}

static struct instruction classify_write_to_sp(unsigned id, const cs_x86_op *from)
{
    if ((id == X86_INS_ADD || id == X86_INS_SUB) && from->type == X86_OP_IMM)
        return with_amount(EFFECT_ADD_TO_SP, id == X86_INS_ADD ? from->imm : -from->imm);
    if (id == X86_INS_LEA && is_offset_from(from, X86_REG_RSP))
        return with_amount(EFFECT_ADD_TO_SP, from->mem.disp);
    if (id == X86_INS_LEA && is_offset_from(from, X86_REG_RBP))
        return with_amount(EFFECT_SP_FROM_FP, from->mem.disp);
    if (id == X86_INS_MOV && is_register(from, X86_REG_RBP))
        return with_amount(EFFECT_SP_FROM_FP, 0);
    return with_amount(id == X86_INS_CMP || id == X86_INS_TEST ? EFFECT_NONE : EFFECT_LOSE_SP, 0);
}

static struct instruction classify(csh capstone, const cs_insn *decoded)
{
    const cs_x86 *detail = &decoded->detail->x86;
    const cs_x86_op *to = &detail->operands[0], *from = &detail->operands[1];
    switch (decoded->id) {
    case X86_INS_PUSH:
    case X86_INS_PUSHFQ:
        return (struct instruction){.effect = EFFECT_PUSH, .index = saved_index(to)};
    case X86_INS_POP:
    case X86_INS_POPFQ:
        return (struct instruction){.effect = EFFECT_POP, .index = saved_index(to)};
    case X86_INS_LEAVE:
        return with_amount(EFFECT_LEAVE, 0);
    case X86_INS_SYSCALL:
        return with_amount(EFFECT_SYSCALL, 0);
    case X86_INS_CALL:
        return with_amount(EFFECT_CALL, 0);
    case X86_INS_RET:
        return with_amount(EFFECT_RETURN, 0);
    case X86_INS_HLT:
    case X86_INS_UD2:
    case X86_INS_INT3:
        return with_amount(EFFECT_STOP, 0);
    case X86_INS_JMP:
        if (to->type == X86_OP_IMM)
            return with_amount(EFFECT_JUMP, to->imm);
        if (is_offset_from(to, X86_REG_RIP))
            return with_amount(EFFECT_JUMP_AWAY,
                               (int64_t)(decoded->address + decoded->size + (uint64_t)to->mem.disp));
        return with_amount(EFFECT_JUMP_ANYWHERE, 0);
    default:
        break;
    }
    if (cs_insn_group(capstone, decoded, CS_GRP_JUMP) && to->type == X86_OP_IMM)
        return with_amount(EFFECT_BRANCH, to->imm);
    if (detail->op_count == 2 && is_register(to, X86_REG_RSP))
        return classify_write_to_sp(decoded->id, from);
    if (decoded->id == X86_INS_MOV && is_register(to, X86_REG_RBP) && is_register(from, X86_REG_RSP))
        return with_amount(EFFECT_FP_FROM_SP, 0);
    if (decoded->id == X86_INS_MOV && from->type == X86_OP_IMM &&
        (is_register(to, X86_REG_AL) || is_register(to, X86_REG_EAX)))
        return with_amount(EFFECT_SET_AX, from->imm);
    return with_amount(EFFECT_NONE, 0);
}

struct instruction decode(struct decoder *decoder, struct machine_code code, uint64_t address)
{
    struct bytes bytes = bytes_slice(code.bytes, address - code.address, MAX_INSTRUCTION_SIZE);
    if (!decoder->decoded || !bytes.size ||
        !cs_disasm_iter(decoder->capstone, &bytes.data, &bytes.size, &address, decoder->decoded))
        return with_amount(EFFECT_JUMP_ANYWHERE, 0);
    struct instruction instruction = classify(decoder->capstone, decoder->decoded);
    instruction.next = address;
    const cs_x86_op *to = decoder->decoded->detail->x86.operands, *from = to + 1;
    unsigned id = decoder->decoded->id;
    instruction.operand = to->type == X86_OP_REG ? to->reg : X86_REG_INVALID;
    instruction.is_sum = (id == X86_INS_ADD && from->type == X86_OP_REG) ||
                         (id == X86_INS_LEA && from->mem.index != X86_REG_INVALID);
    return instruction;
}
