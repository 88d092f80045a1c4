/* Adds up a selection by whatever its stacks pass through, each thing once for each stack, in one walk over
 * the prefix tree. Private to this folder. */
#pragma once

#include "query/selection.h"

/* The samples that pass through one line, function, edge or instruction. */
struct site_sums {
    struct sums all;
    struct times self;
    uint64_t whole_mark, whole_ns; /* of the stacks that are not cut */
    uint32_t depth;                /* on the first of its stacks, from 1 at the root */
};

typedef VEC(struct site_sums) site_sums_list;

enum {
    MAX_FRAME_NUMBERS = 2 * MAX_INLINE_DEPTH
};

/* Writes the numbers of what a frame passes through, outermost first, and returns how many. The last is where
 * its own samples are; any may be NO_ID, as is the caller of an outermost frame. */
typedef uint32_t frame_reader(void *context, frame_id caller, frame_id frame,
                              uint32_t numbers[MAX_FRAME_NUMBERS]);

/* The list grows to hold every number. */
void walk_selection(struct selection *selection, frame_reader *read, void *context, site_sums_list *sums);

/* sites.c: those of all lines or functions, which the selection caches. */
const struct site_sums *selection_sites(struct selection *selection, enum grain grain);

/* The same, where the first site stands for all that differ only in their modules. The caller frees them. */
struct site_sums *selection_sites_by_name(struct selection *selection, enum grain grain);

/* Whether these are exact although stacks were merged. */
bool selection_sites_are_exact(const struct selection *selection);
