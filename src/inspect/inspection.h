/* One look at a stopped process or a core file: every thread, its frames, what it waits for, and deadlocks.
 *
 * An inspection is plain data that never changes and owns its strings, so any thread may read it, also after
 * its subject is gone. No string is NULL. All text may quote the target. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/activity.h"
#include "base/location.h"
#include "base/strings.h"
#include "waits/cycles.h"
#include "waits/wait.h"

/* An inlined call is a frame like any other. */
struct inspected_frame {
    struct location location;
    const char *module_path;
    const struct module *module;      /* lives with its set; NULL for a pc in no mapping */
    uint32_t physical, inlined_index; /* its index in `unwound`, and in that frame's chain of locations */
    bool inlined, inferred;
    bool is_script;        /* `physical` is then the native frame that runs it */
    uint32_t script_index; /* among the script's frames of its thread */
    bool own;              /* of the program's own code */
    bool telling;     /* its values are worth showing: it is the program's, and not in the midst of a deep
                         recursion */
    uint32_t repeats; /* if it begins such a midst, how many frames that has; else 0 */
};

typedef VEC(struct inspected_frame) inspected_frames;

/* Tasks that are in the same place, in the same way. */
struct task_group {
    const char *state;       /* its name in JSON; passed through _, its word */
    struct wait wait;        /* it has no object if each of them has one of its own */
    inspected_frames frames; /* innermost first; the last may be the statement that began them */
    size_t telling_frame;
    bool cut;
    size_t first, count; /* of the inspection's tasks */
};

/* A goroutine, or a task of asyncio. */
struct inspected_task {
    const char *name;
    struct wait wait;
    size_t group;
};

/* A thread of another process, which was not stopped. */
struct followed_thread {
    pid_t pid, tid;
    const char *name;
    bool is_alone; /* in its process */
    enum thread_state state;
    struct wait wait;
    struct location location; /* the innermost in its executable, if `module_path` is not "" */
    const char *module_path;
};

typedef VEC(struct followed_thread) followed_threads;

struct inspected_thread {
    pid_t tid;
    const char *name;
    enum thread_state state;
    bool stopped; /* this and the next: as in struct thread_image */
    bool spared;
    bool cut;                   /* its stack could not be followed to the root */
    int signal;                 /* in a core file, the one that ended the process; else 0 */
    inspected_frames frames;    /* innermost first; none if nothing is known */
    struct full_frame *unwound; /* for subject.h */
    size_t depth;
    size_t telling_frame; /* the innermost of the program's own code, else 0 */
    struct wait wait;
    const char *call;        /* with its arguments: `read(3</tmp/orders.fifo>, 0x7f3a10, 4096)`, or "" */
    followed_threads beyond; /* in a dump: the process that it waits for, and whom that waits for in turn */
    VEC(struct wait_object) holds; /* the locks that it is known to hold */
    size_t owner_index;            /* of the wait's end among the threads, or NO_INDEX */
    size_t deadlock_index;         /* or NO_INDEX */
    size_t group_index;
};

struct inspection {
    pid_t pid;
    VEC(struct inspected_thread) threads; /* in the subject's order */
    thread_sets groups;                   /* of equal stacks and waits; the most telling first */
    thread_sets deadlocks;                /* each thread waits for the next, and the last for the first */
    VEC(followed_threads) circles;        /* in a dump: the same, of those that span processes */
    size_t telling_thread;                /* one in a deadlock, else one that crashed, else one that runs */
    VEC(struct inspected_task) tasks;     /* in a dump */
    VEC(struct task_group) task_groups;   /* the most telling first */
    bool has_goroutines;                  /* which then are its tasks */
    size_t unread_tasks;
    VEC(const char *) runtime_notes; /* translated: what is not shown of the runtimes that it has */
    struct strings strings;
};

/* Takes NULL too. */
void inspection_destroy(struct inspection *inspection);
