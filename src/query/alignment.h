/* Pairs the sampled lines of one function in two builds, between which an edit may have moved them.
 * Private to this folder. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct aligned_line {
    uint32_t number;
    uint32_t site;      /* the caller's own */
    uint32_t partner;   /* set to the `site` of its counterpart, or left alone */
    const char *callee; /* the function that it calls most, or "" */
    double share;       /* of its function's time */
    uint64_t samples;
};

/* Both lists are in the order of their numbers. `shift` is how far the function's first line has moved. */
void align_lines(struct aligned_line *before, size_t before_count, struct aligned_line *after,
                 size_t after_count, int64_t shift);
