/* What the files that make findings share. Private to this folder.
 *
 * The threads' time is sorted into symptoms. Each that is a wait is followed to what the thread at its far
 * end did at the same moments, and so on. Symptoms that lead to the same cause make one finding. */
#pragma once

#include "query/telling.h"
#include "query/timelines.h"

/* What a tally's time is to a finding. */
enum bearing_on_work {
    TIME_ASIDE, /* out of the question, or a wait for a thread that speaks for itself */
    TIME_PARKED,
    TIME_UNCLEAR, /* a wait that may be for work as well as for anything else */
    TIME_AT_WORK,
};

struct thread_sums {
    uint64_t watched_ns, parked_ns, work_ns, running_ns;
    bool is_target; /* and not sampled only for the sake of one */
};

struct explainer {
    struct inquiry *inquiry;
    const struct profile *profile;
    struct teller teller;
    struct timelines timelines;
    uint8_t *bearings;           /* for each tally */
    struct thread_sums *threads; /* for each thread */
    uint64_t work_ns, all_ns;    /* of the targets' threads */
    struct dict processes;       /* the threads of each */
    struct dict readers;         /* of each channel, in each process */
};

/* Samples with equal keys are one symptom, or one step. */
struct activity_key {
    uint8_t state, kind, use : 4, work : 4;
    uint8_t parking; /* the purpose of a wait that is parked, else 0 */
    uint32_t site;   /* the line of a wait, or the function that runs */
    const char *lock;
};

/* Equally heavy. */
typedef VEC(struct moment) moment_list;

struct symptom {
    struct activity_key key;

    uint64_t weight_ns;
    bool is_unclear;
    number_list tallies;
    moment_list moments; /* drawn from its waits */
    struct finding finding;
    struct activity_key cause;
};

struct process_threads {
    const char *host;
    int64_t pid;
    number_list threads; /* that have samples */
    bool is_target;
};

static inline const struct profile_wait *wait_of_tally(const struct profile *profile, tally_id id)
{
    const struct tally *tally = tally_at(profile, id);
    return profile_wait(profile, tally_is_runnable(tally) ? NO_WAIT : tally->wait);
}

static inline uint64_t weight_of_tally(const struct explainer *explainer, tally_id id)
{
    return explainer->inquiry->selection->shares[id].amount.weight_ns;
}

/* work.c */

/* Fills all but the first two members. */
void explainer_sort_time(struct explainer *explainer);
void explainer_deinit(struct explainer *explainer);

/* The sampled process at the far end of a tally's wait, or NULL. */
const struct process_threads *explainer_peer(const struct explainer *explainer, tally_id id);

/* The thread of that process that was seen at the other end of the same channel, or NO_THREAD. */
thread_id explainer_reader(const struct explainer *explainer, tally_id id);

/* steps.c */

/* That of a sample that runs lacks its site. */
struct activity_key activity_key_of(struct explainer *explainer, tally_id id);

void step_set_thread(struct explainer *explainer, struct finding_step *step, thread_id id);

/* Fills in the threads, the wait and its frames, from some tallies. They count by their weights, unless they
 * are `drawn`; if they are not, the step gets its percent too. */
void step_describe(struct explainer *explainer, struct finding_step *step, const number_list *tallies,
                   bool drawn);

/* chain.c: adds the steps that follow the symptom's first, and sets its cause. */
void symptom_follow(struct explainer *explainer, struct symptom *symptom);

/* events.c: each appends what it finds. A deadlock also takes the time of the threads that it holds up. */
typedef VEC(struct finding) finding_list;
void find_deadlocks(struct explainer *explainer, finding_list *findings);
void find_stalls(struct explainer *explainer, finding_list *findings);

/* growth.c: false if no process grows steadily. */
bool find_growth(struct explainer *explainer, struct finding *finding);
