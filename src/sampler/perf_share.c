#include "sampler/perf_share.h"

#include <sched.h>
#include <sys/param.h>

#include "sampler/capture.h"
#include "sampler/lateness.h"
#include "sampler/ledger.h"
#include "sampler/misses.h"
#include "target/long_io.h"

/* What an event costs its thread, as measured in a virtual machine, where it costs most. */
#define SAMPLE_COST_NS (9 * NS_PER_US)
#define SWITCH_COST_NS (3 * NS_PER_US)

#define LONGEST_IO_AGE_NS (250 * NS_PER_MS)

enum {
    SLACK_TICKS = 4,      /* that may stay owed, so that most samples weigh one tick */
    MOST_OWED_TICKS = 32, /* beyond this the event has died, as it does at some execs */
    LEAST_STACK = 4096,
    UNKNOWN_STACK = 16 << 10,
    /* Above this many switches a second an event costs more than stops do. */
    MOST_SWITCH_HZ = 4000,
    /* For a thread that runs on fewer ticks than one in so many, stops cost next to nothing. */
    RARELY = 20,
};

static void pay(struct sampler *sampler, struct watched_thread *thread, uint32_t ticks)
{
    sampler->progress.perf_ticks += ticks;
    struct due paid = due_take(&thread->perf.owed, ticks);
    paid.since_ns = MIN(paid.since_ns, sampler->pace.done.ns - paid.weight_ns);
    ledger_credit(sampler, thread, STATE_RUNNING, paid);
    ledger_credit(sampler, thread, STATE_QUEUED, due_take(&thread->perf.queued, UINT32_MAX));
}

/* False if the copy was too short. */
static bool take_sample(struct sampler *sampler, struct watched_thread *thread,
                        const struct perf_record *record)
{
    struct perf_share *perf = &thread->perf;
    struct capture capture = {.registers = record->registers, .copy = record->copy};
    thread->tally.lost_ns += SAMPLE_COST_NS;
    if (!perf->owed.ticks && !perf->queued.ticks)
        return true;
    capture_unwind(sampler, thread, &capture, false);
    if (capture.unwound.end == UNWIND_NEEDS_STACK)
        return false;
    capture_keep(sampler, thread, &capture, false);
    perf->last_frames.count = 0;
    VEC_APPEND(&perf->last_frames, thread->frames.items, thread->frames.count);
    perf->last_cut = thread->cut;
    perf->owed.since_ns = record->time_ns - MIN(record->time_ns, sampler->origin_ns);
    uint32_t slack = SLACK_TICKS + 2 * (sampler->pace.stride - 1);
    pay(sampler, thread,
        perf->owed.ticks > slack ? 2 + (perf->owed.ticks - slack) / SLACK_TICKS : MIN(perf->owed.ticks, 1));
    return true;
}

/* Closes the ring, and leaves what is owed to the thread's next look. */
static void hand_back(struct watched_thread *thread)
{
    struct perf_share *perf = &thread->perf;
    due_give_back(thread, perf->owed);
    due_give_back(thread, perf->queued);
    perf_ring_close(perf->ring);
    VEC_FREE(&perf->last_frames);
    *perf = (struct perf_share){.refused = perf->refused};
}

static bool drain(struct sampler *sampler, struct watched_thread *thread)
{
    struct perf_share *perf = &thread->perf;
    struct perf_record record;
    while (perf_ring_next(perf->ring, &record)) {
        if (record.kind == PERF_SAMPLED) {
            if (!take_sample(sampler, thread, &record))
                return false;
            continue;
        }
        sampler->is_calm &= record.kind != PERF_SWITCHED_OUT;
        perf->on_processor = record.kind == PERF_SWITCHED_IN;
        perf->preempted_ns = record.kind == PERF_PREEMPTED ? record.time_ns : 0;
        perf->processor = record.processor;
        thread->tally.switches += perf->on_processor;
        thread->tally.lost_ns += perf->on_processor ? SWITCH_COST_NS : 0;
    }
    return perf->owed.ticks <= MOST_OWED_TICKS;
}

bool perf_share_look(struct sampler *sampler, struct watched_thread *thread, struct due due)
{
    struct perf_share *perf = &thread->perf;
    if (!perf->ring)
        return false;
    if (!drain(sampler, thread)) {
        /* A stop reads the whole stack, and learns how much the next ring must copy. */
        thread->extent.hold_for = MAX(thread->extent.hold_for, 1);
        thread->extent.deepest = MAX(thread->extent.deepest, perf->stack_size);
        hand_back(thread);
        return false;
    }
    /* If it was preempted on our processor after this tick fell due, that was by us. */
    if (!perf->on_processor &&
        (perf->preempted_ns < sampler->planned_ns || perf->processor != sched_getcpu()))
        return false;
    due_add(&perf->owed, misses_repay_running(thread, lateness_repay(thread, due)));
    thread->tally.running_ticks += due.ticks;
    return true;
}

