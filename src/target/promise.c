#include "target/promise.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <termios.h>

#include "base/compat.h"
#include "target/calls.h"
#include "target/memory.h"

enum {
    PATH_SIZE = 64,
    RING_INFO_SIZE = 16 << 10,
    MOST_GATHERED = 64,    /* a terminal hands over so many bytes, whatever it is set to wait for */
    KERNEL_LOG_MINOR = 11, /* /dev/kmsg, which gives one record to each read */
};

static bool blocks(pid_t tid, int fd)
{
    char text[128];
    proc_read(text, sizeof text, "%d/fdinfo/%d", tid, fd);
    const char *flags = strstr(text, "flags:");
    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

static bool is_stream(pid_t tid, int fd)
{
    char path[PATH_SIZE], protocol[32] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strstr(protocol, "TCP") || strstr(protocol, "STREAM");
}

static bool moves_all_bytes(pid_t tid, const struct proc_syscall *call)
{
    const struct call *row = call_of(call->number);
    int fd = (int)call->arguments[0], flags_at = call_argument(row, "M");
    uint64_t flags = flags_at < 0 ? 0 : call->arguments[flags_at];
    struct open_file descriptor = proc_read_descriptor(tid, fd);
    if (flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB))
        return false;
    if (S_ISCHR(descriptor.type) && descriptor.major == MEM_MAJOR)
        return descriptor.minor != KERNEL_LOG_MINOR; /* zeros, or random bytes */
    if (row->use == USE_READ)
        return flags & MSG_WAITALL && is_stream(tid, fd) && blocks(tid, fd);
    /* Only a fatal signal cuts a write to a file. */
    return (S_ISFIFO(descriptor.type) || S_ISSOCK(descriptor.type) || descriptor.is_terminal) &&
           blocks(tid, fd);
}

/* Unlike a file that is opened anew, a copy counts as no further reader, and raises no line of a serial port.
 */
static int copy_descriptor(pid_t tid, int fd)
{
    struct proc_status status;
    AUTO_CLOSE int process =
        proc_read_status(tid, &status) ? (int)syscall(SYS_pidfd_open, status.pid, 0) : -1;
    return (int)syscall(SYS_pidfd_getfd, process, fd, 0);
}

/* /dev/ptmx would give the modes of its other side. */
struct promise promise_of_terminal(pid_t tid, int fd, struct open_file terminal)
{
    struct termios modes;
    AUTO_CLOSE int ours = terminal.major == TTYAUX_MAJOR ? -1 : copy_descriptor(tid, fd);
    if (tcgetattr(ours, &modes) != 0)
        return (struct promise){0};
    unsigned least = modes.c_lflag & ICANON ? 1 : MIN(modes.c_cc[VMIN], (unsigned)MOST_GATHERED);
    /* The timer between bytes runs only once a read has its first one. */
    return (struct promise){least, least > 1 && modes.c_cc[VTIME]};
}

/* FIONREAD would wait for the pipe's lock, which a splice holds while it sleeps. */
static bool pipe_has_bytes(pid_t tid, int fd)
{
    AUTO_CLOSE int ours = S_ISFIFO(proc_read_descriptor(tid, fd).type) ? copy_descriptor(tid, fd) : -1;
    struct pollfd asked = {ours, POLLIN, 0};
    return poll(&asked, 1, 0) > 0 && asked.revents & POLLIN;
}

/* A pipe takes what it has room for. */
static bool takes_all(pid_t tid, int fd)
{
    mode_t type = proc_read_descriptor(tid, fd).type;
    return S_ISREG(type) || (!S_ISFIFO(type) && blocks(tid, fd));
}

/* recvmmsg leaves what remains of its timeout in its place. */
static bool moves_all_messages(pid_t tid, const struct proc_syscall *call)
{
    struct timespec left = {1, 0};
    struct live_memory live = live_memory_of(tid);
    int fd = (int)call->arguments[0];
    if (call->number == SYS_recvmmsg && call->arguments[4])
        memory_read(&live.memory, call->arguments[4], &left, sizeof left);
    return !(call->arguments[3] & (MSG_DONTWAIT | MSG_WAITFORONE | MSG_ERRQUEUE)) &&
           (left.tv_sec || left.tv_nsec) && blocks(tid, fd);
}

