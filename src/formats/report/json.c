/* A table as JSON. Rows are written one by one, a line each, so a large table needs no second copy. */
#include "formats/report/json.h"

#include <math.h>

#include "base/text.h"
#include "formats/report/writers.h"
#include "query/views.h"

static const size_t dump_flags = JSON_ENCODE_ANY | JSON_REAL_PRECISION(12);

json_t *report_json_string(const char *text)
{
    AUTO_FREE char *valid = text_utf8(text ?: "");
    return json_string_nocheck(valid);
}

json_t *report_json_frame(const char *function, const char *file, uint32_t line, const char *module,
                          bool inlined)
{
    return json_pack("{s:o, s:o, s:I, s:o, s:b}", "function", report_json_string(function), "file",
                     report_json_string(file), "line", (json_int_t)line, "module", report_json_string(module),
                     "inlined", inlined);
}

json_t *report_json_number(double number, enum cell_type type)
{
    if (type == CELL_BYTES || type == CELL_BYTES_CHANGE)
        return json_integer(llround(number));
    double scale = pow(10, report_decimals(type));
    return isfinite(number) ? json_real(round(number * scale) / scale) : json_null();
}

json_t *report_json_frames(const struct row_frame *frames, size_t count, bool marks_common)
{
    json_t *list = json_array();
    for (const struct row_frame *frame = frames; frame < frames + count; frame++) {
        json_t *object = report_json_frame(frame->place.function, frame->place.file, frame->place.line,
                                           frame->place.module, frame->inlined);
        if (frame->inferred)
            json_object_set_new(object, "inferred", json_true());
        if (marks_common)
            json_object_set_new(object, "common", json_boolean(frame->common));
        if (frame->arguments)
            json_object_set_new(object, "arguments", report_json_string(frame->arguments));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *lines_of(const struct row *row)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < row->line_count; i++)
        json_array_append_new(lines, json_integer(row->lines[i]));
    return lines;
}

static json_t *value_of(const struct table *table, const struct row *row, enum column_id column)
{
    enum cell_type type = column_get(column)->type;
    struct cell cell = column_read(column, row);
    if (type <= CELL_RATE)
        return report_json_number(cell.number, type);
    if (type == CELL_FLAG)
        return json_boolean(cell.integer);
    if (type <= CELL_ADDRESS)
        return json_integer((json_int_t)cell.integer);
    if (cell.text)
        return report_json_string(cell.text);
    if (type == CELL_FRAMES)
        return report_json_frames(row->frames, row->frame_count, view_get(table->view)->marks_common);
    if (type == CELL_LINES)
        return lines_of(row);
    AUTO_FREE char *text = column_format(column, row);
    return report_json_string(text);
}

static json_t *object_of(const struct table *table, const struct row *row, const enum column_id *columns)
{
    json_t *object = json_object();
    for (; *columns; columns++)
        json_object_set_new_nocheck(object, column_get(*columns)->name, value_of(table, row, *columns));
    return object;
}

/* The lines of a lock's owner are no waits, so they go within the wait's row. Moves past them. */
static json_t *owner_lines_of(const struct table *table, size_t *number)
{
    static const enum column_id columns[] = {COLUMN_FUNCTION, COLUMN_FILE,    COLUMN_LINE, COLUMN_MODULE,
                                             COLUMN_PERCENT,  COLUMN_SECONDS, COLUMN_NONE};
    json_t *lines = json_array();
    while (*number + 1 < table->row_count && table->rows[*number + 1].depth)
        json_array_append_new(lines, object_of(table, &table->rows[++*number], columns));
    return lines;
}

static json_t *strings_of(const char *const *texts, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, report_json_string(texts[i]));
    return array;
}

void report_json_dump(FILE *out, json_t *value)
{
    json_dumpf(value, out, dump_flags);
    json_decref(value);
}

static void put(FILE *out, const char *name, json_t *value)
{
    fprintf(out, "  \"%s\": ", name);
    report_json_dump(out, value);
    fputs(",\n", out);
}

static json_t *left_out_of(const struct summary *summary)
{
    json_t *groups = json_array();
    for (const struct row *group = summary->left_out; group < summary->left_out + summary->left_out_count;
         group++)
        json_array_append_new(groups,
                              json_pack("{sI so}", "threads", (json_int_t)group->holds, "frames",
                                        report_json_frames(group->frames, group->frame_count, false)));
    return groups;
}

/* The translated notes are left out, since JSON does not change with the locale. */
void report_json_begin(FILE *out, const struct table *table)
{
    const struct summary *summary = &table->summary;
    fputs("{\n", out);
    put(out, "view", json_string(view_get(table->view)->name));
    put(out, "metric", json_string(metric_name(table->metric)));
    put(out, "command", report_json_string(summary->facts.command));
    put(out, "pid", json_integer(summary->facts.pid));
    put(out, "seconds", report_json_number(summary->seconds, CELL_SECONDS));
    put(out, "samples", json_integer((json_int_t)summary->samples));
    put(out, "complete_samples", json_integer((json_int_t)summary->complete_samples));
    put(out, "inferred_samples", json_integer((json_int_t)summary->inferred_samples));
    put(out, "engine", report_json_string(summary->facts.engine));
    put(out, "threads", json_integer(summary->threads));
    put(out, "idle_threads", json_integer(summary->idle_threads));
    put(out, "processes", json_integer(summary->processes));
    put(out, "runs", json_integer(summary->facts.runs));
    put(out, "rate_hz", report_json_number(summary->facts.rate_hz, CELL_RATE));
    put(out, "loss_percent", report_json_number(summary->facts.loss_percent, CELL_PERCENT));
    put(out, "late_percent", report_json_number(summary->facts.late_percent, CELL_PERCENT));
    put(out, "parked_percent", report_json_number(summary->parked_percent, CELL_PERCENT));
    put(out, "kept_percent", report_json_number(summary->kept_percent, CELL_PERCENT));
    if (summary->is_of_memory) {
        put(out, "resident_growth_bytes", json_integer((json_int_t)summary->gained_bytes));
        put(out, "released_bytes", json_integer((json_int_t)summary->released_bytes));
    }
    if (summary->speedup > 0) {
        put(out, "speedup", report_json_number(summary->speedup, CELL_RATE));
        put(out, "speedup_low", report_json_number(summary->speedup_low, CELL_RATE));
        put(out, "speedup_high", report_json_number(summary->speedup_high, CELL_RATE));
    }
    put(out, "estimated", json_boolean(summary->estimated));
    put(out, "too_short", json_boolean(summary->too_short));
    put(out, "more_runs", json_integer(summary->more_runs));
    put(out, "modules_without_lines",
        strings_of(summary->modules_without_lines, summary->modules_without_lines_count));
    put(out, "left_out", left_out_of(summary));
}

void report_write_json(FILE *out, const struct table *table, const enum column_id *columns)
{
    report_json_begin(out, table);
    fputs("  \"rows\": [", out);
    for (size_t i = 0; i < table->row_count && !ferror(out); i++) {
        fputs(i ? ",\n    " : "\n    ", out);
        json_t *object = object_of(table, &table->rows[i], columns);
        if (view_get(table->view)->lists_waits)
            json_object_set_new(object, "owner_lines", owner_lines_of(table, &i));
        report_json_dump(out, object);
    }
    fputs(table->row_count ? "\n  ]\n}\n" : "]\n}\n", out);
}
