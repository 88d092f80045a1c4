/* The flame graph, with its root on top. The table's rows come depth first, so a node's callees follow it. */
#include <math.h>
#include <sys/param.h>

#include "base/i18n.h"
#include "ui/mouse.h"
#include "ui/page.h"
#include "ui/theme.h"

enum {
    MAX_NODES = 5000,
    FULL_PERCENT = 100,
    CONTEXT_LEVELS = 3,
};

static const double trunk_share = 0.95;

struct flame {
    struct page page;
    bool zoomed;
    struct selector zoom;
    int top_depth;
    int width; /* when it was last drawn */
};

/* The part of the whole that fills the width. */
struct window {
    double start, size;
};

static struct window window_of(const struct flame *flame)
{
    size_t index;
    if (!flame->zoomed || !page_find(&flame->page, &flame->zoom, &index))
        return (struct window){0, FULL_PERCENT};
    const struct row *row = &flame->page.table->rows[index];
    return (struct window){row->start_percent, row->percent};
}

static int column_at(const struct flame *flame, struct window window, double percent)
{
    return (int)lround(fmin(fmax((percent - window.start) / window.size, 0), 1) * flame->width);
}

static int box_width(const struct flame *flame, struct window window, const struct row *row)
{
    return column_at(flame, window, row->start_percent + row->percent) -
           column_at(flame, window, row->start_percent);
}

static void toggle_zoom(struct flame *flame)
{
    const struct row *row = page_row(&flame->page);
    if (!row)
        return;
    page_select(&flame->page, flame->page.rows.selected);
    flame->zoomed = !flame->zoomed || !selector_equal(&flame->zoom, &row->selector);
    flame->zoom = row->selector;
}

static void on_box(struct view *view, size_t index)
{
    struct page *page = (struct page *)view;
    if (index == page->rows.selected)
        toggle_zoom((struct flame *)page);
    page_select(page, index);
}

static enum style box_style(const struct page *page, const struct row *row)
{
    bool is_other = row->depth % 2;
    if (place_matches(&row->place, page->search))
        return STYLE_ALARM;
    if (row->place.own)
        return is_other ? STYLE_FLAME_OWN_OTHER : STYLE_FLAME_OWN;
    if (row->place.is_of_kernel)
        return is_other ? STYLE_FLAME_KERNEL_OTHER : STYLE_FLAME_KERNEL;
    return is_other ? STYLE_FLAME_LIBRARY_OTHER : STYLE_FLAME_LIBRARY;
}

static void draw_box(const struct row *row, enum style style, struct pen *pen)
{
    bool is_bare = !theme_has_colour() && pen->ground == GROUND_PLAIN;
    pen_text(pen, is_bare ? STYLE_DIM : style, glyph(GLYPH_EDGE));
    if (pen_room(pen) > 2)
        pen_field(pen, style, MIN(draw_width(row->place.function), pen_room(pen)), ALIGN_LEFT,
                  row->place.function);
    AUTO_FREE char *share = xasprintf(" %.1f%%", row->percent);
    if (draw_width(share) < pen_room(pen))
        pen_text(pen, style, share);
    pen_repeat(pen, is_bare ? STYLE_DIM : style, is_bare ? glyph(GLYPH_HORIZONTAL) : " ", pen_room(pen));
}

static void scroll_to_selection(struct flame *flame, int height)
{
    int depth = (int)page_row(&flame->page)->depth, context = MIN(CONTEXT_LEVELS, (height - 1) / 2);
    /* A long trunk gives way to its branches. */
    if (!flame->page.anchored)
        flame->top_depth = depth > height / 3 ? depth - context : 0;
    flame->top_depth = MAX(MIN(flame->top_depth, depth - context), depth + context + 1 - height);
    flame->top_depth = MAX(flame->top_depth, 0);
}

static void draw_graph(struct flame *flame, struct rect area)
{
    struct page *page = &flame->page;
    struct window window = window_of(flame);

    for (size_t i = 0; i < page->table->row_count; i++) {
        const struct row *row = &page->table->rows[i];
        int line = (int)row->depth - flame->top_depth, width = box_width(flame, window, row);
        if (line < 0 || line >= area.height || width <= 0)
            continue;
        int x = area.x + column_at(flame, window, row->start_percent);
        struct pen pen = {area.y + line, x, x + width,
                          i == page->rows.selected ? GROUND_SELECTED : GROUND_PLAIN};
        draw_box(row, box_style(page, row), &pen);
        mouse_on_click(&pen, x, on_box, i);
    }
}

static void draw_selection(const struct flame *flame, const struct row *row, struct pen *pen)
{
    pen_format(pen, STYLE_STRONG, " %.1f%% ", row->percent);
    pen_format(pen, STYLE_DIM, _("(self %.1f%%)"), row->self_percent);
    pen_format(pen, row->place.own ? STYLE_OWN : STYLE_PLAIN, "  %s  ", row->place.function);
    pen_format(pen, STYLE_DIM, "%s  ", row->place.module);
    pen_text(pen, STYLE_WARNING, flame->zoomed ? _("zoomed; Esc shows all") : "");
}

