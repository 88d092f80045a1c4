#include "formats/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/i18n.h"
#include "base/text.h"

enum {
    NEW_FILE_MODE = 0666,
    PRIVATE_MODE = 0600,
};

struct output {
    char *pattern; /* NULL for standard output */
    char *name;
    int fd;       /* -1 until the pid in the name is known */
    bool created; /* the file is ours, and as yet empty */
    mode_t mode;
    FILE *stream;
    int failure; /* the errno of the first write that failed */
};

/* With a pid of 0, the result ends where the first %p would be, and `partial` is set. */
static char *expanded(const char *pattern, pid_t pid, bool *partial)
{
    char *path, host[HOST_NAME_MAX + 1] = "";
    size_t size;
    FILE *text = open_memstream(&path, &size);
    gethostname(host, sizeof host - 1);
    *partial = false;
    for (const char *at = pattern; *at && !*partial; at++) {
        if (*at != '%' || !at[1] || !strchr("hp%", at[1]))
            fputc(*at, text);
        else if (*++at != 'p')
            fputs(*at == 'h' ? host : "%", text);
        else if (pid)
            fprintf(text, "%d", pid);
        else
            *partial = true;
    }
    fclose(text);
    return path;
}

static struct error *cannot_write(const struct output *output, int number)
{
    if (number == ENOSPC || number == EDQUOT)
        return error_system(number, _("cannot write all of %s"), output->name);
    return error_system(number, _("cannot write %s"), output->name);
}

/* False if another process has claimed the file. A lock of this kind ends with tprof: no child inherits it.
 * Terminals, pipes and /dev/null are there to be shared. */
static bool claim(int fd)
{
    struct stat status;
    return fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
           fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 ||
           (errno != EAGAIN && errno != EACCES);
}

static struct error *open_file(struct output *output)
{
    const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
    output->fd = open(output->name, flags | O_EXCL, output->mode);
    bool created = output->fd >= 0;
    if (output->fd < 0 && errno == EEXIST)
        output->fd = open(output->name, flags, output->mode);
    if (output->fd < 0)
        return cannot_write(output, errno);
    /* A writer that gives up removes its empty file, and may have done so since we opened it. */
    if (!claim(output->fd) || access(output->name, F_OK) != 0)
        return error_new(
            _("another process is writing %s; choose another name, or put %%p in it for the pid"),
            output->name);
    output->created = created;
    return NULL;
}

static struct error *check_folder(const struct output *output, const char *path_start)
{
    AUTO_FREE char *folder = xasprintf("%.*s.", (int)(text_base_name(path_start) - path_start), path_start);
    return faccessat(AT_FDCWD, folder, W_OK | X_OK, AT_EACCESS) < 0 ? cannot_write(output, errno) : NULL;
}

static struct error *prepare(struct output *output, const char *pattern)
{
    if (!pattern || strcmp(pattern, "-") == 0) {
        output->name = xstrdup(_("standard output"));
        output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        claim(output->fd); /* keeps others out, but is no reason to refuse: it may be a shared log */
        return output->fd < 0 ? cannot_write(output, errno) : NULL;
    }
    bool partial;
    AUTO_FREE char *path = expanded(pattern, 0, &partial);
    output->pattern = xstrdup(pattern);
    output->name = xstrdup(partial ? pattern : path);
    return partial ? check_folder(output, path) : open_file(output);
}

static struct error *open_with_mode(const char *pattern, mode_t mode, struct output **result)
{
    struct output *output = xcalloc(1, sizeof *output);
    output->fd = -1;
    output->mode = mode;
    struct error *error = prepare(output, pattern);
    if (error)
        output_discard(output);
    *result = error ? NULL : output;
    return error;
}

struct error *output_open(const char *pattern, struct output **output)
{
    return open_with_mode(pattern, NEW_FILE_MODE, output);
}

struct error *output_open_private(const char *pattern, struct output **output)
{
    return open_with_mode(pattern, PRIVATE_MODE, output);
}

/* stdio forgets why a write failed, and gives up on a descriptor that another process made non-blocking. */
static ssize_t write_all(void *cookie, const char *bytes, size_t size)
{
    struct output *output = cookie;
    for (size_t done = 0; done < size && !output->failure;) {
        ssize_t written = write(output->fd, bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            output->failure = errno;
    }
    return (ssize_t)size;
}

struct error *output_begin(struct output *output, pid_t pid, FILE **stream)
{
    if (output->fd < 0) {
        bool partial;
        free(output->name);
        output->name = expanded(output->pattern, pid ? pid : getpid(), &partial);
        TRY(open_file(output));
    }
    struct stat status;
    bool replaces = output->pattern && fstat(output->fd, &status) == 0 && S_ISREG(status.st_mode);
    if (replaces && ((output->mode == PRIVATE_MODE && fchmod(output->fd, PRIVATE_MODE) < 0) ||
                     ftruncate(output->fd, 0) < 0))
        return cannot_write(output, errno);
    output->created = false;
    *stream = output->stream = fopencookie(output, "w", (cookie_io_functions_t){.write = write_all});
    return NULL;
}

struct error *output_flush(struct output *output)
{
    if (output->stream)
        fflush(output->stream);
    return output->failure ? cannot_write(output, output->failure) : NULL;
}

struct error *output_close(struct output *output)
{
    if (!output)
        return NULL;
    if (output->stream)
        fclose(output->stream);
    if (output->created)
        unlink(output->name);
    if (output->fd >= 0 && close(output->fd) < 0 && !output->failure)
        output->failure = errno;
    struct error *error = output->failure ? cannot_write(output, output->failure) : NULL;
    free(output->pattern);
    free(output->name);
    free(output);
    return error;
}

void output_discard(struct output *output)
{
    error_destroy(output_close(output));
}

const char *output_name(const struct output *output)
{
    return output->name;
}

bool output_is_terminal(const struct output *output)
{
    return isatty(output->fd);
}
