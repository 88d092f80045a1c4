/* The start of a program, before any of its own code has run. */
#pragma once

#include "base/error.h"
#include "control/live_process.h"

/* For a process that the calling thread holds at its exec: lets the dynamic linker map the libraries, and
 * holds it again before their constructors. Does nothing to a static program. */
MUST_USE struct error *loader_map_libraries(struct live_process *process);
