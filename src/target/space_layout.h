/* From the regions of a process to its mappings: which module each belongs to, and where it is loaded. */
#pragma once

#include "base/vec.h"
#include "target/space.h"

typedef VEC(struct mapping) mapping_list;

struct region_list {
    VEC(struct region) regions; /* by address */
    VEC(char) text;             /* what their paths point into */
};

/* Reads /proc/TID/maps. False if the thread has exited. */
bool region_list_read(struct region_list *list, pid_t tid);
void region_list_deinit(struct region_list *list);

struct layout_source {
    struct module_set *modules;
    const struct memory *memory;
    const struct region *regions; /* by address */
    size_t count;
    pid_t pid, tid;                  /* 0 for a core file */
    const struct module *executable; /* stands in for the main program, or NULL */
    const struct module *jit;        /* the one found last time, or NULL; layout_build updates it */
};

/* Makes one mapping for each region, and opens the modules that the set lacks. */
void layout_build(struct layout_source *source, mapping_list *mappings);

/* The main program, or NULL. */
const struct module *layout_executable(const mapping_list *mappings);

struct placement {
    const struct module *module;
    uint64_t bias;
};

/* The module that a region of a file or the vDSO belongs to: the file if it can be had and is the one in
 * memory, else an image from memory, else an unreadable one. No module for what is no part of a program. */
struct placement layout_place(const struct layout_source *source, const struct region *region);

/* The main program, found without the help of any region. */
struct placement layout_place_executable(const struct layout_source *source);

/* A new module for the process's generated code. */
const struct module *layout_add_jit(const struct layout_source *source, const char *jitdump);
const struct module *layout_add_scripts(const struct layout_source *source, const char *path,
                                        const char *problem, const char *source_folders);
