#include "ui/browser.h"

#include <time.h>

#include "base/i18n.h"
#include "ui/inspector.h"
#include "ui/page.h"
#include "ui/screen.h"

enum {
    FIRST_FITTING_LINES =
        20 /* a guess until a table has been drawn, so that few are folded and then unfolded */
};

bool browser_has_tab(const struct browser *browser, enum view_id view)
{
    return view_get(view)->digit && (!browser->options->diff || view_get(view)->lists_sites);
}

struct page *browser_show(struct browser *browser, enum view_id view)
{
    screen_close_views(browser->view.screen);
    browser->page = NULL;
    return page_open(browser, view, NULL);
}

bool browser_is_sampling(const struct browser *browser)
{
    return browser->status.phase == SESSION_SAMPLING || browser->status.phase == SESSION_SUSPENDED;
}

enum audience browser_audience(const struct browser *browser)
{
    return browser_is_sampling(browser) ? READER_OF_LIVE_SCREEN : READER_OF_SCREEN;
}

static void ask_for_findings(struct browser *browser)
{
    struct query query = *browser->scope;
    query.view = VIEW_FINDINGS;
    query.prefers_goroutines = !query.threads;
    query.subject = (struct selector){0};
    query.sort = query.filter = NULL;
    session_watch(browser->session, FINDINGS_SLOT, browser->options->diff ? NULL : &query);
}

void browser_ask(struct browser *browser)
{
    page_ask(browser->page);
    ask_for_findings(browser);
}

static bool receive_findings(struct browser *browser)
{
    struct table *table;
    struct error *error;
    if (!session_take(browser->session, FINDINGS_SLOT, &table, &error))
        return false;
    table_destroy(browser->findings);
    browser->findings = table;
    error_destroy(error); /* the page has the same */
    return true;
}

static void widen_sampling(struct browser *browser, enum action action)
{
    struct screen *screen = browser->view.screen;
    if (!browser->status.live || !browser_is_sampling(browser)) {
        screen_say(screen, STYLE_WARNING, _("no process is being sampled here"));
    } else if (action == ACTION_FOLLOW) {
        session_follow_waits(browser->session);
        screen_say(screen, STYLE_PLAIN, _("the processes that it waits for are sampled from now on"));
    } else {
        session_follow_children(browser->session);
        screen_say(screen, STYLE_PLAIN, _("its children are sampled from now on"));
    }
}

/* The first tab that is so many steps from `view`, or a multiple of that, and has the digit if one is given.
 */
static void show_tab_from(struct browser *browser, enum view_id view, unsigned step, char digit)
{
    for (unsigned tried = 0; tried < VIEW_COUNT; tried++) {
        view = (view + step) % VIEW_COUNT;
        if (browser_has_tab(browser, view) && (!digit || view_get(view)->digit == digit)) {
            browser_show(browser, view);
            return;
        }
    }
}

static void show_next_tab(struct browser *browser, bool forwards)
{
    const struct page *root = browser->page;
    while (root->below)
        root = root->below;
    show_tab_from(browser, root->query.view, forwards ? 1 : VIEW_COUNT - 1, 0);
}

void browser_press_digit(struct browser *browser, char digit)
{
    show_tab_from(browser, browser->page->below ? VIEW_COUNT - 1 : browser->page->query.view, 1, digit);
}

static void pause_process(struct browser *browser)
{
    const struct session_status *status = &browser->status;
    struct screen *screen = browser->view.screen;
    const struct row *row = page_row(browser->page);
    pid_t chosen = row && row->pid ? row->pid : status->deadlocked_pid ? status->deadlocked_pid : status->pid;
    if (!status->live || !status->pid)
        screen_say(screen, STYLE_WARNING, _("there is no running process here to pause"));
    else if (status->phase == SESSION_SUSPENDED)
        screen_say(screen, STYLE_WARNING, _("paths are being traced; Esc ends that"));
    else
        inspector_view_open(screen, browser->session, chosen, browser->options->pause_limit_ns);
}

static void save_to(struct browser *browser, const char *path)
{
    session_save(browser->session, path);
    screen_say(browser->view.screen, STYLE_PLAIN, _("writing %s"), path);
}

static void on_overwrite(struct view *view, bool yes)
{
    struct browser *browser = (struct browser *)view;
    if (yes)
        save_to(browser, browser->recording_path);
}

static void on_recording_path(struct view *view, enum prompt_event event, const char *path)
{
    struct browser *browser = (struct browser *)view;
    if (event != PROMPT_ACCEPTED || !*path)
        return;
    const char *home = getenv("HOME");
    free(browser->recording_path);
    /* `-` would be the terminal. */
    browser->recording_path = home && strncmp(path, "~/", 2) == 0 ? xasprintf("%s%s", home, path + 1)
                              : strcmp(path, "-") == 0            ? xstrdup("./-")
                                                                  : xstrdup(path);
    if (access(browser->recording_path, F_OK) == 0)
        view_confirm(view, on_overwrite, _("%s exists. Replace it?"), browser->recording_path);
    else
        save_to(browser, browser->recording_path);
}

static void ask_where_to_write(struct browser *browser)
{
    char name[sizeof "YYYYMMDD-HHMMSS.tprof"] = "";
    struct tm now;
    strftime(name, sizeof name, "%Y%m%d-%H%M%S.tprof", localtime_r(&(time_t){time(NULL)}, &now));
    view_prompt(&browser->view, _("Write a recording to:"), name, on_recording_path);
}

