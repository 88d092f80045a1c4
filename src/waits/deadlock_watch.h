/* Finds deadlocks among live threads, within a process or across several, without stopping them. */
#pragma once

#include "waits/glimpse.h"

struct waiter {
    pid_t pid, tid;
    const struct raw_frame *frames; /* of its latest sample; there may be none */
    size_t depth;
    struct script_wait script; /* of that sample */
};

/* Each waits for the next, or for the next one's process, and the last for the first. */
typedef VEC(struct waiter) waiter_cycle;
typedef VEC(waiter_cycle) waiter_cycles;

/* A zeroed one is ready. */
struct deadlock_watch {
    size_t turn;      /* the waiter at which the next look begins */
    uint64_t checked; /* a hash of the threads whose far ends were last searched for afresh */
};

/* Takes the threads whose present wait may deadlock, and follows a bounded number of them in turn. A cycle
 * counts if two readings agree that nobody can end its waits, and no thread has run in between. */
void deadlock_watch_look(struct deadlock_watch *watch, struct glimpser *glimpser,
                         const struct waiter *waiters, size_t count, waiter_cycles *cycles);

void waiter_cycles_deinit(waiter_cycles *cycles);
