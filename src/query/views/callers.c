/* The callers view: the edges into and out of a function or a line, each counted once for each sample. */
#include "base/i18n.h"
#include "query/inquiry.h"

/* Two callers are no sites: NO_ID is a root, and ANY_CALLER stands for all the samples of the callee. */
#define ANY_CALLER (NO_ID - 1)

struct edge {
    uint32_t caller, callee;
};

enum role {
    ROLE_CALLER,
    ROLE_SELF,
    ROLE_CALLEE,
    ROLE_COUNT
};

struct graph {
    const struct profile *profile;
    enum grain grain;
    bool *is_subject;  /* for each site */
    bool *has_subject; /* for each frame */
    struct dict edges;
    site_sums_list sums; /* of the edges */
    enum role role;      /* of the rows being made */
};

static uint32_t read_edges(void *context, frame_id caller, frame_id frame,
                           uint32_t numbers[MAX_FRAME_NUMBERS])
{
    struct graph *graph = context;
    const struct profile *profile = graph->profile;
    if (!graph->has_subject[frame] && (caller == NO_ID || !graph->has_subject[caller]))
        return 0;

    struct edge edge = {
        .callee =
            caller == NO_ID ? NO_ID : site_of(profile, graph->grain, frame_chain(profile, caller).lines[0])};
    struct chain chain = frame_chain(profile, frame);
    uint32_t count = 0;
    for (uint32_t i = chain.length; i > 0; i--) {
        edge = (struct edge){edge.callee, site_of(profile, graph->grain, chain.lines[i - 1])};
        bool enters = graph->is_subject[edge.callee],
             leaves = edge.caller != NO_ID && graph->is_subject[edge.caller];
        if (enters)
            numbers[count++] = dict_intern(&graph->edges, &(struct edge){ANY_CALLER, edge.callee}, NULL);
        numbers[count++] = enters || leaves ? dict_intern(&graph->edges, &edge, NULL) : NO_ID;
    }
    return count;
}

/* A site is innermost when one of the edges into it is. */
static void gather_self_times(struct graph *graph)
{
    for (uint32_t number = 0; number < graph->edges.count; number++) {
        const struct edge *edge = dict_at(&graph->edges, number);
        uint32_t whole = dict_find(&graph->edges, &(struct edge){ANY_CALLER, edge->callee});
        if (whole != DICT_NONE && whole != number)
            times_add(&graph->sums.items[whole].self, &graph->sums.items[number].self);
    }
}

static bool has_role(const struct graph *graph, const struct edge *edge)
{
    if (edge->caller >= ANY_CALLER)
        return edge->caller == ANY_CALLER && graph->role == ROLE_SELF;
    return graph->role != ROLE_SELF &&
           graph->is_subject[graph->role == ROLE_CALLER ? edge->callee : edge->caller];
}

static bool fill_row(struct inquiry *inquiry, void *context, uint32_t number, struct row *row)
{
    static const char *const names[ROLE_COUNT] = {N_("caller"), N_("self"), N_("callee")};
    const struct graph *graph = context;
    const struct edge *edge = dict_at(&graph->edges, number);
    if (!has_role(graph, edge))
        return false;
    row->role = names[graph->role];
    row_set_site(inquiry, row, graph->grain, graph->role == ROLE_CALLER ? edge->caller : edge->callee);
    row_set_sums(inquiry, row, &graph->sums.items[number]);
    if (graph->role == ROLE_SELF)
        return true;
    row->selector = select_edge(graph->grain, edge->caller, edge->callee, graph->role == ROLE_CALLER);
    return row->percent > 0 && row_is_shown(inquiry, row);
}

struct error *make_callers(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    struct line_set lines;
    TRY(inquiry_subject(inquiry, &lines));
    uint32_t sites = site_count(profile, lines.grain);
    struct graph graph = {profile, lines.grain, xcalloc(sites, sizeof(bool)),
                          .edges = DICT_OF_KEYS(struct edge)};
    for (line_id id = 0; id < profile->lines.count; id++)
        graph.is_subject[site_of(profile, lines.grain, id)] |= lines.has[id];
    graph.has_subject = frames_with_lines(profile, lines.has);
    walk_selection(inquiry->selection, read_edges, &graph, &graph.sums);
    gather_self_times(&graph);
    for (graph.role = 0; graph.role < ROLE_COUNT; graph.role++)
        add_ranked_rows(inquiry, graph.edges.count, fill_row, &graph);
    free(graph.has_subject);
    free(lines.has);
    free(graph.is_subject);
    dict_deinit(&graph.edges);
    VEC_FREE(&graph.sums);
    return NULL;
}
