/* From the top: what has been found, the threads, and below them the frames beside the source and the values.
 */
#include <sys/param.h>

#include "base/i18n.h"
#include "base/text.h"
#include "formats/wait_words.h"
#include "ui/inspector_view.h"

#define SLOW_STEP_NS (300 * NS_PER_MS)

enum {
    SECONDS_PER_MINUTE = 60,
    GAP = 2,
    MAX_NAME_WIDTH = 16,
    MAX_PLACE_WIDTH = 28,
    MAX_FUNCTION_WIDTH = 32,
    MAX_FRAMES_WIDTH = 70,
    MAX_FINDING_HEIGHT = 3,
    WIDE_COLUMNS = 100, /* from here on a thread's row names its function too */
    INDENT = 2,
};

static char *place_of(const struct location *location, const char *module_path)
{
    return *location->file ? xasprintf("%s:%u", text_base_name(location->file), location->line)
                           : xstrdup(text_base_name(module_path));
}

void inspector_view_badge(struct view *view, struct pen *pen)
{
    const struct inspector_view *self = (struct inspector_view *)view;
    const struct inspector_status *status = &self->status;
    uint64_t now_ns = clock_now_ns(), paused_s = (now_ns - status->paused_ns) / NS_PER_S;
    bool is_slow = status->phase != INSPECTOR_PAUSED && now_ns - status->stepped_ns >= SLOW_STEP_NS;
    if (self->core)
        pen_format(pen, STYLE_BADGE, _(" CORE %s of process %d "), text_base_name(self->core), status->pid);
    else if (self->resumed || status->phase == INSPECTOR_OVER)
        pen_text(pen, STYLE_BADGE, _(" RESUMED "));
    else if (status->phase == INSPECTOR_STOPPING)
        pen_text(pen, STYLE_BADGE, _(" STOPPING "));
    else if (is_slow || status->phase == INSPECTOR_LOOPING)
        pen_format(pen, STYLE_BADGE, _(" STEPPING %.0f s "), clock_seconds(now_ns - status->stepped_ns));
    else
        pen_format(pen, STYLE_BADGE, _(" PAUSED %u:%02u "), (unsigned)(paused_s / SECONDS_PER_MINUTE),
                   (unsigned)(paused_s % SECONDS_PER_MINUTE));
}

static void draw_finding(struct rect *area, enum style style, const char *text)
{
    struct rect lines =
        rect_take_top(area, MIN(draw_paragraph_height(area->width - 1, text), MAX_FINDING_HEIGHT));
    rect_take_left(&lines, 1);
    draw_paragraph(&lines, style, text);
}

static void draw_listed(struct rect *area, enum style style, const char *label, const char *list)
{
    AUTO_FREE char *text = list ? xasprintf("%s %s", label, list) : NULL;
    if (text)
        draw_finding(area, style, text);
}

static void draw_deadlocks(const struct inspection *inspection, struct rect *area)
{
    AUTO_FREE char *arrow = xasprintf(" %s ", glyph(GLYPH_CRUMB));
    AUTO_FREE char *cycles = NULL;
    VEC_EACH (cycle, &inspection->deadlocks) {
        for (size_t i = 0; i <= cycle->count; i++) {
            const struct inspected_thread *thread =
                &inspection->threads.items[cycle->items[i % cycle->count]];
            AUTO_FREE char *name = xasprintf("%d", thread->tid);
            text_list_add(&cycles, i ? arrow : "; ", name);
        }
    }
    draw_listed(area, STYLE_ERROR, _("Deadlock: each of these threads waits for the next:"), cycles);
}

static void draw_loop(const struct loop_report *loop, struct rect *area)
{
    AUTO_FREE char *verdict = xasprintf("%s %s", loop->seen, loop->meaning);
    draw_finding(area, loop->verdict == LOOP_ENDLESS ? STYLE_ERROR : STYLE_STRONG, verdict);
    AUTO_FREE char *arrow = xasprintf(" %s ", glyph(GLYPH_CRUMB));
    AUTO_FREE char *cycle = NULL, *changing = NULL, *constant = NULL;
    VEC_EACH (place, &loop->cycle) {
        bool same_file = place > loop->cycle.items && strcmp(place->file, place[-1].file) == 0;
        AUTO_FREE char *line = same_file ? xasprintf("%u", place->line) : place_of(place, "");
        if (place->line)
            text_list_add(&cycle, arrow, line);
    }
    VEC_EACH (variable, &loop->variables) {
        AUTO_FREE char *seldom = xasprintf(_("%s (on some turns)"), variable->name);
        bool is_seldom = variable->changes && variable->changes < loop->turns;
        text_list_add(variable->changes ? &changing : &constant, ", ", is_seldom ? seldom : variable->name);
    }
    draw_listed(area, STYLE_PLAIN, _("Lines:"), cycle);
    draw_listed(area, STYLE_PLAIN, _("Changing:"), changing);
    draw_listed(area, STYLE_PLAIN, _("Constant:"), constant);
}

