/* The shape of glibc 2.41, as a library: every call enters the kernel through the same three functions, which
 * are not exported. */
#include <poll.h>
#include <sys/syscall.h>
#include <time.h>

#define GATE __attribute__((noinline, noclone)) static long

/* The number is an argument, so the code does not show it. */
GATE __syscall_cancel_arch(long number, long a, long b, long c, long d) // NOLINT
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = 0, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

GATE __internal_syscall_cancel(long number, long a, long b, long c, long d) // NOLINT
{
    return __syscall_cancel_arch(number, a, b, c, d);
}

GATE __syscall_cancel(long number, long a, long b, long c, long d) // NOLINT
{
    return __internal_syscall_cancel(number, a, b, c, d);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    return (int)__syscall_cancel(SYS_poll, (long)fds, (long)count, timeout_ms, 0);
}

int nanosleep(const struct timespec *time, struct timespec *rest)
{
    return (int)__syscall_cancel(SYS_nanosleep, (long)time, (long)rest, 0, 0);
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *rest)
{
    return (int)-__syscall_cancel(SYS_clock_nanosleep, clock, flags, (long)time, (long)rest);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
