#include "sampler/sampler.h"

#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/i18n.h"
#include "base/thread.h"
#include "sampler/family.h"
#include "sampler/lateness.h"
#include "sampler/ledger.h"
#include "sampler/look.h"
#include "sampler/misses.h"
#include "sampler/perf_share.h"
#include "sampler/priority.h"
#include "sampler/sleepers.h"
#include "sampler/stops.h"
#include "target/access.h"

/* Costs are reviewed, and a batch is handed over, at intervals that double from the first to the longest. */
#define FIRST_REVIEW_NS (8 * NS_PER_MS)
#define LONGEST_REVIEW_NS (100 * NS_PER_MS)

/* A tick that is later than this, as after a SIGSTOP of tprof, cannot speak for the time that was missed. */
#define MOST_LATE_NS (50 * NS_PER_MS)

#define EXEC_POLL_NS (50 * NS_PER_US)

/* The depth of a stack is forgotten by half in this time, so that perf can have the thread back. */
#define DEPTH_MEMORY_NS (4 * NS_PER_S)

enum {
    MOST_BATCH_BYTES = 64 << 20, /* then the sampler stands still until its reader is back */
    HASTY_SWITCH_HZ = 3000,      /* bursts of work are then hardly longer than a look takes */
    MANY_THREADS = 64,           /* with more, those asleep at the start are cold at once */
};

/* The stretch of time since the last review. */
struct review {
    struct mark since;
    uint64_t length_ns, due_ns; /* on the monotonic clock */
    uint64_t own_ns;            /* the sampler's CPU clock before that review, whose cost counts here */
};

static uint64_t profile_now_ns(const struct sampler *sampler)
{
    return clock_now_ns() - sampler->origin_ns;
}

static void close_batch(struct sampler *sampler)
{
    struct sampler_progress *progress = &sampler->progress;
    VEC_EACH (thread, &sampler->hot)
        ledger_flush(sampler, *thread);
    progress->watched_ns = sampler->pace.done.ns;
    progress->ticks = sampler->pace.done.ticks;
    progress->late_ns = sampler->pace.late_ns;
    progress->live_pid = sampler->processes.count ? sampler->processes.items[0]->pid : 0;
    sampler->batch->progress = *progress;
}

static void hand_over(struct sampler *sampler)
{
    if (atomic_load(&sampler->ready))
        return;
    close_batch(sampler);
    atomic_store(&sampler->ready, sampler->batch);
    sampler->batch = xcalloc(1, sizeof *sampler->batch);
    eventfd_write(sampler->setup.news_fd, 1);
}

static struct review begin_review(const struct sampler *sampler, uint64_t length_ns, uint64_t own_ns)
{
    return (struct review){sampler->pace.done, length_ns, clock_now_ns() + length_ns, own_ns};
}

static void review_costs(struct sampler *sampler, struct review *review)
{
    struct mark now = sampler->pace.done;
    uint64_t own_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct pace_costs costs = {.ticks = now.ticks - review->since.ticks,
                               .own_ns = own_ns - review->own_ns,
                               .processors = priority_processors()};
    bool forgets_depth = now.ns / DEPTH_MEMORY_NS != review->since.ns / DEPTH_MEMORY_NS;
    const struct watched_thread *busiest = NULL;
    VEC_EACH (thread, &sampler->hot) {
        const struct tally *tally = &(*thread)->tally;
        costs.lost_ns = MAX(costs.lost_ns, tally->lost_ns);
        costs.runnable_ticks += tally->running_ticks + tally->queued_ticks;
        if (tally_switch_hz(*thread, now.ns - review->since.ns) > HASTY_SWITCH_HZ)
            sampler->progress.hasty_ticks += tally->running_ticks;
        if (tally->running_ticks > (busiest ? busiest->tally.running_ticks : 0))
            busiest = *thread;
    }
    if (busiest)
        priority_step_aside(busiest->process->pid, busiest->tid);
    sampler->progress.lost_ns += pace_loss_ns(&costs);
    pace_adapt(&sampler->pace, &costs);

    VEC_EACH (each, &sampler->hot) {
        struct watched_thread *thread = *each;
        stops_collect(sampler);
        if (thread->place == PLACE_ASLEEP && !thread->tally.running_ticks && !thread->tally.switches)
            perf_share_close(sampler, thread);
        else
            perf_share_review(sampler, thread, costs.ticks, now.ns - review->since.ns);
        thread->tally = (struct tally){.turns = thread->seen.turns};
        if (forgets_depth && thread->extent.deepest > PERF_MAX_STACK / 2)
            thread->extent.deepest /= 2;
    }
    sleepers_cool(sampler, false);
    hand_over(sampler);
    *review = begin_review(sampler, MIN(review->length_ns * 2, LONGEST_REVIEW_NS), own_ns);
}

