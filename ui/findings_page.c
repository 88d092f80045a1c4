/* The findings, each with its steps, above the source of the selected step. */
#include "base/i18n.h"
#include "formats/findings/words.h"
#include "ui/mouse.h"
#include "ui/page.h"

enum {
    MARGIN = 2,
    STEP_INDENT = 2,
};

/* A deadlock is announced before its first step, and all else is concluded after its last. */
static char *words_of(const struct page *page, const struct row *row)
{
    const struct finding *finding = row->finding;
    bool opens = finding->kind == FINDING_DEADLOCK;
    AUTO_FREE char *step = finding_step_words(finding, row->depth);
    AUTO_FREE char *closing = finding_closing_words(finding, browser_audience(page->browser));
    if (row->depth != (opens ? 0 : finding->step_count - 1))
        return xstrdup(step);
    return concat(opens ? closing : step, " ", opens ? step : closing, NULL);
}

static int indent_of(const struct row *row)
{
    return MARGIN + (row->depth ? STEP_INDENT : 0);
}

/* With the blank line before a finding. */
static int height_of(const struct page *page, size_t index, int width)
{
    const struct row *row = &page->table->rows[index];
    AUTO_FREE char *words = words_of(page, row);
    return draw_paragraph_height(width - indent_of(row) - 1, words) + (index && !row->depth);
}

static void on_click(struct view *view, size_t index)
{
    struct page *page = (struct page *)view;
    if (index == page->rows.selected)
        page_act(page, ACTION_ENTER);
    else
        page_select(page, index);
}

static void draw_step(struct page *page, size_t index, struct rect *area)
{
    const struct row *row = &page->table->rows[index];
    bool is_selected = index == page->rows.selected;
    AUTO_FREE char *words = words_of(page, row);
    struct rect block = rect_take_top(area, height_of(page, index, area->width));
    rect_take_top(&block, index && !row->depth);
    for (int line = 0; line < block.height; line++) {
        struct pen pen = pen_on(block, line, GROUND_PLAIN);
        pen_text(&pen, STYLE_KEY, is_selected ? glyph(line ? GLYPH_VERTICAL : GLYPH_POINTER) : " ");
        pen_skip(&pen, pen_room(&pen));
        mouse_on_click(&pen, block.x, on_click, index);
    }
    rect_take_left(&block, indent_of(row));
    block.width--;
    draw_paragraph(&block, is_selected ? STYLE_STRONG : STYLE_PLAIN, words);
}

static void draw(struct page *page, struct rect area)
{
    if (page_draw_emptiness(page, area))
        return;
    const struct row *row = page_row(page);
    struct rect source = page_take_source_area(page, &area, 0, &row->place);
    size_t first = page->rows.selected;
    for (int used = height_of(page, first, area.width);
         first && (used += height_of(page, first - 1, area.width)) <= area.height;)
        first--;
    page->rows.height = MOST_STEPS;
    for (size_t i = first; i < page->table->row_count && area.height > 0; i++)
        draw_step(page, i, &area);
    page_draw_source(page, source, &row->place);
}

static void prepare(struct page *page, struct query *query)
{
    page->shows_any_thread = true;
    query->filter = NULL;
}

/* Several steps may be about the same samples, so the selection keeps its place. */
static void answered(struct page *page)
{
    list_set_count(&page->rows, page->table->row_count);
}

/* The stacks behind growth are those of memory, and all others those of time. */
static bool act(struct page *page, enum action action)
{
    const struct row *row = page_row(page);
    if (row && (row->finding->kind == FINDING_MEMORY) != (page->browser->scope->metric == METRIC_MEMORY) &&
        (action == ACTION_ENTER || action == ACTION_LINE_ROW || action == ACTION_SOURCE))
        scope_act(page->browser, ACTION_MEMORY);
    return action == ACTION_FILTER || action == ACTION_TOGGLE;
}

const struct page_class findings_page = {
    .draw = draw,
    .prepare = prepare,
    .answered = answered,
    .act = act,
    .hints = (const struct hint[]){{ACTION_ENTER, N_("stacks")},
                                   {ACTION_LINE_ROW, NULL},
                                   {ACTION_SOURCE, NULL},
                                   {ACTION_FOLLOW, NULL},
                                   {ACTION_CHILDREN, NULL},
                                   {ACTION_FOCUS, NULL},
                                   {ACTION_EDIT, NULL},
                                   {ACTION_PAUSE, NULL},
                                   {0}},
};
