#include "target/transfer.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <linux/major.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "target/calls.h"
#include "target/memory.h"

/* The kernel moves no more in one call. */
#define MOST_BYTES UINT64_C(0x7ffff000)

enum {
    PATH_SIZE = 64,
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

bool transfer_is_whole(pid_t tid, const struct proc_syscall *call)
{
    const uint64_t *arguments = call->arguments;
    switch (call_of(call->number)->stop) {
    case CALL_CUT_BUFFER:
    case CALL_CUT_VECTOR:
    case CALL_CUT_MESSAGE:
        return moves_all_bytes(tid, call);
    case CALL_CUT_SENDFILE: {
        /* A pipe takes what it has room for. */
        mode_t type = proc_read_descriptor(tid, (int)arguments[0]).type;
        return S_ISREG(type) || (!S_ISFIFO(type) && blocks(tid, (int)arguments[0]));
    }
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
    if (done >= MOST_BYTES)
        return false;
    switch (call_of(transfer->call.number)->stop) {
    case CALL_CUT_BUFFER:
        return skip_bytes(done, &arguments[1], &arguments[2]);
    case CALL_CUT_VECTOR:
        return skip_elements(tid, done, &arguments[1], &arguments[2], rest, scratch_address);
    case CALL_CUT_MESSAGE:
        return skip_in_message(tid, transfer, rest, scratch_address);
    case CALL_CUT_RANDOM:
        return skip_bytes(done, &arguments[0], &arguments[1]);
    case CALL_CUT_SENDFILE:
        return skip_bytes(done, NULL, &arguments[3]);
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
