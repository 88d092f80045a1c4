/* Makes the call that the argument names so often that stops land in it, and tallies each result that it
 * would not have had unwatched. It tallies `unsupported` where the kernel refuses what it needs. */
#include <errno.h>
#include <linux/aio_abi.h>
#include <linux/fuse.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <termios.h>

#include "ring.h"
#include "target.h"

static char block[1 << 20];
static int ends[2];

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

/* One completion is there at once, and the other comes a little later. */
static void wait_for_two(bool submits)
{
    struct ring ring;
    int timer = timerfd_create(CLOCK_MONOTONIC, 0), result;
    struct io_uring_sqe later = {.opcode = IORING_OP_POLL_ADD, .fd = timer, .poll32_events = POLLIN};
    for (require(ring_open(&ring) && ring_lists_completions(&ring));; spin_us(20)) {
        timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 50000}, NULL);
        ring_submit(&ring, (struct io_uring_sqe){.opcode = IORING_OP_NOP}, 0);
        bool is_right =
            ring_submit(&ring, later, submits ? 2 : 0) == 1 &&
            (submits || syscall(SYS_io_uring_enter, ring.fd, 0, 2, IORING_ENTER_GETEVENTS, NULL, 0) == 0);
        note(is_right && ring_take(&ring, &result) && ring_take(&ring, &result));
    }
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
static void get_events(const struct timespec *timeout)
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
             syscall(SYS_io_getevents, context, 2, 2, events, timeout) == 2 &&
             events[0].data + events[1].data == 3);
    }
}

/* These results are short by their nature, and nothing may be added to them. */
static void exchange(int type)
{
    for (require(socketpair(AF_UNIX, type, 0, ends) == 0);;) {
        ssize_t size = write(ends[0], block, type == SOCK_DGRAM ? 50000 : sizeof block);
        note(size > 0 && size < (ssize_t)sizeof block &&
             recv(ends[1], block, sizeof block, MSG_WAITALL) == size);
    }
}

enum {
    BATCH = 32,
    LETTER_SIZE = 8,
    FOLLOWED_GAP_US = 500, /* between calls that are few enough to be followed */
};

/* The other side of a transfer: it does a little at a time, so that the call sleeps and wakes often. */
static void *take_slowly(void *size)
{
    static char part[1 << 16];
    for (uint8_t next = 0;; spin_us(5)) {
        ssize_t count = read(ends[1], part, (size_t)size);
        for (ssize_t i = 0; i < count; i++)
            TALLY(faults, (uint8_t)part[i] != next++);
    }
    return NULL;
}

static void *give_slowly(void *size)
{
    for (size_t at = 0;; at = (at + (size_t)size) % 256, spin_us(20))
        TALLY(faults, write(ends[1], block + at, (size_t)size) < 0);
    return NULL;
}

static void begin_peer(void *(*peer)(void *), size_t size)
{
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = (char)i;
    require(pthread_create(&(pthread_t){0}, NULL, peer, (void *)size) == 0);
}

static void splice_out(void)
{
    int store[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || pipe(store) ||
        fcntl(store[0], F_SETPIPE_SZ, sizeof block) < 0)
        abort();
    /* It asks for more than the pipe has, and must not wait for that. */
    for (begin_peer(take_slowly, 1 << 16);;)
        note(write(store[1], block, sizeof block) == sizeof block &&
             splice(store[0], NULL, ends[0], NULL, 2 * sizeof block, 0) == sizeof block);
}

static void move_letters(bool sends, int type)
{
    char letters[BATCH * LETTER_SIZE];
    struct iovec parts[BATCH];
    struct mmsghdr messages[BATCH];
    for (size_t i = 0; i < BATCH; i++) {
        parts[i] = (struct iovec){(sends ? block : letters) + i * LETTER_SIZE, LETTER_SIZE};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
    }
    if (socketpair(AF_UNIX, type, 0, ends) ||
        setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)))
        abort();
    for (begin_peer(sends ? take_slowly : give_slowly, LETTER_SIZE);;)
        note(sends ? sendmmsg(ends[0], messages, BATCH, 0) == BATCH
                   : recvmmsg(ends[0], messages, BATCH, 0, NULL) == BATCH &&
                         memcmp(letters, block, sizeof letters) == 0);
}

