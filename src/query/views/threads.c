/* The threads view with its strips of time, and the executables view. */
#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "query/inquiry.h"

/* A thread, or the threads of an executable. */
struct party {
    const char *executable;

    struct times all; /* in the range, whatever the scope and the narrowings */
    struct times kept;
    uint64_t count;
    tally_id heaviest;
    bool seen;
};

static void add_to_party(const struct inquiry *inquiry, struct party *party, tally_id id)
{
    const struct share *shares = inquiry->selection->shares, *share = &shares[id];
    if (!party->seen || share->amount.weight_ns > shares[party->heaviest].amount.weight_ns)
        party->heaviest = id;
    party->seen = true;
    times_add_share(&party->all, share);
    if (share_counts(share)) {
        times_add_share(&party->kept, share);
        party->count += share->amount.count;
    }
}

/* Its seconds are all that it spent; its percent is of the samples that count. */
static void fill_party(const struct inquiry *inquiry, const struct party *party, struct row *row)
{
    struct row kept = blank_row;
    row_set_times(inquiry, &kept, &party->kept, NULL);
    row_set_times(inquiry, row, &party->all, NULL);
    row->percent = kept.percent;
    row->cpu_percent = kept.cpu_percent;
    row->wait_percent = kept.wait_percent;
    row->samples = party->count;
}

static bool fill_thread(struct inquiry *inquiry, void *context, uint32_t number, struct row *row)
{
    const struct party *party = (const struct party *)context + number;
    if (!party->seen)
        return false;
    fill_party(inquiry, party, row);
    row_set_thread(inquiry, row, number);
    row->selector = (struct selector){.kind = SELECT_THREAD, .id = number};
    row->place =
        line_place(inquiry->places,
                   innermost_own_line(inquiry->places, tally_at(inquiry->profile, party->heaviest)->node));
    return row_is_shown(inquiry, row);
}

static uint8_t strip_part(float weight_ns, double cell_ns)
{
    return weight_ns > 0 ? (uint8_t)MIN(lrint(UINT8_MAX * (weight_ns / cell_ns)), UINT8_MAX) : 0;
}

static void draw_strips(struct inquiry *inquiry, size_t width)
{
    const struct profile *profile = inquiry->profile;
    const struct selection *selection = inquiry->selection;
    size_t row_cells = TIME_CLASS_COUNT * width;
    AUTO_FREE float *cells = xcalloc(inquiry->store->rows.count * row_cells + 1, sizeof *cells);
    AUTO_FREE float **cells_of = xcalloc(profile->threads.count + 1, sizeof *cells_of);
    for (size_t i = 0; i < inquiry->store->rows.count; i++)
        cells_of[inquiry->store->rows.items[i].selector.id] = cells + i * row_cells;
    AUTO_FREE float **tally_cells = xcalloc(profile->tallies.count + 1, sizeof *tally_cells);
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        const struct tally *tally = tally_at(profile, id);
        if (cells_of[tally->thread] && tally->epoch >= inquiry->query->first_epoch)
            tally_cells[id] = cells_of[tally->thread] + selection->shares[id].time_class * width;
    }
    VEC_EACH (logged, &profile->log) {
        struct entry entry = *logged;
        if (tally_cells[entry.tally] && range_clip(&selection->range, &entry))
            range_spread(&selection->range, &entry, tally_cells[entry.tally], width);
    }

    struct strip_cell *strip = table_allocate(inquiry, inquiry->store->rows.count * width, sizeof *strip);
    double cell_ns = (double)MAX(selection->range.to_ns - selection->range.from_ns, 1) / (double)width;
    VEC_EACH (row, &inquiry->store->rows) {
        row->strip = strip;
        row->strip_width = (uint32_t)width;
        for (const float *cell = cells_of[row->selector.id]; strip < row->strip + width; cell++) {
            float running = cell[TIME_RUNNING * width], queued = cell[TIME_QUEUED * width];
            float sync = cell[TIME_SYNC * width], other = cell[TIME_OTHER_WAIT * width];
            /* Ticks come at random times, so a cell may have more than its length. */
            double whole_ns = MAX(cell_ns, running + queued + sync + other);
            *strip++ = (struct strip_cell){strip_part(running, whole_ns), strip_part(queued, whole_ns),
                                           strip_part(sync, whole_ns), strip_part(other, whole_ns)};
        }
    }
}

/* Merging stacks takes nothing from a thread. */
static void mark_exact(struct inquiry *inquiry)
{
    if (!inquiry->selection->range.clipped && !inquiry->query->narrowing_count)
        inquiry->store->table.summary.estimated = false;
}

struct error *make_threads(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    AUTO_FREE struct party *threads = xcalloc(profile->threads.count + 1, sizeof *threads);
    for (tally_id id = 0; id < profile->tallies.count; id++)
        if (!amount_is_empty(&inquiry->selection->shares[id].amount))
            add_to_party(inquiry, &threads[tally_at(profile, id)->thread], id);
    add_ranked_rows(inquiry, profile->threads.count, fill_thread, threads);
    if (inquiry->query->strip_width)
        draw_strips(inquiry, inquiry->query->strip_width);
    mark_exact(inquiry);
    return NULL;
}

static bool fill_executable(struct inquiry *inquiry, void *context, uint32_t number, struct row *row)
{
    const struct party *party = dict_at(context, number);
    fill_party(inquiry, party, row);
    row->selector = select_executable(party->executable);
    row->name = row->place.module = text_base_name(party->executable);
    row->place.file = party->executable;
    return row_is_shown(inquiry, row);
}

struct error *make_executables(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    struct dict executables = DICT_OF(struct party, all);
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        const struct profile_thread *thread = profile_thread(profile, tally_at(profile, id)->thread);
        if (!amount_is_empty(&inquiry->selection->shares[id].amount))
            add_to_party(inquiry, dict_put(&executables, &thread->executable, NULL), id);
    }
    add_ranked_rows(inquiry, executables.count, fill_executable, &executables);
    dict_deinit(&executables);
    mark_exact(inquiry);
    return NULL;
}
