/* Where a result goes: the file behind -o. It is opened in two steps, so that a bad path is refused before
 * any work is done, and yet an earlier file of that name is whole until there is something to put in its
 * place. From its opening to its close a regular file is locked, and a second writer is refused.
 *
 * The program must ignore or block SIGPIPE and SIGXFSZ; a closed pipe is then an error whose number is EPIPE.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

struct output;

/* Checks that `pattern` can be written, and changes no file that is there. NULL and "-" are standard output.
 * In a path, %h stands for the host's name, %p for a pid, and %% for a percent sign. Waits for a FIFO's
 * reader. */
MUST_USE struct error *output_open(const char *pattern, struct output **output);

/* The same, but the file is for its owner alone. */
MUST_USE struct error *output_open_private(const char *pattern, struct output **output);

/* Empties the file, and gives the stream to write to, which the output owns. Call it once. `pid` is for %p;
 * 0 stands for our own. The stream has no descriptor, and its errors come from output_flush. */
MUST_USE struct error *output_begin(struct output *output, pid_t pid, FILE **stream);

/* Hands what was written to the kernel. Gives the first error of any write so far, such as a full disk. */
MUST_USE struct error *output_flush(struct output *output);

/* Flushes, closes and frees it. If it never began, the file system is left as it was found. Takes NULL too.
 */
MUST_USE struct error *output_close(struct output *output);

/* The same, on a path that has failed already. */
void output_discard(struct output *output);

/* For messages: the path, with %p filled in once it has begun, or the words for standard output. */
const char *output_name(const struct output *output);

bool output_is_terminal(const struct output *output);
