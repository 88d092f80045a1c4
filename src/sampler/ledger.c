#include "sampler/ledger.h"

#include <limits.h>

#include <stdio.h>
#include <sys/param.h>
#include <xxhash.h>

/* Between fork and exec a child still has its parent's executable. That is no life of its own. */
#define INFANCY_NS (20 * NS_PER_MS)

enum {
    MOST_SLEEP_SNAPSHOTS = 256
};

static void send(struct sampler *sampler, struct watched_thread *thread, struct feed_event event)
{
    event.key = thread->key;
    VEC_PUSH(&sampler->batch->events, event);
    thread->books.last_is_open = false;
}

bool ledger_name(struct sampler *sampler, struct watched_thread *thread)
{
    struct identity *known = &thread->identity;
    struct proc_stat stat;
    char executable[PATH_MAX];
    known->named_ns = sampler->pace.done.ns;
    if (!proc_read_stat(thread->process->pid, thread->tid, &stat) || stat.state == 'Z' || stat.state == 'X')
        return false;
    known->state_letter = stat.state;
    known->is_io_worker = stat.is_io_worker;
    bool is_new = !known->executable, is_main = thread->tid == thread->process->pid;
    *executable = '\0';
    if (is_new || is_main) /* no other thread outlives an exec */
        proc_read_link(executable, "%d/task/%d/exe", thread->process->pid, thread->tid);
    proc_cut_deleted(executable);
    bool did_exec = !is_new && *executable && strcmp(executable, known->executable) != 0;
    if (did_exec) {
        free(thread->script.name);
        thread->script.name = NULL;
    }
    if (thread->script.name)
        snprintf(stat.name, sizeof stat.name, "%s", thread->script.name);
    if (!is_new && !did_exec && strcmp(stat.name, known->name) == 0 &&
        stat.is_mere_fork == known->is_mere_fork)
        return true;
    known->is_mere_fork = stat.is_mere_fork;
    if (is_main && thread->process->follows_children)
        lineage_add(&sampler->lineage, &stat);

    if (is_new) {
        known->start_ticks = stat.start_ticks;
        known->stack_start = stat.stack_start;
        known->prior_age_ns = is_main ? 0 : proc_age_ns(stat.start_ticks + 1);
    }
    if (did_exec && known->named_ns - known->first_seen_ns > INFANCY_NS)
        known->start_ticks++;
    if (is_new || did_exec) {
        free(known->executable);
        known->executable = xstrdup(executable);
        known->first_seen_ns = known->named_ns;
        if (is_main)
            thread->process->is_32_bit = proc_is_32_bit(thread->tid);
    }
    memcpy(known->name, stat.name, sizeof known->name);
    struct fed_thread fed = {.pid = thread->process->pid,
                             .tid = thread->tid,
                             .start_ticks = known->start_ticks,
                             .executable = xstrdup(known->executable),
                             .has_execed = is_main && !stat.is_mere_fork,
                             .is_guest = thread->process->is_guest};
    if (is_main)
        proc_read_command(thread->tid, fed.command, sizeof fed.command);
    memcpy(fed.name, stat.name, sizeof fed.name);
    send(sampler, thread,
         (struct feed_event){.kind = FEED_THREAD, .thread = xmemdup(&fed, sizeof fed, sizeof fed)});
    return true;
}

static bool same_frame(const struct raw_frame *a, const struct raw_frame *b)
{
    return a->address == b->address && a->module == b->module && a->is_return == b->is_return &&
           a->inferred == b->inferred && a->role == b->role;
}

void ledger_stack(struct sampler *sampler, struct watched_thread *thread, const struct raw_frame *frames,
                  size_t depth, bool cut)
{
    raw_frames *known = &thread->books.frames;
    size_t kept = 0;
    while (kept < MIN(depth, known->count) &&
           same_frame(&frames[depth - 1 - kept], &known->items[known->count - 1 - kept]))
        kept++;
    thread->books.last_is_open = false;
    thread->books.below = (struct below){0};
    thread->place = PLACE_UNKNOWN;
    if (kept == depth && kept == known->count && cut == thread->books.cut) {
        /* They may be those of another task. */
        for (size_t i = 0; sampler->task_processes && i < depth; i++)
            known->items[i].sp = frames[i].sp;
        return;
    }
    struct fed_stack stack = {sampler->batch->frames.count, (uint32_t)(depth - kept), (uint32_t)kept, cut};
    VEC_APPEND(&sampler->batch->frames, frames, stack.fresh);
    send(sampler, thread, (struct feed_event){.kind = FEED_STACK, .stack = stack});
    known->count = 0;
    VEC_APPEND(known, frames, depth);
    thread->books.cut = cut;
}