static void draw_findings(const struct inspector_view *self, struct rect *area)
{
    const struct inspector_status *status = &self->status;
    bool is_slow_step =
        status->phase == INSPECTOR_STEPPING && clock_now_ns() - status->stepped_ns >= SLOW_STEP_NS;
    draw_deadlocks(self->stop->inspection, area);
    if (status->phase == INSPECTOR_LOOPING)
        draw_finding(area, STYLE_WARNING,
                     _("Stepping until it repeats; the other threads run meanwhile. Esc ends it."));
    else if (is_slow_step)
        draw_finding(area, STYLE_WARNING,
                     _("The step is in a call that blocks or takes long; the other threads stay paused. Esc "
                       "ends it. What follows is from before the step."));
    else if (self->stop->remark)
        draw_finding(area, STYLE_WARNING, self->stop->remark);
    else if (self->stop->loop.seen)
        draw_loop(&self->stop->loop, area);
}

struct thread_columns {
    const struct inspector_view *self;
    int id_width, name_width, function_width, place_width;
    int activity_width; /* once a row has been drawn */
};

static const struct inspected_frame *telling_frame(const struct inspected_thread *thread)
{
    return thread->frames.count ? &thread->frames.items[thread->telling_frame] : NULL;
}

static char *thread_label(const struct inspected_thread *thread, const struct thread_row *row)
{
    return row->group_size > 1 && !row->unfolded
               ? xasprintf("%d %s%zu", thread->tid, glyph(GLYPH_TIMES), row->group_size)
               : xasprintf("%d", thread->tid);
}

static char *locks_held(const struct inspected_thread *thread)
{
    char *names = NULL;
    VEC_EACH (lock, &thread->holds)
        text_list_add(&names, ", ", wait_object_words(lock).text);
    return names;
}

static void draw_activity(struct pen *pen, const struct inspected_thread *thread)
{
    enum style style = style_of_state(thread->state, thread->wait.kind);
    AUTO_FREE char *held = locks_held(thread);
    if (!thread->stopped)
        pen_text(pen, STYLE_WARNING, thread->spared ? _("not paused: ") : _("will not stop: "));
    if (thread->signal)
        pen_format(pen, STYLE_ERROR, "%s: ", strsignal(thread->signal));
    if (held && thread->deadlock_index != NO_INDEX)
        pen_format(pen, STYLE_ERROR, _("holds %s, wants %s"), held,
                   *thread->wait.object.name ? thread->wait.object.name
                                             : wait_object_words(&thread->wait.object).text);
    else
        pen_field(pen, thread->deadlock_index != NO_INDEX ? STYLE_ERROR : style, pen_room(pen), ALIGN_LEFT,
                  activity_words(thread->state, &thread->wait).text);
}

static void draw_cell(struct pen *pen, enum style style, int width, const char *text)
{
    pen_field(pen, style, width, ALIGN_LEFT, text);
    pen_skip(pen, width ? GAP : 0);
}

/* Where there is no room for a column of functions, a function says more than its module. */
static char *place_of_thread(const struct inspected_frame *frame, bool has_functions)
{
    if (!frame)
        return xstrdup("");
    return has_functions || frame->location.line ? place_of(&frame->location, frame->module_path)
                                                 : xstrdup(frame->location.function);
}

