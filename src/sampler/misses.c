#include "sampler/misses.h"

#include <sys/param.h>

#include "sampler/ledger.h"

/* The kernel's count is dear to read, so among many threads it is read less often. */
#define COUNT_AGE_NS (20 * NS_PER_MS)
#define COUNT_AGE_NS_PER_THREAD NS_PER_MS

enum {
    MOST_KEPT_TICKS = 16,
    REPEATS_APART = 10,     /* times as long as a read takes, so that setting it back costs a twentieth */
    USER_TICKS_OF_WORK = 3, /* fewer may be the kernel's rounding */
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

static uint64_t user_ticks(const struct watched_thread *thread)
{
    struct proc_stat stat;
    return proc_read_stat(thread->process->pid, thread->tid, &stat) ? stat.user_ticks : 0;
}

void misses_begin_grace(struct watched_thread *thread, const struct proc_schedstat *now, uint64_t length_ns)
{
    thread->misses.grace_until_run_ns = now->run_ns + REPEATS_APART * length_ns;
    thread->misses.grace_user_ticks = user_ticks(thread);
}

bool misses_keep_in_grace(struct sampler *sampler, struct watched_thread *thread,
                          const struct proc_schedstat *now, struct due due)
{
    struct misses *misses = &thread->misses;
    if (now->run_ns >= misses->grace_until_run_ns)
        misses->grace_until_run_ns = 0; /* the next stop is a fair draw for what was kept */
    else if (user_ticks(thread) >= misses->grace_user_ticks + USER_TICKS_OF_WORK)
        misses_end_grace(sampler, thread);
    else
        due_add(&misses->running, due);
    return misses->grace_until_run_ns;
}

static void settle(struct sampler *sampler, struct watched_thread *thread, enum thread_state state,
                   struct due *kept)
{
    struct due due = repay(kept, (struct due){.since_ns = sampler->pace.done.ns});
    if (thread->frames.count)
        ledger_credit(sampler, thread, state, due);
    else
        ledger_blind(sampler, thread, BLIND_UNSEEN, due);
}

void misses_end_grace(struct sampler *sampler, struct watched_thread *thread)
{
    if (thread->misses.grace_until_run_ns)
        settle(sampler, thread, STATE_RUNNING, &thread->misses.running);
    thread->misses.grace_until_run_ns = 0;
}

void misses_settle(struct sampler *sampler, struct watched_thread *thread)
{
    settle(sampler, thread, STATE_RUNNING, &thread->misses.running);
    settle(sampler, thread, thread->place == PLACE_ASLEEP ? thread->sleep_state : STATE_RUNNING,
           &thread->misses.asleep);
    thread->misses.counted_ns = 0;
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
