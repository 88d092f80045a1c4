/* Single samples: those behind a row in the order of time, and the snapshots that are drawn by weight. */
#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "query/inquiry.h"

enum {
    DRAWN_SNAPSHOTS = 20
};

static uint64_t hash_entry(const struct profile *profile, const struct entry *entry)
{
    return scatter(entry->time_ns, tally_at(profile, entry->tally)->thread);
}

static struct row sample_row(const struct inquiry *inquiry, const struct entry *entry, uint64_t stack_hash,
                             uint32_t tag)
{
    const struct tally *tally = tally_at(inquiry->profile, entry->tally);
    struct row row = blank_row;
    struct times times = {0};
    struct amount amount = entry_amount(entry);
    times_add_amount(&times, inquiry->selection->shares[entry->tally].time_class,
                     inquiry->selection->shares[entry->tally].traits, &amount);
    line_id line = innermost_own_line(inquiry->places, tally->node);
    row_set_site(inquiry, &row, BY_LINE, line);
    row_set_times(inquiry, &row, &times, NULL);
    row_set_thread(inquiry, &row, tally->thread);
    row_set_wait(inquiry, &row, tally);
    row.selector = select_sample(stack_hash, line, tag);
    row.samples = entry->count;
    row.time_seconds = clock_seconds(entry->time_ns);
    row.cut = tally->cut;
    return row;
}

struct error *make_samples(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    const struct query *query = inquiry->query;
    AUTO_FREE bool *chosen = selector_match(inquiry->places, &query->subject);
    number_list entries = {0};
    selection_entries(inquiry->selection, chosen, &entries);
    sort_entries(profile, &entries);

    size_t first = MIN(query->skip, entries.count);
    size_t count = MIN(query->top ?: SIZE_MAX, entries.count - first);
    for (size_t i = first; i < first + count; i++) {
        struct entry entry = profile->log.items[entries.items[query->reverse ? entries.count - 1 - i : i]];
        node_id stack = tally_at(profile, entry.tally)->node;
        uint32_t tag = (uint32_t)hash_entry(profile, &entry);
        range_clip(&inquiry->selection->range, &entry);
        struct row row = sample_row(inquiry, &entry, hash_stack(profile, stack), tag);
        if (query->with_frames)
            row_set_frames(inquiry, &row, stack);
        table_add_row(inquiry, &row);
    }
    inquiry->store->table.all_rows = entries.count - count;
    inquiry->store->table.summary.estimated = profile->log_thinned;
    VEC_FREE(&entries);
    return NULL;
}

/* Each entry casts lots at random times, the more often the heavier it is, and the earliest win. That draws
 * by weight, and the lots depend on the entry alone, so that the draw changes little as samples come. */
struct draw {
    struct lot {
        double time;
        struct entry entry;
    } lots[DRAWN_SNAPSHOTS];
    size_t count;
};

static void cast_lots(struct draw *draw, const struct entry *entry, uint64_t seed)
{
    struct random random = {seed};
    double weight = (double)entry->weight_ns;
    for (double time = 0; weight > 0;) {
        double latest = draw->count < DRAWN_SNAPSHOTS ? INFINITY : draw->lots[DRAWN_SNAPSHOTS - 1].time;
        double chance = random_fraction(&random);
        /* The logarithm is never less, and most entries lose without it. */
        if (time + chance / weight >= latest || (time -= log1p(-chance) / weight) >= latest)
            return;
        size_t place = MIN(draw->count, DRAWN_SNAPSHOTS - 1);
        draw->count = place + 1;
        for (; place > 0 && draw->lots[place - 1].time > time; place--)
            draw->lots[place] = draw->lots[place - 1];
        draw->lots[place] = (struct lot){time, *entry};
    }
}

struct values {
    const bool *chosen;
    bool *used; /* for each running snapshot */
};

static bool is_eligible(const struct inquiry *inquiry, const struct values *values,
                        const struct snapshot *snapshot)
{
    struct entry entry = snapshot->entry;
    entry.weight_ns = MAX(entry.weight_ns, 1);
    return entry.time_ns >= inquiry->selection->range.from_ns && values->chosen[entry.tally] &&
           inquiry->selection->shares[entry.tally].fate == FATE_KEPT &&
           range_clip(&inquiry->selection->range, &entry);
}

static bool may_stand_for(const struct inquiry *inquiry, const struct values *values,
                          const struct snapshot *snapshot, const struct tally *drawn)
{
    const struct tally *tally = tally_at(inquiry->profile, snapshot->entry.tally);
    if (!tally_is_runnable(drawn))
        return tally_is_same_wait(tally, drawn);
    return !values->used[snapshot - inquiry->profile->running_snapshots.items] &&
           tally->thread == drawn->thread && tally->state == drawn->state &&
           is_eligible(inquiry, values, snapshot);
}

