/* A core file of a process, from the kernel or from gcore. One thread at a time may use it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "elf/module.h"
#include "target/memory.h"
#include "target/space.h"
#include "target/thread_image.h"

struct core {
    pid_t pid;
    const char *command;
    const struct thread_image *threads;
    size_t thread_count;         /* at least 1 */
    const struct memory *memory; /* what the core leaves out is read from the mapped files */
    struct space *space;
};

/* Whether the path is a regular file that begins as a core file does. */
bool core_is_core_file(const char *path);

/* `executable` stands in for the program that the core names, or is NULL. The set must outlive the core.
 * A core that is cut short, and an executable that is missing or is another build, are errors. */
MUST_USE struct error *core_open(struct module_set *modules, const char *path, const char *executable,
                                 struct core **core);

/* Takes NULL too. */
void core_destroy(struct core *core);
