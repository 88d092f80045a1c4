/* Rules for Go code, from the runtime's own table: it survives stripping, and is never compressed. */
#pragma once

#include "arch/rule.h"
#include "runtimes/go/table.h"

/* The rule for the instruction at `address`; RULE_NONE if it is not Go's. */
struct rule go_rule(const struct go_table *table, uint64_t address);

/* Whether a signal enters this function, so that no call lies before its return address. */
bool go_interrupts(const struct go_function *function);

/* Where the return address lies from the stack pointer, in a frame of this size. */
static inline uint64_t go_return_offset(int64_t size)
{
    return HAS_LINK_REGISTER ? 0 : (uint64_t)size;
}
