/* Opening what a target has named. It may be anything, and opening a device can be an act in itself, so
 * the name is first pinned with O_PATH and looked at. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/compat.h"
#include "elf/module_set.h"

/* The kernel's own files pass for regular ones, but reading one may block or consume something. */
static bool is_regular(int fd)
{
    struct stat status;
    struct statfs system;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || fstatfs(fd, &system) != 0)
        return false;
    return system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC &&
           system.f_type != DEBUGFS_MAGIC && system.f_type != TRACEFS_MAGIC;
}

int reopen_regular_file(int path_fd)
{
    if (path_fd < 0)
        return -1;
    char link[sizeof "/proc/thread-self/fd/2147483647"];
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", path_fd);
    bool regular = is_regular(path_fd);
    int fd = regular ? open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    int failure = regular ? errno : EINVAL;
    close(path_fd);
    errno = failure;
    return fd;
}

static int open_resolving(int folder_fd, const char *path, uint64_t resolve)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = resolve | RESOLVE_NO_MAGICLINKS};
    return reopen_regular_file((int)syscall(SYS_openat2, folder_fd, path, &how, sizeof how));
}

int open_regular_file(int root_fd, const char *path)
{
    if (root_fd < 0)
        return reopen_regular_file(open(path, O_PATH | O_CLOEXEC));
    return open_resolving(root_fd, path, RESOLVE_IN_ROOT);
}

int open_regular_file_beneath(const char *folder, const char *path)
{
    AUTO_CLOSE int folder_fd = open(folder, O_PATH | O_CLOEXEC);
    return folder_fd < 0 ? -1 : open_resolving(folder_fd, path, RESOLVE_BENEATH);
}
