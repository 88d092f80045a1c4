/* A sampler that shares a processor with its target must be able to preempt it. Otherwise it runs only when
 * the target sleeps, and sees little else. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Makes the calling thread preempt others when it wakes. False if neither kernel nor privilege allows it. */
bool priority_preempt(void);

/* Makes it an ordinary thread with a short slice, which preempts others when it wakes and soon gives way to
 * those that do. False before Linux 6.12, where the slice stays as it is. */
bool priority_take_turns(void);

/* Likewise with a long slice: threads that wake may preempt it, and it needs a processor that is idle. */
bool priority_give_way(void);

/* For a thread that cannot preempt: takes it off the processors that a process may use, if that leaves any.
 */
void priority_keep_off(pid_t pid);

/* Where the calling thread runs. In a tracer, sched_getcpu would tell where its host last ran. */
int priority_own_processor(void);

/* Moves the calling thread off the processor of another, if it is there. The kernel wakes a SCHED_FIFO thread
 * where it slept, even if that preempts the target while other processors are idle. */
void priority_step_aside(pid_t pid, pid_t tid);

/* How many processors the calling thread may use; at least 1. */
unsigned priority_processors(void);
