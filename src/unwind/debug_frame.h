/* A module's .debug_frame, in its own file or in a separate debug file. Finding and inflating it takes
 * time, so a thread of its own does that. */
#pragma once

#include <elfutils/libdw.h>

#include "elf/debug_file.h"

struct debug_frame;

/* What the search points to must outlive the result. */
struct debug_frame *debug_frame_begin(struct debug_search search);
void debug_frame_destroy(struct debug_frame *frame);

/* False while it is being loaded, unless it may wait. `table` is NULL where the module has none. */
bool debug_frame_get(struct debug_frame *frame, bool may_wait, Dwarf_CFI **table);
