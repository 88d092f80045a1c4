/* A pause that lasts: a thread that does nothing but hold the process and run jobs on it, so that the process
 * can be let go at once, whatever the inspector is reading. */
#pragma once

#include <stdatomic.h>

#include "control/pause.h"

struct hold;

/* Begins to stop the process, and returns at once. Any thread may call the functions below. */
struct hold *hold_create(pid_t pid, uint64_t expires_ns);

/* Lets the process go by itself at this time of clock_now_ns. */
void hold_set_expiry(struct hold *hold, uint64_t expires_ns);

/* A job should end soon once `cancelled` is set. */
typedef void hold_job(struct pause *pause, const atomic_bool *cancelled, void *context);

/* Waits until the job has run, one at a time. False if it has not, as the process is not held any more. */
bool hold_run(struct hold *hold, hold_job *job, void *context);

/* Sets or clears what jobs are given as `cancelled`. */
void hold_cancel(struct hold *hold, bool cancelled);

/* Once hold_run has given false: why the process could not be stopped, or NULL. The caller owns it. */
MUST_USE struct error *hold_take_error(struct hold *hold);

/* Waits until the process has been let go. It may be called more than once. */
void hold_release(struct hold *hold);
void hold_destroy(struct hold *hold);
