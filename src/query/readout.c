#include "query/readout.h"
#include <sys/param.h>

#include "query/selection.h"

struct visitor {
    sample_visitor *visit;
    void *context;
    enum sample_use use;
    bool is_whole; /* it is given the frames that are not shown too */
};

static void visit_entry(const struct profile *profile, const struct entry *entry, frame_list *frames,
                        const struct visitor *visitor)
{
    struct sample sample = entry_sample(profile, entry, visitor->is_whole, frames);
    sample.use = visitor->use;
    visitor->visit(visitor->context, &sample);
}

/* A NULL selection takes all. */
static void visit_log(const struct profile *profile, const struct selection *selection,
                      const struct visitor *visitor)
{
    number_list numbers = {0};
    if (selection)
        selection_entries(selection, NULL, &numbers);
    for (uint32_t i = 0; !selection && i < profile->log.count; i++)
        VEC_PUSH(&numbers, i);
    sort_entries(profile, &numbers);

    frame_list frames = {0};
    VEC_EACH (number, &numbers) {
        struct entry entry = profile->log.items[*number];
        if (!selection || range_clip(&selection->range, &entry))
            visit_entry(profile, &entry, &frames, visitor);
    }
    VEC_FREE(&frames);
    VEC_FREE(&numbers);
}

static void visit_totals(const struct profile *profile, const struct selection *selection,
                         const struct visitor *visitor)
{
    frame_list frames = {0};
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        if (selection && (selection->shares[id].fate != FATE_KEPT || !selection->shares[id].in_metric))
            continue;
        struct amount left = selection ? selection->shares[id].amount : tally_at(profile, id)->amount;
        /* A sample's counts have 32 bits, so a great total comes in parts. */
        while (!amount_is_empty(&left)) {
            struct entry entry = {0, left.weight_ns, id, (uint32_t)MIN(left.count, UINT32_MAX),
                                  (uint32_t)MIN(left.new_waits, UINT32_MAX)};
            visit_entry(profile, &entry, &frames, visitor);
            left = (struct amount){0, left.count - entry.count, left.new_waits - entry.new_waits};
        }
    }
    VEC_FREE(&frames);
}

struct error *profile_each_sample(struct profile *profile, const struct query *query, sample_visitor *visit,
                                  void *context)
{
    struct selection *selection = NULL;
    if (query)
        TRY(selection_get(profile, query, &selection));
    visit_log(profile, selection, &(struct visitor){visit, context, SAMPLE_WHOLE, !query});
    return NULL;
}

struct error *profile_each_total(struct profile *profile, const struct query *query, sample_visitor *visit,
                                 void *context)
{
    struct selection *selection = NULL;
    if (query)
        TRY(selection_get(profile, query, &selection));
    visit_totals(profile, selection, &(struct visitor){visit, context, SAMPLE_WHOLE, !query});
    return NULL;
}

void profile_each_saved_sample(struct profile *profile, sample_visitor *visit, void *context)
{
    bool apart = profile->log_thinned || profile->stacks_merged;
    visit_log(profile, NULL, &(struct visitor){visit, context, apart ? SAMPLE_LOG_ONLY : SAMPLE_WHOLE, true});
    if (apart)
        visit_totals(profile, NULL, &(struct visitor){visit, context, SAMPLE_TOTAL_ONLY, true});
}
