/* The stacks view: all stacks, or those behind a row, grouped by the callers above it. */
#include "query/inquiry.h"

/* The samples of one stack, or of a group. */
struct pile {
    uint64_t hash;

    struct times times;
    uint64_t count;
    node_id node;    /* one that has the stack; of a group, its heaviest */
    uint32_t group;  /* of a stack */
    uint32_t stacks; /* this and the rest: of a group */
    line_id subject, shown;
    uint64_t heaviest_ns;
};

struct piles {
    struct dict stacks, groups;
    const number_list *members; /* the stacks to rank, or NULL for all */
};

static struct pile *pile_at(const struct dict *piles, uint32_t number)
{
    return dict_at(piles, number);
}

static bool *match_filter(const struct inquiry *inquiry)
{
    AUTO_FREE bool *lines = xcalloc(inquiry->profile->lines.count + 1, sizeof *lines);
    for (line_id id = 0; id < inquiry->profile->lines.count; id++) {
        struct place place = line_place(inquiry->places, id);
        lines[id] = place_has_filter(inquiry, &place);
    }
    return match_lines(inquiry->profile, lines);
}

static void pile_up_stacks(const struct inquiry *inquiry, const uint64_t *hashes, struct dict *stacks)
{
    const struct profile *profile = inquiry->profile;
    AUTO_FREE bool *chosen = selector_match(inquiry->places, &inquiry->query->subject);
    AUTO_FREE bool *passing =
        inquiry->query->filter && *inquiry->query->filter ? match_filter(inquiry) : NULL;
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        const struct share *share = &inquiry->selection->shares[id];
        if (!share_counts(share) || !chosen[id] || (passing && !passing[id]))
            continue;
        node_id node = tally_at(profile, id)->node;
        struct pile *stack = dict_put(stacks, &hashes[node], NULL);
        stack->node = node;
        stack->count += share->amount.count;
        times_add_share(&stack->times, share);
    }
}

/* For each node, the outermost node of its stack that has one of the lines, or 0. */
static node_id *find_outermost(const struct profile *profile, const bool *lines)
{
    AUTO_FREE bool *frames = frames_with_lines(profile, lines);
    node_id *outermost = xcalloc(profile->nodes.count, sizeof *outermost);
    for (node_id id = ROOT_COUNT; id < profile->nodes.count; id++)
        outermost[id] = outermost[node_at(profile, id)->parent]
                            ?: frames[node_at(profile, id)->frame] ? id
                                                                   : 0;
    return outermost;
}

static void group_stacks(const struct inquiry *inquiry, const uint64_t *hashes, const bool *lines,
                         struct piles *piles)
{
    const struct profile *profile = inquiry->profile;
    AUTO_FREE node_id *outermost = find_outermost(profile, lines);
    for (uint32_t number = 0; number < piles->stacks.count; number++) {
        struct pile *stack = pile_at(&piles->stacks, number);
        node_id node = outermost[stack->node], parent = node_at(profile, node)->parent;
        struct chain chain = node_chain(profile, node);
        uint64_t hash = hashes[parent];
        line_id caller = parent < ROOT_COUNT ? NO_ID : node_chain(profile, parent).lines[0];
        uint32_t i = chain.length - 1;
        for (; !lines[chain.lines[i]]; i--)
            hash = path_hash(hash, caller = chain.lines[i]);
        hash = path_hash(hash, chain.lines[i]);

        stack->group = dict_intern(&piles->groups, &hash, NULL);
        struct pile *group = pile_at(&piles->groups, stack->group);
        uint64_t weight_ns = times_weight_ns(&stack->times, inquiry->query->metric);
        if (weight_ns > group->heaviest_ns) {
            group->heaviest_ns = weight_ns;
            group->node = stack->node;
        }
        group->subject = chain.lines[i];
        group->shown = caller == NO_ID ? chain.lines[i] : caller;
        group->stacks++;
        group->count += stack->count;
        times_add(&group->times, &stack->times);
    }
}

static void fill_pile(const struct inquiry *inquiry, const struct pile *pile, line_id shown, struct row *row)
{
    row_set_site(inquiry, row, BY_LINE, shown);
    row_set_times(inquiry, row, &pile->times, NULL);
    row->samples = pile->count;
}

static bool fill_stack(struct inquiry *inquiry, void *context, uint32_t number, struct row *row)
{
    const struct piles *piles = context;
    const struct pile *stack =
        pile_at(&piles->stacks, piles->members ? piles->members->items[number] : number);
    line_id shown = node_chain(inquiry->profile, stack->node).lines[0];
    fill_pile(inquiry, stack, shown, row);
    row->selector = select_stack(stack->hash, shown);
    return true;
}