void ledger_blind_stack(struct sampler *sampler, struct watched_thread *thread, enum blind_spot why)
{
    ledger_stack(sampler, thread, &(struct raw_frame){.address = why}, 1,
                 why == BLIND_UNSEEN || why == BLIND_REFUSED);
    if (why == BLIND_EXITING || why == BLIND_STACKLESS || why == BLIND_IO_WORKER)
        thread->books.below.work = KERNEL_RUNNING;
}

void ledger_kernel_stack(struct sampler *sampler, struct watched_thread *thread,
                         const struct raw_frame *frames, size_t depth)
{
    uint64_t hash = ledger_hash_stack(frames, depth);
    thread->books.below.is_read = true;
    thread->books.last_is_open = false;
    if (hash == thread->books.kernel_hash)
        return;
    thread->books.kernel_hash = hash;
    struct fed_stack stack = {sampler->batch->frames.count, .fresh = (uint32_t)depth};
    VEC_APPEND(&sampler->batch->frames, frames, depth);
    send(sampler, thread, (struct feed_event){.kind = FEED_KERNEL_STACK, .stack = stack});
}

void ledger_wait(struct sampler *sampler, struct watched_thread *thread, const struct wait_call *call)
{
    uint64_t hash = XXH3_64bits(call, sizeof *call);
    if (hash == thread->books.wait_hash)
        return;
    thread->books.wait_hash = hash;
    thread->books.wait_number = sampler->batch->waits.count;
    send(sampler, thread, (struct feed_event){.kind = FEED_WAIT, .wait = sampler->batch->waits.count});
    VEC_APPEND(&sampler->batch->waits, call, 1);
}

void ledger_confirm_owner(struct sampler *sampler, struct watched_thread *thread, size_t first_wait)
{
    size_t number = thread->books.wait_number;
    struct wait_call *call = number >= first_wait && number < sampler->batch->waits.count
                                 ? &sampler->batch->waits.items[number]
                                 : NULL;
    if (call && call->tid == thread->tid && wait_call_has_changed_hands(call)) {
        call->is_over = true;
        thread->books.wait_hash = 0;
    }
}

void ledger_fault(struct sampler *sampler, struct watched_thread *thread, uint64_t address)
{
    send(sampler, thread, (struct feed_event){.kind = FEED_FAULT, .address = address});
}

static enum spent spent_in(enum thread_state state)
{
    return state == STATE_RUNNING ? SPENT_RUNNING : state == STATE_QUEUED ? SPENT_QUEUED : SPENT_WAITING;
}

static struct fed_sample *sample_of(const struct sampler *sampler, const struct credit *credit)
{
    return &sampler->batch->events.items[credit->place].sample;
}

void ledger_pass(struct watched_thread *thread, enum thread_state state, struct due due)
{
    if (due.weight_ns)
        account_pass(&thread->books.account, spent_in(state), due.weight_ns);
    thread->tally.runnable_ticks += spent_in(state) == SPENT_WAITING ? 0 : due.ticks;
}

