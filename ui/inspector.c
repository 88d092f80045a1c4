#include "ui/inspector.h"

#include "base/i18n.h"
#include "base/text.h"
#include "ui/inspector_view.h"

#define CLOCK_TICK_NS (250 * NS_PER_MS)
#define TYPE_AHEAD_NS (300 * NS_PER_MS) /* longer than this, and an answer no longer holds up Esc or p */

static size_t selected_thread(const struct inspector_view *self)
{
    return self->thread_rows.items[self->threads.selected].thread;
}

const struct inspected_thread *inspector_view_thread(const struct inspector_view *self)
{
    return &self->stop->inspection->threads.items[selected_thread(self)];
}

const struct inspected_frame *inspector_view_frame(const struct inspector_view *self)
{
    const struct inspected_thread *thread = inspector_view_thread(self);
    return thread->frames.count ? &thread->frames.items[self->frames.selected] : NULL;
}

const struct inspector_frame *inspector_view_details(const struct inspector_view *self)
{
    const struct inspector_frame *frame = self->frame;
    bool is_selected = frame && frame->serial == self->stop->serial &&
                       frame->thread == selected_thread(self) && frame->frame == self->frames.selected;
    return is_selected ? frame : NULL;
}

struct source_spot inspector_view_spot(const struct inspector_view *self)
{
    const struct inspected_frame *frame = inspector_view_frame(self);
    const struct inspector_frame *details = inspector_view_details(self);
    return (struct source_spot){
        .function = frame->location.function,
        .file = frame->location.file,
        .module = frame->module_path,
        .line = frame->location.line,
        .source = details ? details->source : NULL,
    };
}

/* NULL if the group is folded. */
static pid_t *find_unfolded(struct inspector_view *self, pid_t first_tid)
{
    VEC_EACH (tid, &self->unfolded)
        if (*tid == first_tid)
            return tid;
    return NULL;
}

/* Lists the threads anew, with this one selected, and so with its group unfolded if need be. */
static void list_threads(struct inspector_view *self, size_t selected)
{
    const struct inspection *inspection = self->stop->inspection;
    size_t selected_row = 0;
    self->thread_rows.count = 0;
    VEC_EACH (group, &inspection->groups) {
        bool holds_selected =
            group == &inspection->groups.items[inspection->threads.items[selected].group_index];
        bool unfolded = find_unfolded(self, inspection->threads.items[group->items[0]].tid) ||
                        (holds_selected && selected != group->items[0]);
        for (size_t i = 0; i < (unfolded ? group->count : 1); i++) {
            if (group->items[i] == selected)
                selected_row = self->thread_rows.count;
            VEC_PUSH(&self->thread_rows,
                     (struct thread_row){group->items[i], i ? 0 : group->count, unfolded});
        }
    }
    list_set_count(&self->threads, self->thread_rows.count);
    list_select(&self->threads, selected_row);
}

static void list_frames(struct inspector_view *self, size_t selected)
{
    self->listed_thread = selected_thread(self);
    self->frames.top = 0;
    list_set_count(&self->frames, inspector_view_thread(self)->frames.count);
    list_select(&self->frames, selected);
}

static void note_request(struct inspector_view *self)
{
    self->asked_ns = clock_now_ns();
    self->status.busy = true;
}

static void ask_for_frame(struct inspector_view *self)
{
    inspector_select(self->inspector, self->stop->serial, selected_thread(self), self->frames.selected);
    note_request(self);
}

static void select_thread(struct inspector_view *self)
{
    list_frames(self, inspector_view_thread(self)->telling_frame);
    ask_for_frame(self);
}

static void moved(struct view *view)
{
    struct inspector_view *self = (struct inspector_view *)view;
    if (!self->stop || view->list == &self->values)
        return;
    self->values.selected = self->values.top = 0;
    if (selected_thread(self) != self->listed_thread)
        select_thread(self);
    else
        ask_for_frame(self);
}

static void take_news(struct inspector_view *self)
{
    /* The frame first: its stop, which was published with it or before, is then there too. */
    struct inspector_frame *frame = inspector_take_frame(self->inspector);
    struct inspector_stop *stop = inspector_take_stop(self->inspector);
    if (stop) {
        inspector_stop_destroy(self->stop);
        self->stop = stop;
        list_threads(self, stop->thread);
        list_frames(self, stop->frame);
    }
    if (frame) {
        inspector_frame_destroy(self->frame);
        self->frame = frame;
        list_set_count(&self->values, frame->rows.count);
    }
}

