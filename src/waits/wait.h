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
        END_PROCESS, /* a child, the holder of a file lock, or one that has the other end of a pipe or socket
                      */
        END_REFUSED, /* nobody: the kernel would not let it wait for a lock that it could never get */
    } party;
    pid_t id;
    const char *name; /* of the process, or in an inspection of the thread; else "" */
    uint32_t others;  /* so many more processes could end the wait */
};

struct wait {
    enum wait_kind kind; /* WAIT_NONE for a thread that runs */
    enum call_use use;
    const char *syscall; /* "futex", or "" outside a system call */
    struct wait_object object;
    struct wait_end end;
    enum wait_purpose purpose;
    uint64_t channel; /* the same at both ends of a pipe or a local connection, or 0 */
    bool timed;       /* it ends by itself */
    bool is_accepted; /* on a connection that this side has accepted */

    /* Only an inspection has these. */
    double sleep_seconds;        /* or 0 */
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

/* The same for a process. A socket may have a timeout that does not show, and so has no blocker. */
static inline pid_t wait_blocking_process(const struct wait *wait)
{
    bool is_sure = wait->kind == WAIT_CHILD || wait->kind == WAIT_PIPE || wait->kind == WAIT_FILE_LOCK;
    return is_sure && !wait->timed && wait->end.party == END_PROCESS && !wait->end.others ? wait->end.id : 0;
}

/* Whether it may have either kind of blocker. */
static inline bool wait_may_deadlock(const struct wait *wait)
{
    return wait_blocking_process(wait) ||
           (!wait->timed &&
            (wait->kind == WAIT_MUTEX || wait->kind == WAIT_RWLOCK || wait->kind == WAIT_JOIN));
}
