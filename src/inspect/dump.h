/* Collects what `tprof dump` prints (see formats/dump/report.h). */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "control/loop_watch.h"
#include "inspect/inspection.h"
#include "symbols/source.h"
#include "symbols/symbols.h"

struct dump {
    const char *command;
    bool from_core;
    uint64_t stopped_ns; /* how long a live process stood still */
    struct inspection *inspection;
    loops loops;
};

struct dump_options {
    struct symbols_options symbols;
    const struct source_map *source_maps;
    size_t source_map_count;
    bool no_values; /* leave out variables, and the command's arguments */
};

/* Watches the threads that run for a moment, stops the process for as long as a copy takes, and reads all
 * else from the copy. tracee_init has been called. The caller destroys the dump. */
MUST_USE struct error *dump_process(pid_t pid, const struct dump_options *options, struct dump **dump);

/* `executable` may be NULL. */
MUST_USE struct error *dump_core(const char *path, const char *executable, const struct dump_options *options,
                                 struct dump **dump);

/* Appends the variables of a frame of the inspection; none with `no_values`. */
void dump_variables(struct dump *dump, size_t thread, size_t frame, variable_list *variables);

/* The frame's line of source without its indentation, or NULL if the file is missing or has changed. */
const char *dump_source_line(struct dump *dump, const struct inspected_frame *frame);

/* What a module lacks and what would give it, translated; or NULL. */
const char *dump_module_note(const struct dump *dump, const struct module *module);

/* Takes NULL too. */
void dump_destroy(struct dump *dump);