static uint64_t expiry_ns(const struct inspector_view *self)
{
    return screen_last_key_ns(self->view.screen) + self->pause_limit_ns;
}

static void wake(struct view *view)
{
    struct inspector_view *self = (struct inspector_view *)view;
    self->status = inspector_status(self->inspector);
    take_news(self);
    if (self->status.phase == INSPECTOR_OVER) {
        if (self->status.failure)
            screen_say(view->screen, STYLE_ERROR, "%s", self->status.failure);
        else if (!self->resumed)
            screen_say(
                view->screen, STYLE_WARNING,
                _("the process has been resumed after %g s without a key; --pause-limit sets that time"),
                clock_seconds(self->pause_limit_ns));
        view_close(view);
    } else if (!self->core) {
        inspector_set_expiry(self->inspector, expiry_ns(self));
        view->wake_at_ns = clock_now_ns() + CLOCK_TICK_NS;
    }
}

static bool busy(struct view *view)
{
    const struct inspector_view *self = (struct inspector_view *)view;
    return (self->status.busy || self->resumed) && clock_now_ns() - self->asked_ns < TYPE_AHEAD_NS;
}

static bool is_stepping(const struct inspector_view *self)
{
    return self->status.phase == INSPECTOR_STEPPING || self->status.phase == INSPECTOR_LOOPING;
}

static void toggle_group(struct inspector_view *self)
{
    const struct inspection *inspection = self->stop->inspection;
    size_t first = inspection->groups.items[inspector_view_thread(self)->group_index].items[0];
    pid_t tid = inspection->threads.items[first].tid, *unfolded = find_unfolded(self, tid);
    if (unfolded)
        *unfolded = self->unfolded.items[--self->unfolded.count];
    else if (!self->thread_rows.items[self->threads.selected].unfolded)
        VEC_PUSH(&self->unfolded, tid);
    list_threads(self, first);
    select_thread(self);
}

/* Right only opens; left only closes, or goes to the row that this one is part of. */
static void toggle_value(struct inspector_view *self, enum action action)
{
    const struct inspector_frame *details = inspector_view_details(self);
    if (!details || !details->rows.count)
        return;
    const struct value_row *rows = details->rows.items, *row = &rows[self->values.selected];
    if (action == ACTION_LEFT && !row->open) {
        size_t parent = self->values.selected;
        while (row->depth && rows[parent].depth >= row->depth)
            parent--;
        list_select(&self->values, parent);
    } else if (row->variable.has_children && !(action == ACTION_RIGHT && row->open)) {
        inspector_toggle(self->inspector, row->id);
        note_request(self);
    }
}

static void change_pane(struct inspector_view *self, bool forwards)
{
    struct list *panes[] = {&self->threads, &self->frames, &self->values};
    size_t index = 0;
    while (index + 1 < ARRAY_SIZE(panes) && panes[index] != self->view.list)
        index++;
    self->view.list = panes[(index + (forwards ? 1 : ARRAY_SIZE(panes) - 1)) % ARRAY_SIZE(panes)];
}

static void open_row(struct inspector_view *self, enum action action)
{
    if (self->view.list == &self->values)
        toggle_value(self, action);
    else if (action == ACTION_ENTER)
        change_pane(self, true);
    else if (action == ACTION_TOGGLE && self->view.list == &self->threads)
        toggle_group(self);
}

static void go_to_owner(struct inspector_view *self)
{
    const struct inspected_thread *thread = inspector_view_thread(self);
    struct screen *screen = self->view.screen;
    if (thread->owner_index != NO_INDEX) {
        list_threads(self, thread->owner_index);
        select_thread(self);
    } else if (thread->wait.end.party == END_PROCESS || thread->wait.end.party == END_GONE) {
        screen_say(screen, STYLE_WARNING, _("the owner, %d, is no living thread of this process"),
                   thread->wait.end.id);
    } else if (wait_kind_is_sync(thread->wait.kind)) {
        screen_say(screen, STYLE_WARNING, _("what this thread waits for records no owner"));
    } else {
        screen_say(screen, STYLE_WARNING, _("this thread waits for no lock"));
    }
}

static bool browse(struct inspector_view *self, enum action action)
{
    switch (action) {
    case ACTION_NEXT_PANE:
    case ACTION_PREVIOUS_PANE:
        change_pane(self, action == ACTION_NEXT_PANE);
        return true;
    case ACTION_ENTER:
    case ACTION_TOGGLE:
    case ACTION_LEFT:
    case ACTION_RIGHT:
        open_row(self, action);
        return true;
    case ACTION_OWNER:
        go_to_owner(self);
        return true;
    case ACTION_EDIT:
        if (inspector_view_frame(self)) {
            struct source_spot spot = inspector_view_spot(self);
            source_pane_edit(self->view.screen, &spot);
        }
        return true;
    default:
        return false;
    }
}

