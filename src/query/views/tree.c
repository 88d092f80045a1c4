/* The tree of functions, top-down or bottom-up, and the flame graph. Only the branches that show are grown.
 */
#include <sys/param.h>

#include "query/inquiry.h"

/* The shares of the whole from which a branch is open unasked, and below which a flame is left out. */
static const double open_share = 0.05, least_flame_share = 0.0001;

struct load {
    uint64_t weight_ns, cpu_ns, count;
};

/* Samples on their way through the tree. Top-down they are all those below the node; bottom-up, a tally's. */
struct tree_cursor {
    node_id node;
    uint32_t passed; /* lines of the node's chain */
    tally_id tally;
};

typedef VEC(struct tree_cursor) cursor_list;

struct tree_branch {
    function_id function;
    uint32_t parent, depth;
    uint32_t first_child, children;
    uint64_t hash;
    struct load load;
    uint64_t children_ns;
    cursor_list cursors; /* until it is grown */
    bool cut, grown, open, shown;
};

struct tree {
    struct inquiry *inquiry;
    enum path_kind kind;
    bool bottom_up;
    struct load *below;               /* top-down: for each node */
    VEC(struct tree_branch) branches; /* the roots first; children come together, after their parent */
    uint32_t *child_of; /* for each function, its branch if that is a child of the one being grown */
    cursor_list pending;
    uint32_t first_ranked;
};

static void load_add(struct load *to, struct load load)
{
    to->weight_ns += load.weight_ns;
    to->cpu_ns += load.cpu_ns;
    to->count += load.count;
}

static struct load share_load(const struct share *share)
{
    uint64_t weight_ns = share->amount.weight_ns;
    return (struct load){weight_ns, share->time_class == TIME_RUNNING ? weight_ns : 0, share->amount.count};
}

static void plant(struct tree *tree)
{
    const struct profile *profile = tree->inquiry->profile;
    for (node_id root = 0; root < ROOT_COUNT; root++)
        VEC_PUSH(
            &tree->branches,
            (struct tree_branch){.function = NO_ID, .parent = NO_ID, .hash = root, .cut = root == CUT_ROOT});
    tree->below = tree->bottom_up ? NULL : xcalloc(profile->nodes.count, sizeof *tree->below);
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        const struct share *share = &tree->inquiry->selection->shares[id];
        if (share_counts(share) && tree->bottom_up)
            VEC_PUSH(&tree->branches.items[WHOLE_ROOT].cursors,
                     (struct tree_cursor){tally_at(profile, id)->node, 0, id});
        else if (share_counts(share))
            load_add(&tree->below[tally_at(profile, id)->node], share_load(share));
    }
    if (tree->bottom_up)
        return;
    for (node_id id = profile->nodes.count - 1; id >= ROOT_COUNT; id--)
        load_add(&tree->below[node_at(profile, id)->parent], tree->below[id]);
    for (node_id root = 0; root < ROOT_COUNT; root++)
        VEC_PUSH(&tree->branches.items[root].cursors, (struct tree_cursor){.node = root});
}

static void hand_to_child(struct tree *tree, uint32_t parent, function_id function, struct tree_cursor cursor)
{
    if (tree->child_of[function] < tree->branches.items[parent].first_child) {
        const struct tree_branch *above = &tree->branches.items[parent];
        tree->child_of[function] = (uint32_t)tree->branches.count;
        VEC_PUSH(&tree->branches, (struct tree_branch){
                                      .function = function,
                                      .parent = parent,
                                      .depth = parent < ROOT_COUNT ? 0 : above->depth + 1,
                                      .hash = path_hash(above->hash, function),
                                      .cut = parent == CUT_ROOT,
                                  });
        tree->branches.items[parent].children++;
    }
    struct tree_branch *child = &tree->branches.items[tree->child_of[function]];
    struct load load = tree->bottom_up ? share_load(&tree->inquiry->selection->shares[cursor.tally])
                                       : tree->below[cursor.node];
    load_add(&child->load, load);
    tree->branches.items[parent].children_ns += load.weight_ns;
    VEC_PUSH(&child->cursors, cursor);
}

