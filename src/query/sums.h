/* Sums of samples, and how far their shares can be trusted. Private to this folder. */
#pragma once

#include "profile/store.h"
#include "query/query.h"

/* The time watched is cut into so many equal blocks, to see how steady a share is. */
enum {
    BLOCK_COUNT = 16
};

struct times {
    uint64_t ns[TIME_CLASS_COUNT];
    uint64_t traits_ns[TRAIT_COUNT];
    uint64_t sync_waits;
};

struct sums {
    struct times times;
    uint64_t count; /* this and the rest are of the metric's samples alone */
    uint64_t mark;  /* the sum of their hashes: equal for equal sets */
    float blocks_ns[BLOCK_COUNT];
};

static inline bool metric_has(enum metric metric, enum time_class class)
{
    return metric == METRIC_WALL || metric == METRIC_MEMORY ||
           (metric == METRIC_CPU && class == TIME_RUNNING) ||
           (metric == METRIC_WAIT && class != TIME_RUNNING) || (metric == METRIC_SYNC && class == TIME_SYNC);
}

static inline uint64_t times_weight_ns(const struct times *times, enum metric metric)
{
    uint64_t weight_ns = 0;
    for (enum time_class class = 0; class < TIME_CLASS_COUNT; class ++)
        weight_ns += metric_has(metric, class) ? times->ns[class] : 0;
    return weight_ns;
}

static inline void times_add_amount(struct times *to, enum time_class class, unsigned traits,
                                    const struct amount *amount)
{
    for (; traits; traits &= traits - 1)
        to->traits_ns[__builtin_ctz(traits)] += amount->weight_ns;
    to->ns[class] += amount->weight_ns;
    to->sync_waits += class == TIME_SYNC ? amount->new_waits : 0;
}

static inline void times_add(struct times *restrict to, const struct times *restrict times)
{
    for (enum time_class class = 0; class < TIME_CLASS_COUNT; class ++)
        to->ns[class] += times->ns[class];
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++)
        to->traits_ns[trait] += times->traits_ns[trait];
    to->sync_waits += times->sync_waits;
}

static inline void blocks_add(float *restrict to, const float *restrict blocks)
{
    for (unsigned i = 0; i < BLOCK_COUNT; i++)
        to[i] += blocks[i];
}

static inline void sums_add(struct sums *restrict to, const struct sums *restrict sums)
{
    times_add(&to->times, &sums->times);
    to->count += sums->count;
    to->mark += sums->mark;
    blocks_add(to->blocks_ns, sums->blocks_ns);
}

/* Half the width of the 95% interval of a share of so many independent samples. */
double sampling_margin(double share, double samples);

/* How many independent samples give a share that margin. */
double samples_for_margin(double share, double margin);

/* The variance of a share, from how it differs between blocks of time; 0 if too few have samples. With
 * `phased`, the blocks are a whole run, whose phases would come again: only neighbours are compared. */
double variance_over_time(const float part[BLOCK_COUNT], const float whole[BLOCK_COUNT], bool phased);

/* Half the width of the 95% interval that such a variance gives. */
double margin_over_time(double variance);
