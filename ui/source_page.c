/* A whole source file, annotated. Its list has the file's lines, of which the table has the sampled ones, in
 * order. Without the file it has only those. */
#include <stdio.h>
#include <sys/param.h>

#include "base/i18n.h"
#include "ui/page.h"

enum {
    SCROLL_COLUMNS = 16
};

struct annotated {
    struct page page;
    const struct source *source; /* or NULL */
    size_t selected_line;        /* 0 until there is a table */
    int scroll, grid_width, digits;
};

/* The heaviest, where inlining has put several functions on one line. */
static const struct row *row_of_line(const struct table *table, size_t line)
{
    const struct row *best = NULL;
    for (const struct row *row = table->rows; row < table->rows + table->row_count; row++)
        if (row->place.line == line && (!best || row->percent > best->percent))
            best = row;
    return best;
}

static bool has_text(const struct annotated *annotated)
{
    return annotated->source && annotated->source->lines.count;
}

static size_t line_of(const struct annotated *annotated, size_t index)
{
    const struct table *table = annotated->page.table;
    return !has_text(annotated) && index < table->row_count ? table->rows[index].place.line : index + 1;
}

static const char *text_of_line(const struct annotated *annotated, size_t index)
{
    return annotated->source && index < annotated->source->lines.count ? annotated->source->lines.items[index]
                                                                       : "";
}

static size_t index_of(const struct annotated *annotated, size_t line)
{
    size_t index = 0;
    while (index + 1 < annotated->page.rows.count && line_of(annotated, index) < line)
        index++;
    return index;
}

static void note_selection(struct page *page)
{
    struct annotated *annotated = (struct annotated *)page;
    annotated->selected_line = line_of(annotated, page->rows.selected);
}

static void count_lines(struct page *page)
{
    struct annotated *annotated = (struct annotated *)page;
    const struct table *table = page->table;
    annotated->source =
        page_source_spot(page, table->row_count ? &table->rows[0].place : &table->subject).source;
    size_t count = has_text(annotated) ? annotated->source->lines.count : table->row_count;
    for (size_t i = 0; has_text(annotated) && i < table->row_count; i++)
        count = MAX(count, table->rows[i].place.line);
    if (!annotated->selected_line)
        annotated->selected_line = MAX(page->origin_line ? page->origin_line : table->subject.line, 1);
    if (count != page->rows.count) {
        list_set_count(&page->rows, count);
        list_select(&page->rows, index_of(annotated, annotated->selected_line));
    }
}

static bool matches(struct page *page, size_t index, const char *text)
{
    return text && strcasestr(text_of_line((struct annotated *)page, index), text);
}

static void draw_line(void *context, size_t index, struct pen *pen)
{
    struct annotated *annotated = context;
    struct page *page = &annotated->page;
    const struct row *row = row_of_line(page->table, line_of(annotated, index));
    struct pen numbers = pen_split(pen, annotated->grid_width);
    if (row)
        grid_draw_row(page, row, &numbers);
    pen_format(pen, row ? STYLE_PLACE : STYLE_DIM, " %*zu  ", annotated->digits, line_of(annotated, index));
    enum style style = matches(page, index, page->search) ? STYLE_CHANGED : row ? STYLE_STRONG : STYLE_PLAIN;
    const char *text = text_of_line(annotated, index);
    pen_source(pen, style, *text || !row ? text : row->place.function, annotated->scroll);
}

static void draw(struct page *page, struct rect area)
{
    struct annotated *annotated = (struct annotated *)page;
    count_lines(page);
    if (annotated->source && annotated->source->note)
        draw_paragraph(&area, STYLE_WARNING, annotated->source->note);

    struct column_list numbers = {0};
    size_t count = 0;
    for (const enum column_id *id = page_settings(page)->columns.ids; *id != COLUMN_NONE; id++)
        if (column_is_numeric(*id) && *id != COLUMN_LINE)
            numbers.ids[count++] = *id;
    annotated->grid_width = grid_fit(page, numbers.ids, area.width * 2 / 5);
    annotated->digits = snprintf(NULL, 0, "%zu", line_of(annotated, MAX(page->rows.count, 1) - 1)) + 1;

    struct pen heading = pen_on(rect_take_top(&area, 1), 0, GROUND_HEADING);
    grid_draw_heading(page, &heading);
    pen_skip(&heading, annotated->digits + 3);
    pen_field(&heading, STYLE_PLAIN, pen_room(&heading), ALIGN_TAIL, page->table->subject.file);
    list_draw(&page->rows, area, true, draw_line, annotated);
}

static bool pick(struct page *page, struct pick *pick)
{
    size_t line = line_of((struct annotated *)page, page->rows.selected);
    const struct row *row = row_of_line(page->table, line);
    *pick = row ? (struct pick){.samples = row->selector, .about = row->about, .place = row->place}
                : (struct pick){.place = page->table->subject};
    pick->place.line = (uint32_t)line;
    return true;
}

static void go_to_sampled_line(struct page *page, bool forwards)
{
    size_t here = line_of((struct annotated *)page, page->rows.selected), best = 0;
    for (size_t i = 0; i < page->table->row_count; i++) {
        size_t line = page->table->rows[i].place.line;
        if (forwards ? line > here && (!best || line < best) : line < here && line > best)
            best = line;
    }
    if (best)
        list_select(&page->rows, index_of((struct annotated *)page, best));
    note_selection(page);
}

static bool act(struct page *page, enum action action)
{
    struct annotated *annotated = (struct annotated *)page;
    if (action == ACTION_EARLIER || action == ACTION_LATER)
        go_to_sampled_line(page, action == ACTION_LATER);
    else if (action == ACTION_LEFT || action == ACTION_RIGHT)
        annotated->scroll =
            MAX(annotated->scroll + (action == ACTION_LEFT ? -SCROLL_COLUMNS : SCROLL_COLUMNS), 0);
    else
        return false;
    return true;
}

const struct page_class source_page = {
    .draw = draw,
    .answered = count_lines,
    .moved = note_selection,
    .act = act,
    .pick = pick,
    .matches = matches,
    .size = sizeof(struct annotated),
    .hints = (const struct hint[]){{ACTION_LATER, N_("sampled line")},
                                   {ACTION_ENTER, N_("stacks")},
                                   {ACTION_SEARCH, NULL},
                                   {ACTION_EDIT, NULL},
                                   {ACTION_INSTRUCTIONS, NULL},
                                   {ACTION_CALLERS, NULL},
                                   {ACTION_METRIC, NULL},
                                   {ACTION_COLUMNS, NULL},
                                   {0}},
};
