/* A table as text for a person: a head that says how far to trust it, and aligned columns. */
#include <sys/param.h>

#include "base/i18n.h"
#include "base/text.h"
#include "formats/findings/words.h"
#include "formats/report/writers.h"
#include "query/summary.h"
#include "query/views.h"

enum {
    GAP = 2,
    MOST_LEFT_OUT = 3,
    TAB_WIDTH = 8,
    WIDEST_CELL = 100, /* without a terminal */
    WIDEST_MODULE = 24,
    WIDEST_COMMAND = 60,
    USUAL_WIDTH = 110, /* to which the head is wrapped without a terminal */
    MAX_INDENT = 30,   /* levels of a tree; deeper ones begin anew, with their number */
};

struct layout {
    const struct table *table;
    struct column_list columns;
    size_t count;
    size_t widths[COLUMN_COUNT];
};

static void write_title(FILE *out, const struct table *table)
{
    const struct run_facts *facts = &table->summary.facts;
    fputs(_(view_get(table->view)->title), out);
    if (*table->subject.function) {
        AUTO_FREE char *subject = text_printable(
            view_get(table->view)->subject == SUBJECT_FILE ? table->subject.file : table->subject.function);
        fprintf(out, ": %s", subject);
    }
    if (table->metric != METRIC_WALL)
        fprintf(out, " (%s)", _(metric_help(table->metric)));
    if (*facts->command) {
        AUTO_FREE char *whole = text_printable(facts->command),
                       *command = text_shorten_end(whole, WIDEST_COMMAND);
        fprintf(out, " - %s", command);
    }
    if (facts->pid)
        fprintf(out, _(" (pid %d)"), facts->pid);
    fputc('\n', out);
}

static void write_left_out(FILE *out, const struct summary *summary)
{
    for (size_t i = 0; i < summary->left_out_count && i < MOST_LEFT_OUT; i++) {
        const struct row *group = &summary->left_out[i];
        AUTO_FREE char *name = text_printable(group->place.function),
                       *function = text_shorten_name(name, WIDEST_COMMAND);
        AUTO_FREE char *place = place_format(&group->place);
        fputs(i ? "; " : _("Left out: "), out);
        fprintf(out,
                summary->is_of_tasks ? ngettext("%u task in %s", "%u tasks in %s", group->holds)
                                     : ngettext("%u thread in %s", "%u threads in %s", group->holds),
                group->holds, function);
        fprintf(out, *place ? " (%s)" : "%s", place);
    }
    if (summary->left_out_count)
        fprintf(out, "%s. %s\n", summary->left_out_count > MOST_LEFT_OUT ? "; .." : "",
                _("--focus FUNCTION shows them."));
}

void report_write_head(FILE *out, const struct table *table, size_t width)
{
    write_title(out, table);
    remark_list remarks = {0};
    summary_remarks(table, READER_OF_REPORT, &remarks);
    size_t used = 0;
    VEC_EACH (remark, &remarks) {
        if (used && remark->kind == REMARK_FACT && used + text_width(remark->text) + GAP < width) {
            fputs(", ", out);
            used += GAP;
        } else if (used) {
            fputs(remark->kind == REMARK_FACT ? ",\n" : "\n", out);
            used = 0;
        }
        fputs(remark->text, out);
        used += text_width(remark->text);
    }
    fputc('\n', out);
    write_left_out(out, &table->summary);
    remarks_deinit(&remarks);
}

static char *function_cell(const struct table *table, const struct row *row, const char *name)
{
    if (view_get(table->view)->lists_waits && *row->role)
        return xasprintf(_("  owner was in %s"), name);
    if (view_get(table->view)->folds && row->holds && !row->open)
        return xasprintf("%s [+%u]", name, row->holds);
    if (view_get(table->view)->is_tree && row->cut)
        return xasprintf("? > %s", name);
    if (row->depth >= MAX_INDENT)
        return xasprintf("%*s[%u] %s", (int)(row->depth % MAX_INDENT), "", row->depth, name);
    return xasprintf("%*s%s", (int)row->depth, "", name);
}

/* `width` 0 leaves it whole. */
static char *cell_text(const struct layout *layout, const struct row *row, size_t place, size_t width)
{
    enum column_id column = layout->columns.ids[place];
    char *text = column_format(column, row);
    if (column == COLUMN_FUNCTION) {
        /* A long name gives way, not the marks around it. */
        AUTO_FREE char *name = text, *marks = function_cell(layout->table, row, "");
        AUTO_FREE char *fitted =
            text_shorten_name(name, width ? width - MIN(text_width(marks), width / 2) : SIZE_MAX);
        text = function_cell(layout->table, row, fitted);
    }
    AUTO_FREE char *whole = text;
    return (column == COLUMN_COMMAND ? text_shorten_command : text_shorten_end)(
        whole, width && column != COLUMN_LINES ? width : SIZE_MAX);
}

