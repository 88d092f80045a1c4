/* Tells the time of the threads that have work from the rest. */
#include "query/findings/explainer.h"

enum {
    BUSY_PART = 10 /* of its time, for which a thread works if its other waits are to count too */
};

struct reader_of_channel {
    uint64_t channel;
    int64_t pid;
    thread_id thread;
    uint64_t weight_ns;
};

static struct process_threads *process_of(const struct explainer *explainer, const char *host, int32_t pid)
{
    return dict_get(&explainer->processes, &(struct process_threads){host, .pid = pid});
}

const struct process_threads *explainer_peer(const struct explainer *explainer, tally_id id)
{
    const struct profile *profile = explainer->profile;
    int32_t peer = wait_of_tally(profile, id)->peer;
    return peer ? process_of(explainer, thread_at(profile, tally_at(profile, id)->thread)->host, peer) : NULL;
}

thread_id explainer_reader(const struct explainer *explainer, tally_id id)
{
    const struct profile_wait *wait = wait_of_tally(explainer->profile, id);
    const struct reader_of_channel *reader =
        dict_get(&explainer->readers, &(struct reader_of_channel){wait->channel, .pid = wait->peer});
    return reader && reader->thread != tally_at(explainer->profile, id)->thread ? reader->thread : NO_THREAD;
}

static void list_processes(struct explainer *explainer)
{
    const struct profile *profile = explainer->profile;
    const struct selection *selection = explainer->inquiry->selection;
    for (thread_id id = 0; id < profile->threads.count; id++) {
        const struct thread *thread = thread_at(profile, id);
        if (!selection->threads[id].seen)
            continue;
        const struct profile_process *known = profile_process(profile, thread->host, thread->pid);
        struct process_threads *process = dict_put(
            &explainer->processes, &(struct process_threads){thread->host, .pid = thread->pid}, NULL);
        VEC_PUSH(&process->threads, id);
        explainer->threads[id].is_target =
            selection_is_open(selection) ? !known || !known->is_followed : selection->threads[id].in_scope;
        process->is_target |= explainer->threads[id].is_target;
    }
}

static void note_reader(struct explainer *explainer, tally_id id)
{
    const struct tally *tally = tally_at(explainer->profile, id);
    struct reader_of_channel key = {wait_of_tally(explainer->profile, id)->channel,
                                    .pid = thread_at(explainer->profile, tally->thread)->pid};
    if (!key.channel)
        return;
    struct reader_of_channel *reader = dict_put(&explainer->readers, &key, NULL);
    if (weight_of_tally(explainer, id) >= reader->weight_ns)
        *reader =
            (struct reader_of_channel){key.channel, key.pid, tally->thread, weight_of_tally(explainer, id)};
}

static enum bearing_on_work bearing_of(const struct explainer *explainer, tally_id id)
{
    const struct tally *tally = tally_at(explainer->profile, id);
    const struct profile_wait *wait = wait_of_tally(explainer->profile, id);
    if (wait->kind == WAIT_NONE || (tally->state != STATE_ASLEEP && wait->kind != WAIT_CHILD))
        return TIME_AT_WORK;
    if (wait->purpose == PURPOSE_UPKEEP)
        return TIME_ASIDE;
    if (wait->purpose == PURPOSE_WORK || wait->purpose == PURPOSE_WORK_OR_REPLY)
        return TIME_PARKED;
    if (wait_purpose_is_urgent(wait->purpose) || wait->kind == WAIT_MUTEX || wait->kind == WAIT_RWLOCK ||
        wait->kind == WAIT_FILE_LOCK)
        return TIME_AT_WORK;
    const struct process_threads *peer = explainer_peer(explainer, id);
    bool is_idle = explainer->inquiry->selection->threads[tally->thread].idle;
    if (wait->kind == WAIT_JOIN && wait->owner < explainer->profile->threads.count &&
        explainer->threads[wait->owner].is_target)
        return TIME_ASIDE;
    if (wait->kind == WAIT_CHILD && (peer ? peer->is_target : explainer->processes.count > 1))
        return TIME_ASIDE;
    /* A stage of a pipeline may wait for all of its time. */
    bool is_stage =
        peer && wait->kind == WAIT_PIPE && peer->pid != thread_at(explainer->profile, tally->thread)->pid;
    return wait->peer && (!is_idle || is_stage) ? TIME_AT_WORK : TIME_UNCLEAR;
}

