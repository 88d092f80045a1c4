/* The findings that are no share of the time: deadlocks and stalls. */
#include "base/clock.h"
#include "query/findings/explainer.h"
#include "query/turns.h"

/* Deadlocks are confirmed more often than this. */
#define CONFIRMATION_NS (1500 * NS_PER_MS)

#define NOTABLE_STALL_NS (50 * NS_PER_MS)

enum {
    NOTABLE_PART = 50, /* of the work */
    MOST_STUDIED = 200,
};

static bool is_held_up(const struct explainer *explainer, const bool *is_stuck, tally_id id)
{
    const struct profile_wait *wait = wait_of_tally(explainer->profile, id);
    return wait->kind != WAIT_NONE &&
           (is_stuck[tally_at(explainer->profile, id)->thread] ||
            (wait->owner < explainer->profile->threads.count && is_stuck[wait->owner]));
}

static void add_member(struct explainer *explainer, struct finding *finding,
                       const struct deadlock_member *member)
{
    finding->count++;
    if (finding->step_count == MOST_STEPS)
        return;
    struct finding_step *step = &finding->steps[finding->step_count++];
    *step = (struct finding_step){.state = STATE_ASLEEP,
                                  .wait = *profile_wait(explainer->profile, member->wait),
                                  .object_count = 1,
                                  .peer_is_sampled = true};
    step_set_thread(explainer, step, member->thread);
    teller_tell_frames(&explainer->teller, member->frames, member->depth, step);
    if (explainer->inquiry->selection->threads[member->thread].seen)
        step->samples = (struct selector){.kind = SELECT_THREAD, .id = member->thread};
}

void find_deadlocks(struct explainer *explainer, finding_list *findings)
{
    const struct profile *profile = explainer->profile;
    uint32_t count = profile->deadlock_members.count;
    uint64_t all_ns = MAX(explainer->all_ns, 1);
    for (uint32_t first = 0, end; first < count; first = end) {
        const struct deadlock_member *member = profile_deadlock_member(profile, first);
        for (end = first + 1; end < count && profile_deadlock_member(profile, end)->cycle == member->cycle;)
            end++;
        if (member->seen_ns + CONFIRMATION_NS < explainer->inquiry->selection->range.to_ns ||
            findings->count == MOST_FINDINGS)
            continue;
        struct finding finding = {FINDING_DEADLOCK, .clock = ""};
        AUTO_FREE bool *is_stuck = xcalloc(profile->threads.count, sizeof *is_stuck);
        for (uint32_t i = first; i < end; i++) {
            add_member(explainer, &finding, profile_deadlock_member(profile, i));
            is_stuck[profile_deadlock_member(profile, i)->thread] = true;
        }
        for (tally_id id = 0; id < profile->tallies.count; id++) {
            if (explainer->bearings[id] == TIME_ASIDE || !is_held_up(explainer, is_stuck, id))
                continue;
            finding.percent += 100 * (double)weight_of_tally(explainer, id) / (double)all_ns;
            explainer->bearings[id] = TIME_ASIDE;
        }
        /* A range that ends before it began has none of its time. */
        if (finding.percent > 0 || !explainer->inquiry->selection->range.clipped)
            VEC_PUSH(findings, finding);
    }
}

struct stall_group {
    uint64_t line;
    uint64_t weight_ns;
    const struct stall *longest;
    struct stall_cause cause;
    uint32_t count;
};

static int longest_first(const void *a, const void *b)
{
    return COMPARE(((const struct stall *)b)->length_ns, ((const struct stall *)a)->length_ns);
}

static struct finding describe_stalls(struct explainer *explainer, const struct stall_group *group)
{
    const struct stall *longest = group->longest;
    struct finding finding = {FINDING_STALL,
                              100 * (double)group->weight_ns /
                                  (double)MAX(explainer->work_ns, group->weight_ns),
                              .step_count = 1,
                              .count = group->count,
                              .longest_seconds = clock_seconds(longest->length_ns),
                              .usual_seconds = clock_seconds(longest->usual_ns)};
    const char *date;
    stall_times(explainer->inquiry, longest, &date, &finding.clock);
    struct finding_step *step = finding.steps;
    step_describe(explainer, step, &(number_list){(tally_id[]){group->cause.tally}, 1, 1}, true);
    step->samples = select_site(BY_LINE, group->cause.line, 0);
    step->frame_count = step->headline = 0;
    step->line_percent = 100;
    const number_list *lines =
        teller_lines(&explainer->teller, tally_at(explainer->profile, group->cause.tally)->node);
    VEC_EACH (line, lines)
        if ((step->frame_count || *line == group->cause.line) && step->frame_count < MOST_STEP_FRAMES)
            step->frames[step->frame_count++] = teller_frame(&explainer->teller, *line);
    return finding;
}

void find_stalls(struct explainer *explainer, finding_list *findings)
{
    const struct profile *profile = explainer->profile;
    AUTO_FREE bool *wanted = xcalloc(profile->threads.count + 1, sizeof *wanted);
    for (thread_id id = 0; id < profile->threads.count; id++)
        wanted[id] = explainer->threads[id].is_target && explainer->threads[id].parked_ns;
    AUTO(stalls_deinit) struct stalls stalls = stalls_find(&explainer->teller, &explainer->timelines, wanted);
    AUTO(dict_deinit) struct dict groups = DICT_OF(struct stall_group, weight_ns);
    VEC_SORT(&stalls.found, longest_first);
    for (size_t i = 0; i < stalls.found.count && i < MOST_STUDIED; i++) {
        const struct stall *stall = &stalls.found.items[i];
        struct stall_cause cause = stall_cause(&stalls, stall, NULL);
        struct stall_group *group = dict_put(&groups, &(uint64_t){cause.line}, NULL);
        if (!group->count++) {
            group->longest = stall;
            group->cause = cause;
        }
        group->weight_ns += stall->length_ns - stall->usual_ns;
    }
    const struct stall_group *worst = NULL;
    for (uint32_t i = 0; i < groups.count; i++) {
        const struct stall_group *group = dict_at(&groups, i);
        if (group->longest->length_ns >= NOTABLE_STALL_NS && (!worst || group->weight_ns > worst->weight_ns))
            worst = group;
    }
    if (worst && worst->weight_ns * NOTABLE_PART >= explainer->work_ns)
        VEC_PUSH(findings, describe_stalls(explainer, worst));
}
