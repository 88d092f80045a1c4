/* Filters and sorts rows. A row is large, so only its key is kept until it is known to be shown. */
#include <stdio.h>
#include <sys/param.h>

#include "query/inquiry.h"

bool place_has_filter(const struct inquiry *inquiry, const struct place *place)
{
    const char *filter = inquiry->query->filter;
    if (!filter || !*filter || strcasestr(place->function, filter) || strcasestr(place->module, filter))
        return true;
    if (!place->line)
        return false;
    AUTO_FREE char *text = xasprintf("%s:%u", place->short_file, place->line);
    return strcasestr(text, filter);
}

bool row_is_shown(const struct inquiry *inquiry, const struct row *row)
{
    if (inquiry->query->hide_libraries && row->about.kind != SELECT_ALL && !row->place.own)
        return false;
    const char *texts[] = {row->name, row->command, row->syscall, row->object, row->text};
    for (size_t i = 0; inquiry->query->filter && i < ARRAY_SIZE(texts); i++)
        if (strcasestr(texts[i], inquiry->query->filter))
            return true;
    return place_has_filter(inquiry, &row->place);
}

struct sort_key {
    struct cell cell;
    double percent;
    uint32_t number;
    int direction;
};

static int compare_keys(const void *first, const void *second)
{
    const struct sort_key *a = first, *b = second;
    return a->direction * cell_compare(&a->cell, &b->cell) ?: COMPARE(b->percent, a->percent) ?:
           COMPARE(a->number, b->number);
}

/* Moves the least `wanted` keys to the front, in any order: Hoare's selection. */
static void select_least(struct sort_key *keys, size_t count, size_t wanted)
{
    struct random random = {0};
    for (size_t low = 0, high = count; high - low > 1;) {
        struct sort_key pivot = keys[low + random_below(&random, high - low)];
        size_t middle = low;
        for (size_t i = low; i < high; i++)
            if (compare_keys(&keys[i], &pivot) < 0) {
                struct sort_key less = keys[i];
                keys[i] = keys[middle];
                keys[middle++] = less;
            }
        if (middle == wanted)
            return;
        *(middle < wanted ? &low : &high) = middle;
    }
}

/* Returns how many there were before the cut to `top`. */
static size_t sort_top(struct inquiry *inquiry, uint32_t count, row_filler *fill, void *context, size_t top,
                       number_list *order)
{
    VEC(struct sort_key) keys = {0};
    enum column_id column = inquiry->order;
    int direction =
        (column == COLUMN_NONE || column_get(column)->ascending) != inquiry->query->reverse ? 1 : -1;
    inquiry->omits_margins = column != COLUMN_MARGIN;
    for (uint32_t number = 0; number < count; number++) {
        struct row row = blank_row;
        if (!fill(inquiry, context, number, &row))
            continue;
        struct cell cell =
            column == COLUMN_NONE ? (struct cell){.integer = number} : column_key(column, &row);
        VEC_PUSH(&keys, (struct sort_key){cell, row.percent, number, direction});
    }
    inquiry->omits_margins = false;
    size_t all = keys.count;
    if (top && top < all) {
        select_least(keys.items, all, top);
        keys.count = top;
    }
    VEC_SORT(&keys, compare_keys);
    VEC_EACH (key, &keys)
        VEC_PUSH(order, key->number);
    VEC_FREE(&keys);
    return all;
}

void sort_rows(struct inquiry *inquiry, uint32_t count, row_filler *fill, void *context, number_list *order)
{
    sort_top(inquiry, count, fill, context, 0, order);
}

void rank_rows(struct inquiry *inquiry, uint32_t count, row_filler *fill, void *context, number_list *order)
{
    size_t all = sort_top(inquiry, count, fill, context, inquiry->query->top, order);
    inquiry->store->table.all_rows += all - order->count;
    /* A live table grows a little each time. In steps, malloc can give it the pages of the last one. */
    size_t room = 1;
    while (room < inquiry->store->rows.count + order->count)
        room *= 2;
    VEC_RESERVE(&inquiry->store->rows, room);
}

void add_ranked_rows(struct inquiry *inquiry, uint32_t count, row_filler *fill, void *context)
{
    number_list order = {0};
    rank_rows(inquiry, count, fill, context, &order);
    VEC_EACH (number, &order) {
        struct row row = blank_row;
        fill(inquiry, context, *number, &row);
        table_add_row(inquiry, &row);
    }
    VEC_FREE(&order);
}
