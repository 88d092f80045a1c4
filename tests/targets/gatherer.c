/* At a byte on its standard input, waits for three events, which do not come in time:
 *
 *   gatherer aio          in io_getevents, with a timeout
 *   gatherer ring         in io_uring_enter, with a request for a timeout
 *   gatherer registered   the same through a registered descriptor
 *   gatherer counted      with a request that ends at the first event, which is one more byte. The third
 *                         comes long after the timeout
 *
 * It tallies the events that it has then, and how long that took. */
#include <linux/aio_abi.h>
#include <poll.h>
#include <sys/timerfd.h>

#include "ring.h"
#include "target.h"

enum {
    AWAITED = 3,
    TIMEOUT_S = 2,
};

static struct timespec timeout = {TIMEOUT_S, 0};

__attribute__((noinline)) void landmark(void)
{
    TALLY(returned, 1);
}

static void await_start(bool is_supported)
{
    char byte;
    TALLY(unsupported, !is_supported);
    READY();
    if (read(STDIN_FILENO, &byte, 1) != 1)
        exit(0);
    TALLY(began_ns, target_now_ns());
}

static long gather_from_aio(void)
{
    aio_context_t context = 0;
    struct io_event events[AWAITED];
    struct iocb request = {
        .aio_fildes = (uint32_t)open("/dev/zero", O_RDONLY), .aio_buf = (uintptr_t)events, .aio_nbytes = 1};
    await_start(syscall(SYS_io_setup, AWAITED, &context) == 0 &&
                syscall(SYS_io_submit, context, 1, (struct iocb *[]){&request}) == 1);
    return syscall(SYS_io_getevents, context, AWAITED, AWAITED, events, &timeout);
}

static void submit_poll(struct ring *ring, int fd)
{
    ring_submit(ring, (struct io_uring_sqe){.opcode = IORING_OP_POLL_ADD, .fd = fd, .poll32_events = POLLIN},
                0);
}

static long gather_from_ring(bool registers, bool counts)
{
    const struct io_uring_sqe request = {
        .opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&timeout, .len = 1, .off = counts};
    struct ring ring;
    bool is_supported = ring_open(&ring) && ring_lists_completions(&ring);
    struct io_uring_rsrc_update slot = {.offset = UINT32_MAX, .data = (uint64_t)ring.fd};
    await_start(is_supported && (!registers || syscall(SYS_io_uring_register, ring.fd,
                                                       IORING_REGISTER_RING_FDS, &slot, 1) == 1));
    if (counts) {
        int timer = timerfd_create(CLOCK_MONOTONIC, 0);
        timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 2 * TIMEOUT_S}, NULL);
        submit_poll(&ring, timer);
        submit_poll(&ring, STDIN_FILENO);
    } else {
        ring_submit(&ring, (struct io_uring_sqe){.opcode = IORING_OP_NOP}, 0);
    }
    ring_submit(&ring, request, 0);
    syscall(SYS_io_uring_enter, registers ? (int)slot.offset : ring.fd, 0, AWAITED,
            IORING_ENTER_GETEVENTS | (registers ? IORING_ENTER_REGISTERED_RING : 0), NULL, 0);
    long count = 0;
    for (int result; ring_take(&ring, &result);)
        count++;
    return count;
}

int main(int argc, char **argv)
{
    const char *kind = argv[argc - 1];
    long events = strcmp(kind, "aio") == 0
                      ? gather_from_aio()
                      : gather_from_ring(strcmp(kind, "registered") == 0, strcmp(kind, "counted") == 0);
    TALLY(events, events);
    TALLY(ended_ns, target_now_ns());
    landmark();
    pause();
}