/* Each message is more than the socket holds, and has two parts. */
static void send_parcels(void)
{
    enum {
        COUNT = 4,
        SIZE = sizeof block / COUNT,
        ODD = 33333
    };
    struct iovec parts[COUNT][2];
    struct mmsghdr messages[COUNT];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        abort();
    for (begin_peer(take_slowly, 1 << 16);;) {
        for (size_t i = 0; i < COUNT; i++) {
            parts[i][0] = (struct iovec){block, ODD};
            parts[i][1] = (struct iovec){block + ODD, SIZE - ODD};
            messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = parts[i], .msg_iovlen = 2}};
        }
        note(sendmmsg(ends[0], messages, COUNT, 0) == COUNT);
        for (size_t i = 0; i < COUNT; i++)
            TALLY(faults, messages[i].msg_len != SIZE);
    }
}

/* Its timeout, which is looked at after each datagram, ends it long before it has all. */
static void receive_briefly(void)
{
    static struct mmsghdr messages[1000];
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, ends))
        abort();
    for (begin_peer(give_slowly, LETTER_SIZE);;) {
        int count = recvmmsg(ends[0], messages, 1000, 0, &(struct timespec){0, 200000});
        note(count > 0 && count < 1000);
    }
}

static void gather(cc_t tenths, bool polls)
{
    char keys[BATCH];
    struct termios modes = {.c_cflag = CS8 | CREAD, .c_cc[VMIN] = BATCH, .c_cc[VTIME] = tenths};
    ends[1] = posix_openpt(O_RDWR | O_NOCTTY);
    if (unlockpt(ends[1]) || tcsetattr(ends[0] = open(ptsname(ends[1]), O_RDWR | O_NOCTTY), TCSANOW, &modes))
        abort();
    int poller = epoll_create1(0);
    begin_peer(give_slowly, 1);
    for (size_t at = 0;; spin_us(tenths ? FOLLOWED_GAP_US : 0)) {
        if (polls)
            epoll_wait(poller, &(struct epoll_event){0}, 1, 0);
        ssize_t size = read(ends[0], keys, BATCH);
        note(size == BATCH && memcmp(keys, block + at, BATCH) == 0);
        at = (at + (size_t)size) % 256;
    }
}

static void receive_with_control(void)
{
    char letters[2 * BATCH], control[64];
    struct iovec part = {letters, sizeof letters};
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        abort();
    for (begin_peer(give_slowly, 1);; spin_us(FOLLOWED_GAP_US)) {
        struct msghdr message = {
            .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
        note(recvmsg(ends[0], &message, MSG_WAITALL) == sizeof letters);
    }
}

static void on_alarm(int number)
{
    TALLY(faults, number != SIGALRM);
}

/* Each wait ends by a real signal, and none may be made again: least of all with other arguments. */
static void be_signalled(bool on_other_stack)
{
    struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_ONSTACK};
    struct epoll_event event;
    int poller = epoll_create1(0);
    if (on_other_stack &&
        (sigaltstack(&(stack_t){block, 0, sizeof block}, NULL) || sigaction(SIGSEGV, &action, NULL)))
        abort();
    sigaction(SIGALRM, &action, NULL);
    for (require(setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL) == 0);;)
        note(epoll_wait(poller, &event, 1, -1) < 0 && errno == EINTR);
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
    if (strstr(what, "for_two"))
        wait_for_two(strcmp(what, "submit_for_two") == 0);
    if (strstr(what, "io_getevents"))
        get_events(strstr(what, "timed") ? &(struct timespec){.tv_sec = 1000} : NULL);
    if (strcmp(what, "datagram") == 0)
        exchange(SOCK_DGRAM);
    if (strcmp(what, "nonblocking") == 0)
        exchange(SOCK_STREAM | SOCK_NONBLOCK);
    if (strcmp(what, "splice") == 0)
        splice_out();
    if (strcmp(what, "timed_recvmmsg") == 0)
        receive_briefly();
    if (strcmp(what, "sendmmsg_on_stream") == 0)
        send_parcels();
    if (strstr(what, "mmsg"))
        move_letters(strcmp(what, "sendmmsg") == 0, strstr(what, "stream") ? SOCK_STREAM : SOCK_DGRAM);
    if (strstr(what, "terminal"))
        gather(strstr(what, "timed") ? 255 : 0, strstr(what, "polled"));
    if (strcmp(what, "recvmsg_with_control") == 0)
        receive_with_control();
    if (strstr(what, "signalled"))
        be_signalled(strcmp(what, "signalled") != 0);
    if (strcmp(what, "fuse") == 0)
        stat_on_fuse();
    return 2;
}