static void add_up_threads(struct explainer *explainer, bool *is_parking)
{
    const struct profile *profile = explainer->profile;
    const struct selection *selection = explainer->inquiry->selection;
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        const struct tally *tally = tally_at(profile, id);
        struct thread_sums *sums = &explainer->threads[tally->thread];
        uint64_t weight_ns = weight_of_tally(explainer, id);
        enum bearing_on_work bearing = weight_ns ? bearing_of(explainer, id) : TIME_ASIDE;
        note_reader(explainer, id);
        is_parking[tally->node] |= bearing == TIME_PARKED;
        sums->watched_ns += weight_ns;
        sums->parked_ns += bearing == TIME_PARKED ? weight_ns : 0;
        sums->running_ns += tally->state == STATE_RUNNING ? weight_ns : 0;
        bool counts = !selection->query->narrowing_count || selection->shares[id].fate == FATE_KEPT;
        sums->work_ns += bearing == TIME_AT_WORK && counts ? weight_ns : 0;
        explainer->bearings[id] = (uint8_t)(sums->is_target && counts ? bearing : TIME_ASIDE);
    }
}

/* In a program that is no server, the thread that works most sets the pace, with all its waits. */
static thread_id find_leader(const struct explainer *explainer)
{
    thread_id leader = NO_THREAD;
    for (thread_id id = 0; id < explainer->profile->threads.count; id++) {
        const struct thread_sums *sums = &explainer->threads[id];
        if (sums->is_target && sums->parked_ns)
            return NO_THREAD;
        if (sums->is_target && (leader == NO_THREAD || sums->work_ns > explainer->threads[leader].work_ns))
            leader = id;
    }
    return leader;
}

/* A wait of no known purpose holds work up if it comes within a turn, or in a thread that is busy otherwise.
 * A thread that wakes now and then to keep house is neither. */
static bool holds_work_up(const struct explainer *explainer, thread_id id, thread_id leader)
{
    const struct thread_sums *sums = &explainer->threads[id];
    return sums->parked_ns || profile_thread(explainer->profile, id)->kind == THREAD_TASK ||
           (!explainer->inquiry->selection->threads[id].idle &&
            (id == leader || sums->work_ns * BUSY_PART >= sums->watched_ns));
}

void explainer_sort_time(struct explainer *explainer)
{
    const struct profile *profile = explainer->profile;
    explainer->teller = (struct teller){.inquiry = explainer->inquiry};
    explainer->timelines = timelines_make(profile, NULL);
    explainer->bearings = xcalloc(profile->tallies.count + 1, sizeof *explainer->bearings);
    explainer->threads = xcalloc(profile->threads.count + 1, sizeof *explainer->threads);
    explainer->processes = DICT_OF(struct process_threads, threads);
    explainer->readers = DICT_OF(struct reader_of_channel, thread);
    AUTO_FREE bool *is_parking = xcalloc(profile->nodes.count, sizeof *is_parking);
    list_processes(explainer);
    add_up_threads(explainer, is_parking);
    thread_id leader = find_leader(explainer);
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        const struct tally *tally = tally_at(profile, id);
        uint8_t *bearing = &explainer->bearings[id];
        if (*bearing == TIME_UNCLEAR && is_parking[tally->node]) /* before the evidence had come */
            *bearing = TIME_ASIDE;
        else if (*bearing == TIME_UNCLEAR && holds_work_up(explainer, tally->thread, leader))
            *bearing = TIME_AT_WORK;
        explainer->work_ns += *bearing == TIME_AT_WORK ? weight_of_tally(explainer, id) : 0;
        explainer->all_ns += *bearing != TIME_ASIDE ? weight_of_tally(explainer, id) : 0;
    }
}

void explainer_deinit(struct explainer *explainer)
{
    for (uint32_t i = 0; i < explainer->processes.count; i++)
        VEC_FREE(&((struct process_threads *)dict_at(&explainer->processes, i))->threads);
    dict_deinit(&explainer->processes);
    dict_deinit(&explainer->readers);
    teller_deinit(&explainer->teller);
    timelines_deinit(&explainer->timelines);
    free(explainer->bearings);
    free(explainer->threads);
}
