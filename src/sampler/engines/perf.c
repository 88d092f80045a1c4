/* The perf engine, which stops nobody. A thread's time on a processor is known from the records of its
 * switches, and is shared among the samples taken as it ran. A tick that finds it off its processor goes to
 * the stack with which it left. Ticks are judged at the moments for which they were planned, so it does not
 * matter when we come to read the ring. */
#include <errno.h>
#include <sys/param.h>

#include "sampler/below.h"
#include "sampler/crowd.h"
#include "sampler/engines/engine.h"
#include "sampler/engines/perf_ring.h"
#include "sampler/engines/turns.h"
#include "sampler/ledger.h"
#include "sampler/priority.h"

/* What the events cost their thread, as measured in a virtual machine, where they cost most. */
#define SAMPLE_COST_NS (9 * NS_PER_US)
#define SWITCH_COST_NS (3 * NS_PER_US)
#define LEAVING_COST_NS NS_PER_US

/* A sleep that has lasted this long is read through /proc, if it was not sampled as it began. */
#define LONG_SLEEP_NS NS_PER_MS

#define YOUTH_NS (10 * NS_PER_MS)
#define CALM_SLEEP_NS (100 * NS_PER_MS)
#define UNUSED_NS (5 * NS_PER_S)

/* A thread that is preempted on our processor so soon after a tick fell due was pushed off by us. */
#define WAKING_NS (50 * NS_PER_US)

enum {
    LEAST_STACK = 4096,
    UNKNOWN_STACK = 11 << 10,
    GROWTH = 4,
    LEAST_SAMPLES = 2 * CALM_STRIDE + 2, /* in a ring */
    LATE_TICKS = 3,                      /* whose samples of switches it has room for */
    MOST_LEAVINGS = 8,                   /* that are sampled from one tick to the next */
    SAMPLES_TO_TUNE =
        8,           /* a new period is begun from its start, so a thread that runs little would get none */
    SHARE_STEPS = 4, /* in a period */
    HEIR_ODDS = 8,   /* one switch in so many takes an overdue sample */
    MOST_UNMAPPED = 8,
    MOST_ASKED_SLEEPERS = 16, /* at one tick, whether they have been woken */
    MOST_RING_BYTES = 64 << 20,
};

struct events {
    struct perf_ring *ring;
    struct perf_setup setup;
    enum {
        UNKNOWN, /* no record has come since the ring was opened, or was full */
        ON_PROCESSOR,
        PREEMPTED,
        ASLEEP,
        EXITED,
    } state;
    uint64_t since_ns;   /* of that state, or of the last sample in it; monotonic, as all here */
    uint64_t ran_ns;     /* before that, and since the last sample */
    uint64_t ours_ns;    /* of its present time off the processor, for which we have that */
    bool is_placed;      /* the present stack is that of this time */
    uint64_t stands_for; /* so many such times */
    struct turns turns;
    unsigned overdue;  /* samples that no switch has taken yet */
    unsigned unmapped; /* samples in a row whose stack pointer was below the mapping */
    uint64_t last_tick_ns, sampled_ns;
    unsigned samples; /* since the period was set */
    bool is_tuned, is_busy, fell_short;
    bool has_gap; /* records have been lost */
};

struct tick_slot {
    struct mark end;
    uint64_t moment_ns; /* at which it is judged */
};

/* A crowd slows the ticks, but the samples of a thread that seldom runs cost little. */
static uint64_t usual_period_ns(const struct sampler *sampler, const struct events *events)
{
    return events->is_busy || !sampler->pace.adapts ? sampler->pace.tick_ns
                                                    : MIN(sampler->pace.tick_ns, NS_PER_MS);
}

/* perf's period is not jittered. Moving it a few percent to either side at each review sweeps its samples
 * across any rhythm of the target. */
static void tune(struct sampler *sampler, struct events *events)
{
    double shift = 0.015 + 0.025 * random_fraction(&sampler->random);
    perf_ring_set_period(events->ring,
                         (uint64_t)((double)usual_period_ns(sampler, events) *
                                    (random_next(&sampler->random) & 1 ? 1 + shift : 1 - shift)));
    events->samples = 0;
    events->is_tuned = true;
}

