#include "sampler/memory/faults.h"

#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/thread.h"
#include "sampler/memory/fault_stacks.h"
#include "sampler/priority.h"
#include "target/proc.h"

#define ROUND_NS (20 * NS_PER_MS)
#define PERIOD_AGE_NS (250 * NS_PER_MS)
#define QUIET_NS NS_PER_S /* then a thread may have to give its rings to another */

/* Each stack takes so much of an allowance that grows with time: 400 a second, or 200 with a script. */
#define STACK_COST_NS (2500 * NS_PER_US)
#define SCRIPT_COST_NS (5 * NS_PER_MS)
#define FULL_ALLOWANCE_NS (200 * NS_PER_MS)

/* What the events cost their thread, as measured in a virtual machine, where they cost most. */
#define FAULT_LOSS_NS 300
#define ADDRESS_LOSS_NS 750
#define STACK_LOSS_NS (15 * NS_PER_US)
#define SCRIPT_LOSS_NS (60 * NS_PER_US)

enum {
    FIRST_LARGE = 2,    /* so many threads get large rings at once, */
    FIRST_WATCHED = 48, /* and so many any; the others once they are seen to fault */
    MOST_WATCHED = 256,
    MOST_RING_BYTES = 32 << 20, /* then further rings are small */
    POLLED_EACH_ROUND = 16,
    STACKS_EACH_LEVEL = 8, /* before the period is doubled again */
    HIGHEST_LEVEL = 16,
    ADDRESSES_EACH_ROUND = 200,
    MOST_SAVED_ADDRESSES = 20000,
    MOST_UNTAKEN = 1 << 20,
};

/* An ordinary user may lock about 8 MiB for all. */
static const struct ring_sizes {
    uint32_t addresses, stacks, stack;
} small = {16 << 10, 64 << 10, 15 << 10}, large = {256 << 10, 512 << 10, 31 << 10},
  deep = {256 << 10, 512 << 10, PERF_MAX_STACK};

struct thread_faults {
    struct faulting_thread base;
    struct perf_buffer addresses; /* closed unless it is watched */
    int major_fd;
    const struct ring_sizes *sizes;
    bool has_switches, has_lost, has_ended;
    unsigned level;  /* the period is about two to this */
    uint32_t period; /* of faults, between stacks */
    uint64_t period_ns, fault_ns;
    uint64_t lost_ns; /* in this round */
    uint64_t count;   /* while it is not watched: the kernel's of its faults, plus one */
};

struct thread_name {
    pid_t pid, tid;
};

typedef VEC(struct thread_name) thread_names;

struct fault_watch {
    const struct sampler_setup *setup;
    bool sees_kernel;
    pthread_t thread;
    int wake_fd, epoll_fd;
    atomic_bool must_end;

    pthread_mutex_t lock; /* for these three */
    thread_names wanted;
    bool must_forget;
    struct faults ready;

    struct fault_unwinder unwinder;
    VEC(struct thread_faults *) threads;
    size_t watched_count, ring_bytes, next_polled;
    struct faults found;
    int64_t allowance_ns, spare_addresses;
    enum {
        ADDRESSES_ALL,
        ADDRESSES_NONE,
        WINDOW_EARLY,
        WINDOW_LATE,
    } phase;
    unsigned rounds; /* since the last window's early part */
    _Atomic uint64_t lost_ns;
    struct random random;
};

void faults_deinit(struct faults *faults)
{
    VEC_FREE(&faults->list);
    VEC_FREE(&faults->frames);
}

static struct perf_event_attr event_of(bool sees_kernel, uint64_t event)
{
    return (struct perf_event_attr){.config = event,
                                    .sample_period = 1,
                                    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
                                    .exclude_kernel = !sees_kernel};
}

/* A child of ours may have the descriptor too, until its exec. */
static void close_ring(struct fault_watch *watch, struct perf_buffer *ring)
{
    if (!ring->page)
        return;
    watch->ring_bytes -= ring->page->data_size;
    epoll_ctl(watch->epoll_fd, EPOLL_CTL_DEL, ring->fd, NULL);
    perf_buffer_close(ring);
}

