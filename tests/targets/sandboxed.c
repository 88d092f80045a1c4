/* Threads in timed waits, long and short, each under a filter that kills for any call but its own. The kernel
 * resumes all of these waits by restart_syscall. */
#include <alloca.h>
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>

#include "sandbox.h"
#include "target.h"

#ifndef SYS_poll
#define SYS_poll SYS_ppoll
#endif

/* A frame of no fixed size tempts a profiler to stop the sleeper. */
__attribute__((noinline)) static void wait_in(long number, struct timespec length)
{
    volatile int *word = alloca((size_t)number);
    *word = 0;
    long result = number == SYS_poll    ? poll(NULL, 0, (int)length.tv_sec * 1000 + 1)
                  : number == SYS_futex ? syscall(number, word, FUTEX_WAIT_PRIVATE, 0, &length)
                                        : syscall(number, &length, NULL);
    TALLY(interrupted, result < 0 && errno != ETIMEDOUT);
}

static void *wait_long(void *number)
{
    SANDBOX((unsigned)(long)number);
    READY();
    for (;;)
        wait_in((long)number, (struct timespec){1000, 0});
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, wait_long, (void *)SYS_poll);
    pthread_create(&thread, NULL, wait_long, (void *)SYS_futex);
    pthread_create(&thread, NULL, wait_long, (void *)SYS_nanosleep);
    SANDBOX(SYS_futex, SYS_nanosleep);
    READY();
    for (;;) {
        spin_us(20);
        wait_in(SYS_futex, (struct timespec){0, 20000});
        spin_us(20);
        wait_in(SYS_nanosleep, (struct timespec){0, 20000});
        TALLY(rounds, 1);
    }
}
