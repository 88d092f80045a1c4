/* Each group of waits takes one sweep over its owner's samples, however many threads waited at once. */
#include "query/owner_lines.h"

/* An owner's sample, which lasts until the next begins. The last of a timeline only marks the end. */
struct moment {
    uint64_t time_ns;
    line_id line;
};

struct timeline {
    bool is_wanted, is_unsorted;
    VEC(struct moment) moments;
    uint64_t end_ns;
    size_t last_found;
};

/* A thread's entries come nearly in the order of time: mostly within so many places. */
enum {
    NEAR = 32
};

/* Where a wait begins or ends. */
struct wait_boundary {
    uint64_t time_ns;
    thread_id owner;
    bool begins;
    const struct moment *moment; /* the owner's at that time, if it begins */
};

typedef VEC(struct wait_boundary) edge_list;

/* What the pass over the log needs of a tally. A small array is read much faster at random. */
struct owner_part {
    thread_id thread, owner;
    line_id line;
};

struct owner_search {
    const struct selection *selection;
    struct owner_part *parts;   /* for each tally */
    struct timeline *timelines; /* for each thread */
    VEC(struct entry) waits;    /* that have an owner, cut to the range */
    uint64_t *waited_ns;        /* for each line, in the group at hand */
    number_list touched;        /* the lines for which that is not 0 */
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
        search->parts[id] = (struct owner_part){tally->thread, owner, NO_ID};
        if (owner != NO_THREAD)
            any = search->timelines[owner].is_wanted = true;
    }
    for (tally_id id = 0; any && id < profile->tallies.count; id++)
        if (search->timelines[search->parts[id].thread].is_wanted)
            search->parts[id].line = innermost_own_line(places, tally_at(profile, id)->node);
    return any;
}

static void add_moment(struct timeline *timeline, const struct entry *entry, line_id line)
{
    struct moment moment = {entry->time_ns, line};
    VEC_PUSH(&timeline->moments, moment);
    struct moment *moments = timeline->moments.items;
    size_t place = timeline->moments.count - 1, lowest = place - MIN(place, NEAR);
    for (; place > lowest && moments[place - 1].time_ns > moment.time_ns; place--)
        moments[place] = moments[place - 1];
    moments[place] = moment;
    timeline->is_unsorted |= place && moments[place - 1].time_ns > moment.time_ns;
    timeline->end_ns = MAX(timeline->end_ns, entry->time_ns + entry->weight_ns);
}

static int compare_moments(const void *first, const void *second)
{
    const struct moment *a = first, *b = second;
    return COMPARE(a->time_ns, b->time_ns);
}

static void read_log(struct owner_search *search)
{
    const struct profile *profile = search->selection->profile;
    VEC_EACH (logged, &profile->log) {
        struct entry entry = *logged;
        const struct owner_part *part = &search->parts[entry.tally];
        if (part->line != NO_ID)
            add_moment(&search->timelines[part->thread], &entry, part->line);
        if (part->owner != NO_THREAD && range_clip(&search->selection->range, &entry))
            VEC_PUSH(&search->waits, entry);
    }
    for (thread_id thread = 0; thread < profile->threads.count; thread++) {
        struct timeline *timeline = &search->timelines[thread];
        if (timeline->is_unsorted)
            VEC_SORT(&timeline->moments, compare_moments);
        if (timeline->is_wanted)
            VEC_PUSH(&timeline->moments, (struct moment){timeline->end_ns, NO_ID});
    }
}

/* The last moment that begins by that time, or else the first. */
static const struct moment *find_time(struct timeline *timeline, uint64_t time_ns)
{
    const struct moment *moments = timeline->moments.items;
    size_t low = timeline->last_found, high = low + NEAR;
    if (high >= timeline->moments.count || moments[low].time_ns > time_ns ||
        moments[high].time_ns <= time_ns) {
        low = 0;
        high = timeline->moments.count;
    }
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(moments[middle].time_ns <= time_ns ? &low : &high) = middle;
    }
    return &moments[timeline->last_found = low];
}

static void list_edges(struct owner_search *search, const uint32_t *group_of, edge_list *groups)
{
    VEC_EACH (wait, &search->waits) {
        thread_id owner = search->parts[wait->tally].owner;
        const struct wait_boundary edges[] = {
            {wait->time_ns, owner, true, find_time(&search->timelines[owner], wait->time_ns)},
            {wait->time_ns + wait->weight_ns, owner, false, NULL},
        };
        VEC_APPEND(&groups[group_of[wait->tally]], edges, ARRAY_SIZE(edges));
    }
}

static int compare_edges(const void *first, const void *second)
{
    const struct wait_boundary *a = first, *b = second;
    return COMPARE(a->owner, b->owner) ?: COMPARE(a->time_ns, b->time_ns) ?: COMPARE(b->begins, a->begins);
}

/* Shares a stretch in which so many waited among the owner's lines. Returns the moment at its end. */
static const struct moment *share_out(struct owner_search *search, const struct moment *moment,
                                      uint64_t from_ns, uint64_t to_ns, uint64_t waiters)
{
    for (; moment->line != NO_ID; moment++) {
        uint64_t end_ns = MIN(moment[1].time_ns, to_ns);
        if (end_ns > from_ns) {
            if (!search->waited_ns[moment->line])
                VEC_PUSH(&search->touched, moment->line);
            search->waited_ns[moment->line] += (end_ns - from_ns) * waiters;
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
        waiters = edge->begins ? waiters + 1 : waiters - 1;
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
        .timelines = xcalloc(profile->threads.count + 1, sizeof *search.timelines),
        .waited_ns = xcalloc(profile->lines.count + 1, sizeof *search.waited_ns),
    };
    bool any = assign_parts(&search, places, group_of);
    if (any) {
        read_log(&search);
        follow_owners(&search, group_of, group_count, found);
    }
    for (thread_id thread = 0; thread < profile->threads.count; thread++)
        VEC_FREE(&search.timelines[thread].moments);
    free(search.parts);
    free(search.timelines);
    free(search.waited_ns);
    VEC_FREE(&search.waits);
    VEC_FREE(&search.touched);
    return any;
}
