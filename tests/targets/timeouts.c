/* A thread in each kind of wait that the kernel resumes as restart_syscall, named after it. With an argument
 * it instead takes turns at two brief waits. */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include "target.h"

#define WAITER(name, ...) \
    static void *name(void *unused) \
    { \
        prctl(PR_SET_NAME, &#name[3]); \
        return (__VA_ARGS__) == 4711 ? NULL : unused; \
    }

static const struct timespec long_time = {.tv_sec = 900};
static struct timespec rest, deadline;
static int ends[2];
static sem_t tickets;
/* To the eye these are the lengths of sleeps too. */
static uint64_t shared_word[2] = {2};
static struct pollfd no_descriptors[2];

WAITER(in_nanosleep, nanosleep(&long_time, NULL))
WAITER(in_rest, nanosleep(&long_time, &rest))
WAITER(in_clock, clock_nanosleep(CLOCK_MONOTONIC, 0, &long_time, NULL))
WAITER(in_poll, poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 900000))
WAITER(in_endless_poll, poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, -1))
WAITER(in_empty_poll, poll(no_descriptors, 0, 900000))
WAITER(in_semaphore, sem_timedwait(&tickets, &deadline))
WAITER(in_shared_futex, syscall(SYS_futex, shared_word, 0, 2, &long_time))

int main(int argc, char **argv)
{
    void *(*const waiters[])(void *) = {in_nanosleep,    in_rest,       in_clock,     in_poll,
                                        in_endless_poll, in_empty_poll, in_semaphore, in_shared_futex};
    pthread_t thread;
    (void)argv;
    deadline.tv_sec = time(NULL) + long_time.tv_sec;
    if (pipe(ends) != 0 || sem_init(&tickets, 0, 0) != 0)
        return 2;
    for (size_t i = 0; argc == 1 && i < sizeof waiters / sizeof *waiters; i++)
        pthread_create(&thread, NULL, waiters[i], NULL);
    READY();
    if (argc == 1)
        return pause();
    for (;;) {
        spin_us(300);
        SPEND(polling, poll(NULL, 0, 1));
        spin_us(300);
        SPEND(napping, nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL));
    }
}
