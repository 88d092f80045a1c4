/* Cells as a person reads them. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/i18n.h"
#include "base/text.h"
#include "query/columns.h"

char *place_format(const struct place *place)
{
    if (!place->line)
        return xstrdup("");
    AUTO_FREE char *text = xasprintf("%s:%" PRIu32, place->short_file, place->line);
    return text_printable(text);
}

static char *format_duration(double seconds)
{
    static const char *const units[] = {"s", "ms", "us", "ns"};
    if (seconds <= 0)
        return xstrdup("");
    size_t unit = 0;
    for (; seconds < 1 && unit + 1 < ARRAY_SIZE(units); unit++)
        seconds *= 1000;
    return xasprintf("%.*f %s", seconds < 10 ? 2 : seconds < 100 ? 1 : 0, seconds, units[unit]);
}

char *bytes_format(double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    size_t unit = 0;
    for (; fabs(bytes) >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
        bytes /= 1000;
    return xasprintf("%.*f %s", unit && fabs(bytes) < 99.95 ? 1 : 0, bytes, units[unit]);
}

static void write_frames(FILE *out, const struct row *row)
{
    for (size_t i = 0; i < row->frame_count; i++)
        if (!i || strcmp(row->frames[i].place.function, row->frames[i - 1].place.function) != 0)
            fprintf(out, "%s%s", i ? " < " : "", row->frames[i].place.function);
    if (row->cut)
        fputs(" < ?", out);
}

static void write_lines(FILE *out, const struct row *row)
{
    for (size_t i = 0; i < row->line_count; i++)
        fprintf(out, "%s%" PRIu32, i ? " " : "", row->lines[i]);
}

static char strip_letter(struct strip_cell cell)
{
    int awake = cell.running + cell.queued, asleep = cell.sync + cell.other_wait;
    if (!awake && !asleep)
        return ' ';
    if (cell.running > awake + asleep - cell.running)
        return '#';
    if (cell.queued > asleep)
        return 'q';
    if (cell.running * 10 > awake + asleep)
        return '+';
    return cell.sync > cell.other_wait ? 's' : '.';
}

static void write_strip(FILE *out, const struct row *row)
{
    for (size_t i = 0; i < row->strip_width; i++)
        fputc(strip_letter(row->strip[i]), out);
}

const char *strip_legend(void)
{
    return _("Over time: # running, + partly running, q in the run queue, s in a sync wait, . asleep");
}

static char *collect(void (*write)(FILE *, const struct row *), const struct row *row)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        xmalloc_failed(BUFSIZ);
    write(out, row);
    fclose(out);
    return text_printable(text);
}

/* Only nothing at all is a bare 0. */
static char *format_decimal(double number, int decimals)
{
    return xasprintf("%.*f", number == 0 ? 0 : decimals, number);
}

char *column_format(enum column_id id, const struct row *row)
{
    /* What the kernel waits for says more than the kind of descriptor. */
    struct cell cell = column_read(id == COLUMN_WAIT_KIND && row->kernel_work ? COLUMN_KERNEL_WORK : id, row);
    switch (column_get(id)->type) {
    case CELL_PERCENT:
        return format_decimal(cell.number, 1);
    case CELL_MARGIN:
        return cell.number > 0 && row->percent > 0 ? xasprintf("%.1f", ceil(cell.number * 10) / 10)
                                                   : xstrdup("");
    case CELL_CHANGE:
        return cell.number == 0 ? xstrdup("0") : xasprintf("%+.1f", cell.number);
    case CELL_SECONDS:
        return format_decimal(cell.number, cell.number < 1000 ? 3 : 1);
    case CELL_SECONDS_CHANGE:
        return cell.number == 0 ? xstrdup("0")
                                : xasprintf("%+.*f", fabs(cell.number) < 1000 ? 3 : 1, cell.number);
    case CELL_DURATION:
        return format_duration(cell.number);
    case CELL_BYTES:
    case CELL_BYTES_CHANGE: {
        AUTO_FREE char *amount = bytes_format(cell.number);
        return cell.number == 0
                   ? xstrdup("0")
                   : concat(id == COLUMN_CHANGE_BYTES && cell.number > 0 ? "+" : "", amount, NULL);
    }
    case CELL_RATE:
        return format_decimal(cell.number, cell.number < 100 ? 1 : 0);
    case CELL_INTEGER:
        return xasprintf("%" PRIu64, cell.integer);
    case CELL_ESTIMATE:
        return xasprintf("%s%" PRIu64, cell.integer ? "~" : "", cell.integer);
    case CELL_ADDRESS:
        return xasprintf("%" PRIx64, cell.integer);
    case CELL_FLAG:
        return xstrdup(cell.integer ? _("yes") : id == COLUMN_EXACT ? _("no") : "");
    case CELL_TEXT:
        return text_printable(cell.text);
    case CELL_WORD:
        return xstrdup(*cell.text ? _(cell.text) : "");
    case CELL_PLACE:
        return place_format(&row->place);
    case CELL_FRAMES:
        return collect(write_frames, row);
    case CELL_LINES:
        return collect(write_lines, row);
    case CELL_STRIP:
        return collect(write_strip, row);
    }
    abort();
}
