#include "sampler/stops.h"

#include <sched.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "sampler/capture.h"
#include "sampler/ledger.h"
#include "sampler/misses.h"
#include "target/long_io.h"

/* A thread on another processor stops within this time. Spinning for it spares it our own waking up. */
#define SPIN_NS (40 * NS_PER_US)

/* The most that is counted as a stop's cost of the waits before and after it. Longer ones are for a processor
 * that the thread would have had to share anyway. */
#define RESUME_NS (30 * NS_PER_US)
#define NOTICE_NS (25 * NS_PER_US)

/* What no clock of ours sees of that cost: the thread's way into the stop, and its processor's waking. */
#define UNTIMED_NS (20 * NS_PER_US)

/* We may have pushed a thread off its processor this long before we could read the clock. */
#define WAKING_NS (100 * NS_PER_US)

#define LAST_STOP_NS (100 * NS_PER_MS)

#define MOST_RUN_BALANCE_NS (10 * NS_PER_MS)

enum {
    STOPS_WITHOUT_SPIN = 15, /* after a spin in vain */
    STOPS_HELD = 256,        /* after a copy that fell short */
};

int stops_ask(struct sampler *sampler, struct watched_thread *thread, struct due due,
              const struct proc_schedstat *before, bool of_sleeper)
{
    uint64_t asked_ns = clock_now_ns();
    int refusal = tracee_interrupt(thread->tid);
    if (refusal)
        return refusal;
    thread->stop = (struct awaited_stop){.due = due,
                                         .tick_ns = MAX(sampler->planned_ns, sampler->tick_ns - WAKING_NS),
                                         .asked_ns = asked_ns,
                                         .before = *before,
                                         .our_processor = sched_getcpu(),
                                         .is_awaited = true,
                                         .of_sleeper = of_sleeper};
    sampler->awaited_count++;
    thread->tally.stops++;
    if (thread->spin_again_in) {
        thread->spin_again_in--;
        return 0;
    }
    while (stops_poll(sampler, thread)) {
        if (clock_now_ns() - asked_ns > SPIN_NS) {
            thread->spin_again_in = STOPS_WITHOUT_SPIN;
            break;
        }
        stops_collect(sampler);
    }
    return 0;
}

/* Stopping one thread hands its processor to the next, which is then found running in the same tick. */
static bool was_let_in_by_us(const struct watched_thread *thread, const struct proc_schedstat *after,
                             uint64_t elapsed_ns)
{
    return after->run_ns - thread->seen.run_ns < elapsed_ns &&
           thread->stop.before.queue_ns - thread->seen.queue_ns > after->run_ns - thread->seen.run_ns;
}

/* A thread that was switched in after the look may have been pushed off by us, or may have been waiting: to
 * return from a call, or for another processor. It was, if its samples hold more running time than the
 * kernel has counted. */
static bool had_yet_to_run(struct watched_thread *thread, const struct proc_schedstat *after, bool is_in_call)
{
    struct proc_stat stat;
    uint64_t run_ns = after->run_ns, least_ns = run_ns - MIN(run_ns, MOST_RUN_BALANCE_NS);
    thread->credited_run_ns = MIN(MAX(thread->credited_run_ns, least_ns), run_ns + MOST_RUN_BALANCE_NS);
    return after->turns != thread->stop.before.turns && thread->credited_run_ns > run_ns &&
           (is_in_call || (proc_read_stat(thread->process->pid, thread->tid, &stat) &&
                           stat.processor != thread->stop.our_processor));
}

/* /proc calls a queued thread running. The time that it has since been found to have queued tells which it
 * was: if that is less than has passed since the tick began, it ran then, and it was we who pushed it off;
 * unless it waited for another processor. */
static void credit_runnable(struct sampler *sampler, struct watched_thread *thread,
                            const struct proc_schedstat *after, uint64_t elapsed_ns, bool is_in_call)
{
    struct due due = thread->stop.due;
    thread->credited_run_ns -= MIN(thread->credited_run_ns, MIN(elapsed_ns, WAKING_NS)); /* our own doing */
    uint64_t queued_ns = after->queue_ns - thread->stop.before.queue_ns;
    uint32_t queued_ticks = due.ticks;
    if (queued_ns <= elapsed_ns && due.ticks && !was_let_in_by_us(thread, after, elapsed_ns) &&
        (due.ticks > 1 || !had_yet_to_run(thread, after, is_in_call)))
        queued_ticks = (uint32_t)(((due.ticks - 1) * queued_ns + elapsed_ns / 2) / MAX(elapsed_ns, 1));
    sampler->progress.ptrace_ticks += due.ticks - queued_ticks;
    thread->tally.running_ticks += due.ticks - queued_ticks;
    if (queued_ticks)
        ledger_credit(sampler, thread, STATE_QUEUED, due_take(&due, queued_ticks));
    ledger_credit(sampler, thread, STATE_RUNNING, due.weight_ns ? misses_repay_running(thread, due) : due);
}

/* An exec that gave privilege would have shut us out. So if this one should have, it did not. */
static bool was_demoted(const struct watched_thread *thread, const struct user_regs_struct *registers)
{
    struct stat file;
    if (registers->orig_rax != SYS_execve || registers->rax != 0)
        return false;
    AUTO_FREE char *path = xasprintf("/proc/%d/exe", thread->tid);
    return stat(path, &file) == 0 && (((file.st_mode & S_ISUID) && file.st_uid != geteuid()) ||
                                      ((file.st_mode & S_ISGID) && file.st_gid != getegid()));
}

