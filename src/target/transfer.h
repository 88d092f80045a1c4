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
    uint64_t promised;        /* see transfer_promise */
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

/* How far the call, left alone, goes on with what was asked of it; 0 if it may end at any point. */
uint64_t transfer_promise(pid_t tid, const struct proc_syscall *call);

/* For how many bytes a read of this terminal waits: 1 if any delivery ends it, 0 if a timer may. */
unsigned transfer_gathering(pid_t tid, int fd, struct open_file terminal);

/* False if nothing is left to do. */
bool transfer_find_rest(pid_t tid, const struct transfer *transfer, struct transfer_rest *rest);
