#include "control/pause.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/i18n.h"
#include "target/access.h"
#include "target/proc.h"
#include "target/promise.h"
#include "target/tracer.h"

/* Another sampler holds a thread for microseconds, a debugger for good. */
#define REFUSAL_PATIENCE_NS (50 * NS_PER_MS)
#define RETRY_NS NS_PER_MS
#define LOOK_NS (10 * NS_PER_MS)

enum {
    QUEUED_DEADLINES = 8, /* how many deadlines are given to a thread that waits for a processor */
    MAX_ROUNDS = 1000,    /* of looking for new threads, which a chain of short ones could keep up for ever */
};

static int compare_threads(const void *left, const void *right)
{
    const struct paused_thread *a = left, *b = right;
    return COMPARE(a->tid, b->tid);
}

static struct paused_thread *find_among(const struct pause *pause, size_t sorted_count, pid_t tid)
{
    struct paused_thread key = {.tid = tid};
    return sorted_count ? bsearch(&key, pause->threads.items, sorted_count, sizeof key, compare_threads)
                        : NULL;
}

struct paused_thread *pause_find(struct pause *pause, pid_t tid)
{
    return find_among(pause, pause->threads.count, tid);
}

/* The letter of the thread's state, or 0 if it has exited. */
static char living_state(pid_t pid, pid_t tid, struct proc_stat *stat)
{
    if (!proc_read_stat(pid, tid, stat) || stat->state == 'Z' || stat->state == 'X')
        return 0;
    return stat->state;
}

static bool is_in_its_call(pid_t pid, const struct paused_thread *spared)
{
    struct proc_syscall call;
    struct tracee_stop stop;
    if (spared->is_guarded && tracee_poll(spared->tid, &stop) != TRACEE_PENDING)
        return false;
    if (spared->is_untouchable)
        return thread_state_letter(pid, spared->tid) != 'Z';
    return proc_read_syscall(pid, spared->tid, &call) && !call.running && call.pc == spared->call.pc &&
           call.sp == spared->call.sp &&
           memcmp(call.arguments, spared->call.arguments, sizeof call.arguments) == 0;
}

/* One of ours may have stayed behind: to see a call to its end, or for a stop that it has asked of a thread
 * which has yet to get a processor, as in a throttled cgroup. It may have let go since `state` was read. */
static bool has_earlier_tracer(pid_t tid, char state)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && (status.tracer || state == 't') && status.tracer != gettid() &&
           !access_foreign_tracer(tid);
}

/* Returns 0 or an errno, which is EBUSY until an earlier tracer lets go. A thread that has exited is no
 * failure. */
static int ask_to_stop(struct pause *pause, pid_t tid)
{
    struct proc_stat stat;
    if (!living_state(pause->pid, tid, &stat))
        return 0;
    if (stat.state == 't' && has_earlier_tracer(tid, stat.state))
        return EBUSY;
    struct paused_thread thread = {.tid = tid, .state = thread_state_of_letter(stat.state)};
    memcpy(thread.name, stat.name, sizeof thread.name);
    enum stop_effect effect = stop_effect_of(pause->pid, tid, &stat, &thread.call);
    thread.spared = effect > pause->most_effect;
    thread.is_untouchable = effect == STOP_FORBIDDEN;
    struct promise promise =
        thread.spared && effect == STOP_ENDS ? promise_of(tid, &thread.call) : (struct promise){0};
    thread.is_guarded = promise.amount && !promise.has_no_rest && tracee_guard(tid);
    int refusal = thread.spared ? 0 : tracee_interrupt(tid);
    if (refusal && !living_state(pause->pid, tid, &stat))
        return 0;
    if (refusal && !has_earlier_tracer(tid, stat.state))
        return refusal;
    if (refusal && (thread.call.running || stat.state == 'R'))
        return EBUSY;
    thread.spared |= refusal != 0;
    thread.asked_ns = clock_now_ns();
    VEC_PUSH(&pause->threads, thread);
    return 0;
}

/* Returns whether to look again: some were new, or the list fell short, as it can when one exits meanwhile.
 */
