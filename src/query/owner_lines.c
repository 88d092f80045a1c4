/* Each group of waits takes one sweep over its owner's samples, however many threads waited at once. */
#include "query/owner_lines.h"

#include "query/timelines.h"

/* Where a wait begins or ends. */
struct wait_boundary {
    uint64_t time_ns;
    thread_id owner;
    int64_t change;              /* of how much is waited in each nanosecond */
    const struct moment *moment; /* the owner's at that time, if it begins */
};

typedef VEC(struct wait_boundary) edge_list;

/* What the pass over the log needs of a tally. A small array is read much faster at random. */
struct owner_part {
    thread_id owner;
    line_id line; /* of an owner */
};

struct owner_search {
    const struct selection *selection;
    struct owner_part *parts; /* for each tally */
    bool *is_owner;           /* for each thread */
    struct timelines timelines;
    VEC(struct entry) waits; /* that have an owner, cut to the range */
    uint64_t *waited_ns;     /* for each line, in the group at hand */
    number_list touched;     /* the lines for which that is not 0 */
};

static thread_id owner_of(const struct profile *profile, const struct tally *tally)
{
    const struct profile_wait *wait = profile_wait(profile, tally->wait);
    bool is_lock = wait->kind == WAIT_MUTEX || wait->kind == WAIT_RWLOCK || wait->kind == WAIT_FILE_LOCK;
    return is_lock && !tally_is_runnable(tally) && wait->owner < profile->threads.count ? wait->owner
                                                                                        : NO_THREAD;
}

static bool assign_parts(struct owner_search *search, const struct places *places, const uint32_t *group_of)
{
    const struct profile *profile = search->selection->profile;
    bool any = false;
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        const struct tally *tally = tally_at(profile, id);
        thread_id owner = group_of[id] == NO_ID ? NO_THREAD : owner_of(profile, tally);
        search->parts[id] = (struct owner_part){owner, NO_ID};
        if (owner != NO_THREAD)
            any = search->is_owner[owner] = true;
    }
    for (tally_id id = 0; any && id < profile->tallies.count; id++)
        if (search->is_owner[tally_at(profile, id)->thread])
            search->parts[id].line = innermost_own_line(places, tally_at(profile, id)->node);
    return any;
}

static void read_log(struct owner_search *search)
{
    const struct profile *profile = search->selection->profile;
    search->timelines = timelines_make(profile, search->is_owner);
    VEC_EACH (logged, &profile->log) {
        struct entry entry = *logged;
        if (search->parts[entry.tally].owner != NO_THREAD && range_clip(&search->selection->range, &entry))
            VEC_PUSH(&search->waits, entry);
    }
}

/* A tick may have missed the owner, and then a sleep that only another tick saw says nothing. */
static bool has_missed_owner(struct owner_search *search, thread_id owner, uint64_t tick_ns)
{
    const struct profile *profile = search->selection->profile;
    const struct moment *moment = timeline_find(&search->timelines.of_thread[owner], tick_ns);
    if (moment->tally == NO_ID)
        return true;
    const struct entry *seen = &profile->log.items[moment->entry];
    bool is_lone_sleep = seen->count == 1 && !tally_is_runnable(tally_at(profile, seen->tally));
    return seen->time_ns != tick_ns && (is_lone_sleep || !seen->count);
}

static void add_stretch(struct owner_search *search, edge_list *edges, thread_id owner, uint64_t from_ns,
                        uint64_t length_ns, uint64_t change)
{
    const struct wait_boundary ends[] = {
        {from_ns, owner, (int64_t)change, timeline_find(&search->timelines.of_thread[owner], from_ns)},
        {from_ns + length_ns, owner, -(int64_t)change, NULL},
    };
    VEC_APPEND(edges, ends, change ? ARRAY_SIZE(ends) : 0);
}

/* The weight of a wait's last tick reaches past the moment at which the lock changed hands, and far past it
 * if it also stands for waits that no tick saw. So all of it goes to where the owner was as that tick began.
 */
