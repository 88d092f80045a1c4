#include "formats/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/i18n.h"
#include "formats/reader.h"
#include "formats/recording/blocks.h"

enum {
    READ_SIZE = 1 << 16
};

struct input {
    struct reading reading;
    struct file_reader *reader; /* NULL once it has ended */
    char *name;
    int fd;
    uint8_t buffer[READ_SIZE];
};

struct error *input_open(const char *path, struct profile *profile, struct input **result)
{
    bool standard = strcmp(path, "-") == 0;
    const char *name = standard ? _("standard input") : path;
    int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                      : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    *result = NULL;
    if (fd < 0)
        return error_system(errno, _("cannot read %s"), name);
    struct input *input = xcalloc(1, sizeof *input);
    input->fd = fd;
    input->name = xstrdup(name);
    input->reading =
        (struct reading){.profile = profile, .name = input->name, .length_ns = recording_length_ns(fd)};
    input->reader = reader_of_any_format(&input->reading, true);
    *result = input;
    return NULL;
}

void input_destroy(struct input *input)
{
    if (!input)
        return;
    reader_destroy(input->reader);
    close(input->fd);
    free(input->reading.warning);
    free(input->reading.rights);
    free(input->name);
    free(input);
}

void input_set_rights(struct input *input, char *rights)
{
    input->reading.rights = rights;
}

/* Standard input is shared with other processes, so it is polled and never made non-blocking. */
static struct error *read_once(struct input *input, int timeout_ms)
{
    if (poll(&(struct pollfd){.fd = input->fd, .events = POLLIN}, 1, timeout_ms) <= 0)
        return NULL;
    ssize_t size = read(input->fd, input->buffer, sizeof input->buffer);
    if (size < 0 && (errno == EINTR || errno == EAGAIN))
        return NULL;
    struct error *error = size < 0   ? error_system(errno, _("cannot read %s"), input->name)
                          : size > 0 ? input->reader->take(input->reader, input->buffer, (size_t)size)
                                     : input->reader->finish(input->reader);
    error = error ?: reading_check_weights(&input->reading);
    if (error || !size) {
        reader_destroy(input->reader);
        input->reader = NULL;
    }
    return error;
}

struct error *input_read_all(struct input *input)
{
    while (input->reader)
        TRY(read_once(input, -1));
    return NULL;
}

struct error *input_read_some(struct input *input, bool *ended)
{
    struct error *error = input->reader ? read_once(input, 0) : NULL;
    *ended = !input->reader;
    return error;
}

bool input_is_stream(const struct input *input)
{
    struct stat status;
    return fstat(input->fd, &status) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || isatty(input->fd));
}

int input_fd(const struct input *input)
{
    return input->fd;
}

const char *input_warning(const struct input *input)
{
    return input->reading.warning;
}
