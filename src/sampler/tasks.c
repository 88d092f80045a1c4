#include "sampler/tasks.h"

#include <sys/param.h>

#include "sampler/engines/engine.h"
#include "sampler/lanes.h"
#include "sampler/scripting.h"
#include "target/tracee.h"

#define SHORTEST_SPELL_NS (400 * NS_PER_US)
#define LONGEST_SPELL_NS (3 * NS_PER_MS)
#define STOP_PATIENCE_NS (200 * NS_PER_US)
#define LONG_ROUND_NS (500 * NS_PER_MS)
#define SEARCH_REST_NS (10 * NS_PER_MS)
#define LONGEST_SEARCH_REST_NS (50 * NS_PER_MS)
#define LONGEST_FINISH_NS (3 * NS_PER_S)
#define LIVELY_NS (10 * NS_PER_S)

enum {
    TASK_PART = 8,     /* of the time */
    UNASKED_PART = 32, /* the same, once all have been read, if they serve only the findings */
    SEARCH_PART = 200,
    MOST_MODELS = 4096,
};

struct listed_task {
    uint64_t address;
    uint64_t since_ns;   /* its time is spoken for up to here */
    uint64_t stamp;      /* at that reading, or 0 */
    uint64_t stirred_ns; /* when it was last found to have run, or 0 */
    bool stands_in;      /* its stack was not read from itself, so it is to be read again */
    uint32_t lane;
    uint32_t runner; /* where among the threads it ran last */
};

/* The latest stack of a kind, which stands in where a goroutine has moved too fast to be read. */
struct model {
    const char *function;
    uint64_t likeness;
    raw_frames frames;
    struct task_wait wait;
};

struct task_watch {
    struct interpreter *native; /* or NULL, for the tasks of the process's interpreter */
    struct lanes lanes;
    struct dict listed, models;
    uint32_t next;        /* of the listed tasks, in this round */
    VEC(uint32_t) lively; /* their numbers, where a round takes more than one visit */
    size_t next_lively;
    uint64_t listed_ns; /* when the round began */
    bool has_read_all;
    likely_blocks for_list, for_new;
    struct task task;
};

/* NULL if there is none that can be read. Any stop may find that the process has become another program. */
static bool has_script_tasks(const struct watched_process *process)
{
    return process->interpreter && process->interpreter->kind->list_tasks;
}

static struct interpreter *runtime_of(const struct watched_process *process)
{
    struct interpreter *runtime = process->tasks->native ?: process->interpreter;
    return runtime && !runtime->problem && process->threads.count ? runtime : NULL;
}

static struct interpreter *open_runtime(struct sampler *sampler, const struct watched_process *process,
                                        likely_blocks *likely)
{
    return process->tasks->native ?: scripting_open(sampler, process, process->threads.items[0]->tid, likely);
}

static bool is_lively(const struct sampler *sampler, const struct listed_task *task)
{
    return task->stirred_ns && sampler->pace.done.ns - task->stirred_ns < LIVELY_NS;
}

static void list_new(struct task_watch *watch, uint64_t address)
{
    *(struct listed_task *)dict_put(&watch->listed, &address, NULL) =
        (struct listed_task){address, watch->listed_ns, .lane = NO_LANE};
}

/* The new ones come first, since they are the likeliest to end before a long round has got to them. Otherwise
 * the order is random, so that a part of a round is a fair sample. */
static void relist(struct sampler *sampler, struct task_watch *watch, task_list *tasks)
{
    struct dict before = watch->listed;
    watch->listed = DICT_OF(struct listed_task, since_ns);
    for (size_t i = tasks->count; i > 1; i--) {
        uint64_t *drawn = &tasks->items[random_below(&sampler->random, i)], last = tasks->items[i - 1];
        tasks->items[i - 1] = *drawn;
        *drawn = last;
    }
    VEC_EACH (task, tasks)
        if (!dict_get(&before, task))
            list_new(watch, *task);
    VEC_EACH (task, tasks) {
        struct listed_task *known = dict_get(&before, task);
        if (known && !dict_get(&watch->listed, task)) {
            *(struct listed_task *)dict_put(&watch->listed, task, NULL) = *known;
            known->lane = NO_LANE;
        }
    }
    for (uint32_t i = 0; i < before.count; i++)
        lanes_leave(&watch->lanes, &((struct listed_task *)dict_at(&before, i))->lane);
    dict_deinit(&before);
}

