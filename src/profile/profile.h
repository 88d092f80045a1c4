/* A profile is plain data: samples, and the tables that they refer to. A live process, a recording and an
 * imported file all fill the same one, and every view is a query over it.
 *
 * One thread at a time may use a profile. It copies every string that it is given, takes NULL for "", and
 * keeps its copies unmoved until it is destroyed. Ids count from 0 and hold for as long. A record that it
 * returns holds until the next of its kind is added. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/activity.h"
#include "base/location.h"

typedef uint32_t module_id, frame_id, thread_id, wait_id;
typedef VEC(frame_id) frame_list;

#define NO_THREAD UINT32_MAX
#define NO_WAIT 0 /* always there, of kind WAIT_NONE */

struct profile;

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);

/* Facts about the run, or about all runs that were merged. */
struct run_facts {
    const char *command; /* the target's command line */
    const char *host;
    const char *engine;  /* "perf", "ptrace", or the format of an import */
    int32_t pid;         /* of the first process */
    uint64_t started_ns; /* Unix time; 0 if unknown */
    uint64_t watched_ns; /* without pauses; samples' times lie within it. 0 if an import does not say */
    uint32_t runs;
    double rate_hz;      /* ticks a second */
    double loss_percent; /* of the time of the target's worst-hit thread; an estimate */
    double late_percent; /* of the time watched, when ticks were missed */
    bool untimed;        /* an import without times: weights are only in proportion */
    bool launched;       /* the runs were watched from their start: they are no window on something longer */
    bool knows_kernel;   /* a sample that runs says whether it is in the kernel */
    bool has_all_goroutines; /* beside the threads that run them. It is not saved */
    /* What the weights count, such as "page-faults" in "count" or "alloc_space" in "bytes"; "" for time. */
    const char *quantity, *unit;
};

/* What one count or byte weighs. */
#define COUNT_WEIGHT_NS UINT64_C(1000)

/* The words are those of Go's heap profiles. */
#define QUANTITY_OF_MEMORY "inuse_space"
#define UNIT_BYTES "bytes"

static inline bool facts_weigh_bytes(const struct run_facts *facts)
{
    return facts->unit && strcmp(facts->unit, UNIT_BYTES) == 0;
}

static inline bool facts_have_seconds(const struct run_facts *facts)
{
    return !facts->untimed || (facts->watched_ns && !facts_weigh_bytes(facts));
}

/* The topics of some notes. The first two offer to sample those. */
#define NOTE_OF_TASKS "tasks"
#define NOTE_OF_CHILDREN "children"
#define NOTE_OF_ACCESS "access"
#define NOTE_OF_DAEMON "daemon"

void profile_set_facts(struct profile *profile, const struct run_facts *facts);
const struct run_facts *profile_facts(const struct profile *profile);

/* Sets or, with a NULL text, removes a translated warning that the header and reports show. */
void profile_set_note(struct profile *profile, const char *topic, const char *text);

struct profile_module {
    const char *path, *build_id; /* identity: the build id, or without one the path */
    bool is_executable;
    bool has_lines;
    const char *note;   /* what it lacks and what would give it, or "" */
    const char *rights; /* with which its sources are read (target/rights.h); "" for anyone's */
};

/* Adds the module, or updates the one of the same identity. Rights that differ become anyone's. */
module_id profile_put_module(struct profile *profile, const struct profile_module *module);
const struct profile_module *profile_module(const struct profile *profile, module_id id);

enum frame_flags {
    FRAME_RETURN = 1,    /* the address follows the call that the frame is in */
    FRAME_INFERRED = 2,  /* not found from unwind tables */
    FRAME_ROLE_UNIT = 4, /* times its enum frame_role */
};

struct profile_frame {
    uint64_t address; /* in the module's ELF file; an importer without addresses numbers its frames */
    module_id module;
    uint32_t flags;
};

static inline enum frame_role frame_role_of(const struct profile_frame *frame)
{
    return (enum frame_role)(frame->flags / FRAME_ROLE_UNIT);
}

/* An address within the frame's instruction, which for a caller is the call. */
static inline uint64_t frame_inner_address(const struct profile_frame *frame)
{
    return frame->address - (frame->flags & FRAME_RETURN ? 1 : 0);
}

