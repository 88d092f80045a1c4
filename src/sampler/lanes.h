/* To the reader of the feed a task is a thread. Tasks come and go too fast for each to be one of its own, so
 * they take turns in lanes, of which there are as many for a function as it has had tasks at once. */
#pragma once

#include "sampler/watch.h"

enum {
    MOST_LANES = 1 << 18,
    NO_LANE = MOST_LANES,
};

struct lane {
    uint32_t key, next_free;
    const char *function;
    uint64_t task_id;
    bool has_turnover; /* one task has followed another */
    uint64_t stack_hash, wait_hash;
    enum thread_state state;
    bool has_wait;
    likely_blocks likely;
};

/* Those of one process. */
struct lanes {
    struct sampler *sampler;
    struct watched_process *process;
    enum thread_kind kind;
    VEC(struct lane) all;
    struct dict free;
    double run_ns, queue_ns; /* of the threads that ran their tasks lately */
};

struct lanes lanes_make(struct sampler *sampler, struct watched_process *process, enum thread_kind kind);
void lanes_deinit(struct lanes *lanes);

/* `*number` is that of the task's lane, or NO_LANE. */
void lanes_leave(struct lanes *lanes, uint32_t *number);

/* Makes the task the present one of a lane for its function. `runner` is its thread, or NULL. It is left
 * without a lane if there are too many. */
void lanes_show(struct lanes *lanes, uint32_t *number, const struct task *task,
                struct watched_thread *runner);

/* The lane's present task stands for this time. */
void lanes_credit(struct lanes *lanes, uint32_t number, uint64_t since_ns, uint64_t until_ns, bool has_run);
