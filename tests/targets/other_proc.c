/* A library to preload into tprof, which then sees the /proc of a container or of another kernel.
 *
 * $PROC_LACKS names, between spaces, the files that are not there. It may also have `true_loadavg`, for the
 * file that lxcfs makes up, `true_schedstat`, for one of zeros, and `ino`, for that line of fdinfo. */
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool lacks(const char *prefix, const char *path)
{
    char all[256], word[256];
    snprintf(all, sizeof all, " %s ", getenv("PROC_LACKS") ?: "");
    snprintf(word, sizeof word, " %s%s ", prefix, strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
    return strstr(all, word);
}

static int file_with(const char *text)
{
    int fd = memfd_create("proc", MFD_CLOEXEC);
    return write(fd, text, strlen(text)) < 0 ? -1 : fd;
}

static int without_inode(int fd)
{
    char text[BUFSIZ] = "";
    char *line = read(fd, text, sizeof text - 1) > 0 ? strstr(text, "\nino:") : NULL;
    if (line)
        memmove(line, strchr(line + 1, '\n'), strlen(strchr(line + 1, '\n')) + 1);
    close(fd);
    return file_with(text);
}

static int open_changed(int folder, const char *path, int flags, va_list rest)
{
    errno = ENOENT;
    if (lacks("", path))
        return -1;
    int fd = (int)syscall(SYS_openat, folder, path, flags, va_arg(rest, int));
    if (fd >= 0 && lacks("true_", path)) {
        close(fd);
        return file_with(strstr(path, "loadavg") ? "0.10 0.20 0.30 1/7 42\n" : "0 0 0\n");
    }
    return fd >= 0 && strstr(path, "/fdinfo/") && lacks("", "ino") ? without_inode(fd) : fd;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int openat(int folder, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int fd = open_changed(folder, path, flags, rest);
    va_end(rest);
    return fd;
}

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int fd = open_changed(AT_FDCWD, path, flags, rest);
    va_end(rest);
    return fd;
}

int access(const char *path, int mode)
{
    errno = ENOENT;
    return lacks("", path) ? -1 : (int)syscall(SYS_faccessat, AT_FDCWD, path, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
