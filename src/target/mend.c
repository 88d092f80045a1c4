#include "target/mend.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "target/calls.h"
#include "target/recall.h"

static bool is_restart(long long result)
{
    return result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;
}

static bool is_sandboxed(pid_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && status.is_sandboxed;
}

/* Whether the signal would have broken into a call anyway. An ignored one does so only to a traced thread. */
static bool interrupts(pid_t tid, const struct tracee_stop *stop)
{
    int number = stop->signal;
    struct proc_status status;
    if (!number || !proc_read_status(tid, &status))
        return stop->job_stopped;
    uint64_t bit = UINT64_C(1) << (number - 1);
    bool is_ignored_by_default =
        number == SIGCHLD || number == SIGURG || number == SIGWINCH || number == SIGCONT;
    return status.caught_signals & bit || !(status.ignored_signals & bit || is_ignored_by_default);
}

/* Puts the thread before the instruction of a call. */
static void rewind_to(pid_t tid, struct cpu cpu, const struct proc_syscall *call, const uint64_t arguments[6])
{
    cpu_before_call(&cpu, call->pc, call->number, arguments);
    cpu_write(tid, &cpu);
}

/* The thread stops again before it executes an instruction of its own. */
static bool run_to_next_stop(pid_t tid)
{
    ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    ptrace(PTRACE_CONT, tid, 0, 0);
    return false;
}

/* False if it cannot be done. */
static bool begin_rest(pid_t tid, struct mend *mend, const struct tracee_stop *stop)
{
    const struct transfer_rest *rest = &mend->rest;
    long words[sizeof rest->scratch / sizeof(long)];
    memcpy(words, &rest->scratch, sizeof words);
    for (size_t i = 0; rest->scratch_address && i < ARRAY_SIZE(words); i++)
        if (ptrace(PTRACE_POKEDATA, tid, rest->scratch_address + i * sizeof *words, words[i]) != 0)
            return false;
    rewind_to(tid, stop->cpu, &mend->transfer.call, rest->arguments);
    ptrace(PTRACE_SYSCALL, tid, 0, (long)stop->signal);
    mend->phase = MEND_REWOUND;
    return true;
}

static void return_sum(pid_t tid, struct mend *mend, struct cpu *cpu)
{
    const struct proc_syscall *call = &mend->transfer.call;
    cpu_after_call(cpu, call->pc, call->number, call->arguments);
    cpu_set_result(cpu, (int64_t)mend->transfer.done);
    cpu_write(tid, cpu);
    mend->phase = MEND_FINISHED;
}

/* Whether a timeout or an error may leave the same result as a cut. Then only a stop is taken for its cause.
 */
static bool may_end_itself(long number)
{
    enum call_stop stop = call_of(number)->stop;
    return stop == CALL_CUT_RING || stop == CALL_CUT_EVENTS || stop == CALL_CUT_MESSAGES;
}

/* A signal that cuts the rest shows itself while the thread is rewound once more. So does the SIGPIPE of a
 * socket whose reader has left, which a call that had moved some bytes would not have raised. */
static bool go_on_finishing(pid_t tid, struct mend *mend, struct tracee_stop *stop)
{
    long long result = cpu_result(&stop->cpu);
    if (stop->at == AT_CALL_EXIT) {
        if (result > 0)
            transfer_advance(tid, &mend->transfer, &mend->rest, (uint64_t)result);
        bool was_over =
            mend->is_given_up || mend->has_lost_reader ||
            (result > 0 && !mend->rest.length_address && may_end_itself(mend->transfer.call.number));
        mend->has_lost_reader =
            result == -EPIPE &&
            S_ISSOCK(proc_read_descriptor(tid, (int)mend->transfer.call.arguments[0]).type);
        if (!was_over && (result > 0 || result == -EINTR || is_restart(result) || mend->has_lost_reader) &&
            transfer_find_rest(tid, &mend->transfer, &mend->rest) && begin_rest(tid, mend, stop))
            return false;
        return_sum(tid, mend, &stop->cpu);
        return run_to_next_stop(tid);
    }
    if (stop->at == AT_CALL_ENTRY) {
        mend->phase = MEND_IN_CALL;
        if (mend->is_given_up)
            ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    } else if (mend->has_lost_reader && stop->signal == SIGPIPE) {
        return_sum(tid, mend, &stop->cpu);
        return run_to_next_stop(tid);
    } else if (mend->is_given_up || interrupts(tid, stop)) {
        return_sum(tid, mend, &stop->cpu);
        return true;
    }
    ptrace(PTRACE_SYSCALL, tid, 0, (long)stop->signal);
    return false;
}

/* Gives the call as it was made. One that cannot be had is left as it is, but counts as cut, so that the
 * sampler follows the thread from then on. */