static struct credit *add_to_credit(struct sampler *sampler, struct watched_thread *thread,
                                    enum thread_state state, struct due due)
{
    struct books *books = &thread->books;
    struct credit *credit =
        books->last_is_open ? &books->account.credits.items[books->account.credits.count - 1] : NULL;
    if (!credit || sample_of(sampler, credit)->state != state) {
        bool waits = state == STATE_ASLEEP || state == STATE_UNINTERRUPTIBLE;
        struct fed_sample sample = {.time_ns = due.since_ns,
                                    .state = state,
                                    .new_waits = waits && books->wait_is_new,
                                    .has_wait = waits,
                                    .has_kernel_frames = books->below.is_read,
                                    .work = waits                    ? thread->sleep.work
                                            : state == STATE_RUNNING ? books->below.work
                                                                     : KERNEL_NOTHING};
        credit = account_place(&books->account, spent_in(state), sampler->batch->events.count);
        send(sampler, thread, (struct feed_event){.kind = FEED_SAMPLE, .sample = sample});
        books->known_sleeps += books->known_sleeps ? sample.new_waits : 0;
        books->wait_is_new &= !waits;
        books->last_is_open = true;
    }
    credit->share_ns += due.weight_ns;
    sample_of(sampler, credit)->count += due.ticks;
    return credit;
}

void ledger_sample(struct sampler *sampler, struct watched_thread *thread, enum thread_state state,
                   struct due due)
{
    if (due.weight_ns)
        add_to_credit(sampler, thread, state, due);
}

void ledger_credit(struct sampler *sampler, struct watched_thread *thread, enum thread_state state,
                   struct due due)
{
    ledger_pass(thread, state, due);
    ledger_sample(sampler, thread, state, due);
}

void ledger_credit_woken(struct sampler *sampler, struct watched_thread *thread, struct due due)
{
    if (!due.weight_ns)
        return;
    account_pass_woken(&thread->books.account, add_to_credit(sampler, thread, thread->sleep.state, due),
                       due.weight_ns);
    thread->tally.runnable_ticks += due.ticks;
}

void ledger_blind(struct sampler *sampler, struct watched_thread *thread, enum blind_spot why, struct due due)
{
    struct proc_stat stat = {.state = 'R'};
    if (!due.weight_ns)
        return;
    if (why == BLIND_REFUSED && proc_read_stat(thread->process->pid, thread->tid, &stat) && stat.is_exiting)
        why = BLIND_EXITING;
    ledger_blind_stack(sampler, thread, why);
    enum thread_state state = why == BLIND_NEWBORN ? STATE_QUEUED : STATE_RUNNING;
    if (stat.state != 'R') {
        state = STATE_ASLEEP;
        thread->sleep.work = KERNEL_NOTHING;
        ledger_wait(sampler, thread, &(struct wait_call){.number = -1, .fd = -1});
    }
    ledger_credit(sampler, thread, state, due);
}

static bool is_brief_wait(const struct fed_sample *sample)
{
    return sample->new_waits && sample->count <= 1;
}

/* Some sleeps begin and end between two ticks. The kernel counts them all, and they are shared among the
 * waits that only one tick met, which are the most like them. */
static void count_missed_waits(const struct sampler *sampler, struct watched_thread *thread)
{
    struct books *books = &thread->books;
    struct proc_status status;
    uint64_t brief = 0;
    VEC_EACH (credit, &books->account.credits)
        brief += is_brief_wait(sample_of(sampler, credit));
    if (!brief || !proc_read_status(thread->tid, &status))
        return;
    uint64_t missed = books->known_sleeps ? status.sleeps - MIN(books->known_sleeps, status.sleeps) : 0;
    books->known_sleeps = status.sleeps;
    VEC_EACH (credit, &books->account.credits) {
        if (!brief || !is_brief_wait(sample_of(sampler, credit)))
            continue;
        uint64_t part = MIN(missed / brief, UINT32_MAX / 2);
        brief--;
        sample_of(sampler, credit)->new_waits += (uint32_t)part;
        missed -= part;
    }
}

/* The present stack, and what is known of the thread's place, are as before afterwards. */
static void send_unplaced(struct sampler *sampler, struct watched_thread *thread,
                          const struct unplaced *unplaced)
{
    static const enum thread_state states[SPENT_COUNT] = {STATE_RUNNING, STATE_QUEUED, STATE_ASLEEP};
    const struct watched_thread before = *thread;
    raw_frames frames = {0};
    VEC_APPEND(&frames, before.books.frames.items, before.books.frames.count);
    ledger_blind_stack(sampler, thread, BLIND_UNSAMPLED);
    for (enum spent spent = 0; spent < SPENT_COUNT; spent++) {
        struct fed_sample sample = {.time_ns =
                                        thread->looked.ns - MIN(thread->looked.ns, unplaced->ns[spent]),
                                    .weight_ns = unplaced->ns[spent],
                                    .state = states[spent]};
        send(sampler, thread, (struct feed_event){.kind = FEED_SAMPLE, .sample = sample});
    }
    if (frames.count)
        ledger_stack(sampler, thread, frames.items, frames.count, before.books.cut);
    thread->place = before.place;
    thread->books.below = before.books.below;
    VEC_FREE(&frames);
}

