#include "ui/theme.h"

#include <langinfo.h>

#include "query/query.h"

enum {
    DEFAULT = -1, /* the terminal's own colour */
    RICH_PALETTE = 256,
};

struct colours {
    int foreground, background;
};

#define TEXT(colour, on_dark, attributes, without_colour) \
    { \
        colour, on_dark, attributes, without_colour, {0}, \
        { \
            0 \
        } \
    }

/* On the plain ground, text keeps to the first eight colours, which suit the user's background be it light or
 * dark. The other grounds are dark, and `on_dark` is the text's colour there. */
static const struct look {
    int colour, on_dark;
    attr_t attributes, without_colour;
    struct colours block, rich_block; /* of a style that has a background of its own */
} looks[STYLE_COUNT] = {
    [STYLE_PLAIN] = TEXT(DEFAULT, 255, A_NORMAL, A_NORMAL),
    [STYLE_DIM] = TEXT(DEFAULT, 250, A_DIM, A_DIM),
    [STYLE_STRONG] = TEXT(DEFAULT, 231, A_BOLD, A_BOLD),
    [STYLE_TITLE] = TEXT(COLOR_CYAN, 123, A_BOLD, A_BOLD),
    [STYLE_KEY] = TEXT(COLOR_CYAN, 123, A_BOLD, A_BOLD),
    [STYLE_OWN] = TEXT(DEFAULT, 231, A_BOLD, A_BOLD),
    [STYLE_LIBRARY] = TEXT(DEFAULT, 252, A_DIM, A_NORMAL),
    [STYLE_KERNEL] = TEXT(COLOR_RED, 217, A_NORMAL, A_DIM),
    [STYLE_PLACE] = TEXT(COLOR_CYAN, 123, A_NORMAL, A_NORMAL),
    [STYLE_RUNNING] = TEXT(COLOR_GREEN, 120, A_NORMAL, A_NORMAL),
    [STYLE_QUEUED] = TEXT(COLOR_YELLOW, 228, A_NORMAL, A_NORMAL),
    [STYLE_WAITING] = TEXT(COLOR_BLUE, 111, A_NORMAL, A_NORMAL),
    [STYLE_LOCKED] = TEXT(COLOR_MAGENTA, 213, A_NORMAL, A_NORMAL),
    [STYLE_WARNING] = TEXT(COLOR_YELLOW, 228, A_NORMAL, A_NORMAL),
    [STYLE_ERROR] = TEXT(COLOR_RED, 210, A_BOLD, A_BOLD),
    [STYLE_CHANGED] = TEXT(COLOR_YELLOW, 228, A_BOLD, A_BOLD | A_UNDERLINE),
    [STYLE_BADGE] = {.without_colour = A_REVERSE,
                     .block = {COLOR_BLACK, COLOR_YELLOW},
                     .rich_block = {16, 221}},
    [STYLE_ALARM] = {.attributes = A_BOLD,
                     .without_colour = A_REVERSE | A_BOLD,
                     .block = {COLOR_WHITE, COLOR_RED},
                     .rich_block = {231, 160}},
    [STYLE_FLAME_OWN] = {.without_colour = A_BOLD,
                         .block = {COLOR_BLACK, COLOR_YELLOW},
                         .rich_block = {16, 214}},
    [STYLE_FLAME_OWN_OTHER] = {.without_colour = A_BOLD,
                               .block = {COLOR_BLACK, COLOR_RED},
                               .rich_block = {16, 209}},
    [STYLE_FLAME_LIBRARY] = {.block = {COLOR_BLACK, COLOR_WHITE}, .rich_block = {16, 145}},
    [STYLE_FLAME_LIBRARY_OTHER] = {.block = {COLOR_BLACK, COLOR_GREEN}, .rich_block = {16, 109}},
    [STYLE_FLAME_KERNEL] = {.block = {COLOR_BLACK, COLOR_MAGENTA}, .rich_block = {16, 176}},
    [STYLE_FLAME_KERNEL_OTHER] = {.block = {COLOR_WHITE, COLOR_BLUE}, .rich_block = {16, 140}},
};

