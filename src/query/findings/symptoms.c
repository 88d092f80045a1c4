/* Sorts the threads' time into symptoms, and makes findings of the heaviest. */
#include "query/findings/explainer.h"

enum {
    MOST_SYMPTOMS = 16,
    MOST_RUNNING = 3,
    RUNNING_DRAWS = 1024,
    WAITING_DRAWS = 512,
    QUIET_PART = 100, /* of one thread's time: with less work than this, a program has none */
    LEAST_SAMPLES = 8,
    LEAST_NAPS = 3,
    SLIGHT_PART = 200,
};

static const double least_percent = 5, least_alarming_percent = 10, least_rest_percent = 25,
                    nearly_all_percent = 90;

typedef VEC(struct symptom) symptom_list;

static void symptom_deinit(struct symptom *symptom)
{
    VEC_FREE(&symptom->tallies);
    VEC_FREE(&symptom->moments);
}

static void add_tally(const struct explainer *explainer, struct symptom *symptom, tally_id id)
{
    VEC_PUSH(&symptom->tallies, id);
    symptom->weight_ns += weight_of_tally(explainer, id);
}

/* Takes the samples of the function that runs most off `rest`, a few times over. */
static void split_running(struct explainer *explainer, struct symptom *rest, symptom_list *symptoms)
{
    number_list draws = {0};
    size_t first = symptoms->count;
    uint64_t stride_ns = rest->weight_ns / RUNNING_DRAWS + 1, passed_ns = stride_ns / 2;
    VEC_EACH (id, &rest->tallies)
        for (passed_ns += weight_of_tally(explainer, *id); passed_ns >= stride_ns; passed_ns -= stride_ns)
            VEC_PUSH(&draws, *id);
    for (unsigned round = 0; round < MOST_RUNNING && draws.count; round++) {
        struct symptom part = {.key = rest->key};
        struct finding_step *step = part.finding.steps;
        part.key.site = teller_tell_running(&explainer->teller, &draws, step);
        AUTO_FREE bool *has = selector_match(explainer->inquiry->places, &step->samples);
        size_t kept = 0;
        VEC_EACH (id, &rest->tallies)
            if (has[*id])
                add_tally(explainer, &part, *id);
            else
                rest->tallies.items[kept++] = *id;
        rest->tallies.count = kept;
        /* A function that is around an earlier one would seem to have less time than it has. */
        for (size_t i = first; i < symptoms->count; i++)
            VEC_EACH (id, &symptoms->items[i].tallies)
                step->is_rest |= has[*id];
        if (part.tallies.count)
            VEC_PUSH(symptoms, part);
    }
    VEC_FREE(&draws);
}

struct like_tallies {
    struct activity_key key;
    uint64_t weight_ns;
    number_list tallies;
};

static int heaviest_group_first(const void *a, const void *b)
{
    return COMPARE(((const struct like_tallies *)b)->weight_ns, ((const struct like_tallies *)a)->weight_ns);
}

static void collect(struct explainer *explainer, enum bearing_on_work bearing, symptom_list *symptoms)
{
    AUTO(dict_deinit) struct dict groups = DICT_OF(struct like_tallies, weight_ns);
    for (tally_id id = 0; id < explainer->profile->tallies.count; id++) {
        if (explainer->bearings[id] != bearing)
            continue;
        struct activity_key key = activity_key_of(explainer, id);
        struct like_tallies *group = dict_put(&groups, &key, NULL);
        VEC_PUSH(&group->tallies, id);
        group->weight_ns += weight_of_tally(explainer, id);
    }
    if (groups.count)
        qsort(groups.records, groups.count, groups.record_size, heaviest_group_first);
    for (uint32_t i = 0; i < groups.count; i++) {
        const struct like_tallies *group = dict_at(&groups, i);
        struct symptom symptom = {group->key, group->weight_ns, bearing == TIME_UNCLEAR,
                                  .tallies = group->tallies};
        if (group->key.state == STATE_RUNNING)
            split_running(explainer, &symptom, symptoms);
        if (group->key.state == STATE_RUNNING || i >= MOST_SYMPTOMS)
            symptom_deinit(&symptom);
        else
            VEC_PUSH(symptoms, symptom);
    }
}