static void begin_round(struct sampler *sampler, struct watched_process *process)
{
    struct task_watch *watch = process->tasks;
    task_list tasks = {0};
    bool is_whole = scripts_list_tasks(open_runtime(sampler, process, &watch->for_list), sampler->cache,
                                       process->space, &tasks);
    for (uint32_t i = 0; !is_whole && i < watch->listed.count; i++)
        if (((struct listed_task *)dict_at(&watch->listed, i))->lane != NO_LANE)
            VEC_PUSH(&tasks, ((struct listed_task *)dict_at(&watch->listed, i))->address);
    /* A native runtime's list only grows, and putting a long one in order again would cost many ticks. */
    for (size_t i = 0; watch->native && watch->listed.count && i < tasks.count; i++)
        if (!dict_get(&watch->listed, &tasks.items[i]))
            list_new(watch, tasks.items[i]);
    if (!watch->native || !watch->listed.count)
        relist(sampler, watch, &tasks);
    VEC_FREE(&tasks);
    watch->lively.count = 0;
    for (uint32_t i = 0; i < watch->listed.count; i++)
        if (is_lively(sampler, dict_at(&watch->listed, i)))
            VEC_PUSH(&watch->lively, i);
    watch->next = 0;
    watch->listed_ns = sampler->pace.done.ns;
}

/* The thread whose latest sample was in the task, or NULL. The task then gets that part of its stack. */
static struct watched_thread *find_runner(const struct watched_process *process, struct listed_task *listed,
                                          struct task *task)
{
    /* A script's threads are read at each tick, and so know better than the task what it did then. */
    for (size_t i = 0; i < process->threads.count && (task->state == TASK_RUNNING || !process->tasks->native);
         i++) {
        size_t at = (listed->runner + i) % process->threads.count;
        struct watched_thread *thread = process->threads.items[at];
        const raw_frames *frames = &thread->books.frames;
        if ((!thread->is_cold || task->state == TASK_RUNNING) &&
            scripts_find_task(runtime_of(process), task, frames->items, frames->count)) {
            listed->runner = (uint32_t)at;
            task->cut = false;
            return thread;
        }
    }
    return NULL;
}

static void forget_models(struct task_watch *watch)
{
    for (uint32_t i = 0; i < watch->models.count; i++)
        VEC_FREE(&((struct model *)dict_at(&watch->models, i))->frames);
    dict_deinit(&watch->models);
}

static struct model *keep_model(struct task_watch *watch, struct model key, const struct raw_frame *frames,
                                size_t depth)
{
    if (watch->models.count == MOST_MODELS)
        forget_models(watch);
    struct model *model = dict_put(&watch->models, &key, NULL);
    model->frames.count = 0;
    VEC_APPEND(&model->frames, frames, depth);
    return model;
}

/* A goroutine that runs for a moment is seldom met both by its thread's sample and by its own. */
static void keep_running_stacks(const struct watched_process *process)
{
    struct interpreter *native = process->tasks->native;
    VEC_EACH (thread, &process->threads) {
        const raw_frames *frames = &(*thread)->books.frames;
        if ((*thread)->is_cold || (*thread)->place == PLACE_ASLEEP || (*thread)->books.cut ||
            frames->count < 2)
            continue;
        const char *function = native->kind->name_root(native, &frames->items[frames->count - 2]);
        if (function)
            keep_model(process->tasks, (struct model){.function = function}, frames->items,
                       frames->count - 1);
    }
}

/* Its state is known in any case. Dropping the sample would favour the long waits. */
static void fill_outline(struct task_watch *watch, struct task *task)
{
    const struct model key = {task->function, .likeness = task->likeness};
    if (!task->is_outline) {
        if (!task->cut)
            keep_model(watch, key, task->frames.items, task->frames.count - task->has_creator)->wait =
                task->wait;
        return;
    }
    const struct model *model = dict_get(&watch->models, &key);
    if (!model) {
        task_take_frames(task, (struct raw_frame[]){{.address = BLIND_UNSAMPLED}, task->frames.items[0]}, 2);
        return;
    }
    task_take_frames(task, model->frames.items, model->frames.count);
    if (task->state == TASK_SUSPENDED)
        task->wait = (struct task_wait){model->wait.call,    0, model->wait.kind, model->wait.use,
                                        model->wait.purpose, -1};
}