/* A crowd's rings are small, but a thread that `runs_mostly` would fill one between two calm ticks. */
static struct perf_setup plan_ring(const struct sampler *sampler, size_t depth, uint64_t switch_hz,
                                   bool runs_mostly)
{
    uint64_t tick_ns = sampler->pace.tick_ns, leavings = switch_hz * tick_ns / NS_PER_S;
    size_t stack_size = roundup(depth * 5 / 4 + LEAST_STACK / 4, sizeof(uint64_t));
    return (struct perf_setup){
        .leaving_period = (leavings / MOST_LEAVINGS * 2) | 1, /* odd, since waits often take turns in pairs */
        .stack_size = (uint32_t)MIN(MAX(stack_size, LEAST_STACK), PERF_MAX_STACK),
        .samples = LEAST_SAMPLES / (crowd_is_there(sampler) && !runs_mostly ? 2U : 1U) +
                   LATE_TICKS * MIN(leavings, MOST_LEAVINGS),
        .has_chains = below_wants_chains(sampler),
    };
}

static void close_ring(struct sampler *sampler, struct events *events)
{
    sampler->ring_bytes -= events->ring ? perf_ring_size(&events->setup) : 0;
    perf_ring_close(events->ring);
    events->ring = NULL;
}

static void open_ring(struct sampler *sampler, struct watched_thread *thread, struct perf_setup setup)
{
    struct events *events = thread->engine_state;
    close_ring(sampler, events);
    uint64_t now_ns = clock_now_ns();
    *events = (struct events){.setup = setup, .since_ns = now_ns, .stands_for = 1, .sampled_ns = now_ns};
    /* The first sample comes at a random time, and early in a thread that may not live long. */
    bool is_young = sampler->pace.done.ns - thread->identity.first_seen_ns < YOUTH_NS;
    uint64_t period_ns = usual_period_ns(sampler, events) / (is_young ? SHARE_STEPS : 1);
    setup.period_ns = period_ns / 8 + random_below(&sampler->random, period_ns * 7 / 8);
    errno = ENOMEM;
    if (sampler->ring_bytes < MOST_RING_BYTES)
        events->ring = perf_ring_open(thread->tid, &setup);
    sampler->ring_bytes += events->ring ? perf_ring_size(&setup) : 0;
    thread->lacks_ring = !events->ring && errno != ESRCH;
    thread->place = PLACE_UNKNOWN;
}

/* Whether more of the stack would have helped. It would not where the tables do not hold, as in an exec. */
static bool note_shortfall(struct watched_thread *thread, const struct capture *capture)
{
    struct events *events = thread->engine_state;
    const struct stack_piece *piece = &capture->copy.pieces[0];
    const struct mapping *mapping = space_peek(thread->process->space, capture->unwound.missing);
    bool is_elsewhere = capture->unwound.missing - piece->address > piece->size;
    if (capture->unwound.end != UNWIND_NEEDS_STACK || !mapping ||
        (!is_elsewhere && mapping->end == piece->address + piece->size))
        return false;
    bool may_grow = !is_elsewhere && piece->size == events->setup.stack_size && piece->size < PERF_MAX_STACK;
    thread->extent.deepest = MAX(thread->extent.deepest, may_grow ? MIN(piece->size * GROWTH, PERF_MAX_STACK)
                                                                  : 2 * (size_t)PERF_MAX_STACK);
    events->fell_short = true;
    return true;
}

static void leave_to_stops(struct watched_thread *thread)
{
    struct events *events = thread->engine_state;
    thread->extent.deepest = MAX(thread->extent.deepest, 2 * (size_t)PERF_MAX_STACK);
    events->fell_short = true;
}

/* perf copies nothing if the stack pointer is in a page that the thread has never touched, as below a large
 * array. Reading it brings the page in for the next sample. That fails below the stack's mapping, and if the
 * thread stays there it has to be stopped. Returns whether it is one of these cases. */
static bool is_untouched(struct watched_thread *thread, const struct stack_piece *piece)
{
    struct events *events = thread->engine_state;
    struct live_memory live = live_memory_of(thread->tid);
    if (!piece->address)
        return false;
    if (memory_read(&live.memory, piece->address, &(char){0}, 1))
        return true;
    if (!stack_start_above(thread->tid, piece->address))
        return false;
    if (++events->unmapped == MOST_UNMAPPED)
        leave_to_stops(thread);
    return true;
}

