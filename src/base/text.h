/* Text that comes from a target or a file is any bytes at all. These make it safe to show. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A copy that is valid UTF-8, with U+FFFD for each byte that is not. For formats that escape control
 * characters themselves, as JSON does. The caller frees it. */
char *text_utf8(const char *text);

/* A copy that is valid UTF-8 and moves no cursor: control characters, those that reorder text, and
 * invalid bytes are written as \xNN. The caller frees it. */
char *text_printable(const char *text);

/* The columns that printable text takes on a terminal. */
size_t text_width(const char *printable);

/* Adds an item to a list in words, which is NULL while it is empty. The caller frees it. */
void text_list_add(char **list, const char *separator, const char *item);

uint64_t text_hash(const char *text, uint64_t seed);

/* What follows the last slash. */
const char *text_base_name(const char *path);

/* Whether a shell glob matches all of `name`. A name also matches itself, as `operator[]` must. */
bool text_matches(const char *pattern, const char *name);

/* Whether a shell glob matches the path, or its end from just after a slash. */
bool text_matches_path(const char *pattern, const char *path);
