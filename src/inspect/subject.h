/* Makes an inspection of a stopped process or a core file, and reads its variables. */
#pragma once

#include "inspect/inspection.h"
#include "inspect/survey.h"
#include "target/core.h"
#include "target/thread_image.h"
#include "values/variables.h"
#include "waits/waits.h"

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
    struct survey *survey; /* of those threads, or NULL */
    enum frame_choice frames;
};

struct subject subject_of_core(const struct core *core, struct symbols *symbols, struct unwinder *unwinder);

/* Slow, as symbols_locate is. */
struct inspection *inspection_create(const struct subject *subject);

/* As variables_read, for frames[frame] of threads[thread]. The subject is the one that the inspection was
 * made from, and has not run since. */
void inspection_variables(const struct inspection *inspection, const struct subject *subject, size_t thread,
                          size_t frame, const uint32_t *path, size_t path_length, variable_list *variables);

/* The stack of threads[thread], on the same terms. */
struct stack_view inspection_stack(const struct inspection *inspection, const struct subject *subject,
                                   size_t thread);

/* Fills `beyond` for the first few threads that wait for another process, and `circles`. Nobody is stopped
 * for it. */
void inspection_follow(struct inspection *inspection, const struct subject *subject,
                       struct module_set *modules);

/* For inspection_create: gives threads[index], which has been unwound, its frames. */
void inspection_add_frames(struct inspection *inspection, const struct subject *subject, size_t index);

/* The same for a group of tasks. */
void inspection_add_task_frames(struct inspection *inspection, const struct subject *subject,
                                struct task_group *group, const raw_frames *frames);

/* For inspection_create, once the threads are there: fills `tasks` and `task_groups`. */
void inspection_add_tasks(struct inspection *inspection, const struct subject *subject, struct waits *waits);

/* For inspection_create, once the frames are there: gives each wait on a futex its owner among the threads
 * and its lock's name in the source, and each owner its `holds`. `wanted` has one entry for each thread. */
void inspection_name_locks(struct inspection *inspection, const struct subject *subject,
                           const struct lock *wanted);
