#include "target/access.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/kcmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/i18n.h"
#include "target/proc.h"

enum yama_scope access_yama_scope(void)
{
    char text[16];
    proc_read(text, sizeof text, "sys/kernel/yama/ptrace_scope");
    return (enum yama_scope)strtol(text, NULL, 10);
}

bool access_has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    return sets[CAP_TO_INDEX(capability)].effective & (1U << (capability % 32));
}

const char *access_explain(const struct access_denial *denial)
{
    if (denial->yama == YAMA_NOBODY)
        return _("kernel.yama.ptrace_scope is 3, which forbids all tracing; boot with a lower setting");
    if (denial->we_are_root && !denial->may_ptrace_any)
        return _("tprof lacks CAP_SYS_PTRACE; start its container with --cap-add SYS_PTRACE");
    if (!denial->we_are_root && !denial->same_user)
        return _("it belongs to another user; run with sudo");
    if (!denial->we_are_root && !denial->dumpable)
        return _("it is not dumpable, as after setuid or PR_SET_DUMPABLE; run with sudo");
    if (!denial->may_ptrace_any && denial->yama == YAMA_DESCENDANTS)
        return _("kernel.yama.ptrace_scope is 1; run with sudo, set it to 0, or start the program with "
                 "tprof -- CMD");
    if (!denial->may_ptrace_any && denial->yama == YAMA_ADMINISTRATOR)
        return _("kernel.yama.ptrace_scope is 2; run with sudo, or set it to 0");
    if (!denial->we_are_root)
        return _("it has capabilities or a security profile that tprof lacks; run with sudo");
    return _("a security policy (seccomp, AppArmor, SELinux or a user namespace) forbids it; run tprof on "
             "the host, or allow ptrace in the policy");
}

/* The main thread may have exited before the others. 0 if none is alive. */
static pid_t live_thread(pid_t pid)
{
    struct proc_stat stat;
    if (proc_read_stat(pid, pid, &stat) && stat.state != 'Z')
        return pid;
    pid_list tids = {0};
    pid_t found = 0;
    proc_list(pid, &tids);
    for (size_t i = 0; !found && i < tids.count; i++)
        if (proc_read_stat(pid, tids.items[i], &stat) && stat.state != 'Z' && stat.state != 'X')
            found = tids.items[i];
    VEC_FREE(&tids);
    return found;
}

/* Both of these are gated as ptrace is. A read at address 0 that is allowed fails with EFAULT. */
static bool is_denied(pid_t pid, pid_t tid)
{
    char text[2];
    if (proc_read(text, sizeof text, "%d/task/%d/syscall", pid, tid) < 0 &&
        (errno == EPERM || errno == EACCES))
        return true;
    struct iovec ours = {.iov_base = text, .iov_len = 1}, theirs = {.iov_len = 1};
    return process_vm_readv(tid, &ours, 1, &theirs, 1, 0) < 0 && (errno == EPERM || errno == ENOSYS);
}

static const char *explain_denial(pid_t tid, const struct proc_status *status)
{
    /* The kernel gives the files of a process that is not dumpable to root. */
    struct stat file = {0};
    AUTO_CLOSE int fd = proc_open("%d/status", tid);
    fstat(fd, &file);
    return access_explain(&(struct access_denial){
        .yama = access_yama_scope(),
        .we_are_root = geteuid() == 0,
        .may_ptrace_any = access_has_capability(CAP_SYS_PTRACE),
        .same_user = status->uid == geteuid(),
        .dumpable = file.st_uid == status->uid,
    });
}

static const char *lack_of_proc(void)
{
    if (access("/proc/self", F_OK) != 0)
        return _("/proc is not mounted; mount it with: mount -t proc proc /proc");
    if (access("/proc/self/syscall", F_OK) != 0)
        return _(
            "/proc does not tell what a thread is doing (it has no syscall file), as under gVisor; run the "
            "program on Linux's own kernel");
    return NULL;
}

const char *access_denial_of_all(void)
{
    const struct access_denial denial = {
        .yama = access_yama_scope(), .we_are_root = geteuid() == 0, .same_user = true, .dumpable = true};
    bool is_forbidden = denial.yama == YAMA_NOBODY ||
                        (denial.yama == YAMA_ADMINISTRATOR && !access_has_capability(CAP_SYS_PTRACE));
    return lack_of_proc() ?: is_forbidden ? access_explain(&denial) : NULL;
}

static struct error *find_obstacle(pid_t pid)
{
    const char *lack = lack_of_proc();
    if (lack)
        return error_new("%s", lack);
    struct proc_status status;
    struct proc_stat stat;
    if (pid <= 0 || !proc_read_status(pid, &status) || !proc_read_stat(pid, pid, &stat)) {
        if (pid > 0 && kill(pid, 0) != 0 && errno == EPERM) /* /proc is mounted with hidepid */
            return error_new("%s", access_explain(&(struct access_denial){0}));
        return error_new(_("no such process; run tprof alone to pick one from a list"));
    }
    if (status.pid == getpid())
        return error_new(_("that is this tprof itself; run a second one to profile it"));
    if (status.pid != pid)
        return error_new(_("it is a thread of process %d; use -p %d --threads %d"), status.pid, status.pid,
                         pid);
    if (stat.is_kernel)
        return error_new(_("%s is a kernel thread, with no stack in user space; use perf for the kernel"),
                         stat.name);
    pid_t tid = live_thread(pid);
    if (!tid)
        return error_new(_("it has ended, and is a zombie; its parent, %d, has yet to wait for it"),
                         stat.parent);
    if (is_denied(pid, tid))
        return error_new("%s", explain_denial(tid, &status));
    if (proc_is_32_bit(tid))
        return error_new(_("it is a 32-bit program; tprof reads only %s, so rebuild it or use perf"),
                         ARCH_NAME);
    return NULL;
}

struct error *access_check(pid_t pid)
{
    return error_context(find_obstacle(pid), _("cannot attach to %d"), pid);
}

pid_t access_foreign_tracer(pid_t tid)
{
    /* The kernel names the tracer's thread. */
    struct proc_status traced, tracer;
    if (!proc_read_status(tid, &traced) || !traced.tracer)
        return 0;
    if (!proc_read_status(traced.tracer, &tracer))
        return traced.tracer;
    bool is_ours =
        tracer.pid == proc_own_pid() || syscall(SYS_kcmp, tracer.pid, proc_own_pid(), KCMP_VM, 0, 0) == 0;
    return is_ours ? 0 : tracer.pid;
}

struct error *access_check_untraced(pid_t pid)
{
    /* A debugger has every thread, so among thousands the first few tell. */
    enum {
        MOST_THREADS_ASKED = 64
    };
    pid_list tids = {0};
    pid_t tracer = 0;
    proc_list(pid, &tids);
    for (size_t i = 0; !tracer && i < tids.count && i < MOST_THREADS_ASKED; i++) {
        tracer = access_foreign_tracer(tids.items[i]);
    }
    VEC_FREE(&tids);
    if (!tracer)
        return NULL;
    struct proc_stat stat = {.name = "?"};
    proc_read_stat(tracer, tracer, &stat);
    return error_new(_("%d is already traced by %s (%d); detach that first"), pid, stat.name, tracer);
}
