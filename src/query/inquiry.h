/* What the views share while one of them makes its table. Private to this folder. */
#pragma once

#include "query/columns.h"
#include "query/selectors.h"
#include "query/walk.h"

/* A table, with all that it owns. */
struct table_store {
    struct table table;
    VEC(struct row) rows;
    VEC(void *) allocations;
    VEC(const char *) notes;
};

struct inquiry {
    struct profile *profile;
    const struct query *query;
    struct selection *selection;
    const struct places *places;
    struct table_store *store;
    enum column_id order; /* or COLUMN_NONE */
    bool omits_margins;   /* while rows are filled only to be sorted by something else */
    struct dict toggled;
};

/* query.c. An inquiry that has begun must be ended, which gives its table. */
MUST_USE struct error *inquiry_begin(struct inquiry *inquiry, struct profile *profile,
                                     const struct query *query);
struct table *inquiry_end(struct inquiry *inquiry);

/* The lines of the query's subject, of which the first becomes the table's. Fails if there are none. */
MUST_USE struct error *inquiry_subject(struct inquiry *inquiry, struct line_set *lines);

/* For a table that is made of selection_sites alone, which corrections may have kept exact. */
void inquiry_mark_sites_exact(struct inquiry *inquiry);

bool inquiry_toggled(const struct inquiry *inquiry, const struct selector *selector);

/* trust.c */

/* Fills the table's summary and its total. */
void inquiry_sum_up(struct inquiry *inquiry);
void inquiry_add_note(struct inquiry *inquiry, const char *format, ...) PRINTF_LIKE(2, 3);

/* For the rows that the table has by now. */
uint32_t inquiry_runs_to_settle(const struct inquiry *inquiry);

/* left_out.c */
void inquiry_list_left_out(struct inquiry *inquiry);

/* rows.c */

/* Zeroed memory that lives as long as the table. */
void *table_allocate(struct inquiry *inquiry, size_t count, size_t size);

/* Makes a string from malloc the table's. */
const char *table_adopt(struct inquiry *inquiry, char *text);
void table_add_row(struct inquiry *inquiry, const struct row *row);

/* A row with nothing in it, but whose strings are not NULL. */
extern const struct row blank_row;

void row_set_site(const struct inquiry *inquiry, struct row *row, enum grain grain, uint32_t site);

/* `self` may be NULL. */
void row_set_times(const struct inquiry *inquiry, struct row *row, const struct times *times,
                   const struct times *self);

/* The times, the count and the margin. */
void row_set_sums(const struct inquiry *inquiry, struct row *row, const struct site_sums *sums);
void row_set_thread(const struct inquiry *inquiry, struct row *row, thread_id id);
void row_set_wait(const struct inquiry *inquiry, struct row *row, const struct tally *tally);

/* Gives the row the lines of a stack, and returns them. */
struct row_frame *row_set_frames(struct inquiry *inquiry, struct row *row, node_id stack);

/* ranking.c */

/* Whether the place has the text of the query's filter, which may be empty. */
bool place_has_filter(const struct inquiry *inquiry, const struct place *place);

/* Whether the row passes the filter, and the hiding of libraries. */
bool row_is_shown(const struct inquiry *inquiry, const struct row *row);

/* Fills a blank row with what can be sorted by, cheaply; false leaves it out. */
typedef bool row_filler(struct inquiry *inquiry, void *context, uint32_t number, struct row *row);

/* Lists the numbers below `count` in the query's order; equal rows stay in the order of their numbers. */
void sort_rows(struct inquiry *inquiry, uint32_t count, row_filler *fill, void *context, number_list *order);

/* The same, but only the query's `top`. Until the inquiry ends, `all_rows` counts those left out. */
void rank_rows(struct inquiry *inquiry, uint32_t count, row_filler *fill, void *context, number_list *order);

/* Ranks the rows, and adds them to the table. */
void add_ranked_rows(struct inquiry *inquiry, uint32_t count, row_filler *fill, void *context);

/* The views, each in its file. */
typedef struct error *view_maker(struct inquiry *inquiry);
#define VIEW(id, maker, ...) MUST_USE view_maker maker;
#include "query/view_list.h"
