/* When the ticks fall, and how often.
 *
 * Time is cut into slots, and each has one tick at a random moment within it, weighing as much as the slot.
 * So no rhythm of the target can lock onto the ticks, and the weights add up to the time exactly. The length
 * of a slot is settled before its tick, so that a change of rate favours no line. Times here are the
 * profile's: they leave out pauses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/random.h"

/* How far the ticks have got. Between two of these lie a weight and a count of samples. */
struct mark {
    uint64_t ns, ticks;
};

/* While nothing happens but that perf samples running threads, a look stands for this many ticks. */
enum {
    CALM_STRIDE = 6
};

struct pace {
    struct random random;
    uint64_t end_ns; /* UINT64_MAX if there is none */
    uint64_t period_ns;
    bool adapts;
    uint64_t young_since_ns; /* UINT64_MAX if no target is young */
    uint64_t calm_since_ns;
    uint64_t own_budget;   /* what the sampler may take, in thousandths of a processor */
    uint64_t tick_budget;  /* the part of that for its ticks */
    uint64_t needed_ns[2]; /* the periods that the last costs called for */
    uint64_t last_cost_ns; /* of a tick */
    uint64_t overdraft_ns; /* of the ticks' costs beyond their budget */

    struct mark done;      /* the end of the last tick's slot */
    uint64_t done_slot_ns; /* the length of that, and of each that it missed */
    uint64_t tick_ns;      /* the time that one tick stands for at present */
    uint64_t slot_ns;      /* the length of the next one */
    unsigned stride;       /* how many ticks it stands for */
    uint64_t due_ns;       /* the moment of its tick */
};

/* What the ticks of a short stretch of time have cost. */
struct pace_costs {
    uint64_t ticks;
    uint64_t lost_ns;                     /* by the worst-hit thread */
    uint64_t own_ns;                      /* the sampler's time on a processor */
    uint64_t fixed_lost_ns, fixed_own_ns; /* more of each, which a lower rate would not save */
    uint64_t quota_share;                 /* see quota.h */
    unsigned processors;
    bool crowd_stirs;        /* many threads wake, and each stop delays some of them too */
    uint64_t runnable_ticks; /* of all threads, running or queued */
    uint64_t faults_lost_ns; /* to the watch of its page faults, for which the ticks make room */
};

/* A frequency of 0 adapts to the costs; a duration of 0 has no end. */
struct pace pace_make(double frequency_hz, uint64_t duration_ns, uint64_t seed);

/* Sets a first rate that so many threads, which are all awake, can bear. */
void pace_expect(struct pace *pace, size_t threads, const struct pace_costs *costs);

/* A target has just been started. Unless the rate is fixed, ticks come faster for a while. */
void pace_rejuvenate(struct pace *pace);

/* Takes the tick that was due. If it is late, it stands for the slots that were missed too, and returns their
 * time. */
uint64_t pace_tick(struct pace *pace, uint64_t now_ns);

/* That tick took so much of a processor. Ticks grow dearer as a crowd's threads are found awake, faster than
 * reviews come, so the rate falls as soon as they have overdrawn the budget, unless the target is young. */
void pace_charge(struct pace *pace, uint64_t cost_ns);

/* Plans the next tick. The last was `calm` if it found nothing that perf's samples do not tell. */
void pace_plan(struct pace *pace, bool calm);

/* Our time on a processor is a loss to the target only if it could have used that processor. */
bool pace_fills_processors(const struct pace_costs *costs);

/* What the target has lost in that stretch: to being sampled, or to our use of processors that it wanted. */
uint64_t pace_loss_ns(const struct pace_costs *costs);

void pace_adapt(struct pace *pace, const struct pace_costs *costs);
