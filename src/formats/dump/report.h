/* Prints a dump, the verdict first. It comes thread by thread, since ten thousand of them with all their
 * values would fill the memory. The caller checks the stream for errors. */
#pragma once

#include <stdio.h>

#include "base/variable.h"
#include "control/loop.h"
#include "inspect/inspection.h"

struct module_note {
    const char *path;
    const char *text; /* translated: what the module lacks, and what would give it */
};

struct dump {
    const char *command;
    const char *frozen_cgroup; /* or NULL */
    bool from_core;
    uint64_t stopped_ns; /* how long a live process stood still */
    struct inspection *inspection;
    loops loops;
    VEC(struct module_note) notes; /* for `end` */
};

struct frame_details {
    const char *source; /* its line without the indentation, or NULL */
    variable_list variables;
};

struct dump_writer {
    bool is_brief; /* it takes one thread of each group, and details, with sources, only of frames that are
                      `telling` */
    void (*begin)(FILE *out, const struct dump *dump);
    void (*thread)(FILE *out, const struct dump *dump, size_t index, const struct frame_details *details);
    void (*end)(FILE *out, const struct dump *dump);
    const char *before_children, *between, *after_children, *closing; /* the last one follows every dump */
};

extern const struct dump_writer dump_as_text, dump_as_json;
