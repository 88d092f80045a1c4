#include "cli/console.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "base/text.h"

enum {
    STATUS_WRONG_CALL = 2,
    STATUS_SIGNAL_BASE = 128,
    PAGE_WIDTH = 80,
    LABEL_GAP = 2,
};

static size_t progress_width;

void console_progress(const char *text)
{
    size_t width = text ? text_width(text) : 0;
    if (width >= console_width(STDERR_FILENO) || tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    if (progress_width > width)
        fprintf(stderr, "\r%*s\r", (int)progress_width, "");
    if (text)
        fprintf(stderr, "\r%s", text);
    progress_width = width;
}

void console_say(const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format), *printable = text_printable(text);
    console_progress(NULL);
    fprintf(stderr, "tprof: %s\n", printable);
}

int console_conclude(struct error *error)
{
    if (!error)
        return EXIT_SUCCESS;
    int status = error->wrong_call ? STATUS_WRONG_CALL : EXIT_FAILURE;
    if (error->number == EPIPE)
        status = STATUS_SIGNAL_BASE + SIGPIPE;
    else
        console_say("%s", error->message);
    error_destroy(error);
    return status;
}

unsigned console_width(int fd)
{
    struct winsize size = {0};
    ioctl(fd, TIOCGWINSZ, &size);
    return size.ws_col;
}

void console_print_entry(FILE *out, const char *label, size_t indent, const char *text)
{
    size_t column = text_width(label);
    fputs(label, out);
    bool begun = column && column + LABEL_GAP > indent, overflows = begun;
    AUTO_FREE char *words = text_printable(text);
    char *rest = NULL;
    for (const char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        size_t width = text_width(word);
        if (overflows || (begun && column + 1 + width >= PAGE_WIDTH)) {
            fputc('\n', out);
            column = 0;
            begun = overflows = false;
        }
        size_t gap = begun ? 1 : indent - column;
        fprintf(out, "%*s%s", (int)gap, "", word);
        column += gap + width;
        begun = true;
    }
    fputc('\n', out);
}