static int heaviest_first(const void *a, const void *b)
{
    return COMPARE(((const struct symptom *)b)->weight_ns, ((const struct symptom *)a)->weight_ns);
}

static void keep_heaviest(symptom_list *symptoms, uint64_t whole_ns)
{
    VEC_SORT(symptoms, heaviest_first);
    while (symptoms->count > MOST_SYMPTOMS ||
           (symptoms->count > MOST_FINDINGS &&
            symptoms->items[symptoms->count - 1].weight_ns < whole_ns / SLIGHT_PART))
        symptom_deinit(&symptoms->items[--symptoms->count]);
}

/* Evenly by weight, from those waits that have a far end to follow. */
static void draw_moments(const struct explainer *explainer, symptom_list *symptoms)
{
    const struct profile *profile = explainer->profile;
    AUTO_FREE uint8_t *symptom_of = xcalloc(profile->tallies.count + 1, sizeof *symptom_of);
    uint64_t next_ns[MOST_SYMPTOMS] = {0};
    for (size_t i = 0; i < symptoms->count; i++) {
        const struct symptom *symptom = &symptoms->items[i];
        bool leads_on = false;
        VEC_EACH (id, &symptom->tallies)
            leads_on =
                leads_on || wait_of_tally(profile, *id)->owner != NO_THREAD || explainer_peer(explainer, *id);
        for (size_t at = 0; leads_on && symptom->key.parking != PURPOSE_WORK && at < symptom->tallies.count;
             at++)
            symptom_of[symptom->tallies.items[at]] = (uint8_t)(i + 1);
        next_ns[i] = symptom->weight_ns / WAITING_DRAWS / 2;
    }
    for (uint32_t i = 0; i < profile->log.count; i++) {
        struct entry entry = profile->log.items[i];
        if (!symptom_of[entry.tally] || !range_clip(&explainer->inquiry->selection->range, &entry))
            continue;
        struct symptom *symptom = &symptoms->items[symptom_of[entry.tally] - 1];
        uint64_t *next = &next_ns[symptom_of[entry.tally] - 1];
        for (; *next < entry.weight_ns && symptom->moments.count < (size_t)2 * WAITING_DRAWS;
             *next += symptom->weight_ns / WAITING_DRAWS + 1)
            VEC_PUSH(&symptom->moments, (struct moment){entry.time_ns + *next, entry.tally, i});
        *next -= MIN(*next, entry.weight_ns);
    }
}

static enum finding_kind kind_of(const struct symptom *symptom)
{
    if (symptom->key.state == STATE_RUNNING)
        return FINDING_CPU;
    if (symptom->key.state == STATE_QUEUED || symptom->key.kind == WAIT_FROZEN)
        return FINDING_STARVED;
    if (symptom->key.parking == PURPOSE_WORK)
        return FINDING_IDLE;
    return symptom->key.kind == WAIT_MUTEX || symptom->key.kind == WAIT_RWLOCK ? FINDING_LOCK : FINDING_WAIT;
}

static bool leads_elsewhere(const struct finding_step *step)
{
    return step->wait.peer && step->wait.peer != step->process.pid;
}

