/* The way of a key: it waits its turn, and goes to the prompt, the top view, the frames, or the screen. */
#include <sys/param.h>

#include "base/clock.h"
#include "ui/help.h"
#include "ui/mouse.h"
#include "ui/screen.h"

#define MAX_KEY_WAIT_NS (2 * NS_PER_S)

uint64_t screen_last_key_ns(const struct screen *screen)
{
    return screen->last_key_ns;
}

void screen_capture_keys(struct view *view, key_handler *handler)
{
    view->screen->capturing_view = view;
    view->screen->capture = handler;
}

uint64_t screen_busy_ns(struct screen *screen)
{
    struct view *top = screen_top(screen);
    if (!top->class->busy || !top->class->busy(top))
        return screen->busy_since_ns = 0;
    if (!screen->busy_since_ns)
        screen->busy_since_ns = clock_now_ns();
    return MAX(clock_now_ns() - screen->busy_since_ns, 1);
}

static bool offer(struct view *view, enum action action)
{
    if (view->class->act && view->class->act(view, action))
        return true;
    if (!view->list || !list_act(view->list, action))
        return false;
    if (view->class->moved)
        view->class->moved(view);
    return true;
}

static bool offer_to_views(struct screen *screen, enum action action)
{
    if (offer(screen_top(screen), action))
        return true;
    for (size_t i = screen->views.count; i-- > 0;)
        if (!screen->views.items[i]->class->draw && offer(screen->views.items[i], action))
            return true;
    return false;
}

static void act(struct screen *screen, enum action action, const struct key *key)
{
    struct view *top = screen_top(screen);
    if (action == ACTION_SUSPEND)
        screen_suspend(screen, true);
    else if (action != ACTION_NONE && offer_to_views(screen, action))
        return;
    else if (action == ACTION_BACK && screen_depth(screen) > 1)
        view_close(top);
    else if (action == ACTION_HELP)
        help_open(screen, top->class->keys, top->hints);
    else if (action == ACTION_REDRAW)
        tty_repaint();
    else if (action == ACTION_QUIT)
        screen_quit(screen);
    else if (key->kind == INPUT_TEXT && top->class->typed)
        top->class->typed(top, key->text);
}

static void press(struct screen *screen, const struct key *key)
{
    screen->message_until_ns = 0;
    screen->is_shown = false;
    struct view *top = screen_top(screen);
    if (screen->capture)
        screen->capture(screen->capturing_view, key);
    else if (!screen->prompt.view || !prompt_take_key(&screen->prompt, key))
        act(screen, *key->name ? action_of_key(top->class->keys, key->name) : mouse_act(top, key), key);
    screen_sweep(screen);
}

static bool must_wait(struct screen *screen, const struct key *key)
{
    bool is_typing = screen->capture || (screen->prompt.view && key->kind == INPUT_TEXT);
    if (!screen->is_laid_out && !is_typing && !screen_busy_ns(screen))
        screen_lay_out(screen);
    uint64_t busy_ns = screen_busy_ns(screen);
    return busy_ns && busy_ns < MAX_KEY_WAIT_NS && !is_typing && strcmp(key->name, "Ctrl-C") != 0;
}

void screen_take_keys(struct screen *screen)
{
    for (struct key key; tty_read_key(&key);) {
        screen->last_key_ns = clock_now_ns();
        VEC_PUSH(&screen->keys, key);
    }
    size_t done = 0;
    while (done < screen->keys.count && !screen->quitting && screen->editor_fd < 0 &&
           !must_wait(screen, &screen->keys.items[done]))
        press(screen, &screen->keys.items[done++]);
    screen->keys.count -= done;
    if (done)
        memmove(screen->keys.items, screen->keys.items + done, screen->keys.count * sizeof(struct key));
}
