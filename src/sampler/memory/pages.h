/* Which faults own the pages that one process has gained. It is pure: it reads no process itself.
 *
 * The last fault on a page owns it, for as long as it is resident. While all faults are known by their
 * instruction, the pages of each are counted, and shared among those of its stacks whose own pages are still
 * there.
 *
 * Otherwise a fault with a stack is a sample that stands for others, and its page may go to another fault
 * unseen. So of a stack that is known to give pages back, only those samples count that came early in a
 * window (faults.h). */
#pragma once

#include "base/activity.h"
#include "base/dict.h"
#include "base/random.h"
#include "target/pagemap.h"

enum {
    MOST_OWNERS = 1 << 15,
};

/* A fault that has a stack. */
struct page_owner {
    uint64_t address, time_ns, sp;
    uint32_t stack; /* the caller's name for it */
    pid_t tid;
    double weight; /* the faults that it stands for */
    float rarity;  /* as of its fault */

    /* Set by pages_settle. */
    uint32_t instruction, pages;
    enum memory_kind kind;
    uint64_t bytes;
    bool is_sample;
};

struct pages {
    struct dict blocks, instructions, giving_stacks;
    VEC(struct page_owner) owners;
    uint32_t kept_blocks; /* when the empty ones were last dropped */
    struct random random;
    uint64_t
        stackless_bytes[MEMORY_KIND_COUNT]; /* of instructions that have no owner left; none of the stack */
};

struct pages pages_create(void);
void pages_deinit(struct pages *pages);

/* What was resident before the watch began is never a gain. `entries` are of the block that begins there. */
void pages_add_old(struct pages *pages, uint64_t address, const uint64_t entries[BLOCK_PAGES]);
void pages_forget_old(struct pages *pages);

/* In the order of their times. `owner` is NULL for a fault without a stack, and `pc` is 0 while not all are
 * known. */
void pages_add_fault(struct pages *pages, uint64_t address, uint64_t pc, const struct page_owner *owner);

struct page_source {
    const struct region *regions; /* by address */
    size_t region_count;
    bool (*read)(void *context, uint64_t address, uint64_t entries[BLOCK_PAGES]);
    void *context;
};

/* Forgets the owners of pages that were given back, and gives the others their bytes. False if a read failed,
 * which leaves those of no use. */
bool pages_settle(struct pages *pages, const struct page_source *source);