static void draw(struct page *page, struct rect area)
{
    struct flame *flame = (struct flame *)page;
    if (page_draw_emptiness(page, area))
        return;
    struct pen heading = pen_on(rect_take_top(&area, 1), 0, GROUND_HEADING);
    draw_selection(flame, page_row(page), &heading);
    flame->width = area.width;
    page->rows.height = area.height;
    scroll_to_selection(flame, area.height);
    draw_graph(flame, area);
}

static size_t parent_of(const struct table *table, size_t index)
{
    for (size_t i = index; i-- > 0;)
        if (table->rows[i].depth < table->rows[index].depth)
            return i;
    return index;
}

static size_t heaviest_callee(const struct table *table, size_t index)
{
    const struct row *rows = table->rows;
    size_t best = index;
    for (size_t i = index + 1; i < table->row_count && rows[i].depth > rows[index].depth; i++)
        if (rows[i].depth == rows[index].depth + 1 && (best == index || rows[i].percent > rows[best].percent))
            best = i;
    return best;
}

/* Where the trunk of the heaviest root ends. */
static size_t end_of_trunk(const struct page *page)
{
    const struct row *rows = page->table->rows;
    size_t root = 0;
    for (size_t i = 0; i < page->table->row_count; i++)
        root = !rows[i].depth && rows[i].percent > rows[root].percent ? i : root;
    size_t end = root;
    for (size_t next; page->table->row_count && (next = heaviest_callee(page->table, end)) != end &&
                      rows[next].percent >= trunk_share * rows[root].percent;)
        end = next;
    return end;
}

/* The next box of the same level that shows. */
static size_t neighbour_of(const struct flame *flame, size_t index, bool to_right)
{
    const struct table *table = flame->page.table;
    struct window window = window_of(flame);
    for (size_t i = index; (i = to_right ? i + 1 : i - 1) < table->row_count;)
        if (table->rows[i].depth == table->rows[index].depth && box_width(flame, window, &table->rows[i]) > 0)
            return i;
    return index;
}

/* A selection that is too narrow to show, or lies outside the zoom, is zoomed to through its caller. */
static void bring_into_sight(struct page *page)
{
    struct flame *flame = (struct flame *)page;
    const struct row *row = page_row(page);
    if (!row || !flame->width || box_width(flame, window_of(flame), row) > 0)
        return;
    flame->zoomed = true;
    flame->zoom = page->table->rows[parent_of(page->table, page->rows.selected)].selector;
    if (box_width(flame, window_of(flame), row) <= 0)
        flame->zoom = row->selector;
}

static void walk(struct flame *flame, enum action action, int steps)
{
    const struct table *table = flame->page.table;
    size_t index = flame->page.rows.selected;
    while (steps-- > 0 && table->row_count)
        index = action == ACTION_UP     ? parent_of(table, index)
                : action == ACTION_DOWN ? heaviest_callee(table, index)
                                        : neighbour_of(flame, index, action == ACTION_RIGHT);
    page_select(&flame->page, index);
    bring_into_sight(&flame->page);
}

static bool act(struct page *page, enum action action)
{
    struct flame *flame = (struct flame *)page;
    switch (action) {
    case ACTION_UP:
    case ACTION_DOWN:
    case ACTION_LEFT:
    case ACTION_RIGHT:
        walk(flame, action, 1);
        return true;
    case ACTION_PAGE_UP:
    case ACTION_PAGE_DOWN:
        walk(flame, action == ACTION_PAGE_UP ? ACTION_UP : ACTION_DOWN, page->rows.height - 1);
        return true;
    case ACTION_LAST:
        walk(flame, ACTION_DOWN, MAX_NODES);
        return true;
    case ACTION_TOGGLE:
        toggle_zoom(flame);
        return true;
    case ACTION_BACK:
        if (!flame->zoomed)
            return false;
        flame->zoomed = false;
        while (page_row(page) && page_row(page)->depth &&
               box_width(flame, window_of(flame), page_row(page)) <= 0)
            page_select(page, parent_of(page->table, page->rows.selected));
        return true;
    default:
        return page_turn_over(page, action);
    }
}

static void prepare(struct page *page, struct query *query)
{
    (void)page;
    query->top = MAX_NODES;
}

const struct page_class flame_page = {
    .draw = draw,
    .prepare = prepare,
    .first_choice = end_of_trunk,
    .moved = bring_into_sight,
    .act = act,
    .size = sizeof(struct flame),
    .hints = (const struct hint[]){{ACTION_TOGGLE, N_("zoom")},
                                   {ACTION_ENTER, N_("stacks")},
                                   {ACTION_BOTTOM_UP, NULL},
                                   {ACTION_SEARCH, NULL},
                                   USUAL_HINTS,
                                   {0}},
};
