#include "sampler/engines/perf_ring.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "base/clock.h"

/* A ring is read every few samples. A small one stays in the cache, and within an ordinary user's limit. */
enum {
    MOST_RING_BYTES = 512 << 10
};

struct sample_head {
    struct perf_event_header header;
    uint64_t pid_and_tid, time_ns, id, processor;
    uint64_t chain[]; /* if it was asked for: its length, a mark, and the addresses */
};

struct perf_ring {
    pid_t tid;
    bool has_chains;
    struct perf_buffer buffer; /* of the event that samples it as it runs */
    int leaving_fd;
    uint64_t running_id;
    size_t sample_size;
    bool was_full; /* when it was last released, with records left in it */
};

/* Beside the registers, three words go with the stack. */
static size_t sample_size(const struct perf_setup *setup)
{
    return sizeof(struct sample_head) + setup->stack_size +
           (PERF_REGISTER_COUNT + 3U + (setup->has_chains ? PERF_MAX_STACK_DEPTH + 2U : 0)) *
               sizeof(uint64_t);
}

size_t perf_ring_size(const struct perf_setup *setup)
{
    size_t size = (size_t)getpagesize();
    while (size < MIN(setup->samples * sample_size(setup), MOST_RING_BYTES))
        size *= 2;
    return size;
}

static struct perf_event_attr event_of(uint64_t event, uint64_t period, const struct perf_setup *setup)
{
    return (struct perf_event_attr){
        .config = event,
        .sample_period = period,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                       (setup->has_chains ? PERF_SAMPLE_CALLCHAIN : 0),
        .exclude_callchain_user = 1,
        .sample_regs_user = registers_perf_mask(),
        .sample_stack_user = setup->stack_size,
        .sample_id_all = 1,
        .context_switch = event == PERF_COUNT_SW_CPU_CLOCK,
        .task = event == PERF_COUNT_SW_CPU_CLOCK,
        /* Nobody polls the ring, and each wake-up would cost the target an interrupt. */
        .watermark = 1,
        .wakeup_watermark = UINT32_MAX,
    };
}

static bool open_events(struct perf_ring *ring, pid_t tid, const struct perf_setup *setup)
{
    if (!perf_buffer_open(&ring->buffer, tid, event_of(PERF_COUNT_SW_CPU_CLOCK, setup->period_ns, setup),
                          perf_ring_size(setup)))
        return false;
    ring->leaving_fd =
        perf_open_event(tid, event_of(PERF_COUNT_SW_CONTEXT_SWITCHES, setup->leaving_period, setup));
    return ring->leaving_fd >= 0 &&
           ioctl(ring->leaving_fd, PERF_EVENT_IOC_SET_OUTPUT, ring->buffer.fd) == 0 &&
           ioctl(ring->buffer.fd, PERF_EVENT_IOC_ID, &ring->running_id) == 0;
}

struct perf_ring *perf_ring_open(pid_t tid, const struct perf_setup *setup)
{
    struct perf_ring *ring = xmalloc(sizeof *ring);
    *ring = (struct perf_ring){
        .tid = tid, .leaving_fd = -1, .sample_size = sample_size(setup), .has_chains = setup->has_chains};
    if (open_events(ring, tid, setup))
        return ring;
    int refusal = errno;
    perf_ring_close(ring);
    errno = refusal;
    return NULL;
}

struct perf_ring *perf_ring_open_idle(void)
{
    return perf_ring_open(0, &(struct perf_setup){NS_PER_S, UINT32_MAX, sizeof(uint64_t), 1, false});
}

void perf_ring_close(struct perf_ring *ring)
{
    if (!ring)
        return;
    close_descriptor(&ring->leaving_fd);
    perf_buffer_close(&ring->buffer);
    free(ring);
}

void perf_ring_set_period(struct perf_ring *ring, uint64_t period_ns)
{
    ioctl(ring->buffer.fd, PERF_EVENT_IOC_PERIOD, &period_ns);
}

void perf_ring_set_leaving_period(struct perf_ring *ring, uint64_t period)
{
    ioctl(ring->leaving_fd, PERF_EVENT_IOC_PERIOD, &period);
}

static uint64_t word_at(const struct perf_ring *ring, uint64_t position)
{
    return *(const uint64_t *)perf_buffer_at(&ring->buffer, position);
}

bool perf_ring_is_empty(const struct perf_ring *ring)
{
    return perf_buffer_is_empty(&ring->buffer);
}

static bool is_full(const struct perf_ring *ring)
{
    return perf_buffer_head(&ring->buffer) - ring->buffer.page->data_tail + ring->sample_size >=
           ring->buffer.page->data_size;
}

bool perf_ring_has_overflowed(const struct perf_ring *ring)
{
    return ring->was_full || is_full(ring);
}

void perf_ring_release(struct perf_ring *ring)
{
    ring->was_full = !perf_ring_is_empty(ring) && is_full(ring);
    perf_buffer_release(&ring->buffer);
}

bool perf_ring_next(struct perf_ring *ring, uint64_t until_ns, struct perf_record *record)
{
    while (!perf_ring_is_empty(ring)) {
        const struct perf_event_header *header = perf_buffer_at(&ring->buffer, ring->buffer.position);
        /* The thread, time, id and processor begin a sample, and end any other record. */
        const uint64_t word = sizeof(uint64_t);
        uint64_t stamp =
            ring->buffer.position + (header->type == PERF_RECORD_SAMPLE ? 2 * word : header->size - 3 * word);
        *record = (struct perf_record){.time_ns = word_at(ring, stamp),
                                       .processor = (int)(uint32_t)word_at(ring, stamp + 2 * word),
                                       .position = ring->buffer.position};
        if (record->time_ns > until_ns && header->type != PERF_RECORD_LOST)
            return false;
        ring->buffer.position += header->size;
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
                           struct perf_sample *sample)
{
    const struct sample_head *head = (const void *)perf_buffer_record(&ring->buffer, record->position);
    size_t words = ring->has_chains ? 1 + head->chain[0] : 0;
    *sample = (struct perf_sample){
        .is_leaving = record->kind == PERF_LEFT,
        .is_in_kernel = (head->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
        .chain = head->chain + 2,
        .chain_length = MAX(words, 2) - 2,
    };
    if (!perf_read_user_state(head->chain + words, &sample->registers, &sample->copy))
        return false;
    sample->is_in_fault = sample->is_in_kernel && registers_perf_show_fault(head->chain + words + 1);
    return true;
}
