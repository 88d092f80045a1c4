/* How lines are shown, and which are the program's own. Private to this folder. */
#pragma once

#include "profile/store.h"

struct places {
    const struct profile *profile;
    char *own_pattern;
    uint64_t modules_revision;
    VEC(bool) own;              /* for each line */
    VEC(uint32_t) file_numbers; /* likewise */
    VEC(line_id) own_lines;     /* for each frame, the innermost of the program's own, or NO_ID */
    struct dict files;
};

/* The profile's cache, brought up to date. */
const struct places *places_get(struct profile *profile, const char *own_pattern);
void places_destroy(struct places *places);

static inline bool line_is_own(const struct places *places, line_id line)
{
    return places->own.items[line];
}

struct place line_place(const struct places *places, line_id id);

/* A function's place is its first line. */
struct place site_place(const struct places *places, enum grain grain, uint32_t site);

/* `file` is the profile's copy. */
const char *short_file_name(const struct places *places, const char *file);

/* The innermost line of the program's own on a stack, or without one the innermost of all. */
line_id innermost_own_line(const struct places *places, node_id stack);
