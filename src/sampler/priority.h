/* A sampler that shares a processor with its target must be able to preempt it. Otherwise it runs only when
 * the target sleeps, and sees little else. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Makes the calling thread preempt others when it wakes. False if neither kernel nor privilege allows it. */
bool priority_preempt(void);
void priority_give_up(void);

/* The next best: takes the calling thread off the processors that a process may use, if that leaves any. */
void priority_keep_off(pid_t pid);

/* Moves the calling thread off the processor of another, if it is there. The kernel wakes a SCHED_FIFO thread
 * where it slept, even if that preempts the target while other processors are idle. */
void priority_step_aside(pid_t pid, pid_t tid);

/* How many processors the calling thread may use; at least 1. */
unsigned priority_processors(void);
