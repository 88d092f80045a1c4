/* Follows a wait to what the thread at its far end did at the same moments, and on from there. */
#include "query/findings/explainer.h"

enum {
    LONGEST_CHAIN = 8,
    MOST_CANDIDATES = 64,
};

struct activity {
    struct activity_key key;
    moment_list moments;
    size_t witnesses, last_witness; /* of the moments of the step before */
};

struct chase {
    struct explainer *explainer;
    struct dict activities;
    size_t witness;
};

static struct moment moment_of(struct explainer *explainer, thread_id thread, uint64_t time_ns)
{
    const struct moment *found = timeline_find(&explainer->timelines.of_thread[thread], time_ns);
    return (struct moment){time_ns, found->time_ns <= time_ns ? found->tally : NO_ID, found->entry};
}

static bool add_moment(struct chase *chase, struct moment moment)
{
    if (moment.tally == NO_ID)
        return false;
    struct activity_key key = activity_key_of(chase->explainer, moment.tally);
    struct activity *activity = dict_put(&chase->activities, &key, NULL);
    if (activity->witnesses && activity->last_witness == chase->witness)
        return true;
    VEC_PUSH(&activity->moments, moment);
    activity->witnesses++;
    activity->last_witness = chase->witness;
    return true;
}

/* The lower, the likelier that it is the one in a process who has the work. */
enum standing {
    STANDING_SERVES, /* it takes work, and has some */
    STANDING_READY,
    STANDING_ACTIVE,
    STANDING_MAIN,
    STANDING_OTHER,
};

static enum standing standing_of(const struct explainer *explainer, thread_id id, tally_id now)
{
    const struct thread *thread = thread_at(explainer->profile, id);
    if (explainer->threads[id].parked_ns)
        return tally_is_parked(explainer->profile, tally_at(explainer->profile, now)) ? STANDING_READY
                                                                                      : STANDING_SERVES;
    return !explainer->inquiry->selection->threads[id].idle ? STANDING_ACTIVE
           : thread->tid == thread->pid                     ? STANDING_MAIN
                                                            : STANDING_OTHER;
}

static bool add_process(struct chase *chase, const struct process_threads *process, struct moment wait)
{
    struct explainer *explainer = chase->explainer;
    struct moment best[MOST_CANDIDATES];
    size_t count = 0;
    enum standing lowest = STANDING_OTHER;
    VEC_EACH (id, &process->threads) {
        if (*id == tally_at(explainer->profile, wait.tally)->thread ||
            (lowest < STANDING_MAIN && explainer->inquiry->selection->threads[*id].idle &&
             !explainer->threads[*id].parked_ns))
            continue;
        struct moment moment = moment_of(explainer, *id, wait.time_ns);
        enum standing standing =
            moment.tally == NO_ID ? STANDING_OTHER + 1 : standing_of(explainer, *id, moment.tally);
        count = standing < lowest ? 0 : count;
        lowest = MIN(lowest, standing);
        if (standing == lowest && count < MOST_CANDIDATES)
            best[count++] = moment;
    }
    for (size_t i = 0; i < count; i++)
        add_moment(chase, best[i]);
    return count;
}

/* False if nothing is known of the far end at that moment. */
static bool add_far_end(struct chase *chase, struct moment wait)
{
    struct explainer *explainer = chase->explainer;
    thread_id thread = wait_of_tally(explainer->profile, wait.tally)->owner;
    const struct process_threads *peer = explainer_peer(explainer, wait.tally);
    thread = peer ? explainer_reader(explainer, wait.tally) : thread;
    if (thread < explainer->profile->threads.count)
        return thread != tally_at(explainer->profile, wait.tally)->thread &&
               add_moment(chase, moment_of(explainer, thread, wait.time_ns));
    return peer && add_process(chase, peer, wait);
}

/* Replaces the moments with those of the next step. False if there is none. */
static bool take_step(struct explainer *explainer, moment_list *moments, struct finding_step *step,
                      struct activity_key *key)
{
    enum {
        KNOWN_PART = 5 /* of the moments, at which the far end has to be known */
    };
    struct chase chase = {explainer, DICT_OF(struct activity, moments), 0};
    size_t known = 0;
    for (; chase.witness < moments->count; chase.witness++)
        known += add_far_end(&chase, moments->items[chase.witness]);
    struct activity *most = NULL;
    for (uint32_t i = 0; i < chase.activities.count; i++) {
        struct activity *activity = dict_at(&chase.activities, i);
        most = !most || activity->witnesses > most->witnesses ? activity : most;
    }
    bool is_found = most && known * KNOWN_PART >= moments->count;
    if (is_found) {
        number_list tallies = {0};
        VEC_EACH (moment, &most->moments)
            VEC_PUSH(&tallies, moment->tally);
        *key = most->key;
        step_describe(explainer, step, &tallies, true);
        size_t count = tallies.count;
        if (step->state == STATE_RUNNING) {
            key->site = teller_tell_running(&explainer->teller, &tallies, step);
            count -= tallies.count;
        }
        step->percent = 100.0 * (double)count / (double)known;
        moments->count = 0;
        VEC_APPEND(moments, most->moments.items, most->moments.count);
        VEC_FREE(&tallies);
    }
    for (uint32_t i = 0; i < chase.activities.count; i++)
        VEC_FREE(&((struct activity *)dict_at(&chase.activities, i))->moments);
    dict_deinit(&chase.activities);
    return is_found;
}

static enum step_link link_of(const struct finding_step *before, const struct finding_step *step)
{
    if (!before->wait.peer)
        return before->wait.kind == WAIT_JOIN ? LINK_JOINED : LINK_HOLDER;
    bool is_piped =
        before->wait.kind == WAIT_PIPE && step->wait.kind != WAIT_PIPE && step->wait.kind != WAIT_CHILD;
    return is_piped && step->wait.purpose < PURPOSE_WORK && step->process.pid != before->process.pid
               ? LINK_STAGE
               : LINK_PEER;
}

void symptom_follow(struct explainer *explainer, struct symptom *symptom)
{
    struct finding *finding = &symptom->finding;
    struct activity_key met[LONGEST_CHAIN] = {symptom->key};
    pid_t pids[LONGEST_CHAIN] = {finding->steps[0].process.pid};
    symptom->cause = symptom->key;
    for (size_t length = 1; length < LONGEST_CHAIN; length++) {
        struct finding_step step = {0};
        if (!take_step(explainer, &symptom->moments, &step, &met[length]))
            return;
        pids[length] = step.process.pid;
        for (size_t i = 0; i < length; i++)
            if (pids[i] == pids[length] && memcmp(&met[i], &met[length], sizeof *met) == 0)
                return;
        step.link = length < MOST_STEPS ? link_of(&finding->steps[length - 1], &step) : LINK_LATER;
        finding->step_count = (uint32_t)MIN(length + 1, MOST_STEPS);
        finding->steps[finding->step_count - 1] = step;
        symptom->cause = met[length];
    }
}
