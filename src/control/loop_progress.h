/* Whether a loop gets on outside its frame, as an interpreter's does, whose counters are on the heap. */
#pragma once

#include "control/live_process.h"

/* Lets the loop run for about so long. False if that is no longer possible. */
typedef bool loop_runner(void *context, uint64_t length_ns);

enum progress {
    PROGRESS_NONE,
    PROGRESS_SEEN,
    PROGRESS_UNKNOWN, /* the loop could not be run for long enough */
};

/* Looks at the process's smaller writable mappings for a fraction of a second, for a number that keeps rising
 * or keeps falling. What lies on the loop's stack below `sp` is left out. */
enum progress loop_progress_of(struct live_process *process, uint64_t sp, loop_runner *run, void *context);
