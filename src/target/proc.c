#include "target/proc.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <linux/major.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"

enum {
    PATH_SIZE = 128,
    STAT_SIZE = 1024,
    STATUS_SIZE = 8192,
    EXITING_FLAG = 0x4,              /* PF_EXITING */
    IO_WORKER_FLAG = 0x10,           /* PF_IO_WORKER */
    MERE_FORK_FLAG = 0x40,           /* PF_FORKNOEXEC */
    KERNEL_THREAD_FLAG = 0x00200000, /* PF_KTHREAD */
};

static int open_formatted(const char *format, va_list arguments)
{
    char path[PATH_SIZE] = "/proc/";
    size_t used = strlen(path);
    vsnprintf(path + used, sizeof path - used, format, arguments);
    return open(path, O_RDONLY | O_CLOEXEC);
}

int proc_open(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int fd = open_formatted(format, arguments);
    va_end(arguments);
    return fd;
}

ssize_t proc_reread(int fd, char *text, size_t size)
{
    ssize_t length = pread(fd, text, size - 1, 0);
    text[length < 0 ? 0 : length] = '\0';
    return length;
}

ssize_t proc_read(char *text, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_CLOSE int fd = open_formatted(format, arguments);
    va_end(arguments);
    text[0] = '\0';
    return fd < 0 ? -1 : proc_reread(fd, text, size);
}

void proc_read_link(char target[PATH_MAX], const char *format, ...)
{
    AUTO_FREE char *name = FORMATTED(format), *link = concat("/proc/", name, NULL);
    ssize_t length = readlink(link, target, PATH_MAX - 1);
    target[length < 0 ? 0 : length] = '\0';
}

bool proc_cut_deleted(char *path)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(path);
    bool is_deleted = length >= sizeof mark && strcmp(path + length - strlen(mark), mark) == 0;
    if (is_deleted)
        path[length - strlen(mark)] = '\0';
    return is_deleted;
}

void proc_read_command(pid_t pid, char *text, size_t size)
{
    struct proc_stat stat;
    char whole[BUFSIZ];
    ssize_t length = proc_read(whole, sizeof whole, "%d/cmdline", pid);
    while (length > 0 && (!whole[length - 1] || whole[length - 1] == ' '))
        whole[--length] = '\0';
    for (ssize_t i = 0; i < length; i++)
        if (!whole[i] || whole[i] == '\n')
            whole[i] = ' ';
    snprintf(text, size, "%s", length > 0 ? whole : proc_read_stat(pid, pid, &stat) ? stat.name : "");
    if (length < (ssize_t)size)
        return;
    AUTO_FREE char *file = text_file_of_command(whole);
    AUTO_FREE char *end = xasprintf(file ? "... %.*s" : "...", (int)(size / 4), file);
    memcpy(text + size - 1 - strlen(end), end, strlen(end) + 1);
}

static pid_t own_pid;

__attribute__((constructor)) static void note_own_pid(void)
{
    own_pid = getpid();
}

pid_t proc_own_pid(void)
{
    return own_pid;
}

bool proc_is_ours(pid_t pid)
{
    return pid == own_pid || pid == getpid();
}

bool proc_is_32_bit(pid_t tid)
{
    char ident[EI_NIDENT];
    return proc_read(ident, sizeof ident, "%d/exe", tid) > EI_CLASS && ident[EI_CLASS] == ELFCLASS32;
}

struct open_file proc_read_descriptor(pid_t tid, int fd)
{
    enum {
        USB_MODEM_MAJOR = 166,
        USB_SERIAL_MAJOR = 188
    };
    char path[PATH_SIZE];
    struct statx file = {0};
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file);
    unsigned major = file.stx_rdev_major;
    return (struct open_file){
        .type = file.stx_mode & S_IFMT,
        .major = major,
        .minor = file.stx_rdev_minor,
        .inode = file.stx_ino,
        .is_terminal = S_ISCHR(file.stx_mode) &&
                       (major == TTY_MAJOR || major == TTYAUX_MAJOR || major == UNIX98_PTY_SLAVE_MAJOR ||
                        major == USB_MODEM_MAJOR || major == USB_SERIAL_MAJOR),
    };
}

uint64_t proc_read_auxv(pid_t tid, uint64_t type)
{
    Elf64_auxv_t entries[64] = {0};
    proc_read((char *)entries, sizeof entries, "%d/auxv", tid);
    for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    return 0;
}

