/* Reads back all that a profile holds, for recordings and exports. What a visitor is given holds only
 * during its call, in which it must not add to the profile. To merge files, add them to one profile. */
#pragma once

#include "profile/profile.h"

/* Each table is numbered from 0, and only grows. */
struct profile_counts {
    uint32_t modules, frames, threads, waits;
    uint32_t notes, codes, sources, call_counts, paths, processes, deadlock_members, clock_marks,
        memory_sources;
    uint64_t samples;   /* the ticks of all threads */
    uint64_t weight_ns; /* of all samples */
    uint64_t end_ns;    /* of the last sample */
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

const struct profile_process *profile_process_at(const struct profile *profile, uint32_t number);
const struct deadlock_member *profile_deadlock_member(const struct profile *profile, uint32_t number);
const struct clock_mark *profile_clock_mark(const struct profile *profile, uint32_t number);

const struct gained_memory *profile_memory(const struct profile *profile, uint32_t source);

/* Its weight is in bytes, and its wait has the kind of memory. That wait may be added to the profile. */
struct sample profile_holding_sample(struct profile *profile, const struct holding *holding,
                                     frame_list *frames);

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
