#include "waits/holders.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"

/* A machine may have millions of open files. */
#define SEARCH_NS (100 * NS_PER_MS)

enum {
    LINE_SIZE = 512,
    PIPE_LINK_SIZE = 32,
};

struct pipe_ends {
    char link[PIPE_LINK_SIZE];
    pid_t reader, writer;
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
    dict_deinit(&holders->pipes);
    dict_deinit(&holders->locks);
    VEC_FREE(&holders->children);
}

static FILE *as_stream(int fd)
{
    return fd < 0 ? NULL : fdopen(fd, "r");
}

/* stat would give another device on btrfs and overlays, and may hang on a network's file system. */
static bool identify_file(const struct wait_call *call, struct wanted_lock *wanted)
{
    char text[LINE_SIZE];
    proc_read(text, sizeof text, "%d/fdinfo/%d", call->tid, call->fd);
    const char *mount = strstr(text, "mnt_id:"), *inode = strstr(text, "\nino:");
    FILE *mounts = mount && inode ? as_stream(proc_open("%d/mountinfo", call->tid)) : NULL;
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
        snprintf(wanted->file, sizeof wanted->file, "%02lx:%02lx:%lu", major, minor,
                 strtoul(inode + strlen("\nino:"), NULL, 10));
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
static pid_t visit_descriptors(descriptor_visitor *visit, void *context)
{
    uint64_t deadline_ns = clock_now_ns() + SEARCH_NS;
    pid_list pids = {0};
    pid_t found = 0;
    proc_list(0, &pids);
    for (size_t i = pids.count; i-- > 0 && !found && clock_now_ns() < deadline_ns;)
        if (!proc_is_ours(pids.items[i]) && visit_descriptors_of(pids.items[i], deadline_ns, visit, context))
            found = pids.items[i];
    VEC_FREE(&pids);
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
static pid_t find_holder(struct wanted_lock *wanted)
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
    return visit_descriptors(has_lock, wanted);
}

pid_t holders_of_file_lock(struct holders *holders, const struct wait_call *call, const struct memory *memory)
{
    struct wanted_lock wanted;
    if (!read_wanted_lock(call, memory, &wanted))
        return 0;
    if (!holders->locks.record_size)
        holders->locks = DICT_OF(struct wanted_lock, holder);
    bool is_new;
    struct wanted_lock *known = dict_put(&holders->locks, &wanted, &is_new);
    if (is_new)
        known->holder = find_holder(known);
    return known->holder;
}

/* The permissions of a descriptor's link are the mode in which it is open. */
static bool is_open_for_writing(int folder_fd, const char *name)
{
    struct stat status;
    return fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && (status.st_mode & S_IWUSR);
}

static bool list_pipe(void *context, const struct descriptor *descriptor)
{
    struct holders *holders = context;
    struct pipe_ends key = {0};
    if (readlinkat(descriptor->folder_fd, descriptor->name, key.link, sizeof key.link - 1) <= 0 ||
        !wait_call_is_pipe(key.link))
        return false;
    struct pipe_ends *ends = dict_put(&holders->pipes, &key, NULL);
    pid_t *end = is_open_for_writing(descriptor->folder_fd, descriptor->name) ? &ends->writer : &ends->reader;
    if (!*end || *end == holders->pid)
        *end = descriptor->pid;
    return false;
}

pid_t holders_of_pipe(struct holders *holders, const struct wait_call *call)
{
    if (!holders->pipes.record_size) {
        holders->pipes = DICT_OF(struct pipe_ends, reader);
        visit_descriptors(list_pipe, holders);
    }
    struct pipe_ends key = {0};
    memcpy(key.link, call->target, strnlen(call->target, sizeof key.link - 1));
    const struct pipe_ends *ends = dict_get(&holders->pipes, &key);
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", call->tid, call->fd);
    return !ends ? 0 : is_open_for_writing(AT_FDCWD, link) ? ends->reader : ends->writer;
}

const pid_list *holders_children(struct holders *holders)
{
    pid_list pids = {0};
    if (!holders->has_children)
        proc_list(0, &pids);
    holders->has_children = true;
    struct proc_stat stat;
    VEC_EACH (pid, &pids)
        if (proc_read_stat(*pid, *pid, &stat) && stat.parent == holders->pid)
            VEC_PUSH(&holders->children, *pid);
    VEC_FREE(&pids);
    return &holders->children;
}

pid_t holders_child(struct holders *holders, pid_t own_pid)
{
    struct proc_status status;
    VEC_EACH (child, holders_children(holders))
        if (proc_read_status(*child, &status) && status.own_tid == own_pid)
            return *child;
    return 0;
}
