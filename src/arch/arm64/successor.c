/* Where an instruction leads a thread whose registers are known. */
#include <sys/syscall.h>

#include "arch/arm64/words.h"

/* The registers of a thread do not show that it comes from a fault. */
bool instruction_has_faulted(struct decoder *decoder, const struct memory *memory, const struct cpu *cpu,
                             uint64_t *address)
{
    (void)decoder, (void)memory, (void)cpu;
    *address = 0;
    return false;
}

static uint64_t value_of(const struct cpu *cpu, unsigned number)
{
    return number < FIELD_SP ? cpu->user.regs[number] : 0;
}

/* Conditions come in pairs, of which the second is the opposite; the last pair always holds. */
static bool holds(unsigned condition, uint64_t flags)
{
    bool sign = flags >> 31 & 1, zero = flags >> 30 & 1, carry = flags >> 29 & 1, overflow = flags >> 28 & 1;
    const bool pairs[] = {
        zero, carry, sign, overflow, carry && !zero, sign == overflow, sign == overflow && !zero};
    return condition >= 14 || pairs[condition / 2] != (condition & 1);
}

static bool is_taken(uint32_t word, const struct cpu *cpu)
{
    uint64_t value = value_of(cpu, destination_of(word));
    if (bits(word, 30, 1))
        return holds(bits(word, 0, 4), cpu->user.pstate);
    if (bits(word, 25, 1))
        value &= UINT64_C(1) << (bits(word, 31, 1) << 5 | bits(word, 19, 5));
    else if (!bits(word, 31, 1))
        value = (uint32_t)value;
    return (value != 0) == bits(word, 24, 1);
}

uint64_t instruction_successor(struct decoder *decoder, const struct memory *memory, const struct cpu *cpu)
{
    struct instruction instruction = instruction_at(decoder, memory, cpu_pc(cpu));
    uint32_t word = 0;
    memory_read(memory, cpu_pc(cpu), &word, sizeof word);
    switch (instruction.flow) {
    case FLOW_ONWARD:
        return instruction.next;
    case FLOW_SYSTEM_CALL:
        return value_of(cpu, FIELD_CALL_NUMBER) == SYS_rt_sigreturn ? 0 : instruction.next;
    case FLOW_RETURN: /* one that checks a signature names no register */
        return return_address_of(
            value_of(cpu, instruction.operand == FIELD_SP ? FIELD_LINK : instruction.operand));
    case FLOW_JUMP:
    case FLOW_CALL:
        if (instruction.is_conditional && !is_taken(word, cpu))
            return instruction.next;
        return instruction.target ?: return_address_of(value_of(cpu, instruction.operand));
    default:
        return 0;
    }
}
