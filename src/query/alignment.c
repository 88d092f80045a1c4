/* An edit keeps the order of lines, and moves those after it alike. So the best pairing is the one in order
 * whose pairs are most alike, less a cost for each place where their distance changes. */
#include "query/alignment.h"

#include <math.h>
#include <stdbool.h>
#include <sys/param.h>

#include "base/vec.h"

enum {
    MAX_EDIT_LINES = 400, /* how far lines may move within their function */
    SHIFTS = 2 * MAX_EDIT_LINES + 1,
    TELLING_SAMPLES = 10, /* from which a line's share says which line it is */
};

#define NO_PAIR SIZE_MAX

static const double edit_cost = 1.5;
static const double same_callee = 2, both_innermost = 0.2, other_callee = 0.05, same_share = 2;

struct pair {
    uint32_t before, after;
    size_t previous;
};

/* The best chain of pairs that ends somewhere. */
struct ending {
    double score;
    size_t pair;
};

static double likeness(const struct aligned_line *a, const struct aligned_line *b)
{
    if (strcmp(a->callee, b->callee) != 0)
        return other_callee;
    double sureness = MIN((double)MIN(a->samples, b->samples) / TELLING_SAMPLES, 1);
    return (*a->callee ? same_callee : both_innermost) +
           same_share * sureness * MIN(a->share, b->share) / MAX(a->share, b->share);
}

static struct ending better(struct ending a, struct ending b)
{
    return b.score > a.score ? b : a;
}

void align_lines(struct aligned_line *before, size_t before_count, struct aligned_line *after,
                 size_t after_count, int64_t shift)
{
    static const struct ending nothing = {0, NO_PAIR};
    struct ending by_shift[SHIFTS], best = nothing, passed = nothing;
    for (size_t i = 0; i < SHIFTS; i++)
        by_shift[i] = (struct ending){i == MAX_EDIT_LINES ? 0 : -INFINITY, NO_PAIR};
    AUTO_FREE struct ending *by_after = xcalloc(after_count + 1, sizeof *by_after);
    VEC(struct pair) pairs = {0};

    size_t first = 0;
    for (size_t i = 0; i < before_count; i++) {
        int64_t lowest = before[i].number + shift - MAX_EDIT_LINES;
        for (; first < after_count && after[first].number < lowest; first++)
            passed = better(passed, by_after[first]);
        struct ending earlier = passed; /* among the pairs of earlier lines on both sides */
        for (size_t j = first; j < after_count && after[j].number < lowest + SHIFTS; j++) {
            struct ending *unedited = &by_shift[after[j].number - lowest];
            struct ending from = better(*unedited, (struct ending){earlier.score - edit_cost, earlier.pair});
            *unedited = (struct ending){from.score + likeness(&before[i], &after[j]), pairs.count};
            VEC_PUSH(&pairs, (struct pair){(uint32_t)i, (uint32_t)j, from.pair});
            earlier = better(earlier, by_after[j]);
            by_after[j] = better(by_after[j], *unedited);
            best = better(best, *unedited);
        }
    }
    for (size_t at = best.pair; pairs.items && at != NO_PAIR; at = pairs.items[at].previous) {
        before[pairs.items[at].before].partner = after[pairs.items[at].after].site;
        after[pairs.items[at].after].partner = before[pairs.items[at].before].site;
    }
    VEC_FREE(&pairs);
}
