#include "session/gains.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "sampler/memory/pages.h"
#include "session/intake.h"
#include "target/pagemap.h"

#define LOOK_NS (50 * NS_PER_MS)
#define TIDYING_NS (10 * NS_PER_S)

enum {
    LOOK_COST_FACTOR = 30,
    MOST_RISES = 256,
};

/* The unexplained part of the growth, by when it came. What goes is taken from the latest. */
typedef VEC(struct resident_mark) rise_list;

struct gaining_process {
    int64_t pid;
    struct pagemap map;
    struct pages pages;
    bool is_mere_fork; /* which may share its parent's memory, as after vfork */
    struct resident_sizes first;
    rise_list rises[2]; /* of anonymous memory, and of files */
};

static void process_deinit(struct gaining_process *process)
{
    pagemap_close(&process->map);
    pages_deinit(&process->pages);
    VEC_FREE(&process->rises[0]);
    VEC_FREE(&process->rises[1]);
}

void gains_deinit(struct gains *gains)
{
    for (uint32_t i = 0; i < gains->processes.count; i++)
        process_deinit(dict_at(&gains->processes, i));
    dict_deinit(&gains->processes);
    VEC_FREE(&gains->found);
    VEC_FREE(&gains->holdings);
}

void gains_begin(struct session *session)
{
    struct gains *gains = &session->gains;
    if (gains->is_on || !session->sampler)
        return;
    *gains = (struct gains){true, .processes = DICT_OF(struct gaining_process, map),
                            .began_ticks = clock_read_ns(CLOCK_BOOTTIME) / proc_tick_ns()};
    gains->watch = sampler_take_memory(session->sampler);
    gains->memory =
        (struct gained_memory){.since_ns = session->intake.progress.watched_ns, .is_estimate = !gains->watch};
    profile_set_memory(session->profile, 0, &gains->memory);
    session->version++;
}

void gains_publish(struct session *session)
{
    if (session->gains.is_on && !session->intake.frozen)
        profile_set_memory(session->profile, 0, &session->gains.memory);
    session->version++;
}

static void add_old(void *pages, uint64_t address, const uint64_t entries[BLOCK_PAGES])
{
    pages_add_old(pages, address, entries);
}

/* A program that has begun since has gained all that it has. NULL if the process cannot be read. */
static struct gaining_process *process_of(struct gains *gains, pid_t pid)
{
    struct gaining_process *process = dict_get(&gains->processes, &(int64_t){pid});
    if (process)
        return process;
    struct gaining_process fresh = {.pid = pid};
    struct proc_stat stat;
    if (!proc_read_stat(pid, pid, &stat) || !pagemap_open(&fresh.map, pid))
        return NULL;
    fresh.pages = pages_create();
    fresh.is_mere_fork = stat.is_mere_fork;
    if (stat.is_mere_fork || stat.start_ticks < gains->began_ticks) {
        pagemap_each_block(&fresh.map, add_old, &fresh.pages);
        proc_read_resident(fresh.map.tid, &fresh.first);
    }
    return memcpy(dict_put(&gains->processes, &fresh, NULL), &fresh, sizeof fresh);
}

void gains_add_tick(struct session *session, const struct known_thread *thread, uint64_t address)
{
    struct gaining_process *process = process_of(&session->gains, thread->pid);
    struct page_owner owner = {
        address,
        session->intake.progress.watched_ns,
        thread->raw_frames.items[0].sp,
        profile_put_held_stack(session->profile, thread->frames.items, thread->frames.count, thread->cut),
        thread->tid,
        .weight = 1,
        .rarity = 1};
    if (process && owner.stack != NO_HELD_STACK)
        pages_add_fault(&process->pages, address, 0, &owner);
}

static int earliest_first(const void *a, const void *b)
{
    return COMPARE(((const struct fault *)a)->time_ns, ((const struct fault *)b)->time_ns);
}