static void look_at_hot(struct sampler *sampler)
{
    for (size_t i = 0; i < sampler->hot.count; i++) {
        struct watched_thread *thread = sampler->hot.items[i];
        if (thread->looked.ns < sampler->pace.done.ns || thread->place == PLACE_UNKNOWN)
            look_at(sampler, thread, sampler->pace.done);
        if (sampler->awaited_count)
            stops_collect(sampler);
    }
}

/* Takes the time since the last tick's slot off the profile's clock. */
static void skip_time(struct sampler *sampler)
{
    uint64_t now_ns = profile_now_ns(sampler);
    uint64_t stalled_ns = MAX(now_ns, sampler->pace.done.ns) - sampler->pace.done.ns;
    VEC_EACH (thread, &sampler->hot)
        (*thread)->runnable.counted_ns = (*thread)->misses.counted_ns = 0;
    sampler->origin_ns += stalled_ns;
    sampler->progress.stalled_ns += stalled_ns;
}

static void tick(struct sampler *sampler)
{
    struct mark before = sampler->pace.done;
    if (sampler->tick_ns - sampler->origin_ns >
        sampler->pace.due_ns + 3 * sampler->usual_spent_ns + MOST_LATE_NS) {
        skip_time(sampler);
        sampler->tick_ns = sampler->origin_ns + before.ns;
    }
    sampler->planned_ns = MIN(sampler->origin_ns + sampler->pace.due_ns, sampler->tick_ns);
    pace_tick(&sampler->pace, sampler->tick_ns - sampler->origin_ns);
    family_discover(sampler, before);
    sampler->is_calm = sampler->hot.count > 0;
    look_at_hot(sampler);
    sleepers_visit(sampler);
    family_bury(sampler);
    pace_plan(&sampler->pace, sampler->is_calm);
}