bool proc_list(pid_t pid, pid_list *ids)
{
    int fd = pid ? proc_open("%d/task", pid) : proc_open(".");
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            VEC_PUSH(ids, id);
    }
    closedir(folder);
    return true;
}

static bool parse_stat(char *text, struct proc_stat *stat)
{
    /* Fields as proc(5) numbers them. */
    enum {
        PARENT = 4,
        FLAGS = 9,
        MINOR_FAULTS = 10,
        MAJOR_FAULTS = 12,
        USER_TIME = 14,
        SYSTEM_TIME = 15,
        THREAD_COUNT = 20,
        START_TIME = 22,
        RESIDENT_PAGES = 24,
        STACK_START = 28,
        PROCESSOR = 39
    };
    char *name = strchr(text, '('), *rest = strrchr(text, ')'); /* a name may hold anything */
    if (!name || !rest || !rest[1] || !rest[2])
        return false;
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(rest - name - 1), name + 1);
    stat->state = rest[2];
    rest += 3;
    uint64_t fields[PROCESSOR + 1];
    for (int number = PARENT; number <= PROCESSOR; number++)
        fields[number] = strtoull(rest, &rest, 10);
    stat->parent = (pid_t)fields[PARENT];
    stat->is_kernel = fields[FLAGS] & KERNEL_THREAD_FLAG;
    stat->is_mere_fork = fields[FLAGS] & MERE_FORK_FLAG;
    stat->is_io_worker = fields[FLAGS] & IO_WORKER_FLAG;
    stat->is_exiting = fields[FLAGS] & EXITING_FLAG;
    stat->cpu_ticks = fields[USER_TIME] + fields[SYSTEM_TIME];
    stat->system_ticks = fields[SYSTEM_TIME];
    stat->start_ticks = fields[START_TIME];
    stat->stack_start = fields[STACK_START];
    stat->resident_bytes = fields[RESIDENT_PAGES] * PAGE_SIZE;
    stat->faults = fields[MINOR_FAULTS] + fields[MAJOR_FAULTS];
    stat->thread_count = fields[THREAD_COUNT];
    stat->processor = (int)fields[PROCESSOR];
    return true;
}

bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *stat)
{
    char text[STAT_SIZE];
    return proc_read(text, sizeof text, "%d/task/%d/stat", pid, tid) > 0 && parse_stat(text, stat);
}

enum thread_state thread_state_of_letter(char letter)
{
    if (letter == 'T' || letter == 't')
        return STATE_STOPPED;
    return letter == 'R' ? STATE_RUNNING : letter == 'D' ? STATE_UNINTERRUPTIBLE : STATE_ASLEEP;
}

char thread_state_letter(pid_t pid, pid_t tid)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid, tid, &stat) || stat.state == 'X')
        return 'Z';
    return stat.state;
}