static void describe(struct explainer *explainer, struct symptom *symptom)
{
    struct finding *finding = &symptom->finding;
    struct finding_step *step = finding->steps;
    step_describe(explainer, step, &symptom->tallies, false);
    step->is_unclear =
        (symptom->is_unclear && !leads_elsewhere(step)) || step->wait.purpose == PURPOSE_WORK_OR_REPLY;
    if (symptom->is_unclear &&
        step->wait.peer == step->process.pid) /* such as a pipe that a signal handler writes to */
        symptom->moments.count = 0;
    finding->kind = kind_of(symptom);
    finding->step_count = 1;
    finding->clock = "";
    symptom_follow(explainer, symptom);
    const struct finding_step *last = &finding->steps[finding->step_count - 1];
    for (thread_id id = 0; last->state == STATE_QUEUED && id < explainer->profile->threads.count; id++)
        if (last->process_count > 1 || thread_at(explainer->profile, id)->pid == last->process.pid)
            finding->processors_used += (double)explainer->threads[id].running_ns /
                                        (double)MAX(explainer->inquiry->selection->watched_ns, 1);
}

/* The heavier symptom tells the story, unless it is only the cause itself. */
static void merge_causes(symptom_list *symptoms)
{
    enum {
        TELLING_PART = 4
    };
    VEC_EACH (later, symptoms)
        for (struct symptom *first = symptoms->items; first < later && later->weight_ns; first++) {
            if (!first->weight_ns || memcmp(&first->cause, &later->cause, sizeof first->cause) != 0)
                continue;
            if (first->finding.step_count == 1 && later->weight_ns * TELLING_PART >= first->weight_ns &&
                later->finding.step_count > 1)
                first->finding = later->finding;
            first->weight_ns += later->weight_ns;
            first->is_unclear &= later->is_unclear;
            later->weight_ns = 0;
        }
}

static uint64_t count_samples(const struct explainer *explainer, const struct symptom *symptom)
{
    uint64_t count = 0;
    VEC_EACH (id, &symptom->tallies)
        count += explainer->inquiry->selection->shares[*id].amount.count;
    return count;
}

/* A reader whose writer has nothing to do has nothing to do either. */
static bool is_notable(const struct explainer *explainer, const struct symptom *symptom, bool is_first)
{
    const struct finding *finding = &symptom->finding;
    bool alarms = finding->kind == FINDING_LOCK || finding->kind == FINDING_STARVED;
    if (finding->steps[0].is_rest && finding->percent < least_rest_percent)
        return false;
    if (finding->steps[0].wait.kind == WAIT_PIPE && finding->steps[0].wait.use != USE_WRITE &&
        symptom->cause.parking && !is_first)
        return false;
    /* A wait that only leads back to the waiter, as make's for a free job slot, says nothing beside other
     * work. */
    if (finding->step_count > 1 && symptom->cause.kind == WAIT_CHILD &&
        finding->steps[finding->step_count - 1].wait.peer == finding->steps[0].process.pid &&
        finding->percent < nearly_all_percent)
        return false;
    /* Goroutines are so many that the waits of some would drown out all that runs. */
    if (finding->kind == FINDING_CPU && finding->steps[0].kind == THREAD_GOROUTINE &&
        2 * symptom->weight_ns >= explainer->inquiry->selection->watched_ns)
        return true;
    /* In a crowd each may have been read only once, but a queue is evidence in itself. */
    if (finding->kind == FINDING_LOCK && finding->steps[0].kind == THREAD_GOROUTINE &&
        finding->steps[0].thread_count > 1)
        return finding->percent >= least_alarming_percent;
    return (is_first && !alarms) ||
           (finding->percent >= (alarms ? least_alarming_percent : least_percent) &&
            (finding->percent >= nearly_all_percent || count_samples(explainer, symptom) >= LEAST_SAMPLES));
}

static void add_symptoms(struct explainer *explainer, enum bearing_on_work bearing, uint64_t whole_ns,
                         finding_list *findings)
{
    symptom_list symptoms = {0};
    collect(explainer, bearing, &symptoms);
    keep_heaviest(&symptoms, whole_ns);
    draw_moments(explainer, &symptoms);
    VEC_EACH (symptom, &symptoms)
        describe(explainer, symptom);
    merge_causes(&symptoms);
    VEC_SORT(&symptoms, heaviest_first);
    VEC_EACH (symptom, &symptoms) {
        symptom->finding.percent = 100 * (double)symptom->weight_ns / (double)MAX(whole_ns, 1);
        if (symptom->weight_ns &&
            (bearing != TIME_AT_WORK || is_notable(explainer, symptom, !findings->count)))
            VEC_PUSH(findings, symptom->finding);
        symptom_deinit(symptom);
    }
    VEC_FREE(&symptoms);
}