static bool has_total(const struct layout *layout)
{
    enum view_id view = layout->table->view;
    bool has_seconds = false;
    for (size_t i = 0; i < layout->count; i++)
        has_seconds |= column_get(layout->columns.ids[i])->type == CELL_SECONDS ||
                       layout->columns.ids[i] == COLUMN_CHANGE_BYTES;
    return view_get(view)->lists_sites || (view == VIEW_DIFF && has_seconds);
}

static bool is_blank(const struct table *table, enum column_id column)
{
    for (size_t i = 0; i < table->row_count; i++) {
        AUTO_FREE char *text = column_format(column, &table->rows[i]);
        if (*text)
            return false;
    }
    return column != COLUMN_SIGNIFICANT;
}

static bool hosts_differ(const struct table *table)
{
    for (size_t i = 1; i < table->row_count; i++)
        if (strcmp(table->rows[i].host, table->rows[0].host) != 0)
            return true;
    return false;
}

static void choose_columns(struct layout *layout, const enum column_id *chosen)
{
    const struct table *table = layout->table;
    for (const enum column_id *column = chosen ?: view_get(table->view)->shown; *column; column++) {
        if (!chosen && *column == COLUMN_TID && hosts_differ(table))
            layout->columns.ids[layout->count++] = COLUMN_HOST;
        if (!chosen && *column == COLUMN_TID && table->summary.processes > 1)
            layout->columns.ids[layout->count++] = COLUMN_PID;
        enum column_id id = chosen && summary_has_field(&table->summary, *column)
                                ? *column
                                : summary_column(&table->summary, table->view, *column);
        if (id && !columns_have(layout->columns.ids, id) && (chosen || !is_blank(table, id)))
            layout->columns.ids[layout->count++] = id;
    }
}

static void measure_row(struct layout *layout, const struct row *row)
{
    for (size_t i = 0; i < layout->count; i++) {
        AUTO_FREE char *text = cell_text(layout, row, i, 0);
        layout->widths[i] =
            MAX(layout->widths[i],
                MIN(text_width(text), layout->columns.ids[i] == COLUMN_MODULE    ? WIDEST_MODULE
                                      : layout->columns.ids[i] == COLUMN_COMMAND ? WIDEST_COMMAND
                                                                                 : WIDEST_CELL));
    }
}

/* How wide the column has to be for the names of its functions without their arguments. */
static size_t bare_width(const struct layout *layout, size_t place)
{
    size_t width = text_width(view_column_title(layout->table->view, COLUMN_FUNCTION));
    for (const struct row *row = layout->table->rows; row < layout->table->rows + layout->table->row_count;
         row++) {
        AUTO_FREE char *text = cell_text(layout, row, place, 0), *bare = text_shrink_arguments(text, 0);
        width = MAX(width, text_width(bare));
    }
    return width;
}

/* The arguments of functions give way first, and then the widest of the columns of text. */
static void fit(struct layout *layout, size_t width)
{
    size_t total = 0;
    for (size_t i = 0; i < layout->count; i++)
        total += layout->widths[i] + (i ? GAP : 0);
    size_t names = columns_find(layout->columns.ids, COLUMN_FUNCTION);
    if (total > width && names < layout->count) {
        size_t gain =
            MIN(total - width, layout->widths[names] - MIN(bare_width(layout, names), layout->widths[names]));
        layout->widths[names] -= gain;
        total -= gain;
    }
    for (; total > width; total--) {
        size_t widest = layout->count, most_spare = 0;
        for (size_t i = 0; i < layout->count; i++) {
            const struct column *column = column_get(layout->columns.ids[i]);
            size_t spare =
                layout->widths[i] -
                MIN(MAX(column->width,
                        text_width(view_column_title(layout->table->view, layout->columns.ids[i]))),
                    layout->widths[i]);
            if (!column_is_numeric(layout->columns.ids[i]) && column->type != CELL_STRIP &&
                spare > most_spare) {
                widest = i;
                most_spare = spare;
            }
        }
        if (!most_spare)
            return;
        layout->widths[widest]--;
    }
}

/* `pending` is the space that is written only if something follows. */
static void write_cell(FILE *out, const struct layout *layout, size_t place, const char *text,
                       size_t *pending)
{
    size_t padding = layout->widths[place] - MIN(text_width(text), layout->widths[place]);
    bool to_right = column_is_numeric(layout->columns.ids[place]);
    *pending += to_right ? padding : 0;
    if (*text) {
        fprintf(out, "%*s%s", (int)*pending, "", text);
        *pending = 0;
    }
    *pending += GAP + (to_right ? 0 : padding);
}

/* A NULL row is that of the titles. Returns the space that is pending. */
static size_t write_cells(FILE *out, const struct layout *layout, const struct row *row)
{
    size_t pending = 0;
    for (size_t i = 0; i < layout->count; i++) {
        AUTO_FREE char *text = row ? cell_text(layout, row, i, layout->widths[i])
                                   : xstrdup(view_column_title(layout->table->view, layout->columns.ids[i]));
        write_cell(out, layout, i, text, &pending);
    }
    return pending;
}

