#include "ui/screen.h"

#include <poll.h>
#include <sys/param.h>

#include "base/clock.h"
#include "ui/editor.h"
#include "ui/mouse.h"

#define MESSAGE_NS (4 * NS_PER_S)
#define ERROR_MESSAGE_NS (15 * NS_PER_S)

/* An answer that comes within this time is drawn without an empty picture before it. */
#define ANSWER_GRACE_NS (20 * NS_PER_MS)

/* How often waiting keys look whether they have waited too long. */
#define WAITING_KEYS_NS (100 * NS_PER_MS)

void screen_init(struct screen *screen)
{
    *screen = (struct screen){.editor_fd = -1, .last_key_ns = clock_now_ns()};
}

void screen_deinit(struct screen *screen)
{
    VEC_EACH (view, &screen->views)
        (*view)->closed = true;
    screen_sweep(screen);
    VEC_FREE(&screen->views);
    VEC_FREE(&screen->keys);
    free(screen->message);
    close_descriptor(&screen->editor_fd);
}

void view_open(struct view *view, struct screen *screen, const struct view_class *class, const char *title)
{
    view->class = class;
    view->screen = screen;
    view->title = xstrdup(title);
    view->fd = -1;
    VEC_PUSH(&screen->views, view);
    screen->is_laid_out = false;
}

void view_set_title(struct view *view, const char *format, ...)
{
    char *title = FORMATTED(format);
    free(view->title);
    view->title = title;
}

void view_free(struct view *view)
{
    free(view);
}

void view_close(struct view *view)
{
    bool reached = false;
    VEC_EACH (other, &view->screen->views) {
        reached |= *other == view;
        (*other)->closed |= reached;
    }
}

void screen_close_views(struct screen *screen)
{
    VEC_EACH (view, &screen->views)
        (*view)->closed |= (*view)->class->draw != NULL;
}

struct view *screen_top(const struct screen *screen)
{
    return screen->views.items[screen->views.count - 1];
}

size_t screen_depth(const struct screen *screen)
{
    size_t depth = 0;
    VEC_EACH (view, &screen->views)
        depth += (*view)->class->draw && !(*view)->closed;
    return depth;
}

static void destroy_view(struct screen *screen, size_t index)
{
    struct view **views = screen->views.items, *view = views[index];
    screen->views.count--;
    for (size_t i = index; i < screen->views.count; i++)
        views[i] = views[i + 1];
    if (screen->prompt.view == view)
        prompt_deinit(&screen->prompt);
    mouse_forget();
    screen->is_laid_out = false;
    char *title = view->title;
    view->class->destroy(view);
    free(title);
}

void screen_sweep(struct screen *screen)
{
    bool uncovers = screen->views.count && screen_top(screen)->closed;
    for (size_t i = screen->views.count; i-- > 0;)
        if (screen->views.items[i]->closed)
            destroy_view(screen, i);
    if (screen_depth(screen) == 0)
        screen_quit(screen);
    else if (uncovers && screen_top(screen)->class->uncovered)
        screen_top(screen)->class->uncovered(screen_top(screen));
}

void screen_quit(struct screen *screen)
{
    screen->quitting = true;
}

void screen_say(struct screen *screen, enum style style, const char *format, ...)
{
    char *message = FORMATTED(format);
    free(screen->message);
    screen->message = message;
    screen->message_style = style;
    bool is_grave = style == STYLE_ERROR || style == STYLE_WARNING;
    screen->message_until_ns = clock_now_ns() + (is_grave ? ERROR_MESSAGE_NS : MESSAGE_NS);
}

void screen_fail(struct screen *screen, struct error *error)
{
    if (error)
        screen_say(screen, STYLE_ERROR, "%s", error->message);
    error_destroy(error);
}

void view_prompt(struct view *view, const char *label, const char *text, prompt_handler *handler)
{
    prompt_ask_text(&view->screen->prompt, view, label, text, handler);
}

void view_confirm(struct view *view, answer_handler *handler, const char *format, ...)
{
    AUTO_FREE char *question = FORMATTED(format);
    prompt_ask_yes_or_no(&view->screen->prompt, view, question, handler);
}

static bool is_editing(const struct screen *screen)
{
    return screen->editor_fd >= 0;
}

void screen_edit(struct screen *screen, const char *path, uint32_t line)
{
    tty_leave();
    screen_fail(screen, editor_start(path, line, tty_key_fd(), &screen->editor_fd));
    if (!is_editing(screen))
        tty_return();
}

