#include "waits/deadlock_watch.h"

#include <sys/syscall.h>
#include <xxhash.h>

#include "waits/cycles.h"

enum {
    STARTS_PER_LOOK = 256,
    MOST_THREADS = 64, /* of a process that is waited for, all of which have to be stuck */
};

struct suspect {
    int64_t tid;

    struct waiter waiter;
    bool is_examined, is_refused;
    pid_t blocker, blocking_process; /* both 0 unless it slept, without a timeout, while these were read */
    struct proc_schedstat schedstat;
    enum {
        UNDECIDED,
        GATHERED,
        FREE,
        STUCK
    } fate;
};

struct inquest {
    struct glimpser *glimpser;
    struct dict suspects;
    thread_indexes gathered;
};

static struct suspect *suspect_at(const struct inquest *inquest, size_t index)
{
    return dict_at(&inquest->suspects, (uint32_t)index);
}

static size_t index_of(struct inquest *inquest, pid_t pid, pid_t tid)
{
    bool added;
    size_t index = dict_intern(&inquest->suspects, &(int64_t){tid}, &added);
    if (added)
        suspect_at(inquest, index)->waiter = (struct waiter){.pid = pid, .tid = tid};
    return index;
}

static struct wait judge_waiter(struct glimpser *glimpser, struct waiter waiter,
                                const struct proc_syscall *syscall)
{
    struct glimpse glimpse;
    if (waiter.script.is_fleeting)
        return glimpse_thread(glimpser, waiter.pid, waiter.tid, &glimpse) ? glimpse.wait : NO_WAITING;
    struct wait_call call;
    wait_call_capture(&call, waiter.pid, waiter.tid, syscall, NULL);
    struct live_memory live = live_memory_of(waiter.tid);
    script_wait_refresh(&waiter.script, &live.memory, call.arguments[0]);
    if (call.number == SYS_futex)
        call.futex.script = waiter.script;
    return waits_judge(glimpser->waits, &call, waiter.frames, waiter.depth);
}

static struct suspect examine(struct glimpser *glimpser, struct waiter waiter)
{
    struct suspect suspect = {waiter.tid, waiter, .is_examined = true};
    AUTO_CLOSE int schedstat_fd = proc_open_schedstat(waiter.pid, waiter.tid);
    struct proc_syscall syscall;
    if (!proc_reread_schedstat(schedstat_fd, &suspect.schedstat) ||
        !proc_read_syscall(waiter.pid, waiter.tid, &syscall) || syscall.running)
        return suspect;
    struct wait wait = judge_waiter(glimpser, waiter, &syscall);
    struct proc_schedstat after;
    if (!proc_reread_schedstat(schedstat_fd, &after) || memcmp(&after, &suspect.schedstat, sizeof after) != 0)
        return suspect;
    suspect.is_refused = wait.end.party == END_REFUSED;
    suspect.blocker = suspect.is_refused ? waiter.tid : wait_blocker(&wait);
    suspect.blocking_process = wait_blocking_process(&wait);
    return suspect;
}

/* False if the thread is known to be free. */
static bool gather(struct inquest *inquest, size_t index)
{
    struct suspect *suspect = suspect_at(inquest, index);
    if (!suspect->is_examined)
        *suspect = examine(inquest->glimpser, suspect->waiter);
    if (!suspect->blocker && !suspect->blocking_process)
        suspect->fate = FREE;
    if (suspect->fate == UNDECIDED) {
        suspect->fate = GATHERED;
        VEC_PUSH(&inquest->gathered, index);
    }
    return suspect->fate != FREE;
}

/* Gathers the threads that could end its wait, and theirs. False if one of them may go on. */
static bool gather_all(struct inquest *inquest, size_t start)
{
    pid_list tids = {0};
    inquest->gathered.count = 0;
    bool is_closed = gather(inquest, start);
    for (size_t i = 0; is_closed && i < inquest->gathered.count; i++) {
        const struct suspect suspect = *suspect_at(inquest, inquest->gathered.items[i]);
        tids.count = 0;
        if (suspect.blocker)
            VEC_PUSH(&tids, suspect.blocker);
        else
            is_closed =
                proc_list(suspect.blocking_process, &tids) && tids.count && tids.count <= MOST_THREADS;
        VEC_EACH (tid, &tids)
            is_closed =
                is_closed &&
                gather(inquest, index_of(inquest, suspect.blocking_process ?: suspect.waiter.pid, *tid));
    }
    VEC_FREE(&tids);
    return is_closed;
}

