/* A tracer is where all that stops a thread has to run. To the code it is a thread of tprof's, with the same
 * memory and descriptors. To the kernel it is a process of its own, so it outlives even a SIGKILL of tprof:
 * it then undoes whatever it was doing to its tracees, lets them go, and ends.
 *
 * It does the same when its function returns. A tracee may need long for that, as for the rest of a write to
 * a slow reader. The tracer then stays behind alone, and keeps nobody waiting.
 *
 * It uses the thread-local variables of a thread that hosts it, so what glibc keeps there, such as the
 * processor's number, is that thread's.
 *
 * Where Yama lets only an ancestor trace the children of a command, their tracer is a plain thread, and
 * has neither virtue. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct tracer;

/* Whether the tracer of that process can be a process. 0 stands for a command with all its descendants. */
bool tracer_can_outlive(pid_t target);

/* The name is that of the thread that hosts it. Like thread_start, it ends the program rather than fail. */
struct tracer *tracer_start(const char *name, pid_t target, void (*run)(void *context), void *context);

/* Ends its present or next tracee_await. */
void tracer_wake(struct tracer *tracer);

/* Waits until `run` has returned and the tracees are free, but for those that need long. */
void tracer_join(struct tracer *tracer);

/* Starts one, and joins it. */
void tracer_run(pid_t target, void (*run)(void *context), void *context);
