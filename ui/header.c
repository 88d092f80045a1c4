/* The header: what is profiled, how far the numbers can be trusted, and the tabs of the views. */
#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "base/text.h"
#include "formats/findings/words.h"
#include "ui/mouse.h"
#include "ui/page.h"
#include "ui/screen.h"

enum {
    SEPARATOR_WIDTH = 3,
    FINDING_LINES = 2,
    LEAST_NAME_WIDTH = 24,
    LOW_HEIGHT = 14,   /* of the screen: below it, the header has no findings */
    ROOMY_HEIGHT = 28, /* from it on, facts and warnings have two lines each */
    BYTES_PER_MB = 1000000,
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
    if (scope->frames != FRAMES_MIXED)
        append(&list, _("%s frames"), frame_choice_name(scope->frames));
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

static char *describe_vitals(const struct browser *browser)
{
    const struct summary *summary = &browser->summary;
    char *list = xstrdup("");
    if (!summary->resident_bytes)
        return list;
    if (!summary->is_of_memory)
        append(&list, _("%.0f%% CPU"), summary->cpu_percent);
    append(&list, _("%.0f MB"), ceil((double)summary->resident_bytes / BYTES_PER_MB));
    if (summary->living_threads && browser->status.live)
        append(&list, ngettext("%u thread", "%u threads", summary->living_threads), summary->living_threads);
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
    AUTO_FREE char *metric = browser->scope->metric == METRIC_MEMORY
                                 ? xstrdup(_("memory"))
                                 : xasprintf(_("%s time"), metric_name(browser->scope->metric));
    int right_width = draw_width(choices) + draw_width(metric) + 1;
    AUTO_FREE char *vitals = describe_vitals(browser);
    bool has_vitals =
        pen_room(pen) - right_width - draw_width(vitals) >= MAX(pen_room(pen) / 4, LEAST_NAME_WIDTH);
    struct pen left = pen_split(
        pen, MAX(pen_room(pen) - right_width - (has_vitals ? draw_width(vitals) : 0), pen_room(pen) / 4));
    draw_process(browser, &left);
    pen_text(pen, STYLE_PLAIN, has_vitals ? vitals : "");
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
    else if (flow->lines < flow->area.height)
        flow->pen = pen_on(flow->area, flow->lines++, GROUND_PLAIN);
    else
        return;
    pen_text(&flow->pen, style, text);
}

static void draw_facts(const struct browser *browser, struct rect area)
{
    struct text_flow flow = {.area = area};
    if (browser->status.reading_symbols)
        flow_fact(&flow, STYLE_DIM, _("reading symbols"));
    VEC_EACH (remark, &browser->remarks)
        if (remark->kind == REMARK_FACT)
            flow_fact(&flow, STYLE_DIM, remark->text);
}

/* What does not fit is cut before the end that starts at `kept`. */
static void draw_with_end(struct pen *pen, enum style style, const char *text, const char *kept)
{
    AUTO_FREE char *start = xstrndup(text, (size_t)(kept - text));
    pen_field(pen, style, MIN(draw_width(start), MAX(pen_room(pen) - draw_width(kept), 0)), ALIGN_LEFT,
              start);
    pen_field(pen, style, pen_room(pen), ALIGN_TAIL, kept);
}

/* They come and go, so each has one line and no more. The remedy follows the first semicolon. */
static void draw_warnings(const struct browser *browser, struct rect area)
{
    int count = 0, shown = 0;
    VEC_EACH (remark, &browser->remarks)
        count += remark->kind == REMARK_WARNING;
    VEC_EACH (remark, &browser->remarks) {
        if (remark->kind != REMARK_WARNING || shown >= area.height)
            continue;
        struct pen pen = pen_on(area, shown++, GROUND_PLAIN);
        bool has_more = (shown == area.height && count > shown) || draw_width(remark->text) > pen_room(&pen);
        struct pen text =
            pen_split(&pen, pen_room(&pen) - (has_more ? draw_width(_("more")) + SEPARATOR_WIDTH : 0));
        draw_with_end(&text, STYLE_WARNING, remark->text,
                      strstr(remark->text, "; ") ?: strchr(remark->text, '\0'));
        pen_format(&pen, STYLE_KEY, " %s ", action_info(ACTION_NOTES)->keys[0]);
        pen_text(&pen, STYLE_PLAIN, _("more"));
        mouse_on_action(&pen, area.x, ACTION_NOTES);
    }
}

static void draw_sentence(struct rect area, int line, enum style style, const char *text)
{
    struct pen pen = pen_on(area, line, GROUND_PLAIN);
    const char *place = strrchr(text, ',');
    draw_with_end(&pen, style, text, place ?: strchr(text, '\0'));
}

/* In as many words as fit: a sentence on each line, or both run on. */
static void draw_finding(const struct browser *browser, struct rect area)
{
    if (!browser->findings || !browser->findings->row_count)
        return;
    const struct finding *finding = browser->findings->rows->finding;
    for (size_t i = 0; browser->scope->metric == METRIC_MEMORY && i < browser->findings->row_count; i++)
        if (browser->findings->rows[i].finding->kind == FINDING_MEMORY)
            finding = browser->findings->rows[i].finding;
    enum style style = finding->kind == FINDING_DEADLOCK ? STYLE_ERROR
                       : finding->kind == FINDING_IDLE   ? STYLE_PLAIN
                                                         : STYLE_STRONG;
    for (int line = 0; line < area.height; line++) {
        struct pen pen = pen_on(area, line, GROUND_PLAIN);
        pen_skip(&pen, pen_room(&pen));
        mouse_on_action(&pen, area.x, ACTION_FINDINGS);
    }
    for (enum wordiness wordiness = WORDS_FULL; wordiness <= WORDS_TERSE; wordiness++) {
        AUTO(finding_words_deinit)
        struct finding_words words = finding_words(finding, browser_audience(browser), wordiness);
        AUTO_FREE char *both = concat(words.first, " ", words.second, NULL);
        bool fit_apart = MAX(draw_width(words.first), draw_width(words.second)) <= area.width;
        if (!fit_apart && draw_paragraph_height(area.width, both) <= area.height) {
            draw_paragraph(&area, style, both);
            return;
        }
        if (fit_apart || wordiness == WORDS_TERSE) {
            draw_sentence(area, 0, style, words.first);
            draw_sentence(area, 1, style, words.second);
            return;
        }
    }
}

/* A failure, or what the user has just asked about, takes the place of the finding. */
static void draw_answer(const struct browser *browser, struct rect area)
{
    int height = area.height;
    if (browser->status.failure)
        draw_paragraph(&area, STYLE_ERROR, browser->status.failure);
    for (size_t i = browser->remarks.count; i-- > 0;)
        if (browser->remarks.items[i].kind == REMARK_WHAT_IF)
            draw_paragraph(&area, STYLE_TITLE, browser->remarks.items[i].text);
    if (area.height == height &&
        (facts_have_seconds(&browser->summary.facts) || browser->summary.is_of_memory))
        draw_finding(browser, area);
}

static void on_tab(struct view *top, size_t view)
{
    browser_show(((struct page *)top)->browser, (enum view_id)view);
}

/* Of the views of one digit, only the present or the first one shows unless `all` do. Returns the width. */
static int draw_tabs(const struct browser *browser, struct rect line, bool all)
{
    enum view_id present = browser->page->query.view;
    struct pen pen = pen_on(line, 0, GROUND_PLAIN);
    int width = 0;
    char digit = 0;
    for (enum view_id view = 0; view < VIEW_COUNT; view++) {
        const struct view_info *info = view_get(view);
        bool is_first = info->digit != digit;
        if (!browser_has_tab(browser, view) ||
            (!all && (info->digit == view_get(present)->digit ? view != present : !is_first)))
            continue;
        digit = info->digit;
        const char *key = is_first ? (char[]){' ', digit, ' ', '\0'} : " ";
        int from_x = pen.x;
        width += draw_width(key) + draw_width(_(info->name)) + all;
        pen.ground = view == present ? GROUND_SELECTED : GROUND_PLAIN;
        pen_text(&pen, STYLE_KEY, key);
        pen_format(&pen, view == present ? STYLE_STRONG : STYLE_PLAIN, "%s%s", _(info->name),
                   all || view == present ? " " : "");
        mouse_on_click(&pen, from_x, on_tab, view);
    }
    return width;
}

/* Its height depends on that of the screen alone. */
void header_draw(struct view *view, struct rect *area)
{
    const struct browser *browser = (struct browser *)view;
    if (screen_top(view->screen) != &browser->page->view)
        return;
    struct rect text = *area;
    int lines = area->height >= ROOMY_HEIGHT ? 2 : 1;
    rect_take_left(&text, 1);
    draw_facts(browser, rect_take_top(&text, lines));
    if (area->height >= LOW_HEIGHT &&
        (!browser->options->diff || browser->summary.focused || browser->summary.dropped))
        draw_answer(browser, rect_take_top(&text, FINDING_LINES));
    draw_warnings(browser, rect_take_top(&text, lines));
    rect_take_top(area, text.y - area->y);
    if (screen_depth(view->screen) == 1)
        draw_tabs(browser, rect_take_top(area, 1), draw_tabs(browser, (struct rect){0}, true) <= area->width);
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
