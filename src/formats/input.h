/* Reads a FILE into a profile: a recording, pprof, folded stacks, `perf script` text, or dumps of gdb, pstack
 * or eu-stack; any of them may be gzipped. The format is known by the content. What is read is merged with
 * what the profile holds, facts too. Every error and warning names the file. An input belongs to the thread
 * that writes the profile. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "profile/profile.h"

struct input;

/* "-" is standard input, of which the input keeps a descriptor of its own: the caller may then put the
 * terminal there. Reads nothing, but waits for a FIFO's writer. The profile must outlive the input. */
MUST_USE struct error *input_open(const char *path, struct profile *profile, struct input **input);

/* Takes NULL too. */
void input_destroy(struct input *input);

/* Before any reading: its modules get these rights, whatever it claims. Takes the text over. NULL believes
 * it. */
void input_set_rights(struct input *input, char *rights);

/* Reads to the end. It is an error if nothing could be used; a file that is partly whole gives a warning. */
MUST_USE struct error *input_read_all(struct input *input);

/* Whether it is a pipe, a socket or a terminal, and so worth following. */
bool input_is_stream(const struct input *input);

/* To follow a stream: poll this for reading, and call input_read_some until it sets `ended` or fails. That
 * call never waits, takes in a bounded amount, and leaves every frame named. */
int input_fd(const struct input *input);
MUST_USE struct error *input_read_some(struct input *input, bool *ended);

/* One translated line on what was lost, for standard error, or NULL. It is a note of the profile too.
 * It lives until the next read. */
const char *input_warning(const struct input *input);