static void draw_thread(void *context, size_t index, struct pen *pen)
{
    struct thread_columns *columns = context;
    const struct thread_row *row = &columns->self->thread_rows.items[index];
    const struct inspected_thread *thread = &columns->self->stop->inspection->threads.items[row->thread];
    const struct inspected_frame *frame = telling_frame(thread);
    AUTO_FREE char *label = thread_label(thread, row);
    AUTO_FREE char *place = place_of_thread(frame, columns->function_width);
    pen_format(pen, STYLE_DIM, "%s ",
               row->group_size > 1 ? glyph(row->unfolded ? GLYPH_OPEN : GLYPH_CLOSED)
               : row->group_size   ? " "
                                   : glyph(GLYPH_VERTICAL));
    draw_cell(pen, STYLE_STRONG, columns->id_width, label);
    draw_cell(pen, STYLE_PLAIN, columns->name_width, thread->name);
    draw_cell(pen, frame && frame->own ? STYLE_OWN : STYLE_LIBRARY, columns->function_width,
              frame ? frame->location.function : "");
    draw_cell(pen, STYLE_PLACE, columns->place_width, place);
    columns->activity_width = pen_room(pen);
    draw_activity(pen, thread);
}

static void widen(int *width, const char *text, int most)
{
    *width = MAX(*width, MIN(draw_width(text), most));
}

/* Returns the columns that are left for what each thread does. */
static int draw_threads(struct inspector_view *self, struct rect *area)
{
    const struct inspection *inspection = self->stop->inspection;
    struct thread_columns columns = {.self = self};
    VEC_EACH (row, &self->thread_rows) {
        const struct inspected_thread *thread = &inspection->threads.items[row->thread];
        const struct inspected_frame *frame = telling_frame(thread);
        AUTO_FREE char *label = thread_label(thread, row);
        AUTO_FREE char *place = place_of_thread(frame, area->width >= WIDE_COLUMNS);
        widen(&columns.id_width, label, MAX_NAME_WIDTH);
        widen(&columns.name_width, thread->name, MAX_NAME_WIDTH);
        widen(&columns.place_width, place, MIN(MAX_PLACE_WIDTH, area->width / 4));
        if (frame && area->width >= WIDE_COLUMNS)
            widen(&columns.function_width, frame->location.function,
                  MIN(MAX_FUNCTION_WIDTH, area->width / 6));
    }
    bool focused = self->view.list == &self->threads;
    size_t count = inspection->threads.count;
    draw_rule(area, focused, ngettext("%zu thread", "%zu threads", count), count);
    int height = MIN((int)self->thread_rows.count, MAX(area->height / (focused ? 2 : 4), 1));
    list_draw(&self->threads, rect_take_top(area, height), focused, draw_thread, &columns);
    return columns.activity_width;
}

/* What the selected thread's row has had no room for. */
static void draw_wait(const struct inspected_thread *thread, int row_room, struct rect *area)
{
    AUTO_FREE char *held = locks_held(thread);
    struct phrase words = wait_words(&thread->wait);
    AUTO_FREE char *holding = held ? xasprintf(_("holds %s"), held) : NULL;
    AUTO_FREE char *parts = NULL;
    if (draw_width(words.text) > row_room || (held && words.length))
        text_list_add(&parts, "; ", words.text);
    if (holding)
        text_list_add(&parts, "; ", holding);
    draw_rule(area, false, _("thread %d (%s)"), thread->tid, thread->name);
    if (parts)
        draw_finding(area, style_of_state(thread->state, thread->wait.kind), parts);
    if (*thread->call) {
        struct pen pen = pen_on(rect_take_top(area, 1), 0, GROUND_PLAIN);
        pen_skip(&pen, 1);
        pen_field(&pen, STYLE_DIM, pen_room(&pen), ALIGN_LEFT, thread->call);
    }
}

static void draw_frame(void *context, size_t index, struct pen *pen)
{
    const struct inspected_thread *thread = context;
    const struct inspected_frame *frame = &thread->frames.items[index];
    AUTO_FREE char *place = place_of(&frame->location, frame->module_path);
    AUTO_FREE char *name = xasprintf("%s%s", frame->location.function,
                                     frame->inlined    ? _(" (inlined)")
                                     : frame->inferred ? _(" (inferred)")
                                                       : "");
    pen_skip(pen, 1);
    int room = pen_room(pen) - GAP - 1;
    /* A name made of the module and an offset says all. */
    bool is_named = *frame->location.file || strncmp(name, place, strlen(place)) != 0;
    int place_width = is_named ? MIN(draw_width(place), MAX(room * 2 / 5, room - draw_width(name))) : 0;
    draw_cell(pen, frame->own ? STYLE_OWN : STYLE_LIBRARY, room - place_width, name);
    pen_field(pen, frame->own ? STYLE_PLACE : STYLE_DIM, place_width, ALIGN_TAIL, place);
}

