#include "waits/deadlock_watch.h"

#include <sys/syscall.h>

#include "waits/cycles.h"
#include "waits/futex.h"

enum {
    STARTS_PER_LOOK = 256
};

struct waiter_index {
    pid_t tid;
    uint32_t index;
};

void deadlock_watch_deinit(struct deadlock_watch *watch)
{
    VEC_FREE(&watch->cycle);
}

/* The owner is 0 unless the thread slept, without a timeout, all the while that its lock was read. */
static struct suspect examine(struct thread_ids *ids, struct waiter waiter)
{
    struct suspect suspect = {.waiter = waiter};
    AUTO_CLOSE int schedstat_fd = proc_open("%d/task/%d/schedstat", waiter.pid, waiter.tid);
    struct proc_syscall syscall;
    if (!proc_reread_schedstat(schedstat_fd, &suspect.schedstat) ||
        !proc_read_syscall(waiter.pid, waiter.tid, &syscall) || syscall.number != SYS_futex)
        return suspect;
    struct wait_call call;
    wait_call_capture(&call, waiter.pid, waiter.tid, &syscall, NULL);
    struct futex_verdict verdict = futex_judge(NULL, &call, NULL, 0);
    struct proc_schedstat after;
    if (!verdict.timed && proc_reread_schedstat(schedstat_fd, &after) &&
        memcmp(&after, &suspect.schedstat, sizeof after) == 0)
        suspect.owner = thread_ids_find(ids, waiter.pid, verdict.own_owner);
    return suspect;
}

static bool cycle_stands_still(const struct deadlock_watch *watch, struct thread_ids *ids)
{
    VEC_EACH (before, &watch->cycle) {
        struct suspect now = examine(ids, before->waiter);
        if (now.owner != before->owner ||
            memcmp(&now.schedstat, &before->schedstat, sizeof now.schedstat) != 0)
            return false;
    }
    return watch->cycle.count;
}

static void find_cycle(struct deadlock_watch *watch, struct thread_ids *ids, const struct waiter *waiters,
                       size_t count)
{
    struct dict indexes = DICT_OF(struct waiter_index, index);
    AUTO_FREE struct suspect *suspects = xcalloc(count, sizeof *suspects);
    AUTO_FREE size_t *next = xcalloc(count, sizeof *next);
    for (size_t i = 0; i < count; i++) {
        ((struct waiter_index *)dict_put(&indexes, &waiters[i].tid, NULL))->index = (uint32_t)i;
        next[i] = NO_INDEX;
    }
    for (size_t start = 0; start < count && start < STARTS_PER_LOOK; start++) {
        for (size_t at = watch->turn++ % count; at != NO_INDEX && !suspects[at].waiter.tid; at = next[at]) {
            suspects[at] = examine(ids, waiters[at]);
            const struct waiter_index *owner = dict_get(&indexes, &suspects[at].owner);
            next[at] = owner ? owner->index : NO_INDEX;
        }
    }
    dict_deinit(&indexes);

    thread_sets cycles = {0};
    cycles_find(next, count, &cycles);
    if (cycles.count)
        VEC_EACH (member, &cycles.items[0])
            VEC_PUSH(&watch->cycle, suspects[*member]);
    thread_sets_deinit(&cycles);
}

pid_t deadlock_watch_look(struct deadlock_watch *watch, struct thread_ids *ids, const struct waiter *waiters,
                          size_t count)
{
    if (cycle_stands_still(watch, ids))
        return watch->cycle.items[0].waiter.pid;
    watch->cycle.count = 0;
    if (count)
        find_cycle(watch, ids, waiters, count);
    return 0;
}