/* A message that was cut is followed by the next. And the size of the room for control data is overwritten.
 */
static bool loses_its_place(pid_t tid, const struct proc_syscall *call)
{
    struct live_memory live = live_memory_of(tid);
    if (call->number == SYS_recvmmsg)
        return moves_all_bytes(tid, call);
    return call->number == SYS_recvmsg &&
           memory_word(&live.memory, call->arguments[1] + offsetof(struct msghdr, msg_control));
}

enum ring_wait {
    RING_UNKNOWN, /* before Linux 5.16, for a registered descriptor, or while the ring is locked */
    RING_WAITS,
    RING_IS_OVER,
};

/* It waits until so many completions lie in the ring, or until a request for a timeout is complete. */
static enum ring_wait read_ring(pid_t tid, const struct proc_syscall *call)
{
    char text[RING_INFO_SIZE], expired[16], cancelled[16];
    if (call->arguments[3] & IORING_ENTER_REGISTERED_RING)
        return RING_UNKNOWN;
    ssize_t length = proc_read(text, sizeof text, "%d/fdinfo/%d", tid, (int)call->arguments[0]);
    const char *list = strstr(text, "\nCQEs:");
    if (!list)
        return RING_UNKNOWN;
    snprintf(expired, sizeof expired, "res:%d,", -ETIME);
    snprintf(cancelled, sizeof cancelled, "res:%d,", -ECANCELED);
    if (strtoul(list + strlen("\nCQEs:"), NULL, 10) >= (uint32_t)call->arguments[2] ||
        strstr(list, expired) || strstr(list, cancelled))
        return RING_IS_OVER;
    return length < RING_INFO_SIZE - 1 ? RING_WAITS : RING_UNKNOWN;
}

/* A wait for one completion can be made again unseen, since a timeout's request would be that one. */
static bool waits_on_ring(pid_t tid, const struct proc_syscall *call)
{
    uint32_t awaited = call->arguments[3] & IORING_ENTER_GETEVENTS ? (uint32_t)call->arguments[2] : 0;
    enum ring_wait wait = awaited ? read_ring(tid, call) : RING_IS_OVER;
    return wait == RING_WAITS || (wait == RING_UNKNOWN && awaited == 1);
}

bool promise_has_lapsed(pid_t tid, const struct proc_syscall *call)
{
    return call_of(call->number)->stop == CALL_CUT_RING && (uint32_t)call->arguments[2] > 1 &&
           read_ring(tid, call) == RING_IS_OVER;
}

static bool is_whole(pid_t tid, const struct proc_syscall *call)
{
    const uint64_t *arguments = call->arguments;
    switch (call_of(call->number)->stop) {
    case CALL_CUT_BUFFER:
    case CALL_CUT_VECTOR:
    case CALL_CUT_MESSAGE:
        return moves_all_bytes(tid, call);
    case CALL_CUT_MESSAGES:
        return moves_all_messages(tid, call);
    case CALL_CUT_SENDFILE:
        return takes_all(tid, (int)arguments[0]);
    case CALL_CUT_SPLICE:
        return pipe_has_bytes(tid, (int)arguments[0]) && takes_all(tid, (int)arguments[2]);
    case CALL_CUT_RANDOM:
    case CALL_CUT_COPY:
    case CALL_CUT_EVENTS: /* its timeout may have ended it, but a wait may be late, and never early */
        return true;
    case CALL_CUT_RING:
        return waits_on_ring(tid, call);
    default:
        return false;
    }
}

struct promise promise_of(pid_t tid, const struct proc_syscall *call)
{
    int fd = (int)call->arguments[0];
    struct open_file descriptor =
        call->number == SYS_read ? proc_read_descriptor(tid, fd) : (struct open_file){0};
    if (!descriptor.is_terminal)
        return is_whole(tid, call) ? (struct promise){MOST_BYTES, loses_its_place(tid, call)}
                                   : (struct promise){0};
    struct promise gathering = promise_of_terminal(tid, fd, descriptor);
    return gathering.amount > 1 && blocks(tid, fd) ? gathering : (struct promise){0};
}
