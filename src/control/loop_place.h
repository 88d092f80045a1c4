/* From the addresses at which a frame was seen to the loop that holds them. */
#pragma once

#include "control/live_process.h"

/* Gives the line of the latest address, in the innermost inlined call that holds the whole loop. False if the
 * function's code has no loop around it, as when it is only slow to return. Slow, as symbols_code is. */
bool loop_place_of(struct live_process *process, const uint64_t *addresses, size_t count,
                   struct location *place);
