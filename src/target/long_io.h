/* A stop acts on a system call as a signal does: a long read or write comes back with a part of its bytes.
 * Most programs go on with the rest, but some, such as dd, lose them. None of this wakes or stops a thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

#include "target/proc.h"

/* Whether a stop could do that to the call that the thread sleeps in. */
bool long_io_may_fall_short(pid_t tid, const struct proc_syscall *call);

struct io_counts {
    uint64_t bytes_read, reads, bytes_written, writes;
};

/* Whether the thread has moved large blocks since `counts`, and its standard output is one that blocks: as in
 * a pipeline. Brings `counts` up to date; zeroed ones stand for the thread's birth. */
bool long_io_is_likely(pid_t pid, pid_t tid, struct io_counts *counts);

/* The rest is about the registers of a stop. */

/* Whether a blocking write has just come back short. */
bool long_io_write_was_cut(pid_t tid, const struct user_regs_struct *registers);

/* If a read of zeros or of random bytes has just come back short, it may be made again without loss. Returns
 * about how long that takes, and otherwise 0. */
uint64_t long_io_repeat_ns(pid_t tid, const struct user_regs_struct *registers);
