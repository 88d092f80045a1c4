#include "ui/page.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "query/finding.h"

enum {
    MIN_HEIGHT_FOR_SOURCE = 12,
    MAX_SOURCE_HEIGHT = 16,
};

enum view_id page_view(const struct page *page)
{
    return page->browser->options->diff ? VIEW_DIFF : page->query.view;
}

struct view_settings *page_settings(const struct page *page)
{
    return &page->browser->settings[page_view(page)];
}

void page_ask(struct page *page)
{
    const struct browser *browser = page->browser;
    const struct query *scope = browser->scope;
    const struct view_settings *settings = page_settings(page);
    struct query query = page->query;
    query.metric = scope->metric;
    query.threads = page->all_threads ? "all" : scope->threads;
    query.hide_parked = scope->hide_parked;
    query.first_epoch = scope->first_epoch;
    if (!query.to_ns) {
        query.from_ns = scope->from_ns;
        query.to_ns = scope->to_ns;
        query.last_ns = scope->last_ns;
    }
    query.narrowings = scope->narrowings;
    query.narrowing_count = scope->narrowing_count;
    query.own = scope->own;
    query.frames = scope->frames;
    query.hide_kernel = scope->hide_kernel;
    query.tasks = scope->tasks;
    query.prefers_goroutines = !scope->threads && (query.view == VIEW_FINDINGS || page->is_from_findings);
    query.hide_libraries = browser->hide_libraries;
    query.filter = page->filter;
    query.sort = settings->sort == COLUMN_NONE ? NULL : column_get(settings->sort)->name;
    query.reverse = settings->reverse;
    query.fold_above = browser->fitting_lines;
    query.folds_trunk = true;
    query.toggled = page->toggled.items;
    query.toggled_count = page->toggled.count;
    query.unfolded = page->searching_closed;
    if (page->class->prepare)
        page->class->prepare(page, &query);
    session_watch(browser->session, PAGE_SLOT, &query);
    page->waiting = true;
}

const struct row *page_row(const struct page *page)
{
    bool lists_rows = page->table && page->info->subject != SUBJECT_FILE;
    return lists_rows && page->rows.selected < page->table->row_count
               ? &page->table->rows[page->rows.selected]
               : NULL;
}

void page_select(struct page *page, size_t index)
{
    list_select(&page->rows, index);
    const struct row *row = page_row(page);
    page->anchored = row != NULL;
    if (row)
        page->selected = row->selector;
}

bool page_find(const struct page *page, const struct selector *selector, size_t *index)
{
    for (size_t i = 0; page->table && i < page->table->row_count; i++) {
        if (selector_equal(&page->table->rows[i].selector, selector)) {
            *index = i;
            return true;
        }
    }
    return false;
}

bool page_find_fold(const struct page *page, const struct selector *line, size_t *index)
{
    for (size_t i = 0; i < page->table->row_count; i++) {
        const struct row *row = &page->table->rows[i];
        for (uint32_t held = 0; row->folded && held < row->holds; held++) {
            if (selector_equal(&row->folded[held].line, line)) {
                *index = i;
                return true;
            }
        }
    }
    return false;
}

/* The heaviest line of the program's own, if it is in sight: that is the source worth showing. Else the row
 * in sight where most time is spent. */
static size_t first_choice(const struct page *page)
{
    if (page->class->first_choice)
        return page->class->first_choice(page);
    const struct row *rows = page->table->rows;
    const struct table *findings = page->browser->findings;
    size_t in_sight = page->info->lists_sites ? MIN(page->table->row_count, page->browser->fitting_lines) : 0,
           index = 0;
    const struct selector *wanted[] = {findings && findings->row_count &&
                                               page->browser->scope->metric == METRIC_WALL
                                           ? &findings->rows[findings->rows->finding->step_count - 1].about
                                           : NULL,
                                       &page->table->hottest};
    for (size_t i = 0; in_sight && i < ARRAY_SIZE(wanted); i++)
        if (wanted[i] && (page_find(page, wanted[i], &index) || page_find_fold(page, wanted[i], &index)) &&
            index < in_sight && rows[index].place.own)
            return index;
    for (size_t i = index = 0; i < in_sight; i++)
        index = rows[i].self_percent > rows[index].self_percent ? i : index;
    return index;
}

void page_follow_selection(struct page *page)
{
    size_t index = first_choice(page);
    list_set_count(&page->rows, page->table->row_count);
    if (!page->anchored || page_find(page, &page->selected, &index) ||
        page_find_fold(page, &page->selected, &index))
        list_follow(&page->rows, index);
}

static void update_header(struct browser *browser, const struct table *table)
{
    browser->summary = table->summary;
    free(browser->command);
    browser->command = xstrdup(table->summary.facts.command ? table->summary.facts.command : "");
    remarks_deinit(&browser->remarks);
    summary_remarks(table, browser_audience(browser), &browser->remarks);
}