static bool ask_new_threads(struct pause *pause, int *refusal)
{
    pid_list tids = {0};
    size_t known_count = pause->threads.count;
    struct proc_stat stat;
    size_t expected_count = proc_read_stat(pause->pid, pause->pid, &stat) ? stat.thread_count : 0;
    bool fell_short = proc_list(pause->pid, &tids) && tids.count < expected_count;
    *refusal = 0;
    VEC_EACH (tid, &tids) {
        int number = find_among(pause, known_count, *tid) ? 0 : ask_to_stop(pause, *tid);
        if (number)
            *refusal = number;
    }
    VEC_FREE(&tids);
    VEC_SORT(&pause->threads, compare_threads);
    return fell_short || pause->threads.count > known_count;
}

/* Returns false if the thread is gone. */
static bool poll_thread(struct paused_thread *thread)
{
    enum tracee_status status = tracee_poll(thread->tid, &thread->stop);
    if (status == TRACEE_PENDING && thread->stopped) {
        /* It is being killed, or its id has passed to a thread that called exec. */
        tracee_interrupt(thread->tid);
        thread->asked_ns = clock_now_ns();
    }
    thread->stopped = status == TRACEE_STOPPED;
    return status != TRACEE_GONE;
}

/* Drops the dead, and the spared that have moved on, which are then found anew. Returns whether anything
 * changed. */
static bool poll_threads(struct pause *pause, bool also_stopped)
{
    size_t kept_count = 0;
    bool changed = false;
    VEC_EACH (thread, &pause->threads) {
        bool was_stopped = thread->stopped;
        bool lives = thread->spared ? is_in_its_call(pause->pid, thread)
                                    : (was_stopped && !also_stopped) || poll_thread(thread);
        changed |= !lives || thread->stopped != was_stopped;
        if (lives)
            pause->threads.items[kept_count++] = *thread;
    }
    pause->threads.count = kept_count;
    return changed;
}

static bool is_worth_waiting_for(pid_t pid, const struct paused_thread *thread, uint64_t now_ns)
{
    uint64_t waited_ns = now_ns - thread->asked_ns;
    if (thread->stopped || thread->spared || waited_ns >= QUEUED_DEADLINES * PAUSE_DEADLINE_NS)
        return false;
    if (waited_ns < LOOK_NS)
        return true;
    struct proc_stat stat;
    char state = living_state(pid, thread->tid, &stat);
    return state == 'R' || state == 't' || (state && waited_ns < PAUSE_DEADLINE_NS);
}

static bool await_stops(struct pause *pause)
{
    for (bool changed = false;;) {
        changed |= poll_threads(pause, false);
        uint64_t now_ns = clock_now_ns();
        bool waiting = false;
        VEC_EACH (thread, &pause->threads)
            waiting = waiting || is_worth_waiting_for(pause->pid, thread, now_ns);
        if (!waiting)
            return changed;
        tracee_await(now_ns + LOOK_NS);
    }
}

/* The death of a main thread is not reported while other threads live. */
static bool drop_dead_leader(struct pause *pause)
{
    struct paused_thread *leader = pause_find(pause, pause->pid);
    struct proc_stat stat;
    if (!leader || leader->stopped || leader->spared || living_state(pause->pid, pause->pid, &stat))
        return false;
    poll_thread(leader);
    size_t following_count = --pause->threads.count - (size_t)(leader - pause->threads.items);
    memmove(leader, leader + 1, following_count * sizeof *leader);
    return true;
}

/* Returns whether anything changed. */
static bool stop_all(struct pause *pause, int *refusal)
{
    uint64_t began_ns = clock_now_ns();
    bool changed = await_stops(pause);
    for (int round = 0; round < MAX_ROUNDS; round++) {
        if (ask_new_threads(pause, refusal)) {
            await_stops(pause);
            changed = true;
        } else if (*refusal == EBUSY && clock_now_ns() < began_ns + QUEUED_DEADLINES * PAUSE_DEADLINE_NS) {
            tracee_await(clock_now_ns() + LOOK_NS);
        } else if (*refusal && clock_now_ns() < began_ns + REFUSAL_PATIENCE_NS) {
            tracee_await(clock_now_ns() + RETRY_NS);
        } else {
            break;
        }
    }
    return drop_dead_leader(pause) || changed;
}

bool pause_refresh(struct pause *pause)
{
    int refusal;
    bool changed = poll_threads(pause, true);
    return stop_all(pause, &refusal) || changed;
}

