/* A process may have ten thousand threads. Those that sleep long, and in a crowd those that do next to no
 * work, are cold: they are visited in turn, within a fixed share of the sampler's time, and a visit stands
 * for all the ticks since the last. */
#pragma once

#include "sampler/watch.h"

/* Whether there are too many threads to look at every one that wakes. */
static inline bool crowd_is_there(const struct sampler *sampler)
{
    enum {
        MANY_THREADS = 64
    };
    return sampler->hot.count + sampler->cold.count > MANY_THREADS;
}

/* For a place where work can wait. Beside a crowd that stirs, the sampler may take a break there. */
void crowd_give_way(struct sampler *sampler);

/* Makes cold the hot threads that have earned it in the time since the last review. With no time, that is
 * every one that sleeps, and has seldom run in its life. Their accounts are settled. */
void crowd_cool(struct sampler *sampler, uint64_t elapsed_ns);

/* Visits the cold threads whose turn it is. Those that have found work become hot. */
void crowd_visit(struct sampler *sampler, uint64_t elapsed_ns);

/* Visits every one, and closes its account. */
void crowd_finish(struct sampler *sampler);
