#include "query/walk.h"

#include <sys/param.h>

/* The nodes that have kept samples on or below them, each before those below it. Following the tree's own
 * links would wait for memory at nearly every node; this is laid out and read in order. */
struct walk_step {
    frame_id frame;
    uint32_t end;         /* the first step that is not below it */
    tally_id first_share; /* or NO_ID */
};

/* A step on the way from the root. */
struct walk_level {
    const struct walk_step *step;
    uint32_t last_number;
    uint32_t depth;       /* with its own numbers */
    uint32_t first_claim; /* its claims begin here */
    bool shares_sums;     /* with its parent, which has no other samples than it */
};

/* The outermost place of a number on the stack gets all the samples below. */
struct claim {
    uint32_t number, depth;
};

struct tree_walk {
    const struct selection *selection;
    frame_reader *read;
    void *context;
    site_sums_list *sites;
    const struct walk_step *steps;
    VEC(bool) on_stack; /* for each number */
    VEC(struct walk_level) levels;
    VEC(struct claim) claims;
    VEC(struct sums) below; /* of the levels that do not share theirs */
};

enum {
    CACHE_LINE = 64,
    PREFETCHED_STEPS = 24
};

static void prefetch(const void *start, size_t size)
{
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        __builtin_prefetch((const char *)start + offset);
}

/* For each node, how many steps it and those below it take. */
static uint32_t *count_steps(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    uint32_t *sizes = xcalloc(profile->nodes.count, sizeof *sizes);
    for (tally_id id = 0; id < profile->tallies.count; id++)
        if (selection->shares[id].fate == FATE_KEPT)
            sizes[tally_at(profile, id)->node] = 1;
    sizes[WHOLE_ROOT] = sizes[CUT_ROOT] = 1;
    for (node_id id = profile->nodes.count - 1; id >= ROOT_COUNT; id--) {
        uint32_t *above = &sizes[node_at(profile, id)->parent];
        *above += sizes[id] ? sizes[id] + !*above : 0;
    }
    return sizes;
}

/* Children are laid from the end of their parent's part, so what is left of it at last is its own step. */
static void lay_out_steps(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    AUTO_FREE uint32_t *ends = count_steps(selection);
    uint32_t left = ends[WHOLE_ROOT] + ends[CUT_ROOT], cut_root = ends[WHOLE_ROOT];
    selection->steps = xmalloc((left + PREFETCHED_STEPS) * sizeof *selection->steps);
    for (uint32_t i = 0; i < PREFETCHED_STEPS; i++)
        selection->steps[left + i].first_share = NO_ID;
    selection->steps[0] = (struct walk_step){NO_ID, cut_root, NO_ID};
    selection->steps[cut_root] = (struct walk_step){NO_ID, ends[CUT_ROOT] = left, NO_ID};
    for (node_id id = ROOT_COUNT; id < profile->nodes.count; id++) {
        const struct node *node = node_at(profile, id);
        uint32_t size = ends[id];
        if (!size)
            continue;
        ends[id] = ends[node->parent];
        ends[node->parent] -= size;
        selection->steps[ends[node->parent]] = (struct walk_step){node->frame, ends[id], NO_ID};
    }
    selection->next_shares = xmalloc((profile->tallies.count + 1) * sizeof *selection->next_shares);
    for (tally_id id = 0; id < profile->tallies.count; id++)
        if (selection->shares[id].fate == FATE_KEPT) {
            struct walk_step *step = &selection->steps[ends[tally_at(profile, id)->node] - 1];
            selection->next_shares[id] = step->first_share;
            step->first_share = id;
        }
}

static void claim(struct tree_walk *walk, uint32_t number, uint32_t depth)
{
    if (number >= walk->on_stack.count) {
        VEC_RESIZE(walk->sites, MAX((size_t)number + 1, walk->sites->count));
        VEC_RESIZE(&walk->on_stack, walk->sites->count);
    }
    if (walk->on_stack.items[number])
        return;
    walk->on_stack.items[number] = true;
    prefetch(&walk->sites->items[number].all, sizeof(struct sums));
    VEC_PUSH(&walk->claims, (struct claim){number, depth});
}

static void enter(struct tree_walk *walk, const struct walk_step *step)
{
    uint32_t numbers[MAX_FRAME_NUMBERS], count = 0;
    struct walk_level level = {step, NO_ID, .first_claim = (uint32_t)walk->claims.count};
    if (walk->levels.count) {
        const struct walk_level *parent = &walk->levels.items[walk->levels.count - 1];
        count = walk->read(walk->context, parent->step->frame, step->frame, numbers);
        level.depth = parent->depth;
        level.shares_sums =
            parent->step + 1 == step && parent->step->end == step->end && parent->step->first_share == NO_ID;
    }
    for (uint32_t i = 0; i < count; i++) {
        level.last_number = numbers[i];
        if (numbers[i] != NO_ID)
            claim(walk, numbers[i], ++level.depth);
    }
    VEC_PUSH(&walk->levels, level);
    if (!level.shares_sums)
        VEC_PUSH(&walk->below, (struct sums){0});
}

static void leave(struct tree_walk *walk)
{
    const struct selection *selection = walk->selection;
    const struct walk_level *level = &walk->levels.items[--walk->levels.count];
    struct sums *below = &walk->below.items[walk->below.count - 1];
    for (tally_id id = level->step->first_share; id != NO_ID; id = selection->next_shares[id]) {
        const struct share *share = &selection->shares[id];
        sums_add_share(below, selection, id);
        if (level->last_number != NO_ID)
            times_add_share(&walk->sites->items[level->last_number].self, share);
    }
    while (walk->claims.count > level->first_claim) {
        const struct claim *claim = &walk->claims.items[--walk->claims.count];
        struct site_sums *site = &walk->sites->items[claim->number];
        if (!site->all.mark && below->mark)
            site->depth = claim->depth;
        sums_add(&site->all, below);
        walk->on_stack.items[claim->number] = false;
    }
    if (!level->shares_sums && --walk->below.count)
        sums_add(below - 1, below);
}

static void walk_from(struct tree_walk *walk, uint32_t root)
{
    for (uint32_t i = root; i < walk->steps[root].end; i++) {
        tally_id coming = walk->steps[i + PREFETCHED_STEPS].first_share;
        if (coming != NO_ID) {
            prefetch(&walk->selection->shares[coming], sizeof(struct share));
            prefetch(&walk->selection->blocks->of_tally.items[coming], 2 * sizeof(struct tally_blocks));
            prefetch(&walk->selection->next_shares[coming], 1);
        }
        enter(walk, &walk->steps[i]);
        while (walk->levels.count && walk->levels.items[walk->levels.count - 1].step->end == i + 1)
            leave(walk);
    }
}

void walk_selection(struct selection *selection, frame_reader *read, void *context, site_sums_list *sums)
{
    if (!selection->steps)
        lay_out_steps(selection);
    struct tree_walk walk = {selection, read, context, sums, .steps = selection->steps};
    walk_from(&walk, 0);
    VEC_EACH (site, sums) {
        site->whole_mark = site->all.mark;
        site->whole_ns = times_weight_ns(&site->all.times, selection->query->metric);
    }
    walk_from(&walk, walk.steps[0].end);
    VEC_FREE(&walk.on_stack);
    VEC_FREE(&walk.levels);
    VEC_FREE(&walk.claims);
    VEC_FREE(&walk.below);
}
