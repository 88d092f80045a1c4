#include "sampler/sampler.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/i18n.h"
#include "base/thread.h"
#include "sampler/crowd.h"
#include "sampler/engines/engine.h"
#include "sampler/engines/perf_ring.h"
#include "sampler/family.h"
#include "sampler/ledger.h"
#include "sampler/look.h"
#include "sampler/priority.h"
#include "sampler/tasks.h"
#include "target/access.h"
#include "target/kernel.h"
#include "target/tracee.h"
#include "target/tracer.h"

/* Costs are reviewed, and a batch is handed over, at intervals that double from the first to the longest. */
#define FIRST_REVIEW_NS (8 * NS_PER_MS)
#define LONGEST_REVIEW_NS (100 * NS_PER_MS)

/* A tick that is later than this, as after a SIGSTOP of tprof, cannot speak for the time that was missed.
 * A wait to read the target's memory is not left out: that would hide the very call that locked it. */
#define MOST_LATE_NS (50 * NS_PER_MS)

#define EXEC_POLL_NS (50 * NS_PER_US)

/* In this time the depth of a stack is forgotten by half, and the lack of a ring wholly, so that perf can
 * have the thread back. */
#define MEMORY_NS (4 * NS_PER_S)

enum {
    MOST_BATCH_BYTES = 64 << 20, /* then the sampler stands still until its reader is back */
    MOST_LATE_PART = 5,          /* of the time, for the ticks of a sampler that gives way */
};

/* The stretch of time since the last review. */
struct review {
    struct mark since;
    uint64_t length_ns, due_ns; /* on the monotonic clock */
    uint64_t own_ns;            /* the sampler's CPU clock before that review, whose cost counts here */
    uint64_t late_ns;           /* the sum over its ticks */
};

static uint64_t profile_now_ns(const struct sampler *sampler)
{
    return clock_now_ns() - sampler->origin_ns;
}

static void close_batch(struct sampler *sampler)
{
    struct sampler_progress *progress = &sampler->progress;
    progress->watched_ns = sampler->pace.done.ns;
    progress->ticks = sampler->pace.done.ticks;
    progress->origin_ns = sampler->origin_ns;
    progress->lacks_kernel_rights = atomic_load(&sampler->wants_kernel) && !sampler->kernel_symbols;
    progress->live_pid = family_first_target(sampler);
    sampler->batch->progress = *progress;
}

/* Every account has been settled. */
static void hand_over(struct sampler *sampler)
{
    if (atomic_load(&sampler->ready))
        return;
    close_batch(sampler);
    size_t events = sampler->batch->events.count;
    atomic_store(&sampler->ready, sampler->batch);
    sampler->batch = xcalloc(1, sizeof *sampler->batch);
    VEC_RESERVE(&sampler->batch->events, events + events / 4);
    eventfd_write(sampler->setup.news_fd, 1);
}

static struct review begin_review(const struct sampler *sampler, uint64_t length_ns, uint64_t own_ns)
{
    return (struct review){sampler->pace.done, length_ns, clock_now_ns() + length_ns, own_ns, 0};
}

static struct pace_costs first_costs(const struct sampler *sampler)
{
    return (struct pace_costs){.processors = priority_processors(),
                               .quota_share = sampler->quota.ns ? MAX(quota_share(&sampler->quota), 1) : 0};
}

/* Whether a processor is left to the sampler and to threads that only wake. Late ticks show that other
 * processes want it. */
static bool has_own_processor(struct sampler *sampler, const struct review *review, unsigned processors)
{
    uint64_t now_ns = sampler->pace.done.ns, elapsed_ns = now_ns - review->since.ns;
    unsigned busy = 0;
    VEC_EACH (thread, &sampler->hot)
        busy += tally_is_busy(*thread, elapsed_ns);
    if (sampler->gives_way && review->late_ns > elapsed_ns / MOST_LATE_PART)
        sampler->contested_until_ns = now_ns + MEMORY_NS;
    return busy < processors && now_ns >= sampler->contested_until_ns;
}

