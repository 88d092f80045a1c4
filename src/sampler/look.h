/* One look at one thread: finds out what it is doing, in the cheapest way that will tell. */
#pragma once

#include "sampler/watch.h"

/* Credits what the thread is owed up to `until`, now or when its stack arrives. Marks it if it has ended. */
void look_at(struct sampler *sampler, struct watched_thread *thread, struct mark until);

/* Whether the thread has slept ever since it was last seen asleep. If so, there is nothing to look at. */
bool look_still_asleep(const struct watched_thread *thread);

/* Credits the due to the sleep that the thread is still in. */
void look_extend_sleep(struct sampler *sampler, struct watched_thread *thread, struct due due);

/* Sets the state of its sleep by the letter that /proc has for it. */
void look_take_state(struct watched_thread *thread, char letter);
