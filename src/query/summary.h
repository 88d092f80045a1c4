/* Puts a table's summary into words, for the screen's header and the head of a text report. */
#pragma once

#include "base/vec.h"
#include "query/columns.h"
#include "query/query.h"

struct remark {
    enum remark_kind {
        REMARK_FACT,    /* a few words, such as "997 Hz": set them side by side, the weightiest first */
        REMARK_WHAT_IF, /* a sentence on what the narrowings keep, or would gain */
        REMARK_WARNING, /* a sentence, with its remedy */
    } kind;
    char *text; /* translated and printable */
};

typedef VEC(struct remark) remark_list;

/* Whose keys or options the remedies name. */
enum audience {
    READER_OF_REPORT,
    READER_OF_SCREEN,      /* that shows files, or a target that has ended */
    READER_OF_LIVE_SCREEN, /* more samples are on their way */
};

/* Appends to the list, by kind. It names neither the process nor the view. */
void summary_remarks(const struct table *table, enum audience reader, remark_list *remarks);
void remarks_deinit(remark_list *remarks);

/* What to show a person in a column's place. Memory has bytes for seconds. It is COLUMN_NONE for what the
 * profile cannot tell: an import of bare stacks has neither times nor states. */
enum column_id summary_column(const struct summary *summary, enum view_id view, enum column_id column);

/* False for the fields of memory or of the kernel, where the profile has no such thing. */
bool summary_has_field(const struct summary *summary, enum column_id column);
