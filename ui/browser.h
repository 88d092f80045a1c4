/* The browser is the frame around the pages of one session. It has the header, and what all pages share:
 * which samples count, and how each view is sorted. */
#pragma once

#include "query/summary.h"
#include "query/views.h"
#include "ui/ui.h"
#include "ui/view.h"

struct page;

enum {
    PAGE_SLOT, /* of the session, where the topmost page has its query */
    FINDINGS_SLOT
};

struct view_settings {
    struct column_list columns;
    enum column_id sort; /* COLUMN_NONE for the view's own order */
    bool reverse;
};

struct browser {
    struct view view;
    struct session *session;
    const struct ui_options *options;
    struct session_status status;
    struct page *page; /* the topmost, whose query stands */

    struct query *scope; /* a clone, of which only the metric and "which samples count" matter */
    VEC(struct query *) earlier_scopes;
    bool scope_is_untried;

    struct view_settings settings[VIEW_COUNT];
    size_t fitting_lines; /* in the lines table, when it was last drawn; more are folded */
    bool hide_libraries, hide_source, frozen;
    bool awaits_source;

    /* From the latest table, so that the header stands while a page waits for its own. */
    struct summary summary; /* its pointers are not to be followed */
    remark_list remarks;
    char *command;
    struct table *findings; /* or NULL */

    char *recording_path;  /* the last that `w` was given */
    char *traced_function; /* and `P` */
};

/* Opens it, and its first page. */
MUST_USE struct error *browser_open(struct screen *screen, struct session *session,
                                    const struct ui_options *options);

/* Replaces all pages by a view of the whole profile. */
struct page *browser_show(struct browser *browser, enum view_id view);

/* Whether this session has a tab for the view. */
bool browser_has_tab(const struct browser *browser, enum view_id view);

/* Shows the first view of a digit, or from one of those the next. */
void browser_press_digit(struct browser *browser, char digit);

bool browser_is_sampling(const struct browser *browser);

enum audience browser_audience(const struct browser *browser);

/* Asks anew for the header's findings and for the topmost page, after a change to the scope. */
void browser_ask(struct browser *browser);

/* scope.c */

/* Takes a copy, and keeps the present scope for `u`. */
void scope_change(struct browser *browser, const struct query *scope);
bool scope_undo(struct browser *browser);
bool scope_act(struct browser *browser, enum action action);

/* header.c */

void header_draw_title(struct view *view, struct pen *pen);
void header_draw(struct view *view, struct rect *area);

/* Opens a view with all that the header may have had no room for. */
void header_open_notes(struct browser *browser);
