#include "ui/picker.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "session/processes.h"

#define REFRESH_NS (3 * NS_PER_S / 2)
#define FIRST_REFRESH_NS (NS_PER_S / 4) /* until then, the shares are those of whole lives */

enum picker_field {
    FIELD_PID,
    FIELD_USER,
    FIELD_CPU,
    FIELD_NAME,
    FIELD_COMMAND,
    FIELD_COUNT
};

static const struct {
    const char *title;
    int width;
    enum alignment alignment;
} fields[FIELD_COUNT] = {
    [FIELD_PID] = {N_("PID"), 8, ALIGN_RIGHT},
    [FIELD_USER] = {N_("User"), 10, ALIGN_LEFT},
    [FIELD_CPU] = {N_("CPU%"), 6, ALIGN_RIGHT},
    [FIELD_NAME] = {N_("Name"), 16, ALIGN_LEFT},
    [FIELD_COMMAND] = {N_("Command"), INT16_MAX, ALIGN_LEFT},
};

struct picker {
    struct view view;
    struct list list;
    struct process_list all;
    VEC(const struct process *) shown;
    char *filter;
    enum picker_field sort;
    bool reverse;
    pid_t selected; /* 0 while the selection is the first row, whichever that is */
    const char *notice;
    pid_t *choice;
};

static int compare_field(const struct process *a, const struct process *b, enum picker_field field)
{
    switch (field) {
    case FIELD_USER:
        return strcmp(a->user, b->user);
    case FIELD_CPU:
        return COMPARE(b->cpu_percent, a->cpu_percent);
    case FIELD_NAME:
        return strcmp(a->name, b->name);
    case FIELD_COMMAND:
        return strcmp(a->command, b->command);
    default:
        return COMPARE(a->pid, b->pid);
    }
}

static int compare(const void *first, const void *second, void *context)
{
    const struct picker *picker = context;
    const struct process *a = *(const struct process *const *)first,
                         *b = *(const struct process *const *)second;
    int order = compare_field(a, b, picker->sort);
    return !order ? COMPARE(a, b) : picker->reverse ? -order : order;
}

static void arrange(struct picker *picker)
{
    picker->shown.count = 0;
    VEC_EACH (process, &picker->all.processes) {
        AUTO_FREE char *text =
            xasprintf("%d %s %s %s", process->pid, process->user, process->name, process->command);
        if (strcasestr(text, picker->filter))
            VEC_PUSH(&picker->shown, process);
    }
    if (picker->shown.count)
        qsort_r(picker->shown.items, picker->shown.count, sizeof(const struct process *), compare, picker);
    list_set_count(&picker->list, picker->shown.count);
    size_t index = 0;
    for (size_t i = 0; i < picker->shown.count; i++)
        index = picker->shown.items[i]->pid == picker->selected ? i : index;
    list_follow(&picker->list, index);
}

static void moved(struct view *view)
{
    struct picker *picker = (struct picker *)view;
    picker->selected = picker->shown.count ? picker->shown.items[picker->list.selected]->pid : 0;
}

static void wake(struct view *view)
{
    struct picker *picker = (struct picker *)view;
    bool is_first = !picker->all.read_ns;
    view->wake_at_ns = clock_now_ns() + (is_first ? FIRST_REFRESH_NS : REFRESH_NS);
    process_list_refresh(&picker->all);
    arrange(picker);
    /* From now on Enter takes the process that the user has seen selected. */
    if (!is_first)
        moved(view);
}

static void draw_field(struct pen *pen, enum style style, enum picker_field field, const char *text)
{
    pen_field(pen, style, fields[field].width, fields[field].alignment, text);
    pen_skip(pen, 2);
}

static void draw_process(void *context, size_t index, struct pen *pen)
{
    const struct process *process = ((struct picker *)context)->shown.items[index];
    AUTO_FREE char *pid = xasprintf("%d", process->pid), *cpu = xasprintf("%.1f", process->cpu_percent);
    enum style style = process->permitted ? STYLE_PLAIN : STYLE_DIM;
    draw_field(pen, style, FIELD_PID, pid);
    draw_field(pen, style, FIELD_USER, process->user);
    draw_field(pen, process->cpu_percent >= 1 ? STYLE_RUNNING : STYLE_DIM, FIELD_CPU, cpu);
    draw_field(pen, process->permitted ? STYLE_STRONG : STYLE_DIM, FIELD_NAME, process->name);
    draw_field(pen, style, FIELD_COMMAND, process->command);
}

