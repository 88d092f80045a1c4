/* The general registers of x86-64, by their DWARF numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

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
    REGISTER_COUNT
};

/* A leaf function may keep data this far below its stack pointer. */
enum {
    RED_ZONE_SIZE = 128
};

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint32_t known; /* one bit for each register whose value holds */
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= 1U << number;
}

/* From the layout of ptrace and of core files. */
static inline struct registers registers_from_user(const struct user_regs_struct *user)
{
    return (struct registers){
        .value = {user->rax, user->rdx, user->rcx, user->rbx, user->rsi, user->rdi, user->rbp, user->rsp,
                  user->r8, user->r9, user->r10, user->r11, user->r12, user->r13, user->r14, user->r15,
                  user->rip},
        .known = (1U << REGISTER_COUNT) - 1,
    };
}
