/* Where an instruction leads a thread whose registers are known, and which memory it touches. */
#include <sys/syscall.h>

#include "arch/x86_64/decoder.h"
#include "base/alloc.h"

/* Of a register in an operand. False for one that is not known. */
static bool register_value(unsigned name, const struct cpu *cpu, uint64_t next, uint64_t *value)
{
    unsigned number = decoder_register(name);
    *value = number < REGISTER_COUNT ? cpu_registers(cpu).value[number]
             : name == X86_REG_RIP   ? next
             : name == X86_REG_FS    ? cpu->user.fs_base
             : name == X86_REG_GS    ? cpu->user.gs_base
                                     : 0;
    return *value || number < REGISTER_COUNT || name == X86_REG_INVALID || name == X86_REG_DS;
}

static uint64_t operand_address(const cs_x86_op *operand, const struct cpu *cpu, uint64_t next)
{
    uint64_t segment, base, index;
    if (!register_value(operand->mem.segment, cpu, next, &segment) ||
        !register_value(operand->mem.base, cpu, next, &base) ||
        !register_value(operand->mem.index, cpu, next, &index))
        return 0;
    return segment + base + index * (uint64_t)operand->mem.scale + (uint64_t)operand->mem.disp;
}

static uint64_t operand_value(const cs_x86_op *operand, const struct memory *memory, const struct cpu *cpu,
                              uint64_t next)
{
    uint64_t value;
    if (operand->type == X86_OP_IMM)
        return (uint64_t)operand->imm;
    if (operand->type == X86_OP_REG)
        return register_value(operand->reg, cpu, next, &value) ? value : 0;
    return memory_word(memory, operand_address(operand, cpu, next));
}

/* An interrupt in the middle of a repeated instruction sets the flag too. A fault comes at a page's start. */
bool instruction_has_faulted(struct decoder *decoder, const struct memory *memory, const struct cpu *cpu,
                             uint64_t *address)
{
    enum {
        LINE_SIZE = 64
    };
    *address = 0;
    if (!(cpu->user.eflags & RESUME_FLAG))
        return false;
    uint64_t next = instruction_at(decoder, memory, cpu->user.rip).next;
    const cs_x86 *details = &decoder->decoded->detail->x86;
    if (!next || !decoder->is_known)
        return true;
    bool repeats = details->prefix[0] == X86_PREFIX_REP || details->prefix[0] == X86_PREFIX_REPNE;
    for (const cs_x86_op *operand = details->operands; operand < details->operands + details->op_count;
         operand++) {
        uint64_t first = operand->type == X86_OP_MEM ? operand_address(operand, cpu, next) : 0;
        uint64_t last = first + (repeats ? LINE_SIZE : operand->size) - 1;
        if (first && (!repeats || last % PAGE_SIZE < LINE_SIZE)) {
            *address = last;
            return true;
        }
    }
    return !repeats;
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

uint64_t instruction_successor(struct decoder *decoder, const struct memory *memory, const struct cpu *cpu)
{
    struct instruction instruction = instruction_at(decoder, memory, cpu->user.rip);
    switch (instruction.flow) {
    case FLOW_ONWARD:
        return instruction.next;
    case FLOW_SYSTEM_CALL:
        return cpu->user.rax == SYS_rt_sigreturn ? 0 : instruction.next;
    case FLOW_RETURN:
        return memory_word(memory, cpu->user.rsp);
    case FLOW_JUMP:
    case FLOW_CALL:
        if (!is_taken(decoder->decoded->id, &cpu->user))
            return instruction.next;
        /* An address of 32 bits, which no compiler makes, is not followed. */
        return decoder->decoded->detail->x86.addr_size != WORD_SIZE && !instruction.target
                   ? 0
                   : operand_value(decoder->decoded->detail->x86.operands, memory, cpu, instruction.next);
    default:
        return 0;
    }
}
