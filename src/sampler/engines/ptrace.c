/* The ptrace engine: interrupt, copy, let go, and then unwind. A stop comes only when the thread gets a
 * processor and leaves the kernel, so nothing here waits for one for long: the thread's due grows meanwhile.
 *
 * A transfer that a stop has cut is finished, but a kill of the tracer in the middle of that would spoil
 * data. So it must not become routine: such a thread is followed from then on. It stops at the entry and
 * exit of each call, a tick inside a call goes to the stack of its entry, and interrupts come between calls.
 */
#include <errno.h>
#include <linux/futex.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "sampler/below.h"
#include "sampler/crowd.h"
#include "sampler/engines/engine.h"
#include "sampler/engines/skid.h"
#include "sampler/ledger.h"
#include "target/calls.h"
#include "target/tracee.h"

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

#define LATE_STOP_NS (5 * NS_PER_MS)
#define LAST_STOP_NS (100 * NS_PER_MS)

/* A child that means to exec has done so before it has run for this long. */
#define BEFORE_EXEC_NS (3 * NS_PER_MS)

/* A thread is followed for this long after a transfer, and not again for as long once that cost too much. */
#define FOLLOWING_NS NS_PER_S
#define FOLLOWING_BURST_NS (20 * NS_PER_MS)

enum {
    STOPS_WITHOUT_SPIN = 15, /* after a spin in vain */
    STOPS_HELD = 256,        /* after a copy that fell short */
    FOLLOWING_PART = 10,     /* of a thread's time, that following it may take */
};

struct tracing {
    bool is_awaited, of_sleeper;
    uint64_t tick_ns, asked_ns; /* on the monotonic clock */
    struct proc_schedstat before;
    uint64_t own_turns;       /* since it was last seen, beyond the one that our stop gave it */
    struct mark seen_running; /* the last tick that found it so while its stop was awaited */
    unsigned spin_again_in;   /* stops */
    struct skid skid;

    bool is_followed, is_in_call;
    struct cpu entry;
    uint64_t last_transfer_ns;
    uint64_t earned_ns; /* the moment by which the stops of following are within their part of the time */
};

static bool is_traced(const struct tracing *tracing)
{
    return tracing->is_awaited || tracing->is_followed;
}

static void set_traced(struct sampler *sampler, struct tracing *tracing, bool is_awaited, bool is_followed)
{
    sampler->traced_count -= is_traced(tracing);
    tracing->is_awaited = is_awaited;
    tracing->is_followed = is_followed;
    sampler->traced_count += is_traced(tracing);
}

/* An exec under a tracer gains no privilege. A signal that is ignored would restart the timeout of a wait. */
static bool is_worth_following(struct tracing *tracing, const struct tracee_stop *stop)
{
    long number = cpu_call(&stop->cpu);
    const struct call *call = call_of(number);
    uint64_t now_ns = clock_now_ns();
    if (stop->job_stopped || !(stop->was_cut || tracing->is_followed) ||
        tracing->earned_ns > now_ns + FOLLOWING_BURST_NS)
        return false;
    if (stop->was_cut || (stop->at != AT_NO_CALL && call_is_transfer(call)))
        tracing->last_transfer_ns = now_ns;
    if (stop->at != AT_NO_CALL)
        tracing->earned_ns = MAX(tracing->earned_ns, now_ns) + UNTIMED_NS * FOLLOWING_PART;
    if (tracing->earned_ns > now_ns + FOLLOWING_BURST_NS) {
        tracing->earned_ns += FOLLOWING_NS;
        return false;
    }
    bool must_be_free = number == SYS_execve || number == SYS_execveat ||
                        (call->stop == CALL_RESTARTS && call->wait != WAIT_NONE && call->wait != WAIT_FILE);
    return !must_be_free && now_ns - tracing->last_transfer_ns < FOLLOWING_NS;
}

