/* Rules for Go code, from the runtime's own table: it survives stripping, and is never compressed. */
#pragma once

#include "arch/rule.h"
#include "runtimes/go/table.h"

/* The rule for the instruction at `address`; RULE_NONE if it is not Go's. */
struct rule go_rule(const struct go_table *table, uint64_t address);
