/* Finds the interpreter of a process, and puts its frames among the native ones. */
#pragma once

#include "base/frame.h"
#include "runtimes/interpreter.h"
#include "target/memory_cache.h"

/* What is known of each module, for any number of processes. Set `modules`, and zero the rest. One thread at
 * a time may use it. */
struct scripts {
    struct module_set *modules;
    VEC(struct module_role) roles; /* by index */
    struct script_stack earlier;
    raw_frames woven;
    bool has_gap; /* they lack script frames that could not be read */
};

void scripts_deinit(struct scripts *scripts);

/* The interpreter of a process, which reads from `memory` at first; or NULL. `pid` is 0 for a core file. */
struct interpreter *scripts_find(struct scripts *scripts, struct space *space, const struct memory *memory,
                                 pid_t pid);

/* Takes NULL too. */
void interpreter_destroy(struct interpreter *interpreter);

/* Finds or replaces `*interpreter`, if these native frames call for that. Returns whether they have
 * script frames among them, which only a stack that is read from now on can supply if it `has_changed`. */
bool scripts_notice(struct scripts *scripts, struct interpreter **interpreter, struct space *space, pid_t pid,
                    const struct raw_frame *frames, size_t depth, bool *has_changed);

/* How many of the native frames run bytecode. */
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

/* For a thread that stands still: reads its script frames from `memory` into `stack`, and weaves them.
 * Without an interpreter that can be read, that gives the native frames. */
const raw_frames *scripts_read(struct scripts *scripts, struct interpreter *interpreter,
                               const struct memory *memory, pid_t own_tid, struct script_stack *stack,
                               const struct raw_frame *frames, size_t depth);

/* Lists each task once. False if some may be missing. `cache` is as below. */
bool scripts_list_tasks(struct interpreter *interpreter, struct memory_cache *cache, struct space *space,
                        task_list *tasks);

/* A task may be resumed while it is read, so its chain counts once two readings agree. The interpreter reads
 * from `cache`, which is NULL for a core file. */
enum task_state scripts_read_task(struct scripts *scripts, struct interpreter *interpreter,
                                  struct memory_cache *cache, uint64_t task, struct script_stack *stack);

/* Whether a module is one of scripts, and this file of it runs tasks. */
bool scripts_run_tasks(const struct module *module, const char *file);
