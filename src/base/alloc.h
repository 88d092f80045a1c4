/* Allocation that ends the program rather than fail (libiberty's xmalloc, xcalloc, xrealloc, xstrdup,
 * xstrndup, xmemdup and xasprintf), and variables that release what they hold as they leave scope. */
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HAVE_DECL_BASENAME 1
#define HAVE_DECL_ASPRINTF 1
#define HAVE_DECL_VASPRINTF 1
#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/libiberty.h>
#else
#include <libiberty.h>
#endif

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

/* libiberty's own two parse the format themselves, and crash on %zu before %s, or on a translator's %2$s. */
#pragma GCC poison xvasprintf
#define xasprintf alloc_asprintf

/* Within a function whose last named parameter is `format`: the formatted text, which the caller frees. */
#define FORMATTED(format) \
    ({ \
        va_list arguments_; \
        va_start(arguments_, format); \
        char *text_; \
        if (vasprintf(&text_, format, arguments_) < 0) \
            xmalloc_failed(strlen(format)); \
        va_end(arguments_); \
        text_; \
    })

PRINTF_LIKE(1, 2) static inline char *alloc_asprintf(const char *format, ...)
{
    return FORMATTED(format);
}

/* `release` is called with the variable's address. */
#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(free_pointee)
#define AUTO_CLOSE AUTO(close_descriptor)

static inline void free_pointee(void *variable)
{
    free(*(void **)variable);
}

/* Closes *fd unless it is negative, and leaves it -1. */
static inline void close_descriptor(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