static void close_rings(struct fault_watch *watch, struct thread_faults *thread)
{
    watch->watched_count -= thread->addresses.page != NULL;
    close_descriptor(&thread->major_fd);
    close_ring(watch, &thread->addresses);
    close_ring(watch, &thread->base.stacks);
    thread->count = 0;
}

/* The address comes as a fault begins, and the stack as it ends. A major fault is one that has read from a
 * disk. */
static bool try_rings(struct fault_watch *watch, struct thread_faults *thread, const struct ring_sizes *sizes)
{
    struct perf_buffer *stacks = &thread->base.stacks;
    pid_t tid = thread->base.tid;
    struct perf_event_attr minor = event_of(watch->sees_kernel, PERF_COUNT_SW_PAGE_FAULTS_MIN);
    minor.sample_type |= PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    minor.sample_regs_user = registers_perf_mask();
    minor.sample_stack_user = sizes->stack;
    minor.sample_id_all = 1;
    minor.sample_period = thread->period;
    thread->has_switches = process_has_heap_frames(thread->base.process);
    minor.wakeup_events = thread->has_switches; /* else it wakes us when it is half full */
    struct perf_event_attr major = minor;
    major.config = PERF_COUNT_SW_PAGE_FAULTS_MAJ;
    minor.context_switch = thread->has_switches;

    struct perf_event_attr every = event_of(watch->sees_kernel, PERF_COUNT_SW_PAGE_FAULTS);
    every.disabled = watch->phase == ADDRESSES_NONE;

    close_rings(watch, thread);
    if (!perf_buffer_open(&thread->addresses, tid, every, sizes->addresses))
        return false;
    watch->watched_count++;
    watch->ring_bytes += sizes->addresses;
    if (!perf_buffer_open(stacks, tid, minor, sizes->stacks)) {
        close_rings(watch, thread);
        return false;
    }
    watch->ring_bytes += sizes->stacks;
    thread->major_fd = perf_open_event(tid, major);
    ioctl(thread->major_fd, PERF_EVENT_IOC_SET_OUTPUT, stacks->fd);
    epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, thread->addresses.fd, &(struct epoll_event){EPOLLIN, {thread}});
    epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, stacks->fd, &(struct epoll_event){EPOLLIN, {thread}});
    return true;
}

/* It counts as having the sizes that were wanted, so that they are not asked for again. */
static void open_rings(struct fault_watch *watch, struct thread_faults *thread,
                       const struct ring_sizes *sizes)
{
    thread->sizes = sizes;
    thread->fault_ns = clock_now_ns();
    thread->has_lost = thread->base.fell_short = false;
    if (sizes == &small || watch->ring_bytes > MOST_RING_BYTES || !try_rings(watch, thread, sizes))
        try_rings(watch, thread, &small);
}

static uint64_t prime_from(uint64_t number)
{
    for (uint64_t factor = 2; factor * factor <= number; factor++)
        if (number % factor == 0) {
            number++;
            factor = 1;
        }
    return number;
}

/* The period is a prime that is drawn anew now and then, so that it does not fall into step with a loop. */
static void set_level(struct fault_watch *watch, struct thread_faults *thread, unsigned level)
{
    uint64_t period = prime_from((UINT64_C(1) << level) + random_below(&watch->random, UINT64_C(1) << level));
    if (period != thread->period) {
        ioctl(thread->base.stacks.fd, PERF_EVENT_IOC_PERIOD, &period);
        ioctl(thread->major_fd, PERF_EVENT_IOC_PERIOD, &period);
    }
    thread->level = level;
    thread->period = (uint32_t)period;
    thread->period_ns = clock_now_ns();
}

static const struct perf_event_header *next_record(struct thread_faults *thread, struct perf_buffer *ring,
                                                   uint64_t end)
{
    if (ring->position == end)
        return NULL;
    const struct perf_event_header *record = perf_buffer_record(ring, ring->position);
    ring->position += record->size;
    thread->has_lost |= record->type == PERF_RECORD_LOST;
    return record;
}