static void note_effects(struct sampler *sampler, struct watched_thread *thread,
                         const struct tracee_stop *stop, const struct proc_schedstat *after)
{
    if (long_io_write_was_cut(thread->tid, &stop->registers)) {
        sampler->progress.cut_pid = thread->process->pid;
        thread->does_long_io = true;
    }
    if (stop->repeat_ns) {
        misses_begin_grace(thread, after, stop->repeat_ns);
        thread->does_long_io = true;
    }
}

static void take_stop(struct sampler *sampler, struct watched_thread *thread, const struct tracee_stop *stop)
{
    const struct awaited_stop asked = thread->stop;
    struct stack_extent *extent = &thread->extent;
    struct proc_schedstat after = asked.before;
    struct capture capture = {.registers = registers_from_user(&stop->registers)};
    uint64_t noticed_ns = clock_now_ns();

    /* A sleeper loses nothing by being held, and must not be stopped a second time. */
    bool held = extent->hold_for || asked.of_sleeper || stop->in_wait || !extent->deepest;
    proc_reread_schedstat(thread->schedstat_fd, &after);
    capture_copy(sampler, thread, &capture);
    if (held && capture_unwind_still(sampler, thread, &capture, false) && capture.copy.count > 1)
        extent->hold_for = STOPS_HELD;
    else if (extent->hold_for)
        extent->hold_for--;
    if (sampler->may_demote && was_demoted(thread, &stop->registers))
        sampler->progress.demoted_pid = thread->process->pid;
    tracee_release(thread->tid, stop);
    uint64_t released_ns = clock_now_ns();
    if (!asked.of_sleeper)
        thread->tally.lost_ns += MIN(noticed_ns - asked.asked_ns, NOTICE_NS) + (released_ns - noticed_ns) +
                                 MIN(asked.before.queue_ns - thread->seen.queue_ns, RESUME_NS) + UNTIMED_NS;

    note_effects(sampler, thread, stop, &after);
    bool had_slept = stop->in_wait && !stop->repeat_ns && after.turns != asked.before.turns;
    thread->misses.known_sleeps += 1U + had_slept;

    if (!held) {
        capture_unwind(sampler, thread, &capture, false);
        if (capture.unwound.end == UNWIND_NEEDS_STACK) {
            /* The next look takes this due too, and reads as far as it must. */
            extent->hold_for = STOPS_HELD;
            due_give_back(thread, asked.due);
            thread->place = PLACE_UNKNOWN;
            return;
        }
    }
    capture_keep(sampler, thread, &capture, asked.of_sleeper);
    if (asked.of_sleeper)
        ledger_credit(sampler, thread, stop->job_stopped ? STATE_STOPPED : STATE_ASLEEP, asked.due);
    else if (had_slept && asked.due.ticks <= 1 && misses_keep_running(thread, asked.due))
        thread->tally.running_ticks += asked.due.ticks;
    else
        credit_runnable(sampler, thread, &after, noticed_ns - asked.tick_ns,
                        (long long)stop->registers.orig_rax >= 0);
    thread->place = PLACE_RELEASED;
    thread->seen = after;
    thread->call.pc = stop->registers.rip;
    thread->call.sp = stop->registers.rsp;
    thread->stop_broke_wait = stop->in_wait || stop->job_stopped;
}

static void stop_awaiting(struct sampler *sampler, struct watched_thread *thread)
{
    thread->stop.is_awaited = false;
    sampler->awaited_count--;
}

bool stops_poll(struct sampler *sampler, struct watched_thread *thread)
{
    struct tracee_stop stop;
    if (!thread->stop.is_awaited)
        return false;
    enum tracee_status status = tracee_poll(thread->tid, &stop);
    if (status == TRACEE_PENDING)
        return true;
    stop_awaiting(sampler, thread);
    if (status == TRACEE_STOPPED)
        take_stop(sampler, thread, &stop);
    else
        ledger_blind(sampler, thread, BLIND_EXITING, thread->stop.due);
    return false;
}

void stops_abandon(struct sampler *sampler, struct watched_thread *thread)
{
    stop_awaiting(sampler, thread);
    tracee_abandon(thread->tid);
    ledger_blind(sampler, thread, BLIND_EXITING, thread->stop.due);
}

static struct watched_thread *awaited(const struct sampler *sampler, pid_t tid)
{
    VEC_EACH (thread, &sampler->hot)
        if ((*thread)->tid == tid && (*thread)->stop.is_awaited)
            return *thread;
    return NULL;
}

void stops_collect(struct sampler *sampler)
{
    for (pid_t tid; (tid = tracee_any_stopped());) {
        struct watched_thread *thread = awaited(sampler, tid);
        struct tracee_stop stop;
        if (thread)
            stops_poll(sampler, thread);
        else if (tracee_poll(tid, &stop) == TRACEE_STOPPED)
            tracee_release(tid, &stop); /* an exec has given it another id */
    }
}

void stops_finish(struct sampler *sampler)
{
    for (uint64_t deadline_ns = clock_now_ns() + LAST_STOP_NS;; tracee_await(deadline_ns)) {
        stops_collect(sampler);
        VEC_EACH (thread, &sampler->hot)
            stops_poll(sampler, *thread);
        if (!sampler->awaited_count || clock_now_ns() >= deadline_ns)
            break;
    }
    VEC_EACH (thread, &sampler->hot) {
        if ((*thread)->stop.is_awaited) {
            stop_awaiting(sampler, *thread);
            ledger_blind(sampler, *thread, BLIND_UNSEEN, (*thread)->stop.due);
        }
    }
}
