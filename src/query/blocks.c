#include "query/blocks.h"

enum {
    SIGNIFICANT_BITS = 4, /* of the blocks' length, which so changes whenever the time has grown by a tenth */
    PREFETCHED_ENTRIES = 16,
};

void range_spread(const struct range *range, const struct entry *entry, float *cells, size_t count)
{
    double cell_ns = (double)MAX(range->to_ns - range->from_ns, 1) / (double)count;
    double from_ns = (double)(MAX(entry->time_ns, range->from_ns) - range->from_ns);
    double to_ns = from_ns + (double)entry->weight_ns;
    for (size_t cell = (size_t)MIN(from_ns / cell_ns, (double)(count - 1)); from_ns < to_ns; cell++) {
        double end_ns = cell + 1 < count ? MIN(to_ns, (double)(cell + 1) * cell_ns) : to_ns;
        cells[cell] += (float)(end_ns - from_ns);
        from_ns = end_ns;
    }
}

static void enter(struct blocks *blocks, struct entry entry)
{
    if (!range_clip(&blocks->range, &entry))
        return;
    range_spread(&blocks->range, &entry, blocks->of_tally.items[entry.tally].ns, BLOCK_COUNT);
    double weight = (double)entry.weight_ns;
    blocks->moments.items[entry.tally].weights += weight;
    blocks->moments.items[entry.tally].squares += weight * weight / MAX(entry.count, 1);
}

static void make_room(struct blocks *blocks, const struct profile *profile)
{
    VEC_RESIZE(&blocks->of_tally, profile->tallies.count);
    VEC_RESIZE(&blocks->moments, profile->tallies.count);
}

static struct range with_room(struct range range)
{
    uint64_t length_ns = range.to_ns - range.from_ns;
    uint64_t unit_ns =
        MAX((UINT64_C(1) << (63 - __builtin_clzll(length_ns | 1))) >> (SIGNIFICANT_BITS - 1), 1);
    if (!range.clipped)
        range.to_ns = range.from_ns + (length_ns + unit_ns - 1) / unit_ns * unit_ns;
    return range;
}

const struct blocks *blocks_get(struct profile *profile, const struct range *range)
{
    struct range wanted = with_room(*range);
    struct blocks *blocks = caches_of(profile)->blocks;
    if (blocks && blocks->range.from_ns == wanted.from_ns && blocks->range.to_ns == wanted.to_ns &&
        blocks->range.clipped == wanted.clipped) {
        make_room(blocks, profile);
        return blocks;
    }
    if (!blocks)
        blocks = caches_of(profile)->blocks = xcalloc(1, sizeof *blocks);
    blocks->range = wanted;
    blocks->of_tally.count = blocks->moments.count = 0;
    make_room(blocks, profile);
    const struct entry *log = profile->log.items;
    for (size_t i = 0; i < profile->log.count; i++) {
        tally_id coming = log[MIN(i + PREFETCHED_ENTRIES, profile->log.count - 1)].tally;
        __builtin_prefetch(&blocks->of_tally.items[coming].ns[BLOCK_COUNT * i / profile->log.count]);
        __builtin_prefetch(&blocks->moments.items[coming]);
        enter(blocks, log[i]);
    }
    return blocks;
}

void blocks_enter(struct profile *profile, const struct entry *entry)
{
    if (!caches_of(profile)->blocks)
        return;
    make_room(caches_of(profile)->blocks, profile);
    enter(caches_of(profile)->blocks, *entry);
}

void blocks_destroy(struct blocks *blocks)
{
    if (!blocks)
        return;
    VEC_FREE(&blocks->of_tally);
    VEC_FREE(&blocks->moments);
    free(blocks);
}