enum precedence {
    PREEMPTS,
    TAKES_TURNS,
    GIVES_WAY,
};

/* A crowd's wake-ups wait behind the sampler, so it takes no more priority than it needs to be on time. */
static enum precedence needed_precedence(struct sampler *sampler, const struct review *review,
                                         const struct pace_costs *costs)
{
    if (sampler->crowd_stirs && has_own_processor(sampler, review, costs->processors))
        return GIVES_WAY;
    return crowd_is_there(sampler) && !pace_fills_processors(costs) ? TAKES_TURNS : PREEMPTS;
}

/* A kernel that has no slices to choose from leaves only preempting. */
static void take_priority(struct sampler *sampler, enum precedence wanted)
{
    sampler->gives_way = wanted == GIVES_WAY && priority_give_way();
    if (!sampler->gives_way && !(wanted == TAKES_TURNS && priority_take_turns()) && !priority_preempt())
        VEC_EACH (process, &sampler->processes)
            priority_keep_off((*process)->pid);
}

static void step_aside(const struct sampler *sampler)
{
    const struct watched_thread *busiest = NULL;
    VEC_EACH (thread, &sampler->hot)
        if ((*thread)->tally.runnable_ticks > (busiest ? busiest->tally.runnable_ticks : 0))
            busiest = *thread;
    if (busiest)
        priority_step_aside(busiest->process->pid, busiest->tid);
}

static struct pace_costs take_costs(struct sampler *sampler, const struct review *review, uint64_t own_ns)
{
    struct pace_costs costs = first_costs(sampler);
    costs.ticks = sampler->pace.done.ticks - review->since.ticks;
    costs.crowd_stirs = sampler->crowd_stirs;
    costs.fixed_own_ns = MIN(sampler->visiting_ns, own_ns);
    costs.own_ns = own_ns - costs.fixed_own_ns;
    sampler->visiting_ns = 0;
    VEC_EACH (thread, &sampler->hot) {
        const struct thread_tally *tally = &(*thread)->tally;
        /* One that switches fast takes turns with another, and waits through that one's stops too. */
        costs.lost_ns = MAX(costs.lost_ns, tally->lost_ns * ((*thread)->switches_fast ? 2 : 1));
        costs.fixed_lost_ns = MAX(costs.fixed_lost_ns, tally->fixed_ns);
        costs.runnable_ticks += tally->runnable_ticks;
    }
    costs.faults_lost_ns = sampler->watches_faults ? fault_watch_take_loss_ns(sampler->faults) : 0;
    return costs;
}

static void review_threads(struct sampler *sampler, struct review *review)
{
    crowd_give_way(sampler);
    uint64_t now_ns = sampler->pace.done.ns, elapsed_ns = MAX(now_ns - review->since.ns, 1);
    uint64_t own_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    bool forgets = now_ns / MEMORY_NS != review->since.ns / MEMORY_NS;
    struct pace_costs costs = take_costs(sampler, review, own_ns - review->own_ns);
    sampler->progress.lost_ns += pace_loss_ns(&costs);
    pace_adapt(&sampler->pace, &costs);
    uint64_t switch_hz = 0;
    VEC_EACH (each, &sampler->hot) {
        struct watched_thread *thread = *each;
        if (sampler->traced_count)
            stops_collect(sampler);
        thread->lacks_ring &= !forgets;
        if (forgets && thread->extent.deepest > PERF_MAX_STACK / 2)
            thread->extent.deepest /= 2;
        switch_hz += engine_review(sampler, thread, elapsed_ns);
    }
    sampler->processor_switch_hz = switch_hz / costs.processors;
    engine_spare_switches(sampler);
    /* Only now are the counts of the threads on perf up to date. */
    take_priority(sampler, needed_precedence(sampler, review, &costs));
    step_aside(sampler);
    VEC_EACH (thread, &sampler->hot)
        ledger_settle(sampler, *thread, false);
    crowd_cool(sampler, elapsed_ns);
    VEC_EACH (thread, &sampler->hot)
        (*thread)->tally = (struct thread_tally){.before = (*thread)->seen};
    hand_over(sampler);
    *review = begin_review(sampler, MIN(review->length_ns * 2, LONGEST_REVIEW_NS), own_ns);
}

