/* A query asks for one view of a profile, and gives a table: plain data that never changes, and that any
 * thread may read while the profile goes on growing. The table must not outlive the profile. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "profile/profile.h"

enum view_id {
#define VIEW(id, ...) id,
#include "query/view_list.h"
    VIEW_COUNT
};

enum metric {
    METRIC_WALL,
    METRIC_CPU,
    METRIC_WAIT,
    METRIC_SYNC,
    METRIC_MEMORY,
    METRIC_COUNT
};

/* A set of samples. That of a row is also the row's identity from one table to the next. */
struct selector {
    enum {
        SELECT_ALL,
        SELECT_PATTERN, /* through a function or file:line, as the user wrote it */
        SELECT_LINE,
        SELECT_FUNCTION,
        SELECT_EDGE, /* through one call from a line or function to another */
        SELECT_STACK,
        SELECT_CALLERS, /* a group of stacks, or a node of the top-down tree: the same way from the root */
        SELECT_CALLEES, /* a node of the bottom-up tree */
        SELECT_WAIT,
        SELECT_THREAD,
        SELECT_EXECUTABLE,
        SELECT_INSTRUCTION,
        SELECT_SAMPLE,
    } kind;
    uint64_t id, second_id; /* their meaning is the profile's own business */
    const char *pattern;    /* SELECT_PATTERN; the caller keeps it alive */
};

bool selector_equal(const struct selector *a, const struct selector *b);

/* One of `f` and `x`, or of --focus and --without. */
struct narrowing {
    struct selector selector;
    bool without;
    const char *name; /* for the header, or NULL */
};

/* A zeroed query is the lines view of the active threads by wall time, whole and unfolded. */
struct query {
    enum view_id view;
    enum metric metric;

    /* Which samples count. */
    const char *threads; /* NULL or "active", "all", or ids and name patterns between commas */
    bool hide_parked;
    bool tasks;              /* in place of threads. A profile of tasks alone shows them in any case */
    bool prefers_goroutines; /* to the threads that run them, where the profile has both */
    uint32_t first_epoch;
    uint64_t from_ns, to_ns; /* to_ns 0: no end */
    uint64_t last_ns;        /* if not 0, the range is this much before the end */
    const struct narrowing *narrowings;
    size_t narrowing_count;

    /* What the view is about. For stacks: those behind a row, grouped by the callers above it. */
    struct selector subject;
    bool bottom_up;
    uint64_t seed; /* of the snapshots' draw */

    /* Which rows show, and how. */
    enum frame_choice frames;
    bool hide_kernel;
    const char *own; /* --own */
    bool hide_libraries;
    const char *filter; /* text that a row's function or place holds, in either case */
    const char *sort;   /* a column's name; NULL for the view's own order */
    bool reverse;
    size_t fold_above;              /* fold lines if there are more rows than this; 0: never */
    const struct selector *toggled; /* folds, groups and nodes that the user has opened or closed */
    size_t toggled_count;
    bool unfolded;        /* trees: every node is open, and `top` keeps the heaviest */
    size_t top;           /* 0: all. Rows of stacks and samples are costly: ask for those that show */
    size_t skip;          /* samples: how many of the earliest are left out, before `top` counts */
    bool with_frames;     /* samples: only then do rows have their frames */
    uint32_t strip_width; /* threads: the cells in each row's strip */
    bool with_left_out;
    bool folds_trunk; /* the lines or functions that are on every stack share a row, however few rows there
                         are */
};

/* A copy that owns all that it points to. */
struct query *query_clone(const struct query *query);
void query_destroy(struct query *clone);

/* In a diff, a bit of the module's id of a place that only the first profile has. */
#define MODULE_OF_FIRST (UINT32_C(1) << 31)

/* A line as a row or a stack shows it. No string is NULL, and none is printable as it stands. */
struct place {
    const char *function, *file;
    const char *short_file; /* with as much of the folder as tells it from the others */
    const char *module;     /* its file's name */
    uint32_t line;
    module_id module_id;
    bool own, is_of_kernel;
};

struct row_frame {
    struct place place;
    struct selector line; /* its row in the lines view */
    bool inlined, inferred;
    bool common;           /* snapshots: most of the others have it too */
    const char *arguments; /* or NULL */
};

/* How a thread spent one cell of its strip, in parts of 255. */
struct strip_cell {
    uint8_t running, queued, sync, other_wait;
};

/* Every view has these rows; its columns say which members it fills. */
struct row {
    struct selector selector;
    struct selector about; /* the line or function that it shows; SELECT_ALL if none */
    struct place place;
    double percent, self_percent, margin;
    double cpu_percent, wait_percent;    /* the parts of percent */
    double user_percent, kernel_percent; /* and those of the first */
    double user_seconds, kernel_seconds, fault_seconds, disk_seconds;
    double bytes, self_bytes, heap_bytes, stack_bytes, file_bytes; /* where the weights are bytes */
    uint64_t samples;
    double seconds, self_seconds;
    double cpu_seconds, self_cpu_seconds;
    double wait_seconds, self_wait_seconds;
    double queue_seconds;
    double sync_wait_seconds, self_sync_wait_seconds;
    uint64_t sync_wait_count, self_sync_wait_count;