static void toggle_freeze(struct browser *browser)
{
    browser->frozen = !browser->frozen;
    session_freeze(browser->session, browser->frozen);
}

static bool act(struct view *view, enum action action)
{
    struct browser *browser = (struct browser *)view;
    if (action == ACTION_SUSPEND) {
        session_suspend(browser->session);
        return true;
    }
    if (screen_top(view->screen) != &browser->page->view)
        return false;
    switch (action) {
    case ACTION_NEXT_VIEW:
    case ACTION_PREVIOUS_VIEW:
        show_next_tab(browser, action == ACTION_NEXT_VIEW);
        return true;
    case ACTION_FINDINGS:
        if (!browser->options->diff && browser->page->query.view != VIEW_FINDINGS)
            page_open(browser, VIEW_FINDINGS, NULL);
        return true;
    case ACTION_FOLLOW:
    case ACTION_CHILDREN:
        widen_sampling(browser, action);
        return true;
    case ACTION_LIBRARIES:
        browser->hide_libraries = !browser->hide_libraries;
        page_ask(browser->page);
        return true;
    case ACTION_SOURCE_PANE:
        browser->hide_source = !browser->hide_source;
        return true;
    case ACTION_FREEZE:
        toggle_freeze(browser);
        return true;
    case ACTION_NOTES:
        header_open_notes(browser);
        return true;
    case ACTION_PAUSE:
        pause_process(browser);
        return true;
    case ACTION_WRITE:
        ask_where_to_write(browser);
        return true;
    default:
        return scope_act(browser, action);
    }
}

static bool looks_the_same(const struct session_status *a, const struct session_status *b)
{
    return a->phase == b->phase && a->pid == b->pid && a->reading_symbols == b->reading_symbols &&
           a->deadlocked_pid == b->deadlocked_pid && a->failure == b->failure &&
           a->message_serial == b->message_serial;
}

static void wake(struct view *view)
{
    struct browser *browser = (struct browser *)view;
    struct session_status before = browser->status, now = browser->status = session_status(browser->session);
    if (now.message_serial != before.message_serial && now.message)
        screen_say(view->screen, now.message_failed ? STYLE_ERROR : STYLE_STRONG, "%s", now.message);
    bool has_findings = receive_findings(browser);
    view->woke_in_vain = !page_receive(browser->page) && !has_findings && looks_the_same(&before, &now) &&
                         !browser->awaits_source && screen_top(view->screen) == &browser->page->view;
    browser->awaits_source = false;
}

static void resumed(struct view *view)
{
    session_resume(((struct browser *)view)->session);
}

static void destroy(struct view *view)
{
    struct browser *browser = (struct browser *)view;
    session_watch(browser->session, PAGE_SLOT, NULL);
    session_watch(browser->session, FINDINGS_SLOT, NULL);
    table_destroy(browser->findings);
    if (browser->frozen)
        session_freeze(browser->session, false);
    query_destroy(browser->scope);
    VEC_EACH (scope, &browser->earlier_scopes)
        query_destroy(*scope);
    VEC_FREE(&browser->earlier_scopes);
    remarks_deinit(&browser->remarks);
    free(browser->command);
    free(browser->recording_path);
    free(browser->traced_function);
    free(browser);
}

static struct error *choose_settings(struct browser *browser)
{
    for (enum view_id id = 0; id < VIEW_COUNT; id++)
        for (size_t i = 0; view_get(id)->shown[i] != COLUMN_NONE; i++)
            browser->settings[id].columns.ids[i] = view_get(id)->shown[i];

    const struct ui_options *options = browser->options;
    enum view_id first = options->diff ? VIEW_DIFF : options->query.view;
    struct view_settings *settings = &browser->settings[first];
    settings->reverse = options->query.reverse;
    if (options->query.sort)
        TRY(view_parse_column(first, options->query.sort, &settings->sort));
    return options->columns ? view_parse_columns(first, options->columns, &settings->columns) : NULL;
}

struct error *browser_open(struct screen *screen, struct session *session, const struct ui_options *options)
{
    static const struct view_class class = {.draw_frame = header_draw,
                                            .badge = header_draw_title,
                                            .act = act,
                                            .wake = wake,
                                            .resumed = resumed,
                                            .destroy = destroy};
    const struct query *first = &options->query;
    struct browser *browser = xcalloc(1, sizeof *browser);
    view_open(&browser->view, screen, &class, "");
    browser->view.fd = session_fd(session);
    browser->session = session;
    browser->options = options;
    browser->fitting_lines = FIRST_FITTING_LINES;
    browser->status = session_status(session);
    browser->scope = query_clone(first);
    browser->hide_libraries = first->hide_libraries;
    TRY(choose_settings(browser));

    /* A view of one function lies above the lines, so that Esc leads to the whole. */
    if (first->subject.kind == SELECT_ALL) {
        browser_show(browser, first->view);
    } else {
        browser_show(browser, VIEW_LINES);
        struct pick pick = {
            .samples = first->subject, .about = first->subject, .name = first->subject.pattern};
        page_open(browser, first->view, &pick);
    }
    if (first->filter || first->bottom_up) {
        browser->page->filter = first->filter ? xstrdup(first->filter) : NULL;
        browser->page->query.bottom_up = first->bottom_up;
        page_ask(browser->page);
    }
    ask_for_findings(browser);
    return NULL;
}
