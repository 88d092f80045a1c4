/* The stalls view. */
#include "base/clock.h"
#include "query/turns.h"

static void set_stall(struct inquiry *inquiry, const struct stall *stall, struct row *row)
{
    row_set_thread(inquiry, row, stall->thread);
    row->selector = (struct selector){SELECT_THREAD, stall->thread, stall->time_ns, NULL};
    row->time_seconds = clock_seconds(stall->time_ns);
    row->end_seconds = clock_seconds(MAX(stall->end_ns, stall->time_ns + 1));
    row->seconds = clock_seconds(stall->length_ns);
    row->usual_seconds = clock_seconds(stall->usual_ns);
}

static void set_cause(struct inquiry *inquiry, struct stalls *stalls, const struct stall *stall,
                      struct row *row)
{
    number_list lines = {0};
    struct stall_cause cause = stall_cause(stalls, stall, &lines);
    struct row_frame *frames = table_allocate(inquiry, lines.count, sizeof *frames);
    for (size_t i = 0; i < lines.count; i++)
        frames[i] = teller_frame(stalls->teller, lines.items[i]);
    row->frames = frames;
    row->frame_count = lines.count;
    row->place = line_place(inquiry->places, cause.line);
    row->about = select_site(BY_LINE, cause.line, 0);
    row_set_wait(inquiry, row, tally_at(inquiry->profile, cause.tally));
    VEC_FREE(&lines);
}

static bool fill_stall(struct inquiry *inquiry, void *context, uint32_t number, struct row *row)
{
    struct stalls *stalls = context;
    const struct stall *stall = &stalls->found.items[number];
    set_stall(inquiry, stall, row);
    set_cause(inquiry, stalls, stall, row);
    stall_times(inquiry, stall, &row->date, &row->clock);
    return row_is_shown(inquiry, row);
}

struct error *make_stalls(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    AUTO_FREE bool *wanted = xcalloc(profile->threads.count + 1, sizeof *wanted);
    for (thread_id id = 0; id < profile->threads.count; id++)
        wanted[id] = selection_is_open(inquiry->selection) || inquiry->selection->threads[id].in_scope;
    AUTO(teller_deinit) struct teller teller = {.inquiry = inquiry};
    AUTO(timelines_deinit) struct timelines timelines = timelines_make(profile, wanted);
    AUTO(stalls_deinit) struct stalls stalls = stalls_find(&teller, &timelines, wanted);
    add_ranked_rows(inquiry, (uint32_t)stalls.found.count, fill_stall, &stalls);
    inquiry->store->table.summary.estimated = profile->log_thinned;
    return NULL;
}
