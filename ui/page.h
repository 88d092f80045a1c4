/* A page is a view that shows the answer to a query, and keeps it standing while it is the topmost. */
#pragma once

#include "ui/browser.h"
#include "ui/frames.h"
#include "ui/grid.h"
#include "ui/source_pane.h"

/* What the keys "of this row" act on. It lives as long as the page's table. */
struct pick {
    struct selector samples;
    struct selector about; /* its line or function; SELECT_ALL if it has none */
    struct place place;
    uint64_t from_ns, to_ns; /* if the second is not 0, it is about this time alone */
    const char *name;        /* for a row without a function, such as a thread's */
};

/* Only `draw` is required, which is called once there is a table. */
struct page_class {
    void (*draw)(struct page *page, struct rect area);
    const struct hint *hints;

    /* Has the last word on the query that is about to be asked. */
    void (*prepare)(struct page *page, struct query *query);

    /* There is a new table. Without it, `rows` lists the table's rows and follows the selected one. */
    void (*answered)(struct page *page);

    /* The row that is selected until the user moves. */
    size_t (*first_choice)(const struct page *page);

    /* The user has moved in one of its lists. */
    void (*moved)(struct page *page);

    /* False leaves the action to what all pages do. */
    bool (*act)(struct page *page, enum action action);

    /* Without it, the selected row is the pick. */
    bool (*pick)(struct page *page, struct pick *pick);

    /* Without it, a search looks at the table's rows. */
    bool (*matches)(struct page *page, size_t index, const char *text);

    bool marks_scope;  /* a mark before each row says whether its thread is in scope */
    bool lists_frames; /* a search looks at the frames of one row */
    bool holds_still;  /* once the user has moved, only an answer that was asked for replaces the table */
    size_t size;       /* of a struct that begins with the page; 0 for the page alone */
};

struct page {
    struct view view;
    const struct page_class *class;
    const struct view_info *info; /* of the query's view */
    struct browser *browser;
    struct page *below;

    struct query query;     /* its own part: the view, the subject, `top` and their like */
    struct selector origin; /* the line or function that it was opened from */
    uint32_t origin_line;
    VEC(struct selector) toggled;
    bool has_toggled;
    char *filter;          /* or NULL */
    bool all_threads;      /* it is about one thread, which may be out of scope */
    bool shows_any_thread; /* so the same holds for the pages that are opened from it */
    bool is_from_findings; /* so it counts what they count */

    struct table *table; /* or NULL */
    char *problem;       /* why there is none, or NULL */
    bool waiting;

    struct list rows;
    bool anchored;            /* to `selected`; until the user moves, the selection stays near the top */
    struct selector selected; /* the identity of the selected row */
    struct grid grid;
    bool grid_is_stale;   /* the next table is so unlike this one that its columns begin afresh */
    struct frames frames; /* of the selected row, on pages that show them */

    /* search.c */
    char *search; /* or NULL */
    size_t search_origin;
    bool seeking;                   /* for `selected`, which may lie in a closed row */
    bool searching_closed;          /* the table that is on its way has all rows open */
    VEC(struct selector) ancestors; /* that must be open for `selected` to show */
};

/* Opens a page above the others. `from` is what it is about, or NULL for the whole profile. */
struct page *page_open(struct browser *browser, enum view_id view, const struct pick *from);

/* Asks anew, after a change to anything that the query is made of. */
void page_ask(struct page *page);

/* Takes the answer that has come. False if none has. */
bool page_receive(struct page *page);

/* The view whose columns it has. */
enum view_id page_view(const struct page *page);
struct view_settings *page_settings(const struct page *page);

/* The selected row of the table, or NULL. */
const struct row *page_row(const struct page *page);
void page_select(struct page *page, size_t index);
void page_follow_selection(struct page *page);

/* The row of that identity; the closed fold that holds that line. */
bool page_find(const struct page *page, const struct selector *selector, size_t *index);
bool page_find_fold(const struct page *page, const struct selector *line, size_t *index);

void page_toggle(struct page *page, const struct selector *selector);
bool page_pick_row(struct page *page, struct pick *pick);
bool page_pick(struct page *page, struct pick *pick);

/* Such as `file.c:123`, or else the function or name. The caller frees it. */
char *pick_name(const struct pick *pick);

/* Takes the pane of source off the bottom of the area, unless it is hidden. With a source it also takes all
 * that the rest can spare, and without one only the room to say why. The place may be NULL. */
struct rect page_take_source_area(struct page *page, struct rect *area, int spare_height,
                                  const struct place *place);

/* What it takes if there is a source. */
int page_source_height(const struct page *page, int height);
void page_draw_source(struct page *page, struct rect area, const struct place *place);
struct source_spot page_source_spot(struct page *page, const struct place *place);

/* Says why there are no rows; false if there are some. */
bool page_draw_emptiness(struct page *page, struct rect area);

/* page_actions.c */

bool page_act(struct page *page, enum action action);
void page_count_calls(struct page *page, const char *pattern);

/* For the page of a function's paths, which it closes if the user declines. */
void page_offer_to_trace(struct page *page, const char *function);

/* search.c */

bool search_act(struct page *page, enum action action);

/* Selects the row, opening the fold that holds it. */
void search_seek(struct page *page, const struct selector *selector);

/* Goes on with a search or a seek on the table that has come. */
void search_continue(struct page *page);

/* Whether the function, module or `file:line` holds the text, in either case. False without a text. */
bool place_matches(const struct place *place, const char *text);

/* The same for all that a row shows or holds. `exactly` keeps `a.c:3` from matching line 35. */
bool row_matches(const struct row *row, const char *text, bool exactly);

/* table_pages.c: ACTION_BOTTOM_UP, for the tree and the flame graph. */
bool page_turn_over(struct page *page, enum action action);

/* The end of the footer of a page whose rows are lines or functions. */
#define USUAL_HINTS \
    {ACTION_CALLERS, NULL}, {ACTION_SOURCE, NULL}, {ACTION_FOCUS, NULL}, {ACTION_WITHOUT, NULL}, \
        {ACTION_METRIC, NULL}, {ACTION_LIBRARIES, NULL}, \
    { \
        ACTION_FREEZE, NULL \
    }

/* The kinds of page. */
#define VIEW(id, maker, class, ...) extern const struct page_class class;
#include "query/view_list.h"
