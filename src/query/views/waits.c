/* The waits view: waiting time by the program's own line, system call and object, and for a lock, the lines
 * that its owner was on meanwhile. */
#include <sys/param.h>

#include "base/i18n.h"
#include "query/inquiry.h"
#include "query/owner_lines.h"

enum {
    MOST_UNBUNDLED = 8,
    LEAST_SAMPLES = 10,
};

/* The waits of one line and call for one object; or for all objects, as a bundle of such rows. */
struct wait_row {
    uint64_t hash, line_key; /* its selector's ids */

    struct sums sums;
    tally_id tally; /* one of its */
    uint32_t bundle;
    uint32_t members; /* this and the next: of a bundle */
    uint64_t heaviest_ns;
    bool shown;
};

struct wait_rows {
    struct dict rows, bundles;
    uint32_t *row_of;    /* for each tally, or NO_ID */
    number_list members; /* of the bundle that is being opened */
};

static struct wait_row *wait_row_at(const struct dict *rows, uint32_t number)
{
    return dict_at(rows, number);
}

static uint32_t intern_row(const struct inquiry *inquiry, struct dict *rows, tally_id id, bool by_object)
{
    struct selector selector = select_wait(inquiry->places, tally_at(inquiry->profile, id), by_object);
    uint32_t number = dict_intern(rows, (uint64_t[]){selector.id, selector.second_id}, NULL);
    wait_row_at(rows, number)->tally = id;
    return number;
}

static void add_up(const struct inquiry *inquiry, struct wait_rows *waits)
{
    for (tally_id id = 0; id < inquiry->profile->tallies.count; id++) {
        const struct share *share = &inquiry->selection->shares[id];
        waits->row_of[id] = NO_ID;
        if (!share_counts(share) || share->time_class == TIME_RUNNING)
            continue;
        waits->row_of[id] = intern_row(inquiry, &waits->rows, id, true);
        sums_add_share(&wait_row_at(&waits->rows, waits->row_of[id])->sums, inquiry->selection, id);
    }
    for (uint32_t number = 0; number < waits->rows.count; number++) {
        struct wait_row *row = wait_row_at(&waits->rows, number);
        row->bundle = intern_row(inquiry, &waits->bundles, row->tally, false);
        struct wait_row *bundle = wait_row_at(&waits->bundles, row->bundle);
        sums_add(&bundle->sums, &row->sums);
        bundle->members++;
        bundle->heaviest_ns = MAX(bundle->heaviest_ns, times_weight_ns(&row->sums.times, METRIC_WALL));
    }
}

/* A line that reads thousands of files is one row, unless one of them takes most of its time. Locks keep
 * their rows, under which their owners stand. */
static bool is_bundled(const struct inquiry *inquiry, const struct wait_row *bundle)
{
    return inquiry->query->fold_above && !inquiry->query->filter && bundle->members > MOST_UNBUNDLED &&
           !bundle->sums.times.ns[TIME_SYNC] &&
           2 * bundle->heaviest_ns < times_weight_ns(&bundle->sums.times, METRIC_WALL);
}

static bool fill_wait(struct inquiry *inquiry, const struct wait_row *wait, struct row *row)
{
    const struct tally *tally = tally_at(inquiry->profile, wait->tally);
    struct selector selector = {SELECT_WAIT, wait->hash, wait->line_key, NULL};
    enum grain grain;
    line_id line;
    selector_site(inquiry->profile, &selector, &grain, &line);
    row_set_site(inquiry, row, grain, line);
    row_set_sums(inquiry, row, &(struct site_sums){.all = wait->sums, .self = wait->sums.times});
    row_set_wait(inquiry, row, tally);
    row->selector = selector;
    return row_is_shown(inquiry, row);
}

/* The bundles are numbered after the rows. */
static bool fill_outer(struct inquiry *inquiry, void *context, uint32_t number, struct row *row)
{
    const struct wait_rows *waits = context;
    if (number >= waits->rows.count) {
        const struct wait_row *bundle = wait_row_at(&waits->bundles, number - waits->rows.count);
        return is_bundled(inquiry, bundle) && fill_wait(inquiry, bundle, row);
    }
    const struct wait_row *wait = wait_row_at(&waits->rows, number);
    return !is_bundled(inquiry, wait_row_at(&waits->bundles, wait->bundle)) && fill_wait(inquiry, wait, row);
}

static bool fill_member(struct inquiry *inquiry, void *context, uint32_t number, struct row *row)
{
    const struct wait_rows *waits = context;
    row->depth = 1;
    return fill_wait(inquiry, wait_row_at(&waits->rows, waits->members.items[number]), row);
}