/* Makes a sample's stack the present one. False if it is of no use. */
static bool take_stack(struct sampler *sampler, struct watched_thread *thread,
                       const struct perf_record *record, struct capture *capture, bool asleep)
{
    struct events *events = thread->engine_state;
    struct perf_sample sample;
    bool has_stack = perf_ring_read_sample(events->ring, record, &sample) && sample.copy.pieces[0].size;
    *capture = (struct capture){sample.registers, .copy = sample.copy};
    if (!has_stack) {
        if (is_untouched(thread, capture->copy.pieces))
            return false;
        ledger_blind_stack(sampler, thread, BLIND_STACKLESS);
        below_take_sample(sampler, thread, &sample);
        return !asleep;
    }
    events->unmapped = 0;
    capture_unwind(sampler, thread, capture, false);
    const struct interpreter *interpreter = thread->process->interpreter;
    if (interpreter && interpreter->kind->needs_stops && thread->script.stack.frames.count) {
        leave_to_stops(thread);
        return false;
    }
    events->fell_short |= capture->lacks_script;
    if (capture->lacks_script || note_shortfall(thread, capture))
        return false;
    capture_keep(sampler, thread, capture, asleep);
    below_take_sample(sampler, thread, &sample);
    return true;
}

static void pass_running(struct watched_thread *thread, struct events *events)
{
    account_pass(&thread->books.account, SPENT_RUNNING, events->ran_ns);
    events->ran_ns = 0;
}

static void credit_running(struct sampler *sampler, struct watched_thread *thread,
                           const struct perf_record *record, uint64_t ran_ns)
{
    struct capture capture = {0};
    uint64_t step_ns = usual_period_ns(sampler, thread->engine_state) / SHARE_STEPS;
    uint64_t share_ns = MAX((ran_ns + step_ns / 2) / step_ns, 1) * step_ns;
    uint64_t time_ns = record->time_ns - MIN(record->time_ns, sampler->origin_ns + share_ns / 2);
    if (take_stack(sampler, thread, record, &capture, false))
        ledger_sample(sampler, thread, STATE_RUNNING, (struct due){time_ns, share_ns, 1});
}

static void take_running(struct sampler *sampler, struct watched_thread *thread,
                         const struct perf_record *record)
{
    struct events *events = thread->engine_state;
    uint64_t ran_ns = events->ran_ns, period_ns = usual_period_ns(sampler, events);
    thread->tally.lost_ns += SAMPLE_COST_NS;
    events->samples++;
    events->sampled_ns = record->time_ns;
    sampler->progress.perf_ticks++;
    if (turns_sample(&events->turns, record->time_ns, period_ns)) {
        /* It stands for time at the end of a turn, which is not the next sample's. */
        events->ran_ns -= MIN(ran_ns, period_ns);
        account_pass(&thread->books.account, SPENT_RUNNING, period_ns);
        events->overdue++;
        return;
    }
    pass_running(thread, events);
    credit_running(sampler, thread, record, ran_ns);
}

/* An overdue sample may have been put off by several switches, and each is as likely to put one off. So it
 * goes to one that is drawn by lot. */
static void take_leaving(struct sampler *sampler, struct watched_thread *thread,
                         const struct perf_record *record)
{
    struct events *events = thread->engine_state;
    thread->tally.fixed_ns += LEAVING_COST_NS;
    if (random_below(&sampler->random, HEIR_ODDS) >= events->overdue)
        return;
    events->overdue--;
    credit_running(sampler, thread, record, usual_period_ns(sampler, events));
}

/* The time in the run queue is taken from the records too, since our own ticks tend to end it. What we push
 * the thread off its processor for belongs to the line that it runs, though no tick can meet it there. */
static void pass_queueing(struct watched_thread *thread, struct events *events, uint64_t until_ns)
{
    uint64_t length_ns = until_ns - MIN(events->since_ns, until_ns),
             ours_ns = MIN(length_ns, events->ours_ns);
    events->since_ns = until_ns;
    events->ran_ns += ours_ns;
    events->ours_ns = 0;
    if (length_ns > ours_ns)
        account_pass(&thread->books.account, SPENT_QUEUED, length_ns - ours_ns);
}

