#include "sampler/engines/perf_ring.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/vec.h"

/* A ring is read every few samples. A small one stays in the cache, and within an ordinary user's limit. */
enum {
    MOST_RING_BYTES = 512 << 10
};

/* After the stack come 8 bytes that say how much of it was filled. */
struct sample_layout {
    struct perf_event_header header;
    uint64_t pid_and_tid, time_ns, id, processor, abi;
    uint64_t registers[REGISTER_COUNT];
    uint64_t stack_size;
    uint8_t stack[];
};

struct perf_ring {
    pid_t tid;
    int running_fd, leaving_fd;
    uint64_t running_id;
    struct perf_event_mmap_page *page;
    size_t mapped_size, sample_size;
    uint64_t position;      /* of the next record */
    VEC(uint8_t) unwrapped; /* a sample that ran over the ring's end */
};

size_t perf_ring_size(const struct perf_setup *setup)
{
    size_t size = (size_t)getpagesize();
    while (size < MIN(setup->samples * (sizeof(struct sample_layout) + setup->stack_size), MOST_RING_BYTES))
        size *= 2;
    return size;
}

static int open_event(pid_t tid, uint64_t event, uint64_t period, uint32_t stack_size)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = event,
        .sample_period = period,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = registers_perf_mask(),
        .sample_stack_user = stack_size,
        .sample_id_all = 1,
        .context_switch = event == PERF_COUNT_SW_CPU_CLOCK,
        .task = event == PERF_COUNT_SW_CPU_CLOCK,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        /* Nobody polls the ring, and each wake-up would cost the target an interrupt. */
        .watermark = 1,
        .wakeup_watermark = UINT32_MAX,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool open_events(struct perf_ring *ring, pid_t tid, const struct perf_setup *setup)
{
    ring->running_fd = open_event(tid, PERF_COUNT_SW_CPU_CLOCK, setup->period_ns, setup->stack_size);
    if (ring->running_fd < 0)
        return false;
    ring->page = mmap(NULL, ring->mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->running_fd, 0);
    if (ring->page == MAP_FAILED) {
        errno = errno == EPERM ? ENOMEM : errno;
        return false;
    }
    ring->leaving_fd =
        open_event(tid, PERF_COUNT_SW_CONTEXT_SWITCHES, setup->leaving_period, setup->stack_size);
    return ring->leaving_fd >= 0 &&
           ioctl(ring->leaving_fd, PERF_EVENT_IOC_SET_OUTPUT, ring->running_fd) == 0 &&
           ioctl(ring->running_fd, PERF_EVENT_IOC_ID, &ring->running_id) == 0;
}

struct perf_ring *perf_ring_open(pid_t tid, const struct perf_setup *setup)
{
    struct perf_ring *ring = xmalloc(sizeof *ring);
    *ring = (struct perf_ring){.tid = tid,
                               .leaving_fd = -1,
                               .page = MAP_FAILED,
                               .mapped_size = (size_t)getpagesize() + perf_ring_size(setup),
                               .sample_size =
                                   sizeof(struct sample_layout) + setup->stack_size + sizeof(uint64_t)};
    if (open_events(ring, tid, setup))
        return ring;
    int refusal = errno;
    perf_ring_close(ring);
    errno = refusal;
    return NULL;
}

struct perf_ring *perf_ring_open_idle(void)
{
    return perf_ring_open(0, &(struct perf_setup){NS_PER_S, UINT32_MAX, sizeof(uint64_t), 1});
}

void perf_ring_close(struct perf_ring *ring)
{
    if (!ring)
        return;
    close_descriptor(&ring->leaving_fd);
    if (ring->page != MAP_FAILED)
        munmap(ring->page, ring->mapped_size);
    close_descriptor(&ring->running_fd);
    VEC_FREE(&ring->unwrapped);
    free(ring);
}

