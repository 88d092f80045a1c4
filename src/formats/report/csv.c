/* A table as CSV: a line of field names, and a line for each row. */
#include <inttypes.h>

#include "base/text.h"
#include "formats/report/writers.h"

/* A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first. */
static void write_text(FILE *out, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    char first = printable[strspn(printable, " ")];
    bool quoted = strpbrk(printable, ",;\"");
    if (quoted)
        fputc('"', out);
    if (first && strchr("=+-@", first))
        fputc('\'', out);
    for (const char *at = printable; *at; at++) {
        if (*at == '"')
            fputc('"', out);
        fputc(*at, out);
    }
    if (quoted)
        fputc('"', out);
}

/* `function(arguments) file:line`, from the innermost, between semicolons. */
static void write_frames(FILE *out, const struct row *row)
{
    VEC(char) text = {0};
    for (size_t i = 0; i < row->frame_count; i++) {
        const struct row_frame *frame = &row->frames[i];
        AUTO_FREE char *arguments = frame->arguments ? xasprintf("(%s)", frame->arguments) : xstrdup("");
        AUTO_FREE char *place =
            frame->place.line ? xasprintf(" %s:%" PRIu32, frame->place.file, frame->place.line) : xstrdup("");
        AUTO_FREE char *whole = concat(i ? ";" : "", frame->place.function, arguments, place, NULL);
        VEC_APPEND(&text, whole, strlen(whole));
    }
    VEC_PUSH(&text, '\0');
    write_text(out, text.items);
    VEC_FREE(&text);
}

static void write_cell(FILE *out, const struct row *row, enum column_id column)
{
    enum cell_type type = column_get(column)->type;
    struct cell cell = column_read(column, row);
    if (type <= CELL_RATE) {
        fprintf(out, "%.*f", report_decimals(type), cell.number);
    } else if (type == CELL_FLAG) {
        fputs(cell.integer ? "true" : "false", out);
    } else if (type <= CELL_ADDRESS) {
        fprintf(out, "%" PRIu64, cell.integer);
    } else if (cell.text) {
        write_text(out, cell.text);
    } else if (type == CELL_FRAMES) {
        write_frames(out, row);
    } else {
        AUTO_FREE char *text = column_format(column, row);
        write_text(out, text);
    }
}

void report_write_csv(FILE *out, const struct table *table, const enum column_id *columns)
{
    for (const enum column_id *column = columns; *column; column++)
        fprintf(out, "%s%c", column_get(*column)->name, column[1] ? ',' : '\n');
    for (size_t i = 0; i < table->row_count && !ferror(out); i++)
        for (const enum column_id *column = columns; *column; column++) {
            write_cell(out, &table->rows[i], *column);
            fputc(column[1] ? ',' : '\n', out);
        }
}
