/* A rule says how to get from the frame at one address to its caller. It is small, so that it can be cached
 * for every address that a profile meets. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/registers.h"

enum rule_kind {
    RULE_NONE,        /* nothing is known of this code */
    RULE_PLAIN,       /* the CFA is base + offset, and the return address lies just below it */
    RULE_INDIRECT,    /* the CFA is *(base + offset) + addend, as in a frame that realigns the stack */
    RULE_IN_REGISTER, /* as plain, but `addend` is the register that holds the return address, as in vfork */
    RULE_EXPRESSION,  /* the tables say something that only libunwind can evaluate */
    RULE_SIGNAL,      /* the kernel's record of an interrupted thread is at the stack pointer */
    RULE_SWITCH,      /* it may have changed stacks, and only the frame pointer leads back */
    RULE_ROOT,
};

enum rule_flag {
    RULE_FROM_CODE = 1 << 0,   /* read from instructions, not from tables */
    RULE_AFTER_CALL = 1 << 1,  /* the instruction before the address is a call */
    RULE_SAVED_AT_FP = 1 << 2, /* `saved` counts from the frame pointer, not from the CFA */
    RULE_AFTER_CLONE = 1 << 3, /* a new thread may begin here, with a stack of its own */
    RULE_INTERRUPTS = 1 << 4,  /* a call to it is faked, so its caller's address is no return address */
    RULE_PROVISIONAL = 1 << 5, /* tables are being loaded that may give a better one */
};

struct rule {
    int32_t offset;
    uint16_t stored, lost;     /* by register number: those that `saved` locates, and those that are gone */
    int8_t saved[SAVED_COUNT]; /* in words, from the CFA */
    int8_t lowest;             /* the least of those and of the return address's -1 */
    uint8_t kind, base, addend, flags;
};

static inline struct rule rule_plain(enum register_number base, int32_t offset)
{
    return (struct rule){.kind = RULE_PLAIN, .base = (uint8_t)base, .offset = offset, .lowest = -1};
}

/* False if the place is one that a rule cannot hold. */
static inline bool rule_save(struct rule *rule, unsigned index, int64_t offset)
{
    int64_t words = offset / WORD_SIZE;
    if (offset % WORD_SIZE || words < INT8_MIN || words > 0 || (!words && !(rule->flags & RULE_SAVED_AT_FP)))
        return false;
    rule->saved[index] = (int8_t)words;
    rule->stored |= (uint16_t)(1U << saved_registers[index]);
    if (words < rule->lowest)
        rule->lowest = (int8_t)words;
    return true;
}

/* For code that sets up a frame pointer, and of which nothing else is known. */
static inline struct rule rule_frame_pointer(void)
{
    struct rule rule = rule_plain(REGISTER_FP, 2 * WORD_SIZE);
    rule_save(&rule, SAVED_FP, -2 * WORD_SIZE);
    rule.lost = SAVED_MASK & ~(1U << REGISTER_FP);
    return rule;
}
