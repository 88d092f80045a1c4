/* What a profile is made of. Only this folder changes it, and only queries read it. */
#pragma once

#include "base/dict.h"
#include "base/random.h"
#include "base/strings.h"
#include "base/vec.h"
#include "profile/contents.h"
#include "profile/profile.h"

typedef uint32_t line_id, function_id, node_id, tally_id;

#define NO_ID UINT32_MAX

/* Totals are kept for sites: lines, or functions. */
enum grain {
    BY_LINE,
    BY_FUNCTION,
    GRAIN_COUNT
};

/* All strings here are the profile's own copies, so equal ones are equal pointers. */
struct function {
    const char *name, *file;
    const char *module_name; /* not its id: two builds of a program have the same functions */
    uint32_t line, unused;

    module_id module;
    line_id first_line; /* the first that was met */
};

struct line {
    const char *file;
    function_id function;
    uint32_t number;
};

struct frame {
    struct profile_frame identity;

    uint32_t chain_start, chain_length; /* in `chains` */
    uint32_t revision;
    bool merged; /* a stack that had it was merged with another: corrections rest on its chain */
    uint64_t added_ns;
};

/* A stack is a node of the prefix tree. A parent's id is below its children's. */
enum {
    WHOLE_ROOT,
    CUT_ROOT,
    ROOT_COUNT
};

struct node {
    node_id parent;
    frame_id frame;

    node_id first_child, next_sibling; /* 0: none */
};

struct amount {
    uint64_t weight_ns, count, new_waits;
};

/* The total of all samples that differ only in their times. */
struct tally {
    node_id whole; /* the stack with all its frames */
    thread_id thread;
    wait_id wait;
    uint32_t epoch : 24, state : 7, cut : 1;
    node_id node; /* the stack with those that are shown */
    struct amount amount;
};

/* A single sample in the log, or a run of equal ones. There may be a million, so it has no padding. */
struct __attribute__((packed, aligned(4))) entry {
    uint64_t time_ns, weight_ns;
    tally_id tally;
    uint32_t count, new_waits;
};

struct thread {
    const char *host;
    int32_t pid, tid;
    uint64_t start;

    struct profile_thread details;
    uint64_t first_ns;   /* the time of its first sample; UINT64_MAX without one */
    node_id last_node;   /* its last stack, from which the next differs little */
    uint32_t last_depth; /* 0: there is none */
    uint32_t last_entry; /* in the log, or NO_ID */
    bool corrected;      /* it has corrections of its own */
    bool pooled;         /* some corrections for it are among those of NO_THREAD */
};

/* The ways to spend time that the metrics tell apart. */
enum time_class {
    TIME_RUNNING,
    TIME_QUEUED,
    TIME_SYNC,
    TIME_OTHER_WAIT,
    TIME_CLASS_COUNT
};

/* What a sample is beside its class. It may be several, a bit for each. */
enum trait {
    TRAIT_IN_KERNEL, /* and running */
    TRAIT_IN_FAULT,
    TRAIT_ON_DISK,
    TRAIT_COUNT,
    TRAIT_OF_HEAP = 0, /* a profile of memory has these instead */
    TRAIT_OF_STACK,
    TRAIT_OF_FILE,
};

/* The bits of a correction's kind. Recordings hold them. */
enum {
    KIND_TIME_CLASS = 3,
    KIND_PARKED = 4,
    KIND_CUT = 8,
    KIND_BY_FUNCTION = 16,
    KIND_STALE = 32,
    KIND_TRAIT_UNIT = 64,
    KIND_LIMIT = KIND_TRAIT_UNIT << TRAIT_COUNT
};

/* Its sums wrap around, to stand for negative numbers. */
struct site_correction {
    uint32_t site, kind;
    thread_id thread;
    uint32_t epoch;

    struct amount amount, self;
};