static void replace_table(struct page *page, struct table *table, const char *problem)
{
    table_destroy(page->table);
    page->table = table;
    free(page->problem);
    page->problem = problem ? xstrdup(problem) : NULL;
    frames_show(&page->frames, NULL, NULL);
}

static void adopt_table(struct page *page, struct table *table)
{
    replace_table(page, table, NULL);
    if (page->grid_is_stale)
        grid_forget_widths(&page->grid);
    page->grid_is_stale = false;
    if (page->class->answered)
        page->class->answered(page);
    else
        page_follow_selection(page);
    search_continue(page);
}

/* If it comes of a choice of samples that the user has just made, that choice is taken back. */
static void adopt_error(struct page *page, struct error *error)
{
    if (page->browser->scope_is_untried) {
        screen_fail(page->view.screen, error);
        scope_undo(page->browser);
    } else {
        replace_table(page, NULL, error->message);
        error_destroy(error);
    }
}

bool page_receive(struct page *page)
{
    struct table *table = NULL;
    struct error *error = NULL;
    if (!session_take(page->browser->session, PAGE_SLOT, &table, &error))
        return false;
    bool holds_still = page->class->holds_still && page->anchored && page->table && !page->waiting;
    page->waiting = false;
    if (error) {
        adopt_error(page, error);
        return true;
    }
    page->browser->scope_is_untried = false;
    update_header(page->browser, table);
    if (holds_still)
        table_destroy(table);
    else
        adopt_table(page, table);
    return true;
}

void page_toggle(struct page *page, const struct selector *selector)
{
    size_t index = 0;
    while (index < page->toggled.count && !selector_equal(&page->toggled.items[index], selector))
        index++;
    if (index < page->toggled.count)
        page->toggled.items[index] = page->toggled.items[--page->toggled.count];
    else
        VEC_PUSH(&page->toggled, *selector);
    page->has_toggled = true;
    page_ask(page);
}

bool page_pick_row(struct page *page, struct pick *pick)
{
    const struct row *row = page_row(page);
    if (row)
        *pick = (struct pick){.samples = row->selector,
                              .about = row->about,
                              .place = row->place,
                              .name = row->name,
                              .from_ns = (uint64_t)llround(row->time_seconds * (double)NS_PER_S),
                              .to_ns = (uint64_t)llround(row->end_seconds * (double)NS_PER_S)};
    return row != NULL;
}

bool page_pick(struct page *page, struct pick *pick)
{
    return page->table && (page->class->pick ? page->class->pick : page_pick_row)(page, pick);
}

char *pick_name(const struct pick *pick)
{
    const struct place *place = &pick->place;
    if (place->line && pick->about.kind != SELECT_FUNCTION)
        return place_format(place);
    return xstrdup(place->function && *place->function ? place->function : pick->name ? pick->name : "");
}

struct source_spot page_source_spot(struct page *page, const struct place *place)
{
    bool has_file = place->file && *place->file;
    const struct source *source =
        has_file ? session_source(page->browser->session, place->file, place->module_id) : NULL;
    page->browser->awaits_source |= has_file && !source;
    return (struct source_spot){
        .function = place->function ? place->function : "",
        .file = has_file ? place->file : "",
        .module = place->module ?: "",
        .line = place->line,
        .source = source,
        .is_of_earlier_build = place->module_id & MODULE_OF_FIRST,
    };
}

int page_source_height(const struct page *page, int height)
{
    return page->browser->hide_source || height < MIN_HEIGHT_FOR_SOURCE
               ? 0
               : MIN(height * 3 / 10 + 1, MAX_SOURCE_HEIGHT);
}

struct rect page_take_source_area(struct page *page, struct rect *area, int spare_height,
                                  const struct place *place)
{
    int height = page_source_height(page, area->height);
    if (!height || !place || !place->function || !*place->function)
        return rect_take_bottom(area, 0);
    struct source_spot spot = page_source_spot(page, place);
    return rect_take_bottom(area, source_pane_height(&spot, area->width, MAX(height, spare_height)));
}

void page_draw_source(struct page *page, struct rect area, const struct place *place)
{
    if (area.height > 0) {
        struct source_spot spot = page_source_spot(page, place);
        source_pane_draw(area, &spot);
    }
}

