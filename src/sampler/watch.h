/* The sampler's insides, shared by its files. All of it belongs to the sampler's thread while that runs.
 *
 * At each tick a thread is owed a due: the time since it was last looked at. A look finds a stack and a
 * state to credit the due to, at once for a sleeper, and later for a thread that runs. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/dict.h"
#include "sampler/pace.h"
#include "sampler/perf_ring.h"
#include "sampler/sampler.h"
#include "target/long_io.h"
#include "target/tracee.h"

/* Time that a thread was watched for, and that no sample has taken yet. */
struct due {
    uint64_t since_ns, weight_ns;
    uint32_t ticks;
};

typedef VEC(struct raw_frame) raw_frames;

/* What is known of where a thread's stack lies, so that no more is copied than is in use. */
struct stack_extent {
    uint64_t root;     /* just past the last complete stack, or 0 */
    size_t reach;      /* the most that is copied at first */
    size_t deepest;    /* the most bytes that a recent stack has needed */
    unsigned hold_for; /* for so many more stops, unwind before letting go: the first copy may not do */
};

/* A ptrace stop that was asked for, and has not come yet. */
struct awaited_stop {
    struct due due;
    uint64_t tick_ns, asked_ns; /* on the monotonic clock */
    struct proc_schedstat before;
    int our_processor;
    bool is_awaited;
    bool of_sleeper; /* to learn the registers that its `syscall` file lacks */
};

/* The perf engine's side of a thread. */
struct perf_share {
    struct perf_ring *ring;
    uint32_t stack_size;
    struct due owed;        /* for ticks at which it ran; perf's samples take it */
    struct due queued;      /* likewise, of a thread that is not to be stopped */
    raw_frames last_frames; /* of the last of those */
    bool last_cut;
    bool on_processor;
    uint64_t preempted_ns; /* when it last was, if nothing has happened since; else 0 */
    int processor;         /* where that was */
    bool refused;
};

/* What a thread has done and suffered since the last review. */
struct tally {
    uint32_t running_ticks, queued_ticks, stops, switches;
    uint64_t turns; /* schedstat's, at that review */
    uint64_t lost_ns;
};

/* The kernel's count of a thread's runnable time, against what its samples were given: see lateness.h. */
struct runnable_account {
    uint64_t counted_ns; /* at its last new sleep, or 0 */
    int64_t uncredited_ns;
    uint64_t withheld_ns;
};

/* See misses.h. */
struct misses {
    struct due running, asleep;
    uint64_t pc, sp;       /* of that sleep */
    uint64_t known_sleeps; /* the kernel's last count, with the waits met and our stops since */
    uint64_t counted_ns;
    uint64_t grace_until_run_ns, grace_user_ticks; /* 0 unless a stop has set back a long read */
};

struct watched_thread {
    struct watched_process *process;
    pid_t tid;
    uint32_t key;
    int schedstat_fd, syscall_fd;
    bool ended, is_cold;

    uint64_t start_ticks;
    char name[THREAD_NAME_SIZE];
    char *executable;
    bool is_mere_fork;
    uint64_t named_ns, first_seen_ns;

    struct mark looked; /* up to here, its time is credited or in some due */
    enum {
        PLACE_UNKNOWN,
        PLACE_ASLEEP,   /* the present stack is that of its sleep, while `seen` holds */
        PLACE_RELEASED, /* the present stack is that of its last stop, until it gets its next turn */
    } place;
    struct proc_schedstat seen;
    struct proc_syscall call; /* of that sleep or stop */
    bool stop_broke_wait;
    enum thread_state sleep_state;
    bool sleep_is_settled; /* its name and state were read once it had lasted */
    char state_letter;     /* when it was last named */
    uint64_t asleep_since_ns, wait_read_ns;

    raw_frames frames; /* the present stack, as the reader knows it */
    bool cut;
    uint64_t wait_hash;       /* of the present wait */
    struct fed_sample unsent; /* a run that may yet grow */
    bool wait_is_new;

    struct stack_extent extent;
    struct awaited_stop stop;
    unsigned spin_again_in; /* stops */
    struct perf_share perf;
    struct tally tally;
    struct runnable_account runnable;
    uint64_t credited_run_ns; /* to hold against schedstat's */
    struct misses misses;

    bool does_long_io; /* which a stop would cut short: see target/long_io.h */
    uint64_t io_read_ns;
    struct io_counts io;
};

typedef VEC(struct watched_thread *) thread_list;