struct snapshot {
    struct entry entry;
    struct snapshot_arguments *arguments; /* one allocation, with their texts */
    size_t argument_count;
};

typedef VEC(struct snapshot) snapshot_list;

/* What bounds a profile's memory. */
struct limits {
    uint32_t nodes, tallies, entries;
};

/* Whoever keeps sums of its own beside the profile. */
struct profile_observer {
    void (*entry_added)(struct profile *profile, const struct entry *entry);
    void (*destroy)(struct profile_observer *observer); /* at the end, and when stacks are renumbered */
};

struct profile {
    struct strings strings;
    struct run_facts facts;
    VEC(struct profile_note) notes;
    struct dict modules, frames, threads, waits;
    struct dict functions, lines;
    VEC(line_id) chains; /* of the frames, each innermost first */

    struct dict nodes, tallies;
    VEC(struct entry) log;
    bool has_scripts, has_kernel;
    enum frame_choice shown_frames;
    bool hides_kernel;
    uint32_t epoch;
    VEC(uint64_t) epoch_starts_ns; /* from that of epoch 1 */
    uint64_t samples, weight_ns, end_ns;

    struct limits limits;
    struct random random;
    uint64_t log_grain_ns;          /* what a thinned entry stands for; 0 while none is */
    bool log_halved, stacks_halved; /* their limits */
    bool log_thinned, stacks_merged;
    bool corrections_stale; /* a frame that they rest on was named anew */
    bool pool_unknown;      /* a file did not say which threads its corrections of NO_THREAD are for */
    struct dict corrections;

    snapshot_list running_snapshots, waiting_snapshots;
    VEC(struct profile_code) codes;
    VEC(uint32_t) codes_by_address;
    struct dict sources, call_counts, paths, processes, deadlock_members;
    VEC(struct clock_mark) clock_marks;

    VEC(struct gained_memory) memory_sources;
    struct dict held_nodes;
    struct profile *of_memory; /* or NULL */

    uint64_t revision;                 /* grows with every change to samples or names */
    uint64_t modules_revision;         /* and this with each change of a module */
    struct profile_observer *observer; /* or NULL */
};

static inline struct frame *frame_at(const struct profile *profile, frame_id id)
{
    return (struct frame *)profile->frames.records + id;
}

static inline struct line *line_at(const struct profile *profile, line_id id)
{
    return (struct line *)profile->lines.records + id;
}

static inline struct function *function_at(const struct profile *profile, function_id id)
{
    return (struct function *)profile->functions.records + id;
}

static inline struct node *node_at(const struct profile *profile, node_id id)
{
    return (struct node *)profile->nodes.records + id;
}

static inline struct tally *tally_at(const struct profile *profile, tally_id id)
{
    return (struct tally *)profile->tallies.records + id;
}

static inline struct thread *thread_at(const struct profile *profile, thread_id id)
{
    return (struct thread *)profile->threads.records + id;
}

/* Lines, innermost first. */
struct chain {
    const line_id *lines;
    uint32_t length;
};

static inline struct chain frame_chain(const struct profile *profile, frame_id id)
{
    const struct frame *frame = frame_at(profile, id);
    return (struct chain){profile->chains.items + frame->chain_start, frame->chain_length};
}

static inline bool frame_is_shown(const struct profile *profile, frame_id id)
{
    return frame_choice_has(profile->shown_frames, frame_role_of(&frame_at(profile, id)->identity));
}

/* Every choice shows a stack that has only native frames. */
static inline bool frame_may_be_shown(const struct profile *profile, frame_id id)
{
    return frame_is_shown(profile, id) || frame_role_of(&frame_at(profile, id)->identity) == FRAME_OF_NATIVE;
}

/* Not of a root. */
static inline struct chain node_chain(const struct profile *profile, node_id id)
{
    return frame_chain(profile, node_at(profile, id)->frame);
}

