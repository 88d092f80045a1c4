/* Tells the samples that belong to the end of one of a thread's earlier turns on a processor. It is pure.
 *
 * A sample that falls due while the kernel switches the thread out is taken when its next turn has begun, and
 * by then the thread may be on another line. No mark shows it. But the time that turns spend in their first
 * microseconds is known, so the samples there that this time does not account for are such overdue ones.
 *
 * A turn that ends within those microseconds is left out. It is mostly switching, so its own samples come
 * late too, and would pass for those of the longer turn that follows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one is ready. */
struct turns {
    uint64_t start_end_ns; /* the moment at which the present turn's start is over */
    int64_t unsampled_ns;  /* of the starts so far */
    int64_t present_ns;    /* what the present turn has added to that */
    bool is_long;          /* it has outlasted its start */
};

void turns_begin(struct turns *turns, uint64_t now_ns);

/* The thread was on its processor for this stretch of the present turn. */
void turns_run(struct turns *turns, uint64_t since_ns, uint64_t until_ns);

/* Counts a sample, of those that come once in `period_ns` of running. Returns whether it is overdue. */
bool turns_sample(struct turns *turns, uint64_t now_ns, uint64_t period_ns);