static bool fill_group(struct inquiry *inquiry, void *context, uint32_t number, struct row *row)
{
    const struct pile *group = pile_at(&((const struct piles *)context)->groups, number);
    fill_pile(inquiry, group, group->shown, row);
    row->selector = select_callers(PATH_OF_LINES, group->hash, group->subject);
    row->holds = group->stacks > 1 ? group->stacks : 0;
    row->open = row->holds && inquiry_toggled(inquiry, &row->selector);
    return true;
}

static void add_stacks(struct inquiry *inquiry, struct piles *piles, const number_list *members)
{
    piles->members = members;
    number_list order = {0};
    rank_rows(inquiry, members ? (uint32_t)members->count : piles->stacks.count, fill_stack, piles, &order);
    VEC_EACH (number, &order) {
        struct row row = blank_row;
        fill_stack(inquiry, piles, *number, &row);
        row_set_frames(inquiry, &row,
                       pile_at(&piles->stacks, members ? members->items[*number] : *number)->node);
        row.depth = members ? 1 : 0;
        table_add_row(inquiry, &row);
    }
    piles->members = NULL;
    VEC_FREE(&order);
}

/* The subject's caller seldom tells groups apart: shows the innermost line above the subject where the
 * group parts from the heaviest one, or that one from the next. */
static void show_difference(struct row *row, size_t subject, const struct row *other, size_t other_subject)
{
    for (size_t up = 0; subject + up < row->frame_count; up++) {
        const struct row_frame *frame = &row->frames[subject + up];
        if (other_subject + up >= other->frame_count ||
            !selector_equal(&frame->line, &other->frames[other_subject + up].line)) {
            row->place = frame->place;
            row->about = frame->line;
            return;
        }
    }
}

static size_t outermost_frame(const struct row *row, const bool *lines)
{
    size_t frame = row->frame_count - 1;
    while (!lines[row->frames[frame].line.id])
        frame--;
    return frame;
}

static void tell_groups_apart(struct inquiry *inquiry, const bool *lines)
{
    struct row *first = inquiry->store->rows.items;
    bool first_is_done = false;
    VEC_EACH (row, &inquiry->store->rows) {
        if (row == first || row->depth)
            continue;
        show_difference(row, outermost_frame(row, lines), first, outermost_frame(first, lines));
        if (!first_is_done)
            show_difference(first, outermost_frame(first, lines), row, outermost_frame(row, lines));
        first_is_done = true;
    }
}

static void add_groups(struct inquiry *inquiry, struct piles *piles)
{
    number_list order = {0}, members = {0};
    rank_rows(inquiry, piles->groups.count, fill_group, piles, &order);
    VEC_EACH (number, &order) {
        struct row row = blank_row;
        fill_group(inquiry, piles, *number, &row);
        row_set_frames(inquiry, &row, pile_at(&piles->groups, *number)->node);
        table_add_row(inquiry, &row);
        if (!row.open)
            continue;
        members.count = 0;
        for (uint32_t stack = 0; stack < piles->stacks.count; stack++)
            if (pile_at(&piles->stacks, stack)->group == *number)
                VEC_PUSH(&members, stack);
        add_stacks(inquiry, piles, &members);
    }
    VEC_FREE(&order);
    VEC_FREE(&members);
}

/* A group's selector must have its samples and no others, which holds only where the subject has every
 * sample through its lines. */
static bool is_grouped(const struct query *query)
{
    return !query->unfolded &&
           (query->subject.kind == SELECT_LINE || query->subject.kind == SELECT_FUNCTION ||
            query->subject.kind == SELECT_PATTERN);
}

struct error *make_stacks(struct inquiry *inquiry)
{
    struct line_set lines = {0};
    enum grain grain;
    uint32_t site;
    if (inquiry->query->subject.kind == SELECT_PATTERN ||
        selector_site(inquiry->profile, &inquiry->query->subject, &grain, &site))
        TRY(inquiry_subject(inquiry, &lines));

    struct piles piles = {.stacks = DICT_OF(struct pile, times), .groups = DICT_OF(struct pile, times)};
    AUTO_FREE uint64_t *hashes = hash_stacks(inquiry->profile);
    pile_up_stacks(inquiry, hashes, &piles.stacks);
    if (lines.has && is_grouped(inquiry->query)) {
        group_stacks(inquiry, hashes, lines.has, &piles);
        add_groups(inquiry, &piles);
        tell_groups_apart(inquiry, lines.has);
    } else {
        add_stacks(inquiry, &piles, NULL);
    }
    dict_deinit(&piles.stacks);
    dict_deinit(&piles.groups);
    free(lines.has);
    return NULL;
}
