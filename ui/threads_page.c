/* The threads with their strips, where the scope's threads and its range of time are chosen. */
#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "ui/column_chooser.h"
#include "ui/page.h"

enum {
    GUTTER_WIDTH = 2
};

struct threads {
    struct page page;
    int cursor; /* a cell of the strips */
    bool has_pids, has_hosts;
};

/* The columns that tell processes and machines apart appear with the first need for them. */
static void answered(struct page *page)
{
    struct threads *threads = (struct threads *)page;
    const struct row *rows = page->table->rows;
    page_follow_selection(page);
    for (size_t i = 1; i < page->table->row_count; i++) {
        if (!threads->has_pids && (threads->has_pids = rows[i].pid != rows[0].pid))
            column_list_add(&page_settings(page)->columns, COLUMN_PID);
        if (!threads->has_hosts && (threads->has_hosts = strcmp(rows[i].host, rows[0].host) != 0))
            column_list_add(&page_settings(page)->columns, COLUMN_HOST);
    }
}

/* When a cell begins. */
static double seconds_at(const struct page *page, int cell)
{
    const struct summary *summary = &page->table->summary;
    return summary->from_seconds + summary->seconds * cell / MAX(page->query.strip_width, 1);
}

static void draw_axis(struct threads *threads, struct rect line)
{
    const struct page *page = &threads->page;
    struct pen pen = pen_on(line, 0, GROUND_PLAIN);
    pen_skip(&pen, GUTTER_WIDTH + grid_offset_of(&page->grid, COLUMN_STRIP));
    struct pen axis = pen_split(&pen, (int)page->query.strip_width), cursor = axis;
    AUTO_FREE char *end = xasprintf(_("%.2f s"), seconds_at(page, (int)page->query.strip_width));
    AUTO_FREE char *here = xasprintf(_("%.2f s"), seconds_at(page, threads->cursor));
    int width = draw_width(here) + 1;
    if (threads->cursor + width + 1 + draw_width(end) < pen_room(&axis))
        pen_field(&axis, STYLE_DIM, pen_room(&axis), ALIGN_RIGHT, end);
    bool labels_left = threads->cursor + width >= pen_room(&cursor);
    pen_skip(&cursor, threads->cursor - (labels_left ? width : 0));
    const char *arrow = glyph(GLYPH_ASCENDING);
    pen_format(&cursor, STYLE_KEY, "%s %s", labels_left ? here : arrow, labels_left ? arrow : here);
}

static void draw_legend(struct rect line)
{
    struct pen pen = pen_on(line, 0, GROUND_PLAIN);
    pen_format(&pen, STYLE_KEY, " %s ", glyph(GLYPH_MARK));
    pen_text(&pen, STYLE_DIM, _("in scope"));
    for (size_t i = 0; i < STRIP_PART_COUNT; i++) {
        pen_format(&pen, strip_parts[i].style, "  %s ", glyph(strip_parts[i].glyph));
        pen_text(&pen, STYLE_DIM, _(strip_parts[i].label));
    }
}

static void draw(struct page *page, struct rect area)
{
    struct threads *threads = (struct threads *)page;
    draw_legend(rect_take_bottom(&area, 1));
    if (page->table->row_count)
        area.height = MIN(area.height, (int)page->table->row_count + 2);
    struct rect axis = rect_take_bottom(&area, 1);
    grid_draw(page, area);
    int width = MAX(grid_width_of(&page->grid, COLUMN_STRIP), 0);
    threads->cursor = MAX(MIN(threads->cursor, width - 1), 0);
    draw_axis(threads, axis);
    if (page->query.strip_width != (uint32_t)width) {
        page->query.strip_width = (uint32_t)width;
        page_ask(page);
    }
}

/* From the usual scope, the first thread that is chosen is the only one. */
static void toggle_thread(struct page *page)
{
    const struct row *chosen = page_row(page);
    struct query scope = *page->browser->scope;
    if (!chosen)
        return;
    bool is_listed =
        scope.threads && strcmp(scope.threads, "active") != 0 && strcmp(scope.threads, "all") != 0;
    VEC(char) list = {0};
    for (const struct row *row = page->table->rows; row < page->table->rows + page->table->row_count; row++) {
        if ((is_listed && row->in_scope) != (row == chosen)) {
            AUTO_FREE char *id = xasprintf("%s%d", list.count ? "," : "", row->tid);
            VEC_APPEND(&list, id, strlen(id));
        }
    }
    VEC_PUSH(&list, '\0');
    scope.threads = *list.items ? list.items : NULL;
    page_select(page, page->rows.selected);
    scope_change(page->browser, &scope);
    VEC_FREE(&list);
}

static void cut_range(struct threads *threads, bool is_start)
{
    struct page *page = &threads->page;
    struct query scope = *page->browser->scope;
    int cells = (int)page->query.strip_width;
    scope.from_ns = (uint64_t)llround(seconds_at(page, is_start ? threads->cursor : 0) * (double)NS_PER_S);
    if (!is_start)
        scope.to_ns = (uint64_t)llround(seconds_at(page, threads->cursor + 1) * (double)NS_PER_S);
    scope.last_ns = 0;
    threads->cursor = is_start ? 0 : cells - 1;
    scope_change(page->browser, &scope);
}

static bool act(struct page *page, enum action action)
{
    struct threads *threads = (struct threads *)page;
    if (action == ACTION_TOGGLE)
        toggle_thread(page);
    else if (action == ACTION_LEFT || action == ACTION_RIGHT)
        threads->cursor = MAX(threads->cursor + (action == ACTION_LEFT ? -1 : 1), 0);
    else if (action == ACTION_EARLIER || action == ACTION_LATER)
        cut_range(threads, action == ACTION_EARLIER);
    else
        return false;
    return true;
}

const struct page_class threads_page = {
    .draw = draw,
    .answered = answered,
    .act = act,
    .marks_scope = true,
    .size = sizeof(struct threads),
    .hints = (const struct hint[]){{ACTION_ENTER, N_("stacks")},
                                   {ACTION_TOGGLE, N_("choose")},
                                   {ACTION_LATER, N_("from, to")},
                                   {ACTION_TIME_RANGE, NULL},
                                   {ACTION_THREADS, NULL},
                                   {ACTION_UNDO, NULL},
                                   {ACTION_SORT_RIGHT, NULL},
                                   {ACTION_SEARCH, NULL},
                                   {ACTION_PAUSE, NULL},
                                   {0}},
};
