/* A view is a few callbacks. Views stand on a stack, whose titles are the breadcrumb; the top one is drawn
 * and has the keys. The screen is drawn anew after every key and every wake, so nothing asks for that. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "ui/actions.h"
#include "ui/draw.h"
#include "ui/list.h"

struct screen;
struct view;

/* One entry of the footer. */
struct hint {
    enum action action;
    const char *label; /* untranslated; NULL for the action's own */
};

/* Only `destroy` is required. A view without `draw` is a frame: it lies at the bottom of the stack, shows
 * around the others, and is offered the actions that the top view leaves. */
struct view_class {
    enum key_group keys;

    /* All between the breadcrumb and the footer. */
    void (*draw)(struct view *view, struct rect area);

    /* Of a frame: takes its part off the area, and draws it. */
    void (*draw_frame)(struct view *view, struct rect *area);

    /* Words at the start of the header, such as PAUSED. Called for each view on the stack. */
    void (*badge)(struct view *view, struct pen *pen);

    /* False leaves the action to the screen, which moves `list`, closes the view on ACTION_BACK, and does
     * help and quit. ACTION_SUSPEND first goes to every view on the stack, and cannot be refused. */
    bool (*act)(struct view *view, enum action action);

    /* The user has typed a character that is no key here. */
    void (*typed)(struct view *view, const char *text);

    /* The user has moved in one of its lists, by a key or the mouse. The mouse also makes it `list`, and a
     * click on what was selected already is ACTION_ENTER. */
    void (*moved)(struct view *view);

    /* While true, keys wait their turn (for two seconds at most), so that what is typed ahead acts on the
     * answer that is on its way. */
    bool (*busy)(struct view *view);

    /* `fd` is readable, or `wake_at_ns` has come. Called for any view on the stack. */
    void (*wake)(struct view *view);

    /* tprof goes on after ACTION_SUSPEND. Called for each view on the stack. */
    void (*resumed)(struct view *view);

    /* It has become the top view again. */
    void (*uncovered)(struct view *view);

    /* Frees the struct that the view is part of. Also called when the user quits or the terminal is lost. */
    void (*destroy)(struct view *view);
};

/* The first member of each view's own struct. */
struct view {
    const struct view_class *class;
    struct screen *screen;
    char *title;
    const struct hint *hints; /* its keys, the most needed first, up to ACTION_NONE; or NULL */
    struct list *list;        /* the one that has the keys, or NULL */
    int fd;                   /* or -1 */
    uint64_t wake_at_ns;      /* of clock_now_ns, or 0; cleared before `wake` */
    bool woke_in_vain;        /* `wake` may set it, if there is nothing new to draw */
    bool closed;
};

/* Fills in the zeroed `view`, with no fd, and puts it on top. */
void view_open(struct view *view, struct screen *screen, const struct view_class *class, const char *title);
void view_set_title(struct view *view, const char *format, ...) PRINTF_LIKE(2, 3);

/* A `destroy` for a view that owns nothing. */
void view_free(struct view *view);

/* Closes it and all above it; they are destroyed once the present callback has returned. Closing the last
 * view that draws ends the screen. */
void view_close(struct view *view);

/* Shows a line above the footer, until the next key or for a few seconds. */
void screen_say(struct screen *screen, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);

/* Shows the error likewise, and destroys it. Takes NULL too. */
void screen_fail(struct screen *screen, struct error *error);

/* When the last key was pressed, by clock_now_ns. */
uint64_t screen_last_key_ns(const struct screen *screen);

/* Gives the terminal to $EDITOR. Returns at once; views are woken as ever meanwhile. */
void screen_edit(struct screen *screen, const char *path, uint32_t line);

enum prompt_event {
    PROMPT_CHANGED,
    PROMPT_ACCEPTED,
    PROMPT_CANCELLED,
};

/* Asks for a line of text in the footer. The label and the first text are copied. */
typedef void prompt_handler(struct view *view, enum prompt_event event, const char *text);
void view_prompt(struct view *view, const char *label, const char *text, prompt_handler *handler);

/* Asks a question, of any length, that y or n answers. Esc withdraws it without a call. */
typedef void answer_handler(struct view *view, bool yes);
void view_confirm(struct view *view, answer_handler *handler, const char *format, ...) PRINTF_LIKE(3, 4);
