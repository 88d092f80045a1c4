/* Bounds the prefix tree. Rare stacks of the same thread, state and wait are merged at random, so the totals
 * of threads and waits stay exact; corrections keep those of lines and functions so. */
#include <sys/param.h>

#include "base/clock.h"
#include "profile/thinning.h"

/* For so long, a frame without a line may yet gain one, and its stacks are spared. */
static const uint64_t symbols_delay_ns = 120 * NS_PER_S;

struct merging {
    struct profile *profile;
    bool *stays;            /* for each tally: the log or a snapshot refers to it */
    bool *used;             /* for each node */
    struct amount *changes; /* for each tally */
    VEC(tally_id) order;
    size_t tallies, nodes; /* that would stay */
};

static void find_references(struct merging *merging)
{
    const struct profile *profile = merging->profile;
    memset(merging->stays, 0, profile->tallies.count);
    VEC_EACH (entry, &profile->log)
        merging->stays[entry->tally] = true;
    VEC_EACH (snapshot, &profile->running_snapshots)
        merging->stays[snapshot->entry.tally] = true;
    VEC_EACH (snapshot, &profile->waiting_snapshots)
        merging->stays[snapshot->entry.tally] = true;
}

/* Marks what would stay, and says whether it takes at most so many eighths of the limits. */
static bool fits(struct merging *merging, bool with_totals, unsigned eighths)
{
    const struct profile *profile = merging->profile;
    memset(merging->used, 0, profile->nodes.count);
    merging->tallies = merging->nodes = 0;
    for (tally_id id = 0; id < profile->tallies.count; id++)
        if (merging->stays[id] || (with_totals && !amount_is_empty(&tally_at(profile, id)->amount))) {
            merging->used[tally_at(profile, id)->whole] = merging->used[tally_at(profile, id)->node] = true;
            merging->tallies++;
        }
    for (node_id node = profile->nodes.count - 1; node >= ROOT_COUNT; node--)
        if (merging->used[node]) {
            merging->used[node_at(profile, node)->parent] = true;
            merging->nodes++;
        }
    /* Each thread keeps a stack, however much is merged. */
    return merging->tallies <= profile->limits.tallies / 8 * eighths + profile->threads.count &&
           merging->nodes <= profile->limits.nodes / 8 * eighths + profile->threads.count;
}

static void thin_log_to_fit(struct merging *merging)
{
    find_references(merging);
    for (bool coarser = false, possible = true; possible && !fits(merging, false, 2); coarser = true) {
        possible = thin_log_once(merging->profile, coarser);
        find_references(merging);
    }
}

static int compare_groups(const struct tally *a, const struct tally *b)
{
    return COMPARE(a->thread, b->thread) ?: COMPARE(a->epoch, b->epoch) ?: COMPARE(a->cut, b->cut) ?:
           COMPARE(a->state, b->state) ?: COMPARE(a->wait, b->wait);
}

static int compare_tallies(const void *a, const void *b, void *profile)
{
    tally_id first = *(const tally_id *)a, second = *(const tally_id *)b;
    return compare_groups(tally_at(profile, first), tally_at(profile, second)) ?: COMPARE(first, second);
}

/* For each node, whether a frame on its stack is waiting for its line. */
static bool *find_unsettled(const struct profile *profile)
{
    bool *unsettled = xcalloc(profile->nodes.count, sizeof *unsettled);
    for (node_id id = ROOT_COUNT; id < profile->nodes.count; id++) {
        const struct node *node = node_at(profile, id);
        struct chain chain = frame_chain(profile, node->frame);
        bool young = frame_at(profile, node->frame)->added_ns + symbols_delay_ns > profile->end_ns;
        unsettled[id] =
            unsettled[node->parent] || !chain.length || (young && !line_at(profile, chain.lines[0])->number);
    }
    return unsettled;
}

static void list_candidates(struct merging *merging, bool spare_unsettled)
{
    struct profile *profile = merging->profile;
    AUTO_FREE bool *unsettled = find_unsettled(profile);
    merging->order.count = 0;
    for (tally_id id = 0; id < profile->tallies.count; id++)
        if (!spare_unsettled || !unsettled[tally_at(profile, id)->node])
            VEC_PUSH(&merging->order, id);
    if (merging->order.count)
        qsort_r(merging->order.items, merging->order.count, sizeof(tally_id), compare_tallies, profile);
}

static void move_amount(struct merging *merging, tally_id from, tally_id to)
{
    struct amount *amount = &tally_at(merging->profile, from)->amount;
    amount_add(&merging->changes[from], amount);
    amount_add(&merging->changes[to],
               &(struct amount){-amount->weight_ns, -amount->count, -amount->new_waits});
    amount_add(&tally_at(merging->profile, to)->amount, amount);
    *amount = (struct amount){0};
}

