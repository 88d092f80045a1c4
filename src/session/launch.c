#include "session/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <utmp.h>

#include "base/clock.h"
#include "base/compat.h"
#include "base/i18n.h"
#include "target/proc.h"
#include "target/terminal.h"

enum {
    SIGNAL_STATUS_BASE = 128,
    NOT_RUN_STATUS = 127,
    GRACE_MS = 2000,
    LOADING_LIMIT_MS = 100,
};

struct launch {
    pid_t pid;
    int pidfd;
    struct terminal terminal;
};

static struct {
    sigset_t blocked, ignored;
    struct rlimit open_files;
} inherited;

void launch_init(void)
{
    pthread_sigmask(SIG_SETMASK, NULL, &inherited.blocked);
    getrlimit(RLIMIT_NOFILE, &inherited.open_files);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&inherited.ignored, number);
    }
}

static void restore_inherited(void)
{
    if (inherited.open_files.rlim_max)
        setrlimit(RLIMIT_NOFILE, &inherited.open_files);
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&inherited.ignored, number) ? SIG_IGN : SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &inherited.blocked, NULL);
}

/* In the child. It waits for a byte on the channel, which then closes at the exec or carries its errno. */
static _Noreturn void become_command(const struct launch_options *options, int slave_fd, int channel_fd)
{
    char go;
    if (options->streams == LAUNCH_TERMINAL)
        login_tty(slave_fd);
    else if (options->streams == LAUNCH_OUTPUT_TO_STDERR)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    if (read(channel_fd, &go, sizeof go) == sizeof go) {
        restore_inherited();
        prctl(PR_SET_PTRACER, getppid()); /* for Yama, to which a tracer is no ancestor */
        execvp(options->argv[0], options->argv);
        int number = errno;
        send(channel_fd, &number, sizeof number, MSG_NOSIGNAL);
    }
    _exit(NOT_RUN_STATUS);
}

static struct error *start_failure(int number, const char *command)
{
    if (number == ENOENT && !strchr(command, '/'))
        return error_new(_("cannot run %s: no such command in $PATH; for a file here, write ./%s"), command,
                         command);
    if (number == ENOENT && access(command, F_OK) == 0)
        return error_new(_("cannot run %s: its interpreter is missing; check its #! line or its loader"),
                         command);
    return error_system(number, _("cannot run %s"), command);
}

static struct error *fork_command(const struct launch_options *options, struct launch *launch,
                                  int *channel_fd)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return start_failure(errno, options->argv[0]);
    *channel_fd = ends[0];
    AUTO_CLOSE int child_fd = ends[1];

    sigset_t all, before; /* no handler of ours may run in the child */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0) {
        close(*channel_fd);
        become_command(options, launch->terminal.slave_fd, child_fd);
    }
    if (pid > 0) {
        launch->pid = pid;
        launch->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    }
    int number = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return launch->pidfd < 0 ? start_failure(number, options->argv[0]) : NULL;
}

/* Lets a traced child run until it has exec'd (true) or ended. */
static bool run_to_exec(pid_t pid)
{
    for (;;) {
        siginfo_t info = {0};
        if (TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)pid, &info, WEXITED | WSTOPPED | WNOWAIT)) != 0 ||
            info.si_code != CLD_TRAPPED)
            return false;
        int event = info.si_status >> 8;
        if (event == PTRACE_EVENT_EXEC)
            return true;
        ptrace(PTRACE_CONT, pid, 0, (long)(event ? 0 : info.si_status));
    }
}

static bool ends_within(const struct launch *launch, int timeout_ms)
{
    struct pollfd event = {.fd = launch->pidfd, .events = POLLIN};
    return TEMP_FAILURE_RETRY(poll(&event, 1, timeout_ms)) > 0;
}

