/* What the kernel does below a thread's present stack. Each of these comes between the stack and its credit.
 */
#pragma once

#include "sampler/engines/perf_ring.h"
#include "sampler/watch.h"

/* Whether perf's samples are to have the kernel's frames. */
static inline bool below_wants_chains(const struct sampler *sampler)
{
    return atomic_load(&sampler->wants_kernel) && sampler->kernel_symbols;
}

void below_take_sample(struct sampler *sampler, struct watched_thread *thread,
                       const struct perf_sample *sample);

/* For a thread that was running when a stop came. */
void below_take_stop(struct sampler *sampler, struct watched_thread *thread, const struct cpu *cpu);

/* Reads the frames of its sleep, if they are wanted and not known. */
void below_read_sleep(struct sampler *sampler, struct watched_thread *thread);
