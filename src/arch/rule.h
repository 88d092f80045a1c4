/* A rule says how to get from the frame at one address to its caller. It is small, so that it can be cached
 * for every address that a profile meets. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/registers.h"

enum rule_kind {
    RULE_NONE,       /* nothing is known of this code */
    RULE_PLAIN,      /* the CFA is base + offset, and the return address lies in `return_slot` */
    RULE_INDIRECT,   /* the CFA is *(base + offset) + addend, as in a frame that realigns the stack */
    RULE_EXPRESSION, /* the tables say something that only libunwind can evaluate */
    RULE_SIGNAL,     /* the kernel's record of an interrupted thread is at the stack pointer */
    RULE_SWITCH,     /* it may have changed stacks, and only the frame pointer leads back */
    RULE_ROOT,
};

enum rule_flag {
    RULE_FROM_CODE = 1 << 0,   /* read from instructions, not from tables */
    RULE_AFTER_CALL = 1 << 1,  /* the instruction before the address is a call */
    RULE_SAVED_AT_FP = 1 << 2, /* `saved` counts from the frame pointer, not from the CFA */
    RULE_AFTER_CLONE = 1 << 3, /* a new thread may begin here, with a stack of its own */
    RULE_INTERRUPTS = 1 << 4,  /* a call to it is faked, so its caller's address is no return address */
    RULE_PROVISIONAL = 1 << 5, /* tables are being loaded that may give a better one */
    RULE_IN_REGISTER = 1 << 6, /* `addend` is the register that holds the return address */
};

struct rule {
    int32_t offset;
    saved_mask stored, lost; /* by register number: those that `saved` locates, and those that are gone */
    saved_slot saved[SAVED_COUNT]; /* in words, from the CFA */
    saved_slot return_slot;        /* likewise */
    saved_slot lowest;             /* the least of those */
    uint8_t kind, base, addend, flags;
};

static inline struct rule rule_plain(enum register_number base, int32_t offset)
{
    return (struct rule){
        .kind = RULE_PLAIN, .base = (uint8_t)base, .offset = offset, .return_slot = -1, .lowest = -1};
}

/* The distance of the return address from the CFA. */
static inline uint64_t rule_return_at(const struct rule *rule)
{
    return (uint64_t)((int64_t)rule->return_slot * WORD_SIZE);
}

static inline void rule_return_in(struct rule *rule, unsigned number)
{
    rule->flags |= RULE_IN_REGISTER;
    rule->addend = (uint8_t)number;
}

/* For code that has left its return address where the call put it. `size` includes RETURN_SIZE. */
static inline struct rule rule_frameless(int32_t size)
{
    struct rule rule = rule_plain(REGISTER_SP, size);
    if (HAS_LINK_REGISTER)
        rule_return_in(&rule, REGISTER_LINK);
    return rule;
}

static inline bool rule_place(struct rule *rule, saved_slot *slot, int64_t offset)
{
    int64_t words = offset / WORD_SIZE;
    if (offset % WORD_SIZE || words != (saved_slot)words || words > 0 ||
        (!words && !(rule->flags & RULE_SAVED_AT_FP)))
        return false;
    *slot = (saved_slot)words;
    if (*slot < rule->lowest)
        rule->lowest = *slot;
    return true;
}

/* Each gives false if the place is one that a rule cannot hold. */
static inline bool rule_save(struct rule *rule, unsigned index, int64_t offset)
{
    if (!rule_place(rule, &rule->saved[index], offset))
        return false;
    rule->stored |= (saved_mask)REGISTER_BIT(saved_registers[index]);
    return true;
}

static inline bool rule_save_return(struct rule *rule, int64_t offset)
{
    return rule_place(rule, &rule->return_slot, offset);
}

/* Whether it keeps its caller's frame pointer right below its return address, where its own then points. */
static inline bool rule_is_chained(const struct rule *rule)
{
    return rule->kind == RULE_PLAIN && rule->stored >> REGISTER_FP & 1 && !(rule->flags & RULE_IN_REGISTER) &&
           rule->saved[SAVED_FP] + 1 == rule->return_slot;
}

/* For code that sets up a frame pointer, and of which nothing else is known. With a link register, the true
 * CFA may lie higher. */
static inline struct rule rule_frame_pointer(void)
{
    struct rule rule = rule_plain(REGISTER_FP, 2 * WORD_SIZE);
    rule_save(&rule, SAVED_FP, -2 * WORD_SIZE);
    rule.lost = SAVED_MASK & ~REGISTER_BIT(REGISTER_FP);
    return rule;
}
