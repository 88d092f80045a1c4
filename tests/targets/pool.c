/* A pool of threads with timed waits. The arguments are their number, and for how many microseconds each
 * works when it wakes. If that is none, one more thread is busy. With a third argument, that one sleeps for
 * so many milliseconds, and then runs for a fifth of the time. */
#include <pthread.h>

#include "target.h"

static uint64_t work_us;

static void *serve(void *unused)
{
    for (;;) {
        usleep(150000 + (useconds_t)(target_now_ns() / 1000 * 7919 % 100000)); // mark: wait
        if (work_us)
            SPEND(request, spin_us(work_us));
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    work_us = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
        pthread_create(&thread, NULL, serve, NULL);
    READY();
    if (work_us)
        pause();
    usleep(argc > 3 ? (useconds_t)strtoul(argv[3], NULL, 10) * 1000 : 0);
    for (;;) {
        spin_us(1000); // mark: busy
        if (argc > 3)
            usleep(4000);
    }
}