static void draw(struct view *view, struct rect area)
{
    struct picker *picker = (struct picker *)view;
    struct pen pen = pen_on(rect_take_top(&area, 1), 0, GROUND_PLAIN);
    pen_text(&pen, STYLE_STRONG, " tprof  ");
    pen_format(&pen, STYLE_PLAIN, "%s  ", _("Pick a process to profile; type to filter."));
    if (*picker->filter)
        pen_format(&pen, STYLE_WARNING, _("filter '%s'"), picker->filter);
    if (picker->notice) {
        struct rect lines = rect_take_bottom(&area, draw_paragraph_height(area.width, picker->notice));
        draw_paragraph(&lines, STYLE_ERROR, picker->notice);
    }

    pen = pen_on(rect_take_top(&area, 1), 0, GROUND_HEADING);
    for (enum picker_field field = 0; field < FIELD_COUNT; field++) {
        bool descends = (field == FIELD_CPU) != picker->reverse;
        const char *arrow = field != picker->sort ? "" : glyph(descends ? GLYPH_DESCENDING : GLYPH_ASCENDING);
        AUTO_FREE char *title = xasprintf("%s%s", _(fields[field].title), arrow);
        draw_field(&pen, *arrow ? STYLE_TITLE : STYLE_PLAIN, field, title);
    }
    list_draw(&picker->list, area, true, draw_process, picker);
}

static void choose(struct picker *picker)
{
    moved(&picker->view);
    *picker->choice = picker->selected;
    if (picker->selected)
        view_close(&picker->view);
}

static void on_filter(struct view *view, enum prompt_event event, const char *text)
{
    struct picker *picker = (struct picker *)view;
    free(picker->filter);
    picker->filter = xstrdup(event == PROMPT_CANCELLED ? "" : text);
    if (event == PROMPT_CHANGED)
        picker->selected = 0;
    arrange(picker);
    if (event == PROMPT_ACCEPTED && picker->shown.count == 1)
        choose(picker);
}

static void typed(struct view *view, const char *text)
{
    AUTO_FREE char *filter = concat(((struct picker *)view)->filter, text, NULL);
    view_prompt(view, _("Filter:"), filter, on_filter);
    on_filter(view, PROMPT_CHANGED, filter);
}

static bool act(struct view *view, enum action action)
{
    struct picker *picker = (struct picker *)view;
    switch (action) {
    case ACTION_ENTER:
        choose(picker);
        return true;
    case ACTION_SEARCH:
    case ACTION_FILTER:
        view_prompt(view, _("Filter:"), picker->filter, on_filter);
        return true;
    case ACTION_BACK:
        on_filter(view, PROMPT_CANCELLED, "");
        return true;
    case ACTION_SORT_LEFT:
    case ACTION_SORT_RIGHT:
        picker->sort = (picker->sort + (action == ACTION_SORT_LEFT ? FIELD_COUNT - 1 : 1)) % FIELD_COUNT;
        picker->reverse = false;
        break;
    case ACTION_REVERSE:
        picker->reverse = !picker->reverse;
        break;
    default:
        return false;
    }
    arrange(picker);
    return true;
}

static void destroy(struct view *view)
{
    struct picker *picker = (struct picker *)view;
    process_list_deinit(&picker->all);
    VEC_FREE(&picker->shown);
    free(picker->filter);
    free(picker);
}

void picker_open(struct screen *screen, const char *notice, pid_t *pid)
{
    static const struct view_class class = {
        .draw = draw, .act = act, .typed = typed, .moved = moved, .wake = wake, .destroy = destroy};
    static const struct hint hints[] = {
        {ACTION_ENTER, N_("profile")}, {ACTION_SEARCH, N_("filter")}, {ACTION_SORT_RIGHT, NULL}, {0}};
    struct picker *picker = xcalloc(1, sizeof *picker);
    view_open(&picker->view, screen, &class, _("processes"));
    picker->view.hints = hints;
    picker->view.list = &picker->list;
    picker->filter = xstrdup("");
    picker->sort = FIELD_CPU;
    picker->notice = notice;
    picker->choice = pid;
    wake(&picker->view);
}
