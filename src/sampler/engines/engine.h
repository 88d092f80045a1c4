/* An engine supplies the stacks of a thread that runs, which /proc does not show. A thread has one at a time,
 * and none while it needs none. */
#pragma once

#include "sampler/sleeper.h"

struct engine_kind {
    /* Sets the thread's `engine_state`. False if the engine is not to be had for it. */
    bool (*begin)(struct sampler *sampler, struct watched_thread *thread);

    /* At each tick. False if the thread is to be looked at through /proc. */
    bool (*look)(struct sampler *sampler, struct watched_thread *thread);

    /* /proc has found the thread runnable, with these counts. False if no stack will stand for this look. */
    bool (*sample)(struct sampler *sampler, struct watched_thread *thread, const struct proc_schedstat *now);

    /* Some ten times a second, before the thread's account is settled. Returns whether the engine is still of
     * use, or with `is_unwanted`, whether it has to stay. */
    bool (*review)(struct sampler *sampler, struct watched_thread *thread, uint64_t elapsed_ns,
                   bool is_unwanted);

    /* Credits what it still has, and frees its state. */
    void (*end)(struct sampler *sampler, struct watched_thread *thread);
};

extern const struct engine_kind perf_engine, ptrace_engine;

/* engine.c: which engine a thread gets. */

/* As `sample`, by the engine that suits the thread. */
bool engine_sample(struct sampler *sampler, struct watched_thread *thread, const struct proc_schedstat *now);

/* Begins perf, which also meets work that is too brief for any look, if the tally shows some. */
void engine_offer(struct sampler *sampler, struct watched_thread *thread, uint64_t elapsed_ns);

/* Begins, changes or ends the thread's engine, by its tally. Returns its switches a second. */
uint64_t engine_review(struct sampler *sampler, struct watched_thread *thread, uint64_t elapsed_ns);

/* While any perf event is open, every context switch on the machine costs more: up to a tenth of the time of
 * threads that do little else. So beside those the idle ring is closed, until a thread needs perf. */
void engine_spare_switches(struct sampler *sampler);

void engine_end(struct sampler *sampler, struct watched_thread *thread);

/* NULL if the thread is not to be stopped for its registers while it sleeps. */
register_source *engine_register_source(const struct sampler *sampler, const struct watched_thread *thread);

/* ptrace.c: stops come at any time, and not only at ticks. */

/* Deals with those that have come. */
void stops_collect(struct sampler *sampler);

/* Waits a little for those that are still awaited. */
void stops_finish(struct sampler *sampler);

/* For a sleeper that has the ptrace engine. False if it is refused. */
bool stops_ask_sleeper(struct sampler *sampler, struct watched_thread *thread,
                       const struct proc_schedstat *now);
