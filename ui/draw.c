#include "ui/draw.h"

#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/vec.h"
#include "ui/theme.h"

enum {
    TAB_WIDTH = 8,
    EIGHTHS = 8,
    MAX_BYTES_PER_COLUMN = 16, /* a character with a few accents on it */
};

typedef VEC(wchar_t) wide_text;

static void wide_deinit(wide_text *wide)
{
    VEC_FREE(wide);
}

static wchar_t take_character(const char **utf8)
{
    unsigned char lead = (unsigned char)*(*utf8)++;
    if (lead < 0x80)
        return lead;
    int followers = __builtin_clz(~((unsigned)lead << 24)) - 1;
    wchar_t code = lead & (0x3f >> followers);
    while (followers--)
        code = code << 6 | (*(*utf8)++ & 0x3f);
    return code;
}

/* Printable, and with a stand-in for each character that the locale lacks. */
static wide_text widen(const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    wide_text wide = {0};
    for (const char *rest = printable; *rest;) {
        wchar_t code = take_character(&rest);
        VEC_PUSH(&wide, wcwidth(code) >= 0 ? code : code == L'±' ? L' ' : code == L'µ' ? L'u' : L'?');
    }
    return wide;
}

static int wide_width(const wide_text *wide)
{
    return wide->count ? wcswidth(wide->items, wide->count) : 0;
}

/* How many characters from `first` on fit into the columns. */
static size_t wide_fit(const wide_text *wide, size_t first, int columns)
{
    size_t end = first;
    while (end < wide->count && (columns -= wcwidth(wide->items[end])) >= 0)
        end++;
    return end - first;
}

static void pen_wide(struct pen *pen, enum style style, const wide_text *wide, size_t first, size_t count)
{
    count = MIN(count, wide_fit(wide, first, pen_room(pen)));
    if (!count || pen_room(pen) <= 0)
        return;
    /* Given a length, curses still reads one character beyond it: so it gets a terminated copy. */
    AUTO_FREE wchar_t *text = xmemdup(wide->items + first, count * sizeof *text, (count + 1) * sizeof *text);
    theme_use(style, pen->ground);
    mvaddwstr(pen->y, pen->x, text);
    pen->x += wcswidth(text, count);
}

int draw_width(const char *text)
{
    int plain = 0;
    while (text[plain] >= ' ' && text[plain] <= '~')
        plain++;
    if (!text[plain])
        return plain;
    AUTO(wide_deinit) wide_text wide = widen(text);
    return wide_width(&wide);
}

static int clamp_size(int wanted, int available)
{
    return MAX(0, MIN(wanted, available));
}

struct rect rect_take_top(struct rect *area, int height)
{
    struct rect part = {area->y, area->x, clamp_size(height, area->height), area->width};
    area->y += part.height;
    area->height -= part.height;
    return part;
}

struct rect rect_take_bottom(struct rect *area, int height)
{
    height = clamp_size(height, area->height);
    area->height -= height;
    return (struct rect){area->y + area->height, area->x, height, area->width};
}

struct rect rect_take_left(struct rect *area, int width)
{
    struct rect part = {area->y, area->x, area->height, clamp_size(width, area->width)};
    area->x += part.width;
    area->width -= part.width;
    return part;
}

struct pen pen_on(struct rect area, int line, enum ground ground)
{
    bool inside = line >= 0 && line < area.height && area.width > 0;
    struct pen pen = {area.y + line, area.x, area.x + (inside ? area.width : 0), ground};
    if (inside) {
        theme_use(STYLE_PLAIN, ground);
        mvhline(pen.y, pen.x, ' ', area.width);
    }
    return pen;
}

void pen_text(struct pen *pen, enum style style, const char *text)
{
    if (pen_room(pen) <= 0)
        return;
    AUTO(wide_deinit) wide_text wide = widen(text);
    pen_wide(pen, style, &wide, 0, wide.count);
}

void pen_format(struct pen *pen, enum style style, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    pen_text(pen, style, text);
}

void pen_repeat(struct pen *pen, enum style style, const char *text, int times)
{
    AUTO(wide_deinit) wide_text one = widen(text), all = {0};
    for (int i = MIN(times, pen_room(pen)); i > 0; i--)
        VEC_APPEND(&all, one.items, one.count);
    pen_wide(pen, style, &all, 0, all.count);
}

void pen_skip(struct pen *pen, int columns)
{
    pen->x += clamp_size(columns, pen_room(pen));
}

struct pen pen_split(struct pen *pen, int width)
{
    struct pen part = *pen;
    pen_skip(pen, width);
    part.end = pen->x;
    return part;
}