static void let_go_on(struct sampler *sampler, struct watched_thread *thread, const struct tracee_stop *stop)
{
    struct tracing *tracing = thread->engine_state;
    /* A followed thread would stand still whenever a quota freezes tprof. */
    set_traced(sampler, tracing, false, !sampler->quota.ns && is_worth_following(tracing, stop));
    tracing->is_in_call = tracing->is_followed && stop->at == AT_CALL_ENTRY;
    tracing->entry = stop->cpu;
    if (tracing->is_followed)
        tracee_resume(thread->tid, PTRACE_SYSCALL, stop->signal);
    else
        tracee_release(thread->tid, stop);
    thread->tally.stops++;
    thread->books.known_sleeps += thread->books.known_sleeps != 0;
}

/* Whether the stop is at the end of a call that does nothing but wait. */
static bool ends_wait(const struct proc_syscall *call)
{
    uint64_t operation = call->arguments[1] & (uint64_t)FUTEX_CMD_MASK;
    enum wait_kind kind = call_of(call->number)->wait;
    if (kind == WAIT_FUTEX)
        return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
    return kind == WAIT_SLEEP || kind == WAIT_POLL || kind == WAIT_SIGNAL || kind == WAIT_CHILD;
}

static bool has_skidded(struct watched_thread *thread, uint64_t weight_ns, uint64_t now_ns)
{
    struct skid *skid = &((struct tracing *)thread->engine_state)->skid;
    struct proc_stat stat;
    if (skid_wants_times(skid, now_ns, weight_ns) &&
        proc_read_stat(thread->process->pid, thread->tid, &stat)) {
        uint64_t tick_ns = proc_tick_ns();
        skid_tell(skid, (struct thread_times){now_ns, (stat.cpu_ticks - stat.system_ticks) * tick_ns,
                                              stat.system_ticks * tick_ns});
    }
    return !skid_admits(skid, weight_ns);
}

/* /proc calls a queued thread running. One that needed a new turn to leave a wait had been woken. Of any
 * other, the time that it has since been found to have queued tells: if that is less than has passed since
 * the tick began, it ran then, and it was we who pushed it off. */
static void credit_runnable(struct sampler *sampler, struct watched_thread *thread,
                            const struct tracee_stop *stop, uint64_t noticed_ns)
{
    const struct tracing *asked = thread->engine_state;
    uint64_t queued_ns = thread->seen.queue_ns - asked->before.queue_ns,
             elapsed_ns = noticed_ns - asked->tick_ns;
    struct proc_syscall call = proc_syscall_from_cpu(&stop->cpu);
    struct due due = due_now(sampler, thread);
    bool got_turn = thread->seen.turns != asked->before.turns;
    if (got_turn && !stop->in_wait && ends_wait(&call)) {
        sleeper_begin(sampler, thread, &call, true);
        ledger_credit_woken(sampler, thread, due);
        return;
    }
    uint64_t slots = MAX(due.ticks, elapsed_ns / sampler->pace.tick_ns), queued_slots = slots;
    /* One that takes turns with another gives way on waking it, too briefly for that to tell. */
    bool gave_way = got_turn && asked->own_turns > 1 && call.number >= 0 && due.ticks == 1 &&
                    account_overrun_ns(&thread->books.account, thread->seen.run_ns, 0);
    if (queued_ns <= elapsed_ns && slots && !gave_way)
        queued_slots = ((slots - 1) * queued_ns + elapsed_ns / 2) / MAX(elapsed_ns, 1);
    if (queued_slots)
        ledger_credit(sampler, thread, STATE_QUEUED, due_take(&due, queued_slots, slots));
    sampler->progress.ptrace_ticks += due.ticks;
    below_take_stop(sampler, thread, &stop->cpu);
    bool is_early = thread->books.below.work && !got_turn && due.ticks == 1 &&
                    has_skidded(thread, due.weight_ns, noticed_ns);
    sampler->progress.skidded_ticks += is_early;
    ledger_pass(thread, STATE_RUNNING, due);
    if (!is_early)
        ledger_sample(sampler, thread, STATE_RUNNING, due);
}