static void sample_task(struct sampler *sampler, struct watched_process *process, uint32_t number)
{
    struct task_watch *watch = process->tasks;
    struct listed_task *listed = dict_at(&watch->listed, number);
    struct task *task = &watch->task;
    uint64_t now_ns = sampler->pace.done.ns;
    if (listed->since_ns == now_ns)
        return;
    struct interpreter *runtime = open_runtime(
        sampler, process,
        listed->lane == NO_LANE ? &watch->for_new : &watch->lanes.all.items[listed->lane].likely);
    task_reset(task);
    runtime->kind->read_task(runtime, sampler->cache, listed->address, listed->stands_in ? 0 : listed->stamp,
                             task);
    if (task->state <= TASK_ABSENT)
        lanes_leave(&watch->lanes, &listed->lane);
    if (task->state == TASK_UNKNOWN) {
        listed->stamp = 0;
        return;
    }
    bool has_run = listed->stamp && task->stamp != listed->stamp;
    listed->stands_in = task->is_outline;
    if (task->state > TASK_UNCHANGED) {
        struct watched_thread *runner = find_runner(process, listed, task);
        /* A script's task that has begun to run since its thread's sample keeps its time for later. */
        if (task->is_outline && !watch->native)
            return;
        if (!runner && watch->native)
            fill_outline(watch, task);
        lanes_show(&watch->lanes, &listed->lane, task, runner);
    }
    if (has_run || task->state == TASK_RUNNING || task->state == TASK_READY) {
        if (!is_lively(sampler, listed))
            VEC_PUSH(&watch->lively, number);
        listed->stirred_ns = now_ns;
    }
    lanes_credit(&watch->lanes, listed->lane, listed->since_ns, now_ns, has_run);
    listed->since_ns = now_ns;
    listed->stamp = task->stamp;
}

/* Goes on with the round. Returns whether that is over. */
static bool sample_until(struct sampler *sampler, struct watched_process *process, uint64_t until_ns)
{
    struct task_watch *watch = process->tasks;
    while (watch->next < watch->listed.count && runtime_of(process)) {
        sample_task(sampler, process, watch->next++);
        if (sampler->traced_count)
            stops_collect(sampler);
        if (clock_now_ns() >= until_ns)
            break;
    }
    return watch->next == watch->listed.count;
}

static void visit_process(struct sampler *sampler, struct watched_process *process)
{
    struct task_watch *watch = process->tasks;
    /* Nobody is left standing in a stop meanwhile. */
    for (uint64_t until_ns = clock_now_ns() + STOP_PATIENCE_NS;
         sampler->traced_count && clock_now_ns() < until_ns; stops_collect(sampler))
        tracee_await(until_ns);
    if (!runtime_of(process))
        return;
    uint64_t began_ns = clock_now_ns(), held_ns = memory_held_ns();
    bool is_urgent = !watch->has_read_all || atomic_load(&sampler->wants_tasks);
    uint64_t part = (is_urgent ? TASK_PART : UNASKED_PART) * sampler->task_processes;
    uint64_t spell_ns = LONGEST_SPELL_NS;
    if (watch->native) {
        /* Short visits are frequent ones, which the lively need. */
        spell_ns = MIN(MAX(sampler->pace.slot_ns / part, SHORTEST_SPELL_NS), LONGEST_SPELL_NS);
        space_touch(process->space, process->threads.items[0]->tid, sampler->tick_ns);
        keep_running_stacks(process);
    }
    if (watch->next == watch->listed.count)
        begin_round(sampler, process);
    else
        for (size_t i = 0; i < watch->lively.count && clock_now_ns() < began_ns + spell_ns / 2; i++)
            sample_task(sampler, process, watch->lively.items[watch->next_lively++ % watch->lively.count]);
    watch->has_read_all |= sample_until(sampler, process, began_ns + spell_ns) && watch->listed.count;
    uint64_t spent_ns = clock_now_ns() - began_ns - (memory_held_ns() - held_ns);
    if (sampler->pace.done.ns - watch->listed_ns > LONG_ROUND_NS)
        sampler->progress.task_crowd = (uint32_t)watch->lanes.all.count;
    sampler->visiting_ns += spent_ns;
    process->tasks_rest_ns = began_ns + spent_ns * part;
}

