/* Writes a table of any view as text, JSON or CSV. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "query/columns.h"
#include "query/query.h"

enum report_format {
    REPORT_TEXT,
    REPORT_JSON,
    REPORT_CSV,
    REPORT_FORMAT_COUNT
};

const char *report_format_name(enum report_format format);

struct report_options {
    enum report_format format;
    const enum column_id *columns; /* ends with COLUMN_NONE; NULL for the view's own */
    unsigned width; /* text: of the terminal, to which long names are cut; 0 cuts only the very long */

    /* VIEW_SOURCE as text: the lines of the table's subject file. With them all of it is shown. */
    const char *const *source_lines;
    size_t source_line_count;
};

/* Sets what the format needs of a query whose view and `top` are set: folding, frames, strips. */
void report_prepare_query(const struct report_options *options, struct query *query);

/* Flushes, and fails if anything could not be written. */
MUST_USE struct error *report_write(FILE *out, const struct table *table,
                                    const struct report_options *options);
