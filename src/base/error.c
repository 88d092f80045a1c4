#include "base/error.h"

static struct error *error_create(struct error error)
{
    return xmemdup(&error, sizeof error, sizeof error);
}

struct error *error_new(const char *format, ...)
{
    return error_create((struct error){.message = FORMATTED(format)});
}

struct error *error_usage(const char *format, ...)
{
    return error_create((struct error){.message = FORMATTED(format), .wrong_call = true});
}

struct error *error_system(int number, const char *format, ...)
{
    AUTO_FREE char *what = FORMATTED(format);
    return error_create(
        (struct error){.message = xasprintf("%s: %s", what, strerror(number)), .number = number});
}

struct error *error_context(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    AUTO_FREE char *context = FORMATTED(format);
    AUTO_FREE char *cause = error->message;
    error->message = xasprintf("%s: %s", context, cause);
    return error;
}

void error_destroy(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}
