#include "target/long_io.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "target/wait_call.h"

enum {
    LARGE_BLOCK = 16 << 10,
    ZEROS_PER_NS = 8,
    NS_PER_RANDOM_BYTE = 3,
};

static bool is_pipe(pid_t tid, uint64_t fd)
{
    char target[WAIT_TARGET_SIZE];
    wait_call_read_link(tid, (int)fd, target);
    return wait_call_is_pipe(target);
}

bool long_io_may_fall_short(pid_t tid, const struct proc_syscall *call)
{
    switch (call->number) {
    case SYS_write: /* a pipe takes PIPE_BUF bytes whole or not at all */
        return call->arguments[2] > PIPE_BUF || (call->arguments[2] > 1 && !is_pipe(tid, call->arguments[0]));
    case SYS_sendto:
        return call->arguments[2] > 1;
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_recvmmsg:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_vmsplice:
    case SYS_copy_file_range:
    case SYS_getrandom:
        return true;
    case SYS_recvfrom:
        return call->arguments[3] & MSG_WAITALL;
    case SYS_recvmsg:
        return call->arguments[2] & MSG_WAITALL;
    default:
        return false;
    }
}

/* The number after a label in a file of /proc, or 0. */
static uint64_t field(const char *text, const char *label, int base)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

static bool blocks(pid_t tid, uint64_t fd)
{
    char text[128], target[WAIT_TARGET_SIZE];
    wait_call_read_link(tid, (int)fd, target);
    return (wait_call_is_pipe(target) || strncmp(target, "socket:", strlen("socket:")) == 0) &&
           proc_read(text, sizeof text, "%d/fdinfo/%d", tid, (int)fd) > 0 &&
           !(field(text, "flags:", 8) & O_NONBLOCK);
}

bool long_io_is_likely(pid_t pid, pid_t tid, struct io_counts *counts)
{
    char text[256];
    if (proc_read(text, sizeof text, "%d/task/%d/io", pid, tid) <= 0)
        return false;
    struct io_counts old = *counts;
    *counts = (struct io_counts){field(text, "rchar:", 10), field(text, "syscr:", 10),
                                 field(text, "wchar:", 10), field(text, "syscw:", 10)};
    return (counts->bytes_read - old.bytes_read > LARGE_BLOCK * (counts->reads - old.reads) ||
            counts->bytes_written - old.bytes_written > LARGE_BLOCK * (counts->writes - old.writes)) &&
           blocks(tid, STDOUT_FILENO);
}

static bool is_short(const struct user_regs_struct *registers, uint64_t wanted)
{
    return (int64_t)registers->rax > 0 && registers->rax < wanted;
}

bool long_io_write_was_cut(pid_t tid, const struct user_regs_struct *registers)
{
    return (registers->orig_rax == SYS_write ||
            (registers->orig_rax == SYS_sendto && !(registers->r10 & MSG_DONTWAIT))) &&
           is_short(registers, registers->rdx) && blocks(tid, registers->rdi);
}

uint64_t long_io_repeat_ns(pid_t tid, const struct user_regs_struct *registers)
{
    if (registers->orig_rax == SYS_getrandom)
        return is_short(registers, registers->rsi) ? registers->rsi * NS_PER_RANDOM_BYTE : 0;
    /* These devices look for a signal after each page, which rules out most other reads for free. */
    if ((registers->orig_rax != SYS_read && registers->orig_rax != SYS_pread64) ||
        !is_short(registers, registers->rdx) || registers->rax % PAGE_SIZE)
        return 0;
    char target[WAIT_TARGET_SIZE];
    wait_call_read_link(tid, (int)registers->rdi, target);
    if (strcmp(target, "/dev/zero") == 0)
        return registers->rdx / ZEROS_PER_NS;
    return strcmp(target, "/dev/urandom") == 0 || strcmp(target, "/dev/random") == 0
               ? registers->rdx * NS_PER_RANDOM_BYTE
               : 0;
}
