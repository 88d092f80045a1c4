/* Compares two profiles, line by line or function by function. */
#include <math.h>
#include <sys/param.h>

#include "base/i18n.h"
#include "base/text.h"
#include "query/alignment.h"
#include "query/folds.h"
#include "query/memory.h"

/* Standard errors beyond which a change is real. Chance passes that once in a hundred times, which leaves
 * room for the many rows that are on the same samples and so stand or fall together. */
static const double significant_errors = 2.75;

/* Two runs differ by about so much in the memory that they gain. */
static const double least_memory_points = 10;

enum {
    BEFORE,
    AFTER,
    SIDE_COUNT
};

/* A sampled site, with the names by which the other side knows it. */
struct diff_candidate {
    const char *function, *file, *module;
    uint32_t function_line;
    struct aligned_line line;
};

struct side {
    struct inquiry inquiry;
    const struct site_sums *sums;
    struct site_sums *sums_by_name; /* the same, or NULL */
    VEC(struct diff_candidate) candidates;
};

struct sites {
    uint32_t of[SIDE_COUNT]; /* either may be NO_ID */
};

struct comparison {
    struct side sides[SIDE_COUNT];
    enum grain grain;
    bool lacks_modules; /* a side knows none, as folded stacks do not */
    bool by_name;       /* then functions are known by nothing else */
    VEC(struct sites) pairs;
};

/* For each line, the name of the function that it calls on most stacks. */
static const char **find_callees(const struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    const char **callees = xcalloc(profile->lines.count + 1, sizeof *callees);
    AUTO_FREE int64_t *votes = xcalloc(profile->lines.count + 1, sizeof *votes);
    for (node_id id = ROOT_COUNT; id < profile->nodes.count; id++) {
        node_id parent = node_at(profile, id)->parent;
        line_id caller = parent < ROOT_COUNT ? NO_ID : node_chain(profile, parent).lines[0];
        struct chain chain = node_chain(profile, id);
        for (uint32_t i = chain.length; i > 0; caller = chain.lines[--i]) {
            const char *callee = function_at(profile, line_at(profile, chain.lines[i - 1])->function)->name;
            if (caller == NO_ID)
                continue;
            /* Boyer and Moore's majority vote. */
            if (!votes[caller])
                callees[caller] = callee;
            votes[caller] += callees[caller] == callee ? 1 : -1;
        }
    }
    return callees;
}

/* Folders and the executable's name often differ between two builds. */
static int compare_names(const struct diff_candidate *a, const struct diff_candidate *b)
{
    return strcmp(a->function, b->function) ?: strcmp(a->file, b->file) ?: strcmp(a->module, b->module);
}

static int compare_candidates(const void *first, const void *second)
{
    const struct diff_candidate *a = first, *b = second;
    return compare_names(a, b) ?: COMPARE(a->function_line, b->function_line) ?: COMPARE(a->line.number, b->line.number) ?:
           COMPARE(b->line.samples, a->line.samples);
}

static void list_candidates(const struct comparison *comparison, struct side *side)
{
    enum grain grain = comparison->grain;
    bool by_name = comparison->by_name;
    struct inquiry *inquiry = &side->inquiry;
    const struct profile *profile = inquiry->profile;
    const struct site_sums *functions = selection_sites(inquiry->selection, BY_FUNCTION);
    AUTO_FREE const char **callees = find_callees(inquiry);
    side->sums_by_name =
        comparison->lacks_modules ? selection_sites_by_name(inquiry->selection, grain) : NULL;
    side->sums = side->sums_by_name ?: selection_sites(inquiry->selection, grain);
    for (uint32_t site = 0; site < site_count(profile, grain); site++) {
        uint64_t weight_ns = times_weight_ns(&side->sums[site].all.times, inquiry->query->metric);
        if (!weight_ns)
            continue;
        function_id function = grain == BY_LINE ? line_at(profile, site)->function : site;
        uint64_t function_ns =
            MAX(times_weight_ns(&functions[function].all.times, inquiry->query->metric), weight_ns);
        struct place place = site_place(inquiry->places, grain, site);
        bool needs_module = !place.line && !profile_module(profile, place.module_id)->is_executable;
        VEC_PUSH(&side->candidates,
                 (struct diff_candidate){
                     .function = place.function,
                     .file = by_name ? "" : text_base_name(place.file),
                     .module = needs_module && !comparison->lacks_modules ? place.module : "",
                     .function_line = by_name ? 0 : function_at(profile, function)->line,
                     .line = {by_name ? 0 : place.line, site, NO_ID,
                              grain == BY_LINE && callees[site] ? callees[site] : "",
                              (double)weight_ns / (double)function_ns, side->sums[site].all.count},
                 });
    }
    VEC_SORT(&side->candidates, compare_candidates);
}