static void take_record(struct sampler *sampler, struct watched_thread *thread,
                        const struct perf_record *record)
{
    struct events *events = thread->engine_state;
    if (record->kind == PERF_SWITCHED_IN) {
        if (events->state == UNKNOWN || events->state == PREEMPTED)
            pass_queueing(thread, events, record->time_ns);
        thread->tally.fixed_ns += SWITCH_COST_NS;
        turns_begin(&events->turns, record->time_ns);
    } else if (record->kind != PERF_LOST && events->state <= ON_PROCESSOR) {
        events->ran_ns += record->time_ns - MIN(events->since_ns, record->time_ns);
        turns_run(&events->turns, events->since_ns, record->time_ns);
    }
    events->since_ns = record->time_ns;
    events->is_placed = false;
    thread->place = PLACE_UNKNOWN;
    thread->process->stirred = true;
    switch (record->kind) {
    case PERF_PREEMPTED:
        events->state = PREEMPTED;
        if (record->time_ns - events->last_tick_ns < WAKING_NS &&
            record->processor == priority_own_processor())
            events->ours_ns = sampler->spent_ns + SWITCH_COST_NS;
        break;
    case PERF_SLEPT:
        events->state = ASLEEP;
        break;
    case PERF_LOST:
        events->state = UNKNOWN;
        events->has_gap = true;
        break;
    case PERF_EXITED:
        events->state = EXITED;
        break;
    default:
        events->state = ON_PROCESSOR;
        if (record->kind == PERF_RAN)
            take_running(sampler, thread, record);
        else if (record->kind == PERF_LEFT)
            take_leaving(sampler, thread, record);
    }
}

/* Returns whether the thread's last switch was sampled, in `leaving`. */
static bool drain(struct sampler *sampler, struct watched_thread *thread, uint64_t until_ns,
                  struct perf_record *leaving)
{
    struct events *events = thread->engine_state;
    bool is_full = perf_ring_has_overflowed(events->ring), has_left = false;
    for (struct perf_record record; perf_ring_next(events->ring, until_ns, &record);) {
        take_record(sampler, thread, &record);
        sampler->is_calm &= record.kind != PERF_SLEPT;
        if (record.kind == PERF_LEFT)
            *leaving = record;
        has_left = record.kind == PERF_LEFT || (has_left && events->state > ON_PROCESSOR);
    }
    if (is_full && perf_ring_is_empty(events->ring))
        take_record(sampler, thread, &(struct perf_record){PERF_LOST, .time_ns = clock_now_ns()});
    return has_left && (events->state == PREEMPTED || events->state == ASLEEP);
}

/* A sample lacks the number of its system call. /proc has it while the sleep lasts, and for one that is over
 * it is what was found at the same place before. */
static void begin_sleep(struct sampler *sampler, struct watched_thread *thread, const struct capture *capture)
{
    struct call_site {
        struct {
            const struct module *module;
            uint64_t address;
        } frames[4]; /* up to three functions of libc may make any call */
        long number;
        enum thread_state state;
    } key = {.number = -1, .state = STATE_ASLEEP};
    struct events *events = thread->engine_state;
    const struct raw_frame *frames = capture->unwound.frames;
    for (size_t i = 0; i < MIN(ARRAY_SIZE(key.frames), capture->unwound.depth); i++) {
        key.frames[i].module = frames[i].module;
        key.frames[i].address = frames[i].address;
        if (i > 1 && frames[i].module != frames->module)
            break;
    }
    if (!sampler->call_sites.record_size)
        sampler->call_sites = DICT_OF(struct call_site, number);
    struct proc_syscall call;
    if (perf_ring_is_empty(events->ring) && sleeper_read_call(sampler, thread, &call) && !call.running &&
        perf_ring_is_empty(events->ring)) {
        sleeper_begin(sampler, thread, &call, false);
        struct call_site *site = dict_put(&sampler->call_sites, &key, NULL);
        site->number = call.number;
        site->state = thread->sleep.state == STATE_UNINTERRUPTIBLE ? STATE_UNINTERRUPTIBLE : STATE_ASLEEP;
        return;
    }
    const struct call_site *site = dict_get(&sampler->call_sites, &key) ?: &key;
    call = proc_syscall_from_registers(site->number, &capture->registers);
    sleeper_begin(sampler, thread, &call, true);
    thread->sleep.state = site->state;
}

/* No record tells that a sleeper has been woken, and waits for a processor. */
static bool is_woken(const struct sampler *sampler, struct watched_thread *thread)
{
    const struct events *events = thread->engine_state;
    struct proc_syscall call;
    return (sampler->hot.count <= MOST_ASKED_SLEEPERS ||
            (sampler->pace.done.ticks + thread->key) % MOST_ASKED_SLEEPERS == 0) &&
           perf_ring_is_empty(events->ring) && sleeper_read_call(sampler, thread, &call) && call.running;
}

