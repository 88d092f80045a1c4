/* The numbers and layouts of x86-64 that code outside this folder is compiled with. */
#pragma once

#include <stdint.h>
#include <sys/user.h>

#define ARCH_NAME "x86-64"
#define ARCH_ELF_MACHINE EM_X86_64

/* By their DWARF numbers. Only those with a word for a name are used outside this folder. */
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
    REGISTER_LINK = REGISTER_COUNT, /* in which a call leaves the return address: there is none */
};

enum {
    RETURN_SIZE = 8,      /* what a call pushes */
    RED_ZONE_SIZE = 128,  /* a leaf function may keep data this far below its stack pointer */
    STACK_ALIGNMENT = 16, /* of the stack pointer at a call */
    MAX_CALL_SIZE = 7,    /* without prefixes */
    PERF_REGISTER_COUNT = REGISTER_COUNT + 1, /* with the flags */
    RESUME_FLAG = 1 << 16,                    /* which a fault sets */

    CPU_FORGETS_CALL = 0,       /* before a stop for a signal: see target/recall.h */
    CPU_PASSES_BREAKPOINTS = 1, /* a thread that stands on one can go on without a single step */

    /* The registers that a function keeps for its caller, the frame pointer first. */
    SAVED_COUNT = 6,
    SAVED_FP = 0,

    /* libc's descriptor of a thread. glibc's has a word that points into it, as its mark. */
    THREAD_BLOCK_BELOW = 0, /* at most so far below the thread pointer */
    THREAD_BLOCK_ID_OFFSET = 0x2d0,
    THREAD_BLOCK_MARK_OFFSET = 16,
    THREAD_BLOCK_MARK_TARGET = 0,
    MUSL_ID_OFFSET = 48,
};

static const uint8_t saved_registers[SAVED_COUNT] = {REGISTER_FP,  REGISTER_RBX, REGISTER_R12,
                                                     REGISTER_R13, REGISTER_R14, REGISTER_R15};

#define SAVED_MASK \
    (1U << REGISTER_FP | 1U << REGISTER_RBX | 1U << REGISTER_R12 | 1U << REGISTER_R13 | 1U << REGISTER_R14 | \
     1U << REGISTER_R15)

typedef __float128 quadruple_real;
typedef uint16_t saved_mask;
typedef int8_t saved_slot;

struct cpu {
    struct user_regs_struct user;
};

struct vectors {
    struct user_fpregs_struct user;
};

/* A return address as it was saved, without what is no part of the address. */
static inline uint64_t return_address_of(uint64_t word)
{
    return word;
}