/* Moves a cursor on to the next step of its path, or to the next nodes if its own has none. */
static void advance(struct tree *tree, uint32_t branch, struct tree_cursor cursor)
{
    const struct profile *profile = tree->inquiry->profile;
    struct chain chain = cursor.node < ROOT_COUNT ? (struct chain){0} : node_chain(profile, cursor.node);
    while (cursor.passed < chain.length) {
        line_id line = chain.lines[tree->bottom_up ? cursor.passed : chain.length - 1 - cursor.passed];
        cursor.passed++;
        function_id next =
            path_step(tree->inquiry->places, tree->kind, tree->branches.items[branch].function, line);
        if (next != NO_ID) {
            hand_to_child(tree, branch, next, cursor);
            return;
        }
    }
    const struct node *node = node_at(profile, cursor.node);
    if (tree->bottom_up && node->parent >= ROOT_COUNT)
        VEC_PUSH(&tree->pending, (struct tree_cursor){node->parent, 0, cursor.tally});
    for (node_id child = node->first_child; !tree->bottom_up && child;
         child = node_at(profile, child)->next_sibling)
        if (tree->below[child].weight_ns)
            VEC_PUSH(&tree->pending, (struct tree_cursor){.node = child});
}

static void grow(struct tree *tree, uint32_t number)
{
    struct tree_branch *branch = &tree->branches.items[number];
    if (branch->grown)
        return;
    cursor_list cursors = branch->cursors;
    branch->cursors = (cursor_list){0};
    branch->grown = true;
    branch->first_child = (uint32_t)tree->branches.count;
    VEC_EACH (cursor, &cursors) {
        advance(tree, number, *cursor);
        while (tree->pending.count)
            advance(tree, number, tree->pending.items[--tree->pending.count]);
    }
    VEC_FREE(&cursors);
}

static struct selector select_branch(const struct tree *tree, const struct tree_branch *branch)
{
    return tree->bottom_up ? select_callees(tree->kind, branch->hash, branch->function, branch->depth + 1)
                           : select_callers(tree->kind, branch->hash, branch->function);
}

static uint64_t share_of_whole_ns(const struct tree *tree, double share)
{
    return (uint64_t)(share * (double)tree->inquiry->selection->weight_ns);
}

/* Shows the children of open branches. Bottom-up, the list of innermost functions is what is wanted first. */
static void show_as_toggled(struct tree *tree)
{
    for (uint32_t i = ROOT_COUNT; i < tree->branches.count; i++) {
        if (!tree->branches.items[tree->branches.items[i].parent].open)
            continue;
        grow(tree, i);
        struct tree_branch *branch = &tree->branches.items[i];
        struct selector selector = select_branch(tree, branch);
        bool heavy = !tree->bottom_up && branch->load.weight_ns >= share_of_whole_ns(tree, open_share);
        branch->shown = true;
        branch->open = branch->children && heavy != inquiry_toggled(tree->inquiry, &selector);
    }
}

static bool goes_before(const struct tree *tree, uint32_t a, uint32_t b)
{
    const struct tree_branch *branches = tree->branches.items;
    return (COMPARE(branches[b].load.weight_ns, branches[a].load.weight_ns) ?: COMPARE(a, b)) < 0;
}

