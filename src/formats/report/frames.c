/* A stack in a text report. */
#include "base/i18n.h"
#include "base/text.h"
#include "formats/report/writers.h"

enum {
    INDENT = 6,
    LONGEST_CYCLE = 16, /* frames */
    LEAST_REPEATS = 3,  /* that are worth a line of their own */
};

static void write_frame(FILE *out, const struct row_frame *frame)
{
    AUTO_FREE char *function = text_printable(frame->place.function);
    AUTO_FREE char *place =
        frame->place.line ? place_format(&frame->place) : text_printable(frame->place.module);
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

/* How often the `length` frames from `first` come again, one time after the other. */
static size_t count_repeats(const struct row *row, size_t first, size_t length)
{
    size_t end = first + length;
    while (end < row->frame_count && selector_equal(&row->frames[end].line, &row->frames[end - length].line))
        end++;
    return (end - first) / length - 1;
}

void report_write_frames(FILE *out, const struct row *row)
{
    for (size_t i = 0; i < row->frame_count;) {
        size_t length = 1;
        while (length <= LONGEST_CYCLE && count_repeats(row, i, length) < LEAST_REPEATS)
            length++;
        if (length > LONGEST_CYCLE) {
            write_frame(out, &row->frames[i++]);
            continue;
        }
        size_t repeats = count_repeats(row, i, length);
        for (size_t j = 0; j < length; j++)
            write_frame(out, &row->frames[i + j]);
        fprintf(out, "%*s ", INDENT, "");
        fprintf(out,
                ngettext("... the last %zu frame, %zu more times\n",
                         "... the last %zu frames, %zu more times\n", length),
                length, repeats);
        i += length * (repeats + 1);
    }
    if (row->cut)
        fprintf(out, "%*s %s\n", INDENT, "", _("... cut: the stack could not be followed further"));
}
