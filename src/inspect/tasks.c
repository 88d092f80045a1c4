/* The tasks of an inspection, and their groups. */
#include <xxhash.h>

#include "base/i18n.h"
#include "inspect/subject.h"

struct like_tasks {
    uint64_t hash;
    size_t count;
};

/* A goroutine that runs has the frames of its thread, and waits for what that does. */
static void take_from_thread(const struct inspection *inspection, struct interpreter *native,
                             struct task *task, struct wait *wait)
{
    raw_frames frames = {0};
    bool is_found = false;
    for (size_t at = 0; !is_found && at < inspection->threads.count; at++) {
        const struct inspected_thread *thread = &inspection->threads.items[at];
        frames.count = 0;
        for (size_t i = 0; i < thread->depth; i++)
            if (thread->unwound[i].raw.sp - task->span.start < task->span.size)
                while (frames.count <= i)
                    VEC_PUSH(&frames, thread->unwound[frames.count].raw);
        is_found = scripts_find_task(native, task, frames.items, frames.count);
        *wait = is_found ? thread->wait : *wait;
    }
    VEC_FREE(&frames);
}

static struct wait judge(struct inspection *inspection, const struct subject *subject, struct waits *waits,
                         struct task *task)
{
    struct wait wait = NO_WAITING;
    struct interpreter *native = subject->survey->native;
    if (!native || task->state < TASK_SUSPENDED)
        return wait;
    if (task->state == TASK_RUNNING) {
        take_from_thread(inspection, native, task, &wait);
        return wait;
    }
    struct wait_call call =
        wait_call_of_task(subject->pid, subject->threads->tid, &task->wait, subject->space, subject->live);
    wait = waits_judge(waits, &call, NULL, 0);
    waits_detail(waits, &call, subject->memory, true, &inspection->strings, &wait);
    return wait;
}

static uint64_t hash_of(const struct task *task, const struct wait *wait, bool with_object)
{
    const uint64_t facts[] = {task->state, wait->kind, wait->use, with_object ? wait->object.address : 0,
                              with_object ? (uintptr_t)wait->object.name : 0};
    uint64_t hash = XXH3_64bits(facts, sizeof facts);
    VEC_EACH (frame, &task->frames)
        hash = XXH3_64bits_withSeed(&frame->address, sizeof frame->address, hash);
    return hash;
}

/* The lower, the more it tells of why the program is stuck. */
static int rank_of(const struct task_group *group)
{
    const struct wait *wait = &group->wait;
    if (wait->kind == WAIT_MUTEX || wait->kind == WAIT_RWLOCK || wait->kind == WAIT_FILE_LOCK)
        return 0;
    if (wait->kind == WAIT_NONE || wait_purpose_is_urgent(wait->purpose))
        return 1;
    return wait->purpose < PURPOSE_WORK && group->frames.items[group->telling_frame].own ? 2 : 3;
}

static int most_telling_first(const void *first, const void *second)
{
    const struct task_group *a = first, *b = second;
    return COMPARE(rank_of(a), rank_of(b)) ?: COMPARE(b->count, a->count) ?: COMPARE(a->first, b->first);
}

static void sort_groups(struct inspection *inspection)
{
    AUTO_FREE size_t *places = xcalloc(inspection->task_groups.count + 1, sizeof *places);
    VEC_SORT(&inspection->task_groups, most_telling_first);
    for (size_t i = 0; i < inspection->task_groups.count; i++)
        places[inspection->tasks.items[inspection->task_groups.items[i].first].group] = i;
    VEC_EACH (task, &inspection->tasks)
        task->group = places[task->group];
}

/* Tasks that wait for the same thing are a group. So are those in one place that each wait for their own. */
static void group_tasks(struct inspection *inspection, const struct subject *subject, const struct dict *like)
{
    static const char *const states[] = {[TASK_NEW] = N_("new"),
                                         [TASK_READY] = N_("ready"),
                                         [TASK_SUSPENDED] = N_("suspended"),
                                         [TASK_RUNNING] = N_("running")};
    struct dict hashes = DICT_OF_KEYS(uint64_t);
    for (size_t i = 0; i < inspection->tasks.count; i++) {
        const struct task *task = &subject->survey->tasks.items[i].task;
        struct inspected_task *inspected = &inspection->tasks.items[i];
        bool is_shared = ((struct like_tasks *)dict_at(like, (uint32_t)inspected->group))->count > 1, added;
        inspected->group =
            dict_intern(&hashes, &(uint64_t){hash_of(task, &inspected->wait, is_shared)}, &added);
        if (added)
            VEC_PUSH(&inspection->task_groups,
                     (struct task_group){states[task->state], inspected->wait,
                                         .cut = task->cut || (task->is_outline && subject->survey->native),
                                         .first = i});
        struct task_group *group = &inspection->task_groups.items[inspected->group];
        if (added)
            inspection_add_task_frames(inspection, subject, group, &task->frames);
        if (group->count++ && !is_shared) {
            group->wait.object = NO_WAITING.object;
            group->wait.end = NO_WAITING.end;
        }
    }
    dict_deinit(&hashes);
    sort_groups(inspection);
}

void inspection_add_tasks(struct inspection *inspection, const struct subject *subject, struct waits *waits)
{
    struct survey *survey = subject->survey;
    if (!survey)
        return;
    struct dict like = DICT_OF(struct like_tasks, count);
    VEC_EACH (surveyed, &survey->tasks) {
        struct wait wait = judge(inspection, subject, waits, &surveyed->task);
        uint32_t number = dict_intern(&like, &(uint64_t){hash_of(&surveyed->task, &wait, true)}, NULL);
        ((struct like_tasks *)dict_at(&like, number))->count++;
        VEC_PUSH(&inspection->tasks,
                 (struct inspected_task){strings_intern(&inspection->strings, surveyed->name), wait, number});
    }
    group_tasks(inspection, subject, &like);
    dict_deinit(&like);
    inspection->has_goroutines = survey->native && survey->tasks.count;
    inspection->unread_tasks = survey->unread_tasks.count;
    if (survey->native && survey->native->problem)
        VEC_PUSH(&inspection->runtime_notes, strings_intern(&inspection->strings, survey->native->problem));
}
