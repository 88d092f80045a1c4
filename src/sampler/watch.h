/* The sampler's insides, shared by its files. All of it belongs to the sampler's tracer while that runs.
 *
 * At each tick a thread is owed a due: the time since it was last looked at. A look finds a stack and a
 * state for it, at once for a sleeper, and through an engine for a thread that runs. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "arch/instruction.h"
#include "base/clock.h"
#include "base/dict.h"
#include "runtimes/scripts.h"
#include "sampler/account.h"
#include "sampler/lineage.h"
#include "sampler/pace.h"
#include "sampler/quota.h"
#include "sampler/sampler.h"
#include "target/memory_cache.h"

/* Time that a thread was watched for, and that no look has spoken for yet. */
struct due {
    uint64_t since_ns, weight_ns;
    uint32_t ticks;
};

/* capture.c: what is known of where a thread's stack lies, so that no more is copied than is in use. */
struct stack_extent {
    uint64_t root;     /* just past the last complete stack, or 0 */
    size_t reach;      /* the most that is copied at first */
    size_t deepest;    /* the most bytes that a recent stack has needed */
    unsigned hold_for; /* for so many more stops, unwind before letting go: the first copy may not do */
    uint64_t leads_on; /* the end of the one stack on which that is so, since it leads to another; or 0 */
};

/* What a thread has done and suffered since the last review. */
struct thread_tally {
    uint32_t runnable_ticks, stops;
    struct proc_schedstat before; /* at that review */
    uint64_t lost_ns;             /* to samples, and so less at a lower rate */
    uint64_t fixed_ns;            /* to being watched at all */
};

/* family.c and ledger.c: who the thread is. */
struct identity {
    uint64_t start_ticks, stack_start;
    char name[THREAD_NAME_SIZE];
    char *executable;
    bool is_mere_fork, is_io_worker;
    char state_letter; /* when it was last named */
    uint64_t named_ns, first_seen_ns;
    uint64_t prior_age_ns; /* when it was first seen; 0 for a main thread, whose exec would not show in it */
};

/* scripting.c: what the thread is to its process's interpreter. */
struct scripting {
    bool is_wanted;  /* it has lately been seen to run a script */
    bool is_overdue; /* the script's frames were lacking, so it is to be held until they have been read */
    unsigned empty_reads; /* in a row */
    pid_t own_tid;
    struct script_stack stack; /* as last read */
    likely_blocks for_stack, for_confirming, for_sleep;
    char *name; /* or NULL */
    uint64_t next_naming_ns;
};

/* sleeper.c: the wait that the thread was last seen in. */
struct sleep {
    struct proc_syscall call;
    struct script_wait script;
    enum thread_state state;
    enum kernel_work work;
    struct deep_sleep {
        uint64_t pc, sp;
        enum kernel_work work;
    } last_deep;     /* that was uninterruptible */
    bool is_settled; /* its name and state were read once it had lasted */
    uint64_t since_ns, read_ns;
};

/* ledger.c: what the reader has been told. */
struct books {
    struct account account;
    raw_frames frames; /* the present stack */
    bool cut;
    struct below {
        enum kernel_work work; /* while it runs */
        bool is_read;          /* the kernel's present frames belong to it */
    } below;
    uint64_t kernel_hash; /* of those */
    uint64_t wait_hash;   /* of the present wait */
    size_t wait_number;   /* its place in the batch that had it */
    bool wait_is_new;
    bool last_is_open;     /* the account's last credit is of the present stack and wait */
    uint64_t known_sleeps; /* the kernel's last count, with the waits met and our stops since; or 0 */
    unsigned gaps;         /* the sampler's, at the last settlement */
};

struct watched_thread {
    struct watched_process *process;
    pid_t tid;
    uint32_t key;
    int schedstat_fd, syscall_fd;
    bool ended, is_cold;
    struct identity identity;

    struct mark looked;  /* its time is spoken for up to here */
    struct mark visited; /* while it is cold */
    uint64_t scouted_ns; /* when it was last found not to have set to work */
    enum {
        PLACE_UNKNOWN,
        PLACE_ASLEEP,   /* the present stack is that of its sleep, while `seen` holds */
        PLACE_RELEASED, /* the present stack is that of its last stop, until it gets its next turn */
        PLACE_RESUMING, /* likewise, and it then goes back into a wait that the stop broke */
    } place;
    struct proc_schedstat seen;
    struct proc_schedstat weighed; /* lanes.c: that, when it last ran a task */
    struct sleep sleep;
    struct stack_extent extent;
    struct scripting script;
    struct books books;
    struct thread_tally tally;