static void look_at_hot(struct sampler *sampler)
{
    size_t first_wait = sampler->batch->waits.count;
    thread_list *hot = &sampler->hot;
    for (size_t i = 0; i < hot->count && !is_held_up(sampler); i++) {
        struct watched_thread *thread = hot->items[i];
        look_at(sampler, thread);
        if (is_held_up(sampler)) {
            /* It goes last, so that next time the thread that holds us up has been asked to stop before. */
            memmove(hot->items + i, hot->items + i + 1, (hot->count - i - 1) * sizeof *hot->items);
            hot->items[hot->count - 1] = thread;
        } else if (sampler->traced_count) {
            stops_collect(sampler);
        }
    }
    VEC_EACH (thread, &sampler->hot)
        ledger_confirm_owner(sampler, *thread, first_wait);
}

/* Takes the time since the last tick's slot off the profile's clock. */
static void skip_time(struct sampler *sampler)
{
    uint64_t now_ns = profile_now_ns(sampler);
    uint64_t stalled_ns = MAX(now_ns, sampler->pace.done.ns) - sampler->pace.done.ns;
    sampler->gaps++;
    sampler->origin_ns += stalled_ns;
    sampler->progress.stalled_ns += stalled_ns;
}

/* Visits have an allowance of their own. */
static void charge_tick(struct sampler *sampler, uint64_t visits_ns)
{
    uint64_t own_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - sampler->charged_ns;
    sampler->charged_ns += own_ns;
    pace_charge(&sampler->pace, own_ns - MIN(visits_ns, own_ns));
}

static void tick(struct sampler *sampler)
{
    struct mark before = sampler->pace.done;
    uint64_t visited_ns = sampler->visiting_ns;
    sampler->last_hold_ns = memory_held_ns() - sampler->held_ns;
    sampler->held_ns += sampler->last_hold_ns;
    if (sampler->tick_ns - sampler->origin_ns >
        sampler->pace.due_ns + 3 * sampler->usual_spent_ns + sampler->last_hold_ns + MOST_LATE_NS) {
        skip_time(sampler);
        sampler->tick_ns = sampler->origin_ns + before.ns;
    }
    sampler->planned_ns = MIN(sampler->origin_ns + sampler->pace.due_ns, sampler->tick_ns);
    uint64_t missed_ns = pace_tick(&sampler->pace, sampler->tick_ns - sampler->origin_ns);
    sampler->progress.late_ns += missed_ns - MIN(sampler->last_hold_ns, missed_ns);
    family_discover(sampler, before);
    sampler->is_calm = sampler->hot.count > 0;
    look_at_hot(sampler);
    crowd_visit(sampler, sampler->pace.done.ns - before.ns);
    if (sampler->setup.options.goroutines || atomic_load(&sampler->wants_tasks))
        tasks_visit(sampler, before.ns);
    family_bury(sampler);
    if (!sampler->is_calm || sampler->pace.stride == 1) /* calm ticks are too cheap to be worth a clock */
        charge_tick(sampler, sampler->visiting_ns - visited_ns);
    pace_plan(&sampler->pace, sampler->is_calm);
}

/* False if it is to halt instead. Stops that came at the very moment are left to the caller. */
static bool await_moment(struct sampler *sampler, uint64_t moment_ns)
{
    while (!atomic_load(&sampler->must_halt)) {
        sampler->tick_ns = clock_now_ns();
        if (sampler->tick_ns >= sampler->origin_ns + moment_ns)
            return true;
        tracee_await(sampler->origin_ns + moment_ns);
        sampler->tick_ns = clock_now_ns();
        /* A tick that is due goes first, or it would miss where a stopped thread stands. */
        if (sampler->tick_ns < sampler->origin_ns + moment_ns)
            stops_collect(sampler);
    }
    return false;
}

