/* Two threads hand work to and fro in bursts of the argument's microseconds, for a second and a half. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

#include "target.h"

static sem_t request, reply;
static uint64_t burst_us;

static void *serve(void *unused)
{
    while (sem_wait(&request) == 0) {
        spin_us(burst_us);
        sem_post(&reply);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t server;
    struct timespec used;
    long rounds = 0;
    burst_us = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
    pthread_create(&server, NULL, serve, NULL);
    for (uint64_t end_ns = target_now_ns() + 1500000000; target_now_ns() < end_ns; rounds++) {
        spin_us(burst_us);
        sem_post(&request);
        sem_wait(&reply); // mark: reply
    }
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    fprintf(stderr, "{\"rounds\": %ld, \"cpu_seconds\": %ld.%09ld}\n", rounds, used.tv_sec, used.tv_nsec);
    return 0;
}
