/* What was counted rather than sampled: calls, and the paths through a function. */
#include <sys/param.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "base/text.h"
#include "query/inquiry.h"

enum {
    /* Counts share a range of time that differs by less than this part of its length. */
    RANGE_TOLERANCE = 50
};

struct name_key {
    const char *name, *module_name;

    function_id function;
};

/* Of the functions of each name, the one that has the most samples. */
static struct dict index_functions(struct inquiry *inquiry)
{
    const struct site_sums *sums = selection_sites(inquiry->selection, BY_FUNCTION);
    struct dict index = DICT_OF(struct name_key, function);
    for (function_id id = 0; id < inquiry->profile->functions.count; id++) {
        const struct function *function = function_at(inquiry->profile, id);
        bool added;
        struct name_key *known = dict_put(
            &index, &(struct name_key){function->name, .module_name = function->module_name}, &added);
        if (added || sums[id].all.count >= sums[known->function].all.count)
            known->function = id;
    }
    return index;
}

static struct row count_row(struct inquiry *inquiry, const struct dict *index, uint32_t number)
{
    const struct call_count *count = profile_call_count(inquiry->profile, number);
    const char *path = profile_module(inquiry->profile, count->module)->path;
    struct name_key key = {count->function,
                           .module_name = strings_intern(&inquiry->profile->strings, text_base_name(path))};
    const struct name_key *sampled = dict_get(index, &key);
    struct row row = blank_row;
    if (sampled) {
        row_set_site(inquiry, &row, BY_FUNCTION, sampled->function);
        row_set_sums(inquiry, &row, &selection_sites(inquiry->selection, BY_FUNCTION)[sampled->function]);
    } else {
        row.selector = select_site(BY_FUNCTION, NO_ID, number);
        row.place.function = count->function;
        row.place.module = key.module_name;
        row.place.module_id = count->module;
    }
    row.calls = count->calls;
    row.calls_per_second = count->counted_ns ? (double)count->calls / clock_seconds(count->counted_ns) : 0;
    row.exact = count->exact;
    row.note = count->note;
    return row;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b);
}

/* A call's mean time is the function's time in all threads while it was counted, over its calls. This takes
 * the place of the inquiry's selection for a while. */
static struct error *set_mean_times(struct inquiry *inquiry, struct row *rows)
{
    struct query range = {.threads = "all"};
    for (uint32_t i = 0; i < inquiry->profile->call_counts.count; i++) {
        const struct call_count *count = profile_call_count(inquiry->profile, i);
        if (!count->calls || !count->exact || !count->counted_ns || rows[i].about.kind != SELECT_FUNCTION)
            continue;
        uint64_t end_ns = count->since_ns + count->counted_ns;
        if (distance(range.from_ns, count->since_ns) + distance(range.to_ns, end_ns) >
            count->counted_ns / RANGE_TOLERANCE) {
            range.from_ns = count->since_ns;
            range.to_ns = end_ns;
        }
        TRY(selection_get(inquiry->profile, &range, &inquiry->selection));
        const struct site_sums *sums = &selection_sites(inquiry->selection, BY_FUNCTION)[rows[i].about.id];
        rows[i].seconds_per_call =
            clock_seconds(times_weight_ns(&sums->all.times, METRIC_WALL)) / (double)count->calls;
    }
    return selection_get(inquiry->profile, inquiry->query, &inquiry->selection);
}

static bool copy_row(struct inquiry *inquiry, void *context, uint32_t number, struct row *row)
{
    *row = ((const struct row *)context)[number];
    return row_is_shown(inquiry, row);
}

struct error *make_calls(struct inquiry *inquiry)
{
    uint32_t count = inquiry->profile->call_counts.count;
    AUTO_FREE struct row *rows = xcalloc(count + 1, sizeof *rows);
    struct dict index = index_functions(inquiry);
    for (uint32_t i = 0; i < count; i++)
        rows[i] = count_row(inquiry, &index, i);
    dict_deinit(&index);
    TRY(set_mean_times(inquiry, rows));
    add_ranked_rows(inquiry, count, copy_row, rows);
    return NULL;
}

/* A traced function need not have been sampled, so it is known by its name. */
static bool is_subject(const struct inquiry *inquiry, const struct profile_path *path)
{
    const struct selector *subject = &inquiry->query->subject;
    return subject->kind == SELECT_ALL || path->function == inquiry->store->table.subject.function ||
           (subject->kind == SELECT_PATTERN && function_matches(subject->pattern, path->function));
}

static struct row path_row(const struct inquiry *inquiry, uint32_t number, function_id function)
{
    const struct profile_path *path = profile_path(inquiry->profile, number);
    struct row row = blank_row;
    if (function != NO_ID && function_at(inquiry->profile, function)->name == path->function)
        row_set_site(inquiry, &row, BY_FUNCTION, function);
    else
        function = NO_ID;
    row.selector = select_site(BY_FUNCTION, function, number + 1);
    row.place.function = path->function;
    row.place.file = path->file;
    row.place.short_file = short_file_name(inquiry->places, path->file);
    row.calls = path->count;
    row.lines = path->lines;
    row.line_count = path->length;
    return row;
}

struct error *make_paths(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    struct line_set lines = selector_lines(profile, &inquiry->query->subject);
    free(lines.has);
    function_id function = lines.first == NO_ID ? NO_ID : line_at(profile, lines.first)->function;
    if (function != NO_ID)
        inquiry->store->table.subject = site_place(inquiry->places, BY_FUNCTION, function);

    VEC(struct row) rows = {0};
    struct row *total = &inquiry->store->table.total;
    for (uint32_t i = 0; i < profile->paths.count; i++)
        if (is_subject(inquiry, profile_path(profile, i))) {
            VEC_PUSH(&rows, path_row(inquiry, i, function));
            total->calls += profile_path(profile, i)->count;
        }
    VEC_EACH (row, &rows)
        row->percent = 100 * (double)row->calls / (double)MAX(total->calls, 1);
    add_ranked_rows(inquiry, (uint32_t)rows.count, copy_row, rows.items);
    inquiry->store->table.summary.too_short = false;
    VEC_FREE(&rows);
    return NULL;
}