/* An exec that gave privilege would have shut us out. So if this one should have, it did not. */
static bool was_demoted(const struct watched_thread *thread, const struct cpu *registers)
{
    struct stat file;
    if (cpu_call(registers) != SYS_execve || cpu_result(registers) != 0)
        return false;
    AUTO_FREE char *path = xasprintf("/proc/%d/exe", thread->tid);
    return stat(path, &file) == 0 && (((file.st_mode & S_ISUID) && file.st_uid != geteuid()) ||
                                      ((file.st_mode & S_ISGID) && file.st_gid != getegid()));
}

/* How long the thread stood still before we noticed. Without a new turn, it can have done nothing else. */
static uint64_t unnoticed_ns(const struct tracing *asked, const struct proc_schedstat *after,
                             uint64_t noticed_ns)
{
    uint64_t elapsed_ns = noticed_ns - asked->asked_ns, ran_ns = after->run_ns - asked->before.run_ns;
    uint64_t still_ns = after->turns == asked->before.turns ? elapsed_ns - MIN(ran_ns, elapsed_ns) : 0;
    return MAX(MIN(elapsed_ns, NOTICE_NS), still_ns);
}

static void take_sample(struct sampler *sampler, struct watched_thread *thread,
                        const struct tracee_stop *stop)
{
    const struct tracing *asked = thread->engine_state;
    struct stack_extent *extent = &thread->extent;
    struct proc_schedstat after = asked->before;
    struct capture capture = {.registers = cpu_registers(&stop->cpu)};
    uint64_t noticed_ns = clock_now_ns(), held_before_ns = memory_held_ns();

    /* A sleeper loses nothing by being held, and must not be stopped a second time. A stop that was long in
     * coming stands for too much time to leave that to the next stack. */
    uint64_t stack_end = space_known_end(thread->process->space, cpu_sp(&stop->cpu));
    bool may_fall_short = extent->hold_for && (!extent->leads_on || extent->leads_on == stack_end);
    bool held = may_fall_short || asked->of_sleeper || stop->in_wait || !extent->deepest ||
                noticed_ns - asked->asked_ns > LATE_STOP_NS;
    proc_reread_schedstat(thread->schedstat_fd, &after);
    capture_copy(sampler, thread, &capture);
    held |= thread->script.is_overdue;
    if (held && capture_unwind_still(sampler, thread, &capture, false) && capture.copy.count > 1) {
        extent->hold_for = STOPS_HELD;
        extent->leads_on = stack_end;
    } else if (extent->hold_for) {
        extent->hold_for--;
    }
    if (sampler->may_demote && was_demoted(thread, &stop->cpu))
        sampler->progress.demoted_pid = thread->process->pid;
    let_go_on(sampler, thread, stop);
    if (!asked->of_sleeper) {
        uint64_t locked_ns = memory_held_ns() - held_before_ns;
        thread->tally.fixed_ns += locked_ns; /* a lower rate would only miss the call that locked it */
        thread->tally.lost_ns += unnoticed_ns(asked, &after, noticed_ns) +
                                 (clock_now_ns() - noticed_ns - locked_ns) +
                                 MIN(asked->before.queue_ns - thread->seen.queue_ns, RESUME_NS) +
                                 (stop->was_cut ? 4 : 1) * UNTIMED_NS;
    }
    thread->seen = after;
    thread->place = PLACE_UNKNOWN;

    if (!held) {
        crowd_give_way(sampler);
        capture_unwind(sampler, thread, &capture, false);
        if (capture.unwound.end == UNWIND_NEEDS_STACK) {
            extent->hold_for = STOPS_HELD; /* the next look takes this due too, and reads as far as it must */
            extent->leads_on = 0;
            return;
        }
        if (capture.lacks_script)
            return;
    }
    capture_keep(sampler, thread, &capture, asked->of_sleeper);
    /* A thread that has gone to sleep since the look does not show where it ran. */
    bool had_slept = stop->in_wait && after.turns != asked->before.turns;
    if (asked->of_sleeper)
        ledger_credit(sampler, thread, stop->job_stopped ? STATE_STOPPED : STATE_ASLEEP,
                      due_now(sampler, thread));
    else if (had_slept && sampler->pace.done.ticks <= thread->looked.ticks + 1)
        ledger_pass(thread, STATE_RUNNING, due_now(sampler, thread));
    else
        credit_runnable(sampler, thread, stop, noticed_ns);
    thread->books.known_sleeps += had_slept && thread->books.known_sleeps;
    thread->books.wait_is_new = !asked->of_sleeper;
    thread->place = stop->in_wait || stop->job_stopped ? PLACE_RESUMING : PLACE_RELEASED;
    thread->sleep.call = proc_syscall_from_cpu(&stop->cpu);
}

