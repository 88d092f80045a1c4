/* The memory of a live process for one short reading that follows pointers, as through the frames of a
 * script. A reading is much like the last one of its kind, so the blocks which that one needed are fetched
 * together, in one system call. */
#pragma once

#include "base/vec.h"
#include "target/memory.h"

struct likely_block {
    uint64_t address;
    unsigned age; /* readings since one needed it */
};

/* What one kind of reading tends to need. A zeroed one is empty. */
typedef VEC(struct likely_block) likely_blocks;

struct memory_cache;

/* The caller frees it. */
struct memory_cache *memory_cache_create(void);

/* Forgets all that was read. The memory holds until the next call, and notes in `likely` what it is asked. */
const struct memory *memory_cache_begin(struct memory_cache *cache, pid_t tid, likely_blocks *likely);

/* Begins the same kind of reading again. */
void memory_cache_renew(struct memory_cache *cache);
