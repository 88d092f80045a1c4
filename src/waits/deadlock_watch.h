/* Finds a deadlock in live processes without stopping them. See waits_find_deadlock. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/vec.h"
#include "target/proc.h"
#include "waits/thread_ids.h"
#include "waits/waits.h"

struct suspect {
    struct waiter waiter;
    pid_t owner;
    struct proc_schedstat schedstat;
};

/* A zeroed one is ready. */
struct deadlock_watch {
    VEC(struct suspect) cycle; /* that the last look found */
    size_t turn;               /* the waiter at which the next look begins */
};

void deadlock_watch_deinit(struct deadlock_watch *watch);

pid_t deadlock_watch_look(struct deadlock_watch *watch, struct thread_ids *ids, const struct waiter *waiters,
                          size_t count);
