#include "sampler/tasks.h"

#include <stdio.h>
#include <sys/param.h>

#include "sampler/engines/engine.h"
#include "sampler/ledger.h"
#include "sampler/scripting.h"
#include "target/tracee.h"

#define TASK_SPELL_NS (3 * NS_PER_MS)
#define STOP_PATIENCE_NS (200 * NS_PER_US)
#define LONG_ROUND_NS (500 * NS_PER_MS)

enum {
    TASK_PART = 8, /* of the time */

    MOST_LANES = 1 << 16,
    NO_LANE = MOST_LANES,
};

struct lane {
    uint32_t key, next_free;
    const char *function;
    uint64_t stack_hash;
    likely_blocks likely;
};

struct listed_task {
    uint64_t address;
    uint64_t since_ns; /* its time is spoken for up to here */
    uint32_t lane;
};

struct free_lanes {
    const char *function; /* the modules' copy */
    uint32_t first;
};

struct task_watch {
    VEC(struct lane) lanes;
    struct dict listed, free_lanes;
    uint32_t next;      /* of the listed tasks, in this round */
    uint64_t listed_ns; /* when it began */
    uint64_t rested_ns; /* monotonic */
    likely_blocks for_list, for_new;
    struct script_stack stack;
    raw_frames frames;
};

static void send_task(struct sampler *sampler, const struct lane *lane, struct feed_event event)
{
    event.key = lane->key;
    VEC_PUSH(&sampler->batch->events, event);
}

static struct free_lanes *free_lanes_of(struct task_watch *watch, const char *function)
{
    bool added;
    struct free_lanes *lanes = dict_put(&watch->free_lanes, (const void *)&function, &added);
    lanes->first = added ? NO_LANE : lanes->first;
    return lanes;
}

static void leave_lane(struct task_watch *watch, struct listed_task *task)
{
    if (task->lane == NO_LANE)
        return;
    struct free_lanes *lanes = free_lanes_of(watch, watch->lanes.items[task->lane].function);
    watch->lanes.items[task->lane].next_free = lanes->first;
    lanes->first = task->lane;
    task->lane = NO_LANE;
}

/* NULL if there are too many. */
static struct lane *take_lane(struct sampler *sampler, struct watched_process *process,
                              struct listed_task *task, const char *function)
{
    struct task_watch *watch = process->tasks;
    if (task->lane != NO_LANE && watch->lanes.items[task->lane].function == function)
        return &watch->lanes.items[task->lane];
    leave_lane(watch, task);
    struct free_lanes *lanes = free_lanes_of(watch, function);
    if (lanes->first != NO_LANE) {
        task->lane = lanes->first;
        lanes->first = watch->lanes.items[task->lane].next_free;
    } else if (watch->lanes.count < MOST_LANES) {
        task->lane = (uint32_t)watch->lanes.count;
        VEC_PUSH(&watch->lanes, (struct lane){.key = take_key(sampler), .function = function});
        const struct identity *first = &process->threads.items[0]->identity;
        struct fed_thread fed = {process->pid, (pid_t)watch->lanes.count, ~first->start_ticks,
                                 .executable = xstrdup(first->executable), .is_task = true};
        snprintf(fed.name, sizeof fed.name, "%s", function);
        send_task(sampler, &watch->lanes.items[task->lane],
                  (struct feed_event){.kind = FEED_THREAD, .thread = xmemdup(&fed, sizeof fed, sizeof fed)});
    }
    return task->lane == NO_LANE ? NULL : &watch->lanes.items[task->lane];
}

/* The new ones come first, since they are the likeliest to end before a long round has got to them. Otherwise
 * the order is random, so that a part of a round is a fair sample. */
