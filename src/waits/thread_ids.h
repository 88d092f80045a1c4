/* A lock names its owner by a thread id of the target's own pid namespace. This finds our id for it. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/dict.h"

/* A cache, whose answers hold for a second, or longer among many threads. A zeroed one is empty. */
struct thread_ids {
    struct dict known;
    uint64_t expires_ns;
};

void thread_ids_deinit(struct thread_ids *ids);

/* 0 unless it is a thread of the live process `pid`. */
pid_t thread_ids_find(struct thread_ids *ids, pid_t pid, pid_t own_tid);
