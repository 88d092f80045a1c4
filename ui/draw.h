/* Drawing. Every text may be any bytes: it is made printable here, and cut to its room. An area may be
 * empty or of negative size, so that a layout needs no special case for a tiny terminal. */
#pragma once

#include <stdbool.h>

#include "base/activity.h"
#include "base/alloc.h"

/* What a text means. Colours follow from that, or without them bold and dim. */
enum style {
    STYLE_PLAIN,
    STYLE_DIM,
    STYLE_STRONG,
    STYLE_TITLE,
    STYLE_KEY,
    STYLE_OWN, /* a function of the program's own */
    STYLE_LIBRARY,
    STYLE_KERNEL,
    STYLE_PLACE,
    STYLE_RUNNING,
    STYLE_QUEUED,
    STYLE_WAITING,
    STYLE_LOCKED,
    STYLE_WARNING,
    STYLE_ERROR,
    STYLE_CHANGED, /* a value that has changed, a match, the line in question */
    STYLE_BADGE,   /* a state, such as PAUSED */
    STYLE_ALARM,   /* the same, for a deadlock */
    STYLE_FLAME_OWN,
    STYLE_FLAME_OWN_OTHER, /* so that levels differ */
    STYLE_FLAME_LIBRARY,
    STYLE_FLAME_LIBRARY_OTHER,
    STYLE_FLAME_KERNEL,
    STYLE_FLAME_KERNEL_OTHER,
    STYLE_COUNT
};

struct place;
enum style style_of_place(const struct place *place);
enum style style_of_state(enum thread_state state, enum wait_kind kind);

/* Each is one column wide, and has an ASCII form. */
enum glyph {
    GLYPH_CLOSED,
    GLYPH_OPEN,
    GLYPH_POINTER,
    GLYPH_CRUMB,
    GLYPH_DOT,
    GLYPH_ELLIPSIS,
    GLYPH_HORIZONTAL,
    GLYPH_VERTICAL,
    GLYPH_EDGE,
    GLYPH_TIMES,
    GLYPH_ASCENDING,
    GLYPH_DESCENDING,
    GLYPH_MARK,
    GLYPH_FULL,
    GLYPH_DARK,
    GLYPH_MEDIUM,
    GLYPH_LIGHT,
    GLYPH_COUNT
};

const char *glyph(enum glyph glyph);

struct rect {
    int y, x, height, width;
};

/* Each takes so much off one side of the area, or all that there is, and returns it. */
struct rect rect_take_top(struct rect *area, int height);
struct rect rect_take_bottom(struct rect *area, int height);
struct rect rect_take_left(struct rect *area, int width);

/* What lies behind a pen's text. */
enum ground {
    GROUND_PLAIN,
    GROUND_SELECTED,
    GROUND_MARKED, /* the selection of a pane that does not have the keys */
    GROUND_HEADING,
    GROUND_COUNT
};

/* Writes along one line, from x up to end. */
struct pen {
    int y, x, end;
    enum ground ground;
};

/* A pen on a line of the area, which it fills with the ground. Outside the area it writes nothing. */
struct pen pen_on(struct rect area, int line, enum ground ground);

static inline int pen_room(const struct pen *pen)
{
    return pen->end - pen->x;
}

void pen_text(struct pen *pen, enum style style, const char *text);
void pen_format(struct pen *pen, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);
void pen_repeat(struct pen *pen, enum style style, const char *text, int times);
void pen_skip(struct pen *pen, int columns);

/* A pen for the next so many columns, which this one skips. */
struct pen pen_split(struct pen *pen, int width);

enum alignment {
    ALIGN_LEFT,
    ALIGN_RIGHT,
    ALIGN_TAIL, /* to the left, but what is too long loses its start, as a path should */
    ALIGN_ENDS, /* or its arguments and then its middle, as the name of a function should */
};

/* Takes exactly `width` columns. An ellipsis marks a cut. */
void pen_field(struct pen *pen, enum style style, int width, enum alignment alignment, const char *text);

/* A line of source: tabs are expanded, and the first `scroll` columns left out. */
void pen_source(struct pen *pen, enum style style, const char *text, int scroll);

/* A bar of `width` columns, filled by a fraction in eighths of a column. */
void pen_bar(struct pen *pen, enum style style, int width, double fraction);

/* The columns that a text takes when it is drawn. */
int draw_width(const char *text);

/* Takes the top line of the area for a rule with a title in it, which may be "". */
void draw_rule(struct rect *area, bool focused, const char *format, ...) PRINTF_LIKE(3, 4);

/* Takes the left column of the area for a vertical rule. */
void draw_divider(struct rect *area);

/* Takes as many lines off the top as the text needs, broken between words. */
void draw_paragraph(struct rect *area, enum style style, const char *text);
int draw_paragraph_height(int width, const char *text);