static void draw_frames(struct inspector_view *self, struct rect area)
{
    const struct inspected_thread *thread = inspector_view_thread(self);
    bool focused = self->view.list == &self->frames;
    draw_rule(&area, focused, "%s", thread->cut ? _("frames (cut: the root was not reached)") : _("frames"));
    list_draw(&self->frames, area, focused, draw_frame, (void *)thread);
}

static void draw_value(void *context, size_t index, struct pen *pen)
{
    const struct inspector_frame *frame = context;
    const struct value_row *row = &frame->rows.items[index];
    const struct variable *variable = &row->variable;
    pen_text(pen, STYLE_CHANGED, row->changed ? glyph(GLYPH_MARK) : " ");
    pen_skip(pen, MIN((int)row->depth * INDENT, pen_room(pen) / 2));
    pen_format(pen, STYLE_DIM, "%s ",
               variable->has_children ? glyph(row->open ? GLYPH_OPEN : GLYPH_CLOSED) : " ");
    pen_text(pen, variable->is_argument ? STYLE_STRONG : STYLE_PLAIN, variable->name);
    pen_text(pen, STYLE_DIM, " = ");
    enum style style = row->changed ? STYLE_CHANGED : variable->known ? STYLE_PLAIN : STYLE_DIM;
    draw_cell(pen, style, MIN(draw_width(variable->value), pen_room(pen)), variable->value);
    if (draw_width(variable->type) < pen_room(pen))
        pen_field(pen, STYLE_DIM, pen_room(pen) - 1, ALIGN_RIGHT, variable->type);
}

static void draw_values(struct inspector_view *self, const struct inspector_frame *details, struct rect area)
{
    bool focused = self->view.list == &self->values;
    draw_rule(&area, focused, "%s", _("arguments and locals"));
    if (details && details->rows.count)
        list_draw(&self->values, area, focused, draw_value, (void *)details);
    else
        draw_finding(&area, STYLE_DIM,
                     details ? _("none that the debug information tells of") : _("reading"));
}

static void draw_source(const struct inspector_view *self, const struct inspector_frame *details,
                        struct rect area)
{
    const struct inspector_stop *stop = self->stop;
    struct source_spot spot = inspector_view_spot(self);
    AUTO_FREE uint32_t *lines = xcalloc(stop->loop.cycle.count, sizeof *lines);
    if (stop->loop.cycle.count && details && details->thread == stop->thread &&
        details->frame == stop->frame) {
        VEC_EACH (place, &stop->loop.cycle)
            if (strcmp(place->file, spot.file) == 0)
                lines[spot.path_length++] = place->line;
        spot.path = lines;
    }
    if (details && details->instruction && (stop->by_instruction || !spot.line)) {
        struct pen pen = pen_on(rect_take_bottom(&area, 1), 0, GROUND_MARKED);
        pen_format(&pen, STYLE_STRONG, "%s %s", glyph(GLYPH_POINTER), details->instruction);
    }
    source_pane_draw(area, &spot);
}

void inspector_view_draw(struct view *view, struct rect area)
{
    struct inspector_view *self = (struct inspector_view *)view;
    if (self->resumed || !self->stop) {
        bool is_stopping = !self->core && self->status.phase == INSPECTOR_STOPPING;
        rect_take_top(&area, 1);
        draw_finding(&area, STYLE_DIM,
                     self->resumed ? _("The process runs again.")
                     : is_stopping ? _("Stopping every thread.")
                                   : _("Reading the stacks and their debug information."));
        return;
    }
    const struct inspected_thread *thread = inspector_view_thread(self);
    draw_findings(self, &area);
    int row_room = draw_threads(self, &area);
    if (thread->wait.kind != WAIT_NONE || thread->holds.count)
        draw_wait(thread, row_room, &area);
    draw_frames(self, rect_take_left(&area, MIN(area.width * 2 / 5, MAX_FRAMES_WIDTH)));
    draw_divider(&area);
    if (!inspector_view_frame(self))
        return;
    const struct inspector_frame *details = inspector_view_details(self);
    bool focused = view->list == &self->values;
    int wanted = 1 + MAX((int)self->values.count, 1), most = focused ? area.height * 2 / 3 : area.height / 2;
    draw_values(self, details, rect_take_bottom(&area, MIN(MAX(wanted, area.height / 3), most)));
    draw_source(self, details, area);
}
