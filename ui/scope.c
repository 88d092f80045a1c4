/* The keys that choose which samples count, on every page. */
#include <math.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "ui/page.h"

#define MAX_RANGE_SECONDS 1e9

void scope_change(struct browser *browser, const struct query *scope)
{
    VEC_PUSH(&browser->earlier_scopes, browser->scope);
    browser->scope = query_clone(scope);
    browser->scope_is_untried = true;
    browser_ask(browser);
}

bool scope_undo(struct browser *browser)
{
    if (!browser->earlier_scopes.count)
        return false;
    enum metric metric = browser->scope->metric;
    query_destroy(browser->scope);
    browser->scope = browser->earlier_scopes.items[--browser->earlier_scopes.count];
    browser->scope->metric = metric;
    browser->scope_is_untried = false;
    browser_ask(browser);
    return true;
}

static void narrow(struct browser *browser, bool without)
{
    struct pick pick;
    if (browser->options->diff || !page_pick(browser->page, &pick) || pick.samples.kind == SELECT_ALL)
        return;
    struct query scope = *browser->scope;
    VEC(struct narrowing) narrowings = {0};
    VEC_APPEND(&narrowings, scope.narrowings, scope.narrowing_count);
    AUTO_FREE char *name = pick_name(&pick);
    VEC_PUSH(&narrowings, (struct narrowing){pick.samples, without, name});
    scope.narrowings = narrowings.items;
    scope.narrowing_count = narrowings.count;
    screen_say(browser->view.screen, STYLE_PLAIN,
               without ? _("supposing %s gone; u undoes it") : _("only the samples through %s; u undoes it"),
               name);
    browser->page->anchored &= !without;
    scope_change(browser, &scope);
    VEC_FREE(&narrowings);
}

/* While samples come, the earlier ones are left out too. */
static void reset(struct browser *browser)
{
    struct query scope = *browser->scope;
    scope.narrowing_count = 0;
    scope.from_ns = scope.to_ns = scope.last_ns = 0;
    if (browser_is_sampling(browser)) {
        browser->frozen = false;
        session_freeze(browser->session, false);
        scope.first_epoch = session_begin_epoch(browser->session);
    }
    screen_say(browser->view.screen, STYLE_PLAIN, _("starting afresh; u undoes it"));
    browser->page->anchored = false;
    scope_change(browser, &scope);
}

static void on_threads(struct view *view, enum prompt_event event, const char *text)
{
    struct browser *browser = (struct browser *)view;
    struct query scope = *browser->scope;
    scope.threads = *text ? text : NULL;
    if (event == PROMPT_ACCEPTED)
        scope_change(browser, &scope);
}

/* Reads seconds, with or without the s, and moves past them and any blanks. */
static bool read_time(const char **text, uint64_t *time_ns)
{
    char *end;
    double seconds = strtod(*text, &end);
    if (end == *text || !(seconds >= 0 && seconds < MAX_RANGE_SECONDS))
        return false;
    *time_ns = (uint64_t)llround(seconds * (double)NS_PER_S);
    *text = end + strspn(end, "s ");
    return true;
}

static bool read_range(const char *text, struct query *scope)
{
    scope->from_ns = scope->to_ns = scope->last_ns = 0;
    if (!strchr(text, '-'))
        return !*text || (read_time(&text, &scope->last_ns) && !*text && scope->last_ns);
    if ((*text != '-' && !read_time(&text, &scope->from_ns)) || *text++ != '-')
        return false;
    return !*text || (read_time(&text, &scope->to_ns) && !*text && scope->to_ns > scope->from_ns);
}

static void on_range(struct view *view, enum prompt_event event, const char *text)
{
    struct browser *browser = (struct browser *)view;
    struct query scope = *browser->scope;
    if (event != PROMPT_ACCEPTED)
        return;
    if (read_range(text, &scope))
        scope_change(browser, &scope);
    else
        screen_say(view->screen, STYLE_ERROR,
                   _("'%s' is no range of time; write 10 for the last 10 s, or 2-5"), text);
}

static void choose_metric(struct browser *browser, enum metric metric)
{
    if (metric == METRIC_MEMORY && !browser->summary.has_memory && !browser_is_sampling(browser)) {
        screen_say(browser->view.screen, STYLE_ERROR, "%s",
                   _("this profile has no samples of memory; record it with --metric memory"));
        return;
    }
    if (metric == METRIC_MEMORY)
        session_take_memory(browser->session);
    browser->scope->metric = metric;
    screen_say(browser->view.screen, STYLE_PLAIN, "%s: %s", metric_name(metric), _(metric_help(metric)));
    browser_ask(browser);
}

bool scope_act(struct browser *browser, enum action action)
{
    struct query scope = *browser->scope;
    switch (action) {
    case ACTION_METRIC: /* which leaves out memory, since watching that has a cost */
        choose_metric(browser, scope.metric + 1 < METRIC_MEMORY ? scope.metric + 1 : METRIC_WALL);
        return true;
    case ACTION_MEMORY:
        choose_metric(browser, scope.metric == METRIC_MEMORY ? METRIC_WALL : METRIC_MEMORY);
        return true;
    case ACTION_FRAMES:
        scope.frames = (scope.frames + 1) % FRAME_CHOICE_COUNT;
        screen_say(browser->view.screen, STYLE_PLAIN, "%s: %s", frame_choice_name(scope.frames),
                   _(frame_choice_help(scope.frames)));
        scope_change(browser, &scope);
        return true;
    case ACTION_KERNEL:
        scope.hide_kernel = !scope.hide_kernel;
        screen_say(browser->view.screen, STYLE_PLAIN, "%s",
                   scope.hide_kernel ? _("without the kernel's frames")
                                     : _("with the kernel's frames, of the samples that have them"));
        session_take_kernel(browser->session);
        scope_change(browser, &scope);
        return true;
    case ACTION_TASKS:
        scope.tasks = !scope.tasks;
        scope.threads = NULL;
        session_take_tasks(browser->session);
        scope_change(browser, &scope);
        return true;
    case ACTION_THREADS:
        view_prompt(&browser->view, _("Threads (active, all, or ids and names between commas):"), "",
                    on_threads);
        return true;
    case ACTION_TIME_RANGE:
        view_prompt(&browser->view, _("Seconds (10 for the last 10, 2-5, or nothing for all):"), "",
                    on_range);
        return true;
    case ACTION_PARKED:
        scope.hide_parked = !scope.hide_parked;
        scope_change(browser, &scope);
        return true;
    case ACTION_FOCUS:
    case ACTION_WITHOUT:
        narrow(browser, action == ACTION_WITHOUT);
        return true;
    case ACTION_RESET:
        reset(browser);
        return true;
    case ACTION_UNDO:
        if (!scope_undo(browser))
            screen_say(browser->view.screen, STYLE_PLAIN, _("there is nothing to undo"));
        return true;
    default:
        return false;
    }
}
