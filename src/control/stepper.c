#include "control/stepper.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "arch/patterns.h"
#include "base/i18n.h"
#include "control/breakpoint.h"
#include "target/memory.h"
#include "target/proc.h"
#include "target/tracer.h"

#define LOOK_NS (20 * NS_PER_MS)

enum {
    MAX_PEEKED_SIGNALS = 64,
};

/* Both signals are ignored by default. One that has no handler cannot be noticed, and where both have one,
 * as in Go, a real SIGWINCH is the less likely to merge with ours. */
static int harmless_signal(pid_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && status.caught_signals >> (SIGURG - 1) & 1 ? SIGWINCH : SIGURG;
}

/* The signal of a descriptor reaches only the processes of its owner, unless that is root. */
static bool may_signal(pid_t tid)
{
    struct proc_status status;
    return geteuid() == 0 || (proc_read_status(tid, &status) && status.uid == geteuid());
}

static enum stepper_means best_means(pid_t tid)
{
    if (breakpoints_are_off())
        return MEANS_TRAP_FLAG;
    return CPU_PASSES_BREAKPOINTS && may_signal(tid) ? MEANS_PERF : MEANS_DEBUG_REGISTER;
}

const char *stepper_refusal(pid_t pid)
{
    if (tracer_can_outlive(pid))
        return NULL;
    AUTO_CLOSE int fd = breakpoint_open_once(pid, 0);
    if (fd >= 0 && best_means(pid) == MEANS_PERF)
        return NULL;
    return _(
        "Here a step would put the process at risk, should tprof be killed: kernel.yama.ptrace_scope is 1, "
        "and no perf breakpoint is to be had. Run tprof with sudo.");
}

/* For a tracer that is ending, and whose stepper may be in any state: all that may be set is taken off. */
static bool halt_blindly(pid_t tid, struct tracee_stop *stop)
{
    struct stepper stepper;
    struct proc_status status = {0};
    proc_read_status(tid, &status);
    stepper_init(&stepper, status.pid, tid, &(struct tracee_stop){0});
    stepper.moving = stepper.flag_set = true;
    stepper.debug_control = ~0U;
    bool is_halted = stepper_halt(&stepper);
    *stop = stepper.stop;
    return is_halted;
}

void stepper_init(struct stepper *stepper, pid_t pid, pid_t tid, const struct tracee_stop *stop)
{
    *stepper = (struct stepper){
        .pid = pid,
        .tid = tid,
        .stop = *stop,
        .means = best_means(tid),
        .breakpoint_signal = harmless_signal(tid),
        .at_rest = true,
        .job_stopped = stop->job_stopped,
    };
    for (size_t i = 0; i < MARK_COUNT; i++)
        stepper->marks[i].fd = -1;
}

void stepper_init_at_exec(struct stepper *stepper, pid_t pid)
{
    struct tracee_stop stop = {0};
    cpu_read(pid, &stop.cpu);
    stepper_init(stepper, pid, pid, &stop);
    stepper->in_system_call = true; /* a single step out of execve would end in a SIGTRAP that kills it */
}

static void set_debug_registers(struct stepper *stepper, bool set)
{
    unsigned control = 0;
    for (size_t i = 0; set && i < MARK_COUNT; i++)
        control |= stepper->marks[i].placed ? 1U << i : 0;
    if (control != stepper->debug_control && cpu_enable_breakpoints(stepper->tid, control))
        stepper->debug_control = control;
}

static void remove_marks(struct stepper *stepper)
{
    for (size_t i = 0; i < MARK_COUNT; i++) {
        close_descriptor(&stepper->marks[i].fd);
        stepper->marks[i].placed = 0;
    }
}

static bool place_mark(struct stepper *stepper, size_t index)
{
    struct stepper_mark *mark = &stepper->marks[index];
    bool placed = true;
    if (mark->placed == mark->address)
        return true;
    if (stepper->means == MEANS_DEBUG_REGISTER) {
        placed = cpu_place_breakpoint(stepper->tid, index, mark->address);
    } else if (!mark->address || mark->fd < 0 || !breakpoint_move_signalling(mark->fd, mark->address)) {
        close_descriptor(&mark->fd);
        if (mark->address)
            mark->fd = breakpoint_open_signalling(stepper->tid, mark->address, stepper->breakpoint_signal);
        placed = mark->fd >= 0;
    }
    mark->placed = placed ? mark->address : 0;
    return placed;
}