    const struct engine_kind *engine; /* or NULL: see engines/engine.h */
    void *engine_state;
    bool switches_fast, lacks_ring;
};

typedef VEC(struct watched_thread *) thread_list;

struct watched_process {
    pid_t pid;
    int task_fd; /* its folder of threads, which no later process of that pid can take over */
    struct space *space;
    struct interpreter *interpreter; /* or NULL */
    likely_blocks for_naming;
    struct task_watch *tasks; /* or NULL */
    uint64_t tasks_rest_ns;   /* until when they are left alone; monotonic */
    bool follows_children, is_32_bit, has_had_threads;
    bool is_guest;       /* it is watched only for the sake of the others */
    thread_list threads; /* by tid */
    size_t listed_count; /* at the last listing, with a main thread that has exited */
    bool needs_listing;
    uint64_t next_listing_ns;
    bool stirred; /* some thread has run, and may have started another */
};

/* An id that was given out, but is not to be seen in /proc. */
struct unborn {
    pid_t id;
    uint64_t given_ns, next_look_ns;
};

struct sampler {
    struct sampler_setup setup;
    struct tracer *tracer; /* NULL while it is halted */
    pthread_t perf_probe;
    bool is_probing;
    bool has_perf;               /* it is allowed, and is to be used */
    struct perf_ring *idle_ring; /* keeps the opening of others quick: see engine_spare_switches */
    bool may_demote;             /* a setuid program that starts while we trace it gets no privilege */
    pid_t attached_pid;          /* 0 for a command that was started */
    sem_t is_running;            /* posted by the tracer once it is ready to tick */
    pid_t starting_pid;          /* a young process that may have yet to exec, or 0 */
    atomic_bool must_halt, has_ended;
    atomic_bool wants_children, wants_tasks, wants_kernel, wants_memory;
    struct kernel_symbols *kernel_symbols; /* or NULL; the reader sets it before `wants_kernel` */
    struct fault_watch *faults;            /* likewise before `wants_memory` */
    bool watches_faults;                   /* that has been told of every thread */

    pid_t guests[MOST_GUESTS];
    atomic_size_t guest_count; /* the reader adds to them */
    size_t guests_met;
    _Atomic(struct batch *) ready;
    struct batch *batch; /* being filled */
    struct sampler_progress progress;

    struct pace pace;
    struct quota quota;
    bool is_calm;                      /* this tick has found nothing that perf would not tell later */
    bool is_ticking;                   /* false while threads are met and let go, when no engine is begun */
    uint64_t spent_ns, usual_spent_ns; /* on the last tick, and on the shorter of the last two */
    struct random random;
    uint64_t origin_ns;           /* the monotonic time at which the profile's was 0, but for pauses */
    uint64_t tick_ns, planned_ns; /* when this tick began, and when it should have; monotonic */
    unsigned gaps;                /* how often the clock has stood still */
    uint64_t held_ns;             /* memory_held_ns, when this tick began */
    uint64_t last_hold_ns;        /* the part of that since the tick before */

    VEC(struct watched_process *) processes;
    thread_list hot;  /* looked at on every tick */
    thread_list cold; /* visited in turn: see crowd.h */
    size_t cold_cursor, scout_cursor;
    int64_t visit_allowance_ns;
    uint64_t visiting_ns;         /* since the last review */
    uint64_t spell_ns, breaks_ns; /* when the last break ended, and the sum of all */
    bool gives_way;               /* see priority_give_way */
    uint64_t contested_until_ns;  /* it does not give way before this */
    uint64_t charged_ns;          /* the sampler's CPU clock at the end of the last tick */
    size_t task_processes;        /* those whose tasks are sampled */
    uint64_t cold_turns;          /* that visits have found since the last review */
    uint64_t cold_visited_ns;     /* the sum of the times that those visits stood for */
    bool crowd_stirs;             /* before that review cold threads woke often, and did next to nothing */
    uint64_t cold_work_ns;        /* the work that visits have found, which fades with time */
    bool any_ended;
    uint64_t processor_switch_hz; /* the hot threads' switches for each processor, at the last review */
    VEC(uint32_t) free_keys;
    uint32_t key_count;
    bool expects_children;
    struct lineage lineage;
    int newest_pid_fd; /* or -1: then children are found by listing all processes */
    pid_t newest_pid;
    VEC(struct unborn) unborn;
    pid_list listed_pids;     /* sorted */
    uint64_t next_listing_ns; /* monotonic */

