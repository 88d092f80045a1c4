/* What a stop would do to a thread as it is now. Finding that out wakes nobody. */
#pragma once

#include <sys/types.h>

#include "target/proc.h"

/* From the least harm to the most. A caller names the most that it accepts. */
enum stop_effect {
    STOP_UNNOTICED, /* the thread runs, or its call goes on as if nothing had happened */
    STOP_RESTARTS,  /* its call has to be made again, and a timeout begins anew */
    STOP_ENDS,      /* its call may come back early */
    STOP_FORBIDDEN, /* it works for io_uring, whose I/O would fail */
};

/* `call` is from its `syscall` file. */
enum stop_effect stop_effect_on_sleeper(pid_t tid, const struct proc_syscall *call);

/* Reads that file into `call`. */
enum stop_effect stop_effect_of(pid_t pid, pid_t tid, const struct proc_stat *stat,
                                struct proc_syscall *call);
