/* The one table of columns. The screen, the reports, the help and the manual are all made from it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "query/query.h"

enum column_id {
    COLUMN_NONE, /* ends a list */
    COLUMN_PERCENT,
    COLUMN_MARGIN,
    COLUMN_SELF_PERCENT,
    COLUMN_CPU_PERCENT,  /* the part of percent that ran */
    COLUMN_WAIT_PERCENT, /* and the part that waited */
    COLUMN_USER_PERCENT,
    COLUMN_KERNEL_PERCENT,
    COLUMN_BYTES,
    COLUMN_SELF_BYTES,
    COLUMN_HEAP_BYTES,
    COLUMN_STACK_BYTES,
    COLUMN_FILE_BYTES,
    COLUMN_MEMORY,
    COLUMN_SAMPLES,
    COLUMN_SECONDS,
    COLUMN_SELF_SECONDS,
    COLUMN_CPU_SECONDS,
    COLUMN_SELF_CPU_SECONDS,
    COLUMN_USER_SECONDS,
    COLUMN_KERNEL_SECONDS,
    COLUMN_FAULT_SECONDS,
    COLUMN_DISK_SECONDS,
    COLUMN_WAIT_SECONDS,
    COLUMN_SELF_WAIT_SECONDS,
    COLUMN_QUEUE_SECONDS,
    COLUMN_SYNC_SECONDS,
    COLUMN_SELF_SYNC_SECONDS,
    COLUMN_SYNC_COUNT,
    COLUMN_SELF_SYNC_COUNT,
    COLUMN_FUNCTION,
    COLUMN_PLACE, /* file.c:123 */
    COLUMN_FILE,
    COLUMN_LINE,
    COLUMN_MODULE,
    COLUMN_OWN,
    COLUMN_DEPTH,
    COLUMN_FRAMES,
    COLUMN_CUT,
    COLUMN_ROLE,
    COLUMN_SYSCALL,
    COLUMN_OBJECT,
    COLUMN_WAIT_KIND,
    COLUMN_KERNEL_WORK,
    COLUMN_HOST,
    COLUMN_PID,
    COLUMN_TID,
    COLUMN_NAME,
    COLUMN_COMMAND,
    COLUMN_IDLE,
    COLUMN_STRIP, /* has cells only if the query has a strip_width */
    COLUMN_TIME,
    COLUMN_DATE,
    COLUMN_CLOCK,
    COLUMN_USUAL_SECONDS,
    COLUMN_STATE,
    COLUMN_ADDRESS,
    COLUMN_TEXT,
    COLUMN_CALLS,
    COLUMN_CALLS_PER_SECOND,
    COLUMN_SECONDS_PER_CALL,
    COLUMN_EXACT,
    COLUMN_NOTE,
    COLUMN_PATH_COUNT,
    COLUMN_LINES,
    COLUMN_BEFORE_PERCENT,
    COLUMN_AFTER_PERCENT,
    COLUMN_CHANGE,
    COLUMN_BEFORE_SECONDS,
    COLUMN_AFTER_SECONDS,
    COLUMN_CHANGE_SECONDS,
    COLUMN_BEFORE_BYTES,
    COLUMN_AFTER_BYTES,
    COLUMN_CHANGE_BYTES,
    COLUMN_SIGNIFICANT,
    COLUMN_COUNT
};

enum cell_type {
    /* These fill a cell's `number`. */
    CELL_PERCENT,
    CELL_MARGIN,
    CELL_CHANGE, /* points, with a sign */
    CELL_SECONDS,
    CELL_SECONDS_CHANGE,
    CELL_DURATION, /* seconds, shown in the unit that suits them */
    CELL_BYTES,
    CELL_BYTES_CHANGE,
    CELL_RATE,
    /* These fill `integer`. */
    CELL_INTEGER,
    CELL_ESTIMATE, /* a count that is shown with a ~ */
    CELL_ADDRESS,
    CELL_FLAG,
    /* These fill `text`. */
    CELL_TEXT,
    CELL_WORD, /* is translated where a person reads it */
    /* These are read from the row itself. */
    CELL_PLACE,
    CELL_FRAMES,
    CELL_LINES,
    CELL_STRIP,
};

struct column {
    const char *name;         /* in JSON, CSV, --sort and --columns; no view has two of one name */
    const char *title, *help; /* pass them through _ */
    enum cell_type type;
    unsigned width;      /* that suits its cells; a translated title may be wider */
    bool stretches;      /* `width` is the least: it can use more */
    bool ascending;      /* its order, unless the query reverses it */
    size_t offset, size; /* of its member of struct row */
};

struct cell {
    double number;
    uint64_t integer;
    const char *text;
};

const struct column *column_get(enum column_id id);

/* Whether its cells are aligned to the right. */
bool column_is_numeric(enum column_id id);

struct cell column_read(enum column_id id, const struct row *row);

/* The cell as a person reads it: printable, translated, neither padded nor cut, and without the indent or
 * the fold's mark that a row's `depth` and `holds` call for. The caller frees it. */
char *column_format(enum column_id id, const struct row *row);

/* What the column sorts a row by, and the ascending order of such keys. */
struct cell column_key(enum column_id id, const struct row *row);
int cell_compare(const struct cell *a, const struct cell *b);

/* Such as "61.4 MB". The caller frees it. */
char *bytes_format(double bytes);

/* `file.c:123`, or "" without a line. Printable; the caller frees it. */
char *place_format(const struct place *place);

/* What the letters of a formatted strip mean. Translated. */
const char *strip_legend(void);
