#include "waits/cycles.h"

void cycles_find(const size_t *next, size_t count, thread_sets *cycles)
{
    AUTO_FREE size_t *walk_of = xcalloc(count + 1, sizeof *walk_of); /* the walk that came first, from 1 */
    for (size_t start = 0; start < count; start++) {
        size_t at = start;
        for (; at != NO_INDEX && !walk_of[at]; at = next[at])
            walk_of[at] = start + 1;
        if (at == NO_INDEX || walk_of[at] != start + 1)
            continue;
        thread_indexes cycle = {0};
        for (size_t member = at; !cycle.count || member != at; member = next[member])
            VEC_PUSH(&cycle, member);
        VEC_PUSH(cycles, cycle);
    }
}

void thread_sets_deinit(thread_sets *sets)
{
    VEC_EACH (set, sets)
        VEC_FREE(set);
    VEC_FREE(sets);
}
