/* Writes what the sampler finds into its batch. The weights of samples are filled in when their thread's
 * account is settled, which has to be done before the batch is handed over. */
#pragma once

#include "sampler/watch.h"

/* Reads the thread's name and executable, and sends them if they are news. False if it has exited. */
bool ledger_name(struct sampler *sampler, struct watched_thread *thread);

/* These make the thread's present stack. Where the thread stands is unknown until the caller says more. */
void ledger_stack(struct sampler *sampler, struct watched_thread *thread, const struct raw_frame *frames,
                  size_t depth, bool cut);
void ledger_blind_stack(struct sampler *sampler, struct watched_thread *thread, enum blind_spot why);

/* These lie below the present stack, until that is made anew. */
void ledger_kernel_stack(struct sampler *sampler, struct watched_thread *thread,
                         const struct raw_frame *frames, size_t depth);

/* Makes this the thread's present wait. */
void ledger_wait(struct sampler *sampler, struct watched_thread *thread, const struct wait_call *call);

/* The threads of a tick are looked at one after another. If a lock has changed hands since a wait from
 * `first_wait` on was read, its owner's stack may be from after that, so the wait gets no owner. */
void ledger_confirm_owner(struct sampler *sampler, struct watched_thread *thread, size_t first_wait);

/* The present stack has touched this address for the first time. */
void ledger_fault(struct sampler *sampler, struct watched_thread *thread, uint64_t address);

/* The due was spent in this state. */
void ledger_pass(struct watched_thread *thread, enum thread_state state, struct due due);

/* The present stack stands for the due's weight, among the stacks of such a state. */
void ledger_sample(struct sampler *sampler, struct watched_thread *thread, enum thread_state state,
                   struct due due);

/* Both of those. */
void ledger_credit(struct sampler *sampler, struct watched_thread *thread, enum thread_state state,
                   struct due due);

/* The same, for a thread that has been woken from its present wait, and has yet to run. */
void ledger_credit_woken(struct sampler *sampler, struct watched_thread *thread, struct due due);

/* Credits a due for which there is no stack. */
void ledger_blind(struct sampler *sampler, struct watched_thread *thread, enum blind_spot why,
                  struct due due);

uint64_t ledger_hash_stack(const struct raw_frame *frames, size_t depth);

/* Keeps, by chance, the registers and bytes behind the present stack. Call it before the credit. */
void ledger_offer_snapshot(struct sampler *sampler, struct watched_thread *thread,
                           const struct registers *registers, const struct stack_copy *copy, bool asleep);

/* Settles the account by the thread's `seen` counts. After the `last` time, nothing is left unpaid. */
void ledger_settle(struct sampler *sampler, struct watched_thread *thread, bool last);

void ledger_end(struct sampler *sampler, struct watched_thread *thread);
