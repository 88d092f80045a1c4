/* The finding that a process grows steadily, and the line that touched most of that memory. */
#include "base/clock.h"
#include "query/findings/explainer.h"
#include "query/memory.h"

/* A line is named if it has this much of the memory that was watched. */
static const double least_line_percent = 20;

static bool is_in_process(const struct profile *profile, thread_id id, const struct growth *growth)
{
    return thread_at(profile, id)->pid == growth->pid &&
           strcmp(thread_at(profile, id)->host, growth->host) == 0;
}

/* The ids of lines and threads are the same in both profiles. */
static void find_line(struct explainer *explainer, struct finding *finding)
{
    struct profile *profile = explainer->inquiry->profile;
    const struct query *asked = explainer->inquiry->query;
    if (facts_weigh_bytes(&profile->facts))
        return;
    struct query query = {.metric = METRIC_MEMORY,
                          .own = asked->own,
                          .frames = asked->frames,
                          .from_ns = finding->growth.from_ns,
                          .to_ns = finding->growth.to_ns};
    struct inquiry inquiry;
    struct error *error = memory_redirect(&profile, &query) ?: inquiry_begin(&inquiry, profile, &query);
    if (error) {
        error_destroy(error);
        return;
    }
    AUTO(teller_deinit) struct teller teller = {.inquiry = &inquiry};
    AUTO_FREE uint64_t *weights = xcalloc(profile->lines.count + 1, sizeof *weights);
    uint64_t all = 0;
    tally_id best = NO_ID;
    line_id line = 0;
    for (int round = 0; round < 2; round++)
        for (tally_id id = 0; id < profile->tallies.count; id++) {
            const struct tally *tally = tally_at(profile, id);
            if (!is_in_process(profile, tally->thread, &finding->growth) ||
                profile_wait(profile, tally->wait)->memory == MEMORY_FILE)
                continue;
            line_id own = teller_lines(&teller, tally->node)->items[0];
            all += round ? 0 : tally->amount.weight_ns;
            weights[own] += round || !tally->amount.count ? 0 : tally->amount.weight_ns;
            if (round && tally->amount.count &&
                (best == NO_ID || weights[own] > weights[line] ||
                 (own == line && tally->amount.weight_ns > tally_at(profile, best)->amount.weight_ns))) {
                best = id;
                line = own;
            }
        }
    struct finding_step *step = finding->steps;
    step->line_percent = 100 * (double)weights[line] / (double)MAX(all, 1);
    if (best != NO_ID && step->line_percent >= least_line_percent) {
        step_set_thread(explainer, step, tally_at(profile, best)->thread);
        const number_list *lines = teller_lines(&teller, tally_at(profile, best)->node);
        for (size_t i = 0; i < lines->count && i < MOST_STEP_FRAMES; i++)
            step->frames[step->frame_count++] = teller_frame(&explainer->teller, lines->items[i]);
        step->samples = select_site(BY_LINE, line, 0);
    }
    step->is_unclear = memory_is_estimate(explainer->profile);
    finding->is_watched = true;
    table_destroy(inquiry_end(&inquiry));
}

bool find_growth(struct explainer *explainer, struct finding *finding)
{
    const struct profile *profile = explainer->profile;
    *finding = (struct finding){FINDING_MEMORY, .step_count = 1, .clock = "",
                                .growth = explainer->inquiry->store->table.summary.growth};
    thread_id id = 0;
    while (finding->growth.pid && id < profile->threads.count &&
           !is_in_process(profile, id, &finding->growth))
        id++;
    if (!finding->growth.pid || id == profile->threads.count)
        return false;
    step_set_thread(explainer, finding->steps, id);
    finding->steps[0].wait = *profile_wait(profile, NO_WAIT);
    find_line(explainer, finding);
    return true;
}
