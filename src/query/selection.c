#include "query/selection.h"

#include <math.h>
#include <sys/param.h>

#include "query/selectors.h"

struct range query_range(const struct profile *profile, const struct query *query, uint64_t *within_ns)
{
    uint64_t watched_ns = profile->facts.watched_ns ?: profile->facts.untimed ? 0 : profile->end_ns;
    uint64_t end_ns = MAX(profile->end_ns, watched_ns);
    uint64_t now_ns = watched_ns ?: end_ns; /* a cold thread's sample may reach a little beyond it */
    uint64_t from_ns = query->last_ns ? now_ns - MIN(query->last_ns, now_ns) : query->from_ns;
    uint64_t to_ns = query->to_ns && !query->last_ns ? MIN(query->to_ns, end_ns) : end_ns;
    bool clipped = from_ns > 0 || to_ns < end_ns;

    if (query->first_epoch && query->first_epoch <= profile->epoch)
        from_ns = MAX(from_ns, profile->epoch_starts_ns.items[query->first_epoch - 1]);
    from_ns = MIN(from_ns, to_ns);
    if (within_ns)
        *within_ns = MIN(to_ns, watched_ns) - MIN(from_ns, watched_ns);
    return (struct range){.from_ns = from_ns, .to_ns = to_ns, .clipped = clipped};
}

static void take_amounts(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    for (size_t i = 0; selection->range.clipped && i < profile->log.count; i++) {
        struct entry entry = profile->log.items[i];
        if (range_clip(&selection->range, &entry)) {
            struct amount amount = entry_amount(&entry);
            amount_add(&selection->shares[entry.tally].amount, &amount);
        }
    }
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        const struct tally *tally = tally_at(profile, id);
        struct share *share = &selection->shares[id];
        if (tally->epoch < selection->query->first_epoch || !selection_has_kind(selection, tally->thread))
            share->amount = (struct amount){0};
        else if (!selection->range.clipped)
            share->amount = tally->amount;
        share->time_class = (uint8_t)tally_time_class(profile, tally);
        share->traits = (uint8_t)tally_traits(profile, tally);
        share->in_metric = metric_has(selection->query->metric, share->time_class);
    }
}

static void apply_scope(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        const struct tally *tally = tally_at(profile, id);
        struct share *share = &selection->shares[id];
        if (!selection->threads[tally->thread].in_scope || tally->epoch < selection->query->first_epoch)
            continue;
        bool parked = tally_is_parked(profile, tally);
        selection->scope_wall_ns += share->amount.weight_ns;
        selection->parked_ns += parked ? share->amount.weight_ns : 0;
        if (parked && selection->query->hide_parked)
            continue;
        share->fate = FATE_KEPT;
        selection->scope_ns += share->in_metric ? share->amount.weight_ns : 0;
    }
}

/* What the user asks for by name is looked for in every thread. */
static void widen_to_focus(struct selection *selection, const struct places *places,
                           const struct narrowing *narrowing)
{
    if (narrowing->without || !selection_is_open(selection) ||
        (narrowing->selector.kind != SELECT_PATTERN && narrowing->selector.kind != SELECT_THREAD))
        return;
    AUTO_FREE bool *matches = selector_match(places, &narrowing->selector);
    for (tally_id id = 0; id < selection->profile->tallies.count; id++)
        selection->threads[tally_at(selection->profile, id)->thread].in_scope |=
            matches[id] && selection->shares[id].amount.weight_ns;
}

static void apply_narrowing(struct selection *selection, const struct places *places,
                            const struct narrowing *narrowing)
{
    AUTO_FREE bool *matches = selector_match(places, &narrowing->selector);
    bool any = false;
    for (tally_id id = 0; id < selection->profile->tallies.count; id++) {
        struct share *share = &selection->shares[id];
        any |= matches[id];
        if (narrowing->without && matches[id] && share->fate == FATE_KEPT)
            share->fate = FATE_DROPPED;
        else if (!narrowing->without && !matches[id])
            share->fate = FATE_LEFT_OUT;
    }
    if (!any && narrowing->selector.kind == SELECT_PATTERN)
        selection->unmatched = narrowing->selector.pattern;
}

