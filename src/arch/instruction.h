/* The instruction decoder, for unwinding, stepping and listings. One thread at a time may use a decoder. */
#pragma once

#include "arch/registers.h"

enum {
    MAX_INSTRUCTION_SIZE = 15 /* of any processor */
};

/* A run of machine code: a segment of a file, or a little of a process's memory. */
struct machine_code {
    uint64_t address;
    struct bytes bytes;
};

enum flow {
    FLOW_UNKNOWN, /* unreadable, or not understood */
    FLOW_ONWARD,
    FLOW_SYSTEM_CALL,
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_TRAP, /* it raises a signal, or is a uprobe that hides the real instruction */
};

/* What an instruction that flows onward does, as far as it matters to unwinding. */
enum effect {
    EFFECT_NONE,
    EFFECT_PUSH,
    EFFECT_POP,
    EFFECT_STORE, /* of one or two registers at `place`, with `amount` added to the stack pointer */
    EFFECT_LOAD,
    EFFECT_ADD_TO_SP,
    EFFECT_SP_FROM_FP, /* each plus `amount` */
    EFFECT_FP_FROM_SP,
    EFFECT_LEAVE,
    EFFECT_LOSE_SP,
    EFFECT_SET_CALL_NUMBER,
    EFFECT_SUM, /* of two registers, as a switch makes before it jumps */
};

struct instruction {
    uint64_t next; /* the address behind it; 0 if it cannot be decoded */
    enum flow flow;
    bool is_conditional;
    uint64_t target; /* of a direct jump or call, else 0 */
    uint64_t slot;   /* the fixed address that it reads or writes, such as one in the GOT, else 0 */
    enum effect effect;
    int64_t amount;
    unsigned operand; /* the number of the register that it writes, pushes or jumps to, else REGISTER_COUNT */
    unsigned second;
    int64_t place; /* from the stack pointer as it is afterwards */
};

/* Whether the instruction behind it cannot be reached from it. */
static inline bool instruction_breaks_off(const struct instruction *instruction)
{
    return instruction->flow != FLOW_ONWARD && instruction->flow != FLOW_SYSTEM_CALL &&
           instruction->flow != FLOW_CALL && !instruction->is_conditional;
}

struct decoder;

/* For this processor, and for that with this number in ELF. Of another's code only the flow, the addresses
 * and the text hold. */
struct decoder *decoder_create(void);
struct decoder *decoder_create_for(unsigned machine);
void decoder_destroy(struct decoder *decoder);

struct instruction instruction_in(struct decoder *decoder, struct machine_code code, uint64_t address);
struct instruction instruction_at(struct decoder *decoder, const struct memory *memory, uint64_t address);

/* Of the instruction that was decoded last, in the syntax of gdb and objdump; or where its operands are
 * not understood, the family of its name and its bytes. The caller frees it. */
char *instruction_text(struct decoder *decoder);

/* The pc of a thread after the instruction that it stands at, or 0 if that cannot be told. */
uint64_t instruction_successor(struct decoder *decoder, const struct memory *memory, const struct cpu *cpu);

/* For a thread that has stopped outside a system call: whether it comes from a page fault. The address is 0
 * if it cannot be told. */
bool instruction_has_faulted(struct decoder *decoder, const struct memory *memory, const struct cpu *cpu,
                             uint64_t *address);

enum {
    MOST_LOADS = 3
};

/* How to compute the target of an indirect call in the frame that made it: the base register plus the first
 * offset, and then for each load the word that is there plus the next offset. */
struct pointer {
    uint8_t base, loads;
    int64_t offsets[MOST_LOADS + 1];
};

/* For the call that ends at `return_address`. The base is REGISTER_COUNT if the code before does not say.
 * Jumps into that code are not seen, so the answer may be wrong. */
struct pointer instruction_pointer(struct decoder *decoder, struct machine_code code,
                                   uint64_t return_address);
