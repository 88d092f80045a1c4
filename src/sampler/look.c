#include "sampler/look.h"

#include <sys/param.h>

#include "sampler/crowd.h"
#include "sampler/engines/engine.h"
#include "sampler/ledger.h"
#include "sampler/sleeper.h"

#define LONGEST_NAME_AGE_NS (250 * NS_PER_MS)
#define LONG_HOLD_NS (20 * NS_PER_MS)

/* A name or an executable changes most often just after a thread's start. */
static void keep_named(struct sampler *sampler, struct watched_thread *thread)
{
    const struct identity *identity = &thread->identity;
    uint64_t now_ns = sampler->pace.done.ns,
             age_ns = now_ns - identity->first_seen_ns + identity->prior_age_ns;
    if (now_ns - identity->named_ns <= MIN(age_ns / 2, LONGEST_NAME_AGE_NS))
        return;
    crowd_give_way(sampler);
    ledger_name(sampler, thread);
}

static void mark_ended(struct sampler *sampler, struct watched_thread *thread)
{
    thread->ended = sampler->any_ended = true;
    thread->process->needs_listing = true;
}

static void look_in_vain(struct sampler *sampler, struct watched_thread *thread, enum blind_spot why)
{
    thread->process->stirred = true;
    if (ledger_name(sampler, thread))
        ledger_blind(sampler, thread, why, due_now(sampler, thread));
    else
        mark_ended(sampler, thread);
}

/* Until it gets its turn it stands where it was seen. To stop it again would keep it from ever running. */
static bool is_queued_in_place(struct watched_thread *thread, const struct glance *glance)
{
    struct proc_schedstat after;
    return thread->place != PLACE_UNKNOWN && proc_has_schedstat() &&
           sleeper_is_unmoved(thread, &glance->counts) &&
           proc_reread_schedstat(thread->schedstat_fd, &after) && sleeper_is_unmoved(thread, &after);
}

static void look_at_runnable(struct sampler *sampler, struct watched_thread *thread,
                             const struct glance *glance)
{
    if (is_queued_in_place(thread, glance)) {
        if (thread->place == PLACE_ASLEEP) {
            sleeper_review_owner(sampler, thread, true);
            ledger_credit_woken(sampler, thread, due_now(sampler, thread));
        } else {
            ledger_credit(sampler, thread, STATE_QUEUED, due_now(sampler, thread));
        }
        thread->sleep.since_ns = sampler->pace.done.ns;
        return;
    }
    thread->process->stirred = true;
    thread->place = PLACE_UNKNOWN;
    if (thread->identity.is_io_worker)
        ledger_blind(sampler, thread, BLIND_IO_WORKER, due_now(sampler, thread));
    else if (engine_sample(sampler, thread, &glance->counts))
        return;
    thread->seen = glance->counts;
    ledger_pass(thread, STATE_RUNNING, due_now(sampler, thread));
}

/* A thread that has run while we were held up may be the one that did it, and has left that call by now. */
static void pass_over_hold(struct sampler *sampler, struct watched_thread *thread,
                           const struct proc_schedstat *now)
{
    struct mark from = thread->looked;
    uint64_t unseen_ns =
        MIN(MIN(awake_since_ns(now, &thread->seen), sampler->last_hold_ns), sampler->pace.done.ns - from.ns);
    if (unseen_ns > LONG_HOLD_NS + sampler->pace.slot_ns && thread->engine != &perf_engine &&
        !thread->is_cold)
        ledger_blind(
            sampler, thread, BLIND_UNSAMPLED,
            due_until(thread, (struct mark){from.ns + unseen_ns - sampler->pace.slot_ns, from.ticks}));
}

static void look_through_proc(struct sampler *sampler, struct watched_thread *thread)
{
    struct glance glance;
    sampler->is_calm = false;
    if (!proc_reread_schedstat(thread->schedstat_fd, &glance.counts)) {
        mark_ended(sampler, thread);
        return;
    }
    pass_over_hold(sampler, thread, &glance.counts);
    if (!sleeper_read_call(sampler, thread, &glance.call)) {
        thread->seen = glance.counts;
        look_in_vain(sampler, thread, BLIND_REFUSED);
    } else if (glance.call.running) {
        look_at_runnable(sampler, thread, &glance);
    } else if (glance.call.pc || thread->identity.is_io_worker) {
        sleeper_look(sampler, thread, &glance, engine_register_source(sampler, thread));
    } else {
        look_in_vain(sampler, thread, BLIND_EXITING);
    }
}

void look_at(struct sampler *sampler, struct watched_thread *thread)
{
    if (!thread->engine || !thread->engine->look(sampler, thread))
        look_through_proc(sampler, thread);
    bool has_run = thread->place != PLACE_ASLEEP || thread->sleep.since_ns == sampler->pace.done.ns;
    if (has_run && !thread->ended)
        keep_named(sampler, thread);
}