static void list_edges(struct owner_search *search, const uint32_t *group_of, edge_list *groups)
{
    VEC_EACH (wait, &search->waits) {
        thread_id owner = search->parts[wait->tally].owner;
        edge_list *edges = &groups[group_of[wait->tally]];
        uint64_t last_ns = wait->weight_ns / MAX(wait->count, 1), before_ns = wait->weight_ns - last_ns;
        if (before_ns)
            add_stretch(search, edges, owner, wait->time_ns, before_ns, 1);
        else if (has_missed_owner(search, owner, wait->time_ns))
            continue;
        add_stretch(search, edges, owner, wait->time_ns + before_ns, 1, last_ns);
    }
}

static int compare_edges(const void *first, const void *second)
{
    const struct wait_boundary *a = first, *b = second;
    return COMPARE(a->owner, b->owner) ?: COMPARE(a->time_ns, b->time_ns) ?: COMPARE(b->change, a->change);
}

/* Shares a stretch in which so many waited among the owner's lines. Returns the moment at its end. */
static const struct moment *share_out(struct owner_search *search, const struct moment *moment,
                                      uint64_t from_ns, uint64_t to_ns, uint64_t waiters)
{
    for (; moment->tally != NO_ID; moment++) {
        line_id line = search->parts[moment->tally].line;
        uint64_t end_ns = MIN(moment[1].time_ns, to_ns);
        if (end_ns > from_ns) {
            if (!search->waited_ns[line])
                VEC_PUSH(&search->touched, line);
            search->waited_ns[line] += (end_ns - from_ns) * waiters;
            from_ns = end_ns;
        }
        if (end_ns == to_ns)
            break;
    }
    return moment;
}

static void sweep(struct owner_search *search, edge_list *edges)
{
    VEC_EACH (edge, edges)
        __builtin_prefetch(edge->moment);
    VEC_SORT(edges, compare_edges);
    const struct moment *moment = NULL;
    uint64_t waiters = 0;
    VEC_EACH (edge, edges) {
        moment = waiters ? share_out(search, moment, edge[-1].time_ns, edge->time_ns, waiters) : edge->moment;
        waiters += (uint64_t)edge->change;
    }
}

static bool is_heavier(const struct owner_line *a, const struct owner_line *b)
{
    return (COMPARE(a->waited_ns, b->waited_ns) ?: COMPARE(b->line, a->line)) > 0;
}

static void offer_line(struct owner_lines *heaviest, struct owner_line line)
{
    uint32_t place = heaviest->count;
    heaviest->count = MIN(place + 1, MAX_OWNER_LINES);
    for (; place > 0 && is_heavier(&line, &heaviest->lines[place - 1]); place--)
        if (place < MAX_OWNER_LINES)
            heaviest->lines[place] = heaviest->lines[place - 1];
    if (place < MAX_OWNER_LINES)
        heaviest->lines[place] = line;
}

static void follow_owners(struct owner_search *search, const uint32_t *group_of, uint32_t group_count,
                          struct owner_lines *found)
{
    AUTO_FREE edge_list *groups = xcalloc(group_count, sizeof *groups);
    list_edges(search, group_of, groups);
    for (uint32_t group = 0; group < group_count; group++) {
        sweep(search, &groups[group]);
        VEC_FREE(&groups[group]);
        VEC_EACH (line, &search->touched) {
            offer_line(&found[group], (struct owner_line){*line, search->waited_ns[*line]});
            search->waited_ns[*line] = 0;
        }
        search->touched.count = 0;
    }
}

bool owner_lines_find(const struct selection *selection, const struct places *places,
                      const uint32_t *group_of, uint32_t group_count, struct owner_lines *found)
{
    const struct profile *profile = selection->profile;
    struct owner_search search = {
        .selection = selection,
        .parts = xcalloc(profile->tallies.count + 1, sizeof *search.parts),
        .is_owner = xcalloc(profile->threads.count + 1, sizeof *search.is_owner),
        .waited_ns = xcalloc(profile->lines.count + 1, sizeof *search.waited_ns),
    };
    bool any = assign_parts(&search, places, group_of);
    if (any) {
        read_log(&search);
        follow_owners(&search, group_of, group_count, found);
    }
    timelines_deinit(&search.timelines);
    free(search.parts);
    free(search.is_owner);
    free(search.waited_ns);
    VEC_FREE(&search.waits);
    VEC_FREE(&search.touched);
    return any;
}
