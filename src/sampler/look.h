/* One look at one thread: finds out what it is doing, in the cheapest way that will tell. */
#pragma once

#include "sampler/watch.h"

/* Speaks for what the thread is owed, now or when its stack arrives. Marks it if it has ended. */
void look_at(struct sampler *sampler, struct watched_thread *thread);