/* Merges the tallies below a weight until they reach it. False if a higher one could merge no more. */
static bool merge_below(struct merging *merging, uint64_t threshold_ns)
{
    struct profile *profile = merging->profile;
    tally_id holder = NO_ID;
    const struct tally *previous = NULL;
    bool more_to_merge = false;
    VEC_EACH (id, &merging->order) {
        const struct tally *tally = tally_at(profile, *id);
        if (merging->stays[*id] || amount_is_empty(&tally->amount))
            continue;
        if (!previous || compare_groups(previous, tally))
            holder = NO_ID;
        else
            more_to_merge = true;
        previous = tally;
        if (tally->amount.weight_ns >= threshold_ns)
            continue;
        uint64_t held_ns = holder == NO_ID ? threshold_ns : tally_at(profile, holder)->amount.weight_ns;
        if (held_ns >= threshold_ns) {
            holder = *id;
        } else if (newcomer_wins(profile, held_ns, tally->amount.weight_ns)) {
            move_amount(merging, holder, *id);
            holder = *id;
        } else {
            move_amount(merging, *id, holder);
        }
    }
    return more_to_merge && threshold_ns < UINT64_MAX / 2;
}

static uint64_t least_weight_ns(const struct merging *merging)
{
    uint64_t least_ns = UINT64_MAX / 2;
    VEC_EACH (id, &merging->order)
        least_ns = MIN(least_ns, tally_at(merging->profile, *id)->amount.weight_ns ?: least_ns);
    return least_ns;
}

static void merge_to_fit(struct merging *merging)
{
    /* A stack that is spared must not cost the others more than a little of their detail. */
    list_candidates(merging, true);
    if (merging->order.count < merging->profile->tallies.count / 8 * 7)
        list_candidates(merging, false);
    uint64_t threshold_ns = least_weight_ns(merging) * 2;
    while (!fits(merging, true, 4) && merge_below(merging, threshold_ns))
        threshold_ns *= 2;
    fits(merging, true, 4);
    record_corrections(merging->profile, merging->changes, merging->order.items, merging->order.count);
}

/* Returns the new number of each old node. */
static node_id *rebuild_tree(const struct merging *merging)
{
    struct profile *profile = merging->profile;
    struct dict nodes;
    store_plant_roots(&nodes);
    node_id *renumbered = xmalloc(profile->nodes.count * sizeof *renumbered);
    for (node_id id = 0; id < profile->nodes.count; id++) {
        const struct node *node = node_at(profile, id);
        if (id < ROOT_COUNT)
            renumbered[id] = id;
        else if (merging->used[id])
            renumbered[id] = store_child(&nodes, renumbered[node->parent], node->frame);
    }
    dict_deinit(&profile->nodes);
    profile->nodes = nodes;
    for (thread_id id = 0; id < profile->threads.count; id++)
        thread_at(profile, id)->last_depth = 0;
    return renumbered;
}

static void rebuild(const struct merging *merging)
{
    struct profile *profile = merging->profile;
    AUTO_FREE node_id *new_nodes = rebuild_tree(merging);
    AUTO_FREE tally_id *renumbered = xmalloc((profile->tallies.count + 1) * sizeof *renumbered);
    struct dict tallies = DICT_OF(struct tally, node);
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        struct tally tally = *tally_at(profile, id);
        if (!merging->stays[id] && amount_is_empty(&tally.amount))
            continue;
        tally.whole = new_nodes[tally.whole];
        tally.node = new_nodes[tally.node];
        renumbered[id] = dict_intern(&tallies, &tally, NULL);
        *(struct tally *)dict_at(&tallies, renumbered[id]) = tally;
    }
    dict_deinit(&profile->tallies);
    profile->tallies = tallies;

    VEC_EACH (entry, &profile->log)
        entry->tally = renumbered[entry->tally];
    VEC_EACH (snapshot, &profile->running_snapshots)
        snapshot->entry.tally = renumbered[snapshot->entry.tally];
    VEC_EACH (snapshot, &profile->waiting_snapshots)
        snapshot->entry.tally = renumbered[snapshot->entry.tally];
}

/* What cannot be merged, such as the stacks of countless threads, raises a limit. */
static void leave_room(uint32_t *limit, uint32_t count)
{
    if (count > *limit / 4 * 3)
        *limit = MIN(count, UINT32_MAX / 2) * 2;
}

void store_merge_stacks(struct profile *profile)
{
    store_drop_observer(profile);
    store_show_frames(profile, FRAMES_MIXED, false); /* for which alone the corrections are made */
    /* From now on stacks are estimates anyway, and a run that may last for days takes less memory. */
    if (!profile->stacks_halved) {
        profile->limits.nodes /= 2;
        profile->limits.tallies /= 2;
    }
    profile->stacks_halved = true;
    struct merging merging = {
        .profile = profile,
        .stays = xcalloc(profile->tallies.count + 1, sizeof *merging.stays),
        .used = xcalloc(profile->nodes.count, sizeof *merging.used),
        .changes = xcalloc(profile->tallies.count + 1, sizeof *merging.changes),
    };
    thin_log_to_fit(&merging);
    merge_to_fit(&merging);
    free(merging.changes);
    VEC_FREE(&merging.order);
    rebuild(&merging);
    free(merging.stays);
    free(merging.used);
    leave_room(&profile->limits.nodes, profile->nodes.count);
    leave_room(&profile->limits.tallies, profile->tallies.count);
}
