#include "sampler/options.h"

#include <errno.h>

#include "base/thread.h"
#include "sampler/engines/perf_ring.h"
#include "sampler/priority.h"

const char *engine_name(enum engine engine)
{
    static const char *const names[ENGINE_COUNT] = {"auto", "perf", "ptrace"};
    return names[engine];
}

int engine_perf_refusal(void)
{
    struct perf_ring *ring = perf_ring_open_idle();
    int refusal = ring ? 0 : errno;
    perf_ring_close(ring);
    return refusal;
}

static void *try_to_preempt(void *result)
{
    *(bool *)result = priority_preempt();
    return NULL;
}

bool engine_can_preempt(void)
{
    bool can = false;
    pthread_join(thread_start("tprof probe", try_to_preempt, &can), NULL);
    return can;
}
