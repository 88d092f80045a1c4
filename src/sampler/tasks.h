/* Samples the tasks of an interpreter, suspended ones too. No further stop is made for it.
 *
 * A round lists a process's tasks and gives each one sample, which weighs as much as the time since its last
 * one. To the reader of the feed a task is a thread. Tasks come and go too fast for each to be one of its
 * own, so they take turns in lanes, of which there are as many for a function as it has had tasks at once. */
#pragma once

#include "sampler/watch.h"

/* At each tick, whose slot began at `since_ns`. It takes an eighth of the time. */
void tasks_visit(struct sampler *sampler, uint64_t since_ns);

/* Takes NULL too. */
void task_watch_destroy(struct task_watch *watch);
