/* A pool of threads with timed waits beside a busy one. It tallies each wait that ends before its time. */
#include "target.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>

enum {
    THREADS = 100,
    WAIT_MS = 50,
};

static void *serve(void *uses_epoll)
{
    struct epoll_event event;
    sem_t work;
    sem_init(&work, 0, 0);
    for (int poller = epoll_create1(0);; spin_us(10)) {
        uint64_t end_ns = target_now_ns() + WAIT_MS * 1000000;
        if (uses_epoll)
            epoll_wait(poller, &event, 1, WAIT_MS);
        else
            sem_clockwait(&work, CLOCK_MONOTONIC,
                          &(struct timespec){(time_t)(end_ns / 1000000000), (long)(end_ns % 1000000000)});
        TALLY(interrupted, target_now_ns() < end_ns);
        TALLY(rounds, 1);
    }
    return NULL;
}

int main(void)
{
    pthread_t thread;
    for (long i = 0; i < THREADS; i++)
        pthread_create(&thread, NULL, serve, (void *)(i % 2));
    READY();
    for (;;) {
        spin_us(2000);
        usleep(1000);
    }
}
