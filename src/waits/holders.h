/* The other processes that a thread may be waiting for, as /proc tells. All ids are of our pid namespace. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/dict.h"
#include "target/memory.h"
#include "target/proc.h"
#include "waits/wait_call.h"

/* What has been read about all processes. Set `pid`, and zero the rest. */
struct holders {
    pid_t pid;
    struct dict pipes, locks;
    pid_list children;
    bool has_children;
};

void holders_deinit(struct holders *holders);

/* A process whose lock stands in the way of this flock or fcntl, or 0. */
pid_t holders_of_file_lock(struct holders *holders, const struct wait_call *call,
                           const struct memory *memory);

/* A process that has the other end of the call's unnamed pipe open, by preference another one; or 0. */
pid_t holders_of_pipe(struct holders *holders, const struct wait_call *call);

const pid_list *holders_children(struct holders *holders);

/* The child that the process knows by this id, or 0. */
pid_t holders_child(struct holders *holders, pid_t own_pid);
