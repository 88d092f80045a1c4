#include "query/timelines.h"

#include <sys/param.h>

/* A thread's entries come nearly in the order of time: mostly within so many places. */
enum {
    NEAR = 32
};

/* False if it belongs further back than that. */
static bool add_moment(struct timeline *timeline, struct moment moment)
{
    struct moment *moments = timeline->moments;
    size_t place = timeline->count++, lowest = place - MIN(place, NEAR);
    for (; place > lowest && moments[place - 1].time_ns > moment.time_ns; place--)
        moments[place] = moments[place - 1];
    moments[place] = moment;
    return !place || moments[place - 1].time_ns <= moment.time_ns;
}

static int compare_moments(const void *first, const void *second)
{
    const struct moment *a = first, *b = second;
    return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->entry, b->entry);
}

/* A correction from the kernel's counts may fall within a long sample, whose rest it would then stand for. So
 * such samples are moved to the end of the one that covers them. */
static void uncover(const struct entry *log, struct timeline *timeline)
{
    struct moment *moments = timeline->moments;
    for (size_t cover = 0, next; cover < timeline->count; cover = next) {
        uint64_t end_ns = moments[cover].time_ns + log[moments[cover].entry].weight_ns;
        for (next = cover + 1;
             next < timeline->count && moments[next].time_ns + log[moments[next].entry].weight_ns < end_ns;)
            next++;
        end_ns = MIN(end_ns, moments[next].time_ns);
        for (size_t i = next - 1; i > cover; end_ns = moments[i--].time_ns)
            moments[i].time_ns =
                MAX(moments[i].time_ns, end_ns - MIN(end_ns, log[moments[i].entry].weight_ns));
    }
}

struct timelines timelines_make(const struct profile *profile, const bool *wanted)
{
    struct timeline_draft {
        uint64_t end_ns;
        size_t size;
        bool is_unsorted, overlaps;
    };
    uint32_t threads = profile->threads.count;
    AUTO_FREE struct timeline_draft *progress = xcalloc(threads + 1, sizeof *progress);
    /* A small array is read much faster at random. */
    AUTO_FREE thread_id *thread_of = xcalloc(profile->tallies.count + 1, sizeof *thread_of);
    for (tally_id id = 0; id < profile->tallies.count; id++)
        thread_of[id] =
            !wanted || wanted[tally_at(profile, id)->thread] ? tally_at(profile, id)->thread : threads;
    VEC_EACH (entry, &profile->log)
        progress[thread_of[entry->tally]].size++;

    struct timelines timelines = {
        xcalloc(threads + 1, sizeof *timelines.of_thread),
        xmalloc((profile->log.count - progress[threads].size + threads + 1) * sizeof *timelines.moments)};
    for (size_t id = 0, used = 0; id < threads; used += progress[id++].size + 1)
        timelines.of_thread[id].moments = timelines.moments + used;
    for (uint32_t i = 0; i < profile->log.count; i++) {
        const struct entry *entry = &profile->log.items[i];
        thread_id id = thread_of[entry->tally];
        if (id == threads)
            continue;
        progress[id].is_unsorted |=
            !add_moment(&timelines.of_thread[id], (struct moment){entry->time_ns, entry->tally, i});
        progress[id].overlaps |= entry->time_ns < progress[id].end_ns;
        progress[id].end_ns = MAX(progress[id].end_ns, entry->time_ns + entry->weight_ns);
    }
    for (thread_id id = 0; id < threads; id++) {
        struct timeline *timeline = &timelines.of_thread[id];
        if (progress[id].is_unsorted)
            qsort(timeline->moments, timeline->count, sizeof *timeline->moments, compare_moments);
        timeline->moments[timeline->count] = (struct moment){progress[id].end_ns, NO_ID, NO_ID};
        if (progress[id].overlaps)
            uncover(profile->log.items, timeline);
    }
    return timelines;
}

void timelines_deinit(struct timelines *timelines)
{
    free(timelines->of_thread);
    free(timelines->moments);
}

const struct moment *timeline_find(struct timeline *timeline, uint64_t time_ns)
{
    const struct moment *moments = timeline->moments;
    size_t low = timeline->last_found, high = low + NEAR;
    if (high > timeline->count || moments[low].time_ns > time_ns || moments[high].time_ns <= time_ns) {
        low = 0;
        high = timeline->count + 1;
    }
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(moments[middle].time_ns <= time_ns ? &low : &high) = middle;
    }
    return &moments[timeline->last_found = low];
}