/* A new frame must be named before the next query. `added` may be NULL. */
frame_id profile_put_frame(struct profile *profile, const struct profile_frame *frame, bool *added);
const struct profile_frame *profile_frame(const struct profile *profile, frame_id id);

/* Gives a frame its chain, innermost first, or a better one than it had. */
void profile_name_frame(struct profile *profile, frame_id id, const struct location *chain, size_t length);
size_t profile_frame_chain(const struct profile *profile, frame_id id,
                           struct location chain[MAX_INLINE_DEPTH]);

/* Grows each time that the frame's chain changes; 0 while it has none. */
uint32_t profile_frame_revision(const struct profile *profile, frame_id id);

struct profile_thread {
    const char *host; /* identity: host, pid, tid and start */
    int32_t pid, tid;
    uint64_t start; /* in any unit; tells reused ids apart */
    const char *name;
    const char *executable; /* its path */
    enum thread_kind kind;  /* `tid` only numbers a task */
};

/* Adds the thread, or updates the one of the same identity. */
thread_id profile_put_thread(struct profile *profile, const struct profile_thread *thread);
const struct profile_thread *profile_thread(const struct profile *profile, thread_id id);

/* As it was last read. */
struct profile_process {
    const char *host; /* identity: host and pid */
    int32_t pid;
    const char *command; /* its command line, or the title that it has given itself */
    bool is_followed;    /* it was sampled only because another waited for it */
    uint32_t threads;    /* that are alive */
    uint32_t processors; /* that it may use; 0 if unknown */
    uint64_t resident_bytes;

    /* The cgroup that limits its processor time, or "". */
    const char *cgroup;
    double limit;          /* in processors */
    uint64_t throttled_ns; /* while it was watched */

    /* Its cgroup's limit of memory, or 0, and what is left of that. They are read only while it grows. */
    uint64_t memory_limit_bytes, room_bytes;
};

/* Adds the process, or updates the one of the same identity. */
void profile_put_process(struct profile *profile, const struct profile_process *process);

/* NULL if nothing is known of it. `host` is the profile's copy, as a thread has it. */
const struct profile_process *profile_process(const struct profile *profile, const char *host, int32_t pid);

/* From this time on, a process has so much anonymous memory resident. */
struct resident_mark {
    uint64_t time_ns, bytes;
};

/* One that is not the latest is ignored. A few hundred are kept of each process. */
void profile_add_resident_mark(struct profile *profile, const char *host, int32_t pid,
                               struct resident_mark mark);

struct resident_marks {
    const struct resident_mark *items;
    size_t count;
} profile_resident_marks(const struct profile *profile, const char *host, int32_t pid);

struct profile_wait {
    const char *syscall;
    const char *object; /* a lock's name, a path, a peer's address, or "" */
    enum wait_kind kind;
    thread_id owner; /* of the lock, or the thread joined; else NO_THREAD */
    enum wait_purpose purpose;
    enum call_use use;

    /* The process at the far end, on the waiter's host, or 0. It need not have been sampled. */
    int32_t peer;
    uint32_t other_peers; /* not 0 if more could end the wait */
    const char *peer_name;
    uint64_t channel; /* equal for the waits at both ends of a pipe or a connection, or 0 */

    enum kernel_work work;   /* a sample that runs may have a wait for this alone */
    enum memory_kind memory; /* and one of memory for this */
};

wait_id profile_put_wait(struct profile *profile, const struct profile_wait *wait);
const struct profile_wait *profile_wait(const struct profile *profile, wait_id id);

/* Only a saved profile that was thinned has samples that are not whole: see contents.h. */
enum sample_use {
    SAMPLE_WHOLE,
    SAMPLE_LOG_ONLY,
    SAMPLE_TOTAL_ONLY,
    SAMPLE_USE_COUNT
};

/* One sample, or a run of equal ones, as of a thread that stays asleep. Those of one thread arrive in
 * nearly the order of their times; those of different threads may be a second apart. */
