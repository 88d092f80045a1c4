#include "ui/frames.h"

#include <sys/param.h>

#include "base/i18n.h"
#include "ui/page.h"

enum {
    GUTTER_WIDTH = 2,
    GAP = 2,
};

void frames_deinit(struct frames *frames)
{
    VEC_FREE(&frames->entries);
}

static void list_entries(struct frames *frames)
{
    frames->entries.count = 0;
    for (size_t first = 0; frames->row && first < frames->row->frame_count;) {
        struct cycle cycle = frames->expanded ? (struct cycle){1, 1} : row_cycle_at(frames->row, first, 2);
        bool repeats = cycle.turns > 1;
        for (size_t i = 0; i < cycle.length; i++)
            VEC_PUSH(&frames->entries,
                     (struct frame_entry){first + i, repeats && i == 0 ? (uint32_t)cycle.turns : 0, repeats});
        first += cycle.length * cycle.turns;
    }
}

const struct row_frame *frames_at(const struct frames *frames, size_t index)
{
    return index < frames->entries.count ? &frames->row->frames[frames->entries.items[index].frame] : NULL;
}

const struct row_frame *frames_selected(const struct frames *frames)
{
    return frames_at(frames, frames->list.selected);
}

static size_t height_of(const struct frames *frames, size_t index)
{
    return frames->row->frame_count - frames->entries.items[index].frame;
}

static size_t choose_entry(const struct frames *frames)
{
    size_t count = frames->entries.count, index = 0;
    if (frames->chosen) {
        while (index + 1 < count && height_of(frames, index + 1) >= frames->height)
            index++;
        return index;
    }
    for (index = 0; index < count; index++)
        if (selector_equal(&frames_at(frames, index)->line, &frames->origin))
            return index;
    for (index = 0; index < count; index++)
        if (frames_at(frames, index)->place.own)
            return index;
    return 0;
}

void frames_show(struct frames *frames, const struct row *row, const struct selector *origin)
{
    frames->row = row;
    list_entries(frames);
    if (!row)
        return;
    frames->origin = *origin;
    list_set_count(&frames->list, frames->entries.count);
    list_select(&frames->list, choose_entry(frames));
}

void frames_moved(struct frames *frames)
{
    frames->chosen = frames_selected(frames) != NULL;
    if (frames->chosen)
        frames->height = height_of(frames, frames->list.selected);
}

static char *turns_text(const struct frame_entry *entry)
{
    return entry->turns ? xasprintf(" %s%u", glyph(GLYPH_TIMES), entry->turns) : xstrdup("");
}

static char *where(const struct row_frame *frame)
{
    return frame->place.line ? place_format(&frame->place) : xstrdup(frame->place.module);
}

static void draw_function(const struct frames *frames, size_t index, struct pen *pen)
{
    const struct row_frame *frame = frames_at(frames, index);
    AUTO_FREE char *turns = turns_text(&frames->entries.items[index]);
    enum style style =
        place_matches(&frame->place, frames->search) ? STYLE_CHANGED : style_of_place(&frame->place);
    int width = MIN(draw_width(frame->place.function), pen_room(pen) - draw_width(turns));
    pen_field(pen, style, width, ALIGN_LEFT, frame->place.function);
    pen_text(pen, STYLE_WARNING, turns);
}

static void draw_entry(void *context, size_t index, struct pen *pen)
{
    const struct frames *frames = context;
    const struct row_frame *frame = frames_at(frames, index);
    bool is_origin = selector_equal(&frame->line, &frames->origin);
    pen_text(pen, STYLE_KEY, frame->common ? glyph(GLYPH_MARK) : is_origin ? glyph(GLYPH_POINTER) : " ");
    pen_text(pen, STYLE_WARNING, frames->entries.items[index].in_cycle ? glyph(GLYPH_VERTICAL) : " ");
    struct pen function = pen_split(pen, frames->function_width);
    draw_function(frames, index, &function);
    pen_skip(pen, GAP);
    AUTO_FREE char *place = where(frame);
    pen_field(pen, frame->place.line ? STYLE_PLACE : STYLE_DIM, frames->place_width, ALIGN_TAIL, place);
    pen_skip(pen, GAP);
    const char *remark = frame->inferred ? _("inferred") : frame->inlined ? _("inlined") : "";
    if (*remark && (frame->inferred || draw_width(remark) <= pen_room(pen)))
        pen_format(pen, frame->inferred ? STYLE_WARNING : STYLE_DIM, "%s ", remark);
    if (frame->arguments)
        pen_field(pen, STYLE_PLAIN, pen_room(pen), ALIGN_LEFT, frame->arguments);
}

static void fit_columns(struct frames *frames, int width)
{
    int function_width = 0, place_width = 0;
    bool has_arguments = false;
    for (size_t i = 0; i < frames->entries.count; i++) {
        const struct row_frame *frame = frames_at(frames, i);
        AUTO_FREE char *turns = turns_text(&frames->entries.items[i]), *place = where(frame);
        function_width = MAX(function_width, draw_width(frame->place.function) + draw_width(turns));
        place_width = MAX(place_width, draw_width(place));
        has_arguments |= frame->arguments && *frame->arguments;
    }
    int room = (has_arguments ? width * 2 / 3 : width) - GUTTER_WIDTH - GAP;
    frames->place_width = MIN(place_width, MAX(room - function_width, room * 2 / 5));
    frames->function_width = MIN(function_width, room - frames->place_width);
}

void frames_draw(struct frames *frames, struct rect area, bool focused, const char *search)
{
    if (!frames->row)
        return;
    frames->search = search;
    fit_columns(frames, area.width);
    int height = MIN((int)frames->entries.count, area.height - frames->row->cut);
    list_draw(&frames->list, rect_take_top(&area, height), focused, draw_entry, frames);
    struct pen pen = pen_on(area, 0, GROUND_PLAIN);
    pen_skip(&pen, GUTTER_WIDTH);
    pen_text(&pen, STYLE_WARNING, frames->row->cut ? _("cut: its callers could not be followed") : "");
}