static void take_faults(struct session *session)
{
    AUTO(faults_deinit) struct faults faults = fault_watch_take(session->gains.watch);
    const struct sampler_progress *progress = &session->intake.progress;
    struct gaining_process *process = NULL;
    frame_list frames = {0};
    pid_t pid = 0;
    VEC_SORT(&faults.list, earliest_first);
    VEC_EACH (fault, &faults.list) {
        process = fault->pid == pid ? process : process_of(&session->gains, fault->pid);
        pid = fault->pid;
        if (!process)
            continue;
        struct page_owner owner = {
            fault->address,
            MAX(MIN(fault->time_ns - MIN(progress->origin_ns, fault->time_ns), progress->watched_ns),
                session->gains.memory.since_ns),
            fault->sp,
            NO_HELD_STACK,
            fault->tid,
            .weight = fault->weight,
            .rarity = fault->rarity};
        for (frames.count = 0; frames.count < fault->depth;)
            VEC_PUSH(&frames, intake_frame(session, &faults.frames.items[fault->first_frame + frames.count]));
        if (fault->depth)
            owner.stack = profile_put_held_stack(session->profile, frames.items, frames.count, fault->cut);
        session->gains.lacks_room |= fault->depth && owner.stack == NO_HELD_STACK;
        pages_add_fault(&process->pages, fault->address, fault->pc,
                        owner.stack == NO_HELD_STACK ? NULL : &owner);
    }
    VEC_FREE(&frames);
}

static void set_unexplained(rise_list *rises, uint64_t now_ns, uint64_t bytes)
{
    for (size_t i = 0; i < rises->count; i++) {
        rises->items[i].bytes = MIN(rises->items[i].bytes, bytes);
        bytes -= rises->items[i].bytes;
    }
    while (rises->count && !rises->items[rises->count - 1].bytes)
        rises->count--;
    if (rises->count == MOST_RISES) {
        rises->count /= 2;
        for (size_t i = 0; i < rises->count; i++)
            rises->items[i] = (struct resident_mark){
                rises->items[2 * i].time_ns, rises->items[2 * i].bytes + rises->items[2 * i + 1].bytes};
    }
    if (bytes)
        VEC_PUSH(rises, (struct resident_mark){now_ns, bytes});
}

/* Nothing is held for a thread that the profile does not know yet. */
static void hold(struct session *session, pid_t pid, pid_t tid, struct holding holding)
{
    const struct thread_by_tid *thread =
        dict_get(&session->intake.thread_ids, &tid) ?: dict_get(&session->intake.thread_ids, &pid);
    holding.thread = thread ? thread->id : 0;
    if (thread && holding.bytes)
        VEC_APPEND(&session->gains.found, &holding, 1);
}

/* What samples are multiplied by. They share the growth that counted faults leave, unless they fall short of
 * it by more than chance. Ticks have no weights to judge that by. */
static double scale_of_samples(const struct gains *gains, const struct pages *pages, bool is_file,
                               uint64_t grown)
{
    static const double most_deviations = 3;
    double left = (double)grown, sampled = 0, squares = 0;
    VEC_EACH (owner, &pages->owners) {
        double bytes = (owner->kind == MEMORY_FILE) == is_file ? (double)owner->bytes : 0;
        left -= owner->is_sample ? 0 : bytes;
        sampled += owner->is_sample ? bytes : 0;
        squares += owner->is_sample ? bytes * bytes : 0;
    }
    bool fall_short = gains->watch && sampled + most_deviations * sqrt(squares) < left;
    return fall_short ? 1 : MAX(left, 0) / MAX(sampled, 1);
}

/* Returns how much of older memory was given back. */
static uint64_t account_for(struct session *session, struct gaining_process *process, bool is_file,
                            int64_t growth)
{
    enum memory_kind kind = is_file ? MEMORY_FILE : MEMORY_HEAP;
    uint64_t grown = (uint64_t)MAX(growth, 0), held = 0;
    double scale = scale_of_samples(&session->gains, &process->pages, is_file, grown);
    VEC_EACH (owner, &process->pages.owners) {
        if ((owner->kind == MEMORY_FILE) != is_file)
            continue;
        uint64_t bytes = (uint64_t)((double)owner->bytes * (owner->is_sample ? scale : 1));
        hold(session, process->map.pid, owner->tid,
             (struct holding){owner->time_ns, bytes, owner->stack, .kind = owner->kind, .samples = 1});
        held += bytes;
    }
    uint64_t rest = MAX(grown - MIN(held, grown), process->pages.stackless_bytes[kind]);
    set_unexplained(&process->rises[is_file], session->intake.progress.watched_ns, rest);
    frame_id frame = intake_frame(session, &(struct raw_frame){.address = BLIND_UNEXPLAINED});
    uint32_t stack = profile_put_held_stack(session->profile, &frame, 1, false);
    VEC_EACH (rise, &process->rises[is_file])
        hold(session, process->map.pid, process->map.pid,
             (struct holding){rise->time_ns, rise->bytes, stack, .kind = kind});
    return (uint64_t)((int64_t)(held + rest) - growth);
}

