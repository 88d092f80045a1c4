#include "sampler/ledger.h"

#include <limits.h>

#include <sys/param.h>
#include <xxhash.h>

#include "sampler/misses.h"

/* Between fork and exec a child still has its parent's executable. That is no life of its own. */
#define INFANCY_NS (20 * NS_PER_MS)

enum {
    MOST_SLEEP_SNAPSHOTS = 256
};

static void send(struct sampler *sampler, const struct watched_thread *thread, struct feed_event event)
{
    event.key = thread->key;
    VEC_PUSH(&sampler->batch->events, event);
}

void ledger_flush(struct sampler *sampler, struct watched_thread *thread)
{
    if (thread->unsent.weight_ns)
        send(sampler, thread, (struct feed_event){.kind = FEED_SAMPLE, .sample = thread->unsent});
    thread->unsent.weight_ns = 0;
}

bool ledger_name(struct sampler *sampler, struct watched_thread *thread)
{
    struct proc_stat stat;
    char executable[PATH_MAX];
    thread->named_ns = sampler->pace.done.ns;
    if (!proc_read_stat(thread->process->pid, thread->tid, &stat) || stat.state == 'Z' || stat.state == 'X')
        return false;
    thread->state_letter = stat.state;
    proc_read_link(executable, "%d/task/%d/exe", thread->process->pid, thread->tid);
    proc_cut_deleted(executable);
    bool is_new = !thread->executable;
    bool did_exec = !is_new && *executable && strcmp(executable, thread->executable) != 0;
    if (!is_new && !did_exec && strcmp(stat.name, thread->name) == 0 &&
        stat.is_mere_fork == thread->is_mere_fork)
        return true;
    thread->is_mere_fork = stat.is_mere_fork;

    ledger_flush(sampler, thread);
    if (is_new)
        thread->start_ticks = stat.start_ticks;
    if (did_exec && thread->named_ns - thread->first_seen_ns > INFANCY_NS)
        thread->start_ticks++;
    if (is_new || did_exec) {
        free(thread->executable);
        thread->executable = xstrdup(executable);
        thread->first_seen_ns = thread->named_ns;
    }
    memcpy(thread->name, stat.name, sizeof thread->name);
    struct fed_thread fed = {.pid = thread->process->pid,
                             .tid = thread->tid,
                             .start_ticks = thread->start_ticks,
                             .executable = xstrdup(thread->executable),
                             .has_execed = thread->tid == thread->process->pid && !stat.is_mere_fork};
    memcpy(fed.name, stat.name, sizeof fed.name);
    send(sampler, thread,
         (struct feed_event){.kind = FEED_THREAD, .thread = xmemdup(&fed, sizeof fed, sizeof fed)});
    return true;
}

static bool same_frame(const struct raw_frame *a, const struct raw_frame *b)
{
    return a->address == b->address && a->module == b->module && a->is_return == b->is_return &&
           a->inferred == b->inferred;
}

void ledger_stack(struct sampler *sampler, struct watched_thread *thread, const struct raw_frame *frames,
                  size_t depth, bool cut)
{
    raw_frames *known = &thread->frames;
    size_t kept = 0;
    while (kept < MIN(depth, known->count) &&
           same_frame(&frames[depth - 1 - kept], &known->items[known->count - 1 - kept]))
        kept++;
    if (thread->unsent.weight_ns && thread->unsent.new_waits && thread->unsent.count <= 1)
        thread->unsent.new_waits += misses_count_waits(sampler, thread);
    ledger_flush(sampler, thread);
    thread->place = PLACE_UNKNOWN;
    if (kept == depth && kept == known->count && cut == thread->cut)
        return;
    struct fed_stack stack = {sampler->batch->frames.count, (uint32_t)(depth - kept), (uint32_t)kept, cut};
    VEC_APPEND(&sampler->batch->frames, frames, stack.fresh);
    send(sampler, thread, (struct feed_event){.kind = FEED_STACK, .stack = stack});
    known->count = 0;
    VEC_APPEND(known, frames, depth);
    thread->cut = cut;
}

void ledger_wait(struct sampler *sampler, struct watched_thread *thread, const struct wait_call *call)
{
    uint64_t hash = XXH3_64bits(call, sizeof *call);
    thread->wait_read_ns = sampler->pace.done.ns;
    if (hash == thread->wait_hash)
        return;
    thread->wait_hash = hash;
    ledger_flush(sampler, thread);
    send(sampler, thread, (struct feed_event){.kind = FEED_WAIT, .wait = sampler->batch->waits.count});
    VEC_APPEND(&sampler->batch->waits, call, 1);
}

