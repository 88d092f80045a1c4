/* What the names of functions tell of the language runtime that a thread is in. */
#pragma once

#include <stddef.h>

#include "base/activity.h"

/* What a thread waits for if it sleeps on a futex a few frames below this function, or within this variable.
 */
struct lock_clue {
    const char *function; /* a pattern of fnmatch, with its extensions */
    enum wait_kind kind;
    const char *runtime_lock;  /* or NULL: the name of a lock that the runtime has built on a condition */
    enum wait_purpose purpose; /* of a wait on a condition, a semaphore or events */
};

struct runtime {
    const char *mark; /* a function that is on some stack of a process that has this runtime; or NULL */
    const char *note; /* what a dump cannot show of it; passed through _ */
    const struct lock_clue *locks; /* up to one without a function; or NULL */
    bool is_of_tasks;              /* the note is needless where they are listed */
};

extern const struct runtime runtimes[];
extern const size_t runtime_count;

/* A zeroed one if the name says nothing. */
struct lock_clue runtimes_lock_clue(const char *function);
