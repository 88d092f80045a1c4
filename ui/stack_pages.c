/* The pages that show whole stacks: those behind a row, the snapshots, and one single sample. */
#include <sys/param.h>

#include "base/i18n.h"
#include "ui/page.h"

enum {
    /* Rows with their frames are costly, so more are asked for only as the selection nears the last. */
    FIRST_STACKS = 100,
    MAX_STACKS = 6400,
    MIN_WIDTH_FOR_SIDE_BY_SIDE = 76,
    MIN_WIDTH_FOR_SNAPSHOT_LIST = 116, /* below it, the arguments need the room */
    MAX_LIST_WIDTH = 110,
    MIN_LISTED_ROWS = 4,
    STACKS_PERCENT = 54, /* of the width, for the list */
    SNAPSHOTS_PERCENT = 30,
};

static bool frames_have_keys(const struct page *page)
{
    return page->view.list == &page->frames.list;
}

static void show_frames(struct page *page)
{
    page->frames.chosen &= frames_have_keys(page);
    frames_show(&page->frames, page_row(page), &page->origin);
}

static void list_answered(struct page *page)
{
    page_follow_selection(page);
    show_frames(page);
}

static void list_moved(struct page *page)
{
    if (frames_have_keys(page))
        page_select(page, page->rows.selected);
    else
        show_frames(page);
}

static bool pick_frame(struct page *page, struct pick *pick)
{
    const struct row_frame *frame = frames_selected(&page->frames);
    if (frame)
        *pick = (struct pick){.samples = frame->line, .about = frame->line, .place = frame->place};
    return frame != NULL;
}

/* The row's samples, at the place whose source shows. */
static bool pick_stack(struct page *page, struct pick *pick)
{
    if (!pick_frame(page, pick))
        return false;
    if (!frames_have_keys(page))
        pick->samples = page_row(page)->selector;
    return true;
}

static const struct place *selected_place(const struct page *page)
{
    const struct row_frame *frame = frames_selected(&page->frames);
    return frame ? &frame->place : NULL;
}

static void draw_frames_and_source(struct page *page, struct rect area, struct rect source)
{
    frames_draw(&page->frames, area, frames_have_keys(page), page->search);
    page_draw_source(page, source, selected_place(page));
}

static void draw_list_and_frames(struct page *page, struct rect area, int list_percent, const char *title)
{
    struct rect source = page_take_source_area(page, &area, 0, selected_place(page)), list;
    if (area.width >= MIN_WIDTH_FOR_SIDE_BY_SIDE) {
        list = rect_take_left(&area, MIN(area.width * list_percent / 100, MAX_LIST_WIDTH));
        draw_divider(&area);
    } else {
        list = rect_take_top(&area, MAX(area.height / 3, MIN_LISTED_ROWS));
    }
    grid_draw(page, list);
    struct pen heading = pen_on(rect_take_top(&area, 1), 0, GROUND_HEADING);
    pen_skip(&heading, 2);
    pen_field(&heading, frames_have_keys(page) ? STYLE_TITLE : STYLE_PLAIN, pen_room(&heading), ALIGN_LEFT,
              title);
    draw_frames_and_source(page, area, source);
}

static void draw_moment(const struct row *row, struct pen *pen)
{
    AUTO_FREE char *time = column_format(COLUMN_TIME, row);
    pen_skip(pen, 2);
    pen_format(pen, STYLE_STRONG, _("at %s s"), time);
    pen_skip(pen, 2);
    pen_format(pen, STYLE_PLAIN, _("thread %d (%s)"), row->tid, row->name ? row->name : "");
    pen_skip(pen, 2);
    pen_text(pen, style_of_state(row->state, row->wait_kind), _(thread_state_name(row->state)));
    if (row->syscall && *row->syscall)
        pen_format(pen, STYLE_PLAIN, " %s %s", row->syscall, row->object ? row->object : "");
    pen_skip(pen, 2);
    if (row->samples > 1 && row->state != STATE_RUNNING)
        pen_format(pen, STYLE_DIM, _("the same for %.3f s"), row->seconds);
}