static void step(struct inspector_view *self, enum action action)
{
    static const enum step_kind kinds[] = {
        [ACTION_STEP_INTO] = STEP_INTO,
        [ACTION_STEP_OVER] = STEP_OVER,
        [ACTION_STEP_INSTRUCTION] = STEP_INSTRUCTION,
        [ACTION_STEP_OUT] = STEP_OUT,
    };
    if (self->core) {
        screen_say(self->view.screen, STYLE_WARNING, _("a core file cannot be stepped"));
        return;
    }
    if (action == ACTION_STEP_LOOP)
        inspector_step_loop(self->inspector);
    else
        inspector_step(self->inspector, kinds[action]);
    note_request(self);
}

static bool act(struct view *view, enum action action)
{
    struct inspector_view *self = (struct inspector_view *)view;
    switch (action) {
    case ACTION_BACK:
    case ACTION_PAUSE:
    case ACTION_SUSPEND:
        if (action == ACTION_BACK && is_stepping(self)) {
            inspector_cancel_steps(self->inspector);
        } else if (!self->core) {
            inspector_resume(self->inspector);
            self->resumed = true;
        }
        self->asked_ns = clock_now_ns();
        return true;
    case ACTION_STEP_INTO:
    case ACTION_STEP_OVER:
    case ACTION_STEP_INSTRUCTION:
    case ACTION_STEP_OUT:
    case ACTION_STEP_LOOP:
        step(self, action);
        return true;
    default:
        return self->stop && browse(self, action);
    }
}

static void draw(struct view *view, struct rect area)
{
    static const struct hint stepping[] = {
        {ACTION_BACK, N_("end the step")}, {ACTION_PAUSE, N_("resume")}, {0}};
    static const struct hint paused[] = {
        {ACTION_PAUSE, N_("resume")},
        {ACTION_NEXT_PANE, NULL},
        {ACTION_STEP_INTO, NULL},
        {ACTION_STEP_OVER, NULL},
        {ACTION_STEP_OUT, NULL},
        {ACTION_STEP_LOOP, NULL},
        {ACTION_OWNER, NULL},
        {ACTION_STEP_INSTRUCTION, NULL},
        {ACTION_TOGGLE, NULL},
        {ACTION_EDIT, NULL},
        {0},
    };
    static const struct hint core[] = {
        {ACTION_NEXT_PANE, NULL}, {ACTION_TOGGLE, NULL}, {ACTION_OWNER, NULL}, {ACTION_EDIT, NULL}, {0}};
    const struct inspector_view *self = (struct inspector_view *)view;
    view->hints = self->core ? core : is_stepping(self) ? stepping : paused;
    inspector_view_draw(view, area);
}

static void destroy(struct view *view)
{
    struct inspector_view *self = (struct inspector_view *)view;
    inspector_destroy(self->inspector);
    inspector_stop_destroy(self->stop);
    inspector_frame_destroy(self->frame);
    VEC_FREE(&self->thread_rows);
    VEC_FREE(&self->unfolded);
    free(self);
}

static struct inspector_view *open_view(struct screen *screen, struct inspector *inspector)
{
    static const struct view_class class = {
        .keys = KEYS_INSPECTOR,
        .draw = draw,
        .badge = inspector_view_badge,
        .act = act,
        .moved = moved,
        .busy = busy,
        .wake = wake,
        .destroy = destroy,
    };
    struct inspector_view *self = xcalloc(1, sizeof *self);
    view_open(&self->view, screen, &class, _("inspector"));
    self->inspector = inspector;
    self->view.fd = inspector_fd(inspector);
    self->view.list = &self->frames;
    note_request(self);
    return self;
}

void inspector_view_open(struct screen *screen, struct session *session, pid_t pid, uint64_t pause_limit_ns)
{
    open_view(screen, inspector_pause(session, pid, clock_now_ns() + pause_limit_ns))->pause_limit_ns =
        pause_limit_ns;
}

struct error *inspector_view_open_core(struct screen *screen, const struct session_options *options,
                                       const char *core, const char *executable)
{
    struct inspector *inspector;
    TRY(inspector_open_core(options, core, executable, &inspector));
    open_view(screen, inspector)->core = core;
    return NULL;
}
