/* Each tally's weight in equal blocks of time, which tell how steady its share is. Reading the whole log
 * takes long, so they are kept, and grow with the samples. Private to this folder. */
#pragma once

#include <math.h>
#include <sys/param.h>

#include "query/caches.h"
#include "query/sums.h"

/* A range of time. Where it is `clipped`, samples reach beyond it. */
struct range {
    uint64_t from_ns, to_ns;
    bool clipped;
};

/* Cuts an entry of the log to the range. False if nothing is left. */
static inline bool range_clip(const struct range *range, struct entry *entry)
{
    if (!range->clipped)
        return true;
    uint64_t from_ns = MAX(entry->time_ns, range->from_ns);
    uint64_t to_ns = MIN(entry->time_ns + entry->weight_ns, range->to_ns);
    if (from_ns >= to_ns)
        return false;
    if (to_ns - from_ns < entry->weight_ns) {
        entry->count =
            (uint32_t)lround(entry->count * ((double)(to_ns - from_ns) / (double)entry->weight_ns));
        entry->new_waits = from_ns == entry->time_ns ? entry->new_waits : 0;
        entry->time_ns = from_ns;
        entry->weight_ns = to_ns - from_ns;
    }
    return true;
}

/* Spreads an entry's weight over equal cells that divide the range. */
void range_spread(const struct range *range, const struct entry *entry, float *cells, size_t count);

struct tally_blocks {
    float ns[BLOCK_COUNT];
};

/* The sums of the weights of single samples, and of their squares. */
struct moments {
    double weights, squares;
};

struct blocks {
    struct range range; /* unless it is clipped, with room for samples to come */
    VEC(struct tally_blocks) of_tally;
    VEC(struct moments) moments; /* for each tally */
};

/* The profile's cache, for this range. */
const struct blocks *blocks_get(struct profile *profile, const struct range *range);

/* Enters a new sample, if the profile has blocks. */
void blocks_enter(struct profile *profile, const struct entry *entry);
void blocks_destroy(struct blocks *blocks);
