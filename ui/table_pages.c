/* The pages that are a table above the selected line's source. */
#include <sys/param.h>

#include "base/i18n.h"
#include "ui/page.h"

enum {
    MAX_TREE_ROWS = 50000
};

static void draw_table(struct page *page, struct rect area)
{
    const struct row *row = page_row(page);
    /* What is folded does not depend on whether the selected row has a source. */
    int usual_height = page_source_height(page, area.height);
    struct rect source = page_take_source_area(
        page, &area, 0, row && view_has_column(page->query.view, COLUMN_LINE) ? &row->place : NULL);
    grid_draw(page, area);
    page_draw_source(page, source, row ? &row->place : NULL);

    size_t fitting = (size_t)MAX(page->rows.height + source.height - usual_height, 1);
    if (page->info->folds && page->browser->fitting_lines != fitting) {
        page->browser->fitting_lines = fitting;
        page->grid_is_stale = true;
        page_ask(page);
    }
}

const struct page_class table_page = {
    .draw = draw_table,
    .hints = (const struct hint[]){{ACTION_ENTER, N_("stacks")},
                                   {ACTION_FINDINGS, NULL},
                                   {ACTION_SEARCH, NULL},
                                   {ACTION_SORT_RIGHT, NULL},
                                   {ACTION_TOGGLE, NULL},
                                   {ACTION_PAUSE, NULL},
                                   USUAL_HINTS,
                                   {ACTION_FILTER, NULL},
                                   {ACTION_INSTRUCTIONS, NULL},
                                   {ACTION_COLUMNS, NULL},
                                   {ACTION_RESET, NULL},
                                   {ACTION_EDIT, NULL},
                                   {ACTION_WRITE, NULL},
                                   {0}},
};

const struct page_class stalls_page = {
    .draw = draw_table,
    .hints = (const struct hint[]){{ACTION_ENTER, N_("its samples")},
                                   {ACTION_SORT_RIGHT, NULL},
                                   {ACTION_LINE_ROW, NULL},
                                   {ACTION_SOURCE, NULL},
                                   {ACTION_SEARCH, NULL},
                                   {ACTION_EDIT, NULL},
                                   {0}},
};

/* The greatest change to a line of the program's own, if one is in sight. */
static size_t first_own_row(const struct page *page)
{
    for (size_t i = 0; i < page->table->row_count && i < page->browser->fitting_lines; i++)
        if (page->table->rows[i].place.own)
            return i;
    return 0;
}

const struct page_class diff_page = {
    .draw = draw_table,
    .first_choice = first_own_row,
    .hints = (const struct hint[]){{ACTION_NEXT_VIEW, NULL},
                                   {ACTION_TOGGLE, NULL},
                                   {ACTION_SEARCH, NULL},
                                   {ACTION_SORT_RIGHT, NULL},
                                   {ACTION_FILTER, NULL},
                                   {ACTION_METRIC, NULL},
                                   {ACTION_LIBRARIES, NULL},
                                   {ACTION_COLUMNS, NULL},
                                   {ACTION_EDIT, NULL},
                                   {0}},
};

static void prepare_tree(struct page *page, struct query *query)
{
    query->top = page->searching_closed ? MAX_TREE_ROWS : 0;
}

bool page_turn_over(struct page *page, enum action action)
{
    if (action != ACTION_BOTTOM_UP)
        return false;
    page->query.bottom_up = !page->query.bottom_up;
    page->anchored = false;
    page->toggled.count = 0;
    page->grid_is_stale = true;
    screen_say(page->view.screen, STYLE_PLAIN,
               page->query.bottom_up ? _("bottom-up: from the innermost frames to their callers")
                                     : _("top-down: from the root to its callees"));
    page_ask(page);
    return true;
}

const struct page_class tree_page = {
    .draw = draw_table,
    .prepare = prepare_tree,
    .act = page_turn_over,
    .hints = (const struct hint[]){{ACTION_ENTER, N_("stacks")},
                                   {ACTION_TOGGLE, NULL},
                                   {ACTION_BOTTOM_UP, NULL},
                                   {ACTION_SEARCH, NULL},
                                   USUAL_HINTS,
                                   {0}},
};

static bool is_subject(const struct row *row)
{
    return row->role && strcmp(row->role, "self") == 0;
}

static void callers_answered(struct page *page)
{
    page_follow_selection(page);
    for (size_t i = 0; !page->anchored && i < page->table->row_count; i++)
        if (is_subject(&page->table->rows[i]))
            page_select(page, i);
}

static bool walk_graph(struct page *page, enum action action)
{
    const struct row *row = page_row(page);
    return action == ACTION_ENTER && row && !is_subject(row) && page_act(page, ACTION_CALLERS);
}

