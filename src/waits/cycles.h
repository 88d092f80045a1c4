/* Cycles in who waits for whom. Each thread waits for at most one other. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"

#define NO_INDEX SIZE_MAX

/* Indexes into a list of threads. */
typedef VEC(size_t) thread_indexes;
typedef VEC(thread_indexes) thread_sets;

/* next[i] is the index that i waits for, or NO_INDEX. Appends each cycle, in the order of waiting. */
void cycles_find(const size_t *next, size_t count, thread_sets *cycles);

void thread_sets_deinit(thread_sets *sets);
