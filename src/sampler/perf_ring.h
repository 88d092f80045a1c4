/* One thread's cpu-clock perf event: samples of its registers and stack, taken without stopping it, and a
 * record of each time that it gets or leaves a processor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "target/memory.h"
#include "target/registers.h"

/* The kernel keeps a whole record under 64 KiB. */
enum {
    PERF_MAX_STACK = 63 * 1024
};

struct perf_ring;

struct perf_record {
    enum {
        PERF_SAMPLED,
        PERF_SWITCHED_IN,
        PERF_PREEMPTED,
        PERF_SWITCHED_OUT, /* or records were lost, or the thread has ended: it is not known to run */
    } kind;
    uint64_t time_ns; /* on the monotonic clock */
    int processor;
    struct registers registers;
    struct stack_copy copy; /* valid until the next call on the ring */
};

/* NULL, with errno, if the event or its memory is refused. A tid of 0 is the calling thread. */
struct perf_ring *perf_ring_open(pid_t tid, uint64_t period_ns, uint32_t stack_size);

/* Takes NULL too. */
void perf_ring_close(struct perf_ring *ring);

/* The oldest record not yet read; false if there is none. It makes no system call. */
bool perf_ring_next(struct perf_ring *ring, struct perf_record *record);

void perf_ring_set_period(struct perf_ring *ring, uint64_t period_ns);