static struct fault fault_of(const struct fault_watch *watch, struct thread_faults *thread,
                             const struct fault_sample *sample)
{
    thread->fault_ns = sample->time_ns;
    return (struct fault){sample->time_ns,
                          sample->address,
                          watch->phase == ADDRESSES_ALL ? sample->pc : 0,
                          thread->base.process->pid,
                          thread->base.tid,
                          thread->period,
                          .rarity = watch->phase == WINDOW_EARLY ? (float)watch->rounds : 0};
}

static void drain_stacks(struct fault_watch *watch, struct thread_faults *thread)
{
    struct perf_buffer *ring = &thread->base.stacks;
    int64_t cost_ns = thread->has_switches ? SCRIPT_COST_NS : STACK_COST_NS;
    uint64_t end = perf_buffer_head(ring);
    for (const struct perf_event_header *record; (record = next_record(thread, ring, end));) {
        if (record->type == PERF_RECORD_SAMPLE) {
            const struct fault_sample *sample = (const void *)record;
            fault_unwind(&watch->unwinder, &thread->base, sample, fault_of(watch, thread, sample),
                         &watch->found);
            thread->lost_ns +=
                thread->period * FAULT_LOSS_NS + (thread->has_switches ? SCRIPT_LOSS_NS : STACK_LOSS_NS);
            watch->allowance_ns -= cost_ns;
        }
        perf_buffer_release(ring);
    }
    if (watch->allowance_ns < 0) {
        watch->allowance_ns = STACKS_EACH_LEVEL * cost_ns;
        set_level(watch, thread, MIN(thread->level + 1, HIGHEST_LEVEL));
    }
}

static void drain(struct fault_watch *watch, struct thread_faults *thread)
{
    struct perf_buffer *ring = &thread->addresses;
    drain_stacks(watch, thread);
    uint64_t end = perf_buffer_head(ring);
    for (const struct perf_event_header *record; (record = next_record(thread, ring, end));) {
        if (record->type != PERF_RECORD_SAMPLE)
            continue;
        VEC_PUSH(&watch->found.list, fault_of(watch, thread, (const void *)record));
        thread->lost_ns += ADDRESS_LOSS_NS;
        watch->spare_addresses--;
    }
    perf_buffer_release(ring);
    const struct ring_sizes *sizes = thread->base.fell_short                       ? &deep
                                     : thread->has_lost && thread->sizes == &small ? &large
                                                                                   : thread->sizes;
    if (sizes != thread->sizes || thread->has_switches != process_has_heap_frames(thread->base.process))
        open_rings(watch, thread, sizes);
}

static struct faulting_process *process_of(struct fault_watch *watch, pid_t pid)
{
    for (size_t i = watch->threads.count; i-- > 0;)
        if (watch->threads.items[i]->base.process->pid == pid)
            return watch->threads.items[i]->base.process;
    struct faulting_process process = {pid, .space = space_create(watch->setup->modules, pid)};
    return xmemdup(&process, sizeof process, sizeof process);
}

static bool free_quiet_rings(struct fault_watch *watch, uint64_t now_ns)
{
    VEC_EACH (thread, &watch->threads)
        if ((*thread)->addresses.page && (*thread)->fault_ns + QUIET_NS < now_ns) {
            close_rings(watch, *thread);
            return true;
        }
    return false;
}

static void add_thread(struct fault_watch *watch, struct thread_name name, bool is_alone)
{
    struct thread_faults *thread = xmalloc(sizeof *thread);
    *thread =
        (struct thread_faults){{process_of(watch, name.pid), .tid = name.tid}, .major_fd = -1, .period = 1};
    thread->base.process->thread_count++;
    VEC_PUSH(&watch->threads, thread);
    if (watch->watched_count < FIRST_WATCHED || (is_alone && free_quiet_rings(watch, clock_now_ns())))
        open_rings(watch, thread, watch->watched_count < FIRST_LARGE ? &large : &small);
}

