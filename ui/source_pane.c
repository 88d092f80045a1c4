#include "ui/source_pane.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/i18n.h"
#include "base/text.h"

enum {
    TITLE_WORDS_WIDTH = 22,
    REASON_INDENT = 2,
};

/* Why the spot has no text to show, or NULL if it has. The caller frees it. */
static char *obstacle(const struct source_spot *spot)
{
    if (!*spot->file && *spot->module == '[')
        return xasprintf(_("%s has no line numbers, and is not the code of a file"), spot->function);
    if (!*spot->file)
        return xasprintf(
            _("%s has no line numbers; they come from building with -g, or from a debug package"),
            spot->function);
    if (!spot->source)
        return xasprintf(_("reading %s"), spot->file);
    if (spot->source->state == SOURCE_MISSING)
        return xstrdup(spot->source->note ? spot->source->note : _("the source file is missing"));
    if (spot->source->state == SOURCE_NEWER && spot->is_of_earlier_build)
        return xasprintf(
            _("%s has changed since the first profile was recorded, and no longer has this line"),
            text_base_name(spot->file));
    if (spot->line > spot->source->lines.count)
        return xasprintf(_("%s has no line %u; it is not the file that was compiled"), spot->file,
                         spot->line);
    return NULL;
}

static bool is_on_path(const struct source_spot *spot, uint32_t line)
{
    for (size_t i = 0; i < spot->path_length; i++)
        if (spot->path[i] == line)
            return true;
    return false;
}

static void draw_lines(struct rect area, const struct source_spot *spot)
{
    const struct source *source = spot->source;
    uint32_t marked = spot->line;
    int count = (int)source->lines.count;
    int first = MAX(1, MIN((int)marked - (area.height - 1) / 2, count - area.height + 1));
    int digits = snprintf(NULL, 0, "%d", first + area.height);
    for (int number = first; number <= count && number - first < area.height; number++) {
        bool is_marked = spot->path ? is_on_path(spot, (uint32_t)number) : number == (int)marked;
        struct pen pen = pen_on(area, number - first, is_marked ? GROUND_MARKED : GROUND_PLAIN);
        pen_text(&pen, STYLE_KEY, is_marked ? glyph(GLYPH_POINTER) : " ");
        pen_format(&pen, is_marked ? STYLE_STRONG : STYLE_DIM, "%*d  ", digits, number);
        pen_source(&pen, is_marked ? STYLE_STRONG : STYLE_PLAIN, source->lines.items[number - 1], 0);
    }
}

int source_pane_height(const struct source_spot *spot, int width, int most)
{
    AUTO_FREE char *reason = *spot->file && !spot->source ? NULL : obstacle(spot);
    return reason ? MIN(1 + draw_paragraph_height(width - REASON_INDENT, reason), most) : most;
}

void source_pane_draw(struct rect area, const struct source_spot *spot)
{
    if (area.height <= 0)
        return;
    /* The line's number matters more than the file's folder. */
    bool fits = strlen(spot->function) + strlen(spot->file) + TITLE_WORDS_WIDTH <= (size_t)area.width;
    if (spot->line)
        draw_rule(&area, false, _("%s in %s, line %u"), spot->function,
                  fits ? spot->file : text_base_name(spot->file), spot->line);
    else
        draw_rule(&area, false, "%s", spot->function);
    AUTO_FREE char *reason = obstacle(spot);
    if (reason) {
        rect_take_left(&area, REASON_INDENT);
        draw_paragraph(&area, STYLE_DIM, reason);
        return;
    }
    if (spot->source->note)
        draw_paragraph(&area, STYLE_WARNING, spot->source->note);
    draw_lines(area, spot);
}

void source_pane_edit(struct screen *screen, const struct source_spot *spot)
{
    AUTO_FREE char *reason = obstacle(spot);
    AUTO_FREE char *path = reason ? NULL : source_path(spot->source);
    if (reason)
        screen_say(screen, STYLE_WARNING, "%s", reason);
    else if (!spot->source->way)
        screen_say(screen, STYLE_WARNING, _("%s is only in the recording, where no editor can open it"),
                   spot->file);
    else if (!path)
        screen_say(screen, STYLE_WARNING, _("%s is out of an editor's reach, or has been replaced"),
                   spot->file);
    else
        screen_edit(screen, path, spot->line);
}