/* Falls back to the next means where perf is denied, or the call counters have taken all four registers. */
static void place_marks(struct stepper *stepper)
{
    while (stepper->means != MEANS_TRAP_FLAG && !place_mark(stepper, MARK_GOAL)) {
        remove_marks(stepper);
        stepper->means++;
    }
    for (size_t i = MARK_GOAL + 1; stepper->means != MEANS_TRAP_FLAG && i < MARK_COUNT; i++)
        place_mark(stepper, i);
}

void stepper_mark(struct stepper *stepper, enum stepper_mark_kind mark, uint64_t address, uint64_t least_sp)
{
    stepper->marks[mark].address = address;
    stepper->marks[mark].least_sp = least_sp;
}

bool stepper_is_at(const struct stepper *stepper, enum stepper_mark_kind mark)
{
    const struct cpu *registers = &stepper->stop.cpu;
    return cpu_pc(registers) == stepper->marks[mark].address &&
           cpu_sp(registers) >= stepper->marks[mark].least_sp;
}

static bool is_on_a_breakpoint(const struct stepper *stepper)
{
    for (size_t i = 0; i < MARK_COUNT; i++)
        if (cpu_pc(&stepper->stop.cpu) == stepper->marks[i].placed)
            return !stepper->stop.in_wait;
    return false;
}

static bool is_by_flag(const struct stepper *stepper)
{
    return !stepper->marks[MARK_GOAL].address || stepper->means == MEANS_TRAP_FLAG || stepper->passed;
}

/* `request` is PTRACE_CONT, PTRACE_SYSCALL or PTRACE_SINGLESTEP. */
static void let_run(struct stepper *stepper, enum __ptrace_request request)
{
    tracee_resume(stepper->tid, request, stepper->stop.signal);
    stepper->flag_set = request == PTRACE_SINGLESTEP;
    stepper->moving = true;
    stepper->at_rest = false;
}

/* The thread stops again before it executes an instruction: in the handler, if its signal has one. */
static void let_settle(struct stepper *stepper)
{
    ptrace(PTRACE_INTERRUPT, stepper->tid, 0, 0);
    let_run(stepper, PTRACE_CONT);
    stepper->in_system_call = false;
}

static void resume(struct stepper *stepper)
{
    if (stepper->stop.signal) {
        stepper->signals++;
        /* If the breakpoint has fired just as this signal came, it must fire again after the handler. */
        if (is_on_a_breakpoint(stepper))
            cpu_pass_breakpoint(stepper->tid, &stepper->stop.cpu, false);
        let_settle(stepper);
        return;
    }
    if (cpu_pc(&stepper->stop.cpu) != stepper->passed && !stepper->in_system_call)
        stepper->passed = 0;
    if (!CPU_PASSES_BREAKPOINTS && stepper->has_fired && is_on_a_breakpoint(stepper))
        stepper->passed = cpu_pc(&stepper->stop.cpu);
    struct live_memory memory = live_memory_of(stepper->tid);
    bool enters_kernel =
        stepper->in_system_call ||
        (is_by_flag(stepper) &&
         (stepper->stop.in_wait || code_is_system_call(&memory.memory, cpu_pc(&stepper->stop.cpu))));
    bool by_register = !is_by_flag(stepper) && stepper->means == MEANS_DEBUG_REGISTER;
    set_debug_registers(stepper, by_register && !enters_kernel);
    /* A breakpoint's signal would be missed while it is blocked, and a blocked SIGTRAP loses its handler. The
     * thread never sees the change, since it stops at each system call. */
    if (!enters_kernel)
        tracee_borrow_signal(stepper->tid,
                             is_by_flag(stepper) || by_register ? SIGTRAP : stepper->breakpoint_signal);
    let_run(stepper, is_by_flag(stepper) && !enters_kernel ? PTRACE_SINGLESTEP : PTRACE_SYSCALL);
}

