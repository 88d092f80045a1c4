/* Collects what `tprof dump` prints. */
#pragma once

#include "formats/dump/report.h"
#include "session/session.h"

/* Watches the threads that run for a moment, stops the process for as long as a copy takes, and reads all
 * else from the copy. Without `with_values` it leaves out variables, and the command's arguments. The options
 * outlive the dump, which the caller destroys. */
MUST_USE struct error *dump_process(const struct session_options *options, pid_t pid, struct dump **dump);

/* `executable` may be NULL. */
MUST_USE struct error *dump_core(const struct session_options *options, const char *path,
                                 const char *executable, struct dump **dump);

/* Reads the details of each thread, and hands them to the writer. */
void dump_write(struct dump *dump, const struct dump_writer *writer, FILE *out);

/* Dumps and writes each descendant in turn. One that cannot be dumped is told of, and left out. */
void dump_write_children(const struct session_options *options, pid_t pid, const struct dump_writer *writer,
                         FILE *out, void (*on_failure)(const char *message));

/* Takes NULL too. */
void dump_destroy(struct dump *dump);