void pen_field(struct pen *pen, enum style style, int width, enum alignment alignment, const char *text)
{
    struct pen field = pen_split(pen, width);
    AUTO_FREE char *shrunk =
        alignment == ALIGN_ENDS ? text_shrink_arguments(text, (size_t)MAX(pen_room(&field), 0)) : NULL;
    AUTO(wide_deinit) wide_text wide = widen(shrunk ?: text);
    int excess = wide_width(&wide) - pen_room(&field);
    if (excess <= 0) {
        pen_skip(&field, alignment == ALIGN_RIGHT ? -excess : 0);
        pen_wide(&field, style, &wide, 0, wide.count);
        return;
    }
    int kept = pen_room(&field) - 1;
    int head = alignment == ALIGN_TAIL ? 0 : alignment == ALIGN_ENDS ? kept * 2 / 5 : kept;
    pen_wide(&field, style, &wide, 0, wide_fit(&wide, 0, head));
    pen_text(&field, style, glyph(GLYPH_ELLIPSIS));
    if (head < kept)
        pen_wide(&field, style, &wide, wide_fit(&wide, 0, wide_width(&wide) - pen_room(&field) - 1) + 1,
                 wide.count);
}

void pen_source(struct pen *pen, enum style style, const char *text, int scroll)
{
    /* Generated code has lines of megabytes. */
    AUTO_FREE char *start = xstrndup(text, (size_t)MAX(0, scroll + pen_room(pen)) * MAX_BYTES_PER_COLUMN);
    AUTO(wide_deinit) wide_text line = {0};
    int column = 0;
    for (char *rest = start; rest;) {
        AUTO(wide_deinit) wide_text piece = widen(strsep(&rest, "\t"));
        VEC_APPEND(&line, piece.items, piece.count);
        column += wide_width(&piece);
        for (int blanks = rest ? TAB_WIDTH - column % TAB_WIDTH : 0; blanks > 0; blanks--, column++)
            VEC_PUSH(&line, L' ');
    }
    pen_wide(pen, style, &line, scroll > 0 ? wide_fit(&line, 0, scroll) : 0, line.count);
}

void pen_bar(struct pen *pen, enum style style, int width, double fraction)
{
    static const char *const ends[EIGHTHS] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    struct pen bar = pen_split(pen, width);
    int eighths = (int)lround(fmin(fmax(fraction, 0), 1) * width * EIGHTHS);
    /* Without colours, shade tells waiting from running. */
    bool shaded = !theme_has_colour() && (style == STYLE_WAITING || style == STYLE_LOCKED);
    if (shaded || !theme_has_unicode()) {
        pen_repeat(&bar, style, glyph(shaded ? GLYPH_LIGHT : GLYPH_FULL), (eighths + EIGHTHS / 2) / EIGHTHS);
        return;
    }
    pen_repeat(&bar, style, glyph(GLYPH_FULL), eighths / EIGHTHS);
    pen_text(&bar, style, ends[MAX(eighths, 0) % EIGHTHS]);
}

void draw_rule(struct rect *area, bool focused, const char *format, ...)
{
    AUTO_FREE char *title = FORMATTED(format);

    struct pen pen = pen_on(rect_take_top(area, 1), 0, GROUND_PLAIN);
    pen_text(&pen, STYLE_DIM, glyph(GLYPH_HORIZONTAL));
    if (*title) {
        pen_skip(&pen, 1);
        pen_field(&pen, focused ? STYLE_TITLE : STYLE_PLAIN, draw_width(title), ALIGN_LEFT, title);
        pen_skip(&pen, 1);
    }
    pen_repeat(&pen, STYLE_DIM, glyph(GLYPH_HORIZONTAL), pen_room(&pen));
}

void draw_divider(struct rect *area)
{
    struct rect column = rect_take_left(area, 1);
    for (int line = 0; line < column.height; line++) {
        struct pen pen = pen_on(column, line, GROUND_PLAIN);
        pen_text(&pen, STYLE_DIM, glyph(GLYPH_VERTICAL));
    }
}

/* How many characters from `first` on make one line, with the blank that ends it. Never none. */
static size_t line_length(const wide_text *wide, size_t first, int width)
{
    size_t fitting = wide_fit(wide, first, width);
    if (first + fitting == wide->count)
        return fitting;
    for (size_t length = fitting; length > 0; length--)
        if (wide->items[first + length] == L' ')
            return length + 1;
    return MAX(fitting, 1);
}

void draw_paragraph(struct rect *area, enum style style, const char *text)
{
    AUTO(wide_deinit) wide_text wide = widen(text);
    for (size_t first = 0, length; first < wide.count && area->height > 0; first += length) {
        length = line_length(&wide, first, area->width);
        struct pen pen = pen_on(rect_take_top(area, 1), 0, GROUND_PLAIN);
        pen_wide(&pen, style, &wide, first, length);
    }
}

int draw_paragraph_height(int width, const char *text)
{
    AUTO(wide_deinit) wide_text wide = widen(text);
    int height = 0;
    for (size_t first = 0; first < wide.count; first += line_length(&wide, first, width))
        height++;
    return height;
}