static bool stands_still(struct deadlock_watch *watch, const struct inquest *inquest)
{
    uint64_t hash = 0;
    VEC_EACH (index, &inquest->gathered)
        if (suspect_at(inquest, *index)->blocking_process)
            hash += XXH3_64bits(&suspect_at(inquest, *index)->tid, sizeof(int64_t));
    if (hash && hash != watch->checked) /* a process may have got one of the ends since they were listed */
        holders_deinit(&inquest->glimpser->waits->holders);
    watch->checked = hash ?: watch->checked;
    VEC_EACH (index, &inquest->gathered) {
        const struct suspect *before = suspect_at(inquest, *index),
                             now = examine(inquest->glimpser, before->waiter);
        if (now.blocker != before->blocker || now.blocking_process != before->blocking_process ||
            memcmp(&now.schedstat, &before->schedstat, sizeof now.schedstat) != 0)
            return false;
    }
    return true;
}

/* Of a process, the thread that waits for another process in turn, or else its main one. */
static size_t next_of(const struct inquest *inquest, const struct suspect *suspect)
{
    for (size_t i = 0; suspect->blocking_process && i < inquest->suspects.count; i++) {
        const struct suspect *other = suspect_at(inquest, i);
        if (other->waiter.pid == suspect->blocking_process && other->blocking_process && other->fate == STUCK)
            return i;
    }
    return dict_find(&inquest->suspects, &(int64_t){suspect->blocker ?: suspect->blocking_process});
}

static void collect_cycles(const struct inquest *inquest, waiter_cycles *cycles)
{
    size_t count = inquest->suspects.count;
    AUTO_FREE size_t *next = xcalloc(count + 1, sizeof *next), *behind = xcalloc(count + 1, sizeof *behind);
    for (size_t i = 0; i < count; i++) {
        next[i] = suspect_at(inquest, i)->fate == STUCK ? next_of(inquest, suspect_at(inquest, i)) : NO_INDEX;
        next[i] = next[i] < count ? next[i] : NO_INDEX;
        if (next[i] != NO_INDEX && next[i] != i && !behind[next[i]])
            behind[next[i]] = i + 1;
    }
    /* Which mutex a thread was refused is not known. It is stuck for good, with those that wait for it. */
    for (size_t i = 0; i < count; i++)
        while (next[i] != NO_INDEX && suspect_at(inquest, i)->is_refused && behind[next[i]])
            next[i] = behind[next[i]] - 1;
    thread_sets sets = {0};
    cycles_find(next, count, &sets);
    VEC_EACH (set, &sets) {
        waiter_cycle cycle = {0};
        VEC_EACH (member, set)
            VEC_PUSH(&cycle, suspect_at(inquest, *member)->waiter);
        VEC_PUSH(cycles, cycle);
    }
    thread_sets_deinit(&sets);
}

void deadlock_watch_look(struct deadlock_watch *watch, struct glimpser *glimpser,
                         const struct waiter *waiters, size_t count, waiter_cycles *cycles)
{
    struct inquest inquest = {glimpser, .suspects = DICT_OF(struct suspect, waiter)};
    for (size_t i = 0; i < count; i++)
        ((struct suspect *)dict_put(&inquest.suspects, &(int64_t){waiters[i].tid}, NULL))->waiter =
            waiters[i];
    for (size_t i = 0; i < count && i < STARTS_PER_LOOK; i++) {
        const struct waiter *start = &waiters[count > STARTS_PER_LOOK ? watch->turn++ % count : i];
        bool is_stuck =
            gather_all(&inquest, index_of(&inquest, start->pid, start->tid)) && stands_still(watch, &inquest);
        VEC_EACH (index, &inquest.gathered)
            suspect_at(&inquest, *index)->fate = is_stuck                          ? STUCK
                                                 : index == inquest.gathered.items ? FREE
                                                                                   : UNDECIDED;
    }
    collect_cycles(&inquest, cycles);
    dict_deinit(&inquest.suspects);
    VEC_FREE(&inquest.gathered);
}

void waiter_cycles_deinit(waiter_cycles *cycles)
{
    VEC_EACH (cycle, cycles)
        VEC_FREE(cycle);
    VEC_FREE(cycles);
}