/* Where only some switches are sampled, each stands for those that are not. */
static bool look_off_processor(struct sampler *sampler, struct watched_thread *thread, struct tick_slot slot,
                               bool is_new)
{
    struct events *events = thread->engine_state;
    uint64_t age_ns = slot.moment_ns - MIN(events->since_ns, slot.moment_ns);
    enum thread_state state = events->state == PREEMPTED ? STATE_QUEUED : thread->sleep.state;
    bool is_long_sleep = events->state == ASLEEP && age_ns > LONG_SLEEP_NS;
    bool has_ended = !perf_ring_is_empty(events->ring);
    sampler->is_calm &= events->state == PREEMPTED || age_ns > CALM_SLEEP_NS;
    if (!events->is_placed && is_long_sleep && !has_ended)
        return false;
    struct due due = due_until(thread, slot.end);
    if (events->is_placed && is_long_sleep && !is_new && is_woken(sampler, thread)) {
        sleeper_review_owner(sampler, thread, true);
        ledger_credit_woken(sampler, thread, due);
    } else if (events->is_placed && is_long_sleep && !has_ended) {
        sleeper_extend(sampler, thread, due);
        thread->place = PLACE_ASLEEP;
    } else {
        if (events->state == PREEMPTED) {
            pass_queueing(thread, events, slot.moment_ns);
            thread->tally.runnable_ticks += due.ticks;
        } else {
            ledger_pass(thread, state, due);
        }
        if (events->is_placed && events->state == ASLEEP && !is_new)
            sleeper_review_owner(sampler, thread, has_ended);
        due.weight_ns *= is_long_sleep ? 1 : events->stands_for;
        if (events->is_placed)
            ledger_sample(sampler, thread, state, due);
    }
    return true;
}

/* False if the records do not tell. */
static bool judge(struct sampler *sampler, struct watched_thread *thread, struct tick_slot slot)
{
    struct events *events = thread->engine_state;
    struct perf_record leaving;
    struct capture capture = {0};
    bool is_new = drain(sampler, thread, slot.moment_ns, &leaving) &&
                  take_stack(sampler, thread, &leaving, &capture, events->state == ASLEEP);
    if (is_new) {
        events->is_placed = true;
        events->stands_for = events->setup.leaving_period;
        if (events->state == ASLEEP)
            begin_sleep(sampler, thread, &capture);
    }
    if (events->fell_short || events->state == UNKNOWN || events->state == EXITED)
        return false;
    if (events->state != ON_PROCESSOR)
        return look_off_processor(sampler, thread, slot, is_new);
    thread->tally.runnable_ticks += due_until(thread, slot.end).ticks;
    return true;
}

/* A late tick stands for the slots that it missed, and each of those is judged at a moment of its own. If the
 * ring has overflowed meanwhile, what it holds of that time stands for all of it. */
static struct tick_slot catch_up(struct sampler *sampler, struct watched_thread *thread)
{
    struct events *events = thread->engine_state;
    const struct mark done = sampler->pace.done;
    uint64_t slot_ns = sampler->pace.done_slot_ns, owed_ns = done.ns - thread->looked.ns;
    uint64_t early_ns = (sampler->origin_ns + done.ns - sampler->planned_ns - 1) % slot_ns + 1;
    struct tick_slot last = {done, sampler->origin_ns + done.ns - early_ns};
    size_t first = thread->books.account.credits.count;
    events->has_gap = false;
    for (uint64_t missed = owed_ns / slot_ns; missed-- > 1 && !events->fell_short;) {
        struct mark end = {done.ns - missed * slot_ns, thread->looked.ticks};
        judge(sampler, thread, (struct tick_slot){end, last.moment_ns - missed * slot_ns});
        if (events->has_gap) {
            end.ns = done.ns - slot_ns;
            account_prolong(&thread->books.account, first, due_until(thread, end).weight_ns);
            for (struct perf_record dropped;
                 perf_ring_next(events->ring, last.moment_ns - slot_ns, &dropped);)
                continue;
            take_record(sampler, thread,
                        &(struct perf_record){PERF_LOST, .time_ns = last.moment_ns - slot_ns});
        }
        if (events->has_gap || perf_ring_is_empty(events->ring))
            break;
    }
    return last;
}

