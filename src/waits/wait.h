/* What a blocked thread waits for, and who can end that: the one model for samples, dumps and the alarm for
 * deadlocks. It is plain data. No string is NULL, and any may quote the target. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/activity.h"

struct wait_object {
    const char *name; /* "orders_lock", "pool->lock", a path, a peer, the length of a sleep, or "" */
    uint64_t address; /* of a lock that no global variable holds, else 0 */
};

struct wait_end {
    enum wait_party {
        END_UNKNOWN,
        END_THREAD,  /* of the same process: it holds the lock, or is joined */
        END_ITSELF,  /* the thread that waits holds the lock */
        END_GONE,    /* the lock names an owner, in its own pid namespace, that is no thread of the process */
        END_READERS, /* `id` is their number */
        END_RUNTIME, /* it is a runtime's lock, whose owner only that runtime knows */
        END_PROCESS, /* a child, the holder of a file lock, or one that has a pipe's other end */
    } party;
    pid_t id;
    const char *name; /* of the thread or process, in an inspection; else "" */
};

struct wait {
    enum wait_kind kind; /* WAIT_NONE for a thread that runs */
    enum call_use use;
    const char *syscall; /* "futex", or "" outside a system call */
    struct wait_object object;
    struct wait_end end;
    bool timed;       /* it ends by itself */
    bool is_accepted; /* on a connection that this side has accepted */

    /* Only an inspection has these. */
    bool is_rest;                /* the length of a sleep is what is left of it */
    const char *kernel_function; /* in which it sleeps uninterruptibly, or "" */
};

#define NO_WAITING ((struct wait){.syscall = "", .object.name = "", .end.name = "", .kernel_function = ""})

/* The thread that has to act before this wait can end, or 0. A circle of these is a deadlock. */
static inline pid_t wait_blocker(const struct wait *wait)
{
    return !wait->timed && (wait->end.party == END_THREAD || wait->end.party == END_ITSELF) ? wait->end.id
                                                                                            : 0;
}

/* Whether it is of a kind that may have a blocker. */
static inline bool wait_may_deadlock(const struct wait *wait)
{
    return !wait->timed && (wait->kind == WAIT_MUTEX || wait->kind == WAIT_RWLOCK || wait->kind == WAIT_JOIN);
}
