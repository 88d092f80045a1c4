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
    AUTO_FREE char *item = FORMATTED(format);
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

static void on_tab(struct view *top, size_t view)
{
    browser_show(((struct page *)top)->browser, (enum view_id)view);
}

/* The views of one digit stand side by side, or else below each other. Returns the size that this takes, and
 * draws only as much as fits in the area. */
static struct rect draw_tabs(const struct browser *browser, struct rect area, bool is_stacked)
{
    struct rect size = {0};
    char digit = 0;
    for (int view = 0, x = 0, y = 0; view < VIEW_COUNT; view++) {
        const struct view_info *info = view_get((enum view_id)view);
        if (!browser_has_tab(browser, (enum view_id)view))
            continue;
        bool is_first = info->digit != digit, is_present = view == (int)browser->page->query.view;
        digit = info->digit;
        y = is_first || !is_stacked ? 0 : y + 1;
        x = y ? x : size.width;
        const char *key = is_first ? (char[]){' ', digit, ' ', '\0'} : y ? "   " : " ";
        size.width = MAX(size.width, x + draw_width(key) + draw_width(_(info->name)) + 1);
        size.height = MAX(size.height, y + 1);
        if (y >= area.height)
            continue;
        struct pen pen = {area.y + y, area.x, area.x + area.width,
                          is_present ? GROUND_SELECTED : GROUND_PLAIN};
        pen_skip(&pen, x);
        pen_text(&pen, STYLE_KEY, key);
        pen_format(&pen, is_present ? STYLE_STRONG : STYLE_PLAIN, "%s ", _(info->name));
        mouse_on_click(&pen, area.x + x, on_tab, (size_t)view);
    }
    return size;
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
    bool is_stacked = draw_tabs(browser, (struct rect){0}, false).width > area->width;
    if (screen_depth(view->screen) == 1)
        rect_take_top(area, draw_tabs(browser, *area, is_stacked).height);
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
