/* The waits view: waiting time by the program's own line, system call and object, and for a lock, the lines
 * that its owner was on meanwhile. */
#include "base/i18n.h"
#include "profile/inquiry.h"
#include "profile/owner_lines.h"

struct wait_row {
    uint64_t hash, line_key; /* its selector's ids */

    struct sums sums;
    tally_id tally; /* one of its */
    bool shown;
};

struct waits {
    struct dict rows;
    uint32_t *row_of; /* for each tally, or NO_ID */
};

static struct wait_row *wait_row_at(const struct waits *waits, uint32_t number)
{
    return dict_at(&waits->rows, number);
}

static void add_up(const struct inquiry *inquiry, struct waits *waits)
{
    for (tally_id id = 0; id < inquiry->profile->tallies.count; id++) {
        const struct share *share = &inquiry->selection->shares[id];
        waits->row_of[id] = NO_ID;
        if (!share_counts(share) || share->time_class == TIME_RUNNING)
            continue;
        struct selector selector = select_wait(inquiry->places, tally_at(inquiry->profile, id));
        waits->row_of[id] = dict_intern(&waits->rows, (uint64_t[]){selector.id, selector.second_id}, NULL);
        struct wait_row *row = wait_row_at(waits, waits->row_of[id]);
        sums_add_share(&row->sums, inquiry->selection, id);
        row->tally = id;
    }
}

static bool fill_wait(struct inquiry *inquiry, void *context, uint32_t number, struct row *row)
{
    const struct wait_row *wait = wait_row_at(context, number);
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

static void add_wait(struct inquiry *inquiry, struct waits *waits, uint32_t number,
                     const struct owner_lines *owned)
{
    struct row row = blank_row;
    fill_wait(inquiry, waits, number, &row);
    row.holds = owned->count;
    row.open = row.holds && !inquiry_toggled(inquiry, &row.selector);
    table_add_row(inquiry, &row);
    for (uint32_t i = 0; row.open && i < row.holds; i++) {
        const struct owner_line *line = &owned->lines[i];
        struct times times = {0};
        times.ns[inquiry->selection->shares[wait_row_at(waits, number)->tally].time_class] = line->waited_ns;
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

static void add_waits(struct inquiry *inquiry, struct waits *waits, const number_list *order)
{
    VEC_EACH (number, order)
        wait_row_at(waits, *number)->shown = true;
    for (tally_id id = 0; id < inquiry->profile->tallies.count; id++)
        if (waits->row_of[id] != NO_ID && !wait_row_at(waits, waits->row_of[id])->shown)
            waits->row_of[id] = NO_ID;
    AUTO_FREE struct owner_lines *owned = xcalloc(waits->rows.count + 1, sizeof *owned);
    if (owner_lines_find(inquiry->selection, inquiry->places, waits->row_of, waits->rows.count, owned))
        inquiry->store->table.summary.estimated |= inquiry->profile->log_thinned;
    VEC_EACH (number, order)
        add_wait(inquiry, waits, *number, &owned[*number]);
}

struct error *make_waits(struct inquiry *inquiry)
{
    struct waits waits = {
        .rows = DICT_OF(struct wait_row, sums),
        .row_of = xcalloc(inquiry->profile->tallies.count + 1, sizeof *waits.row_of),
    };
    add_up(inquiry, &waits);
    number_list order = {0};
    rank_rows(inquiry, waits.rows.count, fill_wait, &waits, &order);
    add_waits(inquiry, &waits, &order);
    VEC_FREE(&order);
    dict_deinit(&waits.rows);
    free(waits.row_of);
    return NULL;
}
