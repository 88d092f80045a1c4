/* Which processes and threads there are to watch, as they come and go. */
#pragma once

#include "sampler/watch.h"

/* Adds a process, whose threads the next family_discover finds. False if it is gone. */
bool family_add(struct sampler *sampler, pid_t pid, bool follows_children);

/* Adds the descendants that the processes have already. */
void family_add_descendants(struct sampler *sampler);

/* Finds new children and threads, which are watched from `since` on. */
void family_discover(struct sampler *sampler, struct mark since);

/* Forgets the threads that have ended, and the processes that have none left. */
void family_bury(struct sampler *sampler);

/* The first process that is still there and is no guest, or 0. */
pid_t family_first_target(const struct sampler *sampler);

void family_deinit(struct sampler *sampler);
