/* The account of one thread's time: observations go in, and credits come out that add up to the time watched.
 * It is pure: it reads no clock and no process.
 *
 * Looks say where a thread is, but they can be fooled about how long it is there. A late tick tends to find a
 * sleep, a thread moves on while it is read, and one look at a crowd stands for a long time. So the weights
 * of a stretch of time are settled at its end, against the kernel's counts of the thread's time on a
 * processor and in the run queue. While looks and counts agree, a weight is what its look stood for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/vec.h"

enum spent {
    SPENT_RUNNING,
    SPENT_QUEUED,  /* it lost its processor, and waits for one */
    SPENT_WAITING, /* it stands in a wait: asleep, or woken and yet to run */
    SPENT_COUNT
};

/* A stack that was seen. */
struct credit {
    size_t place; /* the caller's name for it */
    enum spent use;
    uint64_t share_ns; /* what it stands for beside the others of its use */
    uint64_t woken_ns; /* the part of that in which a waiting thread was seen to be woken */

    /* Set by account_settle. */
    uint64_t weight_ns;
    uint64_t queued_ns; /* the part of the weight that was spent in the run queue */
    uint64_t waking_ns; /* another part of a wait's weight, which the kernel has counted as running */
};

struct kernel_counts {
    enum {
        COUNTS_NONE, /* they cannot be read, so the looks are believed */
        COUNTS_ANEW, /* likewise: they take in time that was not watched, or not this thread's */
        COUNTS_EXACT,
        COUNTS_LAGGING, /* the thread runs, and the kernel counts that only at its own ticks */
    } kind;
    uint64_t run_ns, queue_ns, turns;
};

/* A zeroed one is empty. */
struct account {
    VEC(struct credit) credits; /* since the last settlement; the caller empties it after each */

    uint64_t seen_ns[SPENT_COUNT];
    unsigned looks;
    uint64_t settled_ns; /* the moment */
    uint64_t unpaid_ns, unpaid_since_ns;
    uint64_t
        queue_streak_ns; /* how long the present wait for a processor is known to have lasted, plus one */
    struct kernel_counts counts;
    struct debt {
        int64_t ns; /* counted, and not yet credited */
        uint64_t counted_ns;
    } run, queue;
    bool has_run_stack;
    uint64_t missed_run_ns, doubted_ns; /* see account_miss */
};

/* Time that no stack could be found for. */
struct unplaced {
    uint64_t ns[SPENT_COUNT];
};

struct account account_open(uint64_t now_ns, struct kernel_counts counts);

/* So much time was seen to go to a use, whether or not a stack was read. */
void account_pass(struct account *account, enum spent use, uint64_t ns);

/* Adds a credit. The caller may add to its share until the next one, or the settlement. */
struct credit *account_place(struct account *account, enum spent use, size_t place);

/* As account_pass, for time of the last credit in which the thread was seen to be woken. */
void account_pass_woken(struct account *account, struct credit *credit, uint64_t ns);

/* What the credits from `first` on stand for went on for so much longer, unseen. */
void account_prolong(struct account *account, size_t first, uint64_t ns);

/* The thread has run for so long unseen, and will be looked at often from now on. That time is shared out as
 * looks come, so that the first few do not get it all. A wait that is its only credit may have ended up to
 * `doubted_ns` earlier: it loses as much as the looks show to go with such running, or half of that time if
 * they find only another wait. */
void account_miss(struct account *account, uint64_t run_ns, uint64_t doubted_ns);

/* Gives the credits their weights, for the time up to `until_ns`. What lacks a stack is kept for later ones,
 * but for some seconds at most, and not beyond the `last` settlement. */
struct unplaced account_settle(struct account *account, uint64_t until_ns, struct kernel_counts counts,
                               bool last);

/* How much longer the thread has been seen running, with `more_ns`, than the kernel's present count bears
 * out. */
uint64_t account_overrun_ns(const struct account *account, uint64_t run_ns, uint64_t more_ns);

/* How much of the kernel's present count of its time in the run queue has not been seen. */
uint64_t account_unseen_queue_ns(const struct account *account, uint64_t queue_ns);
