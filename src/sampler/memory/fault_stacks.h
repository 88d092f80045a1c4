/* Makes a stack of a sampled page fault.
 *
 * Python's frames are on the heap, and have changed a microsecond later. But a sample wakes its reader at
 * once. If that waits on the same processor, it takes the thread's place before the fault has returned. */
#pragma once

#include <sched.h>

#include "runtimes/scripts.h"
#include "sampler/sampler.h"
#include "target/perf_buffer.h"
#include "unwind/unwind.h"

struct faulting_process {
    pid_t pid;
    unsigned thread_count;
    struct space *space;
    struct interpreter *interpreter; /* or NULL */
    unsigned misses;                 /* of its script's frames, in a row */
};

struct fault_unwinder {
    struct unwinder *unwinder;
    struct scripts scripts;
    struct script_stack script;
    struct memory_cache *cache;
    cpu_set_t processors; /* that we may use */
};

struct fault_sample {
    struct perf_event_header header;
    uint64_t pc, time_ns, address;
    uint32_t processor, unused;
    uint64_t user_state[];
};

struct faulting_thread {
    struct faulting_process *process;
    pid_t tid, own_tid;
    struct perf_buffer stacks;
    likely_blocks for_script;
    bool fell_short; /* a stack was deeper than its copy */
};

/* For the thread that is to use it. */
void fault_unwinder_init(struct fault_unwinder *unwinder, const struct sampler_setup *setup);
void fault_unwinder_deinit(struct fault_unwinder *unwinder);

/* Whether the ring of its threads has to record their switches too. */
static inline bool process_has_heap_frames(const struct faulting_process *process)
{
    return process->interpreter && !process->interpreter->problem && process->interpreter->kind->read_stack;
}

/* For the sample just before the ring's position. Adds the fault with its stack, unless that is of no use. */
void fault_unwind(struct fault_unwinder *unwinder, struct faulting_thread *thread,
                  const struct fault_sample *sample, struct fault fault, struct faults *faults);
