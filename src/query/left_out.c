/* The threads that are out of scope, in groups of like stacks. */
#include "query/finding.h"
#include "query/telling.h"

enum {
    MOST_GROUPS = 64
};

struct like_threads {
    uint64_t hash;
    node_id stack;
    uint32_t count;
};

static int largest_first(const void *a, const void *b)
{
    return COMPARE(((const struct like_threads *)b)->count, ((const struct like_threads *)a)->count);
}

/* Findings take in every thread of the targets, idle or not, and those of other processes as they need them.
 */
static bool is_explained(const struct inquiry *inquiry, const struct dict *named, const struct thread *thread)
{
    const struct profile_process *process = profile_process(inquiry->profile, thread->host, thread->pid);
    return inquiry->query->view == VIEW_FINDINGS &&
           ((process && process->is_followed) || dict_get(named, &thread->tid));
}

void inquiry_list_left_out(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    const struct selection *selection = inquiry->selection;
    AUTO_FREE tally_id *heaviest = xcalloc(profile->threads.count + 1, sizeof *heaviest); /* plus one */
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        thread_id thread = tally_at(profile, id)->thread;
        uint64_t most_ns = heaviest[thread] ? selection->shares[heaviest[thread] - 1].amount.weight_ns : 0;
        if (!selection->threads[thread].in_scope && selection->shares[id].amount.weight_ns > most_ns)
            heaviest[thread] = id + 1;
    }
    AUTO(dict_deinit) struct dict named = DICT_OF_KEYS(int32_t);
    VEC_EACH (row, &inquiry->store->rows)
        for (uint32_t i = 0; row->finding && i < row->finding->steps[row->depth].thread_count; i++)
            dict_intern(&named, &row->finding->steps[row->depth].tids[i], NULL);
    AUTO(dict_deinit) struct dict groups = DICT_OF(struct like_threads, stack);
    for (thread_id id = 0; id < profile->threads.count; id++) {
        if (!heaviest[id] || is_explained(inquiry, &named, thread_at(profile, id)))
            continue;
        node_id stack = tally_at(profile, heaviest[id] - 1)->node;
        struct like_threads *group = dict_put(&groups, &(uint64_t){hash_stack(profile, stack)}, NULL);
        group->stack = stack;
        group->count++;
    }
    if (groups.count)
        qsort(groups.records, groups.count, groups.record_size, largest_first);

    struct summary *summary = &inquiry->store->table.summary;
    AUTO(teller_deinit) struct teller teller = {.inquiry = inquiry};
    summary->left_out_count = MIN(groups.count, MOST_GROUPS);
    struct row *rows = table_allocate(inquiry, summary->left_out_count, sizeof *rows);
    for (uint32_t i = 0; i < summary->left_out_count; i++) {
        const struct like_threads *group = dict_at(&groups, i);
        rows[i] = blank_row;
        row_set_site(inquiry, &rows[i], BY_LINE, teller_wait_line(&teller, group->stack));
        row_set_frames(inquiry, &rows[i], group->stack);
        rows[i].holds = group->count;
    }
    summary->left_out = rows;
}