static const struct {
    int rich_background;
    struct colours colours;
    attr_t without_colour;
} grounds[GROUND_COUNT] = {
    [GROUND_SELECTED] = {24, {COLOR_BLACK, COLOR_CYAN}, A_REVERSE},
    [GROUND_MARKED] = {238, {COLOR_WHITE, COLOR_BLUE}, A_BOLD},
    [GROUND_HEADING] = {236, {COLOR_BLACK, COLOR_WHITE}, A_UNDERLINE},
};

static bool has_colour, has_unicode;

void theme_init(void)
{
    const char *no_colour = getenv("NO_COLOR");
    has_colour =
        !(no_colour && *no_colour) && has_colors() && start_color() == OK && use_default_colors() == OK;
    has_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

bool theme_has_colour(void)
{
    return has_colour;
}

bool theme_has_unicode(void)
{
    return has_unicode;
}

static void use(attr_t attributes, struct colours colours)
{
    int pair = has_colour ? alloc_pair(colours.foreground, colours.background) : 0;
    attr_set(attributes, (short)(pair < 0 ? 0 : pair), NULL);
}

void theme_use(enum style style, enum ground ground)
{
    const struct look *look = &looks[style];
    bool rich = COLORS >= RICH_PALETTE, is_block = look->rich_block.background != 0;
    attr_t undimmed = look->attributes & ~A_DIM;
    if (!has_colour && ground == GROUND_PLAIN)
        use(look->without_colour, (struct colours){0});
    else if (!has_colour)
        use((look->without_colour & ~A_DIM) | grounds[ground].without_colour, (struct colours){0});
    else if (is_block && ground != GROUND_SELECTED)
        use(look->attributes, rich ? look->rich_block : look->block);
    else if (ground == GROUND_PLAIN)
        use(look->attributes, (struct colours){look->colour, DEFAULT});
    else if (rich)
        use(undimmed, (struct colours){is_block ? looks[STYLE_STRONG].on_dark : look->on_dark,
                                       grounds[ground].rich_background});
    else /* Bold black is grey on many terminals. */
        use(style == STYLE_CHANGED ? A_UNDERLINE : A_NORMAL, grounds[ground].colours);
}

enum style style_of_place(const struct place *place)
{
    return place->own ? STYLE_OWN : place->is_of_kernel ? STYLE_KERNEL : STYLE_LIBRARY;
}

enum style style_of_state(enum thread_state state, enum wait_kind kind)
{
    if (state == STATE_RUNNING)
        return STYLE_RUNNING;
    if (state == STATE_QUEUED)
        return STYLE_QUEUED;
    return wait_kind_is_sync(kind) ? STYLE_LOCKED : STYLE_WAITING;
}

const char *glyph(enum glyph glyph)
{
    static const struct {
        const char *unicode, *ascii;
    } glyphs[GLYPH_COUNT] = {
        [GLYPH_CLOSED] = {"▸", "+"},     [GLYPH_OPEN] = {"▾", "-"},       [GLYPH_POINTER] = {"›", ">"},
        [GLYPH_CRUMB] = {"›", ">"},      [GLYPH_DOT] = {"·", "."},        [GLYPH_ELLIPSIS] = {"…", "~"},
        [GLYPH_HORIZONTAL] = {"─", "-"}, [GLYPH_VERTICAL] = {"│", "|"},   [GLYPH_TIMES] = {"×", "x"},
        [GLYPH_ASCENDING] = {"▲", "^"},  [GLYPH_DESCENDING] = {"▼", "v"}, [GLYPH_MARK] = {"●", "*"},
        [GLYPH_FULL] = {"█", "#"},       [GLYPH_DARK] = {"▓", "+"},       [GLYPH_MEDIUM] = {"▒", "="},
        [GLYPH_LIGHT] = {"░", "-"},      [GLYPH_EDGE] = {"▏", "|"},
    };
    return has_unicode ? glyphs[glyph].unicode : glyphs[glyph].ascii;
}
