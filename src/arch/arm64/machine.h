/* The numbers and layouts of arm64 that code outside this folder is compiled with. */
#pragma once

#include <stdint.h>
#include <sys/user.h>
#include <unistd.h>

#define ARCH_NAME "arm64"
#define ARCH_ELF_MACHINE EM_AARCH64

/* Kernels are built for pages of 4, 16 or 64 KiB. */
#define PAGE_SIZE ((unsigned long)getpagesize())

/* By their DWARF numbers. Only those with a word for a name are used outside this folder. */
enum register_number {
    REGISTER_X0,
    REGISTER_X8 = 8,
    REGISTER_X13 = 13,
    REGISTER_X14,
    REGISTER_X19 = 19,
    REGISTER_X20,
    REGISTER_X22 = 22,
    REGISTER_FP = 29,
    REGISTER_LINK,
    REGISTER_SP,
    REGISTER_PC,
    REGISTER_COUNT,
    REGISTER_RESULT = REGISTER_X0,
};

/* x86_64/machine.h says what these mean. */
enum {
    RETURN_SIZE = 0,
    RED_ZONE_SIZE = 16, /* Go keeps its frame pointer there */
    STACK_ALIGNMENT = 16,
    MAX_CALL_SIZE = 4,
    PERF_REGISTER_COUNT = REGISTER_COUNT,

    CPU_FORGETS_CALL = 1,
    CPU_PASSES_BREAKPOINTS = 0,

    SAVED_COUNT = 11,
    SAVED_FP = 0,

    THREAD_BLOCK_BELOW = 0x900,
    THREAD_BLOCK_ID_OFFSET = 0xd0,
    THREAD_BLOCK_MARK_OFFSET = 0x310, /* the first of its tables of keys */
    THREAD_BLOCK_MARK_TARGET = 0x110,
    MUSL_ID_OFFSET = 32,
};

static const uint8_t saved_registers[SAVED_COUNT] = {REGISTER_FP, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28};

#define SAVED_MASK (UINT64_C(0x7ff) << REGISTER_X19)

typedef long double quadruple_real;
typedef uint32_t saved_mask;
typedef int32_t saved_slot; /* gcc saves registers below the variables, however large those are */

struct cpu {
    struct user_regs_struct user;
    uint64_t thread_pointer;
    long call;
    uint64_t first_argument; /* of the call, whose result has taken its register */
    unsigned rewound;        /* by so many bytes, to make the call again */
    int is_in_call;          /* the kernel still knows the call */
};

struct vectors {
    struct user_fpsimd_struct user;
};

/* Pointer authentication signs a return address in its upper bits. The instruction that takes the signature
 * off does nothing on older processors, which may yet read a core file of a newer one. */
static inline uint64_t return_address_of(uint64_t word)
{
    register uint64_t link __asm__("x30") = word;
    __asm__("hint #7" : "+r"(link));
    return link << 16 >> 16;
}