/* Adds the children from this weight to a binary heap, which has the heaviest branch first. */
static void offer_children(const struct tree *tree, uint32_t parent, uint64_t least_ns, number_list *heap)
{
    const struct tree_branch *above = &tree->branches.items[parent];
    for (uint32_t child = above->first_child; child < above->first_child + above->children; child++) {
        if (tree->branches.items[child].load.weight_ns < least_ns)
            continue;
        size_t at = heap->count;
        VEC_PUSH(heap, child);
        for (; at && goes_before(tree, child, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
            heap->items[at] = heap->items[(at - 1) / 2];
        heap->items[at] = child;
    }
}

static uint32_t take_heaviest(const struct tree *tree, number_list *heap)
{
    uint32_t *items = heap->items, heaviest = items[0], last = items[--heap->count];
    size_t at = 0;
    for (size_t next; (next = 2 * at + 1) < heap->count; at = next) {
        next += next + 1 < heap->count && goes_before(tree, items[next + 1], items[next]);
        if (goes_before(tree, last, items[next]))
            break;
        items[at] = items[next];
    }
    items[at] = last;
    return heaviest;
}

/* No child outweighs its parent, so only the branches that are shown need to be grown. */
static void show_heaviest(struct tree *tree, uint64_t least_ns, size_t top)
{
    number_list heap = {0};
    for (uint32_t root = 0; root < ROOT_COUNT; root++)
        offer_children(tree, root, least_ns, &heap);
    for (size_t count = 0; heap.count && (!top || count < top); count++) {
        uint32_t number = take_heaviest(tree, &heap);
        grow(tree, number);
        offer_children(tree, number, least_ns, &heap);
        tree->branches.items[number].shown = true;
        tree->branches.items[tree->branches.items[number].parent].open = true;
    }
    VEC_FREE(&heap);
}

/* Keeps the branches that have the filter's text, and those that lead to them. */
static void apply_filter(struct tree *tree)
{
    AUTO_FREE bool *wanted = xcalloc(tree->branches.count, sizeof *wanted);
    for (size_t i = tree->branches.count - 1; i >= ROOT_COUNT; i--) {
        struct tree_branch *branch = &tree->branches.items[i];
        struct place place = site_place(tree->inquiry->places, BY_FUNCTION, branch->function);
        branch->shown &= wanted[i] || place_has_filter(tree->inquiry, &place);
        wanted[branch->parent] |= branch->shown;
    }
}

static bool fill_branch(struct inquiry *inquiry, void *context, uint32_t number, struct row *row)
{
    const struct tree *tree = context;
    const struct tree_branch *branch = &tree->branches.items[tree->first_ranked + number];
    if (!branch->shown)
        return false;
    /* The loads are the metric's already, so any class of it stands for their waiting part. */
    enum time_class class = inquiry->query->metric == METRIC_CPU ? TIME_RUNNING : TIME_SYNC;
    struct times times = {.ns[TIME_RUNNING] = branch->load.cpu_ns}, self = {0};
    times.ns[class] += branch->load.weight_ns - branch->load.cpu_ns;
    if (!tree->bottom_up || !branch->depth)
        self.ns[class] = branch->load.weight_ns - (tree->bottom_up ? 0 : branch->children_ns);
    row_set_site(inquiry, row, BY_FUNCTION, branch->function);
    row_set_times(inquiry, row, &times, &self);
    row->sync_wait_seconds = row->self_sync_wait_seconds = row->self_cpu_seconds = row->self_wait_seconds = 0;
    row->selector = select_branch(tree, branch);
    row->samples = branch->load.count;
    row->depth = branch->depth;
    row->holds = branch->children;
    row->open = branch->open;
    row->cut = branch->cut;
    return true;
}

struct placed {
    uint32_t branch;
    double start_percent;
};

typedef VEC(struct placed) placed_list;

/* Pushes branches so that they come off in the query's order. */
static void push_in_order(struct tree *tree, uint32_t first, uint32_t count, double start_percent,
                          placed_list *stack)
{
    number_list order = {0};
    tree->first_ranked = first;
    sort_rows(tree->inquiry, count, fill_branch, tree, &order);
    VEC_RESIZE(stack, stack->count + order.count);
    for (size_t i = 0; i < order.count; i++) {
        stack->items[stack->count - 1 - i] = (struct placed){first + order.items[i], start_percent};
        start_percent += 100 * (double)tree->branches.items[first + order.items[i]].load.weight_ns /
                         (double)tree->inquiry->selection->weight_ns;
    }
    VEC_FREE(&order);
}

static void add_branches(struct tree *tree)
{
    placed_list stack = {0};
    const struct tree_branch *roots = tree->branches.items;
    push_in_order(tree, ROOT_COUNT, roots[WHOLE_ROOT].children + roots[CUT_ROOT].children, 0, &stack);
    while (stack.count) {
        struct placed next = stack.items[--stack.count];
        const struct tree_branch *branch = &tree->branches.items[next.branch];
        struct row row = blank_row;
        tree->first_ranked = 0;
        fill_branch(tree->inquiry, tree, next.branch, &row);
        row.start_percent = next.start_percent;
        table_add_row(tree->inquiry, &row);
        if (branch->open)
            push_in_order(tree, branch->first_child, branch->children, next.start_percent, &stack);
    }
    VEC_FREE(&stack);
}

static struct error *add_tree(struct inquiry *inquiry, bool is_flame)
{
    const struct query *query = inquiry->query;
    struct tree tree = {
        .inquiry = inquiry,
        .kind = query->hide_libraries ? PATH_OF_OWN_FUNCTIONS : PATH_OF_FUNCTIONS,
        .bottom_up = query->bottom_up,
        .child_of = xcalloc(inquiry->profile->functions.count + 1, sizeof *tree.child_of),
    };
    plant(&tree);
    for (uint32_t root = 0; root < ROOT_COUNT; root++) {
        grow(&tree, root);
        tree.branches.items[root].open = true;
    }
    if (is_flame)
        show_heaviest(&tree, share_of_whole_ns(&tree, least_flame_share), query->top);
    else if (query->unfolded)
        show_heaviest(&tree, 0, query->top);
    else
        show_as_toggled(&tree);
    if (query->filter && !is_flame)
        apply_filter(&tree);
    add_branches(&tree);

    VEC_EACH (branch, &tree.branches)
        VEC_FREE(&branch->cursors);
    VEC_FREE(&tree.branches);
    VEC_FREE(&tree.pending);
    free(tree.below);
    free(tree.child_of);
    return NULL;
}

struct error *make_tree(struct inquiry *inquiry)
{
    return add_tree(inquiry, false);
}

/* All of the tree's rows that are wide enough to see, unfolded. */
struct error *make_flame(struct inquiry *inquiry)
{
    return add_tree(inquiry, true);
}