/* The candidates of one function on one side. */
struct span {
    struct diff_candidate *first;
    size_t count;
};

static struct span span_at(const struct side *side, size_t start)
{
    struct span span = {side->candidates.items + start, 1};
    while (start + span.count < side->candidates.count &&
           compare_names(span.first, span.first + span.count) == 0 &&
           span.first->function_line == span.first[span.count].function_line)
        span.count++;
    return span;
}

static const char *build_of(const struct side *side, enum grain grain, const struct diff_candidate *candidate)
{
    struct place place = site_place(side->inquiry.places, grain, candidate->line.site);
    return profile_module(side->inquiry.profile, place.module_id)->build_id;
}

static void pair_in_place(struct span before, struct span after)
{
    for (size_t i = 0, j = 0; i < before.count && j < after.count;) {
        struct aligned_line *a = &before.first[i].line, *b = &after.first[j].line;
        if (a->number == b->number) {
            a->partner = b->site;
            b->partner = a->site;
        }
        i += a->number <= b->number;
        j += b->number <= a->number;
    }
}

/* Several files of one name may give a function the same number twice; the alignment takes each once. */
static size_t distinct_lines(struct span span, struct aligned_line *lines, size_t *places)
{
    size_t count = 0;
    for (size_t i = 0; i < span.count; i++)
        if (!count || lines[count - 1].number != span.first[i].line.number) {
            places[count] = i;
            lines[count++] = span.first[i].line;
        }
    return count;
}

static void pair_moved(struct span before, struct span after)
{
    AUTO_FREE struct aligned_line *lines = xcalloc(before.count + after.count, sizeof *lines);
    AUTO_FREE size_t *places = xcalloc(before.count + after.count, sizeof *places);
    size_t before_count = distinct_lines(before, lines, places);
    size_t after_count = distinct_lines(after, lines + before_count, places + before_count);
    int64_t shift = (int64_t)after.first->function_line - before.first->function_line;
    align_lines(lines, before_count, lines + before_count, after_count, shift);
    for (size_t i = 0; i < before_count + after_count; i++)
        (i < before_count ? before : after).first[places[i]].line.partner = lines[i].partner;
}

static void pair_function(const struct comparison *comparison, struct span before, struct span after)
{
    const char *build = build_of(&comparison->sides[BEFORE], comparison->grain, before.first);
    if (comparison->grain == BY_FUNCTION) {
        before.first->line.partner = after.first->line.site;
        after.first->line.partner = before.first->line.site;
    } else if (*build && strcmp(build, build_of(&comparison->sides[AFTER], BY_LINE, after.first)) == 0) {
        pair_in_place(before, after);
    } else {
        pair_moved(before, after);
    }
}

/* Whether the function after `span` has the same names, and begins at that line. */
static bool namesake_follows(const struct side *side, struct span span, uint32_t function_line)
{
    const struct diff_candidate *next = span.first + span.count;
    return next < side->candidates.items + side->candidates.count && compare_names(span.first, next) == 0 &&
           next->function_line == function_line;
}

static void pair_candidates(struct comparison *comparison)
{
    const struct side *before = &comparison->sides[BEFORE], *after = &comparison->sides[AFTER];
    for (size_t i = 0, j = 0; i < before->candidates.count && j < after->candidates.count;) {
        struct span old = span_at(before, i), new = span_at(after, j);
        int order = compare_names(old.first, new.first);
        if (!order)
            order = namesake_follows(after, new, old.first->function_line) -
                    namesake_follows(before, old, new.first->function_line);
        if (!order)
            pair_function(comparison, old, new);
        i += order <= 0 ? old.count : 0;
        j += order >= 0 ? new.count : 0;
    }
    VEC_EACH (candidate, &after->candidates)
        VEC_PUSH(&comparison->pairs, (struct sites){{candidate->line.partner, candidate->line.site}});
    VEC_EACH (candidate, &before->candidates)
        if (candidate->line.partner == NO_ID)
            VEC_PUSH(&comparison->pairs, (struct sites){{candidate->line.site, NO_ID}});
}

/* The variance of a side's share: that of independent samples at the share of both sides together, or that
 * which its blocks of time show, if it is more. */
static double noise(const struct side *side, uint32_t site, double common_share)
{
    const struct selection *selection = side->inquiry.selection;
    const struct run_facts *facts = &selection->profile->facts;
    double variance = common_share * (1 - common_share) / MAX(selection->independent_samples, 1);
    if (site == NO_ID || facts->untimed)
        return variance;
    return MAX(variance, variance_over_time(side->sums[site].all.blocks_ns, selection->kept.blocks_ns,
                                            facts->launched));
}

