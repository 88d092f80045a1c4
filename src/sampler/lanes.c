#include "sampler/lanes.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/text.h"
#include "sampler/ledger.h"

/* About so much of the threads' latest time tells which part of it they spend in the run queue. */
#define WEIGHED_NS (double)(500 * NS_PER_MS)

struct free_lanes {
    const char *function; /* the modules' copy */
    uint32_t first;
};

struct lanes lanes_make(struct sampler *sampler, struct watched_process *process, enum thread_kind kind)
{
    return (struct lanes){sampler, process, kind, .free = DICT_OF(struct free_lanes, first)};
}

void lanes_deinit(struct lanes *lanes)
{
    VEC_EACH (lane, &lanes->all)
        VEC_FREE(&lane->likely);
    VEC_FREE(&lanes->all);
    dict_deinit(&lanes->free);
}

static void send_for(struct lanes *lanes, const struct lane *lane, struct feed_event event)
{
    event.key = lane->key;
    VEC_PUSH(&lanes->sampler->batch->events, event);
}

static struct free_lanes *free_lanes_of(struct lanes *lanes, const char *function)
{
    bool added;
    struct free_lanes *found = dict_put(&lanes->free, (const void *)&function, &added);
    found->first = added ? NO_LANE : found->first;
    return found;
}

void lanes_leave(struct lanes *lanes, uint32_t *number)
{
    if (*number == NO_LANE)
        return;
    struct free_lanes *found = free_lanes_of(lanes, lanes->all.items[*number].function);
    lanes->all.items[*number].next_free = found->first;
    found->first = *number;
    *number = NO_LANE;
}

static uint32_t take_lane(struct lanes *lanes, const struct task *task)
{
    struct free_lanes *found = free_lanes_of(lanes, task->function);
    uint32_t number = found->first;
    if (number != NO_LANE) {
        found->first = lanes->all.items[number].next_free;
        return number;
    }
    if (lanes->all.count == MOST_LANES) {
        lanes->sampler->progress.lacks_lanes = true;
        return NO_LANE;
    }
    struct lane lane = {take_key(lanes->sampler), .function = task->function, .task_id = task->id};
    VEC_PUSH(&lanes->all, lane);
    const struct identity *first = &lanes->process->threads.items[0]->identity;
    struct fed_thread fed = {lanes->process->pid, (pid_t)lanes->all.count, ~first->start_ticks,
                             .executable = xstrdup(first->executable), .kind = lanes->kind};
    snprintf(fed.name, sizeof fed.name, "%s",
             strlen(task->function) < sizeof fed.name ? task->function : text_base_name(task->function));
    send_for(lanes, &lane,
             (struct feed_event){.kind = FEED_THREAD, .thread = xmemdup(&fed, sizeof fed, sizeof fed)});
    return (uint32_t)lanes->all.count - 1;
}

static void show_stack(struct lanes *lanes, struct lane *lane, const struct task *task)
{
    struct batch *batch = lanes->sampler->batch;
    uint64_t hash = ledger_hash_stack(task->frames.items, task->frames.count) + task->cut;
    if (hash == lane->stack_hash)
        return;
    lane->stack_hash = hash;
    const struct fed_stack stack = {batch->frames.count, (uint32_t)task->frames.count, 0, task->cut};
    send_for(lanes, lane, (struct feed_event){.kind = FEED_STACK, .stack = stack});
    VEC_APPEND(&batch->frames, task->frames.items, task->frames.count);
}

static void show_wait(struct lanes *lanes, struct lane *lane, const struct task *task)
{
    struct task_wait wait = task->wait;
    /* Tasks that come and go have one job each, which any wait holds up. */
    if (!wait.purpose && lane->has_turnover && task->has_own_code)
        wait.purpose = PURPOSE_PROGRESS;
    /* The number of a descriptor may be another connection's by now. */
    uint64_t hash = XXH3_64bits_withSeed(&wait, sizeof wait, wait.fd < 0 ? 0 : task->stamp);
    if (hash == lane->wait_hash)
        return;
    lane->wait_hash = hash;
    struct batch *batch = lanes->sampler->batch;
    const struct watched_process *process = lanes->process;
    send_for(lanes, lane, (struct feed_event){.kind = FEED_WAIT, .wait = batch->waits.count});
    VEC_PUSH(&batch->waits,
             wait_call_of_task(process->pid, process->threads.items[0]->tid, &wait, process->space, true));
}

/* Only the kernel knows for how long a task that its runtime runs has no processor. */
static void weigh_runner(struct lanes *lanes, struct watched_thread *runner)
{
    struct proc_schedstat before = runner->weighed.turns ? runner->weighed : runner->seen;
    runner->weighed = runner->seen;
    double run_ns = (double)(runner->seen.run_ns - before.run_ns),
           queue_ns = (double)(runner->seen.queue_ns - before.queue_ns);
    double kept = WEIGHED_NS / (WEIGHED_NS + run_ns + queue_ns);
    lanes->run_ns = kept * (lanes->run_ns + run_ns);
    lanes->queue_ns = kept * (lanes->queue_ns + queue_ns);
}

void lanes_show(struct lanes *lanes, uint32_t *number, const struct task *task, struct watched_thread *runner)
{
    if (*number == NO_LANE || lanes->all.items[*number].function != task->function) {
        lanes_leave(lanes, number);
        *number = take_lane(lanes, task);
    }
    if (*number == NO_LANE)
        return;
    struct lane *lane = &lanes->all.items[*number];
    lane->has_turnover |= task->id != lane->task_id;
    lane->task_id = task->id;
    show_stack(lanes, lane, task);
    bool sleeps_in_call = runner && runner->place == PLACE_ASLEEP;
    lane->has_wait = runner ? sleeps_in_call && runner->books.wait_hash : task->state == TASK_SUSPENDED;
    lane->state = sleeps_in_call                          ? runner->sleep.state
                  : runner || task->state == TASK_RUNNING ? STATE_RUNNING
                  : lane->has_wait                        ? STATE_ASLEEP
                                                          : STATE_QUEUED;
    if (runner && !sleeps_in_call)
        weigh_runner(lanes, runner);
    if (lane->has_wait && !runner)
        show_wait(lanes, lane, task);
    if (lane->has_wait && runner && lane->wait_hash != runner->books.wait_hash) {
        lane->wait_hash = runner->books.wait_hash;
        send_for(lanes, lane, (struct feed_event){.kind = FEED_SAME_WAIT, .other_key = runner->key});
    }
}

void lanes_credit(struct lanes *lanes, uint32_t number, uint64_t since_ns, uint64_t until_ns, bool has_run)
{
    if (number == NO_LANE)
        return;
    const struct lane *lane = &lanes->all.items[number];
    bool is_queued =
        lane->state == STATE_RUNNING &&
        random_fraction(&lanes->sampler->random) * (lanes->queue_ns + lanes->run_ns) < lanes->queue_ns;
    const struct fed_sample sample = {since_ns,
                                      until_ns - since_ns,
                                      .count = 1,
                                      .state = is_queued ? STATE_QUEUED : lane->state,
                                      .new_waits = has_run && lane->has_wait,
                                      .has_wait = lane->has_wait};
    send_for(lanes, lane, (struct feed_event){.kind = FEED_SAMPLE, .sample = sample});
}
