#include "sampler/pace.h"

#include <sys/param.h>

#include "base/clock.h"

#define USUAL_PERIOD_NS NS_PER_MS
#define LONGEST_PERIOD_NS NS_PER_S

/* About what a look at a thread that is awake takes. */
#define LOOK_NS (20 * NS_PER_US)

/* Enough for the first meeting with a program's libraries. */
#define MOST_OVERDRAFT_NS (5 * NS_PER_MS)

#define CALM_NS (100 * NS_PER_MS)

/* A young target's period grows with its age, from a quarter of the usual one to all of it. */
#define YOUTH_NS (400 * NS_PER_MS)
enum {
    YOUTH_SPEEDUP = 4
};

/* At one review. The fewer the ticks, the less their costs can be trusted. */
enum {
    MOST_SLOWDOWN = 3
};

/* What sampling may take, in thousandths: of one thread's time, leaving room under 5% for what cannot be
 * measured; of each processor, which a busy target could have used; of one that it leaves idle; and of one at
 * most. */
enum {
    THREAD_BUDGET = 45,
    PROCESSOR_BUDGET = 30,
    SPARE_BUDGET = 150,
    OWN_BUDGET = 250,
    QUOTA_PART = 4, /* of a CPU quota; the other threads of tprof need some too */
};

static bool is_young(const struct pace *pace)
{
    return pace->young_since_ns <= pace->done.ns && pace->done.ns - pace->young_since_ns < YOUTH_NS;
}

static void plan_slot(struct pace *pace)
{
    pace->slot_ns = pace->period_ns;
    if (is_young(pace)) {
        uint64_t age_ns = MAX(pace->done.ns - pace->young_since_ns, YOUTH_NS / YOUTH_SPEEDUP);
        pace->slot_ns = pace->period_ns * age_ns / YOUTH_NS / NS_PER_US * NS_PER_US;
    }
    pace->tick_ns = pace->slot_ns;
    uint64_t left_ns = pace->end_ns - pace->done.ns;
    bool is_calm = pace->done.ns - pace->calm_since_ns >= CALM_NS && left_ns >= pace->slot_ns * CALM_STRIDE;
    pace->stride = is_calm ? CALM_STRIDE : 1;
    pace->slot_ns = MIN(pace->slot_ns * pace->stride, left_ns);
    pace->due_ns = pace->done.ns + random_below(&pace->random, pace->slot_ns);
}

struct pace pace_make(double frequency_hz, uint64_t duration_ns, uint64_t seed)
{
    struct pace pace = {
        .random = {seed},
        .end_ns = duration_ns ? duration_ns : UINT64_MAX,
        .period_ns = frequency_hz > 0 ? (uint64_t)((double)NS_PER_S / frequency_hz) : USUAL_PERIOD_NS,
        .adapts = frequency_hz <= 0,
        .young_since_ns = UINT64_MAX,
    };
    plan_slot(&pace);
    return pace;
}

void pace_rejuvenate(struct pace *pace)
{
    if (pace->adapts)
        pace->young_since_ns = pace->done.ns;
    pace_plan(pace, false);
}

uint64_t pace_tick(struct pace *pace, uint64_t now_ns)
{
    uint64_t end_ns = pace->done.ns + pace->slot_ns, missed_ns = 0;
    if (now_ns > end_ns && pace->slot_ns)
        missed_ns = MIN((now_ns - end_ns) / pace->slot_ns * pace->slot_ns, pace->end_ns - end_ns);
    pace->done_slot_ns = pace->slot_ns;
    pace->done = (struct mark){end_ns + missed_ns, pace->done.ticks + pace->stride};
    return missed_ns;
}

void pace_plan(struct pace *pace, bool calm)
{
    if (!calm)
        pace->calm_since_ns = pace->done.ns;
    plan_slot(pace);
}

bool pace_fills_processors(const struct pace_costs *costs)
{
    return 4 * costs->runnable_ticks >= (4 * costs->processors - 3) * costs->ticks;
}

