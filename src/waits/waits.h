/* What a blocked thread waits for, judged from the evidence of target/wait_call.h, and the watch for
 * deadlocks. It uses only quick symbols, and stops nobody. One thread at a time may use a `struct waits`. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/activity.h"
#include "symbols/symbols.h"
#include "target/wait_call.h"
#include "unwind/unwind.h"

struct wait_description {
    enum wait_kind kind;
    const char *syscall; /* "" outside a system call */
    const char *object;  /* a lock's name, a path, a peer, or ""; of bounded variety; lives with `waits` */
    pid_t owner;         /* of the lock, or the thread joined, in our pid namespace; 0 if none is recorded */
    bool may_deadlock;   /* it has no timeout, and is of a kind that has an owner */
};

/* The kind of any call but a futex's, from its number and its target. */
enum wait_kind waits_kind_of_call(const struct wait_call *call);

struct waits;

struct waits *waits_create(struct symbols *symbols);
void waits_destroy(struct waits *waits);

/* `frames` are the thread's, innermost first; the stack may be cut. Cached: mostly under a microsecond. */
struct wait_description waits_describe(struct waits *waits, const struct wait_call *call,
                                       const struct raw_frame *frames, size_t depth);

struct waiter {
    pid_t pid, tid;
};

/* Call about twice a second with the threads whose present wait `may_deadlock`. It reads afresh who waits
 * for whom, for a bounded number of them in turn. Returns a process that has a cycle none of whose threads
 * has run since the call before, or 0. */
pid_t waits_find_deadlock(struct waits *waits, const struct waiter *waiters, size_t count);
