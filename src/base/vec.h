/* Growable arrays. A zeroed one is empty. The macros take its address, and evaluate it more than once. */
#pragma once

#include <stddef.h>

#include "base/alloc.h"

#define VEC(type) \
    struct { \
        type *items; \
        size_t count, capacity; \
    }

#define VEC_RESERVE(vec, wanted) \
    ((wanted) > (vec)->capacity \
         ? (void)((vec)->items = vec_grow((vec)->items, &(vec)->capacity, (wanted), sizeof *(vec)->items)) \
         : (void)0)

/* The item may be a compound literal. It is evaluated before the array moves. */
#define VEC_PUSH(vec, ...) \
    do { \
        __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__); \
        VEC_RESERVE(vec, (vec)->count + 1); \
        (vec)->items[(vec)->count++] = pushed_; \
    } while (0)

#define VEC_APPEND(vec, from, number) \
    do { \
        size_t appended_ = (number); \
        VEC_RESERVE(vec, (vec)->count + appended_); \
        if (appended_) \
            memcpy((vec)->items + (vec)->count, (from), appended_ * sizeof *(vec)->items); \
        (vec)->count += appended_; \
    } while (0)

/* New items are zeroed. */
#define VEC_RESIZE(vec, number) \
    do { \
        size_t resized_ = (number); \
        VEC_RESERVE(vec, resized_); \
        if (resized_ > (vec)->count) \
            memset((vec)->items + (vec)->count, 0, (resized_ - (vec)->count) * sizeof *(vec)->items); \
        (vec)->count = resized_; \
    } while (0)

#define VEC_SORT(vec, compare) \
    ((vec)->count ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, (compare)) : (void)0)

#define VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* `item` points to each in turn. The array must not grow meanwhile. */
#define VEC_EACH(item, vec) \
    for (__typeof__(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

__attribute__((returns_nonnull)) void *vec_grow(void *items, size_t *capacity, size_t wanted,
                                                size_t item_size);