/* The thread cannot leave the kernel without us, so its stack stands still. Only its counts tell whether it
 * has run or queued there. */
static void sample_in_kernel(struct sampler *sampler, struct watched_thread *thread,
                             struct registers registers, struct due due, const struct proc_schedstat *now)
{
    struct capture capture = {.registers = registers};
    if (!due.weight_ns)
        return;
    capture_copy(sampler, thread, &capture);
    capture_unwind_still(sampler, thread, &capture, true);
    capture_keep(sampler, thread, &capture, false);
    const struct account *account = &thread->books.account;
    uint64_t queued_ns = MIN(account_overrun_ns(account, now->run_ns, due.weight_ns),
                             account_unseen_queue_ns(account, now->queue_ns));
    uint64_t slot_ns = MIN(sampler->pace.tick_ns, due.weight_ns);
    if (queued_ns >= slot_ns && proc_has_schedstat())
        ledger_credit(sampler, thread, STATE_QUEUED,
                      due_take(&due, queued_ns / slot_ns, due.weight_ns / slot_ns));
    thread->books.below.work = KERNEL_RUNNING;
    ledger_credit(sampler, thread, STATE_RUNNING, due);
    sampler->progress.ptrace_ticks += due.ticks;
}

/* Deals with the thread's stop or death, if that has come. Returns whether it had. */
static bool poll_stop(struct sampler *sampler, struct watched_thread *thread)
{
    struct tracing *tracing = thread->engine_state;
    struct tracee_stop stop;
    enum tracee_status status = is_traced(tracing) ? tracee_poll(thread->tid, &stop) : TRACEE_PENDING;
    if (status == TRACEE_GONE) {
        if (tracing->is_awaited)
            ledger_blind(sampler, thread, BLIND_EXITING, due_now(sampler, thread));
        set_traced(sampler, tracing, false, false);
    } else if (status == TRACEE_STOPPED && tracing->is_awaited) {
        take_sample(sampler, thread, &stop);
    } else if (status == TRACEE_STOPPED) {
        if (tracing->is_in_call) /* a tick that is due came before this end of the call */
            sample_in_kernel(sampler, thread, cpu_registers(&tracing->entry), due_now(sampler, thread),
                             &thread->seen);
        let_go_on(sampler, thread, &stop);
        thread->tally.fixed_ns += UNTIMED_NS;
        thread->place = PLACE_UNKNOWN;
    }
    return status != TRACEE_PENDING;
}