/* Gives the process a watch if it has a runtime with tasks that are wanted. */
static void find_runtime(struct sampler *sampler, struct watched_process *process, uint64_t since_ns)
{
    uint64_t began_ns = clock_now_ns();
    struct interpreter *native = NULL;
    for (size_t i = 0; !native && i < process->threads.count; i++) {
        const raw_frames *frames = &process->threads.items[i]->books.frames;
        const struct module *root = frames->count ? frames->items[frames->count - 1].module : NULL;
        /* A script's tasks matter more than the goroutines of a library that it has loaded. */
        if (root && (root->is_executable || !has_script_tasks(process)))
            native = scripts_find_native(&sampler->scripts, process->space, space_memory(process->space),
                                         process->pid, root);
    }
    if (native && native->problem)
        sampler->progress.script_problem = native->problem;
    if (!native && !(has_script_tasks(process) && atomic_load(&sampler->wants_tasks))) {
        uint64_t rest_ns = MAX((clock_now_ns() - began_ns) * SEARCH_PART, SEARCH_REST_NS);
        /* Soon after a start, the runtime is likely to be on its way. */
        process->tasks_rest_ns =
            began_ns + MIN(MIN(rest_ns, LONGEST_SEARCH_REST_NS), sampler->pace.done.ns / 8);
        return;
    }
    const struct task_watch fresh = {
        native, lanes_make(sampler, process, native ? THREAD_GOROUTINE : THREAD_TASK),
        DICT_OF(struct listed_task, since_ns), DICT_OF(struct model, frames), .listed_ns = since_ns};
    process->tasks = xmemdup(&fresh, sizeof fresh, sizeof fresh);
}

static void report_progress(struct sampler *sampler)
{
    bool has_some = false, lacks_some = false;
    sampler->task_processes = 0;
    VEC_EACH (process, &sampler->processes) {
        const struct task_watch *watch = (*process)->tasks;
        sampler->task_processes += watch != NULL;
        if (watch && watch->native && runtime_of(*process))
            *(watch->has_read_all ? &has_some : &lacks_some) = true;
    }
    sampler->progress.has_all_goroutines |= has_some && !lacks_some;
}

void tasks_visit(struct sampler *sampler, uint64_t since_ns)
{
    VEC_EACH (each, &sampler->processes) {
        struct watched_process *process = *each;
        if (sampler->tick_ns < process->tasks_rest_ns)
            continue;
        const struct interpreter *native = process->tasks ? process->tasks->native : NULL;
        if (process->tasks &&
            (native ? !interpreter_is_in_place(native, process->space) : !has_script_tasks(process))) {
            task_watch_destroy(process->tasks);
            process->tasks = NULL;
        }
        if (!process->tasks) {
            find_runtime(sampler, process, since_ns);
            sampler->task_processes += process->tasks != NULL;
        }
        if (process->tasks)
            visit_process(sampler, process);
    }
    report_progress(sampler);
}

void tasks_finish(struct sampler *sampler)
{
    uint64_t until_ns = clock_now_ns() + LONGEST_FINISH_NS;
    VEC_EACH (process, &sampler->processes) {
        struct task_watch *watch = (*process)->tasks;
        if (!watch || !watch->native || !runtime_of(*process))
            continue;
        space_touch((*process)->space, (*process)->threads.items[0]->tid, clock_now_ns());
        begin_round(sampler, *process);
        watch->has_read_all |= sample_until(sampler, *process, until_ns) && watch->listed.count;
    }
    report_progress(sampler);
}

void task_watch_destroy(struct task_watch *watch)
{
    if (!watch)
        return;
    interpreter_destroy(watch->native);
    lanes_deinit(&watch->lanes);
    dict_deinit(&watch->listed);
    forget_models(watch);
    VEC_FREE(&watch->lively);
    VEC_FREE(&watch->for_list);
    VEC_FREE(&watch->for_new);
    VEC_FREE(&watch->task.frames);
    free(watch);
}
