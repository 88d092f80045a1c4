/* Moves a block by the call that the first argument names, over and over, and tallies as faults a short
 * result, a wrong byte and a changed register. Further arguments: sandbox  allows the moving thread no calls
 * but its own waits    follows each transfer with a short wait, which must end by its timeout asked    writes
 * to the standard output, once for each byte of the standard input aside    does the moving on a second
 * thread */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "sandbox.h"
#include "target.h"

enum {
    SIZE = 2 << 20,
    ODD = 333333, /* no buffer of the kernel's ends where an element does */
};

static char block[SIZE], received[SIZE], **words;
static int near_end, far_end, source;

static bool has(const char *word)
{
    for (char **each = words; *each; each++)
        if (strcmp(*each, word) == 0)
            return true;
    return false;
}

/* The kernel promises to leave the registers of the arguments alone. */
static long checked_call(long number, long first, const void *second, long third, long fourth, long fifth)
{
#ifdef __aarch64__
    register long result __asm__("x0") = first, x1 __asm__("x1") = (long)second, x2 __asm__("x2") = third,
                         x3 __asm__("x3") = fourth, x4 __asm__("x4") = fifth, x5 __asm__("x5") = 0,
                         x8 __asm__("x8") = number;
    __asm__ volatile("svc 0"
                     : "+r"(result), "+r"(x1), "+r"(x2), "+r"(x3), "+r"(x4), "+r"(x5), "+r"(x8)
                     :
                     : "memory");
    bool is_changed = x1 != (long)second || x2 != third || x3 != fourth || x4 != fifth || x5 || x8 != number;
#else
    long result = number, di = first, si = (long)second, dx = third;
    register long r10 __asm__("r10") = fourth, r8 __asm__("r8") = fifth, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(result), "+D"(di), "+S"(si), "+d"(dx), "+r"(r10), "+r"(r8), "+r"(r9)
                     :
                     : "rcx", "r11", "memory");
    bool is_changed = di != first || si != (long)second || dx != third || r10 != fourth || r8 != fifth || r9;
#endif
    long returned = result;
    TALLY(changed_registers, is_changed);
    return returned;
}

static void *verify(void *unused)
{
    static char part[50000];
    for (size_t at = 0;; at %= SIZE) {
        ssize_t size = read(far_end, part, SIZE - at < sizeof part ? SIZE - at : sizeof part);
        if (size <= 0)
            abort();
        TALLY(wrong_bytes, memcmp(part, block + at, (size_t)size) != 0);
        at += (size_t)size;
    }
    return unused;
}

static void *supply(void *unused)
{
    for (;;)
        TALLY(short_calls, write(far_end, block, SIZE) != SIZE);
    return unused;
}

static long receive(long number)
{
    static const char zeros[16];
    struct iovec parts[] = {{received, ODD}, {received, 0}, {received + ODD, SIZE - ODD}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 3};
    memset(received, 0, SIZE);
    long size = number == SYS_readv     ? checked_call(number, near_end, parts, 3, 0, 0)
                : number == SYS_recvmsg ? checked_call(number, near_end, &message, MSG_WAITALL, 0, 0)
                                        : checked_call(number, near_end, received, SIZE, MSG_WAITALL, 0);
    TALLY(wrong_bytes, number == SYS_readv ? memmem(received, SIZE, zeros, sizeof zeros) != NULL
                                           : memcmp(received, block, SIZE) != 0);
    return size;
}

static long copy(void)
{
    off_t from = 0, to = 0;
    TALLY(wrong_bytes, ftruncate(near_end, 0) != 0);
    long size = checked_call(SYS_copy_file_range, source, &from, near_end, (long)&to, SIZE);
    TALLY(wrong_bytes,
          to != SIZE || pread(near_end, received, SIZE, 0) != SIZE || memcmp(received, block, SIZE) != 0);
    return size;
}

static long move(long number)
{
    struct iovec parts[] = {{block, ODD}, {block, 0}, {block + ODD, ODD}, {block + 2 * ODD, SIZE - 2 * ODD}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 4};
    off_t from = 0;
    switch (number) {
    case SYS_write:
    case SYS_sendto:
        return checked_call(number, near_end, block, SIZE, 0, 0);
    case SYS_writev:
        return checked_call(number, near_end, parts, 4, 0, 0);
    case SYS_sendmsg:
        return checked_call(number, near_end, &message, 0, 0, 0);
    case SYS_sendfile:
        return checked_call(number, near_end, (void *)(long)source, (long)&from, SIZE, 0);
    case SYS_copy_file_range:
        return copy();
    default:
        return receive(number);
    }
}

__attribute__((noinline)) static void landmark(void)
{
    __asm__ volatile("");
}

static void *move_for_ever(void *number)
{
    bool is_asked = has("asked"), waits = has("waits");
    struct epoll_event event;
    int poller = epoll_create1(0);
    char byte;
    READY();
    if (is_asked && read(STDIN_FILENO, &byte, 1) != 1)
        abort();
    if (has("sandbox"))
        SANDBOX((unsigned)(long)number, SYS_epoll_pwait, SYS_read);
    do {
        landmark();
        TALLY(short_calls, move((long)number) != SIZE);
        TALLY(calls, 1);
        if (waits)
            TALLY(interrupted, checked_call(SYS_epoll_pwait, poller, &event, 1, 1, 0) != 0);
    } while (!is_asked || read(STDIN_FILENO, &byte, 1) == 1);
    abort();
}

static void on_signal(int number)
{
    (void)number;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        long number;
        void *(*peer)(void *);
    } kinds[] =
        {
            {"write", SYS_write, verify},
            {"writev", SYS_writev, verify},
            {"send", SYS_sendto, verify},
            {"sendmsg", SYS_sendmsg, verify},
            {"sendfile", SYS_sendfile, verify},
            {"recv", SYS_recvfrom, supply},
            {"recvmsg", SYS_recvmsg, supply},
            {"readv", SYS_readv, NULL},
            {"copy_file_range", SYS_copy_file_range, NULL},
        },
      *kind = kinds;
    int ends[2];
    pthread_t thread;
    words = argv;
    while (argc > 1 && strcmp(kind->name, argv[1]) != 0)
        kind++;
    for (size_t i = 0; i < SIZE; i++)
        block[i] = (char)(i % 251);
    source = memfd_create("source", 0);
    if (write(source, block, SIZE) != SIZE ||
        (has("write") ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) != 0)
        return 2;
    far_end = ends[0];
    near_end = has("asked")             ? STDOUT_FILENO
               : has("readv")           ? open("/dev/urandom", O_RDONLY)
               : has("copy_file_range") ? memfd_create("copy", 0)
                                        : ends[1];
    signal(SIGUSR1, on_signal);
    if (kind->peer && !has("asked"))
        pthread_create(&thread, NULL, kind->peer, NULL);
    if (!has("aside"))
        move_for_ever((void *)kind->number);
    pthread_create(&thread, NULL, move_for_ever, (void *)kind->number);
    pthread_join(thread, NULL);
}
