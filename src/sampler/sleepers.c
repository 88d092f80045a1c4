#include "sampler/sleepers.h"

#include <sys/param.h>

#include "sampler/lateness.h"
#include "sampler/ledger.h"
#include "sampler/look.h"
#include "sampler/misses.h"

#define COOLING_NS (100 * NS_PER_MS)

/* A cold thread's run is sent at about this length, so that it is on the screen in time. */
#define RUN_NS (50 * NS_PER_MS)

/* Reading a process's clock costs a little for each of its threads, so it is read less often for more. */
#define CLOCK_NS_PER_THREAD (10 * NS_PER_US)

/* However few the ticks, there is a visit for each such time. */
#define VISIT_NS (250 * NS_PER_US)

enum {
    VISITS_PER_TICK = 16,
    CROWD = 64, /* of cold threads in one process, for which its clock is cheaper than the visits */
};

void sleepers_cool(struct sampler *sampler, bool all)
{
    size_t kept = 0;
    VEC_EACH (each, &sampler->hot) {
        struct watched_thread *thread = *each;
        thread->is_cold = thread->place == PLACE_ASLEEP && !thread->stop.is_awaited && !thread->ended &&
                          !thread->perf.ring && thread->looked.ns <= sampler->pace.done.ns &&
                          (all || sampler->pace.done.ns - thread->asleep_since_ns > COOLING_NS);
        if (thread->is_cold && all) {
            look_take_state(thread, thread->state_letter);
            thread->sleep_is_settled = true;
        }
        if (thread->is_cold) {
            lateness_settle(sampler, thread);
            misses_settle(sampler, thread);
            close_descriptor(&thread->syscall_fd);
            thread->process->cold_count++;
            thread->process->quiet_from_visit = UINT64_MAX;
            VEC_PUSH(&sampler->cold, thread);
        } else {
            sampler->hot.items[kept++] = thread;
        }
    }
    sampler->hot.count = kept;
}

static uint64_t hot_run_ns(const struct sampler *sampler, const struct watched_process *process)
{
    uint64_t sum_ns = 0;
    struct proc_schedstat schedstat;
    VEC_EACH (thread, &sampler->hot)
        if ((*thread)->process == process && proc_reread_schedstat((*thread)->schedstat_fd, &schedstat))
            sum_ns += schedstat.run_ns;
    return sum_ns;
}

/* The process's clock, less the time of its hot threads, stands still while no cold thread runs. */
static void read_clock(struct sampler *sampler, struct watched_process *process)
{
    uint64_t hot_before_ns = hot_run_ns(sampler, process);
    uint64_t all_ns = clock_read_ns(process->clock);
    uint64_t hot_after_ns = hot_run_ns(sampler, process);
    bool is_unchanged = all_ns && process->cold_run_ns >= all_ns - hot_after_ns &&
                        process->cold_run_ns <= all_ns - hot_before_ns;
    if (!is_unchanged || process->quiet_from_visit == UINT64_MAX) {
        process->cold_run_ns = all_ns - hot_after_ns;
        process->quiet_from_visit = sampler->cold_visits + sampler->cold.count + 1;
    }
    process->next_clock_ns = sampler->tick_ns + process->threads.count * CLOCK_NS_PER_THREAD;
}

static bool has_slept(struct sampler *sampler, const struct watched_thread *thread)
{
    struct watched_process *process = thread->process;
    if (process->cold_count < CROWD)
        return look_still_asleep(thread);
    if (sampler->tick_ns >= process->next_clock_ns)
        read_clock(sampler, process);
    return sampler->cold_visits >= process->quiet_from_visit || look_still_asleep(thread);
}

/* What a visit finds stands for a whole turn of visits, half before it and half after. Were it to stand only
 * for the time before, the work of threads that wake now and then would be overrated. */
static void warm(struct sampler *sampler, struct watched_thread *thread)
{
    struct mark now = sampler->pace.done, last = thread->looked;
    uint64_t half_ticks = now.ticks > last.ticks && now.ns > last.ns ? (now.ticks - last.ticks) / 2 : 0;
    uint64_t half_ns = half_ticks ? (now.ns - last.ns) / (now.ticks - last.ticks) * half_ticks : 0;
    thread->is_cold = false;
    thread->process->cold_count--;
    VEC_PUSH(&sampler->hot, thread);
    ledger_credit(sampler, thread, thread->sleep_state,
                  due_until(thread, (struct mark){last.ns + half_ns, last.ticks + half_ticks}));
    look_at(sampler, thread,
            (struct mark){MIN(now.ns + half_ns, sampler->pace.end_ns), now.ticks + half_ticks});
}

void sleepers_visit(struct sampler *sampler)
{
    thread_list *cold = &sampler->cold;
    size_t visits = MAX((size_t)VISITS_PER_TICK * sampler->pace.stride, sampler->pace.slot_ns / VISIT_NS);
    for (size_t left = MIN(cold->count, visits); left > 0 && cold->count; left--) {
        sampler->cold_visits++;
        sampler->cold_cursor =
            sampler->cold_cursor ? MIN(sampler->cold_cursor, cold->count) - 1 : cold->count - 1;
        struct watched_thread *thread = cold->items[sampler->cold_cursor];
        if (has_slept(sampler, thread)) {
            look_extend_sleep(sampler, thread, due_until(thread, sampler->pace.done));
            if (thread->unsent.weight_ns >= RUN_NS)
                ledger_flush(sampler, thread);
        } else {
            /* The cursor moves down, so the one that fills the gap has had its visit. */
            cold->items[sampler->cold_cursor] = cold->items[--cold->count];
            warm(sampler, thread);
        }
    }
}

void sleepers_finish(struct sampler *sampler)
{
    VEC_EACH (thread, &sampler->cold) {
        ledger_credit(sampler, *thread, (*thread)->sleep_state, due_until(*thread, sampler->pace.done));
        ledger_flush(sampler, *thread);
    }
}
