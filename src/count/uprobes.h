/* Counts the calls of many functions of one module in one process, with uprobes.
 *
 * They are attached as one BPF link (Linux 6.6), and end with its descriptor. As perf events they would each
 * take a tenth of a second to remove, and could not be inherited: the kernel would look for the module's
 * path in the target's memory, and fail its fork. */
#pragma once

#include "control/entry_points.h"

struct uprobes {
    int link_fd;
    const uint64_t *counts; /* one for each entry point; the kernel adds to them */
    size_t count;
};

/* False for a function that is not in a file, or that begins with an instruction which the kernel refuses
 * or is known to get wrong. */
bool uprobes_can_count(const struct entry_point *entry, const struct memory *memory);

/* Returns 0 or an errno. All threads of the process count, later ones too, but no children. */
int uprobes_open(struct uprobes *uprobes, pid_t pid, const struct entry_point *entries, size_t count);
void uprobes_close(struct uprobes *uprobes);

static inline uint64_t uprobes_hits(const struct uprobes *uprobes, size_t index)
{
    return __atomic_load_n(&uprobes->counts[index], __ATOMIC_RELAXED);
}
