/* Whether a loop gets on outside its frame, as an interpreter's does, whose counters are on the heap. */
#pragma once

#include "inspect/live_process.h"

/* Lets the loop run for about so long. False if that is no longer possible. */
typedef bool loop_runner(void *context, uint64_t length_ns);

/* Looks at the process's smaller writable mappings for a fraction of a second, for a number that keeps rising
 * or keeps falling. What lies on the loop's stack below `sp` is left out. Also true if it could not finish.
 */
bool loop_may_progress(struct live_process *process, uint64_t sp, loop_runner *run, void *context);
