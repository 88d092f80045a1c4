/* What can be told from the bytes of code without decoding it. That is a hundred times as fast, and works
 * backwards from an address too. */
#pragma once

#include <gelf.h>

#include "arch/instruction.h"

enum {
    MAX_STUB_SIZE = 24
};

struct branch {
    enum branch_kind {
        BRANCH_NONE,
        BRANCH_DIRECT,
        BRANCH_THROUGH_SLOT, /* the target is the address of a pointer */
        BRANCH_COMPUTED,     /* there is no target */
    } kind;
    uint64_t target, next;
};

/* Supposes that a direct jump or call, or one through a slot, starts at `address`. */
struct branch code_branch_at(struct machine_code code, uint64_t address);

/* The call, and the jump, that ends at `address`. */
struct branch code_call_before(struct machine_code code, uint64_t address);
struct branch code_jump_before(struct machine_code code, uint64_t address);

/* The slot that the code at `address` jumps through at once, as an entry of the PLT does; or 0. */
uint64_t code_stub_slot(struct machine_code code, uint64_t address);

struct plt_layout {
    uint32_t start, entry_size; /* the first entry's offset, if what comes before is of another size */
};

struct plt_layout code_plt_layout(struct machine_code section, const GElf_Shdr *header);

/* The size of the frame at `address`, in a section of PLT entries. */
int32_t code_plt_frame_size(struct machine_code section, uint64_t address);

/* Whether `address` is in the two instructions to which a signal handler returns. */
bool code_returns_from_signal(struct machine_code code, uint64_t address, bool is_return);

/* Whether `address` is between a system call and the test of its result, as a new thread is. */
bool code_is_after_clone(struct machine_code code, uint64_t address);

/* Whether the code at `entry` behaves as if it had no caller. */
bool code_begins_process(struct machine_code code, uint64_t entry);

/* Whether the code only gives its frame up, and returns. */
bool code_is_in_epilogue(struct machine_code code);

bool code_is_system_call(const struct memory *memory, uint64_t address);

/* The number of a system call, if an instruction that loads one seems to end at `address`; else -1. */
long code_call_number_before(struct machine_code code, uint64_t address);

/* Whether the kernel can put a uprobe on the instruction. */
bool code_takes_uprobe(const struct memory *memory, uint64_t address);

enum slot_kind {
    SLOT_OTHER,
    SLOT_OF_SYMBOL,
    SLOT_OF_RESOLVER, /* the addend is the address of an ifunc */
    SLOT_OF_ADDRESS,  /* the addend is what it points to */
};

enum slot_kind slot_kind_of(const GElf_Rela *relocation);
