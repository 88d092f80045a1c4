/* The sums of all lines or all functions, with the corrections that keep them exact. */
#include "query/walk.h"

/* The sites of each frame, outermost first: small, and so read fast at random. */
struct site_reader {
    uint32_t *starts; /* for each frame, and one more */
    number_list sites;
};

static uint32_t read_sites(void *context, frame_id caller, frame_id frame,
                           uint32_t numbers[MAX_FRAME_NUMBERS])
{
    (void)caller;
    const struct site_reader *reader = context;
    uint32_t count = 0;
    for (uint32_t i = reader->starts[frame]; i < reader->starts[frame + 1]; i++)
        numbers[count++] = reader->sites.items[i];
    return count;
}

/* `heads` has the site that stands for each, or is NULL. */
static void walk_sites(struct selection *selection, enum grain grain, const uint32_t *heads,
                       site_sums_list *sites)
{
    const struct profile *profile = selection->profile;
    struct site_reader reader = {.starts = xcalloc(profile->frames.count + 1, sizeof *reader.starts)};
    for (frame_id id = 0; id < profile->frames.count; id++) {
        struct chain chain = frame_chain(profile, id);
        for (uint32_t i = chain.length; i > 0; i--) {
            uint32_t site = site_of(profile, grain, chain.lines[i - 1]);
            VEC_PUSH(&reader.sites, heads ? heads[site] : site);
        }
        reader.starts[id + 1] = (uint32_t)reader.sites.count;
    }
    walk_selection(selection, read_sites, &reader, sites);
    free(reader.starts);
    VEC_FREE(&reader.sites);
}

static bool corrections_apply(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    if (selection->range.clipped || selection->query->narrowing_count ||
        (profile->has_scripts && profile->shown_frames != FRAMES_MIXED) ||
        (profile->has_kernel && profile->hides_kernel))
        return false;
    for (thread_id id = 0; id < profile->threads.count; id++) {
        const struct thread_use *use = &selection->threads[id];
        if (!use->in_scope && (thread_at(profile, id)->pooled || (profile->pool_unknown && !use->idle)))
            return false;
    }
    return true;
}

bool selection_sites_are_exact(const struct selection *selection)
{
    return !selection->profile->stacks_merged ||
           (corrections_apply(selection) && !selection->profile->corrections_stale);
}

static void apply_correction(const struct selection *selection, const struct site_correction *correction,
                             struct site_sums *site)
{
    enum time_class class = correction->kind & KIND_TIME_CLASS;
    unsigned traits = correction->kind / KIND_TRAIT_UNIT;
    times_add_amount(&site->all.times, class, traits, &correction->amount);
    times_add_amount(&site->self, class, traits, &correction->self);
    if (!metric_has(selection->query->metric, class))
        return;
    site->all.count += correction->amount.count;
    /* Sites of the same samples had the same corrections; a site with no stack left has no mark. */
    uint64_t mark = site->all.mark ? correction->amount.weight_ns : 0;
    site->all.mark += mark;
    if (!(correction->kind & KIND_CUT)) {
        site->whole_mark += site->whole_mark ? mark : 0;
        site->whole_ns += correction->amount.weight_ns;
    }
}

static uint64_t clamp(uint64_t sum, uint64_t most)
{
    return (int64_t)sum < 0 ? 0 : MIN(sum, most);
}

/* Stale or foreign corrections must not make a total impossible. */
static void clamp_times(struct times *times, const struct times *most)
{
    for (enum time_class class = 0; class < TIME_CLASS_COUNT; class ++)
        times->ns[class] = clamp(times->ns[class], most->ns[class]);
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++)
        times->traits_ns[trait] = clamp(times->traits_ns[trait], most->traits_ns[trait]);
    times->sync_waits = clamp(times->sync_waits, most->sync_waits);
}

static void correct(const struct selection *selection, enum grain grain, site_sums_list *sites)
{
    const struct dict *corrections = &selection->profile->corrections;
    for (uint32_t i = 0; i < corrections->count; i++) {
        const struct site_correction *correction = dict_at(corrections, i);
        if ((correction->kind & KIND_BY_FUNCTION ? BY_FUNCTION : BY_LINE) == grain &&
            correction->epoch >= selection->query->first_epoch &&
            (correction->thread == NO_THREAD || selection->threads[correction->thread].in_scope) &&
            !(correction->kind & KIND_PARKED && selection->query->hide_parked))
            apply_correction(selection, correction, &sites->items[correction->site]);
    }
    VEC_EACH (site, sites) {
        clamp_times(&site->all.times, &selection->kept.times);
        clamp_times(&site->self, &site->all.times);
        site->all.count = clamp(site->all.count, selection->kept.count);
    }
}

const struct site_sums *selection_sites(struct selection *selection, enum grain grain)
{
    if (selection->sites[grain])
        return selection->sites[grain];
    site_sums_list sites = {0};
    VEC_RESIZE(&sites, (size_t)site_count(selection->profile, grain) + 1);
    walk_sites(selection, grain, NULL, &sites);
    if (selection->profile->stacks_merged && corrections_apply(selection))
        correct(selection, grain, &sites);
    return selection->sites[grain] = sites.items;
}

struct site_sums *selection_sites_by_name(struct selection *selection, enum grain grain)
{
    struct namesakes {
        const char *name, *file;
        uint64_t number;
        uint32_t head, count;
    };
    const struct profile *profile = selection->profile;
    const struct site_sums *apart = selection_sites(selection, grain);
    uint32_t count = site_count(profile, grain);
    AUTO(dict_deinit) struct dict names = DICT_OF(struct namesakes, head);
    AUTO_FREE uint32_t *heads = xcalloc(count + 1, sizeof *heads);
    for (uint32_t id = 0; id < count; id++) {
        heads[id] = id;
        if (!times_weight_ns(&apart[id].all.times, METRIC_WALL))
            continue;
        struct line line = grain == BY_LINE ? *line_at(profile, id) : (struct line){.function = id};
        struct namesakes key = {function_at(profile, line.function)->name, line.file, .number = line.number};
        struct namesakes *known = dict_put(&names, &key, NULL);
        heads[id] = known->head = known->count++ ? known->head : id;
    }
    site_sums_list sites = {0};
    VEC_RESIZE(&sites, (size_t)count + 1);
    walk_sites(selection, grain, heads, &sites);
    /* A site that is alone keeps its corrections. */
    for (uint32_t i = 0; i < names.count; i++) {
        const struct namesakes *known = dict_at(&names, i);
        if (known->count == 1)
            sites.items[known->head] = apart[known->head];
    }
    return sites.items;
}
