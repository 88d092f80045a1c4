/* What surrounds every view: the header's badges, the breadcrumb, the message and the footer. */
#include <sys/param.h>

#include "base/i18n.h"
#include "ui/mouse.h"
#include "ui/screen.h"

enum {
    HINT_GAP = 2,
    CRUMB_GAP = 3,
    MAX_CRUMB_WIDTH = 48,
};

static void draw_badges(struct screen *screen, struct rect *area)
{
    struct pen pen = pen_on(*area, 0, GROUND_PLAIN);
    for (size_t i = screen->views.count; i-- > 0;) {
        struct view *view = screen->views.items[i];
        int from_x = pen.x;
        if (view->class->badge)
            view->class->badge(view, &pen);
        pen_skip(&pen, pen.x > from_x);
    }
    rect_take_top(area, pen.x > area->x);
}

static int crumb_width(const struct view *view)
{
    return MIN(draw_width(view->title), MAX_CRUMB_WIDTH);
}

static void return_to_crumb(struct view *top, size_t index)
{
    struct screen *screen = top->screen;
    if (index + 1 < screen->views.count)
        view_close(screen->views.items[index + 1]);
}

static void draw_breadcrumb(struct screen *screen, struct rect *area)
{
    struct pen pen = pen_on(rect_take_top(area, 1), 0, GROUND_PLAIN);
    size_t root = screen->views.count - screen_depth(screen), last = screen->views.count - 1, first = last;
    int room = pen_room(&pen) - draw_width(screen->views.items[last]->title) - CRUMB_GAP - 2;
    while (first > root && (room -= crumb_width(screen->views.items[first - 1]) + CRUMB_GAP) >= 0)
        first--;

    pen_skip(&pen, 1);
    if (first > root)
        pen_format(&pen, STYLE_DIM, "%s %s ", glyph(GLYPH_ELLIPSIS), glyph(GLYPH_CRUMB));
    for (size_t i = first; i < last; i++) {
        const struct view *view = screen->views.items[i];
        int from_x = pen.x;
        pen_field(&pen, STYLE_PLAIN, crumb_width(view), ALIGN_LEFT, view->title);
        mouse_on_click(&pen, from_x, return_to_crumb, i);
        pen_format(&pen, STYLE_DIM, " %s ", glyph(GLYPH_CRUMB));
    }
    pen_field(&pen, STYLE_TITLE, pen_room(&pen), ALIGN_LEFT, screen->views.items[last]->title);
}

/* Of two actions that mirror each other, the footer names the second, and shows the keys of both. */
static char *hint_keys(enum action action)
{
    bool is_pair = action == ACTION_SORT_RIGHT || action == ACTION_LATER;
    return xasprintf("%s%s", is_pair ? action_info(action - 1)->keys[0] : "", action_info(action)->keys[0]);
}

static const char *hint_label(struct hint hint)
{
    return _(hint.label ? hint.label : action_info(hint.action)->label);
}

static int hint_width(struct hint hint)
{
    AUTO_FREE char *keys = hint_keys(hint.action);
    return draw_width(keys) + 1 + draw_width(hint_label(hint)) + HINT_GAP;
}

static void draw_hint(struct pen *pen, struct hint hint)
{
    if (hint_width(hint) - HINT_GAP > pen_room(pen))
        return;
    AUTO_FREE char *keys = hint_keys(hint.action);
    int from_x = pen->x;
    pen_text(pen, STYLE_KEY, keys);
    pen_format(pen, STYLE_PLAIN, " %s", hint_label(hint));
    mouse_on_action(pen, from_x, hint.action);
    pen_skip(pen, HINT_GAP);
}

static void draw_footer(struct view *top, struct rect area)
{
    static const struct hint help = {ACTION_HELP, NULL}, quit = {ACTION_QUIT, NULL};
    struct pen pen = pen_on(area, 0, GROUND_HEADING);
    if (top->screen->capture)
        return;
    pen_skip(&pen, 1);
    struct pen own = pen_split(&pen, pen_room(&pen) - hint_width(help) - hint_width(quit));
    if (screen_depth(top->screen) > 1 && top->class->keys != KEYS_INSPECTOR)
        draw_hint(&own, (struct hint){ACTION_BACK, NULL});
    for (const struct hint *hint = top->hints;
         hint && hint->action != ACTION_NONE && hint_width(*hint) - 1 <= pen_room(&own); hint++)
        draw_hint(&own, *hint);
    pen_skip(&pen, 1);
    draw_hint(&pen, help);
    draw_hint(&pen, quit);
}

static void draw_message(const struct screen *screen, struct rect area)
{
    struct rect lines = rect_take_bottom(&area, draw_paragraph_height(area.width, screen->message));
    draw_paragraph(&lines, screen->message_style, screen->message);
}

struct pen screen_lay_out(struct screen *screen)
{
    screen->is_laid_out = true;
    mouse_forget();
    struct view *top = screen_top(screen);
    struct rect whole = tty_begin_picture(), area = whole;
    struct rect footer = rect_take_bottom(&area, 1), above_footer = area;
    draw_badges(screen, &area);
    VEC_EACH (view, &screen->views)
        if ((*view)->class->draw_frame)
            (*view)->class->draw_frame(*view, &area);
    if (screen_depth(screen) > 1)
        draw_breadcrumb(screen, &area);
    top->class->draw(top, area);

    if (screen->message)
        draw_message(screen, above_footer);
    struct pen cursor = {0};
    if (screen->prompt.view)
        cursor = prompt_draw(&screen->prompt, whole);
    else
        draw_footer(top, footer);
    return cursor;
}

void screen_draw(struct screen *screen)
{
    struct pen cursor = screen_lay_out(screen);
    tty_end_picture(pen_room(&cursor) > 0 ? &cursor : NULL);
}
