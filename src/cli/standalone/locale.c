/* glibc reads a locale only from a file in a folder of its name, and there may be no folder to write to. So
 * its call that opens the file is given one in memory, with the LC_CTYPE of C.UTF-8. */
#include <fcntl.h>
#include <fnmatch.h>
#include <locale.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "cli/standalone/standalone.h"

#define LOCALE_NAME "tprof.UTF-8"

static const unsigned char ctype[] = {
#include "cli/standalone/ctype.inc"
};

int __real___open_nocancel(const char *path, int flags, ...);

int __wrap___open_nocancel(const char *path, int flags, ...)
{
    if (strstr(path, "/" LOCALE_NAME "/LC_CTYPE")) {
        int fd = memfd_create("LC_CTYPE", MFD_CLOEXEC);
        if (fd >= 0 && write(fd, ctype, sizeof ctype) != sizeof ctype)
            close_descriptor(&fd);
        return fd;
    }
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return __real___open_nocancel(path, flags, mode);
}

static const char *wanted_locale(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
        const char *name = getenv(variables[i]);
        if (name && *name)
            return name;
    }
    return "C";
}

void standalone_choose_locale(void)
{
    if (fnmatch("*utf?(-)8*", wanted_locale(), FNM_CASEFOLD | FNM_EXTMATCH) == 0)
        setlocale(LC_CTYPE, LOCALE_NAME);
}
