/* Which pages of a live process are resident. Reading that neither stops it nor brings a page in. */
#pragma once

#include "arch/machine.h"
#include "target/space_layout.h"

enum {
    BLOCK_PAGES = 512 /* as in a huge page */
};

#define BLOCK_SIZE (BLOCK_PAGES * PAGE_SIZE)

/* The bits of an entry. */
#define PAGE_IS_RESIDENT (UINT64_C(1) << 63)
#define PAGE_IS_OF_FILE (UINT64_C(1) << 61)
#define PAGE_IS_UNSHARED (UINT64_C(1) << 56)

struct pagemap {
    int fd;
    pid_t pid, tid; /* the second is a thread that was alive */
    struct region_list list;
};

/* Each gives false if the process is gone, or is not ours to read. */
bool pagemap_open(struct pagemap *map, pid_t pid);
bool pagemap_read_regions(struct pagemap *map);
bool pagemap_read(const struct pagemap *map, uint64_t address, uint64_t entries[BLOCK_PAGES]);

void pagemap_close(struct pagemap *map);

/* False after an exec or an exit. */
bool pagemap_is_current(const struct pagemap *map);

/* Visits the blocks of all regions that are in use. Where those span more than MOST_SCANNED_BYTES, the
 * largest are left out: they are mostly empty, as a sanitizer's shadow is. */
#define MOST_SCANNED_BYTES (UINT64_C(256) << 30)
void pagemap_each_block(struct pagemap *map,
                        void (*visit)(void *context, uint64_t address, const uint64_t entries[BLOCK_PAGES]),
                        void *context);
