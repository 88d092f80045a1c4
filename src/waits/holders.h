/* The other processes that a thread may be waiting for, as /proc tells. All ids are of our pid namespace. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/dict.h"
#include "target/memory.h"
#include "target/proc.h"
#include "waits/wait.h"
#include "waits/wait_call.h"

struct open_end {
    uint64_t inode;
    pid_t pid;
    int fd;
    bool writes;
};

/* What has been read about all processes. It is read again when it proves stale, for a small share of the
 * time at most. A zeroed one is empty. */
struct holders {
    VEC(struct open_end) ends; /* of pipes and sockets, by inode */
    uint64_t searched_ns, next_search_ns, next_idle_search_ns;
    struct dict locks;
    uint64_t locks_expire_ns;
};

/* It is empty afterwards, and may be used again. */
void holders_deinit(struct holders *holders);

/* Each gives END_PROCESS, without a name, or END_UNKNOWN. */

/* A process whose lock stands in the way of this flock or fcntl. */
struct wait_end holders_of_file_lock(struct holders *holders, const struct wait_call *call);

/* A process that has this socket, or this end of a pipe, open. It is `waiter` only if no other has. */
struct wait_end holders_of_end(struct holders *holders, pid_t waiter, uint64_t inode, bool writes);

/* The child that is waited for, or the oldest of several. */
struct wait_end holders_of_child_wait(const struct wait_call *call);

/* The id of that child in the caller's own pid namespace, or 0 if any will do. */
pid_t holders_wanted_child(const struct wait_call *call);
