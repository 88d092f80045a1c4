/* The values on the stack of a DWARF expression, and the operations that need nothing but them. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

struct operand {
    uint64_t bits;    /* extended to 64 as its type says */
    uint8_t size;     /* in bytes, at most 8 */
    uint8_t encoding; /* a DW_ATE_, or 0 for the generic type */
};

enum {
    MOST_OPERANDS = 64
};

struct operands {
    struct operand items[MOST_OPERANDS];
    size_t count;
    bool failed; /* for good: the expression is damaged, or needs what is not known */
};

static inline struct operand operand_generic(uint64_t bits)
{
    return (struct operand){.bits = bits, .size = sizeof bits};
}

/* Cuts the bits to the operand's size. */
void operands_push(struct operands *stack, struct operand operand);
struct operand operands_pop(struct operands *stack);

/* Replaces the top with the same number in the type of `wanted`. */
void operands_convert(struct operands *stack, struct operand wanted);

/* Carries out a constant, a move on the stack, arithmetic or a comparison. It fails on anything else. */
void operands_operate(struct operands *stack, const Dwarf_Op *op);