static void bury_threads(struct fault_watch *watch, bool all)
{
    size_t kept = 0;
    VEC_EACH (each, &watch->threads) {
        struct thread_faults *thread = *each;
        struct faulting_process *process = thread->base.process;
        if (!all && !thread->has_ended) {
            watch->threads.items[kept++] = thread;
            continue;
        }
        close_rings(watch, thread);
        VEC_FREE(&thread->base.for_script);
        free(thread);
        if (--process->thread_count)
            continue;
        interpreter_destroy(process->interpreter);
        space_destroy(process->space);
        free(process);
    }
    watch->threads.count = kept;
}

static void poll_unwatched(struct fault_watch *watch, uint64_t now_ns)
{
    for (size_t left = watch->threads.count, polled = 0; left > 0 && polled < POLLED_EACH_ROUND; left--) {
        struct thread_faults *thread = watch->threads.items[watch->next_polled++ % watch->threads.count];
        struct proc_stat stat;
        if (thread->addresses.page || thread->has_ended)
            continue;
        polled++;
        thread->has_ended = !proc_read_stat(thread->base.process->pid, thread->base.tid, &stat);
        bool has_faulted = !thread->has_ended && thread->count && thread->count != stat.faults + 1;
        thread->count = thread->has_ended ? 0 : stat.faults + 1;
        if (has_faulted && ((watch->watched_count >= FIRST_WATCHED && free_quiet_rings(watch, now_ns)) ||
                            watch->watched_count < MOST_WATCHED))
            open_rings(watch, thread, &small);
    }
}

static void hand_over(struct fault_watch *watch)
{
    struct faults *found = &watch->found, *ready = &watch->ready;
    LOCK_SCOPE(&watch->lock);
    if (ready->list.count < MOST_UNTAKEN) {
        VEC_EACH (fault, &found->list)
            fault->first_frame += (uint32_t)ready->frames.count;
        VEC_APPEND(&ready->list, found->list.items, found->list.count);
        VEC_APPEND(&ready->frames, found->frames.items, found->frames.count);
    }
    found->list.count = found->frames.count = 0;
}

