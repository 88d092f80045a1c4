/* Sleeps in calls that a stop would end or prolong: the main thread in the one that the first argument names,
 * and a thread more for each further one. None of them returns by itself. */
#include <arpa/inet.h>
#include <linux/aio_abi.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <termios.h>

#include "ring.h"
#include "target.h"

enum {
    LONG_S = 1000
};

static char block[1 << 20];

static int unread_socket(int type)
{
    int ends[2];
    return socketpair(AF_UNIX, type, 0, ends) == 0 ? ends[0] : -1;
}

static long in_pause(void)
{
    return pause();
}

static long in_epoll_wait(void)
{
    struct epoll_event event;
    return epoll_wait(epoll_create1(0), &event, 1, LONG_S * 1000);
}

/* It has one byte of the five that it waits for, and may give up after so many tenths of a second. */
static long gather(cc_t tenths)
{
    struct termios modes;
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    unlockpt(master);
    int terminal = open(ptsname(master), O_RDWR | O_NOCTTY);
    tcgetattr(terminal, &modes);
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = 5;
    modes.c_cc[VTIME] = tenths;
    tcsetattr(terminal, TCSANOW, &modes);
    return write(master, "x", 1) + read(terminal, block, 5);
}

static long in_terminal(void)
{
    return gather(0);
}

static long in_timed_terminal(void)
{
    return gather(255);
}

static long in_aio(void)
{
    aio_context_t context = 0;
    struct io_event events[2];
    struct iocb request = {
        .aio_fildes = (uint32_t)open("/dev/zero", O_RDONLY), .aio_buf = (uintptr_t)block, .aio_nbytes = 1};
    syscall(SYS_io_setup, 2, &context);
    syscall(SYS_io_submit, context, 1, (struct iocb *[]){&request});
    return syscall(SYS_io_getevents, context, 2, 2, events, &(struct timespec){LONG_S, 0});
}

/* Where the kernel refuses a ring, AIO stands in for it. */
static long in_io_uring(void)
{
    struct ring ring;
    return ring_open(&ring) ? ring_submit(&ring, (struct io_uring_sqe){.opcode = IORING_OP_NOP}, 2)
                            : in_aio();
}

/* The listener's queue fills up. */
static long in_connect(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(listener, &address, sizeof address.sun_family) || listen(listener, 0) ||
        getsockname(listener, &address, &size))
        abort();
    for (;;) {
        int client = socket(AF_UNIX, SOCK_STREAM, 0);
        setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){LONG_S, 0}, sizeof(struct timeval));
        if (connect(client, &address, size) != 0)
            return -1;
    }
}

static long in_close(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, &address, size) || listen(listener, 1) || getsockname(listener, &address, &size) ||
        connect(client, &address, size))
        abort();
    while (send(client, block, sizeof block, MSG_DONTWAIT) > 0)
        continue;
    setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, LONG_S}, sizeof(struct linger));
    return close(client);
}

static long in_splice(void)
{
    int ends[2];
    if (pipe(ends) != 0 || fcntl(ends[1], F_SETPIPE_SZ, sizeof block) < 0 ||
        write(ends[1], block, sizeof block) < 0)
        abort();
    return splice(ends[0], NULL, unread_socket(SOCK_STREAM), NULL, sizeof block, 0);
}

static long send_many(int type)
{
    struct iovec part = {block, 50000};
    struct mmsghdr messages[100];
    for (size_t i = 0; i < 100; i++)
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &part, .msg_iovlen = 1}};
    return sendmmsg(unread_socket(type), messages, 100, 0);
}

static long in_sendmmsg(void)
{
    return send_many(SOCK_DGRAM);
}

static long in_stream(void)
{
    return send_many(SOCK_STREAM);
}

/* The standard input is a socket with one message. Its peer's leaving is an error, as it has not read ours.
 */
static long in_recvmmsg(void)
{
    struct mmsghdr messages[2] = {0};
    if (write(STDIN_FILENO, "x", 1) != 1 || recvmmsg(STDIN_FILENO, messages, 2, 0, NULL) != 1)
        abort();
    TALLY(errors, read(STDIN_FILENO, block, 1) < 0);
    return 0;
}

static void *sleep_in(void *name)
{
    static const struct {
        const char *name;
        long (*sleep)(void);
    } kinds[] = {{"pause", in_pause},
                 {"epoll_wait", in_epoll_wait},
                 {"terminal", in_terminal},
                 {"io_uring", in_io_uring},
                 {"aio", in_aio},
                 {"connect", in_connect},
                 {"close", in_close},
                 {"splice", in_splice},
                 {"sendmmsg", in_sendmmsg},
                 {"recvmmsg", in_recvmmsg},
                 {"timed_terminal", in_timed_terminal},
                 {"sendmmsg_on_stream", in_stream}};
    size_t index = 0;
    while (strcmp(kinds[index].name, name) != 0)
        index++;
    READY();
    kinds[index].sleep();
    TALLY(returned, 1);
    for (;;)
        pause();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    for (int i = 2; i < argc; i++)
        pthread_create(&thread, NULL, sleep_in, argv[i]);
    sleep_in(argv[1]);
}
