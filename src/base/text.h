/* Text that comes from a target or a file is any bytes at all. These make it safe to show. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A copy that is valid UTF-8, with U+FFFD for each byte that is not. For formats that escape control
 * characters themselves, as JSON does. The caller frees it. */
char *text_utf8(const char *text);

/* A copy that is valid UTF-8 and moves no cursor: control characters, those that reorder text, and
 * invalid bytes are written as \xNN. The caller frees it. */
char *text_printable(const char *text);

/* Writes a runtime's characters of 1, 2 or 4 bytes as UTF-8. Returns how many of them have fitted. */
size_t text_from_units(char *text, size_t size, const void *units, size_t count, size_t width);

/* The columns that printable text takes on a terminal. */
size_t text_width(const char *printable);

/* Copies of printable text that fit a width, with dots for what is left out. The caller frees them. */
char *text_shorten_end(const char *printable, size_t width);
char *text_shorten_middle(const char *printable, size_t width);

/* The same for a command line: its folders go first, and then all but the program and the first file. A title
 * such as "postgres: ... idle" loses its middle. */
char *text_shorten_command(const char *printable, size_t width);

/* The name of the first file among the arguments of a command line, or NULL. The caller frees it. */
char *text_file_of_command(const char *command);

/* The same for a function's name: its template arguments go first, then its parameters, then its middle. */
char *text_shorten_name(const char *name, size_t width);

/* Only the first two of those steps, so the result may be wider still. */
char *text_shrink_arguments(const char *name, size_t width);

/* Adds an item to a list in words, which is NULL while it is empty. The caller frees it. */
void text_list_add(char **list, const char *separator, const char *item);

uint64_t text_hash(const char *text, uint64_t seed);

static inline bool text_begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* What follows the last slash. */
const char *text_base_name(const char *path);

/* Whether a shell glob matches all of `name`. A name also matches itself, as `operator[]` must. */
bool text_matches(const char *pattern, const char *name);

/* Whether a shell glob matches the path, or its end from just after a slash. */
bool text_matches_path(const char *pattern, const char *path);
