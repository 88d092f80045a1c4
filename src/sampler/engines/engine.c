#include "sampler/engines/engine.h"

#include <sys/param.h>

#include "sampler/crowd.h"
#include "sampler/engines/perf_ring.h"
#include "target/stop_effect.h"

/* Switches that last for less than this, as at a start, are no habit. */
#define BURST_NS (30 * NS_PER_MS)

#define LESSON_AGE_NS NS_PER_S

enum {
    /* Above this many switches a second, perf costs a thread or a processor more than stops do. */
    MOST_SWITCH_HZ = 12000,
    FEW_SWITCH_HZ = 100, /* a thread with fewer has no part in a processor's */
    FREE_LESSONS = 3,    /* stops for one frame's sake, before they are rationed */
};

/* Where perf is allowed, a thread is stopped for no other reason. */
static enum stop_reason reason_to_stop(const struct sampler *sampler, const struct watched_thread *thread)
{
    if (thread->script.is_wanted)
        return STOPS_FOR_SCRIPT;
    if (thread->extent.deepest > PERF_MAX_STACK || thread->extent.hold_for)
        return STOPS_FOR_DEPTH;
    if (sampler->setup.options.engine == ENGINE_PERF)
        return STOPS_NONE;
    return thread->switches_fast ? STOPS_FOR_SWITCHES : thread->lacks_ring ? STOPS_FOR_ROOM : STOPS_NONE;
}

/* NULL if there is none. */
static const struct engine_kind *suiting(const struct sampler *sampler, const struct watched_thread *thread)
{
    if (thread->identity.is_io_worker || thread->process->is_32_bit)
        return NULL;
    /* Opening the first ring takes too long to keep a stopped thread waiting. */
    if (!sampler->has_perf || reason_to_stop(sampler, thread) ||
        (!sampler->idle_ring && sampler->traced_count))
        return &ptrace_engine;
    return thread->lacks_ring ? NULL : &perf_engine;
}

static bool begin(struct sampler *sampler, struct watched_thread *thread, const struct engine_kind *engine)
{
    if (!engine || !sampler->is_ticking)
        return false;
    if (engine == &perf_engine && !sampler->idle_ring)
        sampler->idle_ring = perf_ring_open_idle();
    if (engine->begin(sampler, thread))
        thread->engine = engine;
    return thread->engine;
}

void engine_spare_switches(struct sampler *sampler)
{
    if (sampler->ring_bytes || sampler->setup.options.engine != ENGINE_AUTO)
        return;
    VEC_EACH (thread, &sampler->hot)
        if ((*thread)->switches_fast) {
            perf_ring_close(sampler->idle_ring);
            sampler->idle_ring = NULL;
        }
}

void engine_end(struct sampler *sampler, struct watched_thread *thread)
{
    if (thread->engine)
        thread->engine->end(sampler, thread);
    thread->engine = NULL;
}

bool engine_sample(struct sampler *sampler, struct watched_thread *thread, const struct proc_schedstat *now)
{
    /* One of a crowd that has just woken will most likely go back to sleep. If not, its counts will show. */
    if (thread->is_cold && crowd_is_there(sampler) && suiting(sampler, thread) == &perf_engine)
        return false;
    if (!thread->engine && !begin(sampler, thread, suiting(sampler, thread)))
        return false;
    if (thread->engine == &ptrace_engine)
        sampler->progress.stops_for[sampler->has_perf       ? reason_to_stop(sampler, thread)
                                    : thread->switches_fast ? STOPS_FOR_SWITCHES
                                                            : STOPS_NONE]++;
    return thread->engine->sample(sampler, thread, now);
}

/* Returns the thread's own rate. */
static uint64_t judge_switches(const struct sampler *sampler, struct watched_thread *thread,
                               uint64_t elapsed_ns)
{
    uint64_t own_hz = tally_switch_hz(thread, MAX(elapsed_ns, BURST_NS));
    uint64_t judged_hz = MAX(own_hz, own_hz > FEW_SWITCH_HZ ? sampler->processor_switch_hz : 0);
    /* The way back is at a lower rate, so that the choice does not flap. */
    thread->switches_fast = judged_hz > (thread->switches_fast ? MOST_SWITCH_HZ * 2 / 3 : MOST_SWITCH_HZ);
    return own_hz;
}

static void offer_perf(struct sampler *sampler, struct watched_thread *thread, uint64_t elapsed_ns)
{
    if (!thread->engine && !thread->ended && suiting(sampler, thread) == &perf_engine &&
        (tally_has_worked(thread) || tally_is_busy(thread, elapsed_ns)))
        begin(sampler, thread, &perf_engine);
}

void engine_offer(struct sampler *sampler, struct watched_thread *thread, uint64_t elapsed_ns)
{
    judge_switches(sampler, thread, elapsed_ns);
    offer_perf(sampler, thread, elapsed_ns);
}

uint64_t engine_review(struct sampler *sampler, struct watched_thread *thread, uint64_t elapsed_ns)
{
    if (thread->engine == &perf_engine) /* which has no use for the counts from tick to tick */
        proc_reread_schedstat(thread->schedstat_fd, &thread->seen);
    uint64_t switch_hz = judge_switches(sampler, thread, elapsed_ns);
    const struct engine_kind *engine = suiting(sampler, thread);
    if (thread->engine && !thread->engine->review(sampler, thread, elapsed_ns, thread->engine != engine))
        engine_end(sampler, thread);
    offer_perf(sampler, thread, elapsed_ns);
    return switch_hz;
}

/* One stop gives all registers, from which the unwinder learns to cross that frame without them. */
static bool stop_for_lesson(struct sampler *sampler, struct watched_thread *thread,
                            const struct glance *glance, const struct raw_frame *frame)
{
    struct lesson {
        const struct module *module;
        uint64_t address;
        uint64_t stops, last_ns;
    };
    if (!sampler->lessons.record_size)
        sampler->lessons = DICT_OF(struct lesson, stops);
    struct lesson *lesson =
        dict_put(&sampler->lessons, &(struct lesson){frame->module, frame->address, 0, 0}, NULL);
    if ((lesson->stops >= FREE_LESSONS && sampler->tick_ns - lesson->last_ns < LESSON_AGE_NS) ||
        thread->sleep.state == STATE_UNINTERRUPTIBLE ||
        stop_effect_on_sleeper(thread->tid, &glance->call) != STOP_UNNOTICED)
        return false;
    lesson->stops++;
    lesson->last_ns = sampler->tick_ns;
    if (!thread->engine && ptrace_engine.begin(sampler, thread))
        thread->engine = &ptrace_engine;
    return stops_ask_sleeper(sampler, thread, &glance->counts);
}

register_source *engine_register_source(const struct sampler *sampler, const struct watched_thread *thread)
{
    bool may_stop = sampler->setup.options.engine != ENGINE_PERF && thread->engine != &perf_engine &&
                    suiting(sampler, thread);
    return may_stop ? stop_for_lesson : NULL;
}
