/* Which columns fit, and how wide each is. */
#include <sys/param.h>

#include "base/i18n.h"
#include "base/text.h"
#include "ui/page.h"

enum {
    MEASURED_ROWS = 64,
    MIN_BAR_WIDTH = 6,
    MAX_BAR_WIDTH = 30,
    COLUMNS_PER_BAR_COLUMN = 10,
    COMFORTABLE_WIDTH = 22, /* of a text, for which lesser columns make room */
    TIGHT_WIDTH = 15,       /* for which the bar does */
    SCANT_WIDTH = 10,       /* and any number */
    MIN_TEXT_WIDTH = 6,
    MARK_WIDTH = 2,
    TELLING_SAMPLES = 100,
    TELLING_KERNEL_PERCENT = 5,
};

/* In the order in which they give way. */
static const enum column_id lesser_columns[] = {
    COLUMN_IDLE,          COLUMN_NOTE,           COLUMN_MODULE,        COLUMN_SAMPLES,
    COLUMN_QUEUE_SECONDS, COLUMN_BEFORE_PERCENT, COLUMN_AFTER_PERCENT, COLUMN_MARGIN,
};

static bool is_elastic(enum column_id id)
{
    return !column_is_numeric(id);
}

static const struct grid_column *find_column(const struct grid *grid, enum column_id id)
{
    for (size_t i = 0; i < grid->count; i++)
        if (grid->columns[i].id == id)
            return &grid->columns[i];
    return NULL;
}

int grid_width_of(const struct grid *grid, enum column_id id)
{
    const struct grid_column *column = find_column(grid, id);
    return column ? column->width : 0;
}

int grid_offset_of(const struct grid *grid, enum column_id id)
{
    int offset = 1;
    for (size_t i = 0; i < grid->count && grid->columns[i].id != id; i++)
        offset +=
            grid->columns[i].width + 1 + (grid->columns[i].bar_width ? grid->columns[i].bar_width + 1 : 0);
    return offset;
}

void grid_forget_widths(struct grid *grid)
{
    memset(grid->widest, 0, sizeof grid->widest);
    grid->has_marks = false;
    grid->deepest_indent = grid->widest_bare = 0;
}

char *grid_cell_text(const struct grid *grid, enum column_id id, const struct row *row)
{
    bool module_stands_in = id == COLUMN_PLACE && !row->place.line && !find_column(grid, COLUMN_MODULE);
    bool is_owners_line = id == COLUMN_WAIT_KIND && *row->role;
    return column_format(module_stands_in ? COLUMN_MODULE : is_owners_line ? COLUMN_ROLE : id, row);
}

static void measure_rows(struct page *page, enum column_id id, size_t first)
{
    struct grid *grid = &page->grid;
    for (size_t i = first; i < MIN(first + MEASURED_ROWS, page->table->row_count); i++) {
        const struct row *row = &page->table->rows[i];
        AUTO_FREE char *text = grid_cell_text(grid, id, row);
        AUTO_FREE char *tail = id == grid->tree_column ? grid_fold_count(page, row) : xstrdup("");
        int indent = id == grid->tree_column ? grid_indent(page, row) + MARK_WIDTH : 0;
        AUTO_FREE char *bare = id == COLUMN_FUNCTION ? text_shrink_arguments(text, 0) : NULL;
        if (bare)
            grid->widest_bare = MAX(grid->widest_bare, indent + draw_width(bare) + draw_width(tail));
        grid->widest[id] = MAX(grid->widest[id], indent + draw_width(text) + draw_width(tail));
        grid->deepest_indent = MAX(grid->deepest_indent, indent);
        grid->has_marks |= row->holds || row->open;
    }
}

static int wanted_width(struct page *page, enum column_id id, int width)
{
    const struct column *column = column_get(id);
    if (column->type == CELL_STRIP)
        return width;
    measure_rows(page, id, page->info->subject == SUBJECT_FILE ? 0 : page->rows.top);
    int title_width = draw_width(view_column_title(page_view(page), id)) +
                      (is_elastic(id) ? 1 + MARK_WIDTH * (id == page->grid.tree_column) : 0);
    return MAX(MAX(page->grid.widest[id], title_width), is_elastic(id) ? 0 : (int)column->width);
}

/* Of the room for texts, a short one gets less, and the names of functions more. */
static int limited_width(const struct grid *grid, const struct grid_column *column, int limit)
{
    const struct column *info = column_get(column->id);
    if (!is_elastic(column->id))
        return column->width;
    if (!info->stretches)
        return MIN(column->width, MIN(limit, MAX(limit / 2, (int)info->width)));
    return MIN(column->width,
               limit +
                   (column->id == grid->tree_column ? MIN(MAX(grid->deepest_indent, limit / 2), limit) : 0));
}

/* With no text wider than its share of `limit`. Each column has a blank before it. */
static int total_width(const struct grid *grid, int limit)
{
    int total = 0;
    for (const struct grid_column *column = grid->columns; column < grid->columns + grid->count; column++)
        total += 1 + limited_width(grid, column, limit) + (column->bar_width ? column->bar_width + 1 : 0);
    return total;
}

