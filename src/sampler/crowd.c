#include "sampler/crowd.h"

#include <sys/param.h>

#include "sampler/engines/engine.h"
#include "sampler/ledger.h"
#include "sampler/look.h"
#include "sampler/sleeper.h"
#include "target/tracee.h"

#define COOLING_NS (100 * NS_PER_MS)

/* A cold thread's sleep is sent at about this length, so that it is on the screen in time. */
#define RUN_NS (50 * NS_PER_MS)

/* A thread that has run for this long since its last visit gets the next one out of turn. */
#define SCOUTED_WORK_NS (5 * NS_PER_MS)

#define WORK_MEMORY_NS (500 * NS_PER_MS)
#define MOST_OVERRUN_NS (250 * NS_PER_US)

/* A thread that wakes on the sampler's processor has to wait for it, so visits to a crowd in which some have
 * woken are made in short spells. Threads that were once delayed together wake together ever after. While the
 * sampler gives way, all of its work is cut into spells, and a break is long enough for such a bunch to pass,
 * so that it seldom meets two. */
#define SPELL_NS (50 * NS_PER_US)
#define BREAK_NS (30 * NS_PER_US)
#define SHORT_SPELL_NS (25 * NS_PER_US)
#define LONG_BREAK_NS (200 * NS_PER_US)

enum {
    USUAL_VISITING = 20, /* thousandths of the time */
    LEFT_TO_TICKS = 40,
    VISITING_PER_WORK = 8,
    BUSY_PAST_PART = 20, /* of its life, that a thread has run */
    SCOUTED_PER_VISIT = 8,
    STIRRING_HZ = 500,
    FEW_HOT = 8,
    NO_WORK = 20, /* thousandths of a processor */
};

static uint64_t working_clock_ns(const struct sampler *sampler)
{
    return clock_now_ns() - sampler->breaks_ns;
}

/* Takes a break and begins another spell, if the present one is over. */
static void end_spell(struct sampler *sampler)
{
    uint64_t now_ns = clock_now_ns(), until_ns = now_ns + (sampler->gives_way ? LONG_BREAK_NS : BREAK_NS);
    if (now_ns - MAX(sampler->spell_ns, sampler->tick_ns) <= (sampler->gives_way ? SHORT_SPELL_NS : SPELL_NS))
        return;
    uint64_t earlier_ns = sampler->breaks_ns; /* dealing with a stop may take a break within this one */
    while ((sampler->spell_ns = clock_now_ns()) < until_ns) {
        tracee_await(until_ns);
        if (sampler->traced_count)
            stops_collect(sampler);
    }
    sampler->breaks_ns = earlier_ns + (sampler->spell_ns - now_ns);
}

/* A stop cannot be dealt with in the middle of other work, and a break for each of many threads would fill
 * the tick. */
void crowd_give_way(struct sampler *sampler)
{
    if (sampler->gives_way && !sampler->traced_count && sampler->hot.count <= FEW_HOT)
        end_spell(sampler);
}

/* Only a few threads can have had so much of a processor. */
static bool has_busy_past(const struct watched_thread *thread)
{
    return thread->seen.run_ns * BUSY_PAST_PART > proc_age_ns(thread->identity.start_ticks);
}

static bool may_cool(const struct sampler *sampler, const struct watched_thread *thread, uint64_t elapsed_ns)
{
    if (thread->place != PLACE_ASLEEP || thread->ended || thread->engine ||
        (elapsed_ns && tally_is_busy(thread, elapsed_ns)))
        return false;
    return (elapsed_ns && sampler->pace.done.ns - thread->sleep.since_ns > COOLING_NS) ||
           (crowd_is_there(sampler) && !has_busy_past(thread));
}