static bool look(struct sampler *sampler, struct watched_thread *thread)
{
    struct events *events = thread->engine_state;
    if (!events->ring) {
        engine_end(sampler, thread);
        return false;
    }
    /* What /proc has told of a sleep holds until the next record. */
    if (thread->place == PLACE_ASLEEP) {
        events->state = ASLEEP;
        events->is_placed = true;
    }
    bool is_judged = judge(sampler, thread, catch_up(sampler, thread));
    events->last_tick_ns = sampler->planned_ns;
    perf_ring_release(events->ring);
    if (events->samples && !events->is_tuned)
        tune(sampler, events);
    if (events->fell_short && thread->extent.deepest <= PERF_MAX_STACK && !thread->script.is_wanted)
        open_ring(sampler, thread, plan_ring(sampler, thread->extent.deepest, 0, false));
    else if (events->fell_short || events->state == EXITED)
        close_ring(sampler, events);
    if (!events->ring)
        engine_end(sampler, thread);
    return is_judged;
}

/* The records will say whether it ran. If none has come for long, it has not. */
static bool sample(struct sampler *sampler, struct watched_thread *thread, const struct proc_schedstat *now)
{
    struct events *events = thread->engine_state;
    struct due due = due_now(sampler, thread);
    thread->seen = *now;
    if (events->state == UNKNOWN && sampler->planned_ns > events->since_ns + 2 * sampler->pace.tick_ns)
        pass_queueing(thread, events, sampler->planned_ns);
    if (events->state == ASLEEP)
        ledger_pass(thread, STATE_ASLEEP, due);
    else
        thread->tally.runnable_ticks += due.ticks;
    return true;
}

static bool begin(struct sampler *sampler, struct watched_thread *thread)
{
    struct events *events = thread->engine_state = xcalloc(1, sizeof *events);
    open_ring(sampler, thread,
              plan_ring(sampler, MAX(thread->extent.deepest, UNKNOWN_STACK * 3 / 4), 0, false));
    if (events->ring)
        return true;
    free(events);
    return false;
}

static bool review(struct sampler *sampler, struct watched_thread *thread, uint64_t elapsed_ns,
                   bool is_unwanted)
{
    struct events *events = thread->engine_state;
    if (is_unwanted || !events->ring ||
        (events->state == ASLEEP && sampler->tick_ns > events->sampled_ns + UNUSED_NS))
        return false;
    events->is_busy = tally_is_busy(thread, elapsed_ns);
    bool runs_mostly = thread->seen.run_ns - thread->tally.before.run_ns > elapsed_ns / 2;
    struct perf_setup wanted =
        plan_ring(sampler, thread->extent.deepest, tally_switch_hz(thread, elapsed_ns), runs_mostly);
    bool is_wasteful =
        events->samples >= SAMPLES_TO_TUNE && wanted.stack_size < events->setup.stack_size / 8 * 7;
    wanted.stack_size = is_wasteful ? wanted.stack_size : events->setup.stack_size;
    /* The state of a thread that is off its processor would be lost with the ring. */
    if (wanted.has_chains != events->setup.has_chains ||
        (events->state == ON_PROCESSOR &&
         (is_wasteful || perf_ring_size(&wanted) > perf_ring_size(&events->setup)))) {
        pass_running(thread, events);
        open_ring(sampler, thread, wanted);
        return events->ring;
    }
    if (wanted.leaving_period != events->setup.leaving_period)
        perf_ring_set_leaving_period(events->ring, events->setup.leaving_period = wanted.leaving_period);
    if (events->samples >= SAMPLES_TO_TUNE)
        tune(sampler, events);
    return true;
}

static void end(struct sampler *sampler, struct watched_thread *thread)
{
    struct events *events = thread->engine_state;
    struct perf_record leaving;
    if (events->ring)
        drain(sampler, thread, sampler->origin_ns + sampler->pace.done.ns, &leaving);
    pass_running(thread, events);
    close_ring(sampler, events);
    if (events->state != EXITED) /* its id may be another thread's by now */
        proc_reread_schedstat(thread->schedstat_fd, &thread->seen);
    free(events);
    thread->place = PLACE_UNKNOWN;
}

const struct engine_kind perf_engine = {begin, look, sample, review, end};
