/* One look at a thread of any live process, through /proc. The thread is neither stopped nor woken. */
#pragma once

#include "runtimes/scripts.h"
#include "waits/waits.h"

enum {
    GLIMPSED_FRAMES = 48
};

/* Set the first three members, and zero the rest. */
struct glimpser {
    struct waits *waits;
    struct module_set *modules;
    struct strings *strings; /* for all that a glimpse says */

    struct unwinder *unwinder;
    struct dict processes;
    struct scripts scripts;
    struct script_stack script;
};

struct glimpse {
    pid_t pid, tid;
    const char *name;
    bool is_alone; /* in its process */
    enum thread_state state;
    struct wait wait;
    struct raw_frame frames[GLIMPSED_FRAMES]; /* the innermost, of a thread that sleeps */
    size_t depth;
};

void glimpser_deinit(struct glimpser *glimpser);

/* False if the thread cannot be read. */
bool glimpse_thread(struct glimpser *glimpser, pid_t pid, pid_t tid, struct glimpse *glimpse);
