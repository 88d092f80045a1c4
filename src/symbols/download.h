/* Fetches a debug file from the servers in $DEBUGINFOD_URLS, in the background. */
#pragma once

#include <stdatomic.h>

#include "elf/elf_file.h"

struct download;

/* `have` is a debug file that lacks only its dwz file, or NULL. */
struct download *download_start(const char *build_id, const struct elf_file *have,
                                const atomic_bool *cancelled);

/* Waits for the end, which comes within about a second of `cancelled`. */
void download_destroy(struct download *download);

bool download_has_ended(const struct download *download);

/* For one who waits. Both end it at once, as a failure: the first only if the servers have sent nothing for
 * some seconds, or for $DEBUGINFOD_TIMEOUT. */
void download_end_if_silent(struct download *download);
void download_interrupt(struct download *download);

/* Translated, for the caller to free: the progress, or after the end why it failed. NULL after success. */
char *download_describe(const struct download *download);

/* After the end: hands over the debug file and its dwz file. Each has the right build id, or is NULL. */
void download_take(struct download *download, struct elf_file **debug, struct elf_file **shared);
