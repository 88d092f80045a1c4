/* One thread's perf events. Without stopping it they sample its registers and stack: as it runs, and as it
 * leaves its processor. They also record each time that it gets or leaves one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "target/perf_buffer.h"

struct perf_ring;

struct perf_record {
    enum {
        PERF_RAN,  /* a sample */
        PERF_LEFT, /* a sample, which the record of its switch follows */
        PERF_SWITCHED_IN,
        PERF_PREEMPTED,
        PERF_SLEPT,
        PERF_LOST, /* the ring was full */
        PERF_EXITED,
    } kind;
    uint64_t time_ns; /* on the monotonic clock */
    int processor;
    uint64_t position;
};

struct perf_setup {
    uint64_t period_ns;      /* of running, between samples */
    uint64_t leaving_period; /* of switches */
    uint32_t stack_size;
    size_t samples; /* that the ring should have room for */
    bool has_chains;
};

struct perf_sample {
    struct registers registers;
    struct stack_copy copy;
    bool is_leaving, is_in_kernel, is_in_fault;
    const uint64_t *chain; /* the kernel's frames, innermost first */
    size_t chain_length;
};

/* The memory that it takes. */
size_t perf_ring_size(const struct perf_setup *setup);

/* NULL, with errno, if an event or its memory is refused. A tid of 0 is the calling thread. */
struct perf_ring *perf_ring_open(pid_t tid, const struct perf_setup *setup);

/* One that samples nothing. The first on a machine takes tens of milliseconds to open, in which the kernel
 * patches itself, and while one is open the others take microseconds. */
struct perf_ring *perf_ring_open_idle(void);

/* Takes NULL too. */
void perf_ring_close(struct perf_ring *ring);

/* Each begins its period anew. */
void perf_ring_set_period(struct perf_ring *ring, uint64_t period_ns);
void perf_ring_set_leaving_period(struct perf_ring *ring, uint64_t period);

/* The rest makes no system call. */

/* The oldest record not yet read, unless that is later than `until_ns` and tells of no loss. */
bool perf_ring_next(struct perf_ring *ring, uint64_t until_ns, struct perf_record *record);

/* Of a sample that has not been released. False if the thread had no stack in user space. What it points to
 * holds until the next call on the ring. */
bool perf_ring_read_sample(struct perf_ring *ring, const struct perf_record *record,
                           struct perf_sample *sample);

/* Gives the room of the records that were read back to the kernel. */
void perf_ring_release(struct perf_ring *ring);

bool perf_ring_is_empty(const struct perf_ring *ring);

/* Whether it has had no room for a sample, so that records may be missing at its end. */
bool perf_ring_has_overflowed(const struct perf_ring *ring);