/* Each part of a window takes one round, and the addresses are paid for afterwards. */
static void plan_addresses(struct fault_watch *watch)
{
    bool were_taken = watch->phase != ADDRESSES_NONE;
    watch->spare_addresses = MIN(watch->spare_addresses + ADDRESSES_EACH_ROUND, MOST_SAVED_ADDRESSES);
    watch->rounds = watch->phase == ADDRESSES_ALL || watch->phase == WINDOW_EARLY ? 1 : watch->rounds + 1;
    if (watch->phase == WINDOW_EARLY)
        watch->phase = WINDOW_LATE;
    else if (watch->spare_addresses < 0)
        watch->phase = ADDRESSES_NONE;
    else
        watch->phase = were_taken ? ADDRESSES_ALL : WINDOW_EARLY;
    VEC_EACH (thread, &watch->threads)
        if ((*thread)->addresses.page && were_taken == (watch->phase == ADDRESSES_NONE))
            ioctl((*thread)->addresses.fd, were_taken ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

static void make_round(struct fault_watch *watch, uint64_t now_ns)
{
    uint64_t most_lost_ns = 0;
    watch->allowance_ns += (int64_t)ROUND_NS;
    bool has_spare = watch->allowance_ns > (int64_t)FULL_ALLOWANCE_NS;
    watch->allowance_ns = MIN(watch->allowance_ns, (int64_t)FULL_ALLOWANCE_NS);
    VEC_EACH (each, &watch->threads) {
        struct thread_faults *thread = *each;
        if (thread->addresses.page)
            drain(watch, thread);
        if (thread->addresses.page && thread->level &&
            (has_spare || thread->period_ns + PERIOD_AGE_NS < now_ns))
            set_level(watch, thread, thread->level - has_spare);
        most_lost_ns = MAX(most_lost_ns, thread->lost_ns);
        thread->lost_ns = 0;
    }
    atomic_fetch_add(&watch->lost_ns, most_lost_ns);
    plan_addresses(watch);
    poll_unwatched(watch, now_ns);
    bury_threads(watch, false);
    hand_over(watch);
}

static void take_wishes(struct fault_watch *watch)
{
    eventfd_t ignored;
    eventfd_read(watch->wake_fd, &ignored);
    pthread_mutex_lock(&watch->lock);
    thread_names wanted = watch->wanted;
    bool must_forget = watch->must_forget;
    watch->wanted = (thread_names){0};
    watch->must_forget = false;
    pthread_mutex_unlock(&watch->lock);
    if (must_forget)
        bury_threads(watch, true);
    VEC_EACH (name, &wanted)
        add_thread(watch, *name, wanted.count == 1);
    VEC_FREE(&wanted);
}

static void *run(void *argument)
{
    struct fault_watch *watch = argument;
    priority_take_turns();
    fault_unwinder_init(&watch->unwinder, watch->setup);
    for (uint64_t round_ns = 0; !atomic_load(&watch->must_end);) {
        struct epoll_event event;
        int timeout_ms = watch->threads.count ? (int)(clock_until_ns(round_ns) / NS_PER_MS) + 1 : -1;
        bool has_event = epoll_wait(watch->epoll_fd, &event, 1, timeout_ms) == 1;
        struct thread_faults *thread = has_event ? event.data.ptr : NULL;
        if (thread)
            drain(watch, thread);
        else if (has_event)
            take_wishes(watch);
        if (thread && event.events & EPOLLHUP) {
            close_rings(watch, thread);
            thread->has_ended = true;
        }
        uint64_t now_ns = clock_now_ns();
        if (now_ns >= round_ns) {
            make_round(watch, now_ns);
            round_ns = now_ns + ROUND_NS;
        }
    }
    bury_threads(watch, true);
    fault_unwinder_deinit(&watch->unwinder);
    return NULL;
}

static bool may_watch(bool sees_kernel)
{
    AUTO_CLOSE int fd = perf_open_event(0, event_of(sees_kernel, PERF_COUNT_SW_PAGE_FAULTS));
    return fd >= 0;
}

struct fault_watch *fault_watch_create(const struct sampler_setup *setup)
{
    if (!may_watch(false))
        return NULL;
    struct fault_watch *watch = xmalloc(sizeof *watch);
    *watch = (struct fault_watch){setup,
                                  may_watch(true),
                                  .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .allowance_ns = FULL_ALLOWANCE_NS,
                                  .spare_addresses = MOST_SAVED_ADDRESSES,
                                  .random = {clock_now_ns()}};
    epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, watch->wake_fd, &(struct epoll_event){.events = EPOLLIN});
    watch->thread = thread_start("tprof faults", run, watch);
    return watch;
}

void fault_watch_destroy(struct fault_watch *watch)
{
    if (!watch)
        return;
    atomic_store(&watch->must_end, true);
    eventfd_write(watch->wake_fd, 1);
    pthread_join(watch->thread, NULL);
    close(watch->wake_fd);
    close(watch->epoll_fd);
    VEC_FREE(&watch->wanted);
    VEC_FREE(&watch->threads);
    faults_deinit(&watch->ready);
    faults_deinit(&watch->found);
    free(watch);
}

void fault_watch_add(struct fault_watch *watch, pid_t pid, pid_t tid)
{
    LOCK_SCOPE(&watch->lock);
    VEC_PUSH(&watch->wanted, (struct thread_name){pid, tid});
    eventfd_write(watch->wake_fd, 1);
}

void fault_watch_forget(struct fault_watch *watch)
{
    LOCK_SCOPE(&watch->lock);
    watch->wanted.count = 0;
    watch->must_forget = true;
    eventfd_write(watch->wake_fd, 1);
}

uint64_t fault_watch_take_loss_ns(struct fault_watch *watch)
{
    return atomic_exchange(&watch->lost_ns, 0);
}

struct faults fault_watch_take(struct fault_watch *watch)
{
    LOCK_SCOPE(&watch->lock);
    struct faults faults = watch->ready;
    watch->ready = (struct faults){0};
    return faults;
}