static void begin_round(struct sampler *sampler, struct watched_process *process, pid_t tid)
{
    struct task_watch *watch = process->tasks;
    struct interpreter *interpreter = scripting_open(sampler, process, tid, &watch->for_list);
    struct dict before = watch->listed;
    task_list tasks = {0};
    bool is_whole = scripts_list_tasks(interpreter, sampler->cache, process->space, &tasks);
    for (uint32_t i = 0; !is_whole && i < before.count; i++)
        if (((struct listed_task *)dict_at(&before, i))->lane != NO_LANE)
            VEC_PUSH(&tasks, ((struct listed_task *)dict_at(&before, i))->address);
    watch->listed = DICT_OF(struct listed_task, since_ns);
    for (size_t i = tasks.count; i > 1; i--) {
        uint64_t *drawn = &tasks.items[random_below(&sampler->random, i)], last = tasks.items[i - 1];
        tasks.items[i - 1] = *drawn;
        *drawn = last;
    }
    VEC_EACH (task, &tasks)
        if (!dict_get(&before, task))
            *(struct listed_task *)dict_put(&watch->listed, task, NULL) =
                (struct listed_task){*task, watch->listed_ns, NO_LANE};
    VEC_EACH (task, &tasks) {
        struct listed_task *known = dict_get(&before, task);
        if (known && !dict_get(&watch->listed, task)) {
            *(struct listed_task *)dict_put(&watch->listed, task, NULL) = *known;
            known->lane = NO_LANE;
        }
    }
    for (uint32_t i = 0; i < before.count; i++)
        leave_lane(watch, dict_at(&before, i));
    dict_deinit(&before);
    VEC_FREE(&tasks);
    watch->next = 0;
    watch->listed_ns = sampler->pace.done.ns;
}

/* How many of the thread's present frames are those of the task with this outermost one; 0 if it runs
 * another. */
static size_t count_task_frames(const struct watched_thread *thread, const struct script_frame *root)
{
    const struct script_stack *script = &thread->script.stack;
    size_t inner = 0;
    while (inner < script->frames.count && script->frames.items[inner].record != root->record)
        inner++;
    for (size_t i = 0, met = 0; inner < script->frames.count && i < thread->books.frames.count; i++) {
        const struct raw_frame *frame = &thread->books.frames.items[i];
        if (frame->role == FRAME_OF_SCRIPT && met++ == inner)
            return module_place(frame->module, frame->address).function ==
                           module_place(frame->module, root->place).function
                       ? i + 1
                       : 0;
    }
    return 0;
}

/* The thread whose sample at this tick was in the task, or NULL. `frames` then become that part of its stack.
 */
static const struct watched_thread *find_runner(const struct watched_process *process, enum task_state found,
                                                raw_frames *frames)
{
    const struct script_stack *stack = &process->tasks->stack;
    VEC_EACH (thread, &process->threads) {
        size_t count = (*thread)->is_cold && found != TASK_RUNNING
                           ? 0
                           : count_task_frames(*thread, &stack->frames.items[stack->frames.count - 1]);
        if (count) {
            frames->count = 0;
            VEC_APPEND(frames, (*thread)->books.frames.items, count);
            return *thread;
        }
    }
    return NULL;
}

