/* Names a lock as the program's source would: `pool->lock`, `shards[3].lock`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/phrase.h"
#include "values/variables.h"

struct lock {
    uint64_t address;
    const char *global; /* the variable that holds it, or NULL */
    uint64_t offset;    /* in that */
};

struct lock_name {
    enum lock_name_quality {
        LOCK_UNNAMED,
        LOCK_BY_POINTER, /* only a pointer to it was found, which says little of what it guards */
        LOCK_BY_PATH,
    } quality;
    struct phrase text;
};

/* Looks for a way to the lock from the variables of one location of a frame and from the globals of its unit.
 * Replaces `name` if it finds a better one. */
void lock_name_search(const struct stack_view *stack, size_t frame, size_t inlined, const struct lock *lock,
                      struct lock_name *name);
