/* To a system call a stop is a signal, so a long read or write comes back with a part of its bytes. This
 * tells such a cut from a result that is short by its nature, and works out the call that does the rest.
 * Nothing here allocates, so a signal's handler may call it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

#include "target/proc.h"

struct transfer {
    struct proc_syscall call; /* as the thread made it */
    uint64_t done;            /* the sum of the results so far */
};

/* The arguments of the call that goes on. Those of a vector that was cut inside an element point to
 * `scratch`, which is to be put below the thread's stack, where a signal's frame would go. */
struct transfer_rest {
    uint64_t arguments[6];
    uint64_t scratch_address; /* 0 if there is none */
    struct {
        struct iovec element;
        struct msghdr message;
    } scratch;
};

/* Whether the call, left alone, goes on until it has done all that was asked of it. */
bool transfer_is_whole(pid_t tid, const struct proc_syscall *call);

/* False if nothing is left to do. */
bool transfer_find_rest(pid_t tid, const struct transfer *transfer, struct transfer_rest *rest);