static bool recall(pid_t tid, struct mend *mend, struct tracee_stop *stop)
{
    bool is_known = recall_call(tid, stop, mend->is_sure);
    mend->transfer.call = proc_syscall_from_cpu(&stop->cpu);
    stop->was_cut |= !is_known && call_of(cpu_call(&stop->cpu))->use == USE_WRITE;
    return is_known;
}

static bool is_short(pid_t tid, struct mend *mend, struct tracee_stop *stop)
{
    struct transfer *transfer = &mend->transfer;
    long long result = cpu_result(&stop->cpu);
    /* io_uring counts what it has submitted, which may be nothing. */
    long long least = call_of(cpu_call(&stop->cpu))->stop == CALL_CUT_RING ? 0 : 1;
    *transfer =
        (struct transfer){proc_syscall_from_cpu(&stop->cpu), {.amount = UINT64_MAX}, (uint64_t)result};
    if (result < least || !transfer_find_rest(tid, transfer, &mend->rest) || !recall(tid, mend, stop))
        return false;
    transfer->promise = promise_of(tid, &transfer->call);
    if (!transfer_find_rest(tid, transfer, &mend->rest) || !cpu_call_is_native(tid, &stop->cpu))
        return false;
    stop->was_cut |= transfer->promise.has_no_rest; /* so that the sampler follows it, and cuts no other */
    return !transfer->promise.has_no_rest;
}

static bool begins_finishing(pid_t tid, struct mend *mend, struct tracee_stop *stop)
{
    return is_short(tid, mend, stop) && !interrupts(tid, stop) && begin_rest(tid, mend, stop);
}

/* Whether a call that no interrupt has met may have been broken by an ignored signal. The stop for that
 * signal cannot be counted on: another thread may take it, or the tracer let go before it. */
static bool looks_broken(pid_t tid, struct mend *mend, struct tracee_stop *stop)
{
    long long result = cpu_result(&stop->cpu);
    return result == -EINTR || result == -ERESTART_RESTARTBLOCK ||
           (!may_end_itself(cpu_call(&stop->cpu)) && is_short(tid, mend, stop));
}

/* ERESTART_RESTARTBLOCK has the thread make a call that a sandbox may kill for. */
static void restart_wait(pid_t tid, struct mend *mend, struct tracee_stop *stop)
{
    long long result = cpu_result(&stop->cpu);
    long number = cpu_call(&stop->cpu);
    if (stop->job_stopped || (result != -EINTR && result != -ERESTART_RESTARTBLOCK) ||
        recall_sees_signal(tid, stop))
        return;
    if ((result == -EINTR && call_of(number)->stop != CALL_HAS_ACTED && recall(tid, mend, stop)) ||
        (result == -ERESTART_RESTARTBLOCK && number != SYS_restart_syscall && is_sandboxed(tid))) {
        cpu_restart_call(tid, &stop->cpu);
        /* Work such as fallocate's begins anew, and would never end if every tick broke into it. */
        if (result == -EINTR && call_of(number)->stop == CALL_RESTARTS && call_of(number)->wait == WAIT_NONE)
            stop->was_cut = true;
    }
}

bool mend_put_off(pid_t tid, const struct tracee_stop *stop)
{
    struct proc_syscall call = proc_syscall_from_cpu(&stop->cpu);
    if (is_sandboxed(tid))
        return false;
    rewind_to(tid, stop->cpu, &call, call.arguments);
    return true;
}

bool mend_stop(pid_t tid, struct mend *mend, struct tracee_stop *stop, bool is_asked)
{
    if (mend_is_finishing(mend) && !go_on_finishing(tid, mend, stop))
        return false;
    stop->was_cut = mend->phase == MEND_FINISHED;
    if (stop->at != AT_NO_CALL)
        mend->is_sure = cpu_call(&stop->cpu) >= 0 && cpu_call(&stop->cpu) != SYS_rt_sigreturn;
    if (stop->at == AT_CALL_ENTRY && is_asked)
        mend_put_off(tid, stop);
    /* A result can be mended only on the kernel's way of delivering signals. */
    if (stop->at != AT_NO_CALL && (is_asked || looks_broken(tid, mend, stop)))
        return run_to_next_stop(tid);
    if (cpu_call(&stop->cpu) < 0)
        return true;
    if (stop->at == AT_NO_CALL && !stop->was_cut) {
        if (begins_finishing(tid, mend, stop))
            return false;
        restart_wait(tid, mend, stop);
    }
    stop->in_wait = is_restart(cpu_result(&stop->cpu));
    return true;
}

void mend_review(pid_t tid, struct mend *mend)
{
    if (mend->phase == MEND_IN_CALL && !mend->is_given_up && promise_has_lapsed(tid, &mend->transfer.call))
        mend_give_up(tid, mend);
}

void mend_give_up(pid_t tid, struct mend *mend)
{
    mend->is_given_up = mend_is_finishing(mend);
    if (mend->is_given_up)
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
}
