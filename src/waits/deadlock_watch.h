/* Finds a deadlock in live processes without stopping them. */
#pragma once

#include "waits/waits.h"

struct waiter {
    pid_t pid, tid;
    const struct raw_frame *frames; /* of its latest sample */
    size_t depth;
};

struct suspect {
    pid_t pid, tid, owner;
    struct proc_schedstat schedstat;
};

/* A zeroed one is ready. */
struct deadlock_watch {
    VEC(struct suspect) cycle; /* that the last look found */
    size_t turn;               /* the waiter at which the next look begins */
};

void deadlock_watch_deinit(struct deadlock_watch *watch);

/* Call about twice a second with the threads whose present wait may deadlock. It reads afresh who waits
 * for whom, for a bounded number of them in turn. Returns a process that has a cycle none of whose threads
 * has run since the call before, or 0. */
pid_t deadlock_watch_look(struct deadlock_watch *watch, struct waits *waits, const struct waiter *waiters,
                          size_t count);