    struct unwinder *unwinder;
    struct decoder *decoder;     /* or NULL */
    const struct module *kernel; /* likewise */
    raw_frames kernel_frames;
    struct scripts scripts;
    struct memory_cache *cache; /* or NULL */
    VEC(uint8_t) stack_bytes[MAX_STACK_PIECES];
    struct dict lessons;          /* how often a sleeper was stopped for the sake of each frame */
    struct dict call_sites;       /* which system call each place makes */
    struct dict confirmed_stacks; /* the hashes of those that sleepers have had */
    size_t traced_count, ring_bytes;

    uint64_t snapshot_offers[2]; /* of threads that ran, and that slept */
    struct dict snapshot_stacks;
};

/* A number that no thread or task has, for the events of the feed. */
static inline uint32_t take_key(struct sampler *sampler)
{
    return sampler->free_keys.count ? sampler->free_keys.items[--sampler->free_keys.count]
                                    : sampler->key_count++;
}

/* Whether the target has kept us from reading it for so long that the next tick is overdue. */
static inline bool is_held_up(const struct sampler *sampler)
{
    return sampler->is_ticking && memory_held_ns() > sampler->held_ns &&
           clock_now_ns() > sampler->origin_ns + sampler->pace.done.ns + sampler->pace.slot_ns;
}

static inline uint64_t awake_since_ns(const struct proc_schedstat *now, const struct proc_schedstat *before)
{
    return now->run_ns + now->queue_ns - before->run_ns - before->queue_ns;
}

/* Takes the first `parts` of a due that is cut into so many. */
static inline struct due due_take(struct due *due, uint64_t parts, uint64_t whole)
{
    struct due part = *due;
    if (parts < whole) {
        part.ticks = (uint32_t)(due->ticks * parts / whole);
        part.weight_ns = due->weight_ns / whole * parts;
    }
    *due = (struct due){due->since_ns + part.weight_ns, due->weight_ns - part.weight_ns,
                        due->ticks - part.ticks};
    return part;
}

/* Takes what the thread is owed up to `until`; nothing if it has had that already. */
static inline struct due due_until(struct watched_thread *thread, struct mark until)
{
    struct mark from = thread->looked;
    if (until.ns <= from.ns)
        return (struct due){.since_ns = from.ns};
    thread->looked = (struct mark){until.ns, until.ticks > from.ticks ? until.ticks : from.ticks};
    return (struct due){from.ns, until.ns - from.ns, (uint32_t)(thread->looked.ticks - from.ticks)};
}

/* The same, up to the end of the last tick. */
static inline struct due due_now(const struct sampler *sampler, struct watched_thread *thread)
{
    return due_until(thread, sampler->pace.done);
}

/* How often a second it has got a processor since the last review, other than after our stops. */
static inline uint64_t tally_switch_hz(const struct watched_thread *thread, uint64_t elapsed_ns)
{
    uint64_t switches = thread->seen.turns - thread->tally.before.turns, stops = thread->tally.stops;
    return switches > stops && elapsed_ns ? (switches - stops) * NS_PER_S / elapsed_ns : 0;
}

/* Whether that part of a processor is worth a look at every tick. */
static inline bool is_busy_part(uint64_t run_ns, uint64_t elapsed_ns)
{
    return run_ns > elapsed_ns / 200;
}

static inline bool tally_is_busy(const struct watched_thread *thread, uint64_t elapsed_ns)
{
    return is_busy_part(thread->seen.run_ns - thread->tally.before.run_ns, elapsed_ns);
}

/* Whether it has done more than to wake up and go back to sleep. */
static inline bool tally_has_worked(const struct watched_thread *thread)
{
    uint64_t turns = thread->seen.turns - thread->tally.before.turns;
    return thread->seen.run_ns - thread->tally.before.run_ns > (turns ? turns : 1) * 60 * NS_PER_US;
}
