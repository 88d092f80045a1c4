/* The waits of an inspection that are not on futexes, in words: files, sockets, children, sleeps. */
#pragma once

#include "inspect/inspection.h"

#include "target/wait_call.h"

/* `calls` has one entry for each thread. Fills `wait`. It asks /proc, so call it before anything slow. */
void call_waits_describe(struct inspection *inspection, const struct subject *subject,
                         const struct wait_call *calls);

/* Fills `beyond` for the first few threads that wait for another process. Nobody is stopped for it. */
void call_waits_follow(struct inspection *inspection);