static void draw_sample(struct page *page, struct rect area)
{
    if (page_draw_emptiness(page, area))
        return;
    struct pen heading = pen_on(rect_take_top(&area, 1), 0, GROUND_HEADING);
    draw_moment(page_row(page), &heading);
    int spare = area.height - (int)page->frames.list.count - 2;
    struct rect source = page_take_source_area(page, &area, spare, selected_place(page));
    draw_frames_and_source(page, area, source);
}

static bool act_on_frames(struct page *page, enum action action)
{
    if (action == ACTION_ENTER)
        return page_act(page, ACTION_LINE_ROW);
    if (action != ACTION_TOGGLE)
        return false;
    frames_moved(&page->frames);
    page->frames.expanded = !page->frames.expanded;
    show_frames(page);
    return true;
}

static bool change_pane(struct page *page, enum action action)
{
    if (action == ACTION_RIGHT && page_row(page)) {
        page_select(page, page->rows.selected);
        page->view.list = &page->frames.list;
        return true;
    }
    if (frames_have_keys(page) && (action == ACTION_LEFT || action == ACTION_BACK)) {
        page->view.list = &page->rows;
        return true;
    }
    return frames_have_keys(page) && act_on_frames(page, action);
}

static void prepare_stacks(struct page *page, struct query *query)
{
    query->top = page->query.top = MAX(page->query.top, FIRST_STACKS);
}

/* A list of one group tells nothing, so that group is split unasked. */
static void stacks_answered(struct page *page)
{
    const struct row *row = page->table->rows;
    list_answered(page);
    if (page->table->all_rows == 1 && row->holds && !row->open && !page->has_toggled && !page->filter)
        page_toggle(page, &row->selector);
}

static void stacks_moved(struct page *page)
{
    list_moved(page);
    const struct table *table = page->table;
    if (table->all_rows <= table->row_count || page->rows.selected + FIRST_STACKS / 2 < table->row_count)
        return;
    if (page->query.top < MAX_STACKS) {
        page->query.top *= 2;
        page_ask(page);
    } else if (page->rows.selected + 1 == table->row_count) {
        screen_say(page->view.screen, STYLE_PLAIN, _("these are the first %zu of %zu; \\ filters them"),
                   table->row_count, table->all_rows);
    }
}

static void draw_stacks(struct page *page, struct rect area)
{
    const struct row *row = page_row(page);
    bool is_group = row && (row->holds || row->open);
    draw_list_and_frames(page, area, STACKS_PERCENT,
                         is_group ? _("Frames of the group's heaviest stack") : _("Frames"));
}

static bool act_on_stacks(struct page *page, enum action action)
{
    struct pick pick;
    if (change_pane(page, action))
        return true;
    if ((action != ACTION_ENTER && action != ACTION_EARLIER && action != ACTION_LATER) ||
        !pick_frame(page, &pick))
        return false;
    page_select(page, page->rows.selected);
    pick.samples = page_row(page)->selector;
    page_open(page->browser, VIEW_SAMPLES, &pick);
    return true;
}

const struct page_class stacks_page = {
    .draw = draw_stacks,
    .prepare = prepare_stacks,
    .answered = stacks_answered,
    .moved = stacks_moved,
    .act = act_on_stacks,
    .pick = pick_stack,
    .hints = (const struct hint[]){{ACTION_ENTER, N_("sample")},
                                   {ACTION_TOGGLE, N_("split")},
                                   {ACTION_RIGHT, N_("frames")},
                                   {ACTION_SEARCH, NULL},
                                   {ACTION_LINE_ROW, NULL},
                                   {ACTION_FOCUS, NULL},
                                   {ACTION_WITHOUT, NULL},
                                   {ACTION_SOURCE, NULL},
                                   {ACTION_EDIT, NULL},
                                   {ACTION_FREEZE, NULL},
                                   {0}},
};