static bool read_block(void *map, uint64_t address, uint64_t entries[BLOCK_PAGES])
{
    return pagemap_read(map, address, entries);
}

/* After an exec, all is new. False if the process is gone. */
static bool look_at(struct session *session, struct gaining_process *process, uint64_t *released_bytes)
{
    struct resident_sizes now;
    struct proc_stat stat;
    bool has_execed = process->is_mere_fork && proc_read_stat(process->map.pid, process->map.pid, &stat) &&
                      !stat.is_mere_fork;
    if (has_execed || !pagemap_is_current(&process->map)) {
        process->is_mere_fork &= !has_execed;
        pagemap_close(&process->map);
        if (!pagemap_open(&process->map, process->map.pid))
            return false;
        pages_forget_old(&process->pages);
        process->first = (struct resident_sizes){0};
    }
    if (!pagemap_read_regions(&process->map) || !proc_read_resident(process->map.tid, &now) ||
        !pages_settle(&process->pages,
                      &(struct page_source){process->map.list.regions.items, process->map.list.regions.count,
                                            read_block, &process->map}) ||
        !pagemap_is_current(&process->map))
        return pagemap_is_current(&process->map) ||
               thread_state_letter(process->map.pid, process->map.pid) != 'Z';
    *released_bytes +=
        account_for(session, process, false, (int64_t)(now.anonymous - process->first.anonymous)) +
        account_for(session, process, true, (int64_t)(now.of_files - process->first.of_files));
    session->gains.has_looked = true;
    return true;
}

/* Once all have ended, the last look stands. */
static void look(struct session *session)
{
    struct gains *gains = &session->gains;
    struct dict living = DICT_OF(struct gaining_process, map);
    uint64_t released_bytes = 0;
    for (uint32_t i = 0; i < session->intake.processes.count; i++) {
        const struct known_process *known = vitals_process(&session->intake, i);
        if (known->living && !known->is_invited)
            process_of(gains, (pid_t)known->pid);
    }
    gains->found.count = 0;
    gains->has_looked = false;
    for (uint32_t i = 0; i < gains->processes.count; i++) {
        struct gaining_process *process = dict_at(&gains->processes, i);
        if (look_at(session, process, &released_bytes))
            memcpy(dict_put(&living, process, NULL), process, sizeof *process);
        else
            process_deinit(process);
    }
    dict_deinit(&gains->processes);
    gains->processes = living;
    if (!gains->has_looked)
        return;
    holding_list spare = gains->holdings;
    gains->holdings = gains->found;
    gains->found = spare;
    gains->memory.holdings = gains->holdings.items;
    gains->memory.count = gains->holdings.count;
    gains->memory.released_bytes = released_bytes;
    gains_publish(session);
}

static void forget_unused_stacks(struct session *session)
{
    struct gains *gains = &session->gains;
    VEC(uint32_t *) stacks = {0};
    VEC_EACH (holding, &gains->holdings)
        VEC_PUSH(&stacks, &holding->stack);
    for (uint32_t i = 0; i < gains->processes.count; i++) {
        struct pages *pages = &((struct gaining_process *)dict_at(&gains->processes, i))->pages;
        dict_deinit(&pages->giving_stacks);
        VEC_EACH (owner, &pages->owners)
            VEC_PUSH(&stacks, &owner->stack);
    }
    profile_keep_held_stacks(session->profile, stacks.items, stacks.count);
    VEC_FREE(&stacks);
    gains->lacks_room = false;
    gains->next_tidying_ns = clock_now_ns() + TIDYING_NS;
}

void gains_update(struct session *session, bool is_last)
{
    struct gains *gains = &session->gains;
    if (!gains->is_on)
        return;
    if (gains->watch)
        take_faults(session);
    uint64_t start_ns = clock_now_ns();
    if (start_ns < gains->next_look_ns && !is_last)
        return;
    uint64_t own_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    look(session);
    if (gains->lacks_room && start_ns >= gains->next_tidying_ns)
        forget_unused_stacks(session);
    own_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns;
    gains->next_look_ns =
        start_ns + MAX(MIN(session->intake.progress.watched_ns / 2, LOOK_NS), own_ns * LOOK_COST_FACTOR);
}
