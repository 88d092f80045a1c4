/* The samples that a query counts: those of its threads and its range of time that pass its narrowings.
 * Private to this folder. */
#pragma once

#include "query/blocks.h"
#include "query/places.h"
#include "query/query.h"
#include "query/sums.h"

/* What a selection has of one tally. */
struct share {
    struct amount amount; /* within the epochs and the range, whatever its fate */
    uint8_t time_class, traits;
    uint8_t fate;
    bool in_metric;
};

enum fate {
    FATE_LEFT_OUT,
    FATE_DROPPED, /* by --without alone */
    FATE_KEPT,
};

struct thread_use {
    uint64_t watched_ns, running_ns, queued_ns, slept_ns;
    uint64_t upkeep_ns;  /* that it has waited as a runtime's housekeeper */
    uint64_t dormant_ns; /* in waits of a passive kind, or for a signal */
    bool seen, idle, in_scope;
};

struct site_sums;

struct selection {
    const struct profile *profile;
    struct query *query;
    uint64_t revision;

    struct range range; /* if it is clipped, the selection is made from the log */
    uint64_t watched_ns;
    bool is_of_tasks;
    bool is_of_goroutines;       /* and of the threads that run none */
    struct share *shares;        /* for each tally */
    const struct blocks *blocks; /* the profile's */
    struct thread_use *threads;

    struct sums kept, dropped;
    uint64_t weight_ns;                /* of the kept, by the metric: what percents are shares of */
    uint64_t scope_ns;                 /* the same before the narrowings */
    uint64_t parked_ns, scope_wall_ns; /* both with the parked samples, hidden or not */
    uint64_t samples, complete_samples;
    double independent_samples; /* fewer than `kept.count` where their weights differ */
    const char *unmatched;      /* a narrowing's pattern that names nothing, or NULL */

    /* What walks have left for later ones: see walk.h. */
    struct walk_step *steps;
    tally_id *next_shares; /* for each tally: another of the same step, or NO_ID */
    struct site_sums *sites[GRAIN_COUNT];
};

/* `within_ns`, which may be NULL, gets how much of it was watched. */
struct range query_range(const struct profile *profile, const struct query *query, uint64_t *within_ns);

/* The profile's cached selection if it is still the query's, or else a new one that takes its place. */
MUST_USE struct error *selection_get(struct profile *profile, const struct query *query,
                                     struct selection **selection);
void selection_destroy(struct selection *selection);

/* Whether the user has left the choice of threads to tprof. */
static inline bool selection_is_open(const struct selection *selection)
{
    return !selection->query->threads;
}

/* A task is never counted together with the thread that runs it. */
static inline bool selection_has_kind(const struct selection *selection, thread_id id)
{
    enum thread_kind kind = profile_thread(selection->profile, id)->kind;
    return selection->is_of_goroutines ? kind == THREAD_GOROUTINE || kind == THREAD_PLAIN
                                       : thread_kind_is_task(kind) == selection->is_of_tasks;
}

static inline bool share_counts(const struct share *share)
{
    return share->fate == FATE_KEPT && share->in_metric && share->amount.weight_ns;
}

static inline void times_add_share(struct times *to, const struct share *share)
{
    times_add_amount(to, share->time_class, share->traits, &share->amount);
}

static inline void sums_add_share(struct sums *to, const struct selection *selection, tally_id id)
{
    const struct share *share = &selection->shares[id];
    times_add_share(&to->times, share);
    if (!share->in_metric)
        return;
    to->count += share->amount.count;
    to->mark += share->amount.weight_ns ? scatter(id, 0) : 0;
    blocks_add(to->blocks_ns, selection->blocks->of_tally.items[id].ns);
}

/* The kept entries of the metric whose tallies are `chosen` (NULL: all), by their numbers. */
typedef VEC(uint32_t) number_list;
void selection_entries(const struct selection *selection, const bool *chosen, number_list *entries);

/* Orders numbers of the log's entries by time. */
void sort_entries(const struct profile *profile, number_list *entries);

/* The margin of a part's share of a whole, as a fraction. */
double selection_margin(const struct selection *selection, const struct sums *part, const struct sums *whole);

/* scope.c: fills `threads` from the shares. */
MUST_USE struct error *selection_choose_threads(struct selection *selection);
