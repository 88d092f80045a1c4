/* Lines or functions that are on the same samples share a row. Private to this folder. */
#pragma once

#include "query/inquiry.h"

/* One that is to be shown. */
struct foldable {
    uint32_t number; /* for the filler */
    uint32_t depth;  /* on its stacks */
    uint64_t mark;   /* equal for those that fold; 0 for one that does not */
    double rank;     /* the highest comes first, where the view has an order of its own */
};

typedef VEC(struct foldable) foldable_list;

struct folding {
    foldable_list items;
    void *context;
    struct row_frame (*identify)(const struct inquiry *inquiry, void *context, uint32_t number);
    /* Fills the row of `head`, which also stands for `count` items, itself among them. */
    void (*fill)(struct inquiry *inquiry, void *context, uint32_t head, const struct foldable *items,
                 size_t count, struct row *row);
};

/* Cut stacks lack their outer lines, and so are not asked, unless they are most of what is known of a site.
 */
uint64_t fold_mark(const struct site_sums *sums, enum metric metric);

/* Ranks the folds and adds their rows. Frees the items. */
void add_folds(struct inquiry *inquiry, struct folding *folding);
