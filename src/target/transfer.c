#include "target/transfer.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/compat.h"
#include "target/calls.h"
#include "target/memory.h"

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

/* What was sent beside the bytes has gone with the first of them. */
static bool skip_in_message(pid_t tid, uint64_t done, uint64_t address, struct transfer_rest *rest,
                            uint64_t scratch_address)
{
    struct msghdr message;
    struct live_memory live = live_memory_of(tid);
    if (!memory_read(&live.memory, address, &message, sizeof message))
        return false;
    uint64_t vector = (uintptr_t)message.msg_iov, count = message.msg_iovlen;
    if (!skip_elements(tid, done, &vector, &count, rest, scratch_address))
        return false;
    rest->scratch.message.msg_hdr = (struct msghdr){.msg_iov = as_pointer(vector), .msg_iovlen = count};
    rest->scratch_address = scratch_address;
    rest->arguments[1] = scratch_address + sizeof rest->scratch.element;
    return true;
}

static uint32_t read_length(pid_t tid, uint64_t address)
{
    struct live_memory live = live_memory_of(tid);
    return (uint32_t)memory_word(&live.memory, address);
}

/* On a stream, the last message that sendmmsg counts may have gone in part. */
static bool skip_in_last_message(pid_t tid, const struct transfer *transfer, struct transfer_rest *rest,
                                 uint64_t scratch_address)
{
    uint64_t last = transfer->call.arguments[1] + (transfer->done - 1) * sizeof(struct mmsghdr);
    uint64_t length_address = last + offsetof(struct mmsghdr, msg_len);
    if (transfer->call.number != SYS_sendmmsg ||
        !skip_in_message(tid, read_length(tid, length_address), last, rest, scratch_address))
        return false;
    rest->length_address = length_address;
    rest->arguments[2] = 1;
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
    if (done >= transfer->promise.amount)
        return false;
    switch (call_of(transfer->call.number)->stop) {
    case CALL_CUT_BUFFER:
        arguments[2] = MIN(arguments[2], transfer->promise.amount);
        return skip_bytes(done, &arguments[1], &arguments[2]);
    case CALL_CUT_VECTOR:
        return skip_elements(tid, done, &arguments[1], &arguments[2], rest, scratch_address);
    case CALL_CUT_MESSAGE:
        return skip_in_message(tid, done, arguments[1], rest, scratch_address);
    case CALL_CUT_MESSAGES:
        if (skip_in_last_message(tid, transfer, rest, scratch_address))
            return true;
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

void transfer_advance(pid_t tid, struct transfer *transfer, const struct transfer_rest *rest, uint64_t result)
{
    if (!rest->length_address) {
        transfer->done += result;
        return;
    }
    /* The upper half of the word is padding, and the sum is too small to reach it. */
    struct live_memory live = live_memory_of(tid);
    ptrace(PTRACE_POKEDATA, tid, rest->length_address,
           memory_word(&live.memory, rest->length_address) +
               read_length(tid, rest->arguments[1] + offsetof(struct mmsghdr, msg_len)));
}