static void write_row(FILE *out, const struct layout *layout, const struct row *row)
{
    write_cells(out, layout, row);
    fputc('\n', out);
}

static void write_source_text(FILE *out, size_t pending, const char *line)
{
    AUTO_FREE char *copy = xstrdup(line);
    size_t column = 0;
    for (char *rest = copy, *part; (part = strsep(&rest, "\t"));) {
        AUTO_FREE char *printable = text_printable(part);
        if (*printable) {
            fprintf(out, "%*s%s", (int)pending, "", printable);
            pending = 0;
        }
        column += text_width(printable);
        pending += TAB_WIDTH - column % TAB_WIDTH;
        column += TAB_WIDTH - column % TAB_WIDTH;
    }
    fputc('\n', out);
}

/* The whole file, with the numbers of its sampled lines beside them. */
static void write_source(FILE *out, const struct layout *layout, const struct report_options *options)
{
    const struct row *row = layout->table->rows, *end = row + layout->table->row_count;
    for (size_t number = 1; number <= options->source_line_count && !ferror(out); number++) {
        size_t pending = 0;
        while (row < end && row->place.line < number)
            row++;
        if (row < end && row->place.line == number) {
            pending = write_cells(out, layout, row);
        } else {
            AUTO_FREE char *text = xasprintf("%zu", number);
            for (size_t i = 0; i < layout->count; i++)
                write_cell(out, layout, i, layout->columns.ids[i] == COLUMN_LINE ? text : "", &pending);
        }
        write_source_text(out, pending, options->source_lines[number - 1]);
    }
    for (; row < end; row++)
        if (row->place.line > options->source_line_count)
            write_row(out, layout, row);
}

static bool is_whole_source(const struct table *table, const struct report_options *options)
{
    bool whole = view_get(table->view)->subject == SUBJECT_FILE && options->source_line_count;
    for (size_t i = 1; i < table->row_count; i++)
        whole &= table->rows[i - 1].place.line < table->rows[i].place.line;
    return whole;
}

static void write_foot(FILE *out, const struct table *table)
{
    const struct view_info *view = view_get(table->view);
    bool has_folds = false, has_strips = view_has_column(table->view, COLUMN_STRIP) &&
                                         summary_column(&table->summary, table->view, COLUMN_STRIP);
    for (size_t i = 0; view->folds && i < table->row_count; i++)
        has_folds |= table->rows[i].holds > 0;
    unsigned long more = table->all_rows - table->row_count;
    if (more || has_folds || has_strips || view->marks_common)
        fputc('\n', out);
    if (has_folds)
        fprintf(out, "%s\n", _("[+N]: N more lines are on the same samples; --unfold lists them."));
    if (has_strips)
        fprintf(out, "%s\n", strip_legend());
    if (view->marks_common)
        fprintf(out, "%s\n", _("*: most of these samples have this line."));
    if (more)
        fprintf(out,
                ngettext("%lu more row; --top 0 prints all.\n", "%lu more rows; --top 0 prints all.\n", more),
                more);
}

void report_write_text(FILE *out, const struct table *table, const struct report_options *options)
{
    if (table->view == VIEW_FINDINGS) {
        findings_write_text(out, table, options->width ?: USUAL_WIDTH);
        return;
    }
    report_write_head(out, table, options->width ?: USUAL_WIDTH);
    fputc('\n', out);
    if (!table->row_count) {
        fprintf(out, "%s\n", _("No rows."));
        return;
    }
    struct layout layout = {.table = table};
    bool whole_source = is_whole_source(table, options);
    choose_columns(&layout, options->columns);
    /* The source takes the place of the function's name. */
    if (whole_source && !options->columns && layout.columns.ids[layout.count - 1] == COLUMN_FUNCTION)
        layout.count--;
    for (size_t i = 0; i < layout.count; i++)
        layout.widths[i] = text_width(view_column_title(table->view, layout.columns.ids[i]));
    if (has_total(&layout))
        measure_row(&layout, &table->total);
    for (size_t i = 0; i < table->row_count; i++)
        measure_row(&layout, &table->rows[i]);
    fit(&layout, options->width ?: SIZE_MAX);

    write_row(out, &layout, NULL);
    if (whole_source) {
        write_source(out, &layout, options);
        return;
    }
    if (has_total(&layout))
        write_row(out, &layout, &table->total);
    for (size_t i = 0; i < table->row_count && !ferror(out); i++) {
        bool with_frames = view_get(table->view)->lists_stacks;
        if (with_frames && i)
            fputc('\n', out);
        write_row(out, &layout, &table->rows[i]);
        if (with_frames)
            report_write_frames(out, &table->rows[i], options->width ?: SIZE_MAX);
    }
    write_foot(out, table);
}
