#include "waits/holders.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"

/* A machine may have millions of open files. */
#define SEARCH_NS (100 * NS_PER_MS)

#define LOCK_AGE_NS (100 * NS_PER_MS)

enum {
    LINE_SIZE = 512,
    LINK_SIZE = 32,
    MOST_HOLDERS = 16,
    REST_PER_SEARCH = 30,
    REST_PER_IDLE_SEARCH = 1000, /* for an end that nobody was found to have */
};

struct wanted_lock {
    char file[LINE_SIZE];      /* as /proc/locks writes it: "fe:01:4711" */
    uint16_t is_flock, shared; /* as wide as leaves no padding in a key */
    pid_t pid;                 /* whose own locks are not in its way, or 0 */
    uint64_t first, last;

    pid_t holder;
};

void holders_deinit(struct holders *holders)
{
    VEC_FREE(&holders->ends);
    dict_deinit(&holders->locks);
    *holders = (struct holders){0};
}

static struct wait_end end_in(pid_t pid, uint32_t others)
{
    return (struct wait_end){pid > 0 ? END_PROCESS : END_UNKNOWN, MAX(pid, 0), "", others};
}

static FILE *as_stream(int fd)
{
    return fd < 0 ? NULL : fdopen(fd, "r");
}

/* stat would give another device on btrfs and overlays, and may hang on a network's file system.
 * Before Linux 5.14 it has to give the inode. */
static bool identify_file(const struct wait_call *call, struct wanted_lock *wanted)
{
    char text[LINE_SIZE];
    proc_read(text, sizeof text, "%d/fdinfo/%d", call->tid, call->fd);
    const char *mount = strstr(text, "mnt_id:"), *inode = strstr(text, "\nino:");
    FILE *mounts = mount ? as_stream(proc_open("%d/mountinfo", call->tid)) : NULL;
    if (!mounts)
        return false;
    unsigned long mount_id = strtoul(mount + strlen("mnt_id:"), NULL, 10);
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; !*wanted->file && getline(&line, &size, mounts) > 0;) {
        char *rest;
        if (strtoul(line, &rest, 10) != mount_id)
            continue;
        rest += 1 + strcspn(rest + 1, " "); /* the parent's id */
        unsigned long major = strtoul(rest, &rest, 10), minor = strtoul(rest + 1, NULL, 10);
        snprintf(wanted->file, sizeof wanted->file, "%02lx:%02lx:%" PRIu64, major, minor,
                 inode ? strtoul(inode + strlen("\nino:"), NULL, 10)
                       : proc_read_descriptor(call->tid, call->fd).inode);
    }
    fclose(mounts);
    return *wanted->file;
}

static bool read_wanted_lock(const struct wait_call *call, const struct memory *memory,
                             struct wanted_lock *wanted)
{
    struct flock range;
    *wanted = (struct wanted_lock){.is_flock = call->number == SYS_flock, .last = UINT64_MAX};
    if (wanted->is_flock) {
        wanted->shared = (call->arguments[1] & LOCK_SH) != 0;
        return identify_file(call, wanted);
    }
    if (!memory_read(memory, call->arguments[2], &range, sizeof range))
        return false;
    wanted->shared = range.l_type == F_RDLCK;
    wanted->pid = (int)call->arguments[1] == F_SETLKW ? call->pid : 0;
    if (range.l_whence == SEEK_SET && range.l_len >= 0) {
        wanted->first = (uint64_t)range.l_start;
        wanted->last = range.l_len ? wanted->first + (uint64_t)range.l_len - 1 : UINT64_MAX;
    }
    return identify_file(call, wanted);
}

/* From a line such as "1: POSIX  ADVISORY  WRITE 812 fe:01:4711 0 EOF"; a waiter's has a field more. Returns
 * the process that took the lock, -1 if none is recorded, or 0 if the lock is not in the way. */
