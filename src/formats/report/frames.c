/* A stack in a text report. */
#include <sys/param.h>

#include "base/i18n.h"
#include "base/text.h"
#include "formats/report/writers.h"

enum {
    INDENT = 6,
    LEAST_TURNS = 4, /* that are worth a line of their own */
};

static void write_frame(FILE *out, const struct row_frame *frame, size_t width)
{
    AUTO_FREE char *place =
        frame->place.line ? place_format(&frame->place) : text_printable(frame->place.module);
    AUTO_FREE char *name = text_printable(frame->place.function);
    AUTO_FREE char *function =
        text_shrink_arguments(name, width - MIN(INDENT + strlen("   ") + text_width(place), width));
    fprintf(out, "%*s %s", INDENT, frame->common ? "*" : "", function);
    if (frame->arguments) {
        AUTO_FREE char *arguments = text_printable(frame->arguments);
        fprintf(out, " (%s)", arguments);
    }
    if (*place)
        fprintf(out, "  %s", place);
    if (frame->inlined)
        fprintf(out, "  %s", _("(inlined)"));
    if (frame->inferred)
        fprintf(out, "  %s", _("(inferred)"));
    fputc('\n', out);
}

void report_write_frames(FILE *out, const struct row *row, size_t width)
{
    for (size_t i = 0; i < row->frame_count;) {
        struct cycle cycle = row_cycle_at(row, i, LEAST_TURNS);
        for (size_t j = 0; j < cycle.length; j++)
            write_frame(out, &row->frames[i + j], width);
        if (cycle.turns > 1) {
            fprintf(out, "%*s ", INDENT, "");
            fprintf(out,
                    ngettext("... the last %zu frame, %zu more times\n",
                             "... the last %zu frames, %zu more times\n", cycle.length),
                    cycle.length, cycle.turns - 1);
        }
        i += cycle.length * cycle.turns;
    }
    if (row->cut)
        fprintf(out, "%*s %s\n", INDENT, "", _("... cut: the stack could not be followed further"));
}