uint64_t pace_loss_ns(const struct pace_costs *costs)
{
    uint64_t taken_ns =
        pace_fills_processors(costs) ? (costs->own_ns + costs->fixed_own_ns) / costs->processors : 0;
    return MAX(costs->lost_ns + costs->fixed_lost_ns + costs->faults_lost_ns, taken_ns);
}

static uint64_t own_budget(const struct pace_costs *costs)
{
    bool has_spare = costs->processors > 1 && !pace_fills_processors(costs);
    uint64_t budget = (uint64_t)PROCESSOR_BUDGET * MAX(costs->processors, 1);
    budget = MIN(has_spare ? MAX(budget, SPARE_BUDGET) : budget, OWN_BUDGET);
    return costs->quota_share ? MIN(budget, MAX(costs->quota_share / QUOTA_PART, 1)) : budget;
}

/* Where the target wants every processor, it loses all that we take. So what a lower rate would not save is
 * taken off the ticks' budget, by up to a third. */
static void set_budgets(struct pace *pace, const struct pace_costs *costs)
{
    uint64_t fixed = costs->fixed_own_ns * 1000 / (MAX(costs->ticks, 1) * pace->period_ns);
    pace->own_budget = own_budget(costs);
    uint64_t taken = pace_fills_processors(costs) ? MIN(fixed, pace->own_budget / 3) : 0;
    pace->tick_budget = MAX(pace->own_budget - taken, 1);
}

static void set_period(struct pace *pace, uint64_t period_ns)
{
    /* Few distinct weights keep recordings small. */
    pace->period_ns = MIN(MAX(roundup(period_ns, USUAL_PERIOD_NS / 20), USUAL_PERIOD_NS), LONGEST_PERIOD_NS);
}

void pace_expect(struct pace *pace, size_t threads, const struct pace_costs *costs)
{
    set_budgets(pace, costs);
    if (!pace->adapts || pace->done.ticks)
        return;
    pace->needed_ns[0] = pace->needed_ns[1] = threads * LOOK_NS * 1000 / pace->tick_budget;
    set_period(pace, pace->needed_ns[0]);
    plan_slot(pace);
}

void pace_charge(struct pace *pace, uint64_t cost_ns)
{
    /* The cheaper of two, so that one hiccup changes nothing. */
    uint64_t usual_ns = MIN(cost_ns, pace->last_cost_ns),
             earned_ns = pace->slot_ns * pace->tick_budget / 1000;
    pace->last_cost_ns = cost_ns;
    pace->overdraft_ns = MIN(MAX(pace->overdraft_ns + usual_ns, earned_ns) - earned_ns, MOST_OVERDRAFT_NS);
    if (!pace->adapts || is_young(pace) || pace->overdraft_ns < MOST_OVERDRAFT_NS)
        return;
    pace->needed_ns[0] = pace->needed_ns[1] = MAX(usual_ns * 1000 / pace->tick_budget, pace->period_ns);
    set_period(pace, pace->needed_ns[0]);
}

void pace_adapt(struct pace *pace, const struct pace_costs *costs)
{
    set_budgets(pace, costs);
    if (!pace->adapts || !costs->ticks)
        return;
    uint64_t for_faults = costs->faults_lost_ns * 1000 / (costs->ticks * pace->period_ns);
    uint64_t thread_budget = THREAD_BUDGET - MIN(for_faults, THREAD_BUDGET * 19 / 20);
    thread_budget = costs->crowd_stirs ? (thread_budget + 1) / 2 : thread_budget;
    uint64_t needed_ns =
        MAX(costs->lost_ns * 1000 / thread_budget, costs->own_ns * 1000 / pace->tick_budget) / costs->ticks;

    /* The middle of three, so that one hiccup, such as the first meeting with a library, changes nothing. */
    uint64_t low_ns = MIN(pace->needed_ns[0], pace->needed_ns[1]);
    uint64_t high_ns = MAX(pace->needed_ns[0], pace->needed_ns[1]);
    uint64_t middle_ns = MIN(MAX(needed_ns, low_ns), high_ns);
    pace->needed_ns[1] = pace->needed_ns[0];
    pace->needed_ns[0] = needed_ns;

    set_period(pace, MIN(middle_ns, pace->period_ns * MOST_SLOWDOWN));
}
