/* Threads that stand in a wait. They are read through /proc, and are not woken. */
#pragma once

#include "sampler/capture.h"

/* What /proc says of a thread at one look. */
struct glance {
    struct proc_schedstat counts;
    struct proc_syscall call;
};

/* Does the slow part of sleeper_read_call ahead of it. */
void sleeper_open_call(struct watched_thread *thread);

/* The file is refused while the process is not dumpable, as a setuid one is not. That can change. */
bool sleeper_read_call(const struct sampler *sampler, struct watched_thread *thread,
                       struct proc_syscall *call);

/* Whether the thread has had no turn since these counts. */
bool sleeper_is_unmoved(const struct watched_thread *thread, const struct proc_schedstat *now);

/* Called for a sleeper whose stack needs registers that /proc lacks. True if it has taken the look over. */
typedef bool register_source(struct sampler *sampler, struct watched_thread *thread,
                             const struct glance *glance, const struct raw_frame *last_frame);

/* Credits what a thread is owed that the glance found asleep. `ask` may be NULL. */
void sleeper_look(struct sampler *sampler, struct watched_thread *thread, const struct glance *glance,
                  register_source *ask);

/* The present stack is that of a new sleep in this call, which may be over already. */
void sleeper_begin(struct sampler *sampler, struct watched_thread *thread, const struct proc_syscall *call,
                   bool is_over);

/* Reads again who owns the lock that it waits for, if any. After the sleep that cannot be told. */
void sleeper_review_owner(struct sampler *sampler, struct watched_thread *thread, bool is_over);

/* Credits the due to the sleep that the thread is still in. */
void sleeper_extend(struct sampler *sampler, struct watched_thread *thread, struct due due);

/* Sets the state of its sleep by the letter that /proc had for it when it was last named. */
void sleeper_take_state(struct watched_thread *thread);
