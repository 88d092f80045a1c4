/* The address space of one process: what is mapped where. One thread at a time may use a space. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "elf/module.h"
#include "target/memory.h"

struct mapping {
    uint64_t start, end;
    uint64_t bias;               /* an address in the process, less this, is one in the module's ELF file */
    const struct module *module; /* also for a module's data and bss; NULL for heap, stack and the like */
    bool executable, writable;
    bool is_copy; /* of a part of the module's code, without the rest of it */
};

/* A line of /proc/PID/maps, or what a core file says in its place. */
struct region {
    uint64_t start, end, offset;
    const char *path; /* "" for anonymous memory */
    bool executable, writable;
    uint64_t device, inode; /* 0 where they are not known */
};

struct space;

/* Reads nothing yet. The set must outlive the space. */
struct space *space_create(struct module_set *modules, pid_t pid);

/* A space that never changes, for a core file. Files are checked against the build ids in `memory`, which
 * must outlive the space and supplies the vDSO. `executable` stands in for the main program, or is NULL. */
struct space *space_create_fixed(struct module_set *modules, const struct region *regions, size_t count,
                                 const struct memory *memory, const struct module *executable);

/* The mappings as they are known now, in a space that never changes, for use on another thread. */
struct space *space_copy(struct space *space);

void space_destroy(struct space *space);

/* Call this before each run of look-ups; it is nearly free. It gives the space the time, and a thread that
 * is alive, since the main one may have exited. From these the space decides when to read the mappings
 * again: on a miss, and when a module that is looked up turns out to have been replaced (exec, dlclose). */
void space_touch(struct space *space, pid_t live_tid, uint64_t now_ns);

/* The mapping that holds `address`, or NULL. Valid until the next call on this space. */
const struct mapping *space_find(struct space *space, uint64_t address);

/* The same for an address at which a thread has run: NULL unless it is executable. Code that has only just
 * been unmapped is still found, since a sample may be older than the mappings. */
const struct mapping *space_find_code(struct space *space, uint64_t address);

/* The mapping that holds `address` as last read, or NULL: for a value that may well be no address. */
const struct mapping *space_peek(const struct space *space, uint64_t address);

/* The main program as last read, or NULL. */
const struct module *space_executable(const struct space *space);

/* What the process's memory holds now. */
const struct memory *space_memory(const struct space *space);

/* The end of the mapping that holds `address` as last read, or 0. It opens and reads nothing, so it may be
 * called while a thread is stopped. */
uint64_t space_known_end(const struct space *space, uint64_t address);

/* Reads the mappings again now. False if the process is gone. */
bool space_reload(struct space *space);

/* All mappings by address, with their modules opened. Valid until the next call on this space. */
const struct mapping *space_mappings(struct space *space, size_t *count);

/* The module for the scripts that an interpreter of this process runs. The last two are as in struct module.
 */
const struct module *space_add_scripts(struct space *space, const char *path, const char *problem,
                                       const char *source_folders);