/* It is usual to have more goroutines ready than processors, and the cause is what runs meanwhile. */
static bool is_usual_queue(const struct finding *finding)
{
    const struct finding_step *step = finding->steps;
    return step->state == STATE_QUEUED && step->kind == THREAD_GOROUTINE && !step->process.throttled_ns;
}

static int weightiest_first(const void *first, const void *second)
{
    const struct finding *a = first, *b = second;
    return COMPARE(b->kind == FINDING_DEADLOCK, a->kind == FINDING_DEADLOCK) ?: COMPARE(is_usual_queue(a), is_usual_queue(b)) ?: COMPARE(b->percent, a->percent) ?: COMPARE(b->kind, a->kind);
}

static bool has_main_thread(const struct finding *finding)
{
    const struct finding_step *step = finding->steps;
    for (uint32_t i = 0; i < step->thread_count; i++)
        if (step->kind == THREAD_GOROUTINE ? strcmp(step->thread_name, "main.main") == 0
                                           : step->tids[i] == step->process.pid)
            return true;
    return false;
}

/* Such a wait is no cause: it lasts as long as others have work, or for ever. */
static bool is_aside(const struct profile_wait *wait)
{
    return wait->kind == WAIT_SIGNAL || wait->kind == WAIT_JOIN || wait->kind == WAIT_GROUP ||
           (wait->kind == WAIT_CHANNEL && wait->use == USE_NONE);
}

/* Where nothing runs: the lower, the likelier that it is what the user is after. Every runtime has helper
 * threads that sleep on a semaphore or a pipe. */
static int rank_in_quiet(const struct finding *finding)
{
    const struct profile_wait *wait = &finding->steps[0].wait;
    if (finding->kind == FINDING_DEADLOCK || finding->kind == FINDING_IDLE)
        return finding->kind == FINDING_IDLE ? 3 : 0;
    if (leads_elsewhere(finding->steps) || wait->purpose == PURPOSE_WORK_OR_REPLY)
        return 1;
    if (is_aside(wait))
        return 5;
    bool is_usual = wait_kind_is_passive(wait->kind) || wait->kind == WAIT_SLEEP || wait->kind == WAIT_FILE;
    bool is_helper = (wait->kind == WAIT_SEMAPHORE || wait->kind == WAIT_PIPE) && !has_main_thread(finding);
    return is_usual || is_helper ? 4 : 2;
}

static int likeliest_first(const void *first, const void *second)
{
    return COMPARE(rank_in_quiet(first), rank_in_quiet(second)) ?: COMPARE(has_main_thread(second), has_main_thread(first)) ?: weightiest_first(first, second);
}

/* The first finding of idle threads stands for them all, and says how many others there are. */
static void join_idle(finding_list *findings)
{
    struct finding *idle = NULL;
    size_t kept = 0;
    VEC_EACH (finding, findings) {
        if (idle && finding->kind == FINDING_IDLE) {
            idle->percent += finding->percent;
        } else if (!idle || !is_aside(&finding->steps[0].wait)) {
            findings->items[kept++] = *finding;
            idle = finding->kind == FINDING_IDLE ? &findings->items[kept - 1] : idle;
        }
    }
    findings->count = kept;
    VEC_EACH (finding, findings)
        if (idle && finding != idle)
            idle->count += finding->steps[0].thread_count;
}

