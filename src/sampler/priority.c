#include "sampler/priority.h"

#include <linux/sched.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/proc.h"

#define SHORTEST_SLICE_NS (100 * NS_PER_US)
#define LONG_SLICE_NS (4 * NS_PER_MS) /* the kernel's usual one is at most 3 ms */

/* The first version of the kernel's struct sched_attr, which glibc declares only from 2.41. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
};

static bool take_slice(uint64_t slice_ns)
{
    struct scheduling wanted = {.size = sizeof wanted,
                                .policy = SCHED_OTHER,
                                .flags = SCHED_FLAG_RESET_ON_FORK,
                                .nice = getpriority(PRIO_PROCESS, 0),
                                .runtime_ns = slice_ns};
    struct scheduling got = {0};
    return syscall(SYS_sched_setattr, 0, &wanted, 0) == 0 &&
           syscall(SYS_sched_getattr, 0, &got, sizeof got, 0) == 0 && got.runtime_ns == wanted.runtime_ns;
}

bool priority_take_turns(void)
{
    return take_slice(SHORTEST_SLICE_NS);
}

bool priority_give_way(void)
{
    return take_slice(LONG_SLICE_NS);
}

bool priority_preempt(void)
{
    const struct sched_param lowest = {.sched_priority = 1};
    return sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &lowest) == 0 || priority_take_turns();
}

void priority_keep_off(pid_t pid)
{
    cpu_set_t ours, theirs;
    if (sched_getaffinity(0, sizeof ours, &ours) != 0 || sched_getaffinity(pid, sizeof theirs, &theirs) != 0)
        return;
    CPU_AND(&theirs, &theirs, &ours);
    CPU_XOR(&ours, &ours, &theirs);
    if (CPU_COUNT(&ours))
        sched_setaffinity(0, sizeof ours, &ours);
}

int priority_own_processor(void)
{
    unsigned processor = 0;
    getcpu(&processor, NULL);
    return (int)processor;
}

void priority_step_aside(pid_t pid, pid_t tid)
{
    struct proc_stat stat;
    cpu_set_t allowed;
    if (!proc_read_stat(pid, tid, &stat) || stat.processor != priority_own_processor() ||
        sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    cpu_set_t others = allowed;
    CPU_CLR((size_t)stat.processor, &others);
    if (CPU_COUNT(&others) && sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

unsigned priority_processors(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? (unsigned)CPU_COUNT(&set) : 1;
}
