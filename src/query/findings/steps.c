/* Says what some samples have in common, as a step of a finding. */
#include "query/findings/explainer.h"

struct weighed {
    uint64_t key;
    uint64_t weight;
    tally_id tally; /* one that has it */
};

struct activity_key activity_key_of(struct explainer *explainer, tally_id id)
{
    const struct tally *tally = tally_at(explainer->profile, id);
    const struct profile_wait *wait = wait_of_tally(explainer->profile, id);
    bool has_site = !tally_is_runnable(tally) && tally->state != STATE_STOPPED;
    bool is_lock = wait->kind == WAIT_MUTEX || wait->kind == WAIT_RWLOCK || wait->kind == WAIT_CHANNEL;
    /* Locks without a name may be as many as the objects that they guard. */
    return (struct activity_key){tally->state == STATE_UNINTERRUPTIBLE ? STATE_ASLEEP : (uint8_t)tally->state,
                                 (uint8_t)wait->kind,
                                 wait->use & 0xf,
                                 wait->work & 0xf,
                                 (uint8_t)(wait->purpose >= PURPOSE_WORK ? wait->purpose : 0),
                                 has_site ? teller_wait_line(&explainer->teller, tally->node) : NO_ID,
                                 is_lock && *wait->object && *wait->object != '0' ? wait->object : NULL};
}

void step_set_thread(struct explainer *explainer, struct finding_step *step, thread_id id)
{
    const struct profile_thread *thread = profile_thread(explainer->profile, id);
    const struct profile_process *process = profile_process(explainer->profile, thread->host, thread->pid);
    step->process =
        process ? *process : (struct profile_process){thread->host, thread->pid, "", .cgroup = ""};
    step->process.command = *step->process.command ? step->process.command : thread->name;
    step->thread_name = thread->name;
    step->kind = thread->kind;
    step->tids =
        memcpy(table_allocate(explainer->inquiry, 1, sizeof thread->tid), &thread->tid, sizeof thread->tid);
    step->thread_count = step->process_count = 1;
}

static void weigh(struct dict *dict, uint64_t key, tally_id tally, uint64_t weight)
{
    struct weighed *found = dict_put(dict, &key, NULL);
    found->weight += weight;
    found->tally = tally;
}

/* Empties the dict. */
static tally_id heaviest_in(struct dict *dict)
{
    struct weighed best = {0};
    for (uint32_t i = 0; i < dict->count; i++)
        if (!i || ((struct weighed *)dict_at(dict, i))->weight > best.weight)
            best = *(struct weighed *)dict_at(dict, i);
    dict_deinit(dict);
    return best.tally;
}

/* A thread that has next to no part in it would only water the share down. */
static void set_threads(struct explainer *explainer, struct finding_step *step, struct dict *threads)
{
    enum {
        MINOR_PART = 20
    };
    struct dict processes = DICT_OF_KEYS(int32_t);
    int32_t *tids = table_allocate(explainer->inquiry, threads->count, sizeof *tids);
    uint64_t most = 0, weight = 0, watched_ns = 0, parked_ns = 0;
    uint32_t count = 0;
    for (uint32_t i = 0; i < threads->count; i++)
        most = MAX(most, ((struct weighed *)dict_at(threads, i))->weight);
    for (uint32_t i = 0; i < threads->count; i++) {
        const struct weighed *thread = dict_at(threads, i);
        if (thread->weight * MINOR_PART < most)
            continue;
        tids[count++] = thread_at(explainer->profile, (thread_id)thread->key)->tid;
        dict_intern(&processes, &thread_at(explainer->profile, (thread_id)thread->key)->pid, NULL);
        weight += thread->weight;
        watched_ns += explainer->threads[thread->key].watched_ns;
        parked_ns += explainer->threads[thread->key].parked_ns;
    }
    step_set_thread(explainer, step, tally_at(explainer->profile, heaviest_in(threads))->thread);
    step->tids = tids;
    step->thread_count = count;
    step->process_count = processes.count;
    step->is_of_work = step->wait.purpose < PURPOSE_WORK && parked_ns * MINOR_PART > watched_ns;
    step->percent =
        100 * (double)weight / (double)MAX(watched_ns - (step->is_of_work ? parked_ns : 0), MAX(weight, 1));
    dict_deinit(&processes);
}

void step_describe(struct explainer *explainer, struct finding_step *step, const number_list *tallies,
                   bool drawn)
{
    const struct profile *profile = explainer->profile;
    struct dict threads = DICT_OF(struct weighed, weight), objects = threads, stacks = threads;
    step->state = tally_at(profile, tallies->items[0])->state;
    struct times times = {0};
    bool runs = step->state == STATE_RUNNING;
    VEC_EACH (id, tallies) {
        const struct tally *tally = tally_at(profile, *id);
        const struct profile_wait *wait = wait_of_tally(profile, *id);
        uint64_t weight = drawn ? 1 : weight_of_tally(explainer, *id);
        weigh(&threads, tally->thread, *id, weight);
        times_add_amount(&times, TIME_RUNNING, tally_traits(profile, tally),
                         &(struct amount){.weight_ns = weight});
        if (runs)
            continue;
        if (wait->peer || *wait->object)
            weigh(&objects, wait->peer ? (uint64_t)wait->peer : (uintptr_t)wait->object, *id, weight);
        weigh(&stacks, tally->node, *id, weight);
        step->waits += drawn ? 0 : explainer->inquiry->selection->shares[*id].amount.new_waits;
    }
    step->wait = *profile_wait(profile, NO_WAIT);
    step->kernel_percent =
        100 * (double)times.traits_ns[TRAIT_IN_KERNEL] / (double)MAX(times.ns[TIME_RUNNING], 1);
    step->fault_percent =
        100 * (double)times.traits_ns[TRAIT_IN_FAULT] / (double)MAX(times.ns[TIME_RUNNING], 1);
    if (!runs) {
        step->object_count = objects.count;
        tally_id usual = heaviest_in(&stacks), named = objects.count ? heaviest_in(&objects) : usual;
        step->wait = *wait_of_tally(profile, named);
        step->peer_is_sampled = explainer_peer(explainer, named);
        step->samples = select_wait(explainer->inquiry->places, tally_at(profile, usual), false);
        teller_tell_wait(&explainer->teller, tally_at(profile, usual)->node, step);
    }
    set_threads(explainer, step, &threads);
}
