/* The arguments and locals of a frame, as a tree that is read one level at a time. Slow, as symbols_locate
 * is. Any memory is safe: wild pointers read as such, and a cycle is only ever followed a level further. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/dict.h"
#include "base/variable.h"
#include "base/vec.h"
#include "symbols/symbols.h"
#include "target/memory.h"
#include "unwind/unwind.h"

/* What was learned of call sites, which takes long in a large function. A zeroed one is empty. It lives no
 * longer than the symbols. */
struct call_cache {
    struct dict answers;
};

void call_cache_deinit(struct call_cache *cache);

/* One thread's stack, and all that its values are read from. */
struct stack_view {
    struct symbols *symbols;
    struct space *space;
    const struct memory *memory;
    const struct full_frame *frames; /* from the innermost on; callers supply entry values */
    size_t depth;
    const struct vectors *vectors; /* of the innermost frame, or NULL */
    uint64_t thread_pointer;       /* or 0 */
    struct call_cache *calls;      /* or NULL */
    bool partial;                  /* `memory` is a copy of only a part: what it lacks may well exist */
    bool lacks_registers;          /* the thread was not stopped, so a value that is missing may be in one */
};

/* Appends the variables of location `inlined` (0 is the innermost) of a frame, arguments first. With a path
 * it appends the children of one: path[0] is an index into that list, path[1] into its children, and so on.
 */
void variables_read(const struct stack_view *stack, size_t frame, size_t inlined, const uint32_t *path,
                    size_t path_length, variable_list *variables);