static pid_t taker_in(char *line, const struct wanted_lock *wanted)
{
    enum {
        FAMILY = 1,
        MODE = 3,
        PID,
        FILE_ID,
        FIRST,
        LAST,
        FIELD_COUNT
    };
    char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (!(fields[i] = strtok_r(i ? NULL : line, " \n", &line)))
            return 0;
    pid_t pid = (pid_t)strtol(fields[PID], NULL, 10);
    uint64_t last = strcmp(fields[LAST], "EOF") == 0 ? UINT64_MAX : strtoull(fields[LAST], NULL, 10);
    bool in_the_way =
        strcmp(fields[FILE_ID], wanted->file) == 0 &&
        (wanted->is_flock ? strcmp(fields[FAMILY], "FLOCK") == 0
                          : strcmp(fields[FAMILY], "POSIX") == 0 || strcmp(fields[FAMILY], "OFDLCK") == 0) &&
        !(wanted->shared && strcmp(fields[MODE], "READ") == 0) && (!pid || pid != wanted->pid) &&
        strtoull(fields[FIRST], NULL, 10) <= wanted->last && last >= wanted->first;
    return !in_the_way ? 0 : pid > 0 ? pid : -1;
}

struct descriptor {
    pid_t pid;
    int folder_fd;
    const char *name;
};

/* True ends the search. */
typedef bool descriptor_visitor(void *context, const struct descriptor *descriptor);

static bool visit_descriptors_of(pid_t pid, uint64_t deadline_ns, descriptor_visitor *visit, void *context)
{
    int fd = proc_open("%d/fd", pid);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder)) && clock_now_ns() < deadline_ns;)
        found = visit(context, &(struct descriptor){pid, fd, entry->d_name});
    closedir(folder);
    return found;
}

/* Of all processes, the youngest first. Returns the one in which the search ended, or 0. */
static pid_t visit_descriptors(struct holders *holders, descriptor_visitor *visit, void *context)
{
    uint64_t start_ns = clock_now_ns(), deadline_ns = start_ns + SEARCH_NS;
    pid_list pids = {0};
    pid_t found = 0;
    proc_list(0, &pids);
    for (size_t i = pids.count; i-- > 0 && !found && clock_now_ns() < deadline_ns;)
        if (!proc_is_ours(pids.items[i]) && visit_descriptors_of(pids.items[i], deadline_ns, visit, context))
            found = pids.items[i];
    VEC_FREE(&pids);
    uint64_t cost_ns = clock_now_ns() - start_ns;
    /* The first two searches may follow each other at once: one for a lock, and one for an end. */
    holders->next_search_ns = holders->searched_ns ? start_ns + cost_ns * REST_PER_SEARCH : 0;
    holders->next_idle_search_ns = start_ns + cost_ns * REST_PER_IDLE_SEARCH;
    holders->searched_ns = start_ns;
    return found;
}

static bool has_lock(void *context, const struct descriptor *descriptor)
{
    static const char label[] = "lock:\t";
    char text[BUFSIZ];
    if (proc_read(text, sizeof text, "%d/fdinfo/%s", descriptor->pid, descriptor->name) <= 0)
        return false;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (strncmp(line, label, strlen(label)) == 0 && taker_in(line + strlen(label), context))
            return true;
    return false;
}

/* A thread that is stopped has left the queue of waiters, so the conflict is worked out here. Most locks
 * belong to the open file, which may have outlived the process that took them, as in a shell script. */
static pid_t find_holder(struct holders *holders, struct wanted_lock *wanted)
{
    FILE *locks = as_stream(proc_open("locks"));
    if (!locks)
        return 0;
    pid_t taker = 0;
    for (char line[LINE_SIZE]; !taker && fgets(line, sizeof line, locks);)
        taker = taker_in(line, wanted);
    fclose(locks);
    struct proc_stat stat;
    if (taker > 0 && proc_read_stat(taker, taker, &stat) && stat.state != 'Z')
        return taker;
    return clock_now_ns() < holders->next_search_ns ? 0 : visit_descriptors(holders, has_lock, wanted);
}

struct wait_end holders_of_file_lock(struct holders *holders, const struct wait_call *call)
{
    struct wanted_lock wanted;
    struct live_memory live = live_memory_of(call->tid);
    if (!read_wanted_lock(call, &live.memory, &wanted))
        return end_in(0, 0);
    if (clock_now_ns() >= holders->locks_expire_ns) {
        dict_deinit(&holders->locks);
        holders->locks = DICT_OF(struct wanted_lock, holder);
    }
    bool is_new;
    struct wanted_lock *known = dict_put(&holders->locks, &wanted, &is_new);
    if (is_new)
        known->holder = find_holder(holders, known);
    if (is_new && holders->locks.count == 1)
        holders->locks_expire_ns = clock_now_ns() + LOCK_AGE_NS;
    return end_in(known->holder, 0);
}

