/* The header: what is profiled, how far the numbers can be trusted, and the tabs of the views. */
#include <sys/param.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "base/text.h"
#include "ui/mouse.h"
#include "ui/page.h"
#include "ui/screen.h"

enum {
    SEPARATOR_WIDTH = 3,
    MAX_FACT_LINES = 2,
    LINES_PER_WARNING = 14, /* of the screen, for each that warnings may take */
};

static void draw_badge(struct pen *pen, enum style style, const char *text)
{
    pen_format(pen, style, " %s ", text);
    pen_skip(pen, 1);
}

static void draw_state(const struct browser *browser, struct pen *pen)
{
    if (browser->status.deadlocked_pid)
        draw_badge(pen, STYLE_ALARM, _("DEADLOCK"));
    if (browser->status.phase == SESSION_TARGET_ENDED)
        draw_badge(pen, STYLE_BADGE, _("ENDED"));
    if (browser->status.phase == SESSION_STOPPED)
        draw_badge(pen, STYLE_BADGE, _("SAMPLING OVER"));
    if (browser->frozen)
        draw_badge(pen, STYLE_BADGE, _("FROZEN"));
}

static void append(char **list, const char *format, ...) PRINTF_LIKE(2, 3);
static void append(char **list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *item = xvasprintf(format, arguments);
    va_end(arguments);
    *list = reconcat(*list, *list, item, " ", glyph(GLYPH_DOT), " ", NULL);
}

/* What the user has chosen that hides something, with a separator after each. */
static char *describe_choices(const struct browser *browser)
{
    const struct query *scope = browser->scope;
    char *list = xstrdup("");
    if (browser->page->filter)
        append(&list, _("filter '%s'"), browser->page->filter);
    if (browser->hide_libraries)
        append(&list, _("no libraries"));
    if (scope->threads && strcmp(scope->threads, "active") != 0)
        append(&list, _("threads %.24s"), scope->threads);
    if (scope->first_epoch)
        append(&list, _("since the reset"));
    if (scope->last_ns)
        append(&list, _("last %g s"), clock_seconds(scope->last_ns));
    else if (scope->to_ns)
        append(&list, _("%.2f to %.2f s"), clock_seconds(scope->from_ns), clock_seconds(scope->to_ns));
    else if (scope->from_ns)
        append(&list, _("from %.2f s"), clock_seconds(scope->from_ns));
    return list;
}

static void draw_process(const struct browser *browser, struct pen *pen)
{
    AUTO_FREE char *command = xstrdup(browser->command && *browser->command ? browser->command : "tprof");
    char *arguments = command;
    const char *name = text_base_name(strsep(&arguments, " "));
    pid_t pid = browser->summary.facts.pid ? browser->summary.facts.pid : browser->status.pid;
    pen_field(pen, STYLE_STRONG, draw_width(name), ALIGN_LEFT, name);
    if (pid)
        pen_format(pen, STYLE_PLAIN, " (%d)", pid);
    pen_skip(pen, 1);
    pen_field(pen, STYLE_DIM, pen_room(pen) - 1, ALIGN_LEFT, arguments ? arguments : "");
}

void header_draw_title(struct view *view, struct pen *pen)
{
    struct browser *browser = (struct browser *)view;
    draw_state(browser, pen);
    pen_skip(pen, pen->x == 0);
    AUTO_FREE char *choices = describe_choices(browser);
    AUTO_FREE char *metric = xasprintf(_("%s time"), metric_name(browser->scope->metric));
    int right_width = draw_width(choices) + draw_width(metric) + 1;
    struct pen left = pen_split(pen, MAX(pen_room(pen) - right_width, pen_room(pen) / 4));
    draw_process(browser, &left);
    pen_text(pen, STYLE_WARNING, choices);
    int from_x = pen->x;
    pen_text(pen, browser->scope->metric == METRIC_WALL ? STYLE_PLAIN : STYLE_WARNING, metric);
    mouse_on_action(pen, from_x, ACTION_METRIC);
}

struct text_flow {
    struct rect area;
    struct pen pen;
    int lines;
};

static void flow_fact(struct text_flow *flow, enum style style, const char *text)
{
    if (flow->lines && draw_width(text) + SEPARATOR_WIDTH <= pen_room(&flow->pen))
        pen_format(&flow->pen, STYLE_DIM, " %s ", glyph(GLYPH_DOT));
    else if (flow->lines < MAX_FACT_LINES)
        flow->pen = pen_on(flow->area, flow->lines++, GROUND_PLAIN);
    else
        return;
    pen_text(&flow->pen, style, text);
}

static void draw_facts(const struct browser *browser, struct rect *area)
{
    struct text_flow flow = {.area = *area};
    VEC_EACH (remark, &browser->remarks)
        if (remark->kind == REMARK_FACT)
            flow_fact(&flow, STYLE_DIM, remark->text);
    if (browser->status.reading_symbols)
        flow_fact(&flow, STYLE_DIM, _("reading symbols"));
    rect_take_top(area, MAX(flow.lines, 1));
}

