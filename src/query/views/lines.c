/* The lines and functions views. */
#include "query/folds.h"

struct listing {
    enum grain grain;
    const struct site_sums *sites;
};

static struct row_frame identify(const struct inquiry *inquiry, void *context, uint32_t site)
{
    enum grain grain = ((const struct listing *)context)->grain;
    return (struct row_frame){.place = site_place(inquiry->places, grain, site),
                              .line = select_site(grain, site, 0)};
}

/* A closed fold has the self time of all its lines. */
static void fill(struct inquiry *inquiry, void *context, uint32_t head, const struct foldable *items,
                 size_t count, struct row *row)
{
    const struct listing *listing = context;
    struct site_sums sums = listing->sites[head];
    for (size_t i = 0; i < count; i++)
        if (items[i].number != head)
            times_add(&sums.self, &listing->sites[items[i].number].self);
    row_set_site(inquiry, row, listing->grain, head);
    row_set_sums(inquiry, row, &sums);
    /* With cut stacks, its lines need not all be on the head's samples. */
    if (count > 1 && row->self_percent > row->percent)
        row_set_times(inquiry, row, &sums.all.times, &sums.all.times);
}

static void list_shown(struct inquiry *inquiry, const struct listing *listing, foldable_list *shown)
{
    bool filtered = inquiry->query->hide_libraries || inquiry->query->filter;
    for (uint32_t site = 0; site < site_count(inquiry->profile, listing->grain); site++) {
        const struct site_sums *sums = &listing->sites[site];
        if (!times_weight_ns(&sums->all.times, inquiry->query->metric))
            continue;
        if (filtered) {
            struct row row = blank_row;
            row_set_site(inquiry, &row, listing->grain, site);
            if (!row_is_shown(inquiry, &row))
                continue;
        }
        VEC_PUSH(shown, (struct foldable){site, sums->depth, fold_mark(sums, inquiry->query->metric), 0});
    }
}

/* The mark of what is on every stack, or 0 if that is all there is. */
static uint64_t trunk_mark(const struct inquiry *inquiry, const struct listing *listing,
                           const foldable_list *shown)
{
    static const double nearly_all = 0.95;
    const struct foldable *heaviest = shown->items;
    VEC_EACH (item, shown)
        heaviest = listing->sites[item->number].whole_ns > listing->sites[heaviest->number].whole_ns
                       ? item
                       : heaviest;
    VEC_EACH (item, shown)
        if (item->mark != heaviest->mark)
            return (double)listing->sites[heaviest->number].whole_ns >=
                           nearly_all * (double)inquiry->selection->weight_ns
                       ? heaviest->mark
                       : 0;
    return 0;
}

static void find_hottest(struct inquiry *inquiry, enum grain grain)
{
    const struct profile *profile = inquiry->profile;
    AUTO_FREE uint64_t *weights_ns = xcalloc(site_count(profile, grain) + 1, sizeof *weights_ns);
    uint64_t most_ns = 0;
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        const struct share *share = &inquiry->selection->shares[id];
        if (!share_counts(share) || tally_is_parked(profile, tally_at(profile, id)))
            continue;
        line_id line = innermost_own_line(inquiry->places, tally_at(profile, id)->node);
        uint32_t site = site_of(profile, grain, line);
        if (line_is_own(inquiry->places, line) && (weights_ns[site] += share->amount.weight_ns) > most_ns) {
            most_ns = weights_ns[site];
            inquiry->store->table.hottest = select_site(grain, site, 0);
        }
    }
}

static void add_sites(struct inquiry *inquiry, enum grain grain)
{
    const struct query *query = inquiry->query;
    struct listing listing = {grain, selection_sites(inquiry->selection, grain)};
    struct folding folding = {.context = &listing, identify, fill};
    list_shown(inquiry, &listing, &folding.items);
    bool folds_all = grain == BY_LINE && query->fold_above && folding.items.count > query->fold_above;
    uint64_t trunk = query->folds_trunk && !query->filter ? trunk_mark(inquiry, &listing, &folding.items) : 0;
    VEC_EACH (item, &folding.items)
        item->mark = folds_all || item->mark == trunk ? item->mark : 0;
    add_folds(inquiry, &folding);
    if (query->folds_trunk)
        find_hottest(inquiry, grain);
    inquiry_mark_sites_exact(inquiry);
}

struct error *make_lines(struct inquiry *inquiry)
{
    add_sites(inquiry, BY_LINE);
    return NULL;
}

struct error *make_functions(struct inquiry *inquiry)
{
    add_sites(inquiry, BY_FUNCTION);
    return NULL;
}
