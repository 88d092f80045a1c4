/* Corrections: what must be added to the merged stacks' totals to get those of each line and function. */
#include "profile/thinning.h"

enum {
    /* Beyond so many, threads share their corrections, which then hold only for all of them together. */
    POOLING_THRESHOLD = 1 << 16
};

struct site_change {
    struct amount amount, self;
    uint32_t last_stack; /* which counted it, since a site counts once on each */
};

/* The changes of the tallies of one thread, epoch and kind. */
struct ledger {
    struct site_change *sites;
    VEC(uint32_t) touched;
    enum grain grain;
};

static uint32_t tally_kind(const struct profile *profile, const struct tally *tally)
{
    return tally_time_class(profile, tally) | tally_traits(profile, tally) * KIND_TRAIT_UNIT |
           (tally_is_parked(profile, tally) ? KIND_PARKED : 0U) | (tally->cut ? KIND_CUT : 0U);
}

static void add_correction(struct profile *profile, const struct site_correction *correction)
{
    struct site_correction *sum = dict_put(&profile->corrections, correction, NULL);
    amount_add(&sum->amount, &correction->amount);
    amount_add(&sum->self, &correction->self);
    profile->stacks_merged = true;
    profile->revision++;
}

static void enter_change(struct profile *profile, struct ledger *ledger, tally_id id,
                         const struct amount *change)
{
    bool innermost = true;
    EACH_CALLER(node, profile, tally_at(profile, id)->node)
    {
        frame_at(profile, node_at(profile, node)->frame)->merged = true;
        struct chain chain = node_chain(profile, node);
        for (uint32_t i = 0; i < chain.length; i++, innermost = false) {
            uint32_t site = site_of(profile, ledger->grain, chain.lines[i]);
            struct site_change *sum = &ledger->sites[site];
            if (sum->last_stack == id + 1)
                continue;
            if (!sum->last_stack)
                VEC_PUSH(&ledger->touched, site);
            sum->last_stack = id + 1;
            amount_add(&sum->amount, change);
            if (innermost)
                amount_add(&sum->self, change);
        }
    }
}

static void close_ledger(struct profile *profile, struct ledger *ledger, struct site_correction key)
{
    if (!ledger->touched.count)
        return;
    struct thread *thread = thread_at(profile, key.thread);
    if (!thread->corrected && profile->corrections.count > POOLING_THRESHOLD) {
        thread->pooled = true;
        key.thread = NO_THREAD;
    } else {
        thread->corrected = true;
    }
    key.kind |= ledger->grain == BY_FUNCTION ? KIND_BY_FUNCTION : 0U;
    VEC_EACH (site, &ledger->touched) {
        key.site = *site;
        key.amount = ledger->sites[*site].amount;
        key.self = ledger->sites[*site].self;
        add_correction(profile, &key);
        ledger->sites[*site] = (struct site_change){0};
    }
    ledger->touched.count = 0;
}

void record_corrections(struct profile *profile, const struct amount *changes, const tally_id *order,
                        size_t count)
{
    for (enum grain grain = 0; grain < GRAIN_COUNT; grain++) {
        struct ledger ledger = {xcalloc(site_count(profile, grain) + 1, sizeof *ledger.sites),
                                .grain = grain};
        struct site_correction key = {0};
        for (size_t i = 0; i < count; i++) {
            const struct amount *change = &changes[order[i]];
            if (amount_is_empty(change))
                continue;
            const struct tally *tally = tally_at(profile, order[i]);
            struct site_correction next = {
                .kind = tally_kind(profile, tally), .thread = tally->thread, .epoch = tally->epoch};
            if (memcmp(&next, &key, profile->corrections.key_size) != 0)
                close_ledger(profile, &ledger, key);
            key = next;
            enter_change(profile, &ledger, order[i], change);
        }
        close_ledger(profile, &ledger, key);
        free(ledger.sites);
        VEC_FREE(&ledger.touched);
    }
}

void profile_each_correction(const struct profile *profile, correction_visitor *visit, void *context)
{
    for (uint32_t i = 0; i < profile->corrections.count; i++) {
        const struct site_correction *kept = dict_at(&profile->corrections, i);
        line_id line =
            kept->kind & KIND_BY_FUNCTION ? function_at(profile, kept->site)->first_line : kept->site;
        struct correction correction = {
            .location = store_location(profile, line),
            .module = function_at(profile, line_at(profile, line)->function)->module,
            .thread = kept->thread,
            .kind = kept->kind | (profile->corrections_stale ? KIND_STALE : 0U),
            .weight_ns = (int64_t)kept->amount.weight_ns,
            .count = (int64_t)kept->amount.count,
            .new_waits = (int64_t)kept->amount.new_waits,
            .self_weight_ns = (int64_t)kept->self.weight_ns,
            .self_new_waits = (int64_t)kept->self.new_waits,
        };
        visit(context, &correction);
    }
}

void profile_add_correction(struct profile *profile, const struct correction *correction)
{
    if (correction->kind >= KIND_LIMIT)
        return;
    line_id line = store_line(profile, correction->module, &correction->location);
    struct site_correction kept = {
        .site = site_of(profile, correction->kind & KIND_BY_FUNCTION ? BY_FUNCTION : BY_LINE, line),
        .kind = correction->kind & ~(uint32_t)KIND_STALE,
        .thread = correction->thread,
        .epoch = profile->epoch,
        .amount = {(uint64_t)correction->weight_ns, (uint64_t)correction->count,
                   (uint64_t)correction->new_waits},
        .self = {.weight_ns = (uint64_t)correction->self_weight_ns,
                 .new_waits = (uint64_t)correction->self_new_waits},
    };
    add_correction(profile, &kept);
    profile->corrections_stale |= correction->kind & KIND_STALE;
    profile->pool_unknown |= correction->thread == NO_THREAD;
}