/* Until its exec, a command is a copy of tprof. */
static void await_exec(struct sampler *sampler)
{
    const struct timespec pause = clock_timespec(EXEC_POLL_NS);
    struct proc_stat stat;
    while (sampler->starting_pid && !atomic_load(&sampler->must_halt)) {
        if (proc_read_stat(sampler->starting_pid, sampler->starting_pid, &stat) && stat.is_mere_fork &&
            !stat.is_exiting)
            nanosleep(&pause, NULL);
        else
            sampler->starting_pid = 0;
    }
}

/* Meeting thousands of threads takes a while, which is spent before the clock starts, and at no priority. */
static void meet_threads(struct sampler *sampler)
{
    sampler->tick_ns = clock_now_ns();
    family_discover(sampler, sampler->pace.done);
    if (crowd_is_there(sampler)) {
        look_at_hot(sampler);
        stops_finish(sampler);
        VEC_EACH (thread, &sampler->hot)
            engine_review(sampler, *thread, 1);
        crowd_cool(sampler, 0);
    }
    family_bury(sampler);
    struct pace_costs costs = first_costs(sampler);
    VEC_EACH (thread, &sampler->hot)
        costs.runnable_ticks += (*thread)->identity.state_letter == 'R';
    costs.ticks = 1;
    pace_expect(&sampler->pace, costs.runnable_ticks, &costs);
}

static void let_hot_go(struct sampler *sampler, size_t first)
{
    stops_finish(sampler);
    for (size_t i = first; i < sampler->hot.count; i++) {
        struct watched_thread *thread = sampler->hot.items[i];
        engine_end(sampler, thread);
        if (!thread->ended)
            ledger_blind(sampler, thread, BLIND_UNSEEN, due_now(sampler, thread));
        ledger_settle(sampler, thread, true);
    }
}

/* The last visit to a crowd takes a while too, and is made at no priority. It may make some threads hot. */
static void let_go(struct sampler *sampler)
{
    size_t hot_count = sampler->hot.count;
    sampler->is_ticking = sampler->gives_way = false;
    let_hot_go(sampler, 0);
    if (crowd_is_there(sampler))
        priority_take_turns();
    crowd_finish(sampler);
    let_hot_go(sampler, hot_count);
    if (sampler->task_processes) {
        priority_take_turns();
        tasks_finish(sampler);
    }
    family_bury(sampler);
}

/* A tracer is not stopped with the rest of tprof, so it looks whether that is why nobody reads. */
static bool must_stand_still(const struct sampler *sampler)
{
    return !atomic_load(&sampler->must_halt) && atomic_load(&sampler->ready) &&
           (batch_size(sampler->batch) > MOST_BATCH_BYTES ||
            (sampler->batch->events.count && thread_state_letter(proc_own_pid(), proc_own_pid()) == 'T'));
}

/* Stops the clock for a moment. Better no samples than a stalled target, or memory without bound. */
static void stand_still(struct sampler *sampler)
{
    VEC_EACH (thread, &sampler->hot) {
        if ((*thread)->engine == &perf_engine)
            engine_end(sampler, *thread);
    }
    sampler->held_ns = memory_held_ns(); /* no tick is coming for a stop to be left to */
    await_moment(sampler, profile_now_ns(sampler) + LONGEST_REVIEW_NS);
    stops_collect(sampler);
    skip_time(sampler);
    VEC_EACH (thread, &sampler->hot)
        ledger_settle(sampler, *thread, false);
    hand_over(sampler);
}

/* Ticks that keep outlasting their slots would take a whole processor, and at our priority starve a target on
 * it. Returns the moment until which to rest, or 0. */
static uint64_t plan_rest(struct sampler *sampler, uint64_t spent_ns)
{
    sampler->usual_spent_ns = MIN(sampler->spent_ns, spent_ns);
    sampler->spent_ns = spent_ns;
    return sampler->usual_spent_ns > sampler->pace.slot_ns / 2
               ? profile_now_ns(sampler) + MIN(spent_ns, LONGEST_REVIEW_NS)
               : 0;
}

