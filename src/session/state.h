/* A session's insides, shared by its files.
 *
 * The caller's thread makes requests at the desk. The aggregator takes in samples and answers queries. The
 * symbolizer does all that reads debug information. The locks are taken in the order work, sampling, desk,
 * and nothing slow is done under the last two, so the screen never waits. */
#pragma once

#include <stdatomic.h>

#include "base/strings.h"
#include "base/thread.h"
#include "count/counters.h"
#include "formats/input.h"
#include "formats/recorder.h"
#include "sampler/sampler.h"
#include "session/backlog.h"
#include "session/session.h"
#include "values/variables.h"
#include "waits/deadlock_watch.h"

/* A thread of a target, under the sampler's key. */
struct known_thread {
    thread_id id;
    pid_t pid, tid;
    uint32_t process;     /* its number among the known ones */
    VEC(frame_id) frames; /* its present stack, innermost first, twice over */
    VEC(struct raw_frame) raw_frames;
    size_t gates; /* so many of the innermost are left out of its samples */
    VEC(frame_id) kernel_frames;
    bool cut;
    struct wait_call *call; /* its present wait, or NULL */
    bool is_described;      /* the next three are of that wait on that stack */
    uint64_t described_ns;
    wait_id wait;
    bool may_deadlock;
    bool is_waiting;
    enum thread_kind kind;
    struct raw_snapshot *snapshot; /* for its next sample */
};

struct thread_by_tid {
    pid_t tid;
    thread_id id;
};

/* A process that has been sampled, or waited for. */
struct known_process {
    int64_t pid;

    uint32_t living; /* threads that are sampled */
    wait_id freeze;  /* while its cgroup is frozen, that is what its threads wait for; else NO_WAIT */
    bool has_baseline, is_invited;
    uint64_t first_throttled_ns;
    uint64_t anonymous_bytes; /* as last marked */
    unsigned rises;           /* of that, less its falls */
    uint64_t awaited_ns;      /* by others */
    unsigned distance;        /* in waits, from the target */
};

struct known_deadlock {
    uint64_t hash; /* of its threads */
    uint32_t first_member, member_count;
};

/* A module of a target, under its id in the profile. */
struct known_module {
    const struct module *module; /* NULL for that of the frames that have none */
    bool is_read;                /* the symbolizer has been through it */
    uint32_t revision;
    uint64_t renamed_ns;
};

/* A sample that waits to be added to the profile, or to a recording. */
struct held_sample {
    struct sample sample;
    size_t first_frame;
};

struct exec {
    pid_t pid;
    const char *executable; /* the desk's */
};

struct source_entry {
    struct {
        const char *file; /* in the desk's texts */
        uint64_t module;
    } key;
    struct source *source; /* NULL until it is read */
};

struct slot {
    struct query *query;
    uint64_t serial; /* of the query */
    bool is_new;
    uint64_t answered_version, next_answer_ns;
    struct table *table;
    struct error *error;
};

struct desk {
    pthread_mutex_t lock;
    struct session_status status;
    enum session_phase phase; /* but for suspensions */
    unsigned suspensions;
    struct error *failure; /* until session_finish hands it over */
    struct slot slots[SESSION_SLOTS];
    struct strings texts;
    struct dict sources;
    uint32_t sources_read;
    VEC(const char *) saves, counts; /* requests, in the texts */
    size_t saves_done;
    const char *save_failure; /* of the last one done, in the texts; or NULL */
    pthread_cond_t saved;
    uint32_t epoch;
    bool frozen;
};

/* All under `work`. */
struct intake {
    VEC(struct known_thread) threads;
    struct dict thread_ids; /* by tid */
    VEC(struct known_module) modules;
    VEC(module_id) module_ids; /* plus one, by the module's index plus one; 0 if it is new */
    struct waits waits;
    struct dict processes, far_ends, worked_waits, deadlocks;
    uint32_t next_sized;
    uint32_t next_process; /* whose vitals are read */
    struct deadlock_watch deadlock_watch;
    struct glimpser glimpser; /* for that watch */
    uint64_t marked_origin_ns;
    struct sampler_progress progress;
    bool has_leak_sanitizer, has_event_loop, has_goroutines;
    uint64_t samples;
    uint32_t epoch;
    bool frozen;
    VEC(struct held_sample) held;
    VEC(frame_id) held_frames;
    frame_list joined; /* a stack with the kernel's frames */
};

struct kept_chunk {
    VEC(struct held_sample) samples;
    VEC(frame_id) frames;
    uint64_t end_ns;
};

/* All under `work`. */
struct keeper {
    VEC(struct kept_chunk) chunks; /* the oldest first */
    struct dict turns;             /* of each thread */
    bool has_stalled;
    uint64_t stall_began_ns, dropped_ns;
    char *path;
    unsigned writes;
};

typedef VEC(struct holding) holding_list;

/* All under `work`. */
struct gains {
    bool is_on, has_looked, lacks_room;
    struct fault_watch *watch; /* the sampler's, or NULL */
    struct dict processes;
    uint64_t began_ticks, next_look_ns; /* since boot, and monotonic */
    uint64_t next_tidying_ns;
    holding_list found, holdings; /* by the look under way, and by the last that has succeeded */
    struct gained_memory memory;  /* likewise */
};

/* All under `work`. */
struct symbolizer_jobs {
    frame_list unnamed, uncoded;
    VEC(bool) code_was_asked; /* by frame */
    struct backlog snapshots;
    struct call_cache calls;
    struct dict saved_sources;
    struct unwinder *unwinder; /* the symbolizer's own, once it has needed one */
    bool is_busy;
    uint64_t unnamed_since_ns;
    pthread_cond_t done;
};

struct session {
    struct session_options options;
    struct module_set *modules;
    struct symbols *symbols;
    int news_fd, aggregator_fd, symbolizer_fd; /* eventfds that wake each thread */
    pthread_t aggregator, symbolizer;
    atomic_bool is_closing;
    struct desk desk;

    pthread_mutex_t work;
    struct profile *profile, *before; /* the second only in a diff */
    uint64_t version;                 /* grows with each change to the profile */
    struct run_facts facts;           /* of a live one; its strings are in the desk's texts */
    struct intake intake;
    struct gains gains;
    struct symbolizer_jobs jobs;
    VEC(struct exec) execs; /* since the counts were last read */
    struct recorder *recorder;
    struct keeper keeper;
    bool is_finishing;
    bool is_recorded; /* the recorder has finished, or failed */
    atomic_bool follows_waits, takes_tasks, takes_kernel, takes_memory;
    pid_t command_pid;              /* of the command that was started last, or 0 */
    atomic_bool has_taken_children; /* since the start, so the note about them is to go */
    VEC(struct input *) streams;
    VEC(const char *) warnings; /* in the desk's texts */

    pthread_mutex_t sampling;
    struct sampler *sampler; /* NULL unless it is live */

    pthread_mutex_t counting; /* slow things are done under it, so the aggregator only tries it */
    struct counters *counters;
    VEC(uint64_t) counted_since_ns;

    struct path_job *path_job;
};

/* A session with its threads running, and nothing in its profile. */
struct session *session_begin(const struct session_options *options);
