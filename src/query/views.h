/* The one table of views, and the names of the metrics. */
#pragma once

#include "base/error.h"
#include "query/columns.h"
#include "query/query.h"

/* Its lists end with COLUMN_NONE. */
struct view_info {
    const char *name;             /* for --view */
    const char *title, *help;     /* pass them through _ */
    const enum column_id *shown;  /* on the screen and in text, until the user chooses */
    const enum column_id *fields; /* in JSON and CSV */
    enum column_id order;         /* what the rows are sorted by, or COLUMN_NONE for an order of its own */
    bool is_option;               /* --view takes it */
    bool needs_subject;           /* --function, which for `source` may name a file too */
};

const struct view_info *view_get(enum view_id id);

/* Finds a value of --view. The error lists them. */
MUST_USE struct error *view_parse(const char *name, enum view_id *id);

/* Whether the user may show the column in this view, and sort by it: it is among `shown` or `fields`. */
bool view_has_column(enum view_id id, enum column_id column);

/* Ends with COLUMN_NONE. */
struct column_list {
    enum column_id ids[COLUMN_COUNT];
};

/* Reads --columns: names between commas. With a leading + they come beside the shown ones. The error lists
 * those that the view has. */
MUST_USE struct error *view_parse_columns(enum view_id id, const char *names, struct column_list *columns);

/* Reads --sort. The error lists the columns that the view has. */
MUST_USE struct error *view_parse_column(enum view_id id, const char *name, enum column_id *column);

const char *metric_name(enum metric metric);
const char *metric_help(enum metric metric); /* pass it through _ */
MUST_USE struct error *metric_parse(const char *name, enum metric *metric);
