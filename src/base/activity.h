/* What a thread is doing: the words that the sampler, the inspector and the profile share.
 * Recordings hold these numbers, so new values go at the end. */
#pragma once

#include <stdbool.h>

/* A task's kind stands for tasks of one function, one after another. */
enum thread_kind {
    THREAD_PLAIN,
    THREAD_TASK,
    THREAD_GOROUTINE,
    THREAD_CARRIER, /* a thread that runs goroutines */
    THREAD_KIND_COUNT
};

static inline bool thread_kind_is_task(enum thread_kind kind)
{
    return kind == THREAD_TASK || kind == THREAD_GOROUTINE;
}

enum thread_state {
    STATE_RUNNING, /* on a processor, in the kernel too */
    STATE_QUEUED,  /* ready to run, and waiting for a processor */
    STATE_ASLEEP,
    STATE_UNINTERRUPTIBLE,
    STATE_STOPPED, /* by job control or a debugger */
    STATE_COUNT
};

enum wait_kind {
    WAIT_NONE,
    WAIT_OTHER,
    WAIT_MUTEX,
    WAIT_RWLOCK,
    WAIT_CONDITION,
    WAIT_SEMAPHORE,
    WAIT_BARRIER,
    WAIT_JOIN,
    WAIT_FUTEX, /* a futex that is none of the above, as far as can be told */
    WAIT_POLL,  /* poll, select, epoll */
    WAIT_ACCEPT,
    WAIT_CHILD,
    WAIT_SLEEP,
    WAIT_SIGNAL,
    WAIT_FILE,
    WAIT_PIPE,
    WAIT_SOCKET,
    WAIT_FILE_LOCK,
    WAIT_FROZEN,    /* its cgroup is */
    WAIT_CHANNEL,   /* Go's. A select has USE_OTHER, or USE_NONE if it is empty */
    WAIT_GROUP,     /* for goroutines to end */
    WAIT_COLLECTOR, /* its runtime has stopped it to collect garbage */
    WAIT_KIND_COUNT
};

/* What the evidence says that a wait is for. From PURPOSE_WORK on, it is parked. */
enum wait_purpose {
    PURPOSE_UNKNOWN,
    PURPOSE_REPLY,    /* on a connection that this side has opened */
    PURPOSE_PROGRESS, /* whatever it is for, it holds a job up */
    PURPOSE_WORK,
    PURPOSE_WORK_OR_REPLY, /* for work, and on such a connection too */
    PURPOSE_PRESUMED_WORK, /* from its kind alone, in a recording that has no evidence */
    PURPOSE_UPKEEP,        /* for work, in a thread with which a runtime keeps house */
    PURPOSE_COUNT
};

static inline bool wait_purpose_is_urgent(enum wait_purpose purpose)
{
    return purpose == PURPOSE_REPLY || purpose == PURPOSE_PROGRESS;
}

/* What a thread that sleeps in a system call waits to do with a file. */
enum call_use {
    USE_NONE,
    USE_OTHER,
    USE_READ,
    USE_WRITE,
    USE_ACCEPT,
    USE_CONNECT,
    USE_OPEN,
    USE_COUNT
};

/* What the kernel does for a thread, where there is evidence. */
enum kernel_work {
    KERNEL_NOTHING,
    KERNEL_RUNNING,
    KERNEL_FAULT,
    KERNEL_PAGE_IN, /* a page fault that waits for the disk, as all that follow do */
    KERNEL_DISK,
    KERNEL_JOURNAL,
    KERNEL_WRITEBACK,
    KERNEL_WORK_COUNT
};

enum memory_kind {
    MEMORY_NONE,
    MEMORY_HEAP, /* all that is neither of the others */
    MEMORY_STACK,
    MEMORY_FILE, /* shared memory too */
    MEMORY_KIND_COUNT
};

/* The names in JSON and CSV. Passed through _, they are the words on the screen. */
const char *thread_state_name(enum thread_state state);
const char *wait_kind_name(enum wait_kind kind);
const char *kernel_work_name(enum kernel_work work);

/* Whether it counts towards the metric `sync`. */
bool wait_kind_is_sync(enum wait_kind kind);

/* Whether threads that have nothing to do often wait like this. */
bool wait_kind_is_passive(enum wait_kind kind);

/* The nth sample is offered as a snapshot with a chance of this over n, and so many are kept. */
enum {
    SNAPSHOT_RESERVOIR = 256
};