const struct page_class callers_page = {
    .draw = draw_table,
    .answered = callers_answered,
    .act = walk_graph,
    .hints = (const struct hint[]){{ACTION_ENTER, N_("walk")},
                                   {ACTION_STACKS, NULL},
                                   {ACTION_SOURCE, NULL},
                                   {ACTION_LINE_ROW, NULL},
                                   {ACTION_SEARCH, NULL},
                                   {ACTION_FOCUS, NULL},
                                   {ACTION_WITHOUT, NULL},
                                   {ACTION_COUNT_CALLS, NULL},
                                   {ACTION_METRIC, NULL},
                                   {0}},
};

/* It opens on the heaviest instruction of the line that it was opened from, or else of all. */
static void instructions_answered(struct page *page)
{
    page_follow_selection(page);
    const struct row *rows = page->table->rows;
    size_t best = 0;
    for (size_t i = 1; i < page->table->row_count; i++) {
        int nearer =
            selector_equal(&rows[i].about, &page->origin) - selector_equal(&rows[best].about, &page->origin);
        if (nearer > 0 || (nearer == 0 && rows[i].percent > rows[best].percent))
            best = i;
    }
    if (!page->anchored) {
        page_select(page, best);
    }
}

const struct page_class instructions_page = {
    .draw = draw_table,
    .answered = instructions_answered,
    .hints = (const struct hint[]){{ACTION_ENTER, N_("stacks")},
                                   {ACTION_SEARCH, NULL},
                                   {ACTION_SORT_RIGHT, NULL},
                                   {ACTION_SOURCE, NULL},
                                   {ACTION_CALLERS, NULL},
                                   {ACTION_METRIC, NULL},
                                   {ACTION_EDIT, NULL},
                                   {0}},
};

static void on_pattern(struct view *view, enum prompt_event event, const char *pattern)
{
    if (event == PROMPT_ACCEPTED && *pattern)
        page_count_calls((struct page *)view, pattern);
}

static bool ask_what_to_count(struct page *page, enum action action)
{
    if (action == ACTION_COUNT_CALLS)
        view_prompt(&page->view, _("Count the calls of (a function, or a pattern):"), "", on_pattern);
    return action == ACTION_COUNT_CALLS;
}

static void draw_calls(struct page *page, struct rect area)
{
    const struct row *row = page_row(page);
    const char *note = row && row->note ? row->note : "";
    struct rect below = rect_take_bottom(&area, draw_paragraph_height(area.width, note));
    grid_draw(page, area);
    draw_paragraph(&below, STYLE_WARNING, note);
}

const struct page_class calls_page = {
    .draw = draw_calls,
    .act = ask_what_to_count,
    .hints = (const struct hint[]){{ACTION_COUNT_CALLS, N_("count another")},
                                   {ACTION_ENTER, N_("stacks")},
                                   {ACTION_CALLERS, NULL},
                                   {ACTION_SORT_RIGHT, NULL},
                                   {ACTION_SEARCH, NULL},
                                   {0}},
};

static void draw_paths(struct page *page, struct rect area)
{
    const struct row *row = page_row(page);
    struct rect source =
        rect_take_bottom(&area, row ? MAX(area.height - (int)page->rows.count - 2, area.height / 2) : 0);
    grid_draw(page, area);
    if (!row || !row->line_count)
        return;
    struct source_spot spot = page_source_spot(page, *row->place.file ? &row->place : &page->table->subject);
    spot.path = row->lines;
    spot.path_length = row->line_count;
    spot.line = (row->lines[0] + row->lines[row->line_count - 1]) / 2;
    source_pane_draw(source, &spot);
}

static bool act_on_paths(struct page *page, enum action action)
{
    bool is_tracing = page->browser->status.phase == SESSION_SUSPENDED;
    if (action == ACTION_BACK && is_tracing)
        session_cancel_paths(page->browser->session);
    else if (action == ACTION_PATHS)
        page_offer_to_trace(page, page->table->subject.function);
    else
        return false;
    return true;
}

static bool pick_subject(struct page *page, struct pick *pick)
{
    *pick = (struct pick){
        .samples = page->query.subject, .about = page->query.subject, .place = page->table->subject};
    return true;
}

const struct page_class paths_page = {
    .draw = draw_paths,
    .act = act_on_paths,
    .pick = pick_subject,
    .hints = (const struct hint[]){{ACTION_PATHS, N_("trace more")},
                                   {ACTION_ENTER, N_("stacks")},
                                   {ACTION_SOURCE, NULL},
                                   {ACTION_EDIT, NULL},
                                   {0}},
};