/* Returns 0, or the errno of the refusal. */
static int ask(struct sampler *sampler, struct watched_thread *thread, const struct proc_schedstat *before,
               bool of_sleeper)
{
    struct tracing *tracing = thread->engine_state;
    uint64_t asked_ns = clock_now_ns();
    int refusal = tracee_interrupt(thread->tid);
    if (refusal)
        return refusal;
    tracing->tick_ns = MAX(sampler->planned_ns, sampler->tick_ns - WAKING_NS);
    tracing->asked_ns = asked_ns;
    tracing->before = *before;
    tracing->own_turns = before->turns - MIN(thread->seen.turns + 1, before->turns);
    tracing->of_sleeper = of_sleeper;
    tracing->seen_running = of_sleeper ? thread->looked : sampler->pace.done;
    set_traced(sampler, tracing, true, tracing->is_followed);
    if (tracing->spin_again_in) {
        tracing->spin_again_in--;
        return 0;
    }
    while (!poll_stop(sampler, thread)) {
        if (clock_now_ns() - asked_ns > SPIN_NS) {
            tracing->spin_again_in = STOPS_WITHOUT_SPIN;
            break;
        }
        if (!thread->is_cold) /* only a hot thread's stop is known for one of ours */
            stops_collect(sampler);
        if (!tracing->is_awaited)
            break;
    }
    return 0;
}

/* A tracer is a process with a clock of its own, unless it is a thread. */
static bool may_be_throttled(struct sampler *sampler)
{
    clockid_t clock;
    if (!sampler->quota.ns || clock_getcpuclockid(proc_own_pid(), &clock) != 0)
        return false;
    uint64_t used_ns =
        clock_read_ns(clock) + (getpid() == proc_own_pid() ? 0 : clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));
    return !quota_has_room(&sampler->quota, used_ns, clock_now_ns());
}

bool stops_ask_sleeper(struct sampler *sampler, struct watched_thread *thread,
                       const struct proc_schedstat *now)
{
    return !is_traced(thread->engine_state) && !may_be_throttled(sampler) &&
           ask(sampler, thread, now, true) == 0;
}

static bool may_exec_soon(const struct watched_thread *thread, const struct proc_schedstat *now)
{
    struct proc_stat stat;
    return thread->tid == thread->process->pid && now->run_ns < BEFORE_EXEC_NS &&
           proc_read_stat(thread->tid, thread->tid, &stat) && stat.is_mere_fork;
}

static bool sample(struct sampler *sampler, struct watched_thread *thread, const struct proc_schedstat *now)
{
    enum blind_spot why = BLIND_NEWBORN;
    if (sampler->pace.done.ns == thread->looked.ns || thread->process->is_32_bit || may_be_throttled(sampler))
        return false;
    if (now->turns) {
        int refusal =
            sampler->may_demote && may_exec_soon(thread, now) ? -1 : ask(sampler, thread, now, false);
        if (!refusal)
            return true;
        why = refusal < 0                                        ? BLIND_FORKED
              : refusal == EPERM && ledger_name(sampler, thread) ? BLIND_REFUSED
                                                                 : BLIND_EXITING;
    }
    thread->seen = *now;
    ledger_blind(sampler, thread, why, due_now(sampler, thread));
    return true;
}

/* An awaited thread has gone to sleep in its call. Ticks that were held up would have found it awake for as
 * long as its counts say. */
static struct due due_before_sleep(const struct sampler *sampler, struct watched_thread *thread,
                                   const struct proc_schedstat *now)
{
    const struct tracing *tracing = thread->engine_state;
    uint64_t awake_ns = awake_since_ns(now, &tracing->before);
    struct mark until = tracing->seen_running;
    if (tracing->is_awaited)
        until.ns = MIN(until.ns + MIN(sampler->last_hold_ns, awake_ns), sampler->pace.done.ns);
    return due_until(thread, until);
}

