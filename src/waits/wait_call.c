#include "waits/wait_call.h"

#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/compat.h"
#include "target/calls.h"
#include "waits/resumed.h"

bool wait_call_may_have_owner(const struct proc_syscall *syscall)
{
    int operation = (int)syscall->arguments[1] & FUTEX_CMD_MASK;
    return syscall->number == SYS_futex &&
           (syscall->arguments[2] & UINT32_MAX || operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2);
}

static void add_polled(struct wait_call *call, int fd, bool reads, bool writes)
{
    if (fd < 0 || call->polled_count > MOST_POLLED)
        return;
    if (call->polled_count < MOST_POLLED)
        call->polled[call->polled_count] = (struct polled){(uint32_t)fd & INT_MAX, writes && !reads};
    call->polled_count++;
}

static void read_poll(struct wait_call *call, const struct memory *memory)
{
    struct pollfd fds[4 * MOST_POLLED];
    size_t count = MIN((uint32_t)call->arguments[1], ARRAY_SIZE(fds));
    if (!memory_read(memory, call->arguments[0], fds, count * sizeof *fds))
        return;
    for (size_t i = 0; i < count; i++)
        add_polled(call, fds[i].fd, fds[i].events & POLLIN, fds[i].events & POLLOUT);
}

static void read_select(struct wait_call *call, const struct memory *memory)
{
    fd_set sets[2] = {0}; /* to read, and to write */
    int count = MIN(MAX((int)call->arguments[0], 0), FD_SETSIZE);
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        if (call->arguments[1 + i])
            memory_read(memory, call->arguments[1 + i], &sets[i], ((size_t)count + 7) / 8);
    for (int fd = 0; fd < count; fd++)
        if (FD_ISSET(fd, &sets[0]) || FD_ISSET(fd, &sets[1]))
            add_polled(call, fd, FD_ISSET(fd, &sets[0]), FD_ISSET(fd, &sets[1]));
}

/* NULL unless the address lies in a module's data. */
static const struct module *find_global(const struct mapping *mapping, uint64_t address, uint64_t *in_module)
{
    if (!mapping || !mapping->module || mapping->module->kind != MODULE_ELF)
        return NULL;
    *in_module = address - mapping->bias;
    return mapping->module;
}

static void read_futex(struct wait_call *call, uint64_t sp, const struct memory *memory, struct space *space)
{
    enum {
        OWN_FRAMES_SIZE = 256
    };
    struct futex_evidence *futex = &call->futex;
    uint64_t address = call->arguments[0];
    size_t before = FUTEX_WORDS_BEFORE * sizeof *futex->words;
    /* The words before it are missing at the start of a mapping, or of what was copied. */
    for (size_t missing = 0; missing <= before; missing += sizeof *futex->words)
        if (memory->read(memory, address - before + missing, (char *)futex->words + missing,
                         sizeof futex->words - missing) > before - missing)
            break;

    futex->in_own_frames = address - sp < OWN_FRAMES_SIZE;
    /* The kernel wakes a joiner through a shared futex. */
    futex->in_thread_block = !(call->arguments[1] & FUTEX_PRIVATE_FLAG) &&
                             libc_is_thread_block(memory, address - THREAD_BLOCK_ID_OFFSET);

    futex->module = find_global(space ? space_find(space, address) : NULL, address, &futex->module_address);
}

bool wait_call_has_changed_hands(const struct wait_call *call)
{
    uint32_t words[MUTEX_WORD_COUNT];
    struct live_memory live = live_memory_of(call->tid);
    pid_t owner = call->number == SYS_futex && !call->is_over
                      ? futex_mutex_owner(&call->futex.words[FUTEX_WORDS_BEFORE])
                      : 0;
    return owner && memory_read(&live.memory, call->arguments[0], words, sizeof words) &&
           futex_mutex_owner(words) != owner;
}

void wait_call_read(struct wait_call *call, pid_t pid, pid_t tid, const struct proc_syscall *syscall,
                    const struct memory *memory, struct space *space, bool is_live)
{
    memset(call, 0, sizeof *call);
    call->pid = pid;
    call->tid = tid;
    call->fd = -1;
    call->number = syscall->number == SYS_restart_syscall ? resumed_call(syscall, memory) : syscall->number;
    memcpy(call->arguments, syscall->arguments, sizeof call->arguments);

    const struct call *row = call_of(call->number);
    if (call->number == SYS_futex)
        read_futex(call, syscall->sp, memory, space);
    else if (row->use == USE_OPEN)
        memory->read(memory, call->arguments[call_argument(row, "s")], call->target, sizeof call->target - 1);
    else if (row->use != USE_NONE)
        call->fd = (int)call->arguments[0];
    else if (row->wait == WAIT_POLL && *row->arguments == 'p')
        read_poll(call, memory);
    else if (row->wait == WAIT_POLL && *row->arguments == 'd')
        read_select(call, memory);
    if (call->polled_count == 1)
        call->fd = call->polled[0].fd;
    if (is_live && call->fd >= 0) {
        wait_call_read_link(tid, call->fd, call->target);
        bool has_path = *call->target == '/' || *call->target == '.';
        call->is_fifo = has_path && S_ISFIFO(proc_read_descriptor(tid, call->fd).type);
    }
}

struct wait_call wait_call_of_task(pid_t pid, pid_t tid, const struct task_wait *wait, struct space *space,
                                   bool is_live)
{
    static const long calls[USE_COUNT] = {[USE_READ] = SYS_read,
                                          [USE_WRITE] = SYS_write,
                                          [USE_ACCEPT] = SYS_accept4,
                                          [USE_CONNECT] = SYS_connect};
    struct wait_call call = {pid, tid, -1, .fd = -1, .is_of_task = true, .task.wait = *wait};
    if (wait->fd >= 0)
        wait_call_read(&call, pid, tid,
                       &(struct proc_syscall){.number = calls[wait->use], .arguments[0] = (uint64_t)wait->fd},
                       space_memory(space), space, is_live);
    else
        call.task.module =
            find_global(space_peek(space, wait->address), wait->address, &call.task.module_address);
    call.purpose = wait->purpose;
    return call;
}

void wait_call_read_link(pid_t tid, int fd, char target[WAIT_TARGET_SIZE])
{
    static const char ellipsis[] = "...";
    char path[PATH_MAX];
    snprintf(target, WAIT_TARGET_SIZE, "/proc/%d/fd/%d", tid, fd);
    ssize_t length = readlink(target, path, sizeof path - 1);
    size_t size = length < 0 ? 1 : (size_t)length + 1;
    path[size - 1] = '\0';
    if (size <= WAIT_TARGET_SIZE) {
        memcpy(target, path, size);
    } else {
        memcpy(target, path + size - WAIT_TARGET_SIZE, WAIT_TARGET_SIZE);
        memcpy(target, ellipsis, sizeof ellipsis - 1);
    }
}

bool wait_call_is_pipe(const char *target)
{
    return strncmp(target, "pipe:", strlen("pipe:")) == 0;
}

uint64_t wait_call_inode(const char *target)
{
    bool has_one = wait_call_is_pipe(target) || strncmp(target, "socket:", strlen("socket:")) == 0;
    return has_one && strchr(target, '[') ? strtoull(strchr(target, '[') + 1, NULL, 10) : 0;
}

void wait_call_capture(struct wait_call *call, pid_t pid, pid_t tid, const struct proc_syscall *syscall,
                       struct space *space)
{
    struct live_memory live = live_memory_of(tid);
    wait_call_read(call, pid, tid, syscall, &live.memory, space, true);
}
