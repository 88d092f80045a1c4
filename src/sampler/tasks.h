/* Samples the tasks of a runtime, suspended ones too. No further stop is made for it.
 *
 * A round lists a process's tasks and gives each one sample, which weighs as much as the time since its last
 * one. A round through a crowd takes many visits, and the tasks that have lately run get half of each. */
#pragma once

#include "sampler/watch.h"

/* At each tick, whose slot began at `since_ns`. It takes an eighth of the time at most. */
void tasks_visit(struct sampler *sampler, uint64_t since_ns);

/* Before the clock stops: reads the tasks of a crowd that have not had their turn. */
void tasks_finish(struct sampler *sampler);

/* Takes NULL too. */
void task_watch_destroy(struct task_watch *watch);
