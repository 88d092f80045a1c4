/* Rules from DWARF's call frame information, as libdw reads it. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/rule.h"

/* The rule for the instruction at `address`; RULE_NONE where the table, which may be NULL, has none. */
struct rule cfi_rule(Dwarf_CFI *table, uint64_t address);