static void explain_quiet(struct explainer *explainer, finding_list *findings)
{
    add_symptoms(explainer, TIME_PARKED, explainer->all_ns, findings);
    add_symptoms(explainer, TIME_UNCLEAR, explainer->all_ns, findings);
    if (!findings->count)
        add_symptoms(explainer, TIME_AT_WORK, explainer->work_ns, findings);
    VEC_SORT(findings, likeliest_first);
    join_idle(findings);
}

/* A program that does nothing but sleep and try again. */
static void notice_loop(const struct explainer *explainer, struct finding *finding)
{
    const struct finding_step *step = finding->steps;
    bool serves = false;
    for (thread_id id = 0; id < explainer->profile->threads.count; id++)
        serves |= explainer->threads[id].is_target && explainer->threads[id].parked_ns;
    if (!serves && finding->kind == FINDING_WAIT && step->wait.kind == WAIT_SLEEP &&
        step->percent >= nearly_all_percent && step->waits >= (uint64_t)LEAST_NAPS * step->thread_count)
        finding->kind = FINDING_LOOP;
}

/* It explains no time. So it comes second, unless the first is harmless or the limit is near. */
static void add_growth(struct explainer *explainer, finding_list *findings)
{
    static const double near_seconds = 3600;
    struct finding growth;
    if (!find_growth(explainer, &growth))
        return;
    const struct profile_process *process = &growth.steps[0].process;
    bool is_near = process->memory_limit_bytes &&
                   (double)process->room_bytes < near_seconds * growth.growth.limited_bytes_per_second;
    enum finding_kind first = findings->count ? findings->items[0].kind : FINDING_IDLE;
    size_t place = first == FINDING_DEADLOCK || (first != FINDING_IDLE && first != FINDING_LOOP && !is_near);
    VEC_RESIZE(findings, findings->count + 1);
    memmove(findings->items + place + 1, findings->items + place,
            (findings->count - 1 - place) * sizeof growth);
    findings->items[place] = growth;
}

static void add_rows(struct inquiry *inquiry, const struct finding *found)
{
    const struct finding *finding = memcpy(table_allocate(inquiry, 1, sizeof *found), found, sizeof *found);
    for (uint32_t i = 0; i < finding->step_count; i++) {
        const struct finding_step *step = &finding->steps[i];
        struct row row = blank_row;
        row.finding = finding;
        row.depth = i;
        row.selector = step->samples;
        row.percent = finding->percent;
        row.pid = step->process.pid;
        row.name = step->thread_name;
        row.place = step->frame_count ? step->frames[step->headline].place : row.place;
        row.about = step->frames[step->headline].line;
        table_add_row(inquiry, &row);
    }
}

struct error *make_findings(struct inquiry *inquiry)
{
    AUTO(explainer_deinit) struct explainer explainer = {inquiry, .profile = inquiry->profile};
    finding_list findings = {0};
    explainer_sort_time(&explainer);
    bool is_quiet = explainer.work_ns * QUIET_PART < inquiry->selection->watched_ns;
    find_deadlocks(&explainer, &findings);
    if (is_quiet) {
        explain_quiet(&explainer, &findings);
    } else {
        add_symptoms(&explainer, TIME_AT_WORK, explainer.work_ns, &findings);
        VEC_SORT(&findings, weightiest_first);
        findings.count = MIN(findings.count, MOST_FINDINGS);
        find_stalls(&explainer, &findings);
        if (findings.count > MOST_FINDINGS)
            findings.items[MOST_FINDINGS - 1] = findings.items[MOST_FINDINGS];
        findings.count = MIN(findings.count, MOST_FINDINGS);
        VEC_SORT(&findings, weightiest_first);
    }
    if (findings.count)
        notice_loop(&explainer, findings.items);
    add_growth(&explainer, &findings);
    for (size_t i = 0; i < findings.count && i < MOST_FINDINGS; i++)
        add_rows(inquiry, &findings.items[i]);
    VEC_FREE(&findings);
    return NULL;
}