/* The permissions of a descriptor's link are the mode in which it is open. */
static bool list_end(void *context, const struct descriptor *descriptor)
{
    struct holders *holders = context;
    char link[LINK_SIZE] = "";
    struct stat status;
    if (readlinkat(descriptor->folder_fd, descriptor->name, link, sizeof link - 1) <= 0 ||
        !wait_call_inode(link))
        return false;
    bool writes = wait_call_is_pipe(link) &&
                  fstatat(descriptor->folder_fd, descriptor->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                  status.st_mode & S_IWUSR;
    VEC_PUSH(&holders->ends, (struct open_end){wait_call_inode(link), descriptor->pid,
                                               (int)strtol(descriptor->name, NULL, 10), writes});
    return false;
}

static int compare_ends(const void *first, const void *second)
{
    const struct open_end *a = first, *b = second;
    return COMPARE(a->inode, b->inode) ?: COMPARE(a->writes, b->writes) ?: COMPARE(b->pid, a->pid);
}

static bool is_still_open(const struct open_end *end)
{
    char link[WAIT_TARGET_SIZE];
    wait_call_read_link(end->pid, end->fd, link);
    return wait_call_inode(link) == end->inode;
}

/* The youngest first. Returns whether the last search met the pipe or socket at all. */
static bool list_holders(const struct holders *holders, uint64_t inode, bool writes, pid_list *pids)
{
    size_t low = 0, high = holders->ends.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (holders->ends.items[middle].inode < inode)
            low = middle + 1;
        else
            high = middle;
    }
    pids->count = 0;
    for (; high < holders->ends.count && holders->ends.items[high].inode == inode; high++) {
        const struct open_end *end = &holders->ends.items[high];
        if (end->writes == writes && (!pids->count || pids->items[pids->count - 1] != end->pid) &&
            pids->count < MOST_HOLDERS && is_still_open(end))
            VEC_PUSH(pids, end->pid);
    }
    return high > low;
}

/* A child that has merely inherited the end is reached through its parent. */
static pid_t choose_holder(const pid_list *pids, pid_t waiter)
{
    VEC_EACH (pid, pids) {
        struct proc_stat stat = {0};
        bool is_heir = false;
        if (pids->count > 1)
            proc_read_stat(*pid, *pid, &stat);
        VEC_EACH (other, pids)
            is_heir |= *other == stat.parent && *other != waiter;
        if (*pid != waiter && !is_heir)
            return *pid;
    }
    return pids->count ? pids->items[0] : 0;
}

struct wait_end holders_of_end(struct holders *holders, pid_t waiter, uint64_t inode, bool writes)
{
    pid_list pids = {0};
    bool was_met = list_holders(holders, inode, writes, &pids);
    pid_t chosen = choose_holder(&pids, waiter);
    if ((!chosen || chosen == waiter) &&
        clock_now_ns() >= (was_met ? holders->next_idle_search_ns : holders->next_search_ns)) {
        holders->ends.count = 0;
        visit_descriptors(holders, list_end, holders);
        /* So that one which is out of our sight is not looked for all the time. */
        VEC_PUSH(&holders->ends, (struct open_end){.inode = inode, .fd = -1});
        VEC_SORT(&holders->ends, compare_ends);
        list_holders(holders, inode, writes, &pids);
        chosen = choose_holder(&pids, waiter);
    }
    struct wait_end end = end_in(chosen, chosen ? (uint32_t)pids.count - 1 : 0);
    VEC_FREE(&pids);
    return end;
}

pid_t holders_wanted_child(const struct wait_call *call)
{
    pid_t own_pid = call->number == SYS_wait4 ? (pid_t)call->arguments[0]
                    : call->number == SYS_waitid && (int)call->arguments[0] == P_PID
                        ? (pid_t)call->arguments[1]
                        : 0;
    return MAX(own_pid, 0);
}

struct wait_end holders_of_child_wait(const struct wait_call *call)
{
    pid_t own_pid = holders_wanted_child(call);
    struct proc_status status;
    if (own_pid && proc_read_status(own_pid, &status) && status.parent == call->pid &&
        status.own_tid == own_pid)
        return end_in(own_pid, 0);
    pid_list children = {0};
    struct wait_end end = end_in(0, 0);
    proc_list_children(call->pid, &children);
    VEC_EACH (child, &children)
        if (!end.id && (!own_pid || (proc_read_status(*child, &status) && status.own_tid == own_pid)))
            end = end_in(*child, own_pid ? 0 : (uint32_t)children.count - 1);
    VEC_FREE(&children);
    return end;
}