static struct row_frame identify(const struct inquiry *inquiry, void *context, uint32_t number)
{
    const struct comparison *comparison = context;
    const uint32_t *sites = comparison->pairs.items[number].of;
    if (sites[AFTER] != NO_ID)
        return (struct row_frame){site_place(inquiry->places, comparison->grain, sites[AFTER]),
                                  .line = select_site(comparison->grain, sites[AFTER], 0)};
    struct place place =
        site_place(comparison->sides[BEFORE].inquiry.places, comparison->grain, sites[BEFORE]);
    place.module_id |= MODULE_OF_FIRST;
    return (struct row_frame){place, .line = select_site(comparison->grain, NO_ID, sites[BEFORE])};
}

/* What the seconds of a side are multiplied by, so that the two compare. */
static double scale_of(const struct comparison *comparison, size_t side)
{
    const struct selection *before = comparison->sides[BEFORE].inquiry.selection,
                           *after = comparison->sides[AFTER].inquiry.selection;
    if (before->profile->facts.launched && after->profile->facts.launched)
        return 1.0 / MAX((side == BEFORE ? before : after)->profile->facts.runs, 1);
    return side == AFTER && before->watched_ns && after->watched_ns
               ? (double)before->watched_ns / (double)after->watched_ns
               : 1;
}

/* Returns the change of its seconds or bytes, in points of all the first profile's. */
static double set_amounts(const struct comparison *comparison, struct row *row, const struct row *before,
                          const struct row *after)
{
    const struct row *all = &comparison->sides[BEFORE].inquiry.store->table.total;
    double all_seconds = all->seconds * scale_of(comparison, BEFORE), before_seconds = before->seconds,
           after_seconds = after->seconds;
    row->before_bytes = before->bytes;
    row->after_bytes = after->bytes;
    row->change_bytes =
        after->bytes * scale_of(comparison, AFTER) - before->bytes * scale_of(comparison, BEFORE);
    if (all->bytes > 0 && facts_weigh_bytes(&comparison->sides[AFTER].inquiry.profile->facts))
        return 100 * row->change_bytes / MAX(all->bytes * scale_of(comparison, BEFORE), 1);
    bool has_seconds =
        all_seconds > 0 && facts_have_seconds(&comparison->sides[AFTER].inquiry.profile->facts);
    row->before_seconds = before_seconds;
    row->after_seconds = after_seconds;
    row->change_seconds = has_seconds ? after_seconds * scale_of(comparison, AFTER) -
                                            before_seconds * scale_of(comparison, BEFORE)
                                      : 0;
    return has_seconds ? 100 * row->change_seconds / all_seconds : row->change;
}

/* Returns its rank: a line whose share has moved with its seconds stands before its callers. */
static double fill_change(const struct comparison *comparison, uint32_t number, struct row *row)
{
    const uint32_t *sites = comparison->pairs.items[number].of;
    struct row sides[SIDE_COUNT] = {blank_row, blank_row};
    double samples = 0, hits = 0, variance = 0;
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        const struct side *side = &comparison->sides[i];
        if (sites[i] != NO_ID) {
            row_set_site(&side->inquiry, &sides[i], comparison->grain, sites[i]);
            row_set_times(&side->inquiry, &sides[i], &side->sums[sites[i]].all.times,
                          &side->sums[sites[i]].self);
        }
        samples += side->inquiry.selection->independent_samples;
        hits += side->inquiry.selection->independent_samples * sides[i].percent / 100;
    }
    for (size_t i = 0; i < SIDE_COUNT; i++)
        variance += noise(&comparison->sides[i], sites[i], MIN(hits / MAX(samples, 1), 1));

    *row = sides[sites[AFTER] == NO_ID ? BEFORE : AFTER];
    struct row_frame identity = identify(&comparison->sides[AFTER].inquiry, (void *)comparison, number);
    row->selector = row->about = identity.line;
    row->place = identity.place;
    row->percent = MAX(sides[BEFORE].percent, sides[AFTER].percent);
    row->before_percent = sides[BEFORE].percent;
    row->after_percent = sides[AFTER].percent;
    row->change = row->after_percent - row->before_percent;
    row->margin = 100 * significant_errors * sqrt(variance);
    row->significant = fabs(row->change) > row->margin;
    double points = set_amounts(comparison, row, &sides[BEFORE], &sides[AFTER]);
    row->growth = MIN(points, row->change);
    /* A leak that has doubled may have the same share. */
    if (row->before_bytes + row->after_bytes > 0) {
        row->significant |= fabs(points) > row->margin + least_memory_points;
        row->growth = points;
    }
    return fabs(points) + (points * row->change > 0 ? MIN(fabs(points), fabs(row->change)) : 0);
}

