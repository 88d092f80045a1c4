#include "ui/editor.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/compat.h"
#include "base/i18n.h"

static const char *editor_command(void)
{
    const char *editor = getenv("EDITOR"), *visual = getenv("VISUAL");
    return editor && *editor ? editor : visual && *visual ? visual : "vi";
}

static int spawn(char *const arguments[], int key_fd, pid_t *pid)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, key_fd, STDIN_FILENO);
    int failure = posix_spawn(pid, "/bin/sh", &files, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

struct error *editor_start(const char *path, uint32_t line, int key_fd, int *pidfd)
{
    /* $EDITOR may hold options, so the shell reads it. The path is the target's: the shell never reads that,
     * and the editor cannot take it for an option. */
    AUTO_FREE char *script = xasprintf("%s \"$@\"", editor_command());
    AUTO_FREE char *line_option = xasprintf("+%u", line);
    AUTO_FREE char *file = xasprintf("%s%s", path[0] == '/' ? "" : "./", path);
    pid_t pid;
    int failure = spawn((char *[]){"sh", "-c", script, "sh", line_option, file, NULL}, key_fd, &pid);
    if (!failure && (*pidfd = (int)syscall(SYS_pidfd_open, pid, 0)) < 0)
        failure = errno;
    return failure ? error_system(failure, _("cannot start the editor")) : NULL;
}

struct error *editor_finish(int *pidfd)
{
    siginfo_t ending = {0};
    waitid(P_PIDFD, (id_t)*pidfd, &ending, WEXITED | WNOHANG);
    close_descriptor(pidfd);
    if (ending.si_code == CLD_EXITED && ending.si_status != 0)
        return error_new(_("'%s' ended with status %d; set EDITOR to an editor that takes +LINE FILE"),
                         editor_command(), ending.si_status);
    return NULL;
}
