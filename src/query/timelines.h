/* The samples of each thread in the order of time. Private to this folder. */
#pragma once

#include "profile/store.h"

/* A sample, which lasts until the next begins. */
struct moment {
    uint64_t time_ns;
    tally_id tally;
    uint32_t entry; /* in the log */
};

struct timeline {
    struct moment *moments; /* after the last comes one more, of the tally NO_ID, that marks the end */
    size_t count;
    size_t last_found;
};

struct timelines {
    struct timeline *of_thread;
    struct moment *moments;
};

/* `wanted` has a flag for each thread, or is NULL for all. */
struct timelines timelines_make(const struct profile *profile, const bool *wanted);
void timelines_deinit(struct timelines *timelines);

/* The last moment that begins by that time, or else the first. */
const struct moment *timeline_find(struct timeline *timeline, uint64_t time_ns);
