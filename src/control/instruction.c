#include "control/instruction.h"

#include <capstone.h>
#include <sys/syscall.h>

#include "arch/x86_64/registers.h"
#include "base/alloc.h"

enum {
    MAX_INSTRUCTION_SIZE = 15,
    VEX2_PREFIX = 0xc5,
    VEX3_PREFIX = 0xc4,
    EVEX_PREFIX = 0x62,
    VZERO_OPCODE = 0x77,
    TWO_BYTE_OPCODE = 0x0f,
    SYSCALL_OPCODE = 0x05,
};

struct decoder {
    csh handle;
    cs_insn *decoded;
};

struct decoder *decoder_create(void)
{
    struct decoder *decoder = xcalloc(1, sizeof *decoder);
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) != CS_ERR_OK)
        xmalloc_failed(0);
    cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
    decoder->decoded = cs_malloc(decoder->handle);
    return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
    cs_free(decoder->decoded, 1);
    cs_close(&decoder->handle);
    free(decoder);
}

/* The size of a ModRM byte with the index byte and the displacement that it calls for. */
static size_t operand_size(const uint8_t *bytes)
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

/* The size of an AVX instruction, or 0 for any other. None of them branches, and capstone 4 does not know
 * many that glibc's string functions are made of. */
static size_t vector_size(const uint8_t *bytes)
{
    size_t prefix_size = bytes[0] == VEX2_PREFIX ? 2 : bytes[0] == VEX3_PREFIX ? 3 : 4;
    if (prefix_size == 4 && bytes[0] != EVEX_PREFIX)
        return 0;
    unsigned map = bytes[0] == VEX2_PREFIX ? 1 : bytes[1] & 7U;
    uint8_t opcode = bytes[prefix_size];
    if (map < 1 || map > 3)
        return 0;
    if (map == 1 && opcode == VZERO_OPCODE)
        return prefix_size + 1;
    static const uint8_t with_immediate[] = {0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6};
    bool has_immediate = map == 3 || (map == 1 && memchr(with_immediate, opcode, sizeof with_immediate));
    return prefix_size + 1 + operand_size(bytes + prefix_size + 1) + has_immediate;
}

static enum flow flow_of(const struct decoder *decoder)
{
    switch (decoder->decoded->id) {
    case X86_INS_SYSCALL:
        return FLOW_SYSTEM_CALL;
    case X86_INS_CALL:
        return FLOW_CALL;
    case X86_INS_RET:
        return FLOW_RETURN;
    case X86_INS_LOOP:
    case X86_INS_LOOPE:
    case X86_INS_LOOPNE:
        return FLOW_JUMP;
    case X86_INS_INT3: /* a uprobe, which hides the real instruction */
    case X86_INS_XBEGIN:
    case X86_INS_LCALL:
    case X86_INS_LJMP:
    case X86_INS_RETF:
    case X86_INS_RETFQ:
    case X86_INS_IRETQ:
        return FLOW_UNKNOWN;
    default:
        return cs_insn_group(decoder->handle, decoder->decoded, CS_GRP_JUMP) ? FLOW_JUMP : FLOW_ONWARD;
    }
}

/* `bytes` is padded to the longest instruction. */
static struct instruction decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address)
{
    size_t avx_size = vector_size(bytes);
    if (avx_size)
        return (struct instruction){.flow = FLOW_ONWARD, .next = address + avx_size};
    const uint8_t *code = bytes;
    if (!cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->decoded))
        return (struct instruction){.flow = FLOW_UNKNOWN};
    struct instruction instruction = {.flow = flow_of(decoder), .next = address};
    const cs_x86_op *operand = decoder->decoded->detail->x86.operands;
    if ((instruction.flow == FLOW_JUMP || instruction.flow == FLOW_CALL) && operand->type == X86_OP_IMM)
        instruction.target = (uint64_t)operand->imm;
    return instruction;
}

struct instruction instruction_at(struct decoder *decoder, const struct memory *memory, uint64_t address)
{
    uint8_t bytes[MAX_INSTRUCTION_SIZE] = {0};
    return decode(decoder, bytes, memory->read(memory, address, bytes, sizeof bytes), address);
}

char *instruction_text(struct decoder *decoder, const struct memory *memory, uint64_t address)
{
    uint8_t bytes[MAX_INSTRUCTION_SIZE];
    const uint8_t *code = bytes;
    size_t size = memory->read(memory, address, bytes, sizeof bytes);
    /* The text is as in the instructions view, but operands are decoded in Intel's order. */
    cs_option(decoder->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    bool is_valid = cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->decoded);
    cs_option(decoder->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_INTEL);
    return is_valid ? xasprintf("%s %s", decoder->decoded->mnemonic, decoder->decoded->op_str) : NULL;
}

