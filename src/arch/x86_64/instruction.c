#include "arch/x86_64/decoder.h"

#include "base/alloc.h"

enum {
    VEX2_PREFIX = 0xc5,
    VEX3_PREFIX = 0xc4,
    EVEX_PREFIX = 0x62,
    VZERO_OPCODE = 0x77,
};

unsigned decoder_register(unsigned name)
{
    static const x86_reg names[][2] = {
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

size_t decoder_operand_size(const uint8_t *bytes)
{
    enum {
        INDEXED = 4,
        NO_BASE = 5
    };
    unsigned mode = bytes[0] >> 6, base = bytes[0] & 7;
    if (mode == 3)
        return 1;
    size_t size = base == INDEXED ? 2 : 1;
    if (base == INDEXED)
        base = bytes[1] & 7;
    return size + (mode == 1 ? 1 : mode == 2 || base == NO_BASE ? 4 : 0);
}

/* capstone 4 does not know many of the instructions that glibc's string functions are made of, and misreads
 * some. None of them branches or touches the stack, so their size is all that is needed, and a name to show.
 */
struct newer {
    size_t size; /* 0 for an instruction of another kind */
    const char *family;
};

static const char *family_of(unsigned map, uint8_t opcode)
{
    static const struct {
        uint8_t map;
        const char *opcodes, *family;
    } families[] = {
        {1, "\x90\x91\x92\x93", "kmov"},
        {1, "\x98", "kortest"},
        {1, "\x99", "ktest"},
        {1, "\x4b", "kunpck"},
        {1, "\x45", "kor"},
        {1, "\x46", "kxnor"},
        {1, "\x74\x75\x76", "vpcmpeq"},
        {2, "\x26\x27", "vptest"},
        {2, "\x78\x79\x7a\x7b\x7c", "vpbroadcast"},
        {3, "\x1e\x1f\x3e\x3f", "vpcmp"},
        {3, "\x25", "vpternlog"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(families); i++)
        if (families[i].map == map && opcode && strchr(families[i].opcodes, opcode))
            return families[i].family;
    return "(vector)";
}

static struct newer as_newer(const uint8_t bytes[MAX_INSTRUCTION_SIZE])
{
    static const uint8_t with_immediate[] = {0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6};
    if (memcmp(bytes, "\x0f\x01\xee", 3) == 0 || memcmp(bytes, "\x0f\x01\xef", 3) == 0)
        return (struct newer){3, bytes[2] & 1 ? "wrpkru" : "rdpkru"};
    size_t prefix_size = bytes[0] == VEX2_PREFIX ? 2 : bytes[0] == VEX3_PREFIX ? 3 : 4;
    unsigned map = bytes[0] == VEX2_PREFIX ? 1 : bytes[1] & 7U;
    uint8_t opcode = bytes[prefix_size];
    if ((prefix_size == 4 && bytes[0] != EVEX_PREFIX) || !map || (map == 1 && opcode == VZERO_OPCODE))
        return (struct newer){0, "(bad)"};
    bool has_immediate = map == 3 || (map == 1 && memchr(with_immediate, opcode, sizeof with_immediate));
    return (struct newer){prefix_size + 1 + decoder_operand_size(bytes + prefix_size + 1) + has_immediate,
                          family_of(map, opcode)};
}

static bool is_register(const cs_x86_op *operand, x86_reg name)
{
    return operand->type == X86_OP_REG && operand->reg == name;
}

static bool is_offset_from(const cs_x86_op *operand, x86_reg base)
{
    return operand->type == X86_OP_MEM && operand->mem.base == base && operand->mem.index == X86_REG_INVALID;
}

static struct instruction with_amount(enum effect effect, int64_t amount)
{
    return (struct instruction){.flow = FLOW_ONWARD, .effect = effect, .amount = amount};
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
    unsigned id = decoded->id;
    switch (id) {
    case X86_INS_PUSH:
    case X86_INS_PUSHFQ:
        return with_amount(EFFECT_PUSH, 0);
    case X86_INS_POP:
    case X86_INS_POPFQ:
        return with_amount(EFFECT_POP, 0);
    case X86_INS_LEAVE:
        return with_amount(EFFECT_LEAVE, 0);
    case X86_INS_SYSCALL:
        return (struct instruction){.flow = FLOW_SYSTEM_CALL};
    case X86_INS_CALL:
        return (struct instruction){.flow = FLOW_CALL};
    case X86_INS_RET:
        return (struct instruction){.flow = FLOW_RETURN};
    case X86_INS_HLT:
    case X86_INS_UD2:
    case X86_INS_INT3:
        return (struct instruction){.flow = FLOW_TRAP};
    case X86_INS_XBEGIN: /* a transaction may end anywhere */
        return (struct instruction){.flow = FLOW_UNKNOWN, .is_conditional = true};
    case X86_INS_LCALL:
    case X86_INS_LJMP:
    case X86_INS_RETF:
    case X86_INS_RETFQ:
    case X86_INS_IRETQ:
        return (struct instruction){.flow = FLOW_UNKNOWN};
    default:
        break;
    }
    if (cs_insn_group(capstone, decoded, CS_GRP_JUMP) || id == X86_INS_LOOP || id == X86_INS_LOOPE ||
        id == X86_INS_LOOPNE)
        return (struct instruction){.flow = FLOW_JUMP, .is_conditional = id != X86_INS_JMP};
    if (detail->op_count == 2 && is_register(to, X86_REG_RSP))
        return classify_write_to_sp(id, from);
    if (id == X86_INS_MOV && is_register(to, X86_REG_RBP) && is_register(from, X86_REG_RSP))
        return with_amount(EFFECT_FP_FROM_SP, 0);
    if (id == X86_INS_MOV && from->type == X86_OP_IMM &&
        (is_register(to, X86_REG_AL) || is_register(to, X86_REG_EAX)))
        return with_amount(EFFECT_SET_CALL_NUMBER, from->imm);
    bool is_sum = (id == X86_INS_ADD && from->type == X86_OP_REG) ||
                  (id == X86_INS_LEA && from->mem.index != X86_REG_INVALID);
    return with_amount(is_sum ? EFFECT_SUM : EFFECT_NONE, 0);
}

static struct instruction describe(const struct decoder *decoder)
{
    const cs_insn *decoded = decoder->decoded;
    const cs_x86_op *first = decoded->detail->x86.operands, *end = first + decoded->detail->x86.op_count;
    struct instruction instruction = classify(decoder->capstone, decoded);
    instruction.next = decoded->address + decoded->size;
    instruction.operand =
        first < end && first->type == X86_OP_REG ? decoder_register(first->reg) : REGISTER_COUNT;
    if ((instruction.flow == FLOW_JUMP || instruction.flow == FLOW_CALL) && first->type == X86_OP_IMM)
        instruction.target = (uint64_t)first->imm;
    for (const cs_x86_op *operand = first; operand < end; operand++)
        if (is_offset_from(operand, X86_REG_RIP))
            instruction.slot = instruction.next + (uint64_t)operand->mem.disp;
    return instruction;
}

static struct instruction decode(struct decoder *decoder, struct machine_code code, uint64_t address)
{
    uint8_t bytes[MAX_INSTRUCTION_SIZE] = {0};
    struct bytes given = bytes_slice(code.bytes, address - code.address, sizeof bytes);
    if (given.size)
        memcpy(bytes, given.data, given.size);
    size_t size = as_newer(bytes).size;
    decoder->is_known =
        decoder_disassemble(decoder, bytes, given.size, address) && (!size || size == decoder->decoded->size);
    if (decoder->is_known)
        return describe(decoder);
    bool is_whole = size && size <= given.size;
    decoder->decoded->size = (uint16_t)(is_whole ? size : given.size > 0);
    memcpy(decoder->decoded->bytes, bytes, sizeof bytes);
    return (struct instruction){.next = is_whole ? address + size : 0,
                                .flow = is_whole ? FLOW_ONWARD : FLOW_UNKNOWN,
                                .operand = REGISTER_COUNT};
}

/* Operands are decoded in Intel's order, so the other syntax is set only for a moment. */
static char *write_text(struct decoder *decoder)
{
    const cs_insn latest = *decoder->decoded;
    cs_option(decoder->capstone, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    bool is_known =
        decoder->is_known && decoder_disassemble(decoder, latest.bytes, latest.size, latest.address);
    cs_option(decoder->capstone, CS_OPT_SYNTAX, CS_OPT_SYNTAX_INTEL);
    return is_known ? decoder_known_text(decoder)
                    : decoder_unknown_text(&latest, as_newer(latest.bytes).family);
}

const struct decoder_kind x86_64_decoder = {CS_ARCH_X86, CS_MODE_64, decode, write_text};
