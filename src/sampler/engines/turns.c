#include "sampler/engines/turns.h"

#include <sys/param.h>

#include "base/clock.h"

/* The kernel sets an overdue timer to 10 microseconds at most, and a virtual machine delivers it later. */
#define START_NS (25 * NS_PER_US)

/* Starts may lack this many samples by chance. More are forgotten, so that they cannot hide overdue ones. */
enum {
    MOST_MISSING = 32
};

void turns_begin(struct turns *turns, uint64_t now_ns)
{
    *turns = (struct turns){.start_end_ns = now_ns + START_NS,
                            .unsampled_ns = turns->unsampled_ns - (turns->is_long ? 0 : turns->present_ns)};
}

static void add(struct turns *turns, int64_t ns)
{
    turns->unsampled_ns += ns;
    turns->present_ns += ns;
}

void turns_run(struct turns *turns, uint64_t since_ns, uint64_t until_ns)
{
    turns->is_long = until_ns >= turns->start_end_ns;
    until_ns = MIN(until_ns, turns->start_end_ns);
    add(turns, (int64_t)(until_ns - MIN(since_ns, until_ns)));
}

bool turns_sample(struct turns *turns, uint64_t now_ns, uint64_t period_ns)
{
    if (now_ns >= turns->start_end_ns)
        return false;
    if (turns->unsampled_ns < 0)
        return true;
    turns->unsampled_ns = MIN(turns->unsampled_ns, (int64_t)(MOST_MISSING * period_ns));
    add(turns, -(int64_t)period_ns);
    return false;
}