static uint64_t status_mask(const char *text, const char *label)
{
    const char *line = strstr(text, label);
    return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

/* The number at `index` on the line that `label` begins, or the last if there are fewer; else 0. */
static long status_number(const char *text, const char *label, int index)
{
    const char *line = strstr(text, label);
    if (!line)
        return 0;
    char *rest;
    long number = strtol(line + strlen(label), &rest, 10);
    for (; index > 0 && *rest == '\t'; index--)
        number = strtol(rest, &rest, 10);
    return number;
}

bool proc_read_status(pid_t tid, struct proc_status *status)
{
    enum {
        MOST_NAMESPACES = 32
    };
    char text[STATUS_SIZE];
    if (proc_read(text, sizeof text, "%d/status", tid) <= 0)
        return false;
    *status = (struct proc_status){
        .pid = (pid_t)status_number(text, "\nTgid:", 0),
        .parent = (pid_t)status_number(text, "\nPPid:", 0),
        .tracer = (pid_t)status_number(text, "\nTracerPid:", 0),
        .own_tid = (pid_t)status_number(text, "\nNSpid:", MOST_NAMESPACES),
        .uid = (uid_t)status_number(text, "\nUid:", 1),
        .sleeps = (uint64_t)status_number(text, "\nvoluntary_ctxt_switches:", 0),
        .ignored_signals = status_mask(text, "\nSigIgn:"),
        .caught_signals = status_mask(text, "\nSigCgt:"),
        .blocked_signals = status_mask(text, "\nSigBlk:"),
        .is_sandboxed = status_number(text, "\nSeccomp:", 0) != 0,
    };
    if (!status->own_tid)
        status->own_tid = tid;
    return true;
}

static bool read_real_schedstat(int fd, struct proc_schedstat *schedstat)
{
    char text[96], *rest = text;
    if (proc_reread(fd, text, sizeof text) <= 0)
        return false;
    schedstat->run_ns = strtoull(rest, &rest, 10);
    schedstat->queue_ns = strtoull(rest, &rest, 10);
    schedstat->turns = strtoull(rest, &rest, 10);
    return true;
}

/* A switch is counted when the thread leaves its processor, so the present turn is added. */
static bool imitate_schedstat(int folder_fd, struct proc_schedstat *schedstat)
{
    char text[STATUS_SIZE];
    struct proc_stat stat;
    AUTO_CLOSE int stat_fd = openat(folder_fd, "stat", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int status_fd = openat(folder_fd, "status", O_RDONLY | O_CLOEXEC);
    if (proc_reread(stat_fd, text, sizeof text) <= 0 || !parse_stat(text, &stat) ||
        proc_reread(status_fd, text, sizeof text) <= 0)
        return false;
    *schedstat = (struct proc_schedstat){
        .run_ns = stat.cpu_ticks * proc_tick_ns(),
        .turns = (uint64_t)(status_number(text, "\nvoluntary_ctxt_switches:", 0) +
                            status_number(text, "\nnonvoluntary_ctxt_switches:", 0)) +
                 (strstr(text, "\nState:\tR") != NULL),
    };
    return true;
}

static bool has_schedstat;

static void try_schedstat(void)
{
    struct proc_schedstat ours;
    AUTO_CLOSE int fd = proc_open("self/schedstat");
    has_schedstat = read_real_schedstat(fd, &ours) && ours.turns;
}

bool proc_has_schedstat(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, try_schedstat);
    return has_schedstat;
}

int proc_open_schedstat_at(int task_fd, pid_t tid)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%d/%s", tid, proc_has_schedstat() ? "schedstat" : ".");
    return openat(task_fd, path, O_RDONLY | O_CLOEXEC);
}

int proc_open_schedstat(pid_t pid, pid_t tid)
{
    AUTO_CLOSE int task_fd = proc_open("%d/task", pid);
    return task_fd < 0 ? -1 : proc_open_schedstat_at(task_fd, tid);
}

bool proc_reread_schedstat(int fd, struct proc_schedstat *schedstat)
{
    return proc_has_schedstat() ? read_real_schedstat(fd, schedstat) : imitate_schedstat(fd, schedstat);
}

bool proc_reread_syscall(int fd, struct proc_syscall *call)
{
    char text[256], *rest = text;
    if (proc_reread(fd, text, sizeof text) <= 0)
        return false;
    *call = (struct proc_syscall){.running = text[0] == 'r', .number = -1};
    if (call->running)
        return true;
    call->number = strtol(rest, &rest, 10);
    for (size_t i = 0; call->number >= 0 && i < ARRAY_SIZE(call->arguments); i++)
        call->arguments[i] = strtoull(rest, &rest, 16);
    call->sp = strtoull(rest, &rest, 16);
    call->pc = strtoull(rest, &rest, 16);
    return true;
}

bool proc_read_syscall(pid_t pid, pid_t tid, struct proc_syscall *call)
{
    AUTO_CLOSE int fd = proc_open("%d/task/%d/syscall", pid, tid);
    return fd >= 0 && proc_reread_syscall(fd, call);
}

struct proc_syscall proc_syscall_from_registers(long number, const struct registers *registers)
{
    struct proc_syscall call = {
        .number = number, .sp = registers->value[REGISTER_SP], .pc = registers->value[REGISTER_PC]};
    for (size_t i = 0; i < ARRAY_SIZE(argument_registers); i++)
        call.arguments[i] = registers->value[argument_registers[i]];
    return call;
}

struct proc_syscall proc_syscall_from_cpu(const struct cpu *cpu)
{
    struct registers registers = cpu_registers(cpu);
    registers.value[argument_registers[0]] = cpu_first_argument(cpu);
    return proc_syscall_from_registers(cpu_call(cpu), &registers);
}

