/* Threads that wait for each other in the way that the argument names. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "target.h"

#define NOINLINE __attribute__((noinline))

struct account {
    long balance;
    pthread_mutex_t lock;
};

struct bank {
    char name[2000];
    struct account *reserve;
    struct account shards[8];
};

static pthread_mutex_t north = PTHREAD_MUTEX_INITIALIZER, south = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t catalogue = PTHREAD_RWLOCK_INITIALIZER;
static struct bank central;
static pthread_barrier_t both_hold_one;
static pthread_t main_thread;
static const char *knot;

static int is(const char *name)
{
    return strcmp(knot, name) == 0;
}

static NOINLINE void cross(pthread_mutex_t *held, pthread_mutex_t *wanted, int ticket)
{
    pthread_mutex_lock(held);
    pthread_barrier_wait(&both_hold_one);
    if (is("timed"))
        pthread_mutex_timedlock(wanted, &(struct timespec){.tv_sec = time(NULL) + 1000});
    pthread_mutex_lock(wanted); // mark: cross
    TALLY(crossed, ticket);
    pthread_mutex_unlock(held);
}

static NOINLINE void audit(struct bank *bank, int second)
{
    pthread_mutex_lock(second ? &bank->reserve->lock : &bank->shards[3].lock);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(second ? &bank->shards[3].lock : &bank->reserve->lock);
    TALLY(audited, bank->name[0] + second);
}

static NOINLINE void transfer(struct account *from, struct account *to)
{
    pthread_mutex_lock(&from->lock);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&to->lock);
    TALLY(moved, from->balance + to->balance);
}

/* Always in the same order, so that it never deadlocks. */
static void contend(void)
{
    for (;;) {
        pthread_mutex_lock(&north);
        pthread_mutex_lock(&south);
        pthread_mutex_unlock(&north);
        usleep(50);
        pthread_mutex_unlock(&south);
        TALLY(rounds, 1);
    }
}

static struct bank *open_bank(void)
{
    struct bank *bank = calloc(1, sizeof *bank);
    bank->reserve = calloc(1, sizeof *bank->reserve);
    return bank;
}

static void *other_side(void *bank)
{
    if (is("contention"))
        contend();
    if (is("members"))
        audit(bank, 1);
    if (is("mirror"))
        transfer(((struct bank *)bank)->reserve, ((struct bank *)bank)->shards);
    if (is("rwlock") || is("join")) {
        pthread_mutex_lock(&south);
        pthread_barrier_wait(&both_hold_one);
        if (is("join"))
            pthread_join(main_thread, NULL);
        pthread_rwlock_rdlock(&catalogue);
    }
    cross(&south, is("global") ? &central.shards[5].lock : &north, 22);
    return bank;
}

int main(int argc, char **argv)
{
    knot = argv[argc - 1];
    struct bank *bank = open_bank();
    pthread_t thread;
    pthread_mutexattr_t owned; /* musl records an owner only for such a type */
    pthread_mutexattr_init(&owned);
    pthread_mutexattr_settype(&owned, PTHREAD_MUTEX_ERRORCHECK);
    if (is("checked")) {
        pthread_mutex_init(&north, &owned);
        pthread_mutex_init(&south, &owned);
    }
    main_thread = pthread_self();
    pthread_barrier_init(&both_hold_one, NULL, is("self") ? 1 : 2);
    for (int i = 0; i < (is("contention") ? 5 : !is("self")); i++)
        pthread_create(&thread, NULL, other_side, bank);
    READY();
    if (is("contention"))
        contend();
    if (is("members"))
        audit(bank, 0);
    if (is("mirror"))
        transfer(bank->shards, bank->reserve);
    if (is("rwlock"))
        pthread_rwlock_wrlock(&catalogue);
    cross(is("global") ? &central.shards[5].lock : &north, is("self") ? &north : &south, 11);
    return argc;
}