    /* Rows within rows: folds, groups of stacks, trees, and the owner's lines under a wait. */
    uint32_t depth;
    uint32_t holds; /* how many rows opening it shows; 0 if it does not open */
    bool open;
    const struct row_frame *folded; /* a closed fold's other lines (`holds` of them), for searching */
    double start_percent;

    const struct row_frame *frames; /* innermost first: the row's stack, or a group's heaviest */
    size_t frame_count;
    bool cut;

    const char *role; /* callers */
    const char *syscall, *object;
    enum wait_kind wait_kind;
    enum kernel_work kernel_work;

    const char *host, *name, *command; /* threads, samples and snapshots */
    int32_t pid, tid;
    bool idle, in_scope;
    const struct strip_cell *strip;
    uint32_t strip_width;
    double time_seconds;
    enum thread_state state;

    const char *date, *clock; /* stalls: ISO 8601, and the time of day alone */
    double end_seconds, usual_seconds;

    const struct finding *finding; /* whose step the row is, by its depth: see finding.h */

    uint64_t address; /* instructions */
    const char *text;

    uint64_t calls; /* calls; for paths, the count */
    double calls_per_second, seconds_per_call;
    bool exact;
    const char *note;
    const uint32_t *lines; /* paths */
    size_t line_count;

    double before_percent, after_percent, before_seconds, after_seconds; /* diff */
    double change;                                                       /* in points */
    double change_seconds; /* in one run, or in as long as the first profile lasted */
    double growth;         /* the same in points of the first profile's time, but no more than `change` */
    double before_bytes, after_bytes, change_bytes;
    bool significant;
};

/* The recursion from a row's frame `first` on that covers the most frames; without one, a turn of one frame.
 */
struct cycle {
    size_t length, turns;
} row_cycle_at(const struct row *row, size_t first, size_t least_turns);

/* Of anonymous memory. */
struct growth {
    const char *host;
    int32_t pid;
    double bytes_per_second;
    double
        limited_bytes_per_second; /* with the others that grow under a limit, which is taken to be the same */
    uint64_t from_ns, to_ns;
};

/* How far a table can be trusted: what a header says. */
struct summary {
    struct run_facts facts;
    double seconds;      /* watched, within the query's range */
    double from_seconds; /* where that range begins */
    uint64_t samples, complete_samples;
    uint64_t inferred_samples; /* with a frame that was not found from tables */
    uint64_t before_samples;   /* diff: those of the first profile; the rest is of the second */
    uint32_t before_runs;
    uint32_t threads, idle_threads, processes;
    uint32_t living_threads; /* this and the next two: of the targets, whatever the scope; 0 if unknown */
    uint64_t resident_bytes;
    struct growth growth;
    bool has_memory, is_of_memory; /* the profile has samples of it, and the table is of those */
    uint64_t gained_bytes, released_bytes;
    double cpu_percent;         /* of one processor */
    const struct row *left_out; /* the largest groups of like threads that are out of scope: `holds` each */
    size_t left_out_count;
    double parked_percent;                     /* of the scope, whether hidden or not */
    double kept_percent;                       /* of the scope, after the narrowings */
    double speedup, speedup_low, speedup_high; /* without the dropped samples; 0 if none are */
    bool estimated;                            /* made from thinned samples; of memory, from ticks */
    bool parked_hidden;
    bool is_of_tasks;                          /* which then are its `threads` */
    uint32_t focused, dropped;                 /* how many narrowings there are of each kind */
    const char *focused_names, *dropped_names; /* or NULL */
    bool too_short;
    bool is_of_range;   /* of time */
    bool may_repeat;    /* more runs of the command would give more of the same samples */
    uint32_t more_runs; /* like those so far, to settle the top rows; 0 if they are settled */
    const char *const *modules_without_lines;
    size_t modules_without_lines_count;
    const char *const *notes; /* translated warnings, with their remedies */
    size_t note_count;
};

struct table {
    enum view_id view;
    enum metric metric;
    struct summary summary;
    struct place subject;    /* what the query's subject turned out to be, where it is a line or function */
    struct row total;        /* <Total> */
    struct selector hottest; /* lines and functions: the program's own that is innermost for the most time */
    const struct row *rows;
    size_t row_count;
    size_t all_rows; /* before `top` */
};

/* Fails on a subject, thread or column that does not exist. The profile keeps caches for its queries. */
MUST_USE struct error *query_run(struct profile *profile, const struct query *query, struct table **table);

/* VIEW_DIFF, of lines or of functions as the query's view says. */
MUST_USE struct error *query_diff(struct profile *before, struct profile *after, const struct query *query,
                                  struct table **table);

/* The frames that lie in the function that a selector names or is a line of: where its code is. */
void query_subject_frames(struct profile *profile, const struct selector *subject, frame_list *frames);

/* Takes NULL too. */
void table_destroy(struct table *table);