void crowd_cool(struct sampler *sampler, uint64_t elapsed_ns)
{
    /* The threads that were visited speak for all. */
    uint64_t covered_ns = sampler->cold_visited_ns / MAX(sampler->cold.count, 1);
    sampler->crowd_stirs = crowd_is_there(sampler) &&
                           sampler->cold_turns * NS_PER_S > STIRRING_HZ * covered_ns &&
                           sampler->cold_work_ns < WORK_MEMORY_NS * NO_WORK / 1000;
    sampler->cold_turns = sampler->cold_visited_ns = 0;
    VEC_EACH (thread, &sampler->hot)
        (*thread)->is_cold = may_cool(sampler, *thread, elapsed_ns);
    size_t kept = 0;
    VEC_EACH (each, &sampler->hot) {
        struct watched_thread *thread = *each;
        if (!elapsed_ns && thread->place == PLACE_ASLEEP)
            sleeper_take_state(thread);
        if (!thread->is_cold) {
            sampler->hot.items[kept++] = thread;
            continue;
        }
        close_descriptor(&thread->syscall_fd);
        thread->visited = thread->looked;
        VEC_PUSH(&sampler->cold, thread);
    }
    sampler->hot.count = kept;
}

/* What a visit finds stands for half of the time since the last one, and half of that until the next. */
static void credit_last_sleep(struct sampler *sampler, struct watched_thread *thread, struct mark last)
{
    struct mark now = sampler->pace.done;
    uint64_t half_ticks = (now.ticks - last.ticks) / 2;
    uint64_t half_ns = half_ticks ? (now.ns - last.ns) / (now.ticks - last.ticks) * half_ticks : 0;
    if (thread->place == PLACE_ASLEEP)
        ledger_credit(sampler, thread, thread->sleep.state,
                      due_until(thread, (struct mark){last.ns + half_ns, last.ticks + half_ticks}));
}

static bool has_set_to_work(const struct watched_thread *thread, const struct proc_schedstat *now)
{
    return now->run_ns > thread->seen.run_ns + SCOUTED_WORK_NS;
}

/* One look must not stand for all the work that has been missed. That is left to the many looks which the
 * thread gets from now on, and the last sleep has the other time for the present. */
static void pass_over_work(struct sampler *sampler, struct watched_thread *thread, uint64_t run_ns)
{
    struct mark now = sampler->pace.done;
    uint64_t unknown_ns = now.ns - MAX(thread->scouted_ns, thread->looked.ns);
    struct due gap =
        due_until(thread, (struct mark){now.ns - MIN(sampler->pace.tick_ns, now.ns), now.ticks - 1});
    struct due slept = due_take(
        &gap, (gap.weight_ns - MIN(run_ns, gap.weight_ns)) * gap.ticks / MAX(gap.weight_ns, 1), gap.ticks);
    if (thread->place == PLACE_ASLEEP)
        ledger_credit(sampler, thread, thread->sleep.state, slept);
    account_miss(&thread->books.account, run_ns, unknown_ns - MIN(run_ns, unknown_ns));
}

/* Returns whether it stays cold. */
static bool visit(struct sampler *sampler, struct watched_thread *thread)
{
    struct proc_schedstat now;
    struct mark last = thread->visited;
    thread->visited = sampler->pace.done;
    sampler->cold_visited_ns += thread->visited.ns - last.ns;
    bool is_read = proc_reread_schedstat(thread->schedstat_fd, &now);
    if (thread->place == PLACE_ASLEEP && is_read && sleeper_is_unmoved(thread, &now)) {
        if (sampler->is_ticking && sampler->pace.done.ns - thread->looked.ns < RUN_NS)
            return true;
        sleeper_extend(sampler, thread, due_now(sampler, thread));
    } else {
        thread->tally = (struct thread_tally){.before = thread->seen};
        bool was_watched = sampler->is_ticking && thread->books.gaps == sampler->gaps;
        if (is_read && was_watched && has_set_to_work(thread, &now) &&
            is_busy_part(now.run_ns - thread->seen.run_ns, sampler->pace.done.ns - last.ns))
            pass_over_work(sampler, thread, now.run_ns - thread->seen.run_ns);
        else
            credit_last_sleep(sampler, thread, last);
        sleeper_open_call(thread); /* which takes a spell by itself */
        crowd_give_way(sampler);
        look_at(sampler, thread);
        sampler->cold_turns += thread->seen.turns - thread->tally.before.turns;
        if (tally_has_worked(thread))
            sampler->cold_work_ns += thread->seen.run_ns - thread->tally.before.run_ns;
        engine_offer(sampler, thread, sampler->pace.done.ns - last.ns);
        if (thread->ended || thread->engine || !crowd_is_there(sampler) ||
            tally_is_busy(thread, sampler->pace.done.ns - last.ns))
            return false;
    }
    ledger_settle(sampler, thread, !sampler->is_ticking);
    return true;
}

