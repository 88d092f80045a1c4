/* Reads back all that a profile holds, for recordings and exports. What a visitor is given holds only
 * during its call, in which it must not add to the profile. To merge files, add them to one profile. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "query/query.h"

/* Each table is numbered from 0, and only grows. */
struct profile_counts {
    uint32_t modules, frames, threads, waits;
    uint32_t notes, codes, sources, call_counts, paths;
    uint64_t samples; /* the ticks of all threads */
    uint64_t end_ns;  /* of the last sample */
};

struct profile_counts profile_counts(const struct profile *profile);

struct profile_note {
    const char *topic;
    const char *text; /* NULL if it was removed */
};

struct profile_code {
    module_id module;
    struct code code;
};

struct profile_source {
    const char *file, *bytes;
    size_t size;
};

struct profile_path {
    const char *function, *file;
    const uint32_t *lines;
    size_t length;
    uint64_t count;
};

const struct profile_note *profile_note(const struct profile *profile, uint32_t number);
const struct profile_code *profile_code(const struct profile *profile, uint32_t number);
const struct profile_source *profile_source_at(const struct profile *profile, uint32_t number);
const struct call_count *profile_call_count(const struct profile *profile, uint32_t number);
const struct profile_path *profile_path(const struct profile *profile, uint32_t number);

/* Whether it is the program's own code. The pattern of --own may be NULL. */
bool profile_location_is_own(const struct profile *profile, module_id id, const struct location *location,
                             const char *own_pattern);

typedef void sample_visitor(void *context, const struct sample *sample);

/* The single samples in the order of time; once thinned, each stands for its neighbours too. The query's
 * threads, parked, range, narrowings and metric choose among them, and NULL takes all. It fails as
 * query_run does, and then before any visit. */
MUST_USE struct error *profile_each_sample(struct profile *profile, const struct query *query,
                                           sample_visitor *visit, void *context);

/* The same time, as one sum for each stack, thread, state and wait (and epoch). `time_ns` is 0. */
MUST_USE struct error *profile_each_total(struct profile *profile, const struct query *query,
                                          sample_visitor *visit, void *context);

/* What a recording writes: given to profile_add_sample, these rebuild the log and the totals. Their `use`
 * must be kept; it is SAMPLE_WHOLE, and they are in the order of time, unless the profile was thinned. */
void profile_each_saved_sample(struct profile *profile, sample_visitor *visit, void *context);

typedef void snapshot_visitor(void *context, const struct sample *sample,
                              const struct snapshot_arguments *arguments, size_t count);
void profile_each_snapshot(const struct profile *profile, snapshot_visitor *visit, void *context);

/* Once there are too many stacks, rare ones are merged. A correction is what that took from one line or
 * function, or gave to it. A recording keeps them, so that these totals come back exact. */
struct correction {
    struct location location;
    module_id module;
    thread_id thread; /* or NO_THREAD: of many */
    uint32_t kind;    /* the profile's own business; one that it does not know is ignored */
    int64_t weight_ns, count, new_waits;
    int64_t self_weight_ns, self_new_waits;
};

typedef void correction_visitor(void *context, const struct correction *correction);
void profile_each_correction(const struct profile *profile, correction_visitor *visit, void *context);
void profile_add_correction(struct profile *profile, const struct correction *correction);
