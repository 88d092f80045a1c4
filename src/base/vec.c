#include "base/vec.h"

#include <stdint.h>
#include <sys/param.h>

enum {
    LEAST_BYTES = 128
};

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t bytes;
    *capacity = MAX(wanted, MAX(*capacity * 2, LEAST_BYTES / item_size));
    if (__builtin_mul_overflow(*capacity, item_size, &bytes))
        xmalloc_failed(SIZE_MAX);
    return xrealloc(items, bytes);
}