static void draw_snapshots(struct page *page, struct rect area)
{
    AUTO_FREE char *title = xasprintf(_("Snapshot %zu of %zu; %s marks what most have in common"),
                                      page->rows.selected + 1, page->table->row_count, glyph(GLYPH_MARK));
    if (area.width >= MIN_WIDTH_FOR_SNAPSHOT_LIST || !page_row(page)) {
        draw_list_and_frames(page, area, SNAPSHOTS_PERCENT, page_row(page) ? title : "");
        return;
    }
    draw_rule(&area, !frames_have_keys(page), "%s", title);
    draw_sample(page, area);
}

static bool act_on_snapshots(struct page *page, enum action action)
{
    if (action == ACTION_DRAW_AGAIN) {
        page->query.seed++;
        page->anchored = false;
        page_ask(page);
    } else if (action == ACTION_EARLIER || action == ACTION_LATER) {
        list_act(&page->rows, action == ACTION_EARLIER ? ACTION_UP : ACTION_DOWN);
        page_select(page, page->rows.selected);
        page->frames.chosen = false;
        show_frames(page);
    } else {
        return change_pane(page, action);
    }
    return true;
}

const struct page_class snapshots_page = {
    .draw = draw_snapshots,
    .answered = list_answered,
    .moved = list_moved,
    .act = act_on_snapshots,
    .holds_still = true,
    .pick = pick_stack,
    .hints = (const struct hint[]){{ACTION_LATER, N_("snapshot")},
                                   {ACTION_RIGHT, N_("frames")},
                                   {ACTION_DRAW_AGAIN, NULL},
                                   {ACTION_ENTER, N_("stacks")},
                                   {ACTION_SEARCH, NULL},
                                   {ACTION_SOURCE, NULL},
                                   {ACTION_EDIT, NULL},
                                   {ACTION_FREEZE, NULL},
                                   {0}},
};

static void prepare_sample(struct page *page, struct query *query)
{
    page->view.list = &page->frames.list;
    query->top = 1;
    query->with_frames = true;
    query->filter = NULL;
}

static void sample_answered(struct page *page)
{
    size_t count = page->table->all_rows;
    list_set_count(&page->rows, page->table->row_count);
    show_frames(page);
    view_set_title(&page->view, _("sample %zu of %zu"), MIN(page->query.skip + 1, count), count);
    if (count && page->query.skip >= count) {
        page->query.skip = count - 1;
        page_ask(page);
    }
}

static bool act_on_sample(struct page *page, enum action action)
{
    bool is_later = action == ACTION_LATER || action == ACTION_RIGHT;
    if (!is_later && action != ACTION_EARLIER && action != ACTION_LEFT)
        return act_on_frames(page, action) || action == ACTION_FILTER;
    if (is_later ? page->query.skip + 1 >= page->table->all_rows : page->query.skip == 0) {
        screen_say(page->view.screen, STYLE_PLAIN,
                   is_later ? _("this is the latest sample") : _("this is the earliest sample"));
        return true;
    }
    page->query.skip = is_later ? page->query.skip + 1 : page->query.skip - 1;
    page_ask(page);
    return true;
}

static bool frame_matches(struct page *page, size_t index, const char *text)
{
    const struct row_frame *frame = frames_at(&page->frames, index);
    return frame && place_matches(&frame->place, text);
}

const struct page_class sample_page = {
    .lists_frames = true,
    .draw = draw_sample,
    .prepare = prepare_sample,
    .answered = sample_answered,
    .act = act_on_sample,
    .pick = pick_frame,
    .matches = frame_matches,
    .hints = (const struct hint[]){{ACTION_LATER, N_("sample")},
                                   {ACTION_ENTER, N_("line's row")},
                                   {ACTION_TOGGLE, N_("recursion")},
                                   {ACTION_SOURCE, NULL},
                                   {ACTION_EDIT, NULL},
                                   {ACTION_CALLERS, NULL},
                                   {ACTION_INSTRUCTIONS, NULL},
                                   {0}},
};
