/* The functions of a process that a pattern names. */
#pragma once

#include "base/error.h"
#include "control/live_process.h"

/* A function has one for each of its clones. */
struct entry_point {
    const char *function; /* lives as long as the symbols */
    const struct module *module;
    uint64_t address, size; /* in the process */
    uint64_t bias;
};

typedef VEC(struct entry_point) entry_points;

/* Appends those that are not in `found` yet. A pattern is a glob over the functions of the executable or, if
 * it matches none there, of the libraries; MODULE:FUNCTION is a glob over both. False if it matches none. */
bool entry_points_find(struct live_process *process, const char *pattern, entry_points *found);

MUST_USE struct error *entry_points_missing(struct live_process *process, const char *pattern);

/* The function that each C++ catch block calls first, or 0. It is sought once. */
uint64_t entry_point_of_catch(struct live_process *process);