struct registers proc_syscall_registers(const struct proc_syscall *call)
{
    struct registers registers = {0};
    registers_set(&registers, REGISTER_PC, call->pc);
    registers_set(&registers, REGISTER_SP, call->sp);
    for (size_t i = 0; call->number >= 0 && i < ARRAY_SIZE(argument_registers); i++)
        registers_set(&registers, argument_registers[i], call->arguments[i]);
    return registers;
}

uint32_t proc_count_processors(pid_t pid)
{
    cpu_set_t allowed;
    return sched_getaffinity(pid, sizeof allowed, &allowed) == 0 ? (uint32_t)CPU_COUNT(&allowed) : 0;
}

pid_t proc_reread_newest_pid(int fd)
{
    char text[128];
    proc_reread(fd, text, sizeof text);
    return (pid_t)strtol(strrchr(text, ' ') ?: text, NULL, 10);
}

static void *note_tid(void *tid)
{
    *(pid_t *)tid = gettid();
    return NULL;
}

static bool tells_newest_pid(int fd)
{
    pid_t before = proc_reread_newest_pid(fd), tid = 0;
    pthread_join(thread_start("tprof probe", note_tid, &tid), NULL);
    return before < tid && tid <= proc_reread_newest_pid(fd);
}

/* In a container, loadavg may be made up, as by lxcfs. Not every kernel has the other file. */
int proc_open_newest_pid(void)
{
    static const char *const names[] = {"loadavg", "sys/kernel/ns_last_pid"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        int fd = proc_open("%s", names[i]);
        for (int tries = 0; fd >= 0 && tries < 2; tries++) /* the ids may just have wrapped around */
            if (tells_newest_pid(fd))
                return fd;
        close_descriptor(&fd);
    }
    return -1;
}

bool proc_descends_from(pid_t pid, pid_t ancestor)
{
    struct proc_stat stat;
    while (pid != ancestor && pid > 1 && proc_read_stat(pid, pid, &stat))
        pid = stat.parent;
    return pid == ancestor;
}

void proc_list_children(pid_t pid, pid_list *children)
{
    pid_list tids = {0};
    proc_list(pid, &tids);
    VEC_EACH (tid, &tids) {
        char text[BUFSIZ], *rest = text;
        proc_read(text, sizeof text, "%d/task/%d/children", pid, *tid);
        for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10)) > 0 && *rest == ' ';)
            VEC_PUSH(children, child);
    }
    VEC_FREE(&tids);
}

void proc_list_descendants(pid_t pid, pid_list *descendants)
{
    pid_list pids = {0}, parents = {0};
    proc_list(0, &pids);
    struct proc_stat stat;
    VEC_EACH (each, &pids)
        VEC_PUSH(&parents, !proc_is_ours(*each) && proc_read_stat(*each, *each, &stat) ? stat.parent : 0);
    for (size_t next = descendants->count;; pid = descendants->items[next++]) {
        for (size_t i = 0; i < parents.count; i++)
            if (parents.items[i] == pid) {
                parents.items[i] = 0;
                VEC_PUSH(descendants, pids.items[i]);
            }
        if (next == descendants->count)
            break;
    }
    VEC_FREE(&pids);
    VEC_FREE(&parents);
}

bool proc_read_resident(pid_t tid, struct resident_sizes *sizes)
{
    char text[256], *rest;
    proc_read(text, sizeof text, "%d/statm", tid);
    uint64_t mapped = strtoull(text, &rest, 10), resident = strtoull(rest, &rest, 10),
             shared = strtoull(rest, &rest, 10);
    *sizes = (struct resident_sizes){(resident - shared) * PAGE_SIZE, shared * PAGE_SIZE};
    return mapped;
}

uint64_t proc_tick_ns(void)
{
    return NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
}

uint64_t proc_age_ns(uint64_t start_ticks)
{
    uint64_t now_ns = clock_read_ns(CLOCK_BOOTTIME);
    return now_ns - MIN(start_ticks * proc_tick_ns(), now_ns);
}

int64_t proc_started_s(const struct proc_stat *stat)
{
    uint64_t boot_s = (clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME)) / NS_PER_S;
    return (int64_t)(boot_s + stat->start_ticks * proc_tick_ns() / NS_PER_S);
}

pid_t proc_own_tid(pid_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) ? status.own_tid : 0;
}