/* A thread that execs takes over the main thread's id, and brings its own counts along. */
static bool is_taken_over(struct watched_thread *thread)
{
    struct proc_stat stat;
    if (thread->tid != thread->process->pid || !thread->process->has_had_threads ||
        thread->seen.run_ns == thread->books.account.counts.run_ns ||
        !proc_read_stat(thread->tid, thread->tid, &stat) || stat.stack_start == thread->identity.stack_start)
        return false;
    thread->identity.stack_start = stat.stack_start;
    return true;
}

void ledger_settle(struct sampler *sampler, struct watched_thread *thread, bool last)
{
    struct books *books = &thread->books;
    struct kernel_counts counts = {COUNTS_EXACT, thread->seen.run_ns, thread->seen.queue_ns,
                                   thread->seen.turns};
    if (!proc_has_schedstat() || thread->ended)
        counts.kind = COUNTS_NONE;
    else if (is_taken_over(thread) || books->gaps != sampler->gaps)
        counts.kind = COUNTS_ANEW;
    else if (thread->place == PLACE_UNKNOWN && !thread->is_cold)
        counts.kind = COUNTS_LAGGING;
    books->known_sleeps = counts.kind == COUNTS_ANEW ? 0 : books->known_sleeps;
    books->gaps = sampler->gaps;
    if (books->known_sleeps || !last) /* the first count is only for the next to start from */
        count_missed_waits(sampler, thread);

    struct unplaced unplaced = account_settle(&books->account, thread->looked.ns, counts, last);
    VEC_EACH (credit, &books->account.credits) {
        sample_of(sampler, credit)->weight_ns = credit->weight_ns;
        sample_of(sampler, credit)->queued_ns = credit->use == SPENT_QUEUED ? 0 : credit->queued_ns;
        sample_of(sampler, credit)->waking_ns = credit->waking_ns;
    }
    books->account.credits.count = 0;
    books->last_is_open = false;
    if (unplaced.ns[SPENT_RUNNING] || unplaced.ns[SPENT_QUEUED] || unplaced.ns[SPENT_WAITING])
        send_unplaced(sampler, thread, &unplaced);
}

uint64_t ledger_hash_stack(const struct raw_frame *frames, size_t depth)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < depth; i++)
        hash = XXH3_64bits_withSeed(&frames[i].address, sizeof frames[i].address, hash);
    return hash;
}

static bool is_first_sleep_here(struct sampler *sampler, const struct watched_thread *thread)
{
    bool added = false;
    uint64_t hash =
        ledger_hash_stack(thread->books.frames.items, thread->books.frames.count) + (uint64_t)thread->tid;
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
    VEC_APPEND(&snapshot->frames, thread->books.frames.items, thread->books.frames.count);
    for (size_t i = 0; i < copy->count; i++)
        VEC_APPEND(&snapshot->bytes, copy->pieces[i].bytes, copy->pieces[i].size);
    for (size_t i = 0, offset = 0; i < copy->count && snapshot->bytes.items; offset += copy->pieces[i++].size)
        snapshot->copy.pieces[i].bytes = snapshot->bytes.items + offset;
    send(sampler, thread, (struct feed_event){.kind = FEED_SNAPSHOT, .snapshot = snapshot});
}

void ledger_end(struct sampler *sampler, struct watched_thread *thread)
{
    sampler->progress.brief_threads +=
        sampler->pace.done.ns - thread->identity.first_seen_ns <= 2 * sampler->pace.period_ns;
    ledger_settle(sampler, thread, true);
    send(sampler, thread, (struct feed_event){.kind = FEED_THREAD_END});
}
