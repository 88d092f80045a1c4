#include "waits/deadlock_watch.h"

#include <sys/syscall.h>

#include "waits/cycles.h"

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
static struct suspect examine(struct waits *waits, struct waiter waiter)
{
    struct suspect suspect = {.pid = waiter.pid, .tid = waiter.tid};
    AUTO_CLOSE int schedstat_fd = proc_open("%d/task/%d/schedstat", waiter.pid, waiter.tid);
    struct proc_syscall syscall;
    if (!proc_reread_schedstat(schedstat_fd, &suspect.schedstat) ||
        !proc_read_syscall(waiter.pid, waiter.tid, &syscall) || syscall.number != SYS_futex)
        return suspect;
    struct wait_call call;
    wait_call_capture(&call, waiter.pid, waiter.tid, &syscall, NULL);
    struct wait wait = waits_judge(waits, &call, waiter.frames, waiter.depth);
    struct proc_schedstat after;
    if (proc_reread_schedstat(schedstat_fd, &after) && memcmp(&after, &suspect.schedstat, sizeof after) == 0)
        suspect.owner = wait_blocker(&wait);
    return suspect;
}

static bool cycle_stands_still(const struct deadlock_watch *watch, struct waits *waits,
                               const struct waiter *waiters, const struct dict *indexes)
{
    VEC_EACH (before, &watch->cycle) {
        const struct waiter_index *still = dict_get(indexes, &before->tid);
        struct suspect now = still ? examine(waits, waiters[still->index]) : (struct suspect){0};
        if (now.owner != before->owner ||
            memcmp(&now.schedstat, &before->schedstat, sizeof now.schedstat) != 0)
            return false;
    }
    return watch->cycle.count;
}

static void find_cycle(struct deadlock_watch *watch, struct waits *waits, const struct waiter *waiters,
                       size_t count, const struct dict *indexes)
{
    AUTO_FREE struct suspect *suspects = xcalloc(count, sizeof *suspects);
    AUTO_FREE size_t *next = xcalloc(count, sizeof *next);
    for (size_t i = 0; i < count; i++)
        next[i] = NO_INDEX;
    for (size_t start = 0; start < count && start < STARTS_PER_LOOK; start++) {
        for (size_t at = watch->turn++ % count; at != NO_INDEX && !suspects[at].tid; at = next[at]) {
            suspects[at] = examine(waits, waiters[at]);
            const struct waiter_index *owner = dict_get(indexes, &suspects[at].owner);
            next[at] = owner ? owner->index : NO_INDEX;
        }
    }

    thread_sets cycles = {0};
    cycles_find(next, count, &cycles);
    if (cycles.count)
        VEC_EACH (member, &cycles.items[0])
            VEC_PUSH(&watch->cycle, suspects[*member]);
    thread_sets_deinit(&cycles);
}

pid_t deadlock_watch_look(struct deadlock_watch *watch, struct waits *waits, const struct waiter *waiters,
                          size_t count)
{
    struct dict indexes = DICT_OF(struct waiter_index, index);
    for (size_t i = 0; i < count; i++)
        ((struct waiter_index *)dict_put(&indexes, &waiters[i].tid, NULL))->index = (uint32_t)i;
    pid_t pid = cycle_stands_still(watch, waits, waiters, &indexes) ? watch->cycle.items[0].pid : 0;
    if (!pid)
        watch->cycle.count = 0;
    if (!pid && count)
        find_cycle(watch, waits, waiters, count, &indexes);
    dict_deinit(&indexes);
    return pid;
}