/* They come and go, so each has one line and no more. */
static void draw_warnings(const struct browser *browser, struct rect *area, int most)
{
    int count = 0, shown = 0;
    VEC_EACH (remark, &browser->remarks)
        count += remark->kind == REMARK_WARNING;
    VEC_EACH (remark, &browser->remarks) {
        if (remark->kind != REMARK_WARNING || shown++ >= most)
            continue;
        struct pen pen = pen_on(rect_take_top(area, 1), 0, GROUND_PLAIN);
        bool has_more = (shown == most && count > most) || draw_width(remark->text) > pen_room(&pen);
        int more_width = has_more ? draw_width(_("more")) + SEPARATOR_WIDTH : 0;
        pen_field(&pen, STYLE_WARNING, pen_room(&pen) - more_width, ALIGN_LEFT, remark->text);
        pen_format(&pen, STYLE_KEY, " %s ", action_info(ACTION_NOTES)->keys[0]);
        pen_text(&pen, STYLE_PLAIN, _("more"));
        mouse_on_action(&pen, area->x, ACTION_NOTES);
    }
}

static void draw_sentences(const struct browser *browser, struct rect *area, enum remark_kind kind,
                           enum style style)
{
    VEC_EACH (remark, &browser->remarks)
        if (remark->kind == kind)
            draw_paragraph(area, style, remark->text);
}

/* Tabs from `short_from` on show their digit alone, but for the present one. Returns the width. */
static int draw_tabs(const struct browser *browser, struct pen *pen, enum action short_from)
{
    int width = 0;
    for (enum action action = ACTION_VIEW_LINES; browser_tab(browser, action) != VIEW_COUNT; action++) {
        bool is_present = browser_tab(browser, action) == browser->page->query.view;
        const char *label = is_present || action < short_from ? _(action_info(action)->label) : "";
        int from_x = pen->x;
        pen->ground = is_present ? GROUND_SELECTED : GROUND_PLAIN;
        pen_format(pen, STYLE_KEY, " %s%s", action_info(action)->keys[0], *label ? " " : "");
        pen_format(pen, is_present ? STYLE_STRONG : STYLE_PLAIN, "%s%s", label, *label ? " " : "");
        mouse_on_action(pen, from_x, action);
        width += 2 + (*label ? draw_width(label) + 2 : 0);
    }
    return width;
}

static void draw_tab_line(const struct browser *browser, struct rect line)
{
    enum action short_from = ACTION_VIEW_CALLS + 1;
    while (short_from > ACTION_VIEW_LINES && draw_tabs(browser, &(struct pen){0}, short_from) > line.width)
        short_from--;
    struct pen pen = pen_on(line, 0, GROUND_PLAIN);
    draw_tabs(browser, &pen, short_from);
}

void header_draw(struct view *view, struct rect *area)
{
    const struct browser *browser = (struct browser *)view;
    if (screen_top(view->screen) != &browser->page->view)
        return;
    struct rect text = *area;
    rect_take_left(&text, 1);
    draw_facts(browser, &text);
    if (browser->status.deadlocked_pid) {
        AUTO_FREE char *alarm = xasprintf(_("Process %d has a deadlock: p shows who waits for whom."),
                                          browser->status.deadlocked_pid);
        draw_paragraph(&text, STYLE_ERROR, alarm);
    }
    if (browser->status.failure)
        draw_paragraph(&text, STYLE_ERROR, browser->status.failure);
    draw_sentences(browser, &text, REMARK_WHAT_IF, STYLE_TITLE);
    draw_warnings(browser, &text, MAX(area->height / LINES_PER_WARNING, 1));
    rect_take_top(area, text.y - area->y);
    if (screen_depth(view->screen) == 1)
        draw_tab_line(browser, rect_take_top(area, 1));
}

struct notes {
    struct view view;
    const struct browser *browser;
    struct list remarks; /* its selection is the first in sight */
};

static void draw_notes(struct view *view, struct rect area)
{
    static const enum style styles[] = {
        [REMARK_FACT] = STYLE_PLAIN, [REMARK_WHAT_IF] = STYLE_TITLE, [REMARK_WARNING] = STYLE_WARNING};
    const struct browser *browser = ((struct notes *)view)->browser;
    list_set_count(view->list, browser->remarks.count);
    rect_take_left(&area, 1);
    rect_take_top(&area, 1);
    if (browser->command && view->list->selected == 0)
        draw_paragraph(&area, STYLE_STRONG, browser->command);
    for (size_t i = view->list->selected; i < browser->remarks.count; i++) {
        const struct remark *remark = &browser->remarks.items[i];
        rect_take_top(&area, remark->kind != REMARK_FACT);
        draw_paragraph(&area, styles[remark->kind], remark->text);
    }
}

void header_open_notes(struct browser *browser)
{
    static const struct view_class class = {.draw = draw_notes, .destroy = view_free};
    struct notes *notes = xcalloc(1, sizeof *notes);
    view_open(&notes->view, browser->view.screen, &class, _("notes"));
    notes->view.list = &notes->remarks;
    notes->browser = browser;
}
