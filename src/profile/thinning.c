/* Bounds the log of single samples. The totals are kept apart, and do not change. */
#include "profile/thinning.h"

#include <math.h>
#include <sys/param.h>

enum {
    /* The newest part of the log stays whole, for "the last seconds". */
    UNTHINNED_PART = 64,
    UNTHINNED_PART_OF_NODES = 8,
};

static void join(struct profile *profile, struct entry *holder, const struct entry *newcomer)
{
    struct entry joined =
        newcomer_wins(profile, holder->weight_ns, newcomer->weight_ns) ? *newcomer : *holder;
    uint64_t weight_ns = holder->weight_ns + newcomer->weight_ns;
    /* The waits that began are the winner's alone, and grow as its weight does. */
    double growth = (double)weight_ns / (double)MAX(joined.weight_ns, 1);
    joined.new_waits =
        (uint32_t)fmin(joined.new_waits * growth + random_fraction(&profile->random), UINT32_MAX);
    joined.count = (uint32_t)MIN((uint64_t)holder->count + newcomer->count, UINT32_MAX);
    joined.weight_ns = weight_ns;
    *holder = joined;
}

/* Twice the geometric mean, roughly: a few long sleeps must not decide it. */
static uint64_t first_grain_ns(const struct profile *profile)
{
    uint64_t bits = 0;
    VEC_EACH (entry, &profile->log)
        bits += 63 - (uint64_t)__builtin_clzll(entry->weight_ns | 1);
    return UINT64_C(2) << MIN(bits / MAX(profile->log.count, 1), 62);
}

/* Where that part begins. It is shorter if its stacks are deep and all differ. */
static size_t newest_part(const struct profile *profile)
{
    AUTO_FREE bool *is_counted = xcalloc(profile->nodes.count, sizeof *is_counted);
    size_t first = profile->log.count, nodes = 0;
    while (first && profile->log.count - first < profile->limits.entries / UNTHINNED_PART &&
           nodes < profile->limits.nodes / UNTHINNED_PART_OF_NODES)
        for (node_id node = tally_at(profile, profile->log.items[--first].tally)->whole;
             node >= ROOT_COUNT && !is_counted[node]; node = node_at(profile, node)->parent, nodes++)
            is_counted[node] = true;
    return first;
}

bool thin_log_once(struct profile *profile, bool coarser)
{
    if (!profile->log_grain_ns)
        profile->log_grain_ns = first_grain_ns(profile);
    else if (coarser)
        profile->log_grain_ns = MIN(profile->log_grain_ns, UINT64_MAX / 2) * 2;
    uint64_t grain_ns = profile->log_grain_ns;

    /* Meanwhile a thread's last entry is the one that is still being filled. */
    for (thread_id id = 0; id < profile->threads.count; id++)
        thread_at(profile, id)->last_entry = NO_ID;
    struct entry *log = profile->log.items;
    size_t whole_from = newest_part(profile);
    uint32_t kept = 0;
    bool more_to_join = false;
    for (size_t i = 0; i < profile->log.count; i++) {
        const struct tally *tally = tally_at(profile, log[i].tally);
        uint32_t *last = &thread_at(profile, tally->thread)->last_entry;
        bool may_join =
            i < whole_from && *last != NO_ID && tally_at(profile, log[*last].tally)->epoch == tally->epoch;
        if (may_join && log[*last].weight_ns < grain_ns && log[i].weight_ns < grain_ns) {
            join(profile, &log[*last], &log[i]);
        } else {
            more_to_join |= may_join;
            *last = kept;
            log[kept++] = log[i];
        }
    }
    profile->log_thinned |= kept < profile->log.count;
    profile->log.count = kept;
    return more_to_join && grain_ns < UINT64_MAX / 2;
}

void store_thin_log(struct profile *profile)
{
    /* Now that it is an estimate anyway, the log leaves room for the stacks of a long run. */
    if (!profile->log_halved)
        profile->limits.entries /= 2;
    profile->log_halved = true;

    /* Each thread keeps an entry, whatever the grain. */
    size_t wanted = profile->limits.entries / 2 + profile->threads.count;
    for (bool coarser = false; thin_log_once(profile, coarser) && profile->log.count > wanted;)
        coarser = true;
    if (profile->log.count > profile->limits.entries / 4 * 3)
        profile->limits.entries = (uint32_t)MIN(profile->log.count * 2, UINT32_MAX - 1);
    profile->log.capacity = profile->limits.entries;
    profile->log.items = xrealloc(profile->log.items, profile->log.capacity * sizeof *profile->log.items);
}
