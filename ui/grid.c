#include "ui/grid.h"

#include <math.h>
#include <sys/param.h>

#include "base/i18n.h"
#include "base/text.h"
#include "ui/mouse.h"
#include "ui/page.h"

enum {
    FULL_PERCENT = 100,
    MAX_INDENT = 48,
    NOTABLE_PART = 20, /* of the time */
};

const struct strip_part strip_parts[STRIP_PART_COUNT] = {
    {STYLE_RUNNING, GLYPH_FULL, N_("running")},
    {STYLE_QUEUED, GLYPH_DARK, N_("queued")},
    {STYLE_LOCKED, GLYPH_MEDIUM, N_("on a lock or condition")},
    {STYLE_WAITING, GLYPH_LIGHT, N_("waiting")},
};

static enum column_id sort_column(const struct page *page)
{
    enum column_id chosen = page_settings(page)->sort;
    return chosen != COLUMN_NONE ? chosen : view_get(page_view(page))->order;
}

static bool can_sort(enum column_id id)
{
    return column_get(id)->type != CELL_STRIP;
}

static void sort_by(struct page *page, enum column_id id, bool reverse)
{
    struct view_settings *settings = page_settings(page);
    settings->sort = id == view_get(page_view(page))->order ? COLUMN_NONE : id;
    settings->reverse = reverse;
    page_ask(page);
}

/* Left of the first column lies the order of a view that has one of its own. */
static void sort_by_neighbour(struct page *page, int step)
{
    const struct grid *grid = &page->grid;
    int count = (int)grid->count, index = count - 1;
    while (index >= 0 && grid->columns[index].id != sort_column(page))
        index--;
    do
        index += step;
    while (index >= 0 && index < count && !can_sort(grid->columns[index].id));
    if (index < count)
        sort_by(page, index >= 0 ? grid->columns[index].id : COLUMN_NONE, false);
}

bool grid_act(struct page *page, enum action action)
{
    if (!page->grid.count || page->info->subject == SUBJECT_FILE)
        return false;
    if (action == ACTION_SORT_LEFT || action == ACTION_SORT_RIGHT)
        sort_by_neighbour(page, action == ACTION_SORT_LEFT ? -1 : 1);
    else if (action == ACTION_REVERSE)
        sort_by(page, sort_column(page), !page_settings(page)->reverse);
    else
        return false;
    return true;
}

static void on_heading(struct view *view, size_t id)
{
    struct page *page = (struct page *)view;
    if (can_sort((enum column_id)id) && page->info->subject != SUBJECT_FILE)
        sort_by(page, (enum column_id)id, id == sort_column(page) && !page_settings(page)->reverse);
}

/* The arrow takes the blank before a number's title, and follows a text's. */
static void draw_title(struct page *page, const struct grid_column *column, struct pen *pen)
{
    const struct column *info = column_get(column->id);
    bool is_sorted = column->id == sort_column(page), is_numeric = column_is_numeric(column->id);
    bool ascends = info->ascending != page_settings(page)->reverse;
    const char *arrow = is_sorted ? glyph(ascends ? GLYPH_ASCENDING : GLYPH_DESCENDING) : "";
    const char *marks = column->id == page->grid.tree_column && page->grid.has_marks ? "  " : "";
    AUTO_FREE char *title =
        is_numeric ? xasprintf("%s%s", arrow, view_column_title(page_view(page), column->id))
                   : xasprintf(" %s%s%s", marks, view_column_title(page_view(page), column->id), arrow);
    pen_field(pen, is_sorted ? STYLE_TITLE : STYLE_PLAIN, column->width + 1,
              is_numeric ? ALIGN_RIGHT : ALIGN_LEFT, title);
    pen_skip(pen, column->bar_width ? column->bar_width + 1 : 0);
}

void grid_draw_heading(struct page *page, struct pen *pen)
{
    for (size_t i = 0; i < page->grid.count; i++) {
        int from_x = pen->x;
        draw_title(page, &page->grid.columns[i], pen);
        mouse_on_click(pen, from_x, on_heading, page->grid.columns[i].id);
    }
}