void ledger_credit(struct sampler *sampler, struct watched_thread *thread, enum thread_state state,
                   struct due due)
{
    struct fed_sample *run = &thread->unsent;
    if (!due.weight_ns)
        return;
    if (state == STATE_RUNNING || state == STATE_QUEUED)
        thread->runnable.uncredited_ns -= (int64_t)due.weight_ns;
    thread->tally.queued_ticks += state == STATE_QUEUED ? due.ticks : 0;
    thread->credited_run_ns += state == STATE_RUNNING ? due.weight_ns : 0;
    if (run->weight_ns && run->state == state) {
        run->weight_ns += due.weight_ns;
        run->count += due.ticks;
        return;
    }
    ledger_flush(sampler, thread);
    bool waits = state == STATE_ASLEEP || state == STATE_UNINTERRUPTIBLE;
    *run = (struct fed_sample){.time_ns = due.since_ns,
                               .weight_ns = due.weight_ns,
                               .count = due.ticks,
                               .state = state,
                               .new_waits = waits && thread->wait_is_new,
                               .has_wait = waits};
    thread->misses.known_sleeps += run->new_waits;
    thread->wait_is_new = false;
}

void ledger_blind(struct sampler *sampler, struct watched_thread *thread, enum blind_spot why, struct due due)
{
    struct proc_stat stat = {.state = 'R'};
    if (!due.weight_ns)
        return;
    if (why == BLIND_REFUSED && proc_read_stat(thread->process->pid, thread->tid, &stat) && stat.is_exiting)
        why = BLIND_EXITING;
    ledger_stack(sampler, thread, &(struct raw_frame){.address = why}, 1,
                 why == BLIND_UNSEEN || why == BLIND_REFUSED);
    enum thread_state state = why == BLIND_NEWBORN ? STATE_QUEUED : STATE_RUNNING;
    if (stat.state != 'R') {
        state = STATE_ASLEEP;
        ledger_wait(sampler, thread, &(struct wait_call){.number = -1, .fd = -1});
    }
    ledger_credit(sampler, thread, state, due);
}

static bool is_first_sleep_here(struct sampler *sampler, const struct watched_thread *thread)
{
    bool added = false;
    uint64_t hash = (uint64_t)thread->tid;
    VEC_EACH (frame, &thread->frames)
        hash = XXH3_64bits_withSeed(&frame->address, sizeof frame->address, hash);
    if (sampler->snapshot_stacks.count < MOST_SLEEP_SNAPSHOTS)
        dict_intern(&sampler->snapshot_stacks, &hash, &added);
    return added;
}

void ledger_offer_snapshot(struct sampler *sampler, struct watched_thread *thread,
                           const struct registers *registers, const struct stack_copy *copy, bool asleep)
{
    if (!sampler->setup.snapshots)
        return;
    bool drawn = random_below(&sampler->random, ++sampler->snapshot_offers[asleep]) < SNAPSHOT_RESERVOIR;
    if (!drawn && !(asleep && is_first_sleep_here(sampler, thread)))
        return;

    struct raw_snapshot *snapshot = xcalloc(1, sizeof *snapshot);
    snapshot->registers = *registers;
    snapshot->space = space_copy(thread->process->space);
    snapshot->copy = *copy;
    VEC_APPEND(&snapshot->frames, thread->frames.items, thread->frames.count);
    for (size_t i = 0; i < copy->count; i++)
        VEC_APPEND(&snapshot->bytes, copy->pieces[i].bytes, copy->pieces[i].size);
    for (size_t i = 0, offset = 0; i < copy->count && snapshot->bytes.items; offset += copy->pieces[i++].size)
        snapshot->copy.pieces[i].bytes = snapshot->bytes.items + offset;
    send(sampler, thread, (struct feed_event){.kind = FEED_SNAPSHOT, .snapshot = snapshot});
}

void ledger_end(struct sampler *sampler, struct watched_thread *thread)
{
    sampler->progress.brief_threads +=
        sampler->pace.done.ns - thread->first_seen_ns <= 2 * sampler->pace.period_ns;
    ledger_flush(sampler, thread);
    send(sampler, thread, (struct feed_event){.kind = FEED_THREAD_END});
}
