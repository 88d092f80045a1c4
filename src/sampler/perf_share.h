/* The perf engine. Ticks still say how much of a thread's time it ran; perf's samples, which fall at other
 * moments, share that time between them. */
#pragma once

#include "sampler/watch.h"

/* Reads the thread's ring, if it has one. Returns whether the thread runs, and perf has taken on `due`. */
bool perf_share_look(struct sampler *sampler, struct watched_thread *thread, struct due due);

/* For a runnable thread that would be stopped next. Returns whether perf has taken on `due` instead, as it
 * does where it can for one whose long reads or writes a stop would cut short. */
bool perf_share_spare(struct sampler *sampler, struct watched_thread *thread, struct due due);

/* Decides from the thread's tally over some ticks whether perf is the better engine for it, and opens, tunes
 * or closes its ring. */
void perf_share_review(struct sampler *sampler, struct watched_thread *thread, uint64_t ticks,
                       uint64_t elapsed_ns);

/* Credits what is owed, and closes the ring, if there is one. */
void perf_share_close(struct sampler *sampler, struct watched_thread *thread);