static void add_bundle(struct inquiry *inquiry, struct wait_rows *waits, uint32_t number)
{
    const struct wait_row *bundle = wait_row_at(&waits->bundles, number);
    struct row row = blank_row;
    fill_wait(inquiry, bundle, &row);
    row.object = table_adopt(
        inquiry, xasprintf(ngettext("%u object", "%u objects", bundle->members), bundle->members));
    row.holds = bundle->members;
    row.open = inquiry_toggled(inquiry, &row.selector);
    table_add_row(inquiry, &row);
    waits->members.count = 0;
    for (uint32_t member = 0; row.open && member < waits->rows.count; member++)
        if (wait_row_at(&waits->rows, member)->bundle == number)
            VEC_PUSH(&waits->members, member);
    add_ranked_rows(inquiry, (uint32_t)waits->members.count, fill_member, waits);
}

static void add_wait(struct inquiry *inquiry, struct wait_rows *waits, uint32_t number,
                     const struct owner_lines *owned)
{
    struct row row = blank_row;
    fill_wait(inquiry, wait_row_at(&waits->rows, number), &row);
    row.holds = owned->count;
    row.open = row.holds && !inquiry_toggled(inquiry, &row.selector);
    table_add_row(inquiry, &row);
    for (uint32_t i = 0; row.open && i < row.holds; i++) {
        const struct owner_line *line = &owned->lines[i];
        struct times times = {0};
        times.ns[inquiry->selection->shares[wait_row_at(&waits->rows, number)->tally].time_class] =
            line->waited_ns;
        struct row owner = blank_row;
        row_set_site(inquiry, &owner, BY_LINE, line->line);
        row_set_times(inquiry, &owner, &times, NULL);
        owner.selector =
            select_site(BY_LINE, line->line, (uint32_t)scatter(row.selector.id, row.selector.second_id));
        owner.role = N_("owner");
        owner.state = row.state;
        owner.depth = 1;
        table_add_row(inquiry, &owner);
    }
}

/* An owner's sample is only as near to a wait as the ticks are to each other. */
static bool has_brief_waits(const struct wait_rows *waits, const struct owner_lines *owned)
{
    for (uint32_t number = 0; number < waits->rows.count; number++) {
        const struct sums *sums = &wait_row_at(&waits->rows, number)->sums;
        if (owned[number].count && sums->count >= LEAST_SAMPLES &&
            sums->times.sync_waits * 4 > sums->count * 3)
            return true;
    }
    return false;
}

static void add_waits(struct inquiry *inquiry, struct wait_rows *waits, const number_list *order)
{
    VEC_EACH (number, order)
        if (*number < waits->rows.count)
            wait_row_at(&waits->rows, *number)->shown = true;
    for (tally_id id = 0; id < inquiry->profile->tallies.count; id++)
        if (waits->row_of[id] != NO_ID && !wait_row_at(&waits->rows, waits->row_of[id])->shown)
            waits->row_of[id] = NO_ID;
    AUTO_FREE struct owner_lines *owned = xcalloc(waits->rows.count + 1, sizeof *owned);
    if (owner_lines_find(inquiry->selection, inquiry->places, waits->row_of, waits->rows.count, owned)) {
        inquiry->store->table.summary.estimated |= inquiry->profile->log_thinned;
        if (has_brief_waits(waits, owned))
            inquiry_add_note(inquiry, "%s",
                             _("Some locks are waited for so briefly that their owners' lines include what "
                               "those did just before and after."));
    }
    VEC_EACH (number, order)
        if (*number < waits->rows.count)
            add_wait(inquiry, waits, *number, &owned[*number]);
        else
            add_bundle(inquiry, waits, *number - waits->rows.count);
}

struct error *make_waits(struct inquiry *inquiry)
{
    struct wait_rows waits = {
        .rows = DICT_OF(struct wait_row, sums),
        .bundles = DICT_OF(struct wait_row, sums),
        .row_of = xcalloc(inquiry->profile->tallies.count + 1, sizeof *waits.row_of),
    };
    add_up(inquiry, &waits);
    number_list order = {0};
    rank_rows(inquiry, waits.rows.count + waits.bundles.count, fill_outer, &waits, &order);
    add_waits(inquiry, &waits, &order);
    VEC_FREE(&order);
    dict_deinit(&waits.rows);
    dict_deinit(&waits.bundles);
    VEC_FREE(&waits.members);
    free(waits.row_of);
    return NULL;
}
