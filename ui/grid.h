/* A page's table as columns: which of them fit, how wide each is, its heading and its cells. */
#pragma once

#include "query/columns.h"
#include "ui/view.h"

struct page;

struct grid {
    struct grid_column {
        enum column_id id;
        int width, bar_width;
    } columns[COLUMN_COUNT];
    size_t count;
    int widest[COLUMN_COUNT]; /* of the cells seen so far: columns that only grow keep still */

    enum column_id tree_column; /* the one that shows the rows' depth, or COLUMN_NONE */
    int deepest_indent;
    int widest_bare;      /* of the names of functions, without their arguments */
    uint32_t least_depth; /* of the rows in sight */
    bool has_kernel_time;
    bool has_marks; /* of rows that open */
};

/* How strips and bars show the states, in the order of the members of struct strip_cell. */
enum {
    STRIP_PART_COUNT = 4
};
extern const struct strip_part {
    enum style style;
    enum glyph glyph;
    const char *label; /* untranslated */
} strip_parts[STRIP_PART_COUNT];

/* Lays the columns out, which end with COLUMN_NONE. Returns the width that they take. */
int grid_fit(struct page *page, const enum column_id *ids, int width);

void grid_forget_widths(struct grid *grid);

/* 0 if the column does not show. */
int grid_width_of(const struct grid *grid, enum column_id id);
int grid_offset_of(const struct grid *grid, enum column_id id);

/* Without its indent. The caller frees it. */
char *grid_cell_text(const struct grid *grid, enum column_id id, const struct row *row);

/* What stands before and after the text in the tree column. The caller frees the second. */
int grid_indent(const struct page *page, const struct row *row);
char *grid_fold_count(const struct page *page, const struct row *row);

/* Both leave the pen after the last column. */
void grid_draw_heading(struct page *page, struct pen *pen);
void grid_draw_row(struct page *page, const struct row *row, struct pen *pen);

/* The heading and the rows of the page's table, in the columns that the user has chosen. */
void grid_draw(struct page *page, struct rect area);

/* The keys that sort. */
bool grid_act(struct page *page, enum action action);