struct watched_process {
    pid_t pid;
    int task_fd; /* its folder of threads, which no later process of that pid can take over */
    struct space *space;
    bool follows_children;
    thread_list threads; /* by tid */
    size_t listed_count; /* at the last listing, with a main thread that has exited */
    bool needs_listing;
    uint64_t next_listing_ns;
    bool stirred; /* some thread has run, and may have started another */

    /* Its clock tells whether any of a crowd of cold threads has run. */
    clockid_t clock;
    size_t cold_count;
    uint64_t cold_run_ns, next_clock_ns;
    uint64_t quiet_from_visit; /* from this visit on, a cold thread needs no look */
};

/* An id that was given out, but is not to be seen in /proc. */
struct unborn {
    pid_t id;
    uint64_t given_ns, next_look_ns;
};

struct sampler {
    struct sampler_setup setup;
    pthread_t thread, perf_probe;
    bool is_started;
    bool counts_turns;  /* this kernel does, since some thread has had one */
    bool may_demote;    /* a setuid program that starts while we trace it gets no privilege */
    sem_t is_running;   /* posted by the thread once it has its priority */
    pid_t starting_pid; /* a young process that may have yet to exec, or 0 */
    atomic_bool must_halt, has_ended, perf_is_allowed, perf_is_probed;
    _Atomic(struct batch *) ready;
    struct batch *batch; /* being filled */
    struct sampler_progress progress;

    struct pace pace;
    bool is_calm;                      /* this tick has found only threads that perf sees running */
    uint64_t spent_ns, usual_spent_ns; /* on the last tick, and on the shorter of the last two */
    struct random random;
    uint64_t origin_ns;           /* the monotonic time at which the profile's was 0, but for pauses */
    uint64_t tick_ns, planned_ns; /* when this tick began, and when it should have; monotonic */

    VEC(struct watched_process *) processes;
    thread_list hot;  /* looked at on every tick */
    thread_list cold; /* long asleep, and looked at in turn */
    uint64_t cold_visits;
    size_t cold_cursor;
    bool any_ended;
    VEC(uint32_t) free_keys;
    uint32_t key_count;
    int loadavg_fd;
    pid_t newest_pid;
    VEC(struct unborn) unborn;

    struct unwinder *unwinder;
    VEC(uint8_t) stack_bytes[MAX_STACK_PIECES];
    struct dict lessons; /* how often a sleeper was stopped for the sake of each frame */
    size_t awaited_count;

    uint64_t snapshot_offers[2]; /* of threads that ran, and that slept */
    struct dict snapshot_stacks;
};

static inline void due_add(struct due *sum, struct due due)
{
    if (!sum->weight_ns)
        sum->since_ns = due.since_ns;
    sum->weight_ns += due.weight_ns;
    sum->ticks += due.ticks;
}

/* Takes the first `ticks` of a due, with their share of its weight. */
static inline struct due due_take(struct due *due, uint32_t ticks)
{
    struct due part = *due;
    if (ticks < due->ticks) {
        part.ticks = ticks;
        part.weight_ns = due->weight_ns / due->ticks * ticks;
    }
    *due = (struct due){due->since_ns + part.weight_ns, due->weight_ns - part.weight_ns,
                        due->ticks - part.ticks};
    return part;
}

/* What the thread is owed up to `until`; nothing if it has had that already. */
static inline struct due due_until(struct watched_thread *thread, struct mark until)
{
    struct mark from = thread->looked;
    if (until.ns <= from.ns)
        return (struct due){.since_ns = from.ns};
    thread->looked = (struct mark){until.ns, until.ticks > from.ticks ? until.ticks : from.ticks};
    return (struct due){from.ns, until.ns - from.ns, (uint32_t)(thread->looked.ticks - from.ticks)};
}

/* How often a second it has been switched in since the last review, other than after our stops. */
static inline uint64_t tally_switch_hz(const struct watched_thread *thread, uint64_t elapsed_ns)
{
    const struct tally *tally = &thread->tally;
    uint64_t switches = thread->perf.ring ? tally->switches : thread->seen.turns - tally->turns;
    return switches > tally->stops && elapsed_ns ? (switches - tally->stops) * NS_PER_S / elapsed_ns : 0;
}

/* Leaves a due that was taken to the thread's next look. */
static inline void due_give_back(struct watched_thread *thread, struct due due)
{
    thread->looked.ns -= due.weight_ns;
    thread->looked.ticks -= due.ticks;
}