void screen_suspend(struct screen *screen, bool whole_job)
{
    for (size_t i = screen->views.count; i-- > 0;)
        if (screen->views.items[i]->class->act)
            screen->views.items[i]->class->act(screen->views.items[i], ACTION_SUSPEND);
    screen_sweep(screen);
    if (!is_editing(screen))
        tty_leave();
    tty_stop(whole_job);
    if (!is_editing(screen))
        tty_return();
    VEC_EACH (view, &screen->views)
        if ((*view)->class->resumed)
            (*view)->class->resumed(*view);
}

static void take_signals(struct screen *screen)
{
    struct tty_signals signals = tty_take_signals();
    if (signals.terminate || (signals.interrupt && !is_editing(screen)))
        screen_quit(screen);
    else if (signals.stop)
        screen_suspend(screen, false);
    else if (signals.resize && !is_editing(screen))
        tty_repaint();
}

static uint64_t sooner(uint64_t a_ns, uint64_t b_ns)
{
    return a_ns && b_ns ? MIN(a_ns, b_ns) : a_ns + b_ns;
}

/* 0 if nothing is due. */
static uint64_t next_deadline_ns(const struct screen *screen)
{
    uint64_t deadline_ns = 0;
    VEC_EACH (view, &screen->views)
        deadline_ns = sooner(deadline_ns, (*view)->wake_at_ns);
    if (is_editing(screen))
        return deadline_ns;
    if (screen->keys.count)
        deadline_ns = sooner(deadline_ns, clock_now_ns() + WAITING_KEYS_NS);
    return sooner(deadline_ns, screen->message ? screen->message_until_ns : 0);
}

static void wake_views(struct screen *screen, const struct pollfd *fds, size_t count)
{
    uint64_t now_ns = clock_now_ns();
    for (size_t i = 0; i < count; i++) {
        struct view *view = screen->views.items[i];
        bool is_due = view->wake_at_ns && view->wake_at_ns <= now_ns;
        if (is_due)
            view->wake_at_ns = 0;
        if ((is_due || fds[i].revents) && !view->closed) {
            view->woke_in_vain = false;
            if (view->class->wake)
                view->class->wake(view);
            screen->is_laid_out &= view->woke_in_vain;
            screen->is_shown &= view->woke_in_vain;
        }
    }
    screen_sweep(screen);
}

static void wait_for_events(struct screen *screen, uint64_t deadline_ns)
{
    enum {
        KEYS,
        SIGNALS,
        EDITOR,
        FIRST_VIEW
    };
    size_t view_count = screen->views.count;
    AUTO_FREE struct pollfd *fds = xcalloc(FIRST_VIEW + view_count, sizeof *fds);
    fds[KEYS] = (struct pollfd){tty_key_fd(), is_editing(screen) ? 0 : POLLIN, 0};
    fds[SIGNALS] = (struct pollfd){tty_signal_fd(), POLLIN, 0};
    fds[EDITOR] = (struct pollfd){screen->editor_fd, POLLIN, 0};
    for (size_t i = 0; i < view_count; i++)
        fds[FIRST_VIEW + i] = (struct pollfd){screen->views.items[i]->fd, POLLIN, 0};

    uint64_t now_ns = clock_now_ns();
    struct timespec timeout = clock_timespec(MAX(deadline_ns, now_ns) - now_ns);
    ppoll(fds, FIRST_VIEW + view_count, deadline_ns ? &timeout : NULL, NULL);

    wake_views(screen, fds + FIRST_VIEW, view_count);
    if (fds[KEYS].revents & (POLLHUP | POLLERR | POLLNVAL))
        screen_quit(screen);
    screen->is_shown &= !fds[SIGNALS].revents && !fds[EDITOR].revents;
    if (fds[SIGNALS].revents)
        take_signals(screen);
    if (fds[EDITOR].revents) {
        screen_fail(screen, editor_finish(&screen->editor_fd));
        tty_return();
    }
}

/* Returns when it wants to be called again, or 0. */
static uint64_t refresh_picture(struct screen *screen)
{
    if (screen->message && screen->message_until_ns <= clock_now_ns()) {
        free(screen->message);
        screen->message = NULL;
        screen->is_shown = false;
    }
    if (screen->is_shown)
        return 0;
    uint64_t busy_ns = screen_busy_ns(screen);
    if (busy_ns && busy_ns < ANSWER_GRACE_NS)
        return screen->busy_since_ns + ANSWER_GRACE_NS;
    screen_draw(screen);
    screen->is_shown = true;
    return 0;
}

struct error *screen_run(struct screen *screen)
{
    TRY(tty_open());
    while (!screen->quitting) {
        uint64_t again_ns = is_editing(screen) ? 0 : refresh_picture(screen);
        wait_for_events(screen, sooner(again_ns, next_deadline_ns(screen)));
        if (!screen->quitting && !is_editing(screen))
            screen_take_keys(screen);
    }
    tty_close();
    return NULL;
}
