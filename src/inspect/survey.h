/* What the interpreter of a stopped process or a core file knows. It is read at once, so that the process
 * need not stay stopped while an inspection is made of it. */
#pragma once

#include "runtimes/scripts.h"
#include "target/thread_image.h"
#include "unwind/unwind.h"

struct surveyed_thread {
    struct script_stack stack;
    struct script_wait wait;
    char *name;            /* or NULL */
    variable_list *values; /* for each frame, or NULL if they are to be read when they are asked for */
};

struct surveyed_task {
    char *name;
    struct task task;
};

struct survey {
    struct space *space;
    const struct memory *memory;
    unsigned extras;
    struct scripts scripts;
    struct interpreter *interpreter; /* or NULL */
    VEC(struct surveyed_thread)
    threads;                    /* one for each image; none without an interpreter that can be read */
    struct interpreter *native; /* or NULL; it is looked for only if tasks are wanted */
    VEC(struct surveyed_task) tasks;
    task_list unread_tasks; /* for which there was no time */
};

enum survey_extra {
    SURVEY_VALUES = 1,
    SURVEY_TASKS = 2,
};

/* Looks for the interpreter, which is best done before the process is stopped. `pid` is 0 for a core file. */
struct survey *survey_create(struct module_set *modules, struct space *space, const struct memory *memory,
                             pid_t pid, unsigned extras);

/* Once for each survey. Of a live process, the extras are given a quarter of a second each. */
void survey_take(struct survey *survey, struct unwinder *unwinder, const struct thread_image *images,
                 size_t count);

/* Reads the goroutines for which the pause had no time. They need none. */
void survey_finish(struct survey *survey);

/* As variables_read, for a frame of a thread's script. Unless they were taken, they are read now.
 */
void survey_variables(const struct survey *survey, size_t thread, size_t frame, const uint32_t *path,
                      size_t path_length, variable_list *variables);

/* Takes NULL too. */
void survey_destroy(struct survey *survey);