/* False if it is to halt instead. */
static bool await_moment(struct sampler *sampler, uint64_t moment_ns)
{
    while (!atomic_load(&sampler->must_halt)) {
        sampler->tick_ns = clock_now_ns();
        if (sampler->tick_ns >= sampler->origin_ns + moment_ns)
            return true;
        tracee_await(sampler->origin_ns + moment_ns);
        sampler->tick_ns = clock_now_ns();
        if (sampler->awaited_count || sampler->tick_ns < sampler->origin_ns + moment_ns)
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

/* Meeting thousands of threads takes a while, which is spent before the clock starts. */
static void meet_threads(struct sampler *sampler)
{
    sampler->tick_ns = clock_now_ns();
    family_discover(sampler, sampler->pace.done);
    if (sampler->hot.count > MANY_THREADS) {
        look_at_hot(sampler);
        sleepers_cool(sampler, true);
    }
    family_bury(sampler);
    sampler->origin_ns = clock_now_ns() - sampler->pace.done.ns;
}

static void let_go(struct sampler *sampler)
{
    stops_finish(sampler);
    VEC_EACH (thread, &sampler->hot) {
        perf_share_close(sampler, *thread);
        lateness_settle(sampler, *thread);
        misses_settle(sampler, *thread);
        ledger_blind(sampler, *thread, BLIND_UNSEEN, due_until(*thread, sampler->pace.done));
    }
    sleepers_finish(sampler);
}

/* Stops the clock for a moment. Better no samples than a stalled target, or memory without bound. */
static void stand_still(struct sampler *sampler)
{
    await_moment(sampler, profile_now_ns(sampler) + LONGEST_REVIEW_NS);
    skip_time(sampler);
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
    return !sampler->processes.count || sampler->pace.done.ns >= sampler->pace.end_ns;
}

static void *run(void *argument)
{
    struct sampler *sampler = argument;
    prctl(PR_SET_TIMERSLACK, 1);
    if (!priority_preempt())
        VEC_EACH (process, &sampler->processes)
            priority_keep_off((*process)->pid);
    sem_post(&sampler->is_running);
    await_exec(sampler);
    meet_threads(sampler);

    struct review review = begin_review(sampler, FIRST_REVIEW_NS, clock_read_ns(CLOCK_THREAD_CPUTIME_ID));
    uint64_t rest_until_ns = 0;
    while (!is_over(sampler) && await_moment(sampler, MAX(sampler->pace.due_ns, rest_until_ns))) {
        uint64_t began_ns = sampler->tick_ns;
        tick(sampler);
        if (!is_over(sampler) && began_ns >= review.due_ns)
            review_costs(sampler, &review);
        rest_until_ns = plan_rest(sampler, clock_now_ns() - began_ns);
        while (batch_size(sampler->batch) > MOST_BATCH_BYTES && !atomic_load(&sampler->must_halt))
            stand_still(sampler);
    }
    let_go(sampler);
    sampler->progress.is_last = is_over(sampler);
    close_batch(sampler);
    atomic_store(&sampler->has_ended, true);
    eventfd_write(sampler->setup.news_fd, 1);
    return NULL;
}

/* The first perf event on a machine takes tens of milliseconds to open. Stops serve meanwhile. */
static void *probe_perf(void *argument)
{
    struct sampler *sampler = argument;
    atomic_store(&sampler->perf_is_allowed, engine_perf_refusal() == 0);
    atomic_store(&sampler->perf_is_probed, true);
    return NULL;
}

/* Each thread takes a descriptor. */
static void raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

struct error *sampler_create(const struct sampler_setup *setup, struct sampler **created)
{
    int refusal = setup->options.engine == ENGINE_PERF ? engine_perf_refusal() : 0;
    if (refusal)
        return error_new(
            _("cannot use perf events: %s; run with sudo, set kernel.perf_event_paranoid to 1, or use "
              "--engine ptrace"),
            strerror(refusal));
    raise_file_limit();
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->setup = *setup;
    sampler->random.state = clock_now_ns();
    sampler->pace = pace_make(setup->options.frequency_hz, setup->duration_ns, random_next(&sampler->random));
    sampler->batch = xcalloc(1, sizeof *sampler->batch);
    sampler->loadavg_fd = -1;
    sampler->may_demote = !access_has_capability(CAP_SYS_PTRACE);
    sem_init(&sampler->is_running, 0, 0);
    sampler->unwinder = unwinder_create();
    unwinder_set_debug_dirs(sampler->unwinder, setup->debug_dirs, setup->debug_dir_count);
    sampler->snapshot_stacks = DICT_OF_KEYS(uint64_t);
    atomic_init(&sampler->perf_is_allowed, setup->options.engine == ENGINE_PERF);
    atomic_init(&sampler->perf_is_probed, setup->options.engine != ENGINE_AUTO);
    if (setup->options.engine == ENGINE_AUTO)
        sampler->perf_probe = thread_start("tprof probe", probe_perf, sampler);
    *created = sampler;
    return NULL;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_halt(sampler);
    if (sampler->setup.options.engine == ENGINE_AUTO)
        pthread_join(sampler->perf_probe, NULL);
    family_deinit(sampler);
    unwinder_destroy(sampler->unwinder);
    for (size_t i = 0; i < MAX_STACK_PIECES; i++)
        VEC_FREE(&sampler->stack_bytes[i]);
    dict_deinit(&sampler->lessons);
    dict_deinit(&sampler->snapshot_stacks);
    batch_destroy(atomic_load(&sampler->ready));
    batch_destroy(sampler->batch);
    free(sampler);
}

bool sampler_add(struct sampler *sampler, pid_t pid, bool young)
{
    if (!family_add(sampler, pid, young || sampler->setup.options.children))
        return false;
    if (young) {
        sampler->newest_pid = sampler->starting_pid = pid;
        pace_rejuvenate(&sampler->pace);
    } else if (sampler->setup.options.children) {
        family_add_descendants(sampler);
    }
    return true;
}

void sampler_start(struct sampler *sampler)
{
    if (sampler->is_started)
        return;
    atomic_store(&sampler->must_halt, false);
    atomic_store(&sampler->has_ended, false);
    sampler->progress.is_last = false;
    sampler->is_started = true;
    sampler->thread = thread_start("tprof sampler", run, sampler);
    TEMP_FAILURE_RETRY(sem_wait(&sampler->is_running));
}

void sampler_halt(struct sampler *sampler)
{
    if (!sampler->is_started)
        return;
    atomic_store(&sampler->must_halt, true);
    pthread_kill(sampler->thread, SIGCHLD);
    pthread_join(sampler->thread, NULL);
    sampler->is_started = false;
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
