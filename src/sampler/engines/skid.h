/* Keeps the stops of a busy thread from piling up at its system calls and page faults. It is pure.
 *
 * The request for a stop takes some microseconds to reach another processor, but a thread that leaves the
 * kernel meanwhile notices it at once. No mark tells such a stop from one that was asked for during the call.
 * So the calls get no more time than the kernel's own timer finds the thread in the kernel. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct thread_times {
    uint64_t now_ns, user_ns, system_ns;
};

/* A zeroed one is ready. */
struct skid {
    struct thread_times first, last;
    uint64_t given_ns, dropped_ns; /* of the samples at calls, since the first */
};

/* Whether skid_tell should come before the next skid_admits. */
bool skid_wants_times(const struct skid *skid, uint64_t now_ns, uint64_t weight_ns);
void skid_tell(struct skid *skid, struct thread_times times);

/* For a sample at the end of a call: whether it counts. */
bool skid_admits(struct skid *skid, uint64_t weight_ns);
