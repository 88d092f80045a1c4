/* The arguments of the frames of a sample, read from its copy of the stack, long after the thread ran on. */
#pragma once

#include <stdint.h>

#include "arch/registers.h"
#include "base/vec.h"
#include "symbols/symbols.h"
#include "target/memory.h"
#include "unwind/unwind.h"
#include "values/variables.h"

struct frame_arguments {
    uint32_t frame;   /* index into the sample's frames */
    uint32_t inlined; /* index into that frame's chain of locations */
    char *text;       /* such as `n=3, name="x"` */
};

typedef VEC(struct frame_arguments) argument_list;

/* Slow, as symbols_locate is. Appends an entry for each location that has arguments, for as far as its own
 * unwinding agrees with the sample's `frames`. A pointer is followed only into the copy or into read-only
 * data of a file, since all other memory may have changed. */
void arguments_read(struct symbols *symbols, struct unwinder *unwinder, struct call_cache *calls,
                    struct space *space, const struct registers *registers, const struct stack_copy *copy,
                    const struct raw_frame *frames, size_t depth, argument_list *arguments);

void argument_list_deinit(argument_list *arguments);