static void sample_task(struct sampler *sampler, struct watched_process *process, pid_t tid,
                        struct listed_task *task)
{
    struct task_watch *watch = process->tasks;
    const struct module *scripts = process->interpreter->scripts;
    struct interpreter *interpreter =
        scripting_open(sampler, process, tid,
                       task->lane == NO_LANE ? &watch->for_new : &watch->lanes.items[task->lane].likely);
    enum task_state found =
        scripts_read_task(&sampler->scripts, interpreter, sampler->cache, task->address, &watch->stack);
    raw_frames *frames = &watch->frames;
    if (found == TASK_UNKNOWN) {
        leave_lane(watch, task);
        return;
    }
    frames->count = 0;
    VEC_EACH (frame, &watch->stack.frames)
        VEC_PUSH(frames, (struct raw_frame){scripts, frame->place, .role = FRAME_OF_SCRIPT});
    /* Only its thread's sample tells where a task runs. One that has begun to since then keeps its time for
     * later. */
    const struct watched_thread *runner = find_runner(process, found, frames);
    if (found == TASK_RUNNING && !runner)
        return;
    uint64_t since_ns = task->since_ns;
    task->since_ns = sampler->pace.done.ns;
    struct lane *lane = take_lane(sampler, process, task,
                                  module_place(scripts, frames->items[frames->count - 1].address).function);
    if (!lane)
        return;
    enum thread_state state = found == TASK_NEW ? STATE_QUEUED : STATE_ASLEEP;
    if (runner)
        state = runner->place == PLACE_ASLEEP ? runner->sleep.state : STATE_RUNNING;
    uint64_t hash = ledger_hash_stack(frames->items, frames->count);
    if (hash != lane->stack_hash) {
        send_task(
            sampler, lane,
            (struct feed_event){.kind = FEED_STACK,
                                .stack = {sampler->batch->frames.count, (uint32_t)frames->count, 0, false}});
        VEC_APPEND(&sampler->batch->frames, frames->items, frames->count);
    }
    lane->stack_hash = hash;
    const struct fed_sample sample = {since_ns, task->since_ns - since_ns, .count = 1, .state = state,
                                      .has_wait = !runner && found == TASK_SUSPENDED};
    send_task(sampler, lane, (struct feed_event){.kind = FEED_SAMPLE, .sample = sample});
}

/* Any stop may find that the process has become another program. */
static bool has_tasks(const struct watched_process *process)
{
    return process->interpreter && !process->interpreter->problem && process->threads.count;
}

static void visit_process(struct sampler *sampler, struct watched_process *process)
{
    struct task_watch *watch = process->tasks;
    pid_t tid = process->threads.items[0]->tid;
    /* Nobody is left standing in a stop meanwhile. */
    for (uint64_t until_ns = clock_now_ns() + STOP_PATIENCE_NS;
         sampler->traced_count && clock_now_ns() < until_ns; stops_collect(sampler))
        tracee_await(until_ns);
    uint64_t began_ns = clock_now_ns();
    if (watch->next == watch->listed.count && has_tasks(process))
        begin_round(sampler, process, tid);
    for (size_t done = 0; watch->next < watch->listed.count && has_tasks(process) &&
                          (!done || clock_now_ns() - began_ns < TASK_SPELL_NS);
         done++) {
        sample_task(sampler, process, tid, dict_at(&watch->listed, watch->next++));
        if (sampler->traced_count)
            stops_collect(sampler);
    }
    uint64_t spent_ns = clock_now_ns() - began_ns;
    if (sampler->pace.done.ns - watch->listed_ns > LONG_ROUND_NS)
        sampler->progress.task_crowd = watch->listed.count;
    sampler->visiting_ns += spent_ns;
    watch->rested_ns = began_ns + spent_ns * TASK_PART * sampler->processes.count;
}

void tasks_visit(struct sampler *sampler, uint64_t since_ns)
{
    VEC_EACH (each, &sampler->processes) {
        struct watched_process *process = *each;
        if (!has_tasks(process))
            continue;
        if (!process->tasks) {
            const struct task_watch fresh = {.listed = DICT_OF(struct listed_task, since_ns),
                                             .free_lanes = DICT_OF(struct free_lanes, first),
                                             .listed_ns = since_ns};
            process->tasks = xmemdup(&fresh, sizeof fresh, sizeof fresh);
        }
        if (sampler->tick_ns >= process->tasks->rested_ns)
            visit_process(sampler, process);
    }
}

void task_watch_destroy(struct task_watch *watch)
{
    if (!watch)
        return;
    VEC_EACH (lane, &watch->lanes)
        VEC_FREE(&lane->likely);
    VEC_FREE(&watch->lanes);
    dict_deinit(&watch->listed);
    dict_deinit(&watch->free_lanes);
    VEC_FREE(&watch->for_list);
    VEC_FREE(&watch->for_new);
    VEC_FREE(&watch->stack.frames);

    VEC_FREE(&watch->frames);
    free(watch);
}
