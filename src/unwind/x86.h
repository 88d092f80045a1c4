/* What x86-64 instructions say about the stack, where there are no tables. */
#pragma once

#include "elf/elf_file.h"
#include "unwind/rule.h"

enum {
    MAX_CALL_SIZE = 7, /* without prefixes */
    MAX_INSTRUCTION_SIZE = 15,
};

/* A run of machine code: a segment of a file, or a little of a JIT's memory. */
struct machine_code {
    uint64_t address;
    struct bytes bytes;
};

enum call_kind {
    CALL_NONE,
    CALL_INDIRECT,
    CALL_DIRECT,
};

/* What kind of call ends at `address`. `target` is set for a direct one. */
enum call_kind x86_call_before(struct machine_code code, uint64_t address, uint64_t *target);

/* Whether `address` is in the two instructions to which a signal handler returns. */
bool x86_returns_from_signal(struct machine_code code, uint64_t address, bool is_return);

/* Whether `address` is between a system call and the test of its result, as a new thread is. */
bool x86_is_after_clone(struct machine_code code, uint64_t address);

/* The rule within a section of PLT entries. */
struct rule x86_plt_rule(struct machine_code section, uint64_t address);

/* Follows the paths through code, and keeps track of the stack pointer along them. */
struct explorer;

struct explorer *explorer_create(void);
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