/* An exec closes descriptors before it maps the program. The command line appears after that. */
static void await_loading(const struct launch *launch)
{
    uint64_t deadline_ns = clock_now_ns() + LOADING_LIMIT_MS * NS_PER_MS;
    AUTO_CLOSE int fd = proc_open("%d/cmdline", launch->pid);
    char start[2];
    while (proc_reread(fd, start, sizeof start) == 0 && !ends_within(launch, 0) &&
           clock_now_ns() < deadline_ns)
        sched_yield();
}

static struct error *run_command(const struct launch_options *options, struct launch *launch)
{
    if (options->streams == LAUNCH_TERMINAL)
        TRY(terminal_open(options->rows, options->columns, &launch->terminal));
    AUTO_CLOSE int channel_fd = -1;
    TRY(fork_command(options, launch, &channel_fd));
    close_descriptor(&launch->terminal.slave_fd);

    if (options->at_exec &&
        ptrace(PTRACE_SEIZE, launch->pid, 0, (long)(PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD)) != 0)
        return error_system(errno, _("cannot trace %s as it starts"), options->argv[0]);
    if (options->before_exec)
        options->before_exec(launch->pid, options->context);
    send(channel_fd, "", 1, MSG_NOSIGNAL);
    if (options->at_exec && run_to_exec(launch->pid)) {
        TRY(options->at_exec(launch->pid, options->context));
        ptrace(PTRACE_DETACH, launch->pid, 0, 0);
    }
    int number;
    if (TEMP_FAILURE_RETRY(read(channel_fd, &number, sizeof number)) == sizeof number)
        return start_failure(number, options->argv[0]);
    await_loading(launch);
    return NULL;
}

struct error *launch_start(const struct launch_options *options, struct launch **launch)
{
    struct launch *started = xmalloc(sizeof *started);
    *started = (struct launch){.pidfd = -1, .terminal = {.slave_fd = -1, .master_fd = -1, .output_fd = -1}};
    struct error *error = run_command(options, started);
    if (error) {
        if (started->pid && kill(started->pid, SIGKILL) == 0)
            TEMP_FAILURE_RETRY(waitpid(started->pid, NULL, 0));
        launch_destroy(started);
    }
    *launch = error ? NULL : started;
    return error;
}

void launch_destroy(struct launch *launch)
{
    if (!launch)
        return;
    siginfo_t info;
    if (ends_within(launch, 0))
        waitid(P_PIDFD, (id_t)launch->pidfd, &info, WEXITED | WNOHANG);
    close_descriptor(&launch->pidfd);
    close_descriptor(&launch->terminal.slave_fd);
    close_descriptor(&launch->terminal.master_fd);
    close_descriptor(&launch->terminal.output_fd);
    free(launch);
}

pid_t launch_pid(const struct launch *launch)
{
    return launch->pid;
}

int launch_pidfd(const struct launch *launch)
{
    return launch->pidfd;
}

bool launch_ended(const struct launch *launch, int *status)
{
    if (!ends_within(launch, 0))
        return false;
    *status = launch_wait(launch);
    return true;
}

/* A wait for a live child would also return the ptrace stops that other threads of ours cause. */
int launch_wait(const struct launch *launch)
{
    siginfo_t info = {0};
    ends_within(launch, -1);
    TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)launch->pidfd, &info, WEXITED | WNOWAIT));
    return info.si_code == CLD_EXITED ? info.si_status : SIGNAL_STATUS_BASE + info.si_status;
}

void launch_signal(const struct launch *launch, int number)
{
    kill(launch->terminal.master_fd >= 0 ? -launch->pid : launch->pid, number);
}

int launch_end(const struct launch *launch)
{
    launch_signal(launch, SIGTERM);
    launch_signal(launch, SIGCONT);
    if (!ends_within(launch, GRACE_MS))
        launch_signal(launch, SIGKILL);
    return launch_wait(launch);
}

int launch_output_fd(const struct launch *launch)
{
    return launch->terminal.output_fd;
}

int launch_terminal_fd(const struct launch *launch)
{
    return launch->terminal.master_fd;
}
