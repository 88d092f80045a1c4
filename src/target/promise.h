/* To a system call a stop is a signal, so a long read or write comes back with a part of its bytes. This
 * tells such a cut from a result that is short by its nature. Nothing here allocates, so a signal's handler
 * may call it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "target/proc.h"

/* The kernel moves no more in one call. */
#define MOST_BYTES UINT64_C(0x7ffff000)

/* How far a call, left alone, goes on with what was asked of it. */
struct promise {
    uint64_t amount;  /* 0 if it may end at any point */
    bool has_no_rest; /* once it is cut, no call can do what it has left undone */
};

struct promise promise_of(pid_t tid, const struct proc_syscall *call);

/* Of a read of this terminal. The amount is 1 if any delivery ends it. */
struct promise promise_of_terminal(pid_t tid, int fd, struct open_file terminal);

/* Whether what would have ended the call has come since it was cut, and will not end its rest. */
bool promise_has_lapsed(pid_t tid, const struct proc_syscall *call);
