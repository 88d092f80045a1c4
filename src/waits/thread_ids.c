#include "waits/thread_ids.h"

#include "base/clock.h"
#include "target/proc.h"

enum {
    REST_PER_LISTING = 30, /* so that listing threads takes about 3% of the time at most */
};

/* The entry for an own_tid of 0 says that the process's threads have been listed. */
struct known_id {
    pid_t pid, own_tid;
    pid_t tid;
};

void thread_ids_deinit(struct thread_ids *ids)
{
    dict_deinit(&ids->known);
}

static struct known_id *entry(struct thread_ids *ids, pid_t pid, pid_t own_tid, bool *added)
{
    return dict_put(&ids->known, &(struct known_id){.pid = pid, .own_tid = own_tid}, added);
}

static void list_threads(struct thread_ids *ids, pid_t pid)
{
    bool added;
    struct proc_status status;
    entry(ids, pid, 0, &added);
    if (!added || !proc_read_status(pid, &status) || status.own_tid == pid)
        return;
    uint64_t start_ns = clock_now_ns();
    pid_list tids = {0};
    proc_list(pid, &tids);
    VEC_EACH (tid, &tids)
        if (proc_read_status(*tid, &status))
            entry(ids, pid, status.own_tid, NULL)->tid = *tid;
    VEC_FREE(&tids);
    ids->expires_ns += (clock_now_ns() - start_ns) * REST_PER_LISTING;
}

pid_t thread_ids_find(struct thread_ids *ids, pid_t pid, pid_t own_tid)
{
    if (!own_tid)
        return 0;
    uint64_t now_ns = clock_now_ns();
    if (now_ns >= ids->expires_ns) {
        dict_deinit(&ids->known);
        *ids = (struct thread_ids){.known = DICT_OF(struct known_id, tid), .expires_ns = now_ns + NS_PER_S};
    }
    bool added;
    struct proc_status status;
    struct known_id *known = entry(ids, pid, own_tid, &added);
    if (!added)
        return known->tid;
    if (proc_read_status(own_tid, &status) && status.pid == pid && status.own_tid == own_tid)
        return known->tid = own_tid;
    list_threads(ids, pid);
    return entry(ids, pid, own_tid, NULL)->tid;
}
