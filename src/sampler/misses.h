/* A look takes some microseconds, in which a thread that hands work to and fro may have moved on. The state
 * that the look first found still holds for its tick, so the due is kept for the next stack that is read in
 * that state. Waits that no tick has met at all are estimated from the kernel's count. */
#pragma once

#include "sampler/watch.h"

/* The thread ran at the tick, but its stop found it asleep. False if too much is kept already. */
bool misses_keep_running(struct watched_thread *thread, struct due due);

/* The thread slept in `thread->call` at the tick, but woke while it was read. Likewise. */
bool misses_keep_asleep(struct watched_thread *thread, struct due due);

/* The due, with what was kept for a running stack, or for the sleep of `thread->call`. */
struct due misses_repay_running(struct watched_thread *thread, struct due due);
struct due misses_repay_asleep(struct watched_thread *thread, struct due due);

/* A stop has set back a long read, which takes about `length_ns`. So that it can end, the thread is not
 * stopped again until it has run for some times as long, has slept, or has gone on to other work. */
void misses_begin_grace(struct watched_thread *thread, const struct proc_schedstat *now, uint64_t length_ns);

/* Keeps the due, and is true, while that lasts. */
bool misses_keep_in_grace(struct sampler *sampler, struct watched_thread *thread,
                          const struct proc_schedstat *now, struct due due);

/* The read is over. It gets what was kept. */
void misses_end_grace(struct sampler *sampler, struct watched_thread *thread);

/* Gives what is still kept to the present stack. */
void misses_settle(struct sampler *sampler, struct watched_thread *thread);

/* For a wait that has ended after one tick, and so is like those that were too short to be met: how many of
 * those there have been since the last such call. */
uint32_t misses_count_waits(const struct sampler *sampler, struct watched_thread *thread);