/* To /proc a thread that has stopped for us is a sleeper, so the stop is looked for after each glance. */
static bool look(struct sampler *sampler, struct watched_thread *thread)
{
    struct tracing *tracing = thread->engine_state;
    struct glance glance;
    if (!is_traced(tracing))
        return false;
    sampler->is_calm = false;
    thread->process->stirred = true;
    bool is_read = proc_reread_schedstat(thread->schedstat_fd, &glance.counts) &&
                   sleeper_read_call(sampler, thread, &glance.call);
    unsigned stops_met = tracee_stops_met(thread->tid);
    if (poll_stop(sampler, thread) && (!tracing->is_followed || sampler->pace.done.ns == thread->looked.ns))
        return sampler->pace.done.ns == thread->looked.ns;
    if (tracee_stops_met(thread->tid) != stops_met)
        glance.call.running = true;
    if (!is_read) {
        if (!tracing->is_awaited)
            ledger_blind(sampler, thread, BLIND_REFUSED, due_now(sampler, thread));
    } else if (!glance.call.running && !glance.call.pc) {
        /* The death of a main thread is not reported while other threads live. */
        set_traced(sampler, tracing, false, false);
        tracee_abandon(thread->tid);
        return false;
    } else if (!glance.call.running) {
        sample_in_kernel(sampler, thread, proc_syscall_registers(&glance.call),
                         due_before_sleep(sampler, thread, &glance.counts), &glance.counts);
        sleeper_look(sampler, thread, &glance, NULL);
        tracing->before = glance.counts;
        tracing->tick_ns = sampler->tick_ns;
    } else if (tracing->is_in_call) {
        sample_in_kernel(sampler, thread, cpu_registers(&tracing->entry), due_now(sampler, thread),
                         &glance.counts);
        thread->seen = glance.counts;
    } else if (tracing->is_awaited) {
        tracing->seen_running = sampler->pace.done;
    } else if (!sample(sampler, thread, &glance.counts)) {
        ledger_pass(thread, STATE_RUNNING, due_now(sampler, thread));
    }
    return true;
}

static struct watched_thread *traced_thread(const struct sampler *sampler, pid_t tid)
{
    VEC_EACH (thread, &sampler->hot)
        if ((*thread)->tid == tid && (*thread)->engine == &ptrace_engine &&
            is_traced((*thread)->engine_state))
            return *thread;
    return NULL;
}

void stops_collect(struct sampler *sampler)
{
    /* A followed thread may stop again at once, for ever. A stop that comes as we are held up is left to the
     * next tick, which has that time to give. */
    pid_t tid;
    for (size_t left = 2 * sampler->traced_count + 1;
         left > 0 && !is_held_up(sampler) && (tid = tracee_any_stopped()); left--) {
        struct watched_thread *thread = traced_thread(sampler, tid);
        struct tracee_stop stop;
        if (thread)
            poll_stop(sampler, thread);
        else if (tracee_poll(tid, &stop) == TRACEE_STOPPED)
            tracee_release(tid, &stop); /* an exec has given it another id */
    }
}

void stops_finish(struct sampler *sampler)
{
    for (uint64_t deadline_ns = clock_now_ns() + LAST_STOP_NS;; tracee_await(deadline_ns)) {
        bool is_awaited = false;
        stops_collect(sampler);
        VEC_EACH (thread, &sampler->hot) {
            if ((*thread)->engine != &ptrace_engine)
                continue;
            poll_stop(sampler, *thread);
            const struct tracing *tracing = (*thread)->engine_state;
            is_awaited |= tracing->is_awaited && (*thread)->looked.ns < sampler->pace.done.ns;
        }
        if (!is_awaited || clock_now_ns() >= deadline_ns)
            break;
    }
}

static bool begin(struct sampler *sampler, struct watched_thread *thread)
{
    (void)sampler;
    thread->engine_state = xcalloc(1, sizeof(struct tracing));
    return true;
}

static bool review(struct sampler *sampler, struct watched_thread *thread, uint64_t elapsed_ns,
                   bool is_unwanted)
{
    (void)sampler;
    (void)elapsed_ns;
    return is_traced(thread->engine_state) || (!is_unwanted && thread->tally.stops);
}

/* A thread that is still traced is released by the next stops_collect, or by the tracer's end. */
static void end(struct sampler *sampler, struct watched_thread *thread)
{
    set_traced(sampler, thread->engine_state, false, false);
    free(thread->engine_state);
}

const struct engine_kind ptrace_engine = {begin, look, sample, review, end};
