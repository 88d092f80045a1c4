#include "sampler/misses.h"

#include <sys/param.h>

#include "sampler/ledger.h"

/* The kernel's count is dear to read, so among many threads it is read less often. */
#define COUNT_AGE_NS (20 * NS_PER_MS)
#define COUNT_AGE_NS_PER_THREAD NS_PER_MS

enum {
    MOST_KEPT_TICKS = 16
};

bool misses_keep_running(struct watched_thread *thread, struct due due)
{
    if (thread->misses.running.ticks >= MOST_KEPT_TICKS)
        return false;
    due_add(&thread->misses.running, due);
    return true;
}

static bool is_kept_sleep(const struct watched_thread *thread)
{
    return thread->call.pc == thread->misses.pc && thread->call.sp == thread->misses.sp;
}

bool misses_keep_asleep(struct watched_thread *thread, struct due due)
{
    struct misses *misses = &thread->misses;
    if (misses->asleep.weight_ns && (misses->asleep.ticks >= MOST_KEPT_TICKS || !is_kept_sleep(thread)))
        return false;
    misses->pc = thread->call.pc;
    misses->sp = thread->call.sp;
    due_add(&misses->asleep, due);
    return true;
}

static struct due repay(struct due *kept, struct due due)
{
    due = (struct due){due.since_ns - MIN(due.since_ns, kept->weight_ns), due.weight_ns + kept->weight_ns,
                       due.ticks + kept->ticks};
    *kept = (struct due){0};
    return due;
}

struct due misses_repay_running(struct watched_thread *thread, struct due due)
{
    return repay(&thread->misses.running, due);
}

struct due misses_repay_asleep(struct watched_thread *thread, struct due due)
{
    return is_kept_sleep(thread) ? repay(&thread->misses.asleep, due) : due;
}

void misses_settle(struct sampler *sampler, struct watched_thread *thread)
{
    struct due due = repay(&thread->misses.running,
                           repay(&thread->misses.asleep, (struct due){.since_ns = sampler->pace.done.ns}));
    ledger_credit(sampler, thread, thread->place == PLACE_ASLEEP ? thread->sleep_state : STATE_RUNNING, due);
}

uint32_t misses_count_waits(const struct sampler *sampler, struct watched_thread *thread)
{
    struct misses *misses = &thread->misses;
    struct proc_status status;
    if (sampler->tick_ns - misses->counted_ns <
            MAX(COUNT_AGE_NS, sampler->hot.count * COUNT_AGE_NS_PER_THREAD) ||
        !proc_read_status(thread->tid, &status))
        return 0;
    uint64_t missed = misses->counted_ns ? status.sleeps - MIN(misses->known_sleeps, status.sleeps) : 0;
    misses->known_sleeps = status.sleeps;
    misses->counted_ns = sampler->tick_ns;
    return (uint32_t)MIN(missed, UINT32_MAX / 2);
}