/* The parts end on whole columns, but for the last that shows. */
static void draw_percent_bar(const struct row *row, struct pen *pen, int width)
{
    double per_second = row->wait_seconds > 0 ? row->wait_percent / row->wait_seconds : 0;
    double queued = row->queue_seconds * per_second, locked = row->sync_wait_seconds * per_second;
    double parts[STRIP_PART_COUNT] = {row->percent - row->wait_percent, queued, locked,
                                      row->wait_percent - queued - locked};
    double scale = (double)width / FULL_PERCENT, length = row->percent * scale, reached = 0;
    struct pen bar = pen_split(pen, width);
    for (size_t i = 0, drawn = 0; i < STRIP_PART_COUNT; i++) {
        reached += parts[i] * scale;
        bool is_last = reached >= (floor(length) + length) / 2 || i + 1 == STRIP_PART_COUNT;
        size_t end = is_last ? (size_t)width : MAX((size_t)fmin(round(reached), floor(length)), drawn);
        if (end > drawn)
            pen_bar(&bar, strip_parts[i].style, (int)(end - drawn),
                    (length - (double)drawn) / (double)(end - drawn));
        drawn = end;
    }
}

static enum style change_style(const struct row *row)
{
    return !row->significant ? STYLE_DIM : row->change > 0 ? STYLE_ERROR : STYLE_RUNNING;
}

static void draw_strip_cell(struct strip_cell cell, struct pen *pen)
{
    uint8_t shares[STRIP_PART_COUNT] = {cell.running, cell.queued, cell.sync, cell.other_wait};
    size_t most = 0;
    for (size_t i = 1; i < STRIP_PART_COUNT; i++)
        most = shares[i] > shares[most] ? i : most;
    pen_text(pen, strip_parts[most].style, shares[most] ? glyph(strip_parts[most].glyph) : " ");
}

static enum style cell_style(const struct page *page, enum column_id id, const struct row *row)
{
    struct cell cell = column_read(id, row);
    if (column_is_numeric(id) && id != COLUMN_CHANGE && cell.number == 0 && cell.integer == 0)
        return STYLE_DIM;
    switch (id) {
    case COLUMN_PERCENT:
        return STYLE_STRONG;
    case COLUMN_CPU_PERCENT:
    case COLUMN_USER_PERCENT:
        return STYLE_RUNNING;
    case COLUMN_KERNEL_PERCENT:
        return STYLE_KERNEL;
    case COLUMN_MARGIN:
    case COLUMN_MODULE:
    case COLUMN_ADDRESS:
    case COLUMN_ROLE:
    case COLUMN_NOTE:
        return STYLE_DIM;
    case COLUMN_FUNCTION:
    case COLUMN_FRAMES:
        return row_matches(row, page->search, false) ? STYLE_CHANGED : style_of_place(&row->place);
    case COLUMN_PLACE:
        return !row->place.line                           ? STYLE_DIM
               : place_matches(&row->place, page->search) ? STYLE_CHANGED
                                                          : STYLE_PLACE;
    case COLUMN_NAME:
        return row_matches(row, page->search, false) ? STYLE_CHANGED : row->idle ? STYLE_DIM : STYLE_STRONG;
    case COLUMN_STATE:
        return style_of_state(row->state, row->wait_kind);
    case COLUMN_SYSCALL:
    case COLUMN_WAIT_KIND:
        return style_of_state(STATE_ASLEEP, row->wait_kind);
    case COLUMN_CHANGE:
        return change_style(row);
    case COLUMN_CHANGE_SECONDS:
        return fabs(row->change_seconds) * NOTABLE_PART <
                       page->table->total.before_seconds / MAX(page->table->summary.before_runs, 1)
                   ? STYLE_DIM
               : row->change_seconds > 0 ? STYLE_ERROR
                                         : STYLE_RUNNING;
    default:
        return STYLE_PLAIN;
    }
}

/* A deep tree moves left as it scrolls, so that the rows in sight keep their shape. */
int grid_indent(const struct page *page, const struct row *row)
{
    int depth = MAX((int)row->depth - (int)page->grid.least_depth, 0);
    return page->info->is_tree ? MIN(depth, MAX_INDENT) : depth * 2;
}