static bool is_over(const struct sampler *sampler)
{
    return !family_first_target(sampler) || sampler->pace.done.ns >= sampler->pace.end_ns;
}

static void await_probe(struct sampler *sampler)
{
    if (sampler->is_probing)
        pthread_join(sampler->perf_probe, NULL);
    sampler->is_probing = false;
}

static void run(void *argument)
{
    struct sampler *sampler = argument;
    bool is_launching = sampler->starting_pid;
    prctl(PR_SET_TIMERSLACK, 1);
    /* A command is held until all is ready. A process that runs already keeps nobody waiting. */
    if (!is_launching)
        sem_post(&sampler->is_running);
    await_probe(sampler);
    if (is_launching) {
        take_priority(sampler, PREEMPTS);
        sem_post(&sampler->is_running);
        await_exec(sampler);
    } else {
        priority_take_turns();
    }
    meet_threads(sampler);
    if (!is_launching)
        take_priority(sampler, PREEMPTS);
    sampler->origin_ns = clock_now_ns() - sampler->pace.done.ns;
    sampler->held_ns = memory_held_ns();
    sampler->is_ticking = true;

    sampler->charged_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct review review = begin_review(sampler, FIRST_REVIEW_NS, sampler->charged_ns);
    uint64_t rest_until_ns = 0;
    while (!is_over(sampler) && await_moment(sampler, MAX(sampler->pace.due_ns, rest_until_ns))) {
        uint64_t began_ns = sampler->tick_ns;
        tick(sampler);
        review.late_ns += sampler->tick_ns - sampler->planned_ns;
        bool is_reviewed = !is_over(sampler) && began_ns >= review.due_ns;
        if (is_reviewed)
            review_threads(sampler, &review);
        uint64_t spent_ns = clock_now_ns() - began_ns - (memory_held_ns() - sampler->held_ns);
        rest_until_ns = is_held_up(sampler) ? 0 : plan_rest(sampler, spent_ns);
        while (is_reviewed && must_stand_still(sampler))
            stand_still(sampler);
    }
    let_go(sampler);
    if (sampler->watches_faults)
        fault_watch_forget(sampler->faults);
    sampler->watches_faults = false;
    sampler->gaps++;
    sampler->progress.is_last = is_over(sampler);
    close_batch(sampler);
    atomic_store(&sampler->has_ended, true);
    eventfd_write(sampler->setup.news_fd, 1);
}

/* It takes long, so the rest of tprof starts up meanwhile. */
static void *probe_perf(void *argument)
{
    struct sampler *sampler = argument;
    sampler->idle_ring = perf_ring_open_idle();
    sampler->has_perf = sampler->idle_ring;
    return NULL;
}

struct error *sampler_create(const struct sampler_setup *setup, struct sampler **created)
{
    struct perf_ring *idle_ring = setup->options.engine == ENGINE_PERF ? perf_ring_open_idle() : NULL;
    if (setup->options.engine == ENGINE_PERF && !idle_ring)
        return error_new(
            _("cannot use perf events: %s; run with sudo, set kernel.perf_event_paranoid to 1, or use "
              "--engine ptrace"),
            strerror(errno));
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->setup = *setup;
    sampler->random.state = clock_now_ns();
    sampler->pace = pace_make(setup->options.frequency_hz, setup->duration_ns, random_next(&sampler->random));
    sampler->batch = xcalloc(1, sizeof *sampler->batch);
    sampler->newest_pid_fd = proc_open_newest_pid();
    sampler->may_demote = !access_has_capability(CAP_SYS_PTRACE);
    sem_init(&sampler->is_running, 0, 0);
    sampler->unwinder = unwinder_create();
    sampler->scripts = (struct scripts){setup->modules, .needs_no_stop = setup->options.native_only};
    sampler->wants_tasks = setup->options.tasks;
    unwinder_set_debug_dirs(sampler->unwinder, setup->debug_dirs, setup->debug_dir_count);
    sampler->confirmed_stacks = sampler->snapshot_stacks = DICT_OF_KEYS(uint64_t);
    sampler->quota = quota_find();
    sampler->idle_ring = idle_ring;
    sampler->has_perf = idle_ring;
    sampler->is_probing = setup->options.engine == ENGINE_AUTO;
    if (sampler->is_probing)
        sampler->perf_probe = thread_start("tprof probe", probe_perf, sampler);
    if (setup->options.kernel)
        sampler_take_kernel(sampler);
    *created = sampler;
    return NULL;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_halt(sampler);
    await_probe(sampler);
    fault_watch_destroy(sampler->faults);
    perf_ring_close(sampler->idle_ring);
    family_deinit(sampler);
    unwinder_destroy(sampler->unwinder);
    if (sampler->decoder)
        decoder_destroy(sampler->decoder);
    kernel_symbols_destroy(sampler->kernel_symbols);
    VEC_FREE(&sampler->kernel_frames);
    scripts_deinit(&sampler->scripts);
    free(sampler->cache);
    for (size_t i = 0; i < MAX_STACK_PIECES; i++)
        VEC_FREE(&sampler->stack_bytes[i]);
    dict_deinit(&sampler->lessons);
    dict_deinit(&sampler->confirmed_stacks);
    dict_deinit(&sampler->call_sites);
    dict_deinit(&sampler->snapshot_stacks);
    batch_destroy(atomic_load(&sampler->ready));
    batch_destroy(sampler->batch);
    free(sampler);
}