static const char *emptiness(const struct page *page)
{
    const struct browser *browser = page->browser;
    if (page->filter)
        return _("No row holds the filter's text. Esc takes the filter away.");
    if (page->info->needs == NEEDS_TRACE && browser->status.phase == SESSION_SUSPENDED)
        return _("Tracing calls. Esc ends it early.");
    if (page->info->if_empty && page->info->needs)
        return _(page->info->if_empty);
    if (browser->scope->narrowing_count || browser->scope->hide_parked)
        return _("No samples are left. u undoes the last change.");
    if (page->table && page->table->summary.is_of_memory)
        return _("No memory has been gained that is still there. R weighs by time again.");
    if (browser->scope->metric != METRIC_WALL && browser->scope->metric != METRIC_MEMORY)
        return _("No samples count towards this metric. m chooses the next.");
    if (page->info->if_empty)
        return _(page->info->if_empty);
    if (browser->hide_libraries)
        return _("No row is of the program's own code. L shows libraries.");
    return browser_is_sampling(browser) ? _("Waiting for samples.") : _("There are no samples here.");
}

static void draw_excuse(struct rect area, enum style style, const char *text)
{
    rect_take_top(&area, 1);
    rect_take_left(&area, 2);
    draw_paragraph(&area, style, text);
}

bool page_draw_emptiness(struct page *page, struct rect area)
{
    if (page->table->row_count == 0)
        draw_excuse(area, STYLE_DIM, emptiness(page));
    return page->table->row_count == 0;
}

static void draw(struct view *view, struct rect area)
{
    struct page *page = (struct page *)view;
    if (page->table)
        page->class->draw(page, area);
    else if (page->problem)
        draw_excuse(area, STYLE_WARNING, page->problem);
}

static bool act(struct view *view, enum action action)
{
    struct page *page = (struct page *)view;
    if (action == ACTION_SUSPEND)
        return false;
    return (page->table && page->class->act && page->class->act(page, action)) || page_act(page, action);
}

static void typed(struct view *view, const char *text)
{
    browser_press_digit(((struct page *)view)->browser, *text);
}

static void moved(struct view *view)
{
    struct page *page = (struct page *)view;
    if (view->list == &page->rows)
        page_select(page, page->rows.selected);
    else
        frames_moved(&page->frames);
    if (page->table && page->class->moved)
        page->class->moved(page);
}

static bool busy(struct view *view)
{
    return ((struct page *)view)->waiting;
}

static void uncovered(struct view *view)
{
    struct page *page = (struct page *)view;
    page->browser->page = page;
    page_ask(page);
}

static void destroy(struct view *view)
{
    struct page *page = (struct page *)view;
    if (page->browser->page == page)
        page->browser->page = page->below;
    replace_table(page, NULL, NULL);
    frames_deinit(&page->frames);
    VEC_FREE(&page->toggled);
    VEC_FREE(&page->ancestors);
    free(page->filter);
    free(page->search);
    free(page);
}

static const struct page_class *const classes[VIEW_COUNT] = {
#define VIEW(id, maker, class, ...) &(class),
#include "query/view_list.h"
};

static void set_title(struct page *page, const struct pick *from)
{
    if (!from || !page->info->about) {
        view_set_title(&page->view, "%s", _(page->info->name));
        return;
    }
    AUTO_FREE char *name =
        from->to_ns ? xasprintf(_("the stall at %.2f s"), clock_seconds(from->from_ns)) : pick_name(from);
    const char *wider = page->info->subject == SUBJECT_FILE       ? from->place.short_file
                        : page->info->subject == SUBJECT_FUNCTION ? from->place.function
                                                                  : NULL;
    view_set_title(&page->view, _(page->info->about), wider ? wider : name);
}

struct page *page_open(struct browser *browser, enum view_id view, const struct pick *from)
{
    static const struct view_class view_class = {.keys = KEYS_PROFILE,
                                                 .draw = draw,
                                                 .act = act,
                                                 .typed = typed,
                                                 .moved = moved,
                                                 .busy = busy,
                                                 .uncovered = uncovered,
                                                 .destroy = destroy};
    const struct page_class *class = classes[browser->options->diff ? VIEW_DIFF : view];
    struct page *page = xcalloc(1, MAX(class->size, sizeof *page));
    view_open(&page->view, browser->view.screen, &view_class, "");
    page->view.list = &page->rows;
    page->view.hints = class->hints;
    page->class = class;
    page->info = view_get(view);
    page->browser = browser;
    page->below = browser->page;
    browser->page = page;
    page->query = (struct query){.view = view};
    if (from) {
        page->query.subject = page->info->subject == SUBJECT_SAMPLES ? from->samples : from->about;
        page->origin = from->about;
        page->origin_line = from->place.line;
        page->all_threads = from->samples.kind == SELECT_THREAD ||
                            (page->below && (page->below->all_threads || page->below->shows_any_thread));
        page->is_from_findings =
            page->below && (page->below->is_from_findings || page->below->query.view == VIEW_FINDINGS);
        page->query.from_ns = from->to_ns || !page->below ? from->from_ns : page->below->query.from_ns;
        page->query.to_ns = from->to_ns || !page->below ? from->to_ns : page->below->query.to_ns;
    }
    set_title(page, from);
    page_ask(page);
    return page;
}