/* Few samples have values. Those are a random choice too, so the nearest in time is as fair as the drawn. */
static const struct snapshot *find_values(const struct inquiry *inquiry, struct values *values,
                                          const struct entry *drawn)
{
    const struct profile *profile = inquiry->profile;
    const struct tally *tally = tally_at(profile, drawn->tally);
    const snapshot_list *snapshots =
        tally_is_runnable(tally) ? &profile->running_snapshots : &profile->waiting_snapshots;
    const struct snapshot *nearest = NULL;
    uint64_t least_ns = UINT64_MAX;
    VEC_EACH (snapshot, snapshots) {
        uint64_t apart_ns =
            MAX(snapshot->entry.time_ns, drawn->time_ns) - MIN(snapshot->entry.time_ns, drawn->time_ns);
        if (apart_ns < least_ns && may_stand_for(inquiry, values, snapshot, tally)) {
            nearest = snapshot;
            least_ns = apart_ns;
        }
    }
    if (nearest && tally_is_runnable(tally))
        values->used[nearest - snapshots->items] = true;
    return nearest;
}

static void set_arguments(struct inquiry *inquiry, const struct snapshot *snapshot, struct row_frame *frames)
{
    const struct profile *profile = inquiry->profile;
    uint32_t frame = 0;
    const struct tally *tally = tally_at(profile, snapshot->entry.tally);
    EACH_CALLER(node, profile, tally->whole)
    {
        bool is_shown = tally->whole == tally->node || frame_is_shown(profile, node_at(profile, node)->frame);
        uint32_t length = is_shown ? node_chain(profile, node).length : 0;
        for (size_t i = 0; i < snapshot->argument_count; i++) {
            const struct snapshot_arguments *arguments = &snapshot->arguments[i];
            if (arguments->frame == frame && arguments->inlined < length)
                frames[arguments->inlined].arguments = table_adopt(inquiry, xstrdup(arguments->text));
        }
        frames += length;
        frame++;
    }
}

static void add_snapshot(struct inquiry *inquiry, struct values *values, const struct lot *lot)
{
    const struct profile *profile = inquiry->profile;
    const struct snapshot *snapshot = find_values(inquiry, values, &lot->entry);
    const struct entry *entry = snapshot ? &snapshot->entry : &lot->entry;
    node_id stack = tally_at(profile, entry->tally)->node;
    uint64_t lot_bits;
    memcpy(&lot_bits, &lot->time, sizeof lot_bits);
    struct row row = sample_row(inquiry, entry, hash_stack(profile, stack), (uint32_t)lot_bits);
    struct row_frame *frames = row_set_frames(inquiry, &row, stack);
    if (snapshot)
        set_arguments(inquiry, snapshot, frames);
    table_add_row(inquiry, &row);
}

static void mark_common(const struct inquiry *inquiry)
{
    size_t rows = inquiry->store->rows.count;
    AUTO_FREE uint32_t *holders =
        xcalloc(inquiry->profile->lines.count + 1, sizeof *holders); /* a bit for each row */
    for (size_t i = 0; i < rows; i++)
        for (size_t frame = 0; frame < inquiry->store->rows.items[i].frame_count; frame++)
            holders[inquiry->store->rows.items[i].frames[frame].line.id] |= 1U << i;
    VEC_EACH (row, &inquiry->store->rows)
        for (struct row_frame *frame = (struct row_frame *)row->frames;
             frame < row->frames + row->frame_count; frame++)
            frame->common = (size_t)__builtin_popcount(holders[frame->line.id]) * 2 > rows;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct row *)a)->time_seconds, ((const struct row *)b)->time_seconds);
}

struct error *make_snapshots(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    AUTO_FREE bool *chosen = selector_match(inquiry->places, &inquiry->query->subject);
    number_list entries = {0};
    selection_entries(inquiry->selection, chosen, &entries);
    struct draw draw = {0};
    VEC_EACH (number, &entries) {
        struct entry entry = profile->log.items[*number];
        /* Imported samples may all have the same time. */
        uint64_t seed = scatter(profile->facts.untimed ? *number : entry.time_ns, entry.tally);
        range_clip(&inquiry->selection->range, &entry);
        cast_lots(&draw, &entry, scatter(seed, inquiry->query->seed));
    }
    VEC_FREE(&entries);

    AUTO_FREE bool *used = xcalloc(profile->running_snapshots.count + 1, sizeof *used);
    for (size_t i = 0; i < MIN(draw.count, inquiry->query->top ?: SIZE_MAX); i++)
        add_snapshot(inquiry, &(struct values){chosen, used}, &draw.lots[i]);
    VEC_SORT(&inquiry->store->rows, compare_times);
    mark_common(inquiry);
    inquiry->store->table.summary.estimated = false;
    return NULL;
}