static void fill(struct inquiry *inquiry, void *context, uint32_t head, const struct foldable *items,
                 size_t count, struct row *row)
{
    (void)inquiry, (void)items, (void)count;
    fill_change(context, head, row);
}

static void add_changes(struct comparison *comparison)
{
    struct inquiry *after = &comparison->sides[AFTER].inquiry;
    struct folding folding = {.context = comparison, identify, fill};
    for (uint32_t number = 0; number < comparison->pairs.count; number++) {
        struct row row = blank_row;
        struct foldable item = {number, .rank = fill_change(comparison, number, &row)};
        for (size_t i = 0; i < SIDE_COUNT; i++) {
            uint32_t site = comparison->pairs.items[number].of[i];
            item.mark = scatter(
                item.mark,
                site == NO_ID ? 0 : fold_mark(&comparison->sides[i].sums[site], after->query->metric));
            item.depth = site == NO_ID ? item.depth : comparison->sides[i].sums[site].depth;
        }
        if (row_is_shown(after, &row))
            VEC_PUSH(&folding.items, item);
    }
    bool folds = comparison->grain == BY_LINE && after->query->fold_above &&
                 folding.items.count > after->query->fold_above;
    VEC_EACH (item, &folding.items)
        item->mark = folds ? item->mark : 0;
    add_folds(after, &folding);
}

static void compare(struct comparison *comparison)
{
    struct inquiry *before = &comparison->sides[BEFORE].inquiry, *after = &comparison->sides[AFTER].inquiry;
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        list_candidates(comparison, &comparison->sides[i]);
        inquiry_mark_sites_exact(&comparison->sides[i].inquiry);
    }
    pair_candidates(comparison);
    add_changes(comparison);

    struct table *table = &after->store->table;
    table->summary.before_samples = before->store->table.summary.samples;
    table->summary.facts.launched &= before->profile->facts.launched;
    table->summary.may_repeat &= before->store->table.summary.may_repeat;
    table->summary.too_short |= before->store->table.summary.too_short;
    table->summary.estimated |= before->store->table.summary.estimated;
    table->summary.before_runs = before->profile->facts.runs;
    table->total.before_percent = table->total.after_percent = 100;
    set_amounts(comparison, &table->total, &before->store->table.total, &table->total);
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        VEC_FREE(&comparison->sides[i].candidates);
        free(comparison->sides[i].sums_by_name);
    }
    VEC_FREE(&comparison->pairs);
}

static bool has_lines(const struct profile *profile)
{
    for (line_id id = 0; id < profile->lines.count; id++)
        if (line_at(profile, id)->number)
            return true;
    return false;
}

static bool has_modules(const struct profile *profile)
{
    for (module_id id = 0; id < profile->modules.count; id++)
        if (*profile_module(profile, id)->path)
            return true;
    return false;
}

struct error *query_diff(struct profile *before, struct profile *after, const struct query *query,
                         struct table **table)
{
    *table = NULL;
    const struct profile *asked = after;
    bool is_estimate = query->metric == METRIC_MEMORY && memory_is_estimate(before);
    struct query meant = *query, earlier = *query;
    TRY(memory_redirect(&before, &earlier));
    TRY(memory_redirect(&after, &meant));
    if (after == asked && (!before->samples || !after->samples))
        return error_new(before->samples ? _("the second file has no samples; record for longer")
                                         : _("the first file has no samples; record for longer"));
    bool one_has_lines = has_lines(before) != has_lines(after);
    bool by_function = query->view == VIEW_FUNCTIONS || one_has_lines;
    bool lacks_modules = one_has_lines || has_modules(before) != has_modules(after);
    struct comparison comparison = {.grain = by_function ? BY_FUNCTION : BY_LINE,
                                    .by_name = by_function && lacks_modules,
                                    .lacks_modules = lacks_modules};
    meant.view = earlier.view = VIEW_DIFF;
    TRY(inquiry_begin(&comparison.sides[BEFORE].inquiry, before, &earlier));
    struct error *error = inquiry_begin(&comparison.sides[AFTER].inquiry, after, &meant);
    if (!error) {
        compare(&comparison);
        if (one_has_lines)
            inquiry_add_note(&comparison.sides[AFTER].inquiry, "%s",
                             _("Only one side has lines, so functions are compared, by their names."));
        *table = inquiry_end(&comparison.sides[AFTER].inquiry);
        (*table)->summary.more_runs = 0;
        (*table)->summary.estimated |= is_estimate;
        (*table)->summary.growth = (struct growth){0};
        memory_sum_up(asked, query, &(*table)->summary);
    }
    table_destroy(inquiry_end(&comparison.sides[BEFORE].inquiry));
    return error;
}
