/* What view_list.h says of each view, and the names of the metrics. */
#pragma once

#include "base/error.h"
#include "query/columns.h"
#include "query/query.h"

/* Its lists end with COLUMN_NONE, and its texts are passed through _. */
struct view_info {
    const char *name; /* for --view; passed through _, on its tab */
    const char *title;
    char
        digit; /* that shows it on the screen, or 0 if it has no tab. The views of one digit are neighbours */
    const char *help;
    const enum column_id *shown;  /* on the screen and in text, until the user chooses */
    const enum column_id *fields; /* in JSON and CSV */
    enum column_id order;         /* what the rows are sorted by, or COLUMN_NONE for an order of its own */

    /* The rest may be left out. */
    enum view_subject {
        SUBJECT_NONE,
        SUBJECT_SAMPLES, /* those behind a row, or all */
        SUBJECT_SITE,    /* a line or a function; this and the next ones are required */
        SUBJECT_FUNCTION,
        SUBJECT_FILE, /* which is shown whole, with the rows beside their lines */
    } subject;
    enum view_need { /* beyond samples */
        NEEDS_NOTHING,
        NEEDS_ARGUMENTS,
        NEEDS_CODE,
        NEEDS_COUNTS,
        NEEDS_TRACE,
    } needs;
    const char *about;         /* its title on the screen, with the name of its subject */
    const char *if_empty;      /* what the screen says in place of rows */
    const char *percent_title; /* where its seconds are of all threads, and its percent is not */
    bool is_of_time;           /* whatever the metric */
    bool is_no_option;         /* --view does not take it */
    bool lists_sites;  /* all lines or functions: it has a total, and two profiles can be compared by it */
    bool lists_stacks; /* text has the frames below each row */
    bool lists_waits;  /* the rows within a row are the lines of a lock's owner */
    bool folds, is_tree, marks_common;
};

const struct view_info *view_get(enum view_id id);

/* Translated. */
const char *view_column_title(enum view_id id, enum column_id column);

/* Whether the user may show the column in this view, and sort by it: it is among `shown` or `fields`. */
bool view_has_column(enum view_id id, enum column_id column);

/* Ends with COLUMN_NONE. */
struct column_list {
    enum column_id ids[COLUMN_COUNT];
};

/* The place of a column in such a list, or else that of its end. */
size_t columns_find(const enum column_id *list, enum column_id column);

static inline bool columns_have(const enum column_id *list, enum column_id column)
{
    return list[columns_find(list, column)];
}

/* Reads --columns: names between commas. With a leading + they come beside the shown ones. The error lists
 * those that the view has. */
MUST_USE struct error *view_parse_columns(enum view_id id, const char *names, struct column_list *columns);

/* Reads --sort. The error lists the columns that the view has. */
MUST_USE struct error *view_parse_column(enum view_id id, const char *name, enum column_id *column);

const char *metric_name(enum metric metric);
const char *metric_help(enum metric metric); /* pass it through _ */
