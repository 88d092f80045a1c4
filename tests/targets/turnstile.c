/* turnstile sleep|spin MICROSECONDS: threads take turns at a lock, and do the same inside and outside it. */
#include "target.h"

#include <pthread.h>

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static int spins;
static unsigned hold_us;

/* Both are macros, so that their time is on the line that uses them. */
#define NOW_NS() \
    ({ \
        struct timespec now; \
        clock_gettime(CLOCK_MONOTONIC, &now); \
        now.tv_sec * 1000000000 + now.tv_nsec; \
    })
#define DWELL(us) \
    for (long end_ns = NOW_NS() + (us)*1000L; NOW_NS() < end_ns;) \
        if (!spins) \
    usleep(us)

static void *pass(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&gate);
        DWELL(hold_us); /* mark: inside */
        pthread_mutex_unlock(&gate);
        DWELL(spins ? hold_us / 2 : 1000); /* mark: outside */
    }
    return unused;
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    spins = strcmp(arguments[1], "spin") == 0;
    hold_us = (unsigned)strtoul(arguments[2], NULL, 10);
    pthread_t thread;
    for (int others = spins ? 1 : 2; others; others--)
        pthread_create(&thread, NULL, pass, NULL);
    READY();
    pass(NULL);
}
