/* Works out the call that does the rest of a transfer which a stop has cut. Nothing here allocates, so a
 * signal's handler may call it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

#include "target/promise.h"

struct transfer {
    struct proc_syscall call; /* as the thread made it */
    struct promise promise;
    uint64_t done; /* the sum of the results so far */
};

/* The arguments of the call that goes on. Those of a vector that was cut inside an element point to
 * `scratch`, which is to be put below the thread's stack, where a signal's frame would go. */
struct transfer_rest {
    uint64_t arguments[6];
    uint64_t scratch_address; /* 0 if there is none */
    uint64_t length_address;  /* of the length of a batch's last message, if this is the rest of that */
    struct {
        struct iovec element;
        struct mmsghdr message;
    } scratch;
};

/* False if nothing is left to do. */
bool transfer_find_rest(pid_t tid, const struct transfer *transfer, struct transfer_rest *rest);

/* Counts what the rest has done, given its result. The thread is stopped. */
void transfer_advance(pid_t tid, struct transfer *transfer, const struct transfer_rest *rest,
                      uint64_t result);
