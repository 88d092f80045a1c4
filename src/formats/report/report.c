#include "formats/report/report.h"

#include <errno.h>

#include "base/i18n.h"
#include "formats/findings/words.h"
#include "formats/report/writers.h"
#include "query/summary.h"
#include "query/views.h"

enum {
    STRIP_WIDTH = 32
};

static const char *const format_names[REPORT_FORMAT_COUNT] = {"text", "json", "csv"};

const char *report_format_name(enum report_format format)
{
    return format_names[format];
}

void report_prepare_query(const struct report_options *options, struct query *query)
{
    query->fold_above = options->format == REPORT_TEXT ? query->top : 0;
    if (view_get(query->view)->subject == SUBJECT_FILE && options->format == REPORT_TEXT)
        query->top = 0;
    query->unfolded = true;
    query->with_frames = query->with_left_out = true;
    query->strip_width = options->format == REPORT_TEXT || options->columns ? STRIP_WIDTH : 0;
}

int report_decimals(enum cell_type type)
{
    return type == CELL_DURATION ? 12 : type == CELL_BYTES || type == CELL_BYTES_CHANGE ? 0 : 6;
}

struct error *report_write(FILE *out, const struct table *table, const struct report_options *options)
{
    struct column_list known = {0};
    size_t count = 0;
    for (const enum column_id *field = view_get(table->view)->fields; *field; field++)
        if (summary_has_field(&table->summary, *field))
            known.ids[count++] = *field;
    const enum column_id *fields = options->columns ?: known.ids;
    if (options->format == REPORT_JSON && table->view == VIEW_FINDINGS)
        findings_write_json(out, table);
    else if (options->format == REPORT_JSON)
        report_write_json(out, table, fields);
    else if (options->format == REPORT_CSV)
        report_write_csv(out, table, fields);
    else
        report_write_text(out, table, options);
    return fflush(out) || ferror(out) ? error_system(errno ?: EIO, _("cannot write the report")) : NULL;
}