bool instructions_jump_to_first(struct decoder *decoder, const struct memory *memory, uint64_t start,
                                size_t size)
{
    AUTO_FREE uint8_t *bytes = xcalloc(size + MAX_INSTRUCTION_SIZE, 1);
    size = memory->read(memory, start, bytes, size);
    for (size_t offset = 0; offset < size;) {
        struct instruction instruction = decode(decoder, bytes + offset, size - offset, start + offset);
        if (instruction.flow == FLOW_JUMP && instruction.target == start)
            return true;
        offset = instruction.next ? instruction.next - start : offset + 1;
    }
    return false;
}

/* Of a register in an operand. False for one that is not 64 bits wide. */
static bool register_value(unsigned name, const struct user_regs_struct *user, uint64_t next, uint64_t *value)
{
    static const unsigned names[REGISTER_PC] = {
        X86_REG_RAX, X86_REG_RDX, X86_REG_RCX, X86_REG_RBX, X86_REG_RSI, X86_REG_RDI,
        X86_REG_RBP, X86_REG_RSP, X86_REG_R8,  X86_REG_R9,  X86_REG_R10, X86_REG_R11,
        X86_REG_R12, X86_REG_R13, X86_REG_R14, X86_REG_R15,
    };
    for (size_t number = 0; number < ARRAY_SIZE(names); number++) {
        if (names[number] == name) {
            *value = registers_from_user(user).value[number];
            return true;
        }
    }
    *value = name == X86_REG_RIP  ? next
             : name == X86_REG_FS ? user->fs_base
             : name == X86_REG_GS ? user->gs_base
                                  : 0;
    return *value || name == X86_REG_INVALID || name == X86_REG_DS;
}

static uint64_t word_at(const struct memory *memory, uint64_t address)
{
    uint64_t word;
    return memory_read(memory, address, &word, sizeof word) ? word : 0;
}

static uint64_t operand_value(const cs_x86_op *operand, const struct memory *memory,
                              const struct user_regs_struct *user, uint64_t next)
{
    uint64_t segment, base, index;
    if (operand->type == X86_OP_IMM)
        return (uint64_t)operand->imm;
    if (operand->type == X86_OP_REG)
        return register_value(operand->reg, user, next, &base) ? base : 0;
    if (!register_value(operand->mem.segment, user, next, &segment) ||
        !register_value(operand->mem.base, user, next, &base) ||
        !register_value(operand->mem.index, user, next, &index))
        return 0;
    return word_at(memory,
                   segment + base + index * (uint64_t)operand->mem.scale + (uint64_t)operand->mem.disp);
}

static bool is_taken(unsigned jump, const struct user_regs_struct *user)
{
    bool carry = user->eflags & 1, parity = user->eflags >> 2 & 1, zero = user->eflags >> 6 & 1;
    bool sign = user->eflags >> 7 & 1, overflow = user->eflags >> 11 & 1, less = sign != overflow;
    const struct {
        unsigned when_true, when_false;
        bool condition;
    } conditions[] = {
        {X86_INS_JE, X86_INS_JNE, zero},
        {X86_INS_JB, X86_INS_JAE, carry},
        {X86_INS_JBE, X86_INS_JA, carry || zero},
        {X86_INS_JL, X86_INS_JGE, less},
        {X86_INS_JLE, X86_INS_JG, less || zero},
        {X86_INS_JS, X86_INS_JNS, sign},
        {X86_INS_JO, X86_INS_JNO, overflow},
        {X86_INS_JP, X86_INS_JNP, parity},
        {X86_INS_JRCXZ, X86_INS_INVALID, user->rcx == 0},
        {X86_INS_JECXZ, X86_INS_INVALID, (uint32_t)user->rcx == 0},
        {X86_INS_LOOP, X86_INS_INVALID, user->rcx != 1},
        {X86_INS_LOOPE, X86_INS_INVALID, user->rcx != 1 && zero},
        {X86_INS_LOOPNE, X86_INS_INVALID, user->rcx != 1 && !zero},
    };
    for (size_t i = 0; i < ARRAY_SIZE(conditions); i++)
        if (jump == conditions[i].when_true || jump == conditions[i].when_false)
            return conditions[i].condition == (jump == conditions[i].when_true);
    return true;
}

uint64_t instruction_successor(struct decoder *decoder, const struct memory *memory,
                               const struct user_regs_struct *registers)
{
    struct instruction instruction = instruction_at(decoder, memory, registers->rip);
    switch (instruction.flow) {
    case FLOW_ONWARD:
        return instruction.next;
    case FLOW_SYSTEM_CALL:
        return registers->rax == SYS_rt_sigreturn ? 0 : instruction.next;
    case FLOW_RETURN:
        return word_at(memory, registers->rsp);
    case FLOW_JUMP:
    case FLOW_CALL:
        if (!is_taken(decoder->decoded->id, registers))
            return instruction.next;
        return operand_value(decoder->decoded->detail->x86.operands, memory, registers, instruction.next);
    default:
        return 0;
    }
}

bool instruction_is_system_call(const struct memory *memory, uint64_t address)
{
    uint8_t bytes[2];
    return memory_read(memory, address, bytes, sizeof bytes) && bytes[0] == TWO_BYTE_OPCODE &&
           bytes[1] == SYSCALL_OPCODE;
}
