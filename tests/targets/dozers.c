/* Long sleeps during which something else changes. The argument chooses one. */
#include <alloca.h>
#include <pthread.h>

#include "target.h"

#define APART __attribute__((noinline))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *wait_for_lock(void *unused)
{
    pthread_mutex_lock(&lock);
    return unused;
}

/* The lock passes to this thread without waking its waiter, as it can when it is taken back at once. */
static void *take_over(void *unused)
{
    lock.__data.__owner = gettid();
    usleep(1200000); // mark: second
    return unused;
}

static void hand_over(void)
{
    pthread_t waiter, second;
    pthread_mutex_lock(&lock);
    pthread_create(&waiter, NULL, wait_for_lock, NULL);
    usleep(1000000); // mark: first
    pthread_create(&second, NULL, take_over, NULL);
    pthread_join(second, NULL);
}

APART static void nap(size_t size, unsigned length_us)
{
    __asm__ volatile("" : : "r"(alloca(size)) : "memory");
    usleep(length_us);
    __asm__ volatile("");
}

/* It leaves its return address where the larger buffer of the next nap will lie. */
APART static void brief(void)
{
    char padding[512];
    __asm__ volatile("" : : "r"(padding) : "memory");
    nap(64, 5000);
    __asm__ volatile("");
}

APART static void lengthy(void)
{
    nap(64 + 512, 45000);
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "owner") == 0)
        hand_over();
    for (int round = 0; argc > 1 && strcmp(argv[1], "alloca") == 0 && round < 20; round++) {
        brief();
        lengthy();
    }
    return 0;
}