struct sample {
    uint64_t time_ns;   /* of its start, since the profile's */
    uint64_t weight_ns; /* of the whole run */
    uint32_t count;     /* the ticks that it stands for: its share of `samples`; may be 0 */
    uint32_t new_waits; /* how many separate waits began in it; an estimate */
    thread_id thread;
    wait_id wait;
    enum thread_state state;
    enum sample_use use;
    bool cut;
    const frame_id *frames; /* innermost first */
    size_t depth;           /* at least 1 */
};

void profile_add_sample(struct profile *profile, const struct sample *sample);

/* Resident memory that one stack has touched first. */
struct holding {
    uint64_t time_ns, bytes;
    uint32_t stack;
    thread_id thread;
    enum memory_kind kind;
    uint32_t samples;
};

/* For a holding. Once there are too many, only stacks of one frame are added. */
#define NO_HELD_STACK UINT32_MAX
uint32_t profile_put_held_stack(struct profile *profile, const frame_id *frames, size_t depth, bool cut);

/* Forgets all held stacks but these and those of its holdings, which get other numbers. */
void profile_keep_held_stacks(struct profile *profile, uint32_t *const *stacks, size_t count);

/* What was gained while the targets were watched, and is still there. */
struct gained_memory {
    const struct holding *holdings;
    size_t count;
    uint64_t since_ns;
    uint64_t released_bytes; /* of the memory that they had before */
    bool is_estimate;        /* from the ticks */
};

/* Replaces what one source has said. Sources count from 0: a live profile has one, and files have one each.
 */
void profile_set_memory(struct profile *profile, uint32_t source, const struct gained_memory *memory);

/* One of the threads that wait in a circle. It need not have any sample. */
struct deadlock_member {
    uint32_t cycle, place; /* identity: the deadlock's number, and its own in the order of waiting */
    uint64_t seen_ns;      /* when the deadlock was last confirmed */
    thread_id thread;
    wait_id wait;
    const frame_id *frames; /* the innermost; at least one */
    size_t depth;
};

/* Adds the member, or updates the one of the same identity. */
void profile_put_deadlock_member(struct profile *profile, const struct deadlock_member *member);

/* The profile's clock stands still during pauses. From `time_ns` on, it goes with this time of day. */
struct clock_mark {
    uint64_t time_ns, unix_ns;
};

void profile_add_clock_mark(struct profile *profile, struct clock_mark mark);

/* The Unix time of a moment, or 0 if it is not known. */
uint64_t profile_unix_ns(const struct profile *profile, uint64_t time_ns);

/* Begins a new epoch, and returns its number. A query can leave out the earlier ones, exactly. */
uint32_t profile_begin_epoch(struct profile *profile);

/* The arguments that one location of a sampled stack had. */
struct snapshot_arguments {
    uint32_t frame;   /* index into the sample's frames */
    uint32_t inlined; /* index into that frame's chain */
    const char *text; /* such as `n=3, name="x"` */
};

/* Offers the values behind a sample that was, or will be, added too. The profile keeps a bounded number:
 * of those that ran, and for each thread and stack of those that waited. */
void profile_add_snapshot(struct profile *profile, const struct sample *sample,
                          const struct snapshot_arguments *arguments, size_t count);

/* Keeps a copy, unless it has the code at that address already. */
void profile_add_code(struct profile *profile, module_id module, const struct code *code);

/* The code that holds the address, or NULL. */
const struct code *profile_code_at(const struct profile *profile, module_id module, uint64_t address);

/* Keeps a copy of a source file's bytes, for a recording made --with-source. */
void profile_add_source(struct profile *profile, const char *file, const char *bytes, size_t size);
const char *profile_source(const struct profile *profile, const char *file, size_t *size);

struct call_count {
    const char *function;
    module_id module;
    uint64_t calls;
    uint64_t since_ns, counted_ns; /* when counting began in the profile's time, and for how long it ran */
    bool exact;
    const char *note; /* why it is not exact, or "" */
};

/* Adds the count, or replaces that of the same function and module. */
void profile_put_call_count(struct profile *profile, const struct call_count *count);

/* Adds `count` to how often a function took this sequence of its lines. */
void profile_add_path(struct profile *profile, const char *function, const char *file, const uint32_t *lines,
                      size_t length, uint64_t count);