/* The stack without the kernel's frames. */
static inline node_id stack_above_kernel(const struct profile *profile, node_id id)
{
    while (profile->has_kernel && node_at(profile, id)->parent >= ROOT_COUNT &&
           frame_role_of(&frame_at(profile, node_at(profile, id)->frame)->identity) == FRAME_OF_KERNEL)
        id = node_at(profile, id)->parent;
    return id;
}

/* `node` is each of a stack's in turn, from the innermost. */
#define EACH_CALLER(node, profile, innermost) \
    for (node_id node = (innermost); node >= ROOT_COUNT; (node) = node_at(profile, node)->parent)

static inline uint32_t site_of(const struct profile *profile, enum grain grain, line_id line)
{
    return grain == BY_LINE ? line : line_at(profile, line)->function;
}

static inline uint32_t site_count(const struct profile *profile, enum grain grain)
{
    return grain == BY_LINE ? profile->lines.count : profile->functions.count;
}

static inline bool tally_is_runnable(const struct tally *tally)
{
    return tally->state == STATE_RUNNING || tally->state == STATE_QUEUED;
}

static inline bool tally_is_same_wait(const struct tally *a, const struct tally *b)
{
    return a->thread == b->thread && a->node == b->node && a->wait == b->wait;
}

static inline void amount_add(struct amount *to, const struct amount *amount)
{
    to->weight_ns += amount->weight_ns;
    to->count += amount->count;
    to->new_waits += amount->new_waits;
}

static inline bool amount_is_empty(const struct amount *amount)
{
    return !(amount->weight_ns | amount->count | amount->new_waits);
}

static inline struct amount entry_amount(const struct entry *entry)
{
    return (struct amount){entry->weight_ns, entry->count, entry->new_waits};
}

/* Scatters the bits of two numbers, for hashes and for draws that repeat. */
static inline uint64_t scatter(uint64_t a, uint64_t b)
{
    struct random random = {a + (b + 1) * UINT64_C(0xd1342543de82ef95)};
    return random_next(&random);
}

/* profile.c */
void store_copy_module(struct profile *to, const struct profile *from, module_id id);
line_id store_line(struct profile *profile, module_id module, const struct location *location);
struct location store_location(const struct profile *profile, line_id id);

/* samples.c */
void store_plant_roots(struct dict *nodes);
node_id store_child(struct dict *nodes, node_id parent, frame_id frame);
tally_id store_tally(struct profile *profile, const struct sample *sample);
enum time_class tally_time_class(const struct profile *profile, const struct tally *tally);
unsigned tally_traits(const struct profile *profile, const struct tally *tally);
bool tally_is_parked(const struct profile *profile, const struct tally *tally);

/* Its frames, all or only those that are shown, are put into `frames`. */
struct sample entry_sample(const struct profile *profile, const struct entry *entry, bool is_whole,
                           frame_list *frames);
/* Gives each tally the `node` of this choice. */
void store_show_frames(struct profile *profile, enum frame_choice choice, bool hides_kernel);

/* thinning.c and merging.c. Each leaves room for many more samples. Merging renumbers nodes and tallies. */
void store_thin_log(struct profile *profile);
void store_merge_stacks(struct profile *profile);

/* attachments.c and snapshots.c */
void store_init_attachments(struct profile *profile);
void store_free_attachments(struct profile *profile);
void store_free_snapshots(struct profile *profile);

/* holdings.c */
void store_free_holdings(struct profile *profile);

/* A profile of the memory that was gained in that time, with the same ids for all but stacks and waits. It is
 * the same one at each call, filled anew. */
struct profile *store_of_memory(struct profile *profile, uint64_t from_ns, uint64_t to_ns);

/* circumstances.c */
void store_init_circumstances(struct profile *profile);
void store_free_circumstances(struct profile *profile);

static inline void store_drop_observer(struct profile *profile)
{
    if (profile->observer)
        profile->observer->destroy(profile->observer);
    profile->observer = NULL;
}