bool sampler_add(struct sampler *sampler, pid_t pid, bool young)
{
    if (!family_add(sampler, pid, young || sampler->setup.options.children))
        return false;
    sampler->attached_pid = young ? 0 : pid;
    if (young) {
        sampler->newest_pid = sampler->starting_pid = pid;
        lineage_begin(&sampler->lineage, pid);
        pace_rejuvenate(&sampler->pace);
    } else if (sampler->setup.options.children) {
        family_add_descendants(sampler);
    }
    return true;
}

void sampler_invite(struct sampler *sampler, pid_t guest)
{
    size_t count = atomic_load(&sampler->guest_count);
    if (count == MOST_GUESTS)
        return;
    sampler->guests[count] = guest;
    atomic_store(&sampler->guest_count, count + 1);
}

void sampler_follow_children(struct sampler *sampler)
{
    atomic_store(&sampler->wants_children, true);
}

void sampler_take_tasks(struct sampler *sampler)
{
    atomic_store(&sampler->wants_tasks, true);
}

void sampler_take_kernel(struct sampler *sampler)
{
    if (!atomic_load(&sampler->wants_kernel))
        sampler->kernel_symbols = kernel_symbols_read();
    atomic_store(&sampler->wants_kernel, true);
}

struct fault_watch *sampler_take_memory(struct sampler *sampler)
{
    sampler->faults = fault_watch_create(&sampler->setup);
    atomic_store(&sampler->wants_memory, true);
    return sampler->faults;
}

void sampler_start(struct sampler *sampler)
{
    if (sampler->tracer)
        return;
    atomic_store(&sampler->must_halt, false);
    atomic_store(&sampler->has_ended, false);
    sampler->progress.is_last = false;
    sampler->tracer = tracer_start("tprof sampler", sampler->attached_pid, run, sampler);
    TEMP_FAILURE_RETRY(sem_wait(&sampler->is_running));
}

void sampler_halt(struct sampler *sampler)
{
    if (!sampler->tracer)
        return;
    atomic_store(&sampler->must_halt, true);
    tracer_wake(sampler->tracer);
    tracer_join(sampler->tracer);
    sampler->tracer = NULL;
}

struct batch *sampler_take(struct sampler *sampler)
{
    /* In this order, so that the last batch cannot overtake the one before it. */
    bool has_ended = atomic_load(&sampler->has_ended);
    struct batch *batch = atomic_exchange(&sampler->ready, NULL);
    if (batch || !has_ended)
        return batch;
    atomic_store(&sampler->has_ended, false);
    batch = sampler->batch;
    sampler->batch = xcalloc(1, sizeof *sampler->batch);
    return batch;
}
