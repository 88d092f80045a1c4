#include "sampler/quota.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/cgroup.h"

/* Parts of the quota, for steady use and for a burst. The kernel hands it to processors in slices, so some of
 * it may be out of reach. */
enum {
    STEADY_PART = 2,
    BURST_PART = 4
};

struct quota quota_find(void)
{
    struct cpu_limit limit = cgroup_cpu_limit(getpid());
    return (struct quota){.ns = limit.quota_ns, .period_ns = limit.period_ns};
}

uint64_t quota_share(const struct quota *quota)
{
    return quota->period_ns ? 1000 * quota->ns / quota->period_ns : UINT64_MAX;
}

bool quota_has_room(struct quota *quota, uint64_t used_ns, uint64_t now_ns)
{
    uint64_t elapsed_ns = MIN(now_ns - quota->read_ns, NS_PER_S);
    int64_t earned_ns = (int64_t)(elapsed_ns * quota_share(quota) / 1000 / STEADY_PART);
    int64_t left_ns = quota->left_ns + earned_ns - (int64_t)(used_ns - MIN(quota->used_ns, used_ns));
    quota->left_ns = MIN(MAX(left_ns, -(int64_t)quota->ns / STEADY_PART), (int64_t)quota->ns / BURST_PART);
    quota->used_ns = used_ns;
    quota->read_ns = now_ns;
    return quota->left_ns > 0;
}
