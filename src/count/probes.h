/* The kernel's counters on some entry points of one process: hardware breakpoints where they suffice, else
 * uprobes. */
#pragma once

#include "control/entry_points.h"

struct probes;

MUST_USE struct error *probes_open(const struct live_process *process, const entry_points *entries,
                                   struct probes **probes);
void probes_close(struct probes *probes);

/* Call it before a round of the two below. */
void probes_refresh(struct probes *probes);

/* By the index of an entry point. The doubt is translated, and NULL while the count is exact. */
uint64_t probes_hits(const struct probes *probes, size_t index);
const char *probes_doubt(const struct probes *probes, size_t index);
