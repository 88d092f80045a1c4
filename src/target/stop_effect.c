#include "target/stop_effect.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include "target/calls.h"
#include "target/promise.h"

static enum stop_effect effect_on_transfer(pid_t tid, const struct proc_syscall *call)
{
    const struct call *row = call_of(call->number);
    int fd = (int)call->arguments[0];
    struct open_file descriptor = proc_read_descriptor(tid, fd);
    /* A pipe takes so few bytes all at once, or not at all. */
    if (call->number == SYS_write && S_ISFIFO(descriptor.type) && call->arguments[2] <= PIPE_BUF)
        return STOP_UNNOTICED;
    if (row->use != USE_READ || row->stop == CALL_CUT_MESSAGES || promise_of(tid, call).amount)
        return STOP_ENDS;
    if (descriptor.is_terminal)
        return promise_of_terminal(tid, fd, descriptor).amount == 1 ? STOP_UNNOTICED : STOP_ENDS;
    /* Whether a socket has a timeout does not show from outside. */
    return S_ISFIFO(descriptor.type) ? STOP_UNNOTICED : STOP_RESTARTS;
}

static enum stop_effect effect_on_call(pid_t tid, const struct proc_syscall *call)
{
    switch (call_of(call->number)->stop) {
    case CALL_RESUMES:
        return STOP_UNNOTICED;
    case CALL_RESTARTS:
        return STOP_RESTARTS;
    case CALL_HAS_ACTED:
        return STOP_ENDS;
    default:
        return effect_on_transfer(tid, call);
    }
}

static bool has_timeout(const struct proc_syscall *call)
{
    const struct call *row = call_of(call->number);
    int at = call_argument(row, "mtv");
    /* Even without a timeout, poll is resumed as if it had one. */
    return at >= 0 && (row->arguments[at] == 'm' || call->arguments[at]);
}

enum stop_effect stop_effect_on_sleeper(pid_t tid, const struct proc_syscall *call)
{
    struct proc_status status;
    if (call->number < 0)
        return STOP_UNNOTICED;
    enum stop_effect effect = effect_on_call(tid, call);
    /* A sandbox may kill for the call by which the kernel resumes a wait that has a timeout. */
    bool is_at_risk = effect == STOP_UNNOTICED && has_timeout(call);
    return is_at_risk && proc_read_status(tid, &status) && status.is_sandboxed ? STOP_RESTARTS : effect;
}

enum stop_effect stop_effect_of(pid_t pid, pid_t tid, const struct proc_stat *stat, struct proc_syscall *call)
{
    if (!proc_read_syscall(pid, tid, call))
        *call = (struct proc_syscall){.running = true, .number = -1};
    if (stat->is_io_worker)
        return STOP_FORBIDDEN;
    bool is_stopped = stat->state == 'T' || stat->state == 't';
    return call->running || is_stopped ? STOP_UNNOTICED : stop_effect_on_sleeper(tid, call);
}