void perf_share_close(struct sampler *sampler, struct watched_thread *thread)
{
    struct perf_share *perf = &thread->perf;
    if (!perf->ring)
        return;
    bool owes = drain(sampler, thread) && (perf->owed.ticks || perf->queued.ticks);
    if (owes && perf->last_frames.count) {
        ledger_stack(sampler, thread, perf->last_frames.items, perf->last_frames.count, perf->last_cut);
        pay(sampler, thread, perf->owed.ticks);
    } else if (owes && thread->does_long_io) {
        /* It has not run for one period of perf's, so it moves little. */
        due_add(&perf->owed, due_take(&perf->queued, UINT32_MAX));
        ledger_blind(sampler, thread, BLIND_SPARED, due_take(&perf->owed, UINT32_MAX));
        thread->does_long_io = false;
    }
    hand_back(thread);
}

/* perf's period is not jittered. Moving it a few percent to either side at each review sweeps its samples
 * across any rhythm of the target. */
static uint64_t next_period_ns(struct sampler *sampler)
{
    double shift = 0.015 + 0.025 * random_fraction(&sampler->random);
    return (uint64_t)((double)sampler->pace.slot_ns / sampler->pace.stride *
                      (random_next(&sampler->random) & 1 ? 1 + shift : 1 - shift));
}

static void open_ring(struct sampler *sampler, struct watched_thread *thread, size_t depth)
{
    struct perf_share *perf = &thread->perf;
    size_t words = (depth * 5 / 4 + LEAST_STACK / 4) / sizeof(uint64_t);
    perf->stack_size = (uint32_t)MIN(MAX(words * sizeof(uint64_t), LEAST_STACK), PERF_MAX_STACK);
    perf->ring = perf_ring_open(thread->tid, next_period_ns(sampler), perf->stack_size);
    perf->refused = !perf->ring;
}

static bool suits(const struct sampler *sampler, const struct watched_thread *thread, uint64_t ticks,
                  uint64_t elapsed_ns)
{
    const struct tally *tally = &thread->tally;
    if (thread->does_long_io && thread->perf.ring)
        return true;
    if (thread->extent.hold_for || thread->extent.deepest > PERF_MAX_STACK * 7 / 8 || thread->perf.refused)
        return false;
    if (sampler->setup.options.engine == ENGINE_PERF)
        return thread->perf.ring || tally->running_ticks;

    /* A ring that is open is kept a little longer than one would be opened, so that it does not flap. */
    uint64_t leeway = thread->perf.ring ? 3 : 2;
    return (thread->perf.ring || (uint64_t)tally->running_ticks * RARELY > ticks) &&
           tally_switch_hz(thread, elapsed_ns) < MOST_SWITCH_HZ * leeway / 3;
}

void perf_share_review(struct sampler *sampler, struct watched_thread *thread, uint64_t ticks,
                       uint64_t elapsed_ns)
{
    struct perf_share *perf = &thread->perf;
    if (!atomic_load(&sampler->perf_is_allowed) || !sampler->pace.slot_ns)
        return;
    if (!suits(sampler, thread, ticks, elapsed_ns)) {
        perf_share_close(sampler, thread);
    } else if (perf->ring) {
        perf_ring_set_period(perf->ring, next_period_ns(sampler));
    } else {
        open_ring(sampler, thread, thread->extent.deepest);
    }
}

/* A young thread changes its habits soon. */
static void read_habits(const struct sampler *sampler, struct watched_thread *thread)
{
    uint64_t now_ns = sampler->pace.done.ns;
    if (thread->does_long_io ||
        now_ns - thread->io_read_ns < MIN((now_ns - thread->first_seen_ns) / 4, LONGEST_IO_AGE_NS))
        return;
    thread->io_read_ns = now_ns;
    thread->does_long_io = long_io_is_likely(thread->process->pid, thread->tid, &thread->io);
}

bool perf_share_spare(struct sampler *sampler, struct watched_thread *thread, struct due due)
{
    struct perf_share *perf = &thread->perf;
    bool is_probed = atomic_load(&sampler->perf_is_probed);
    if ((is_probed && !atomic_load(&sampler->perf_is_allowed)) || perf->refused ||
        thread->extent.deepest >= PERF_MAX_STACK || !sampler->pace.slot_ns)
        return false;
    read_habits(sampler, thread);
    if (!thread->does_long_io)
        return false;
    if (!is_probed) {
        ledger_blind(sampler, thread, BLIND_SPARED, due);
        return true;
    }
    if (!perf->ring) {
        open_ring(sampler, thread, MAX(2 * thread->extent.deepest, UNKNOWN_STACK));
        perf->on_processor = true;
    }
    if (perf->ring)
        due_add(perf->on_processor ? &perf->owed : &perf->queued, due);
    return perf->ring;
}
