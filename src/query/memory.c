#include "query/memory.h"

#include "base/clock.h"
#include "base/i18n.h"
#include "query/selection.h"
#include "query/views.h"

/* Growth is looked for in the whole range, and in ever shorter ends of it. */
#define SHORTEST_RANGE_NS (1500 * NS_PER_MS)
#define SHORTEST_END_NS (10 * NS_PER_S)

enum {
    PARTS = 4,
    LEAST_GROWTH_BYTES = 2000000,
    LEAST_GROWTH_PART = 100, /* of the process's size */
};

static const double least_step = 0.35, least_late_pace = 0.7;

bool memory_is_estimate(const struct profile *profile)
{
    bool is_estimate = false;
    VEC_EACH (source, &profile->memory_sources)
        is_estimate |= source->is_estimate;
    return is_estimate;
}

static bool is_redirected(const struct profile *profile, const struct query *query)
{
    return query->metric == METRIC_MEMORY && !view_get(query->view)->is_of_time &&
           !facts_weigh_bytes(&profile->facts);
}

struct error *memory_redirect(struct profile **profile, struct query *query)
{
    if (query->metric == METRIC_MEMORY && view_get(query->view)->is_of_time)
        query->metric = METRIC_WALL;
    if (!is_redirected(*profile, query))
        return NULL;
    if (!(*profile)->memory_sources.count)
        return error_new(_("this profile has no samples of memory; record it with --metric memory"));
    struct range range = query_range(*profile, query, NULL);
    *profile = store_of_memory(*profile, range.from_ns, range.to_ns);
    query->from_ns = query->to_ns = query->last_ns = query->first_epoch = 0;
    query->tasks = query->prefers_goroutines = false;
    return NULL;
}

void memory_sum_up(const struct profile *profile, const struct query *query, struct summary *summary)
{
    summary->has_memory = profile->memory_sources.count;
    if (!is_redirected(profile, query))
        return;
    struct range range = query_range(profile, query, NULL);
    summary->from_seconds = clock_seconds(MAX(range.from_ns, profile->memory_sources.items[0].since_ns));
    summary->is_of_memory = true;
    summary->estimated |= memory_is_estimate(profile);
    summary->too_short = false;
    summary->more_runs = 0;
    VEC_EACH (source, &profile->memory_sources) {
        summary->released_bytes += range.from_ns ? 0 : source->released_bytes;
        for (size_t i = 0; i < source->count; i++)
            if (source->holdings[i].time_ns >= range.from_ns && source->holdings[i].time_ns <= range.to_ns)
                summary->gained_bytes += source->holdings[i].bytes;
    }
}

/* The least that it had in that time, so that what comes and goes does not count. */
static double floor_between(const struct resident_marks *marks, uint64_t from_ns, uint64_t to_ns)
{
    uint64_t least = marks->items[0].bytes;
    for (size_t i = 0; i < marks->count && marks->items[i].time_ns <= to_ns; i++)
        least =
            marks->items[i].time_ns <= from_ns ? marks->items[i].bytes : MIN(least, marks->items[i].bytes);
    return (double)least;
}

/* Bytes a second, or 0. A program that warms up slows down, and one that churns comes back to its floor. */
static double steady_rate(const struct resident_marks *marks, uint64_t from_ns, uint64_t to_ns)
{
    double floors[PARTS + 1];
    uint64_t part_ns = (to_ns - from_ns) / PARTS;
    for (uint64_t i = 0; i <= PARTS; i++)
        floors[i] = floor_between(marks, from_ns + i * part_ns, MIN(from_ns + (i + 1) * part_ns, to_ns));
    double growth = floors[PARTS] - floors[0], late = floors[PARTS] - floors[PARTS / 2];
    for (size_t i = 0; i < PARTS; i++)
        if (floors[i + 1] - floors[i] < least_step * growth / PARTS)
            return 0;
    bool is_steady = growth >= MAX(LEAST_GROWTH_BYTES, floors[0] / LEAST_GROWTH_PART) &&
                     late >= least_late_pace * (growth - late);
    return is_steady ? growth / clock_seconds(to_ns - from_ns) : 0;
}

/* A command that was started is expected to grow until it ends, unless its limit may have ended it. */
static struct growth growth_of(const struct profile *profile, const struct profile_process *process,
                               const struct range *range)
{
    struct resident_marks marks = profile_resident_marks(profile, process->host, process->pid);
    struct growth growth = {process->host, process->pid, .to_ns = range->to_ns};
    if (process->is_followed || marks.count <= PARTS)
        return growth;
    if (!process->threads && marks.items[marks.count - 1].time_ns < range->to_ns) {
        if (profile->facts.launched && process->room_bytes >= process->memory_limit_bytes / PARTS)
            return growth;
        growth.to_ns = marks.items[marks.count - 1].time_ns;
    }
    uint64_t length_ns = growth.to_ns - MIN(MAX(range->from_ns, marks.items[0].time_ns), growth.to_ns);
    double rate =
        length_ns < SHORTEST_RANGE_NS ? 0 : steady_rate(&marks, growth.to_ns - length_ns, growth.to_ns);
    while (rate == 0 && (length_ns /= 2) >= SHORTEST_END_NS)
        rate = steady_rate(&marks, growth.to_ns - length_ns, growth.to_ns);
    growth.from_ns = growth.to_ns - length_ns;
    growth.bytes_per_second = rate;
    return growth;
}

struct growth memory_find_growth(const struct profile *profile, const struct range *range)
{
    struct growth fastest = {0};
    double limited = 0;
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = profile_process_at(profile, i);
        struct growth growth = growth_of(profile, process, range);
        limited += process->memory_limit_bytes && process->threads ? growth.bytes_per_second : 0;
        fastest = growth.bytes_per_second > fastest.bytes_per_second ? growth : fastest;
    }
    fastest.limited_bytes_per_second = MAX(limited, fastest.bytes_per_second);
    return fastest;
}