static void remove_column(struct grid *grid, enum column_id id)
{
    size_t kept = 0;
    for (size_t i = 0; i < grid->count; i++)
        if (grid->columns[i].id != id)
            grid->columns[kept++] = grid->columns[i];
    grid->count = kept;
}

static bool is_chosen(const struct page *page, enum column_id id)
{
    return !columns_have(view_get(page_view(page))->shown, id) || id == page_settings(page)->sort;
}

/* Until there is much time in the kernel, the bar is worth more than a column for it. */
static void join_running_times(struct page *page, int width)
{
    struct grid *grid = &page->grid;
    const struct row *total = &page->table->total;
    struct grid_column *user = (struct grid_column *)find_column(grid, COLUMN_USER_PERCENT);
    grid->has_kernel_time |=
        total->samples >= TELLING_SAMPLES && total->kernel_percent >= TELLING_KERNEL_PERCENT;
    if (!user || grid->has_kernel_time || total_width(grid, COMFORTABLE_WIDTH) <= width ||
        find_column(grid, COLUMN_CPU_PERCENT) || is_chosen(page, COLUMN_USER_PERCENT) ||
        is_chosen(page, COLUMN_KERNEL_PERCENT))
        return;
    user->id = COLUMN_CPU_PERCENT;
    remove_column(grid, COLUMN_KERNEL_PERCENT);
}

static void make_room(struct page *page, int width)
{
    struct grid *grid = &page->grid;
    for (size_t i = 0; i < ARRAY_SIZE(lesser_columns) && total_width(grid, COMFORTABLE_WIDTH) > width; i++)
        if (!is_chosen(page, lesser_columns[i]))
            remove_column(grid, lesser_columns[i]);
    join_running_times(page, width);
    if (total_width(grid, COMFORTABLE_WIDTH) > width && find_column(grid, COLUMN_COMMAND) &&
        !is_chosen(page, COLUMN_NAME))
        remove_column(grid, COLUMN_NAME);
    bool has_frames_beside = page->frames.row != NULL;
    if (has_frames_beside && total_width(grid, TIGHT_WIDTH) - MIN_BAR_WIDTH > width &&
        !is_chosen(page, COLUMN_PLACE))
        remove_column(grid, COLUMN_PLACE);
    for (size_t i = grid->count; i-- > 0 && total_width(grid, TIGHT_WIDTH) > width;)
        grid->columns[i].bar_width = 0;
    for (size_t i = grid->count; i-- > 1 && total_width(grid, SCANT_WIDTH) > width;)
        if (!is_elastic(grid->columns[i].id) && grid->columns[i].id != page_settings(page)->sort)
            remove_column(grid, grid->columns[i].id);
}

static enum column_id choose_tree_column(const struct grid *grid)
{
    if (find_column(grid, COLUMN_FUNCTION))
        return COLUMN_FUNCTION;
    return find_column(grid, COLUMN_FRAMES) ? COLUMN_FRAMES : COLUMN_NONE;
}

static uint32_t least_depth_in_sight(const struct page *page)
{
    size_t end = MIN(page->rows.top + (size_t)page->rows.height, page->table->row_count);
    uint32_t least = UINT32_MAX;
    for (size_t i = page->rows.top; i < end && page->info->is_tree; i++)
        least = MIN(least, page->table->rows[i].depth);
    return least == UINT32_MAX ? 0 : least;
}

int grid_fit(struct page *page, const enum column_id *ids, int width)
{
    struct grid *grid = &page->grid;
    for (grid->count = 0; *ids != COLUMN_NONE; ids++) {
        enum column_id id = summary_column(&page->table->summary, page_view(page), *ids);
        if (id && !find_column(grid, id))
            grid->columns[grid->count++] = (struct grid_column){.id = id};
    }
    grid->tree_column = choose_tree_column(grid);
    grid->least_depth = least_depth_in_sight(page);
    int bar_width = MIN(MAX(width / COLUMNS_PER_BAR_COLUMN, MIN_BAR_WIDTH), MAX_BAR_WIDTH);
    for (struct grid_column *column = grid->columns; column < grid->columns + grid->count; column++) {
        column->width = wanted_width(page, column->id, width);
        bool has_bar = column->id == COLUMN_PERCENT || column->id == COLUMN_CHANGE;
        column->bar_width = has_bar && !find_column(grid, COLUMN_STRIP) ? bar_width : 0;
    }
    /* The arguments of functions get only the room that all else leaves. */
    struct grid_column *names = (struct grid_column *)find_column(grid, COLUMN_FUNCTION);
    int arguments_width =
        names ? names->width - MIN(MAX(grid->widest_bare, SCANT_WIDTH + MARK_WIDTH), names->width) : 0;
    if (names)
        names->width -= arguments_width;
    make_room(page, width);

    /* The widest texts are cut first, to one limit. */
    int limit = width;
    while (limit > MIN_TEXT_WIDTH && total_width(grid, limit) > width)
        limit--;
    for (struct grid_column *column = grid->columns; column < grid->columns + grid->count; column++)
        column->width = limited_width(grid, column, limit);
    int used = total_width(grid, width), spare = MAX(MIN(arguments_width, width - used), 0);
    for (struct grid_column *column = grid->columns; column < grid->columns + grid->count; column++)
        column->width += column->id == COLUMN_FUNCTION ? spare : 0;
    return used + spare;
}
