/* What the sampler hands over: batches of events, as plain data. Each thread has a present stack and a
 * present wait, which events replace and samples refer to, so a long sleep or a deep stack is sent once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/activity.h"
#include "base/vec.h"
#include "target/proc.h"
#include "unwind/unwind.h"
#include "waits/wait_call.h"

/* Why a sample has no stack. It then has one frame without a module, with this as its address. */
enum blind_spot {
    BLIND_UNSEEN = 1,  /* it did not stop in time */
    BLIND_REFUSED,     /* ptrace was refused, as it is while a debugger is attached */
    BLIND_EXITING,     /* the thread has given up its stack */
    BLIND_FORKED,      /* it may be about to exec a setuid program, which a stop would rob of its privilege */
    BLIND_NEWBORN,     /* it waits for its first turn, which a stop would cost it */
    BLIND_STACKLESS,   /* perf found no stack, as within exec and exit */
    BLIND_IO_WORKER,   /* io_uring's threads have no stack outside the kernel */
    BLIND_UNSAMPLED,   /* the kernel counted the time, but no look met it */
    BLIND_UNEXPLAINED, /* memory that no known fault has brought in */
    BLIND_SPOT_END
};

struct fed_thread {
    pid_t pid, tid;
    uint64_t start_ticks; /* raised by one at an exec, after which it counts as another thread */
    char name[THREAD_NAME_SIZE];
    char *executable;
    char command[COMMAND_SIZE]; /* of a main thread */
    bool has_execed;            /* it is no mere fork */
    bool is_guest;
    enum thread_kind kind;
};

struct fed_stack {
    size_t first;   /* in the batch's frames */
    uint32_t fresh; /* that many inner frames, innermost first, are new... */
    uint32_t kept;  /* ...and that many outer ones are those of the thread's last stack */
    bool cut;
};

struct fed_sample {
    uint64_t time_ns, weight_ns; /* one without weight is none */
    /* That weight ends with these, whatever the state: in the run queue, and then on a processor. */
    uint64_t queued_ns, waking_ns;
    uint32_t count;
    enum thread_state state;
    uint32_t new_waits;
    bool has_wait;          /* the present wait is this sample's */
    bool has_kernel_frames; /* and so are the present frames of the kernel */
    enum kernel_work work;
};

/* All that the values of one stack need. It belongs to the thread's next sample. */
struct raw_snapshot {
    struct registers registers;
    struct stack_copy copy;
    struct space *space;
    VEC(struct raw_frame) frames;
    VEC(uint8_t) bytes; /* of the copy */
};

void raw_snapshot_destroy(struct raw_snapshot *snapshot);

struct feed_event {
    enum {
        FEED_THREAD, /* it is new, or has another name or executable */
        FEED_STACK,
        FEED_KERNEL_STACK,
        FEED_WAIT,
        FEED_SAME_WAIT, /* a task has that of the thread that runs it */
        FEED_SNAPSHOT,
        FEED_SAMPLE,
        FEED_FAULT,      /* the present stack was stopped in one */
        FEED_THREAD_END, /* its key may be given to another */
    } kind;
    uint32_t key; /* a small number that stands for the thread */
    union {
        struct fed_thread *thread;
        struct fed_stack stack;
        size_t wait; /* in the batch's waits */
        uint32_t other_key;
        uint64_t address;
        struct raw_snapshot *snapshot; /* the reader may take it, leaving NULL */
        struct fed_sample sample;
    };
};

/* Why a thread is stopped although perf is allowed. Fast switches are worth a word in any case. */
enum stop_reason {
    STOPS_NONE,
    STOPS_FOR_DEPTH,
    STOPS_FOR_SWITCHES,
    STOPS_FOR_ROOM,
    STOPS_FOR_SCRIPT,
    STOP_REASON_COUNT
};

/* The state of the sampling at the end of a batch. */
struct sampler_progress {
    uint64_t watched_ns, ticks;
    uint64_t origin_ns;  /* the monotonic time at which the profile's was 0, but for pauses */
    uint64_t late_ns;    /* the time of ticks that were missed */
    uint64_t stalled_ns; /* not watched, because tprof was held up or its batches were not taken */
    uint64_t lost_ns;    /* an estimate: the sum of pace_loss_ns */
    uint64_t perf_ticks, ptrace_ticks; /* on which a running thread was read by each engine */
    uint64_t skidded_ticks;            /* of the latter, whose samples were dropped: see engines/skid.h */
    pid_t live_pid;                    /* the first process that is still there, or 0 */
    bool lacks_kernel_rights;
    bool lacks_descriptors;     /* some threads are left out for it */
    pid_t demoted_pid;          /* one that a stop robbed of its setuid privilege, or 0 */
    const char *script_problem; /* why an interpreter cannot be read, or NULL; it lives with the modules */
    uint64_t stops_for[STOP_REASON_COUNT];
    uint32_t task_crowd;     /* so many tasks were too many to read often, or 0 */
    bool lacks_lanes;        /* some tasks are left out for it */
    bool has_all_goroutines; /* there are some, and each has been read */
    uint64_t brief_threads;  /* that were met at one tick only */
    bool is_last;            /* the duration is over, or every process has ended */
};

struct batch {
    VEC(struct feed_event) events;
    VEC(struct raw_frame) frames;
    VEC(struct wait_call) waits;
    struct sampler_progress progress;
};

size_t batch_size(const struct batch *batch);

/* Takes NULL too. */
void batch_destroy(struct batch *batch);