void stepper_start(struct stepper *stepper, uint64_t goal, uint64_t least_sp)
{
    tracee_set_halt(stepper->tid, halt_blindly);
    stepper_mark(stepper, MARK_GOAL, goal, least_sp);
    stepper->next_goal = 0;
    if (goal)
        place_marks(stepper);
    else
        remove_marks(stepper);
    stepper->has_fired = true;
    if (is_on_a_breakpoint(stepper))
        cpu_pass_breakpoint(stepper->tid, &stepper->stop.cpu, true);
    resume(stepper);
}

void stepper_redirect(struct stepper *stepper, uint64_t goal)
{
    stepper->next_goal = goal;
    if (!stepper->in_system_call)
        tracee_interrupt(stepper->tid);
}

static bool is_own_signal(const struct stepper *stepper, const siginfo_t *info)
{
    if (info->si_signo == stepper->breakpoint_signal)
        return info->si_code == POLL_IN;
    if (info->si_signo != SIGTRAP)
        return false;
    /* A step over a uprobe ends with a signal that the process seems to have sent to itself. */
    struct proc_status status;
    if (info->si_code == SI_USER)
        return stepper->flag_set && proc_read_status(stepper->pid, &status) && info->si_pid == status.own_tid;
    return info->si_code == TRAP_HWBKPT || info->si_code == TRAP_TRACE;
}

/* The number of a signal of ours that is still on its way, or 0. */
static int own_pending_signal(const struct stepper *stepper)
{
    siginfo_t infos[MAX_PEEKED_SIGNALS];
    struct __ptrace_peeksiginfo_args which = {.nr = MAX_PEEKED_SIGNALS};
    for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, stepper->tid, &which, infos)) > 0;) {
        for (long i = 0; i < count; i++)
            if (is_own_signal(stepper, &infos[i]))
                return infos[i].si_signo;
        which.off += (uint64_t)count;
    }
    return 0;
}

enum stop_cause {
    CAUSE_NONE, /* it has not stopped */
    CAUSE_DEATH,
    CAUSE_OWN_SIGNAL,
    CAUSE_CALL_BEGINS,
    CAUSE_CALL_ENDS,
    CAUSE_OTHER, /* an interruption, job control, or a signal of the thread's own */
};

/* Leaves in `stop` only a signal that is to be passed on. */
static enum stop_cause take_stop(struct stepper *stepper)
{
    enum tracee_status status = tracee_poll(stepper->tid, &stepper->stop);
    if (status != TRACEE_STOPPED)
        return status == TRACEE_GONE ? CAUSE_DEATH : CAUSE_NONE;
    siginfo_t info;
    enum stop_cause cause = CAUSE_OTHER;
    if (stepper->stop.at != AT_NO_CALL)
        cause = stepper->stop.at == AT_CALL_ENTRY ? CAUSE_CALL_BEGINS : CAUSE_CALL_ENDS;
    else if (stepper->stop.signal && ptrace(PTRACE_GETSIGINFO, stepper->tid, 0, &info) == 0 &&
             is_own_signal(stepper, &info))
        cause = CAUSE_OWN_SIGNAL;
    if (cause != CAUSE_OTHER)
        stepper->stop.signal = 0;
    stepper->moving = false;
    stepper->has_fired = cause == CAUSE_OWN_SIGNAL;
    stepper->at_rest = cause == CAUSE_OTHER && !stepper->flag_set;
    stepper->in_system_call = cause == CAUSE_CALL_BEGINS;
    stepper->system_calls += cause == CAUSE_CALL_BEGINS;
    return cause;
}

static bool has_executed(const struct cpu *registers)
{
    return (cpu_call(registers) == SYS_execve || cpu_call(registers) == SYS_execveat) &&
           cpu_result(registers) == 0;
}

