#include "target/transfer.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <termios.h>

#include "base/compat.h"
#include "target/calls.h"
#include "target/memory.h"

/* The kernel moves no more in one call. */
#define MOST_BYTES UINT64_C(0x7ffff000)

enum {
    PATH_SIZE = 64,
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
unsigned transfer_gathering(pid_t tid, int fd, struct open_file terminal)
{
    struct termios modes;
    AUTO_CLOSE int ours = terminal.major == TTYAUX_MAJOR ? -1 : copy_descriptor(tid, fd);
    if (tcgetattr(ours, &modes) != 0)
        return 0;
    if (modes.c_lflag & ICANON || modes.c_cc[VMIN] == 1)
        return 1;
    return modes.c_cc[VTIME] ? 0 : MIN(modes.c_cc[VMIN], (unsigned)MOST_GATHERED);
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
           (left.tv_sec || left.tv_nsec) && blocks(tid, fd) && !is_stream(tid, fd);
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
        return true;
    case CALL_CUT_EVENTS:
        return !arguments[4];
    case CALL_CUT_RING:
        /* A timeout ends a wait for more than one, and leaves no sign of it. */
        return (uint32_t)arguments[2] == 1 &&
               (arguments[3] & (IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG)) == IORING_ENTER_GETEVENTS;
    default:
        return false;
    }
}

uint64_t transfer_promise(pid_t tid, const struct proc_syscall *call)
{
    int fd = (int)call->arguments[0];
    struct open_file descriptor =
        call->number == SYS_read ? proc_read_descriptor(tid, fd) : (struct open_file){0};
    if (!descriptor.is_terminal)
        return is_whole(tid, call) ? MOST_BYTES : 0;
    unsigned least = transfer_gathering(tid, fd, descriptor);
    return least > 1 && blocks(tid, fd) ? least : 0;
}

static void *as_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): it is the target's */
}

/* Makes the vector of `count` elements at `address` one of what is left. */
static bool skip_elements(pid_t tid, uint64_t done, uint64_t *address, uint64_t *count,
                          struct transfer_rest *rest, uint64_t scratch_address)
{
    struct iovec elements[IOV_MAX];
    struct live_memory live = live_memory_of(tid);
    if (*count > IOV_MAX || !memory_read(&live.memory, *address, elements, *count * sizeof *elements))
        return false;
    size_t index = 0;
    for (; index < *count && done >= elements[index].iov_len; index++)
        done -= elements[index].iov_len;
    if (index == *count)
        return false;
    if (done) {
        rest->scratch.element =
            (struct iovec){(char *)elements[index].iov_base + done, elements[index].iov_len - done};
        rest->scratch_address = scratch_address;
    }
    *address = done ? scratch_address : *address + index * sizeof *elements;
    *count = done ? 1 : *count - index;
    return true;
}

/* What was sent beside the bytes has gone with the first of them. What is received beside them ends a call
 * by its nature. */
static bool skip_in_message(pid_t tid, const struct transfer *transfer, struct transfer_rest *rest,
                            uint64_t scratch_address)
{
    struct msghdr message;
    struct live_memory live = live_memory_of(tid);
    if (!memory_read(&live.memory, rest->arguments[1], &message, sizeof message) ||
        (message.msg_control && call_of(transfer->call.number)->use == USE_READ))
        return false;
    uint64_t vector = (uintptr_t)message.msg_iov, count = message.msg_iovlen;
    if (!skip_elements(tid, transfer->done, &vector, &count, rest, scratch_address))
        return false;
    rest->scratch.message = (struct msghdr){.msg_iov = as_pointer(vector), .msg_iovlen = count};
    rest->scratch_address = scratch_address;
    rest->arguments[1] = scratch_address + sizeof rest->scratch.element;
    return true;
}

/* `buffer` may be NULL. */
static bool skip_bytes(uint64_t done, uint64_t *buffer, uint64_t *size)
{
    *size = MIN(*size, MOST_BYTES);
    if (done >= *size)
        return false;
    *size -= done;
    if (buffer)
        *buffer += done;
    return true;
}

bool transfer_find_rest(pid_t tid, const struct transfer *transfer, struct transfer_rest *rest)
{
    uint64_t *arguments = rest->arguments, done = transfer->done;
    uint64_t scratch_address = (transfer->call.sp - RED_ZONE_SIZE - sizeof rest->scratch) & ~UINT64_C(15);
    *rest = (struct transfer_rest){0};
    memcpy(arguments, transfer->call.arguments, sizeof rest->arguments);
    if (done >= transfer->promised)
        return false;
    switch (call_of(transfer->call.number)->stop) {
    case CALL_CUT_BUFFER:
        arguments[2] = MIN(arguments[2], transfer->promised);
        return skip_bytes(done, &arguments[1], &arguments[2]);
    case CALL_CUT_VECTOR:
        return skip_elements(tid, done, &arguments[1], &arguments[2], rest, scratch_address);
    case CALL_CUT_MESSAGE:
        return skip_in_message(tid, transfer, rest, scratch_address);
    case CALL_CUT_MESSAGES:
        arguments[1] += done * sizeof(struct mmsghdr);
        arguments[2] =
            MIN((uint32_t)arguments[2], transfer->call.number == SYS_sendmmsg ? IOV_MAX : UINT32_MAX);
        return skip_bytes(done, NULL, &arguments[2]);
    case CALL_CUT_RANDOM:
        return skip_bytes(done, &arguments[0], &arguments[1]);
    case CALL_CUT_SENDFILE:
        return skip_bytes(done, NULL, &arguments[3]);
    case CALL_CUT_SPLICE:
        arguments[5] |= SPLICE_F_NONBLOCK; /* it would have ended with the pipe empty */
        return skip_bytes(done, NULL, &arguments[4]);
    case CALL_CUT_COPY:
        return skip_bytes(done, NULL, &arguments[4]);
    case CALL_CUT_EVENTS:
        arguments[2] -= done;
        arguments[3] += done * sizeof(struct io_event);
        return skip_bytes(done, NULL, &arguments[1]);
    case CALL_CUT_RING:
        /* The result is the number submitted. The wait is left, unless that fell short. */
        arguments[1] = 0;
        return done == (uint32_t)transfer->call.arguments[1];
    default:
        return false;
    }
}
