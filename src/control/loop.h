/* A loop that a thread was seen not to leave, as plain data. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/location.h"

struct loop {
    pid_t tid;
    struct location place; /* the function, and one of the loop's own lines; the strings are the symbols' */
    bool or_above;         /* stacks alone were to be had: the loop is in this frame or in a caller */
    bool endless;          /* there is evidence that it makes no progress; `seen` names it */
    uint64_t watched_ns;
    char *seen; /* translated, such as "did not leave find_entry in 0.5 s" */
};

typedef VEC(struct loop) loops;
