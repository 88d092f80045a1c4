/* What instructions say about the stack, where there are no tables. An explorer follows the paths through
 * code, and keeps track of the stack pointer along them. */
#pragma once

#include "arch/patterns.h"
#include "arch/rule.h"

struct explorer;

struct explorer *explorer_create(struct decoder *decoder);
void explorer_destroy(struct explorer *explorer);

/* The rule for `address`, from what the code does on its way to a return; RULE_NONE if it finds none. */
struct rule explore_to_return(struct explorer *explorer, struct machine_code code, uint64_t address,
                              bool is_return);

enum reach {
    REACH_NEVER,
    REACH_UNKNOWN, /* a jump could not be followed, or the frame has no fixed size */
    REACH_FOUND,
};

/* The rule for `address`, from what the function at `entry` does on its way there. */
enum reach explore_from_entry(struct explorer *explorer, struct machine_code code, uint64_t entry,
                              uint64_t address, struct rule *rule);

/* How far the frame pointer is above the stack pointer at `address`, in the function at `entry`; -1 if it
 * keeps none or its frame has no fixed size. Where no path is found to `address`, the function's first call
 * stands in for it, and `is_sure` is false. */
int32_t explore_fp_distance(struct explorer *explorer, struct machine_code code, uint64_t entry,
                            uint64_t address, bool *is_sure);

/* Where the code ends that the kernel starts at `entry`; `entry` itself if it looks like a function. */
uint64_t explore_start_code(struct explorer *explorer, struct machine_code code, uint64_t entry);
