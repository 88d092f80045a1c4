#include "query/folds.h"

/* An unfolded line is a fold of its own. */
struct fold {
    const struct foldable *first, *head; /* the second stands for them all */
    uint32_t count;
};

struct folder {
    const struct folding *folding;
    VEC(struct fold) folds;
};

uint64_t fold_mark(const struct site_sums *sums, enum metric metric)
{
    return sums->whole_ns * 2 >= times_weight_ns(&sums->all.times, metric) ? sums->whole_mark
                                                                           : sums->all.mark;
}

/* Those of a fold together, the innermost first. */
static int compare_marks(const void *first, const void *second)
{
    const struct foldable *a = first, *b = second;
    return COMPARE(a->mark, b->mark) ?: COMPARE(b->depth, a->depth) ?: COMPARE(a->number, b->number);
}

/* Rows of the same weight then read from caller to callee. */
static int compare_heads(const void *first, const void *second)
{
    const struct foldable *a = ((const struct fold *)first)->head, *b = ((const struct fold *)second)->head;
    return COMPARE(b->rank, a->rank) ?: COMPARE(a->depth, b->depth) ?: COMPARE(a->number, b->number);
}

static struct row_frame identify(const struct inquiry *inquiry, const struct folding *folding,
                                 const struct foldable *item)
{
    return folding->identify(inquiry, folding->context, item->number);
}

/* A fold shows the innermost of the program's own lines, but in a stripped program any name says more than
 * an offset. And the collector says more than the functions that it is made of. */
static int interest(const struct inquiry *inquiry, const struct folding *folding, const struct foldable *item)
{
    struct place place = identify(inquiry, folding, item).place;
    bool named = place.line || location_is_name(place.function);
    return 4 * named + 2 * place.own + (strcmp(place.function, COLLECTOR_FRAME) == 0);
}

static void make_folds(const struct inquiry *inquiry, struct folder *folder)
{
    const struct foldable *items = folder->folding->items.items;
    for (size_t first = 0, end; first < folder->folding->items.count; first = end) {
        const struct foldable *head = &items[first];
        for (end = first + 1;
             head->mark && end < folder->folding->items.count && items[end].mark == head->mark; end++)
            if (interest(inquiry, folder->folding, &items[end]) > interest(inquiry, folder->folding, head))
                head = &items[end];
        VEC_PUSH(&folder->folds, (struct fold){&items[first], head, (uint32_t)(end - first)});
    }
}

/* The head may change as samples come, so a toggle of any of its lines counts. */
static bool is_open(const struct inquiry *inquiry, const struct folding *folding, const struct fold *fold)
{
    bool open = false;
    for (uint32_t i = 0; inquiry->toggled.count && fold->count > 1 && i < fold->count; i++) {
        struct selector line = identify(inquiry, folding, &fold->first[i]).line;
        open ^= inquiry_toggled(inquiry, &line);
    }
    return open;
}

static bool fill_fold(struct inquiry *inquiry, void *context, uint32_t number, struct row *row)
{
    const struct folder *folder = context;
    const struct fold *fold = &folder->folds.items[number];
    folder->folding->fill(inquiry, folder->folding->context, fold->head->number, fold->first, fold->count,
                          row);
    return true;
}

static void add_fold(struct inquiry *inquiry, const struct folding *folding, const struct fold *fold)
{
    struct row head = blank_row;
    bool open = is_open(inquiry, folding, fold);
    folding->fill(inquiry, folding->context, fold->head->number, open ? fold->head : fold->first,
                  open ? 1 : fold->count, &head);
    head.holds = fold->count - 1;
    head.open = open;
    struct row_frame *folded = NULL;
    if (!open && head.holds)
        head.folded = folded = table_allocate(inquiry, head.holds, sizeof *folded);
    table_add_row(inquiry, &head);

    for (const struct foldable *item = fold->first; item < fold->first + fold->count; item++) {
        if (item != fold->head && folded) {
            *folded++ = identify(inquiry, folding, item);
        } else if (item != fold->head) {
            struct row row = blank_row;
            folding->fill(inquiry, folding->context, item->number, item, 1, &row);
            row.depth = 1;
            table_add_row(inquiry, &row);
        }
    }
}

void add_folds(struct inquiry *inquiry, struct folding *folding)
{
    struct folder folder = {.folding = folding};
    number_list order = {0};
    bool has_marks = false;
    VEC_EACH (item, &folding->items)
        has_marks |= item->mark;
    if (has_marks)
        VEC_SORT(&folding->items, compare_marks);
    make_folds(inquiry, &folder);
    VEC_SORT(&folder.folds, compare_heads);
    rank_rows(inquiry, (uint32_t)folder.folds.count, fill_fold, &folder, &order);
    VEC_EACH (number, &order)
        add_fold(inquiry, folding, &folder.folds.items[*number]);
    VEC_FREE(&order);
    VEC_FREE(&folder.folds);
    VEC_FREE(&folding->items);
}
