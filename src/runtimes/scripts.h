/* Finds the interpreter of a process, and puts its frames among the native ones. */
#pragma once

#include "base/frame.h"
#include "runtimes/interpreter.h"

/* What is known of each module, for any number of processes. Set `modules`, and zero the rest. One thread at
 * a time may use it. */
struct scripts {
    struct module_set *modules;
    bool needs_no_stop;            /* a runtime whose frames are in the heap is passed over */
    VEC(struct module_role) roles; /* by index */
    raw_frames woven;
    bool has_gap; /* they lack script frames that could not be read */
};

void scripts_deinit(struct scripts *scripts);

/* The interpreter of a process, which reads from `memory` at first; or NULL. `pid` is 0 for a core file. */
struct interpreter *scripts_find(struct scripts *scripts, struct space *space, const struct memory *memory,
                                 pid_t pid);

/* The same for a native runtime, in this module alone unless that is NULL. */
struct interpreter *scripts_find_native(struct scripts *scripts, struct space *space,
                                        const struct memory *memory, pid_t pid, const struct module *module);

/* False once the process has become another program. */
bool interpreter_is_in_place(const struct interpreter *interpreter, const struct space *space);

/* Takes NULL too. */
void interpreter_destroy(struct interpreter *interpreter);

/* Finds or replaces `*interpreter`, if these native frames call for that. Returns whether they have
 * script frames among them, which only a stack that is read from now on can supply if it `has_changed`. */
bool scripts_notice(struct scripts *scripts, struct interpreter **interpreter, struct space *space, pid_t pid,
                    const struct raw_frame *frames, size_t depth, bool *has_changed);

/* How many of the native frames run a script. */
size_t interpreter_count_loops(const struct interpreter *interpreter, const struct raw_frame *frames,
                               size_t depth);

/* Reads a stack thoroughly, with the help of its native frames. */
void interpreter_read_again(struct interpreter *interpreter, pid_t own_tid, const struct raw_frame *frames,
                            size_t depth, struct script_stack *stack);

/* All frames of both stacks in their order, with the machinery marked. A stack that runs bytecode, but whose
 * frames could not be read, gets one that says so. A script frame's `sp` is its record. They hold until the
 * next call. */
const raw_frames *scripts_weave(struct scripts *scripts, const struct interpreter *interpreter,
                                const struct script_stack *stack, const struct raw_frame *frames,
                                size_t depth);

/* For a thread that stands still: reads its script frames into `stack`, unless the unwinder has, and weaves
 * them. Without an interpreter that can be read, that gives the native frames. */
const raw_frames *scripts_read(struct scripts *scripts, struct interpreter *interpreter, pid_t own_tid,
                               struct script_stack *stack, const struct raw_frame *frames, size_t depth);

/* Lists each task once. False if some may be missing. `cache` is as for read_task. */
bool scripts_list_tasks(struct interpreter *interpreter, struct memory_cache *cache, struct space *space,
                        task_list *tasks);

/* Whether a thread with these frames runs the task, which then gets those that are its own. */
bool scripts_find_task(struct interpreter *interpreter, struct task *task, const struct raw_frame *frames,
                       size_t depth);

/* Whether a module is one of scripts, and this file of it runs tasks. */
bool scripts_run_tasks(const struct module *module, const char *file);
