/* What a loop's frame holds, reduced to a number, so that a state can be told when it comes again. */
#pragma once

#include <stdint.h>

#include "target/memory.h"
#include "unwind/unwind.h"

/* Of the frame's pc, its part of the stack, the registers that calls preserve, and the first bytes of what
 * all these point to. In a loop that makes no calls, `is_leaf` adds the other registers and the red zone. */
uint64_t loop_state_of(const struct full_frame *frame, const struct memory *memory, bool is_leaf);

/* Adds bytes to a state. */
uint64_t loop_state_add(uint64_t state, const void *bytes, size_t size);
