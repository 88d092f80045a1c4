/* The waits of an inspection that are not on futexes, in words: files, sockets, children, sleeps. */
#pragma once

#include "inspect/inspection.h"
#include "inspect/phrase.h"
#include "target/wait_call.h"

/* `calls` has one entry for each thread. Fills `wait`. It asks /proc, so call it before anything slow. */
void call_waits_describe(struct inspection *inspection, const struct subject *subject,
                         const struct wait_call *calls);

/* Says what the main thread of another process does now, without stopping it. `next` becomes the process that
 * it waits for in turn, or 0. False if it cannot be read. */
bool call_waits_of_process(pid_t pid, struct phrase *line, pid_t *next);
