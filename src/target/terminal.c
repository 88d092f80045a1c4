#include "target/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/compat.h"
#include "base/i18n.h"

enum {
    DEFAULT_ROWS = 24,
    DEFAULT_COLUMNS = 80,
    BACKLOG_SIZE = 1 << 18,
};

struct unsent_output {
    char bytes[BACKLOG_SIZE];
    size_t size;
};

static void drop_oldest(struct unsent_output *backlog, size_t size)
{
    backlog->size -= size;
    memmove(backlog->bytes, backlog->bytes + size, backlog->size);
}

/* False once no process has the slave open. */
static bool fill(struct unsent_output *backlog, int master_fd)
{
    if (backlog->size == BACKLOG_SIZE)
        drop_oldest(backlog, BACKLOG_SIZE / 2);
    ssize_t size = read(master_fd, backlog->bytes + backlog->size, BACKLOG_SIZE - backlog->size);
    if (size > 0)
        backlog->size += (size_t)size;
    return size > 0 || (size < 0 && errno == EAGAIN);
}

static void pass_on(struct unsent_output *backlog, int pipe_fd)
{
    ssize_t size = write(pipe_fd, backlog->bytes, backlog->size);
    if (size > 0)
        drop_oldest(backlog, (size_t)size);
    else if (errno != EAGAIN)
        backlog->size = 0; /* tprof has gone */
}

/* The keeper is forked from a process with threads, so it makes only system calls. */
static _Noreturn void keep(int master_fd, int pipe_fd)
{
    static struct unsent_output backlog;
    setsid();
    prctl(PR_SET_NAME, "tprof-terminal");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTERM, SIG_DFL);
    dup2(master_fd, STDIN_FILENO);
    dup2(pipe_fd, STDOUT_FILENO);
    closefrom(STDERR_FILENO);
    for (bool open = true; open || backlog.size;) {
        struct pollfd events[] = {{.fd = open ? STDIN_FILENO : -1, .events = POLLIN},
                                  {.fd = backlog.size ? STDOUT_FILENO : -1, .events = POLLOUT}};
        poll(events, ARRAY_SIZE(events), -1);
        if (events[0].revents)
            open = fill(&backlog, STDIN_FILENO);
        if (events[1].revents)
            pass_on(&backlog, STDOUT_FILENO);
    }
    _exit(0);
}

/* Through a second fork, so that the keeper is no child of ours and needs no wait. */
static bool start_keeper(struct terminal *terminal)
{
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    terminal->output_fd = ends[0];
    AUTO_CLOSE int pipe_fd = ends[1];
    pid_t middle = fork();
    if (middle == 0) {
        pid_t keeper = fork();
        if (keeper == 0)
            keep(terminal->master_fd, pipe_fd);
        _exit(keeper < 0 ? errno : 0);
    }
    if (middle < 0 || TEMP_FAILURE_RETRY(waitpid(middle, &status, 0)) < 0)
        return false;
    errno = WEXITSTATUS(status);
    return status == 0;
}

struct error *terminal_open(uint16_t rows, uint16_t columns, struct terminal *terminal)
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    struct winsize size = {.ws_row = rows ? rows : DEFAULT_ROWS,
                           .ws_col = columns ? columns : DEFAULT_COLUMNS};
    int master_fd = posix_openpt(flags | O_NONBLOCK);
    *terminal = (struct terminal){.slave_fd = -1, .master_fd = master_fd, .output_fd = -1};
    if (master_fd >= 0 && unlockpt(master_fd) == 0 && ioctl(master_fd, TIOCSWINSZ, &size) == 0)
        terminal->slave_fd = ioctl(master_fd, TIOCGPTPEER, flags);
    if (terminal->slave_fd >= 0 && start_keeper(terminal))
        return NULL;
    return error_system(errno, _("cannot open a terminal for the command"));
}