char *grid_fold_count(const struct page *page, const struct row *row)
{
    bool counts = row->holds && !row->open && !page->info->is_tree;
    return counts ? xasprintf(" +%u", row->holds) : xstrdup("");
}

static void draw_tree_cell(struct page *page, const struct row *row, enum style style, const char *text,
                           struct pen *pen)
{
    pen_skip(pen, MIN(grid_indent(page, row), pen_room(pen) * 2 / 3));
    if (page->grid.has_marks)
        pen_format(pen, STYLE_KEY, "%s ",
                   row->open    ? glyph(GLYPH_OPEN)
                   : row->holds ? glyph(GLYPH_CLOSED)
                                : " ");
    AUTO_FREE char *count = grid_fold_count(page, row);
    pen_field(pen, style, MIN(draw_width(text), pen_room(pen) - draw_width(count)),
              page->grid.tree_column == COLUMN_FUNCTION ? ALIGN_ENDS : ALIGN_LEFT, text);
    pen_text(pen, STYLE_DIM, count);
}

static void draw_cell(struct page *page, const struct grid_column *column, const struct row *row,
                      struct pen *pen)
{
    struct pen cell = pen_split(pen, column->width);
    if (column->id == COLUMN_STRIP) {
        for (uint32_t i = 0; row->strip && i < row->strip_width; i++)
            draw_strip_cell(row->strip[i], &cell);
        return;
    }
    AUTO_FREE char *whole = grid_cell_text(&page->grid, column->id, row);
    AUTO_FREE char *text =
        text_shorten_command(whole, column->id == COLUMN_COMMAND ? (size_t)column->width : SIZE_MAX);
    enum style style = cell_style(page, column->id, row);
    bool is_path = column->id == COLUMN_PLACE || column->id == COLUMN_FILE || column->id == COLUMN_OBJECT;
    if (column->id == page->grid.tree_column)
        draw_tree_cell(page, row, style, text, &cell);
    else
        pen_field(&cell, style, column->width,
                  column_is_numeric(column->id) ? ALIGN_RIGHT
                  : is_path                     ? ALIGN_TAIL
                                                : ALIGN_LEFT,
                  text);
    if (!column->bar_width)
        return;
    pen_skip(pen, 1);
    if (column->id == COLUMN_CHANGE)
        pen_bar(pen, change_style(row), column->bar_width, fabs(row->change) / FULL_PERCENT);
    else
        draw_percent_bar(row, pen, column->bar_width);
}

void grid_draw_row(struct page *page, const struct row *row, struct pen *pen)
{
    for (size_t i = 0; i < page->grid.count; i++) {
        pen_skip(pen, 1);
        draw_cell(page, &page->grid.columns[i], row, pen);
    }
}

static void draw_row(void *context, size_t index, struct pen *pen)
{
    struct page *page = context;
    const struct row *row = &page->table->rows[index];
    if (page->class->marks_scope)
        pen_format(pen, STYLE_KEY, " %s", row->in_scope ? glyph(GLYPH_MARK) : " ");
    grid_draw_row(page, row, pen);
}

/* Seconds and counts mean little without their sums. */
static bool shows_total(const struct page *page)
{
    bool has_sums = false;
    for (size_t i = 0; i < page->grid.count; i++)
        has_sums |= column_get(page->grid.columns[i].id)->type == CELL_SECONDS ||
                    column_get(page->grid.columns[i].id)->type == CELL_ESTIMATE;
    return has_sums && view_get(page_view(page))->lists_sites;
}

void grid_draw(struct page *page, struct rect area)
{
    int gutter = page->class->marks_scope ? 2 : 0;
    grid_fit(page, page_settings(page)->columns.ids, area.width - gutter - 1);
    struct pen heading = pen_on(rect_take_top(&area, 1), 0, GROUND_HEADING);
    pen_skip(&heading, gutter);
    grid_draw_heading(page, &heading);
    if (shows_total(page)) {
        struct pen pen = pen_on(rect_take_top(&area, 1), 0, GROUND_PLAIN);
        grid_draw_row(page, &page->table->total, &pen);
    }
    list_draw(&page->rows, area, page->view.list == &page->rows, draw_row, page);
    page_draw_emptiness(page, area);
}
