#include "sampler/family.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "sampler/engines/engine.h"
#include "sampler/ledger.h"
#include "sampler/scripting.h"
#include "sampler/tasks.h"

/* Listing threads costs a little for each, so it is done less often for more. */
#define LISTING_NS_PER_THREAD (10 * NS_PER_US)

/* An id shows in /proc only when the fork is over. */
#define BIRTH_NS (50 * NS_PER_MS)

enum {
    MOST_NEW_IDS = 256, /* past this many since the last tick, it is quicker to list all processes */
    LISTING_PART = 30,  /* of the time, for doing so where the newest id is not to be had */
    SPARE_DESCRIPTORS = 256,
    FOLDER_OWN_LINKS = 2 /* "." and its entry in the parent; each thread adds one */
};

static struct watched_process *process_of(const struct sampler *sampler, pid_t pid)
{
    VEC_EACH (process, &sampler->processes)
        if ((*process)->pid == pid)
            return *process;
    return NULL;
}

static bool add_process(struct sampler *sampler, struct watched_process process)
{
    struct watched_process *known = process_of(sampler, process.pid);
    if (known) {
        known->follows_children |= process.follows_children;
        return true;
    }
    process.task_fd = proc_open("%d/task", process.pid);
    if (process.task_fd < 0)
        return false;
    sampler->expects_children |= process.follows_children;
    process.needs_listing = true;
    process.space = space_create(sampler->setup.modules, process.pid);
    VEC_PUSH(&sampler->processes, xmemdup(&process, sizeof process, sizeof process));
    return true;
}

bool family_add(struct sampler *sampler, pid_t pid, bool follows_children)
{
    return add_process(sampler, (struct watched_process){.pid = pid, .follows_children = follows_children});
}

pid_t family_first_target(const struct sampler *sampler)
{
    VEC_EACH (process, &sampler->processes)
        if (!(*process)->is_guest)
            return (*process)->pid;
    return 0;
}

static bool is_our_orphan(struct sampler *sampler, pid_t id)
{
    struct proc_stat orphan, member;
    if (!lineage_is_new_orphan(&sampler->lineage, id, &orphan))
        return false;
    /* It may come of an exec that no look has seen yet. */
    VEC_EACH (process, &sampler->processes)
        if ((*process)->follows_children && proc_read_stat((*process)->pid, (*process)->pid, &member))
            lineage_add(&sampler->lineage, &member);
    return lineage_has(&sampler->lineage, id, &orphan);
}

/* False if /proc does not show the id. */
static bool add_if_child(struct sampler *sampler, pid_t id)
{
    struct proc_status status;
    if (!proc_read_status(id, &status))
        return false;
    const struct watched_process *parent = process_of(sampler, status.parent);
    if (status.pid == id && !proc_is_ours(id) &&
        (parent ? parent->follows_children : is_our_orphan(sampler, id)))
        family_add(sampler, id, true);
    return true;
}