static void visit_at(struct sampler *sampler, size_t index)
{
    thread_list *cold = &sampler->cold;
    struct watched_thread *thread = cold->items[index];
    if (visit(sampler, thread))
        return;
    /* The cursor moves down, so the one that fills the gap has had its visit. */
    cold->items[index] = cold->items[--cold->count];
    thread->is_cold = false;
    VEC_PUSH(&sampler->hot, thread);
}

/* A visit to a thread that has woken is dear, so a round of a large pool takes seconds. Its counts alone are
 * read in a much faster round, to find a thread that has begun to work. */
static void scout(struct sampler *sampler)
{
    for (size_t i = 0; i < SCOUTED_PER_VISIT && sampler->cold.count; i++) {
        size_t index = sampler->scout_cursor++ % sampler->cold.count;
        struct watched_thread *thread = sampler->cold.items[index];
        struct proc_schedstat now;
        if (proc_reread_schedstat(thread->schedstat_fd, &now) && has_set_to_work(thread, &now))
            visit_at(sampler, index);
        else
            thread->scouted_ns = sampler->pace.done.ns;
    }
}

static void visit_next(struct sampler *sampler)
{
    size_t count = sampler->cold.count;
    sampler->cold_cursor = (sampler->cold_cursor ? MIN(sampler->cold_cursor, count) : count) - 1;
    visit_at(sampler, sampler->cold_cursor);
}

/* Makes at most one round. Returns the time that it took, breaks aside. */
static uint64_t visit_for(struct sampler *sampler, uint64_t most_ns)
{
    uint64_t spent_ns = 0, began_ns = working_clock_ns(sampler);
    for (size_t left = sampler->cold.count; left > 0 && sampler->cold.count && spent_ns < most_ns; left--) {
        uint64_t turns = sampler->cold_turns;
        if (turns || sampler->gives_way)
            end_spell(sampler);
        visit_next(sampler);
        if (sampler->cold_turns != turns && sampler->is_ticking && crowd_is_there(sampler)) {
            crowd_give_way(sampler);
            scout(sampler);
        }
        spent_ns = working_clock_ns(sampler) - began_ns;
    }
    return spent_ns;
}

/* Visits are the only way to meet a crowd's work, but they delay its wake-ups. So they take time in
 * proportion to the work that they have lately found, up to what ticks leave of the sampler's budget. */
static uint64_t time_for_visits(struct sampler *sampler, uint64_t elapsed_ns)
{
    uint64_t work_ns = sampler->cold_work_ns / (1 + WORK_MEMORY_NS / MAX(elapsed_ns, 1));
    sampler->cold_work_ns -= work_ns;
    uint64_t budget = sampler->pace.own_budget, least = MIN(USUAL_VISITING, budget);
    uint64_t most = crowd_is_there(sampler) ? MAX(budget, least + LEFT_TO_TICKS) - LEFT_TO_TICKS : least;
    return MIN(MAX(work_ns * VISITING_PER_WORK, elapsed_ns * least / 1000), elapsed_ns * most / 1000);
}

void crowd_visit(struct sampler *sampler, uint64_t elapsed_ns)
{
    int64_t *allowance_ns = &sampler->visit_allowance_ns;
    *allowance_ns = MIN(*allowance_ns, 0) + (int64_t)time_for_visits(sampler, elapsed_ns);
    if (!sampler->cold.count || *allowance_ns <= 0)
        return;
    bool was_calm = sampler->is_calm;
    uint64_t spent_ns = visit_for(sampler, (uint64_t)*allowance_ns);
    sampler->is_calm = was_calm;
    sampler->visiting_ns += spent_ns;
    /* One slow visit, as at the first meeting with a library, must not put off the others for long. */
    *allowance_ns = MAX(*allowance_ns - (int64_t)spent_ns, -(int64_t)MOST_OVERRUN_NS);
}

void crowd_finish(struct sampler *sampler)
{
    sampler->cold_cursor = 0;
    visit_for(sampler, UINT64_MAX);
}
