/* The part of a sample that comes from an interpreter. */
#pragma once

#include "sampler/capture.h"

/* Lets the process's interpreter read through a live thread, until the next call. */
struct interpreter *scripting_open(struct sampler *sampler, const struct watched_process *process, pid_t tid,
                                   likely_blocks *likely);

/* Reads the script's frames of a thread that stands still, if it is known to run one. */
void scripting_read(struct sampler *sampler, struct watched_thread *thread, struct capture *capture);

/* The interpreter that the unwinder is to ask, or NULL. */
struct interpreter *scripting_guide(struct sampler *sampler, struct watched_thread *thread,
                                    struct capture *capture);

/* Gives the capture, which has been unwound, its `frames` and `lacks_script`. False if it has to be unwound
 * again, since there now is such an interpreter. */
bool scripting_weave(struct sampler *sampler, struct watched_thread *thread, struct capture *capture);

/* Adds what the interpreter knows of the thread's sleep: afresh, or else only who owns the lock by now. */
void scripting_judge_sleep(struct sampler *sampler, struct watched_thread *thread, bool is_new,
                           struct wait_call *wait);

/* Now and then, reads the name that the script has for the thread. Returns whether it is news. */
bool scripting_rename(struct sampler *sampler, struct watched_thread *thread);

void scripting_deinit(struct scripting *script);
