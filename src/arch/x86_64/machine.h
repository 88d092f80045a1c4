/* The numbers and layouts of x86-64 that code outside this folder is compiled with. */
#pragma once

#include <stdint.h>
#include <sys/user.h>

#define ARCH_NAME "x86-64"
#define ARCH_ELF_MACHINE EM_X86_64

/* By their DWARF numbers. Only FP, SP, PC and RESULT are named outside this folder. */
enum register_number {
    REGISTER_RAX,
    REGISTER_RDX,
    REGISTER_RCX,
    REGISTER_RBX,
    REGISTER_RSI,
    REGISTER_RDI,
    REGISTER_FP,
    REGISTER_SP,
    REGISTER_R8,
    REGISTER_R9,
    REGISTER_R10,
    REGISTER_R11,
    REGISTER_R12,
    REGISTER_R13,
    REGISTER_R14,
    REGISTER_R15,
    REGISTER_PC,
    REGISTER_COUNT,
    REGISTER_RESULT = REGISTER_RAX, /* of a system call */
};

enum {
    RED_ZONE_SIZE = 128,  /* a leaf function may keep data this far below its stack pointer */
    STACK_ALIGNMENT = 16, /* of the stack pointer at a call */
    MAX_INSTRUCTION_SIZE = 15,
    MAX_CALL_SIZE = 7, /* without prefixes */
    PLT_ENTRY_SIZE = 16,

    /* The registers that a function keeps for its caller, the frame pointer first. */
    SAVED_COUNT = 6,
    SAVED_FP = 0,
};

static const uint8_t saved_registers[SAVED_COUNT] = {REGISTER_FP,  REGISTER_RBX, REGISTER_R12,
                                                     REGISTER_R13, REGISTER_R14, REGISTER_R15};

#define SAVED_MASK \
    (1U << REGISTER_FP | 1U << REGISTER_RBX | 1U << REGISTER_R12 | 1U << REGISTER_R13 | 1U << REGISTER_R14 | \
     1U << REGISTER_R15)

struct cpu {
    struct user_regs_struct user;
};

struct vectors {
    struct user_fpregs_struct user;
};
