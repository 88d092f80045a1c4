#include "target/stop_effect.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>

#include "target/calls.h"
#include "target/transfer.h"

/* A terminal that is set to gather several bytes, or to time out, hands over what it has at a signal. Opening
 * /dev/tty or /dev/ptmx anew would give another terminal. */
static bool waits_for_one_delivery(pid_t tid, int fd, struct open_file descriptor)
{
    struct termios modes;
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", tid, fd);
    AUTO_CLOSE int ours =
        descriptor.major == TTYAUX_MAJOR ? -1 : open(path, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    return tcgetattr(ours, &modes) == 0 && (modes.c_lflag & ICANON || modes.c_cc[VMIN] == 1);
}

static enum stop_effect effect_on_transfer(pid_t tid, const struct proc_syscall *call)
{
    const struct call *row = call_of(call->number);
    int fd = (int)call->arguments[0];
    struct open_file descriptor = proc_read_descriptor(tid, fd);
    /* A pipe takes so few bytes all at once, or not at all. */
    if (call->number == SYS_write && S_ISFIFO(descriptor.type) && call->arguments[2] <= PIPE_BUF)
        return STOP_UNNOTICED;
    if (row->use != USE_READ || transfer_is_whole(tid, call))
        return STOP_ENDS;
    if (descriptor.is_terminal)
        return waits_for_one_delivery(tid, fd, descriptor) ? STOP_UNNOTICED : STOP_ENDS;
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
    case CALL_CUT:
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