enum move stepper_poll(struct stepper *stepper)
{
    enum stop_cause cause = take_stop(stepper);
    if (cause == CAUSE_NONE || cause == CAUSE_DEATH)
        return cause == CAUSE_NONE ? MOVE_GOING : MOVE_GONE;
    const struct tracee_stop *stop = &stepper->stop;
    if (stop->job_stopped && !stepper->job_stopped)
        return MOVE_JOB_STOPPED;
    if (cause == CAUSE_CALL_ENDS && stepper->system_calls && has_executed(&stop->cpu))
        return MOVE_EXECUTED;
    bool has_moved =
        cause == CAUSE_OWN_SIGNAL || ((cause == CAUSE_CALL_ENDS || stop->was_cut) && is_by_flag(stepper));
    bool is_there = !stepper->marks[MARK_GOAL].address;
    for (enum stepper_mark_kind mark = 0; mark < MARK_COUNT; mark++)
        is_there |= stepper_is_at(stepper, mark);
    if (has_moved && !stop->in_wait && is_there)
        return MOVE_ARRIVED;
    if (stepper->next_goal)
        stepper_start(stepper, stepper->next_goal, stepper->marks[MARK_GOAL].least_sp);
    else
        resume(stepper);
    return MOVE_GOING;
}

/* Sleeps until there may be news. Returns the letter of the thread's state after a long silence, else 'R'.
 * An exit or an exec waits until the other threads are collected, and a main thread may die unannounced. */
static char await_news(const struct stepper *stepper, uint64_t deadline_ns)
{
    uint64_t look_ns = clock_now_ns() + LOOK_NS;
    tracee_await(deadline_ns < look_ns ? deadline_ns : look_ns);
    if (clock_now_ns() < look_ns)
        return 'R';
    if (stepper->pause)
        pause_reap(stepper->pause);
    return thread_state_letter(stepper->pid, stepper->tid);
}

enum move stepper_wait(struct stepper *stepper, uint64_t deadline_ns)
{
    for (;;) {
        enum move move = stepper_poll(stepper);
        if (move == MOVE_ARRIVED && stepper->cancelled && *stepper->cancelled)
            return MOVE_CANCELLED;
        if (move != MOVE_GOING || clock_now_ns() >= deadline_ns)
            return move;
        if (stepper->cancelled && *stepper->cancelled)
            return MOVE_CANCELLED;
        if (await_news(stepper, deadline_ns) == 'Z')
            return MOVE_GONE;
    }
}

/* There is no giving up on a thread that a trap would kill. That is never one in a system call. */
static bool await_stop(struct stepper *stepper)
{
    uint64_t give_up_ns = clock_now_ns() + PAUSE_DEADLINE_NS;
    for (;;) {
        enum stop_cause cause = take_stop(stepper);
        if (cause != CAUSE_NONE)
            return cause != CAUSE_DEATH;
        char state = await_news(stepper, NO_DEADLINE);
        bool may_give_up = tracee_is_finishing(stepper->tid) ||
                           (state == 'D' && !stepper->debug_control && !stepper->flag_set);
        if (state == 'Z' || (may_give_up && clock_now_ns() >= give_up_ns)) {
            tracee_set_halt(stepper->tid, NULL);
            return false;
        }
    }
}

void stepper_release(struct stepper *stepper)
{
    if (stepper->moving && stepper->in_system_call) {
        remove_marks(stepper);
        tracee_set_halt(stepper->tid, NULL);
        tracee_abandon(stepper->tid);
    } else if (stepper_halt(stepper)) {
        tracee_release(stepper->tid, &stepper->stop);
    }
}

bool stepper_halt(struct stepper *stepper)
{
    remove_marks(stepper);
    if (stepper->moving && (tracee_interrupt(stepper->tid) != 0 || !await_stop(stepper)))
        return false;
    set_debug_registers(stepper, false);
    for (int pending; (pending = own_pending_signal(stepper)) || !stepper->at_rest;) {
        if (pending && !stepper->stop.signal && !stepper->in_system_call) {
            tracee_borrow_signal(stepper->tid, pending);
            let_run(stepper, PTRACE_CONT); /* it stops at once, to receive a signal */
        } else {
            let_settle(stepper);
        }
        if (!await_stop(stepper))
            return false;
    }
    tracee_set_halt(stepper->tid, NULL);
    return true;
}