void perf_ring_set_period(struct perf_ring *ring, uint64_t period_ns)
{
    ioctl(ring->running_fd, PERF_EVENT_IOC_PERIOD, &period_ns);
}

void perf_ring_set_leaving_period(struct perf_ring *ring, uint64_t period)
{
    ioctl(ring->leaving_fd, PERF_EVENT_IOC_PERIOD, &period);
}

static uint64_t head_of(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

/* No word runs over the ring's end. */
static const void *at(const struct perf_ring *ring, uint64_t position)
{
    return (const uint8_t *)ring->page + ring->page->data_offset + position % ring->page->data_size;
}

static uint64_t word_at(const struct perf_ring *ring, uint64_t position)
{
    return *(const uint64_t *)at(ring, position);
}

bool perf_ring_is_empty(const struct perf_ring *ring)
{
    return ring->position == head_of(ring);
}

bool perf_ring_is_full(const struct perf_ring *ring)
{
    return head_of(ring) - ring->page->data_tail + ring->sample_size >= ring->page->data_size;
}

void perf_ring_release(struct perf_ring *ring)
{
    __atomic_store_n(&ring->page->data_tail, ring->position, __ATOMIC_RELEASE);
}

bool perf_ring_next(struct perf_ring *ring, uint64_t until_ns, struct perf_record *record)
{
    while (!perf_ring_is_empty(ring)) {
        const struct perf_event_header *header = at(ring, ring->position);
        /* The thread, time, id and processor begin a sample, and end any other record. */
        const uint64_t word = sizeof(uint64_t);
        uint64_t stamp =
            ring->position + (header->type == PERF_RECORD_SAMPLE ? 2 * word : header->size - 3 * word);
        *record = (struct perf_record){.time_ns = word_at(ring, stamp),
                                       .processor = (int)(uint32_t)word_at(ring, stamp + 2 * word),
                                       .position = ring->position};
        if (record->time_ns > until_ns)
            return false;
        ring->position += header->size;
        /* The events stay with a thread that execs, but its id is then that of the main thread. */
        if (header->type == PERF_RECORD_EXIT || (pid_t)(word_at(ring, stamp - word) >> 32) != ring->tid)
            record->kind = PERF_EXITED;
        else if (header->type == PERF_RECORD_SAMPLE)
            record->kind = word_at(ring, stamp + word) == ring->running_id ? PERF_RAN : PERF_LEFT;
        else if (header->type == PERF_RECORD_SWITCH && !(header->misc & PERF_RECORD_MISC_SWITCH_OUT))
            record->kind = PERF_SWITCHED_IN;
        else if (header->type == PERF_RECORD_SWITCH)
            record->kind = header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? PERF_PREEMPTED : PERF_SLEPT;
        else if (header->type == PERF_RECORD_LOST)
            record->kind = PERF_LOST;
        else
            continue;
        return true;
    }
    return false;
}

bool perf_ring_read_sample(struct perf_ring *ring, const struct perf_record *record,
                           struct registers *registers, struct stack_copy *copy)
{
    const struct sample_layout *sample = at(ring, record->position);
    size_t size = sample->header.size,
           before_end = ring->page->data_size - record->position % ring->page->data_size;
    if (size > before_end) {
        ring->unwrapped.count = 0;
        VEC_APPEND(&ring->unwrapped, sample, before_end);
        VEC_APPEND(&ring->unwrapped, at(ring, 0), size - before_end);
        sample = (const void *)ring->unwrapped.items;
    }
    if (sample->abi != PERF_SAMPLE_REGS_ABI_64 || !sample->stack_size)
        return false;
    *registers = registers_from_perf(sample->registers);
    *copy = (struct stack_copy){.count = 1};
    copy->pieces[0] = (struct stack_piece){
        .address = registers->value[REGISTER_SP],
        .size = word_at(ring, record->position + size - sizeof(uint64_t)),
        .bytes = sample->stack,
    };
    return true;
}