static int by_id(const void *a, const void *b)
{
    return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

/* Lists all processes, and looks at those that the last listing lacked. */
static void add_unlisted_children(struct sampler *sampler)
{
    pid_list pids = {0}, *before = &sampler->listed_pids;
    uint64_t began_ns = clock_now_ns();
    proc_list(0, &pids);
    sampler->next_listing_ns = began_ns + (clock_now_ns() - began_ns) * LISTING_PART;
    VEC_SORT(&pids, by_id);
    for (size_t known = 0; known != sampler->processes.count;) {
        known = sampler->processes.count;
        VEC_EACH (pid, &pids)
            if (!before->count || !bsearch(pid, before->items, before->count, sizeof *pid, by_id))
                add_if_child(sampler, *pid);
    }
    VEC_FREE(before);
    *before = pids;
}

void family_add_descendants(struct sampler *sampler)
{
    sampler->newest_pid = proc_reread_newest_pid(sampler->newest_pid_fd);
    sampler->listed_pids.count = 0;
    add_unlisted_children(sampler);
}

/* Ids are given out in order, so the new ones are a short range. Nobody need be traced to learn of a fork. */
static void discover_children(struct sampler *sampler)
{
    pid_t newest = proc_reread_newest_pid(sampler->newest_pid_fd);
    size_t kept = 0;
    VEC_EACH (unborn, &sampler->unborn) {
        /* Most are of processes that have come and gone, so the looks grow rarer. */
        if (sampler->tick_ns >= unborn->next_look_ns) {
            uint64_t age_ns = sampler->tick_ns - unborn->given_ns;
            unborn->next_look_ns = sampler->tick_ns + 3 * age_ns;
            if (add_if_child(sampler, unborn->id) || age_ns > BIRTH_NS)
                continue;
        }
        sampler->unborn.items[kept++] = *unborn;
    }
    sampler->unborn.count = kept;
    if (newest < sampler->newest_pid || newest - sampler->newest_pid > MOST_NEW_IDS) {
        family_add_descendants(sampler);
        return;
    }
    while (sampler->newest_pid < newest)
        if (!add_if_child(sampler, ++sampler->newest_pid))
            VEC_PUSH(&sampler->unborn, (struct unborn){sampler->newest_pid, sampler->tick_ns, 0});
}

static void thread_destroy(struct watched_thread *thread)
{
    close_descriptor(&thread->schedstat_fd);
    close_descriptor(&thread->syscall_fd);
    VEC_FREE(&thread->books.frames);
    VEC_FREE(&thread->books.account.credits);
    scripting_deinit(&thread->script);
    free(thread->identity.executable);
    free(thread);
}

static void watch_faults(struct sampler *sampler, const struct watched_thread *thread)
{
    if (sampler->watches_faults && !thread->process->is_guest)
        fault_watch_add(sampler->faults, thread->process->pid, thread->tid);
}

static struct watched_thread *thread_create(struct sampler *sampler, struct watched_process *process,
                                            pid_t tid, struct mark since)
{
    struct watched_thread *thread = xcalloc(1, sizeof *thread);

    thread->process = process;
    thread->tid = tid;
    thread->looked = since;
    thread->key = take_key(sampler);
    thread->schedstat_fd = proc_open_schedstat_at(process->task_fd, tid);
    thread->syscall_fd = -1;
    /* A quarter of the descriptors is left for other files. */
    bool lacks_descriptors =
        thread->schedstat_fd < 0 ? errno == EMFILE : thread->schedstat_fd > getdtablesize() / 4 * 3;
    if (lacks_descriptors || !proc_reread_schedstat(thread->schedstat_fd, &thread->seen) ||
        !ledger_name(sampler, thread)) {
        sampler->progress.lacks_descriptors |= lacks_descriptors;
        VEC_PUSH(&sampler->free_keys, thread->key);
        thread_destroy(thread);
        return NULL;
    }
    thread->tally.before = thread->seen;
    thread->books.account =
        account_open(since.ns, (struct kernel_counts){COUNTS_EXACT, thread->seen.run_ns,
                                                      thread->seen.queue_ns, thread->seen.turns});
    thread->books.gaps = sampler->gaps;

    VEC_PUSH(&sampler->hot, thread);
    watch_faults(sampler, thread);
    return thread;
}

static int by_tid(const void *a, const void *b)
{
    return COMPARE((*(struct watched_thread *const *)a)->tid, (*(struct watched_thread *const *)b)->tid);
}

static void list_threads(struct sampler *sampler, struct watched_process *process, struct mark since)
{
    pid_list tids = {0};
    size_t known = process->threads.count;
    proc_list(process->pid, &tids);
    process->next_listing_ns = sampler->tick_ns + tids.count * LISTING_NS_PER_THREAD;
    process->listed_count = tids.count;
    process->has_had_threads |= tids.count > 1;
    process->needs_listing = false;

    /* Each doubling of the table of descriptors waits for all processors: grow it once. */
    if (tids.count > known + SPARE_DESCRIPTORS)
        close(fcntl(process->task_fd, F_DUPFD_CLOEXEC,
                    (int)(sampler->key_count + tids.count + SPARE_DESCRIPTORS)));
    VEC_EACH (tid, &tids) {
        struct watched_thread wanted = {.tid = *tid}, *thread = &wanted;
        if (known && bsearch(&thread, process->threads.items, known, sizeof(void *), by_tid))
            continue;
        thread = thread_create(sampler, process, *tid, since);
        if (thread)
            VEC_PUSH(&process->threads, thread);
        else if (*tid != process->pid)
            process->needs_listing = true; /* another may take its place, and leave the count as it is */
    }
    if (process->threads.count > known)
        VEC_SORT(&process->threads, by_tid);
    if (!known && process->threads.count) {
        /* Its files are opened now, for a short child may be gone before its first stack is unwound. */
        space_touch(process->space, process->threads.items[0]->tid, sampler->tick_ns);
        space_reload(process->space);
    }
    VEC_FREE(&tids);
}

/* 0 once the process is gone. */
static size_t count_threads(const struct watched_process *process)
{
    struct stat folder;
    return fstat(process->task_fd, &folder) == 0 ? folder.st_nlink - FOLDER_OWN_LINKS : 0;
}

static void take_wishes(struct sampler *sampler)
{
    while (sampler->guests_met < atomic_load(&sampler->guest_count))
        add_process(sampler, (struct watched_process){.pid = sampler->guests[sampler->guests_met++],
                                                      .is_guest = true});
    if (!sampler->watches_faults && atomic_load(&sampler->wants_memory) && sampler->faults) {
        sampler->watches_faults = true;
        VEC_EACH (thread, &sampler->hot)
            watch_faults(sampler, *thread);
        VEC_EACH (thread, &sampler->cold)
            watch_faults(sampler, *thread);
    }
    if (!atomic_load(&sampler->wants_children))
        return;
    atomic_store(&sampler->wants_children, false);
    VEC_EACH (process, &sampler->processes)
        (*process)->follows_children = !(*process)->is_guest;
    sampler->expects_children = true;
    family_add_descendants(sampler);
}

void family_discover(struct sampler *sampler, struct mark since)
{
    take_wishes(sampler);
    if (sampler->expects_children && sampler->newest_pid_fd >= 0)
        discover_children(sampler);
    else if (sampler->expects_children && sampler->tick_ns >= sampler->next_listing_ns)
        add_unlisted_children(sampler);
    VEC_EACH (each, &sampler->processes) {
        struct watched_process *process = *each;
        if (!process->stirred && !process->needs_listing)
            continue;
        size_t count = count_threads(process);
        process->stirred = false;
        process->needs_listing |= count != process->listed_count;
        if (!count)
            process->needs_listing = false;
        else if (process->needs_listing &&
                 (sampler->tick_ns >= process->next_listing_ns || !process->threads.count))
            list_threads(sampler, process, since);
        sampler->any_ended |= !process->threads.count;
    }
}

static void drop_ended(thread_list *threads)
{
    size_t kept = 0;
    VEC_EACH (thread, threads)
        if (!(*thread)->ended)
            threads->items[kept++] = *thread;
    threads->count = kept;
}

static void process_destroy(struct watched_process *process)
{
    close(process->task_fd);
    VEC_FREE(&process->for_naming);
    task_watch_destroy(process->tasks);
    interpreter_destroy(process->interpreter);
    space_destroy(process->space);
    VEC_FREE(&process->threads);
    free(process);
}

void family_bury(struct sampler *sampler)
{
    if (!sampler->any_ended)
        return;
    sampler->any_ended = false;
    /* A daemon's first process forks and ends at once. */
    if (sampler->lineage.command && sampler->newest_pid_fd >= 0)
        discover_children(sampler);

    /* A thread is always made hot before it is found to have ended. */
    thread_list ended = {0};
    VEC_EACH (thread, &sampler->hot)
        if ((*thread)->ended)
            VEC_PUSH(&ended, *thread);
    drop_ended(&sampler->hot);
    size_t kept = 0;
    VEC_EACH (process, &sampler->processes) {
        if ((*process)->needs_listing)
            drop_ended(&(*process)->threads);
    }
    VEC_EACH (thread, &ended) {
        engine_end(sampler, *thread);
        ledger_end(sampler, *thread);
        VEC_PUSH(&sampler->free_keys, (*thread)->key);
        thread_destroy(*thread);
    }
    VEC_FREE(&ended);
    VEC_EACH (process, &sampler->processes) {
        /* While one thread execs, the others are gone and it has yet to take the main one's id. */
        if ((*process)->threads.count || (*process)->needs_listing || count_threads(*process) > 1) {
            (*process)->needs_listing |= !(*process)->threads.count;
            sampler->processes.items[kept++] = *process;
        } else {
            process_destroy(*process);
        }
    }
    sampler->processes.count = kept;
}

void family_deinit(struct sampler *sampler)
{
    VEC_EACH (process, &sampler->processes) {
        VEC_EACH (thread, &(*process)->threads)
            thread_destroy(*thread);
        process_destroy(*process);
    }
    VEC_FREE(&sampler->processes);
    VEC_FREE(&sampler->hot);
    VEC_FREE(&sampler->cold);
    VEC_FREE(&sampler->free_keys);
    VEC_FREE(&sampler->unborn);
    VEC_FREE(&sampler->listed_pids);
    close_descriptor(&sampler->newest_pid_fd);
}
