/* Places a loop on a line of a script, where the process has an interpreter. */
#pragma once

#include "control/live_process.h"
#include "runtimes/scripts.h"

struct script_reader {
    struct scripts scripts;
    struct interpreter *interpreter; /* NULL unless there is one that can be read */
};

void script_reader_init(struct script_reader *reader, struct live_process *process,
                        struct module_set *modules);
void script_reader_deinit(struct script_reader *reader);

/* For a thread that stands still. Without an interpreter the stack stays empty, and so it does with one
 * whose frames the unwinder reads. */
void script_reader_read(struct script_reader *reader, pid_t tid, struct script_stack *stack);

/* Whether the thread sleeps only until the interpreter gives it a turn. */
bool script_reader_is_queued(struct script_reader *reader, pid_t tid);

/* Cuts `lasting` down to the outer frames that `stack` has too. It takes all of the first stack. */
void script_stack_keep_shared(struct script_stack *lasting, const struct script_stack *stack,
                              const struct module *scripts, bool is_first);

/* The innermost frame of the program's own, or else the innermost. The stack has some. */
struct location script_stack_own_place(const struct script_stack *stack, const struct module *scripts);