/* Kish's effective number of samples. */
static double count_independent(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    struct moments sums = {0};
    bool weighs_bytes = facts_weigh_bytes(&profile->facts); /* of which those without a sample were counted */
    for (tally_id id = 0; id < profile->tallies.count; id++)
        if (share_counts(&selection->shares[id]) && (selection->shares[id].amount.count || !weighs_bytes)) {
            sums.weights += selection->blocks->moments.items[id].weights;
            sums.squares += selection->blocks->moments.items[id].squares;
        }
    double count = (double)selection->kept.count;
    if (selection->range.clipped && profile->log_grain_ns)
        count = MIN(count, sums.weights / (double)profile->log_grain_ns);
    return sums.squares > 0 ? MIN(sums.weights * sums.weights / sums.squares, count) : count;
}

static void add_up_shares(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        const struct tally *tally = tally_at(profile, id);
        struct share *share = &selection->shares[id];
        if (share->fate == FATE_DROPPED)
            sums_add_share(&selection->dropped, selection, id);
        if (share->fate != FATE_KEPT)
            continue;
        sums_add_share(&selection->kept, selection, id);
        selection->samples += share->amount.count;
        selection->complete_samples += tally->cut ? 0 : share->amount.count;
    }
    selection->weight_ns = times_weight_ns(&selection->kept.times, selection->query->metric);
    selection->independent_samples = count_independent(selection);
}

static bool same_text(const char *a, const char *b)
{
    return strcmp(a ?: "", b ?: "") == 0;
}

static bool selects_the_same(const struct query *a, const struct query *b)
{
    bool same = a->metric == b->metric && same_text(a->threads, b->threads) && same_text(a->own, b->own) &&
                a->hide_parked == b->hide_parked && a->tasks == b->tasks &&
                a->first_epoch == b->first_epoch && a->from_ns == b->from_ns && a->to_ns == b->to_ns &&
                a->last_ns == b->last_ns && a->narrowing_count == b->narrowing_count;
    for (size_t i = 0; same && i < a->narrowing_count; i++)
        same = a->narrowings[i].without == b->narrowings[i].without &&
               selector_equal(&a->narrowings[i].selector, &b->narrowings[i].selector);
    return same;
}

static bool takes_goroutines(const struct profile *profile, const struct query *query)
{
    return query->prefers_goroutines && !query->tasks && profile->facts.has_all_goroutines;
}

static struct selection *selection_create(const struct profile *profile, const struct query *query)
{
    struct selection *selection = xmalloc(sizeof *selection);
    *selection = (struct selection){
        .profile = profile,
        .query = query_clone(query),
        .revision = profile->revision,
        .shares = xcalloc(profile->tallies.count + 1, sizeof *selection->shares),
        .threads = xcalloc(profile->threads.count + 1, sizeof *selection->threads),
        .is_of_goroutines = takes_goroutines(profile, query),
    };
    bool has_samples[2] = {false, false}; /* of threads, and of tasks */
    for (thread_id id = 0; id < profile->threads.count; id++)
        has_samples[thread_kind_is_task(profile_thread(profile, id)->kind)] |=
            thread_at(profile, id)->first_ns != UINT64_MAX;
    selection->is_of_tasks = query->tasks || (has_samples[true] && !has_samples[false]);
    return selection;
}

struct error *selection_get(struct profile *profile, const struct query *query, struct selection **result)
{
    store_show_frames(profile, query->frames, query->hide_kernel);
    struct selection *selection = *result = caches_of(profile)->selection;
    if (selection && selection->revision == profile->revision && selects_the_same(selection->query, query) &&
        selection->is_of_goroutines == takes_goroutines(profile, query))
        return NULL;
    selection_destroy(selection);
    *result = caches_of(profile)->selection = NULL;

