/* Puts the run of one file into the time of a profile that may hold others. Runs that overlapped by the
 * clock, as the ranks of a job do, lie side by side; any other comes after what is there. */
#pragma once

#include "formats/reader.h"

/* A fact of which the worst among the files counts. A file's own may get better as it goes on. */
struct worst {
    double of_others, last;
};

/* A zeroed one has not been placed yet. */
struct merge {
    bool placed;
    bool first, beside;
    uint64_t offset_ns; /* add it to the file's times */
    uint32_t runs;      /* counted so far */
    struct worst rate_hz, loss_percent, late_percent;
};

/* Places the run, once, and brings the profile's facts up to date with the file's, as often as those change.
 */
void merge_facts(struct merge *merge, struct reading *reading, const struct run_facts *added);
