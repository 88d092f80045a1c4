/* One look at a stopped process or a core file: every thread, its frames, what it waits for, and deadlocks.
 *
 * An inspection is plain data that never changes and owns its strings, so any thread may read it, also after
 * its subject is gone. No string is NULL. Sentences are translated; all text may quote the target. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/activity.h"
#include "base/location.h"
#include "base/strings.h"
#include "target/core.h"
#include "target/thread_image.h"
#include "unwind/unwind.h"
#include "values/variables.h"
#include "waits/cycles.h"

/* What is looked at. It is only borrowed, for the length of a call. */
struct subject {
    struct symbols *symbols;
    struct unwinder *unwinder;
    struct space *space;
    const struct memory *memory;
    pid_t pid;
    bool live;             /* /proc tells of it: descriptors, file locks, pid namespaces */
    bool partial;          /* as in struct stack_view */
    bool awaits_downloads; /* nothing is held meanwhile, and there will be no second look */
    const struct thread_image *threads;
    size_t thread_count;
};

struct subject subject_of_core(const struct core *core, struct symbols *symbols, struct unwinder *unwinder);

/* An inlined call is a frame like any other. */
struct inspected_frame {
    struct location location;
    const char *module_path;
    const struct module *module;      /* lives with its set; NULL for a pc in no mapping */
    uint32_t physical, inlined_index; /* its index in `unwound`, and in that frame's chain of locations */
    bool inlined, inferred;
    bool own; /* of the program's own code */
};

struct inspected_wait {
    enum wait_kind kind; /* WAIT_NONE for a thread that runs */
    const char *syscall; /* "futex", or "" */
    const char *call;    /* with its arguments: `read(3</tmp/orders.fifo>, 0x7f3a10, 4096)`, or "" */
    const char *name;    /* "orders_lock", "pool->lock", a path, a peer, or "" */
    const char *words;   /* "waits for mutex orders_lock, held by thread 812 (pay)", or "" */
    pid_t owner; /* the thread that holds the lock or is joined, or the child or the holder of a file lock;
                    0 where none is recorded */
    bool timed;  /* it ends by itself */
    bool lacks_owner; /* it is for a lock that records none */
    pid_t process;    /* another one that it waits for: a child, or one that has the lock or the pipe; or 0 */
};

struct inspected_thread {
    pid_t tid;
    const char *name;
    enum thread_state state;
    bool stopped; /* this and the next: as in struct thread_image */
    bool spared;
    bool cut;                           /* its stack could not be followed to the root */
    int signal;                         /* in a core file, the one that ended the process; else 0 */
    VEC(struct inspected_frame) frames; /* innermost first; none if nothing is known */
    full_frames unwound;
    size_t telling_frame; /* the innermost of the program's own code, else 0 */
    struct inspected_wait wait;
    VEC(const char *) beyond; /* in a dump, what `wait.process` does, and those that it waits for */
    VEC(const char *) holds;  /* the names of the locks that it is known to hold */
    size_t owner_index;       /* of `wait.owner` among the threads, or NO_INDEX */
    size_t deadlock_index;    /* or NO_INDEX */
    size_t group_index;
};

struct inspection {
    pid_t pid;
    VEC(struct inspected_thread) threads; /* in the subject's order */
    thread_sets groups;                   /* of equal stacks and waits; the most telling first */
    thread_sets deadlocks;                /* each thread waits for the next, and the last for the first */
    size_t telling_thread;                /* one in a deadlock, else one that crashed, else one that runs */
    struct strings strings;
};

/* Slow, as symbols_locate is. */
struct inspection *inspection_create(const struct subject *subject);

/* Takes NULL too. */
void inspection_destroy(struct inspection *inspection);

/* As variables_read, for frames[frame] of threads[thread]. The subject is the one that the inspection was
 * made from, and has not run since. */
void inspection_variables(const struct inspection *inspection, const struct subject *subject, size_t thread,
                          size_t frame, const uint32_t *path, size_t path_length, variable_list *variables);

/* The stack of threads[thread], on the same terms. */
struct stack_view inspection_stack(const struct inspection *inspection, const struct subject *subject,
                                   size_t thread);
