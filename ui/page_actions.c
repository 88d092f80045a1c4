/* What the keys do on every page: drill in, sort, filter, unfold, and those "of this row". */
#include "base/clock.h"
#include "base/i18n.h"
#include "ui/column_chooser.h"
#include "ui/page.h"

enum {
    PATH_TRACE_SECONDS = 2
};

static void refuse(struct page *page, const char *reason)
{
    screen_say(page->view.screen, STYLE_WARNING, "%s", reason);
}

static bool has_running_process(const struct browser *browser)
{
    return browser->status.live && browser->status.pid && browser->status.phase == SESSION_SAMPLING;
}

void page_count_calls(struct page *page, const char *pattern)
{
    struct browser *browser = page->browser;
    if (!has_running_process(browser)) {
        refuse(page, _("calls can be counted only while a process is being sampled"));
        return;
    }
    session_count_calls(browser->session, pattern);
    if (page->query.view != VIEW_CALLS)
        page_open(browser, VIEW_CALLS, NULL);
}

static void on_trace_answer(struct view *view, bool yes)
{
    struct page *page = (struct page *)view;
    struct browser *browser = page->browser;
    if (yes)
        session_trace_paths(browser->session, browser->traced_function, PATH_TRACE_SECONDS * NS_PER_S);
    else
        view_close(view);
    browser->status.phase = yes ? SESSION_SUSPENDED : browser->status.phase;
}

void page_offer_to_trace(struct page *page, const char *function)
{
    struct browser *browser = page->browser;
    if (!has_running_process(browser))
        return;
    free(browser->traced_function);
    browser->traced_function = xstrdup(function);
    view_confirm(&page->view, on_trace_answer, _("%s Trace %s for %d s?"), _(SESSION_PATHS_WARNING), function,
                 PATH_TRACE_SECONDS);
}

static void go_to_row(struct page *page, const struct pick *pick)
{
    struct selector about = pick->about;
    struct browser *browser = page->browser;
    browser->hide_libraries &= pick->place.own;
    search_seek(page_open(browser, about.kind == SELECT_FUNCTION ? VIEW_FUNCTIONS : VIEW_LINES, NULL),
                &about);
}

static void act_on_place(struct page *page, enum action action, const struct pick *pick)
{
    struct browser *browser = page->browser;
    if (pick->about.kind == SELECT_ALL)
        refuse(page, _("this row is no line or function"));
    else if (action == ACTION_LINE_ROW)
        go_to_row(page, pick);
    else if (action == ACTION_CALLERS)
        page_open(browser, VIEW_CALLERS, pick);
    else if (action == ACTION_SOURCE && !*pick->place.file)
        refuse(page, _("this row has no line numbers; a shows its instructions"));
    else if (action == ACTION_SOURCE)
        page_open(browser, VIEW_SOURCE, pick);
    else if (action == ACTION_INSTRUCTIONS)
        page_open(browser, VIEW_INSTRUCTIONS, pick);
    else if (action == ACTION_COUNT_CALLS)
        page_count_calls(page, pick->place.function);
    else
        page_offer_to_trace(page_open(browser, VIEW_PATHS, pick), pick->place.function);
}

static void act_on_pick(struct page *page, enum action action)
{
    struct pick pick;
    if (!page_pick(page, &pick))
        return;
    if (action == ACTION_EDIT) {
        struct source_spot spot = page_source_spot(page, &pick.place);
        source_pane_edit(page->view.screen, &spot);
    } else if (page->browser->options->diff) {
        refuse(page, _("a comparison has only lines and functions; `tprof open` shows more of either side"));
    } else if (action != ACTION_ENTER && action != ACTION_STACKS) {
        act_on_place(page, action, &pick);
    } else if (pick.samples.kind == SELECT_ALL) {
        refuse(page, _("no sample is behind this row"));
    } else {
        page_open(page->browser, VIEW_STACKS, &pick);
    }
}

static void set_filter(struct page *page, const char *text)
{
    free(page->filter);
    page->filter = *text ? xstrdup(text) : NULL;
    page_ask(page);
}

static void on_filter(struct view *view, enum prompt_event event, const char *text)
{
    if (event != PROMPT_ACCEPTED)
        set_filter((struct page *)view, event == PROMPT_CHANGED ? text : "");
}

static void select_parent(struct page *page, const struct row *row)
{
    size_t index = page->rows.selected;
    while (index > 0 && row->depth > 0 && page->table->rows[index].depth >= row->depth)
        index--;
    page_select(page, index);
}

static void open_or_close(struct page *page, enum action action)
{
    const struct row *row = page_row(page);
    if (!row)
        return;
    bool opens = row->holds > 0 || row->open;
    page_select(page, page->rows.selected);
    if (opens && (action == ACTION_TOGGLE || row->open == (action == ACTION_LEFT))) {
        page_toggle(page, &row->selector);
    } else if (action == ACTION_RIGHT) {
        page_select(page, page->rows.selected + opens);
    } else if (row->depth > 0) {
        select_parent(page, row);
        if (action == ACTION_TOGGLE)
            page_toggle(page, &page->selected);
    }
}

/* Esc first takes away what hides or marks rows. */
static bool go_back(struct page *page)
{
    if (page->filter) {
        set_filter(page, "");
        return true;
    }
    if (!page->below) {
        free(page->search);
        page->search = NULL;
    }
    return false;
}

bool page_act(struct page *page, enum action action)
{
    switch (action) {
    case ACTION_ENTER:
    case ACTION_STACKS:
    case ACTION_EDIT:
    case ACTION_LINE_ROW:
    case ACTION_CALLERS:
    case ACTION_SOURCE:
    case ACTION_INSTRUCTIONS:
    case ACTION_COUNT_CALLS:
    case ACTION_PATHS:
        /* The row that the user acts on is the one to come back to. */
        page_select(page, page->rows.selected);
        act_on_pick(page, action);
        return true;
    case ACTION_TOGGLE:
    case ACTION_LEFT:
    case ACTION_RIGHT:
        open_or_close(page, action);
        return true;
    case ACTION_FILTER:
        view_prompt(&page->view, _("Filter:"), page->filter ? page->filter : "", on_filter);
        return true;
    case ACTION_COLUMNS:
        if (page->grid.count)
            column_chooser_open(page->view.screen, page_view(page), &page_settings(page)->columns);
        return true;
    case ACTION_BACK:
        return go_back(page);
    default:
        return grid_act(page, action) || search_act(page, action);
    }
}