void pause_insist(struct pause *pause, pid_t tid)
{
    struct paused_thread *thread = pause_find(pause, tid);
    if (thread && thread->spared && !thread->is_untouchable && tracee_interrupt(tid) == 0) {
        thread->spared = false;
        thread->asked_ns = clock_now_ns();
    }
    pause_refresh(pause);
}

bool pause_has_news(const struct pause *pause)
{
    bool asked_a_stopped_one = false;
    VEC_EACH (thread, &pause->threads) {
        if (thread->spared && !is_in_its_call(pause->pid, thread))
            return true;
        if (thread->spared || (thread->stopped && asked_a_stopped_one))
            continue;
        asked_a_stopped_one |= thread->stopped;
        struct tracee_stop stop;
        if (tracee_poll(thread->tid, &stop) != (thread->stopped ? TRACEE_STOPPED : TRACEE_PENDING))
            return true;
    }
    return false;
}

void pause_reap(const struct pause *pause)
{
    struct tracee_stop stop;
    VEC_EACH (thread, &pause->threads)
        tracee_poll(thread->tid, &stop);
}

void pause_release_others(struct pause *pause, pid_t kept)
{
    size_t kept_count = 0;
    VEC_EACH (thread, &pause->threads) {
        if (thread->stopped && thread->tid != kept)
            tracee_release(thread->tid, &thread->stop);
        else
            pause->threads.items[kept_count++] = *thread;
    }
    pause->threads.count = kept_count;
}

pid_t pause_live_tid(const struct pause *pause)
{
    VEC_EACH (thread, &pause->threads)
        if (thread->stopped)
            return thread->tid;
    return pause->threads.count ? pause->threads.items[0].tid : 0;
}

#define WAKER_PATIENCE_NS (20 * NS_PER_MS)

/* A spared thread that has woken shows no stack. An event loop is soon asleep again. */
static void take_unstopped(const struct pause *pause, const struct paused_thread *thread, uint64_t until_ns,
                           struct thread_image *image)
{
    thread_image_set_unstopped(image, pause->pid);
    while (thread->spared && image->call.running && clock_now_ns() < until_ns) {
        usleep(WAKER_PATIENCE_NS / NS_PER_US / 200);
        thread_image_set_unstopped(image, pause->pid);
    }
}

struct thread_image *pause_images(const struct pause *pause)
{
    uint64_t until_ns = clock_now_ns() + WAKER_PATIENCE_NS;
    struct thread_image *images = xcalloc(pause->threads.count, sizeof *images), *image = images;
    VEC_EACH (thread, &pause->threads) {
        image->tid = thread->tid;
        image->state = thread->state;
        memcpy(image->name, thread->name, sizeof image->name);
        if (thread->stopped) {
            thread_image_set_registers(image, &thread->stop.cpu, thread->stop.in_wait);
            image->has_vectors = vectors_read(thread->tid, &image->vectors);
        } else {
            take_unstopped(pause, thread, until_ns, image);
            image->spared = thread->spared || tracee_is_finishing(thread->tid);
        }
        image++;
    }
    return images;
}

struct error *pause_refusal(pid_t pid, int number)
{
    struct proc_status status;
    if (number == ESRCH || !proc_read_status(pid, &status))
        return error_new(_("process %d has ended"), pid);
    TRY(access_check_untraced(pid));
    TRY(access_check(pid));
    return error_new(_("cannot stop %d: %s; `tprof doctor -p %d` says what would allow it"), pid,
                     strerror(number), pid);
}

struct pause_job {
    pid_t pid;
    enum stop_effect most_effect;
    void (*visit)(struct pause *pause, void *context);
    void *context;
    struct error *error;
};

static void hold_pause(void *context)
{
    struct pause_job *job = context;
    struct pause pause = {.pid = job->pid, .most_effect = job->most_effect, .began_ns = clock_now_ns()};
    int refusal = 0;
    stop_all(&pause, &refusal);
    if (refusal || !pause.threads.count)
        job->error = pause_refusal(job->pid, refusal ? refusal : ESRCH);
    else
        job->visit(&pause, job->context);
    pause_release_others(&pause, 0);
    VEC_FREE(&pause.threads);
}

struct error *pause_run(pid_t pid, enum stop_effect most_effect,
                        void (*visit)(struct pause *pause, void *context), void *context)
{
    struct pause_job job = {.pid = pid, .most_effect = most_effect, .visit = visit, .context = context};
    tracer_run(pid, hold_pause, &job);
    return job.error;
}
