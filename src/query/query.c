/* Runs a query: makes its selection, and has its view make the rows. */
#include "base/i18n.h"
#include "query/inquiry.h"
#include "query/memory.h"
#include "query/views.h"

static view_maker *const makers[VIEW_COUNT] = {
#define VIEW(id, maker, ...) maker,
#include "query/view_list.h"
};

struct error *make_no_diff(struct inquiry *inquiry)
{
    (void)inquiry;
    return error_usage(_("a comparison needs two profiles; use tprof diff"));
}

static void caches_destroy(struct profile_observer *observer)
{
    struct caches *caches = (struct caches *)observer;
    selection_destroy(caches->selection);
    places_destroy(caches->places);
    blocks_destroy(caches->blocks);
    free(caches);
}

struct caches *caches_of(struct profile *profile)
{
    static const struct caches empty = {.observer = {blocks_enter, caches_destroy}};
    if (!profile->observer)
        profile->observer = xmemdup(&empty, sizeof empty, sizeof empty);
    return (struct caches *)profile->observer;
}

struct toggle_key {
    uint64_t kind, id, second_id;
};

bool inquiry_toggled(const struct inquiry *inquiry, const struct selector *selector)
{
    return dict_get(&inquiry->toggled,
                    &(struct toggle_key){selector->kind, selector->id, selector->second_id});
}

struct error *inquiry_begin(struct inquiry *inquiry, struct profile *profile, const struct query *query)
{
    *inquiry = (struct inquiry){.profile = profile, .query = query, .order = view_get(query->view)->order};
    if (inquiry->order == COLUMN_CPU_SECONDS && facts_weigh_bytes(&profile->facts))
        inquiry->order = COLUMN_BYTES;
    if (query->sort)
        TRY(view_parse_column(query->view, query->sort, &inquiry->order));
    TRY(selection_get(profile, query, &inquiry->selection));
    inquiry->places = places_get(profile, query->own);
    inquiry->toggled = DICT_OF_KEYS(struct toggle_key);
    for (size_t i = 0; i < query->toggled_count; i++) {
        const struct selector *toggled = &query->toggled[i];
        dict_intern(&inquiry->toggled, &(struct toggle_key){toggled->kind, toggled->id, toggled->second_id},
                    NULL);
    }
    inquiry->store = xcalloc(1, sizeof *inquiry->store);
    inquiry->store->table = (struct table){
        .view = query->view, .metric = query->metric, .subject = blank_row.place, .total = blank_row};
    inquiry_sum_up(inquiry);
    return NULL;
}

struct table *inquiry_end(struct inquiry *inquiry)
{
    struct table_store *store = inquiry->store;
    if (inquiry->query->with_left_out)
        inquiry_list_left_out(inquiry);
    store->table.rows = store->rows.items;
    store->table.row_count = store->rows.count;
    store->table.all_rows += store->rows.count;
    store->table.summary.notes = store->notes.items;
    store->table.summary.note_count = store->notes.count;
    if (view_has_column(store->table.view, COLUMN_MARGIN))
        store->table.summary.more_runs = inquiry_runs_to_settle(inquiry);
    dict_deinit(&inquiry->toggled);
    return &store->table;
}

void inquiry_mark_sites_exact(struct inquiry *inquiry)
{
    if (!inquiry->selection->range.clipped && selection_sites_are_exact(inquiry->selection))
        inquiry->store->table.summary.estimated = false;
}

struct error *inquiry_subject(struct inquiry *inquiry, struct line_set *lines)
{
    const struct selector *subject = &inquiry->query->subject;
    *lines = selector_lines(inquiry->profile, subject);
    if (lines->first != NO_ID) {
        inquiry->store->table.subject =
            site_place(inquiry->places, lines->grain, site_of(inquiry->profile, lines->grain, lines->first));
        return NULL;
    }
    free(lines->has);
    lines->has = NULL;
    if (subject->kind == SELECT_PATTERN)
        return error_new(_("no sample passes through %s; the functions view lists those that were seen"),
                         subject->pattern);
    return error_usage(_("the %s view is about one function; name it with --function"),
                       view_get(inquiry->query->view)->name);
}

static bool subject_is_in_scope(const struct selection *selection, const struct selector *subject)
{
    for (thread_id id = 0; id < selection->profile->threads.count; id++) {
        struct selector executable = select_executable(profile_thread(selection->profile, id)->executable);
        if (selection->threads[id].in_scope &&
            (subject->kind == SELECT_THREAD ? subject->id == id : selector_equal(subject, &executable)))
            return true;
    }
    return false;
}

static struct error *run(struct profile *profile, const struct query *query, struct table **table)
{
    struct inquiry inquiry;
    TRY(inquiry_begin(&inquiry, profile, query));
    struct error *error = makers[query->view](&inquiry);
    struct table *made = inquiry_end(&inquiry);
    if (error)
        table_destroy(made);
    else
        *table = made;
    return error;
}

struct error *query_run(struct profile *profile, const struct query *query, struct table **table)
{
    *table = NULL;
    const struct profile *asked = profile;
    struct query meant = *query;
    TRY(memory_redirect(&profile, &meant));
    /* The stacks behind a thread's row are wanted even if it is out of scope. */
    if (query->subject.kind == SELECT_THREAD || query->subject.kind == SELECT_EXECUTABLE) {
        struct selection *selection;
        TRY(selection_get(profile, &meant, &selection));
        if (!subject_is_in_scope(selection, &query->subject))
            meant.threads = "all";
    }
    if (view_get(query->view)->lists_waits && query->metric == METRIC_CPU)
        meant.metric = METRIC_WALL;
    TRY(run(profile, &meant, table));
    memory_sum_up(asked, query, &(*table)->summary);
    return NULL;
}

void query_subject_frames(struct profile *profile, const struct selector *subject, frame_list *frames)
{
    struct line_set lines = selector_lines(profile, subject);
    line_set_widen(profile, &lines);
    AUTO_FREE bool *found = frames_with_lines(profile, lines.has);
    for (frame_id id = 0; id < profile->frames.count; id++)
        if (found[id])
            VEC_PUSH(frames, id);
    free(lines.has);
}