    selection = selection_create(profile, query);
    selection->range = query_range(profile, query, &selection->watched_ns);
    take_amounts(selection);
    struct error *error = selection_choose_threads(selection);
    if (error) {
        selection_destroy(selection);
        return error;
    }
    for (size_t i = 0; i < query->narrowing_count; i++)
        widen_to_focus(selection, places_get(profile, query->own), &selection->query->narrowings[i]);
    apply_scope(selection);
    for (size_t i = 0; i < query->narrowing_count; i++)
        apply_narrowing(selection, places_get(profile, query->own), &selection->query->narrowings[i]);
    selection->blocks = blocks_get(profile, &selection->range);
    add_up_shares(selection);
    *result = caches_of(profile)->selection = selection;
    return NULL;
}

void selection_destroy(struct selection *selection)
{
    if (!selection)
        return;
    for (enum grain grain = 0; grain < GRAIN_COUNT; grain++)
        free(selection->sites[grain]);
    free(selection->steps);
    free(selection->next_shares);
    query_destroy(selection->query);
    free(selection->shares);
    free(selection->threads);
    free(selection);
}

/* A radix sort, since there may be a million; it keeps the order of equal times. */
void sort_entries(const struct profile *profile, number_list *entries)
{
    enum {
        BITS = 11,
        DIGITS = 1 << BITS
    };
    const struct entry *log = profile->log.items;
    bool sorted = true;
    for (size_t i = 1; sorted && i < entries->count; i++)
        sorted = log[entries->items[i - 1]].time_ns <= log[entries->items[i]].time_ns;
    for (unsigned shift = 0; !sorted && shift < 64 && profile->end_ns >> shift; shift += BITS) {
        uint32_t starts[DIGITS + 1] = {0};
        VEC_EACH (entry, entries)
            starts[(log[*entry].time_ns >> shift) % DIGITS + 1]++;
        for (unsigned digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        uint32_t *next = xmalloc(entries->capacity * sizeof *next);
        VEC_EACH (entry, entries)
            next[starts[(log[*entry].time_ns >> shift) % DIGITS]++] = *entry;
        free(entries->items);
        entries->items = next;
    }
}

void selection_entries(const struct selection *selection, const bool *chosen, number_list *entries)
{
    const struct profile *profile = selection->profile;
    AUTO_FREE bool *wanted = xcalloc(profile->tallies.count + 1, sizeof *wanted);
    for (tally_id id = 0; id < profile->tallies.count; id++)
        wanted[id] = (!chosen || chosen[id]) && selection->shares[id].fate == FATE_KEPT &&
                     selection->shares[id].in_metric;
    for (uint32_t i = 0; i < profile->log.count; i++) {
        struct entry entry = profile->log.items[i];
        if (wanted[entry.tally] && range_clip(&selection->range, &entry))
            VEC_PUSH(entries, i);
    }
}

double selection_margin(const struct selection *selection, const struct sums *part, const struct sums *whole)
{
    enum metric metric = selection->query->metric;
    double whole_ns = (double)times_weight_ns(&whole->times, metric);
    if (whole_ns <= 0 || (!part->count && facts_weigh_bytes(&selection->profile->facts)))
        return 0;
    double share = MIN((double)times_weight_ns(&part->times, metric) / whole_ns, 1);
    double samples = (double)whole->count;
    if (selection->kept.count)
        samples *= selection->independent_samples / (double)selection->kept.count;
    double margin = sampling_margin(share, samples);

    /* Runs that were watched whole have only the error of sampling. A window on a program that goes on is
     * also as uncertain as the program is unsteady. */
    const struct run_facts *facts = &selection->profile->facts;
    if (facts->launched || facts->untimed)
        return margin;
    return MAX(margin, margin_over_time(variance_over_time(part->blocks_ns, whole->blocks_ns, false)));
}
