/* The lines and functions views, and the folding of lines that are on the same samples. */
#include "query/inquiry.h"

/* Lines that share a row; an unfolded one is a fold of its own. */
struct fold {
    uint32_t first, count; /* in `shown` */
    uint32_t head;         /* the site that stands for them */
};

struct listing {
    enum grain grain;
    const struct site_sums *sites;
    enum metric metric;
    number_list shown; /* sites; those of a fold together, the innermost first */
    VEC(struct fold) folds;
};

static void list_shown(struct inquiry *inquiry, struct listing *listing)
{
    bool filtered = inquiry->query->hide_libraries || inquiry->query->filter;
    for (uint32_t site = 0; site < site_count(inquiry->profile, listing->grain); site++) {
        if (!times_weight_ns(&listing->sites[site].all.times, listing->metric))
            continue;
        if (filtered) {
            struct row row = blank_row;
            row_set_site(inquiry, &row, listing->grain, site);
            if (!row_is_shown(inquiry, &row))
                continue;
        }
        VEC_PUSH(&listing->shown, site);
    }
}

/* Lines fold if this is equal and not 0. Cut stacks lack their outer lines, and so are not asked, unless
 * they are most of what is known about a line. */
static uint64_t fold_mark(const struct listing *listing, uint32_t site)
{
    const struct site_sums *sums = &listing->sites[site];
    return sums->whole_ns * 2 >= times_weight_ns(&sums->all.times, listing->metric) ? sums->whole_mark
                                                                                    : sums->all.mark;
}

static int compare_marks(const void *first, const void *second, void *context)
{
    const struct listing *listing = context;
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    return COMPARE(fold_mark(listing, a), fold_mark(listing, b)) ?:
           COMPARE(listing->sites[b].depth, listing->sites[a].depth) ?: COMPARE(a, b);
}

/* A fold shows the innermost of the program's own lines, but in a stripped program any name says more than
 * an offset. */
static int interest(const struct inquiry *inquiry, line_id line)
{
    struct place place = line_place(inquiry->places, line);
    bool named = place.line || location_is_name(place.function);
    return 2 * named + place.own;
}

static void make_folds(const struct inquiry *inquiry, struct listing *listing, bool folding)
{
    const uint32_t *shown = listing->shown.items;
    if (folding)
        qsort_r(listing->shown.items, listing->shown.count, sizeof *shown, compare_marks, listing);
    for (uint32_t first = 0, end; first < listing->shown.count; first = end) {
        uint64_t mark = folding ? fold_mark(listing, shown[first]) : 0;
        for (end = first + 1; mark && end < listing->shown.count && fold_mark(listing, shown[end]) == mark;)
            end++;
        uint32_t head = shown[first];
        for (uint32_t i = first + 1; i < end; i++)
            if (interest(inquiry, shown[i]) > interest(inquiry, head))
                head = shown[i];
        VEC_PUSH(&listing->folds, (struct fold){first, end - first, head});
    }
}

/* Rows of the same weight then read from caller to callee. */
static int compare_depths(const void *first, const void *second, void *context)
{
    const struct site_sums *sites = context;
    const struct fold *a = first, *b = second;
    return COMPARE(sites[a->head].depth, sites[b->head].depth) ?: COMPARE(a->head, b->head);
}

/* The head may change as samples come, so a toggle of any of its lines counts. */
static bool is_open(const struct inquiry *inquiry, const struct listing *listing, const struct fold *fold)
{
    bool open = false;
    for (uint32_t i = 0; fold->count > 1 && i < fold->count; i++) {
        struct selector line = select_site(BY_LINE, listing->shown.items[fold->first + i], 0);
        open ^= inquiry_toggled(inquiry, &line);
    }
    return open;
}

/* A closed fold has the self time of all its lines. */
static bool fill_fold(struct inquiry *inquiry, void *context, uint32_t number, struct row *row)
{
    const struct listing *listing = context;
    const struct fold *fold = &listing->folds.items[number];
    struct site_sums sums = listing->sites[fold->head];
    row->holds = fold->count - 1;
    row->open = is_open(inquiry, listing, fold);
    for (uint32_t i = 0; i < fold->count; i++) {
        uint32_t site = listing->shown.items[fold->first + i];
        if (site != fold->head)
            times_add(&sums.self, &listing->sites[site].self);
    }
    row_set_site(inquiry, row, listing->grain, fold->head);
    row_set_sums(inquiry, row, &sums);
    /* With cut stacks, its lines need not all be on the head's samples. */
    if (row->self_percent > row->percent)
        row_set_times(inquiry, row, &sums.all.times, &sums.all.times);
    return true;
}

static void add_fold(struct inquiry *inquiry, struct listing *listing, uint32_t number)
{
    const struct fold *fold = &listing->folds.items[number];
    struct row head = blank_row;
    fill_fold(inquiry, listing, number, &head);
    struct row_frame *folded = NULL;
    if (head.open)
        row_set_sums(inquiry, &head, &listing->sites[fold->head]);
    else if (head.holds)
        head.folded = folded = table_allocate(inquiry, head.holds, sizeof *folded);
    table_add_row(inquiry, &head);

    for (uint32_t i = 0; i < fold->count; i++) {
        uint32_t site = listing->shown.items[fold->first + i];
        if (site == fold->head)
            continue;
        struct row row = blank_row;
        row_set_site(inquiry, &row, BY_LINE, site);
        if (folded) {
            *folded++ = (struct row_frame){.place = row.place, .line = row.selector};
        } else {
            row_set_sums(inquiry, &row, &listing->sites[site]);
            row.depth = 1;
            table_add_row(inquiry, &row);
        }
    }
}

static void add_sites(struct inquiry *inquiry, enum grain grain, size_t fold_above)
{
    struct listing listing = {grain, selection_sites(inquiry->selection, grain),
                              .metric = inquiry->query->metric};
    list_shown(inquiry, &listing);
    make_folds(inquiry, &listing, fold_above && listing.shown.count > fold_above);
    if (listing.folds.count)
        qsort_r(listing.folds.items, listing.folds.count, sizeof(struct fold), compare_depths,
                (void *)listing.sites);

    number_list order = {0};
    rank_rows(inquiry, (uint32_t)listing.folds.count, fill_fold, &listing, &order);
    VEC_EACH (number, &order)
        add_fold(inquiry, &listing, *number);
    inquiry_mark_sites_exact(inquiry);
    VEC_FREE(&order);
    VEC_FREE(&listing.shown);
    VEC_FREE(&listing.folds);
}

struct error *make_lines(struct inquiry *inquiry)
{
    add_sites(inquiry, BY_LINE, inquiry->query->fold_above);
    return NULL;
}

struct error *make_functions(struct inquiry *inquiry)
{
    add_sites(inquiry, BY_FUNCTION, 0);
    return NULL;
}
