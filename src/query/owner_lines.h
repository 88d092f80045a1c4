/* The lines that the owners of locks were on while others waited for them. Private to this folder. */
#pragma once

#include "query/selection.h"

enum {
    MAX_OWNER_LINES = 5
};

struct owner_line {
    line_id line;
    uint64_t waited_ns; /* by all waiters together */
};

/* The heaviest first. */
struct owner_lines {
    struct owner_line lines[MAX_OWNER_LINES];
    uint32_t count;
};

/* `group_of` puts each tally into a group of waits, or leaves it out with NO_ID. `found` has a zeroed entry
 * for each group. False if no wait has a known owner. */
bool owner_lines_find(const struct selection *selection, const struct places *places,
                      const uint32_t *group_of, uint32_t group_count, struct owner_lines *found);
