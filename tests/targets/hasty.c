/* Makes the call that the argument names so often that stops land in it, and tallies each result that it
 * would not have had unwatched. It tallies `unsupported` where the kernel refuses what it needs. */
#include <errno.h>
#include <linux/aio_abi.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <termios.h>

#include "ring.h"
#include "target.h"

static char block[1 << 20];

static void require(bool is_there)
{
    TALLY(unsupported, !is_there);
    READY();
    if (!is_there)
        exit(0);
}

static void note(bool is_right)
{
    TALLY(faults, !is_right);
    TALLY(calls, 1);
}

static void drain(void)
{
    int terminal = open("/dev/ptmx", O_RDWR | O_NOCTTY);
    for (require(terminal >= 0);;)
        note(tcdrain(terminal) == 0);
}

static void allocate(void)
{
    int file = memfd_create("room", 0);
    for (require(file >= 0);;)
        note(fallocate(file, 0, 0, 16 << 20) == 0 && ftruncate(file, 0) == 0);
}

static void submit_and_wait(void)
{
    struct ring ring;
    struct timespec brief = {0, 20000};
    struct io_uring_sqe request = {.opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&brief, .len = 1};
    int result;
    for (require(ring_open(&ring));; spin_us(20))
        note(ring_submit(&ring, request, 1) == 1 && ring_take(&ring, &result) && result == -ETIME);
}

/* A worker does the reading. With `once` it sleeps from then on. */
static void read_by_worker(bool once)
{
    struct ring ring;
    struct io_uring_sqe request = {.opcode = IORING_OP_READ,
                                   .flags = IOSQE_ASYNC,
                                   .fd = open("/dev/urandom", O_RDONLY),
                                   .addr = (uintptr_t)block,
                                   .len = sizeof block};
    int result;
    for (require(ring_open(&ring));; sleep(once ? 1000 : 0))
        note(ring_submit(&ring, request, 1) == 1 && ring_take(&ring, &result) && result == sizeof block);
}

/* One event is there at once, and the other comes a little later. */
static void get_events(void)
{
    aio_context_t context = 0;
    struct io_event events[2];
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    struct iocb first = {.aio_data = 1,
                         .aio_fildes = (uint32_t)open("/dev/zero", O_RDONLY),
                         .aio_buf = (uintptr_t)block,
                         .aio_nbytes = 1},
                second = {.aio_data = 2,
                          .aio_lio_opcode = IOCB_CMD_POLL,
                          .aio_fildes = (uint32_t)timer,
                          .aio_buf = POLLIN};
    for (require(syscall(SYS_io_setup, 8, &context) == 0);; spin_us(20)) {
        timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 50000}, NULL);
        memset(events, 0, sizeof events);
        note(syscall(SYS_io_submit, context, 2, (struct iocb *[]){&first, &second}) == 2 &&
             syscall(SYS_io_getevents, context, 2, 2, events, NULL) == 2 &&
             events[0].data + events[1].data == 3);
    }
}

/* These results are short by their nature, and nothing may be added to them. */
static void exchange(int type)
{
    int ends[2];
    for (require(socketpair(AF_UNIX, type, 0, ends) == 0);;) {
        ssize_t size = write(ends[0], block, type == SOCK_DGRAM ? 50000 : sizeof block);
        note(size > 0 && size < (ssize_t)sizeof block &&
             recv(ends[1], block, sizeof block, MSG_WAITALL) == size);
    }
}

/* Has a root folder and no more. It takes its time, and gives up a request when the kernel asks it to. */
static _Noreturn void serve_fuse(int device)
{
    const struct fuse_in_header *request = (const void *)block;
    while (read(device, block, sizeof block) > 0) {
        struct {
            struct fuse_out_header header;
            union {
                struct fuse_init_out init;
                struct fuse_attr_out attributes;
            };
        } reply = {.header = {.len = sizeof reply.header, .unique = request->unique}};
        if (request->opcode == FUSE_INIT) {
            reply.init = (struct fuse_init_out){.major = 7, .minor = 31, .max_write = 4096};
            reply.header.len += sizeof reply.init;
        } else if (request->opcode != FUSE_GETATTR) {
            continue;
        } else if (ppoll(&(struct pollfd){device, POLLIN, 0}, 1, &(struct timespec){0, 20000}, NULL) > 0) {
            reply.header.error = -EINTR;
        } else {
            reply.attributes = (struct fuse_attr_out){.attr = {.ino = 1, .mode = S_IFDIR | 0755}};
            reply.header.len += sizeof reply.attributes;
        }
        if (write(device, &reply, reply.header.len) < 0)
            break;
    }
    _exit(0);
}

/* The mount is in a namespace of its own, and ends with it. */
static void stat_on_fuse(void)
{
    char options[80];
    struct stat folder;
    int device = open("/dev/fuse", O_RDWR);
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
    require(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
            mkdir("mounted", 0755) == 0 && mount("hasty", "mounted", "fuse", 0, options) == 0);
    if (fork() == 0)
        serve_fuse(device);
    for (close(device);; spin_us(20))
        note(stat("mounted", &folder) == 0);
}

int main(int argc, char **argv)
{
    const char *what = argv[argc - 1];
    if (strcmp(what, "tcdrain") == 0)
        drain();
    if (strcmp(what, "fallocate") == 0)
        allocate();
    if (strcmp(what, "io_uring_enter") == 0)
        submit_and_wait();
    if (strstr(what, "worker"))
        read_by_worker(strcmp(what, "idle_worker") == 0);
    if (strcmp(what, "io_getevents") == 0)
        get_events();
    if (strcmp(what, "datagram") == 0)
        exchange(SOCK_DGRAM);
    if (strcmp(what, "nonblocking") == 0)
        exchange(SOCK_STREAM | SOCK_NONBLOCK);
    if (strcmp(what, "fuse") == 0)
        stat_on_fuse();
    return 2;
}
