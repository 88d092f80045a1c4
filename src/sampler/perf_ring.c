#include "sampler/perf_ring.h"

#include <asm/perf_regs.h>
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
    SAMPLES_IN_RING = 12,
    MOST_RING_BYTES = 512 << 10
};

/* The registers of a sample, in the kernel's order. */
static const struct {
    uint8_t perf, dwarf;
} sampled_registers[] = {
    {PERF_REG_X86_AX, REGISTER_RAX},  {PERF_REG_X86_BX, REGISTER_RBX},  {PERF_REG_X86_CX, REGISTER_RCX},
    {PERF_REG_X86_DX, REGISTER_RDX},  {PERF_REG_X86_SI, REGISTER_RSI},  {PERF_REG_X86_DI, REGISTER_RDI},
    {PERF_REG_X86_BP, REGISTER_FP},   {PERF_REG_X86_SP, REGISTER_SP},   {PERF_REG_X86_IP, REGISTER_PC},
    {PERF_REG_X86_R8, REGISTER_R8},   {PERF_REG_X86_R9, REGISTER_R9},   {PERF_REG_X86_R10, REGISTER_R10},
    {PERF_REG_X86_R11, REGISTER_R11}, {PERF_REG_X86_R12, REGISTER_R12}, {PERF_REG_X86_R13, REGISTER_R13},
    {PERF_REG_X86_R14, REGISTER_R14}, {PERF_REG_X86_R15, REGISTER_R15},
};

/* After the stack come 8 bytes that say how much of it was filled. */
struct sample_layout {
    struct perf_event_header header;
    uint64_t time_ns, processor, abi;
    uint64_t registers[ARRAY_SIZE(sampled_registers)];
    uint64_t stack_size;
    uint8_t stack[];
};

struct perf_ring {
    int fd;
    struct perf_event_mmap_page *page;
    size_t mapped_size;
    uint64_t position;      /* of the next record; the kernel is told once the caller is done with this one */
    VEC(uint8_t) unwrapped; /* a record that ran over the ring's end */
};

struct perf_ring *perf_ring_open(pid_t tid, uint64_t period_ns, uint32_t stack_size)
{
    size_t page_size = (size_t)getpagesize(), data_size = page_size;
    while (data_size < MIN(SAMPLES_IN_RING * (sizeof(struct sample_layout) + stack_size), MOST_RING_BYTES))
        data_size *= 2;
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_ns,
        .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_stack_user = stack_size,
        .sample_id_all = 1,
        .context_switch = 1,
        .task = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        /* Nobody polls the ring, and each wake-up would cost the target an interrupt. */
        .watermark = 1,
        .wakeup_watermark = UINT32_MAX,
    };
    for (size_t i = 0; i < ARRAY_SIZE(sampled_registers); i++)
        attributes.sample_regs_user |= UINT64_C(1) << sampled_registers[i].perf;

    int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct perf_ring ring = {.fd = fd, .mapped_size = page_size + data_size};
    ring.page = mmap(NULL, ring.mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring.page == MAP_FAILED) {
        close(fd);
        errno = ENOMEM;
        return NULL;
    }
    return xmemdup(&ring, sizeof ring, sizeof ring);
}

void perf_ring_close(struct perf_ring *ring)
{
    if (!ring)
        return;
    munmap(ring->page, ring->mapped_size);
    close(ring->fd);
    VEC_FREE(&ring->unwrapped);
    free(ring);
}

void perf_ring_set_period(struct perf_ring *ring, uint64_t period_ns)
{
    ioctl(ring->fd, PERF_EVENT_IOC_PERIOD, &period_ns);
}

static const struct perf_event_header *take_record(struct perf_ring *ring)
{
    struct perf_event_mmap_page *page = ring->page;
    __atomic_store_n(&page->data_tail, ring->position, __ATOMIC_RELEASE);
    if (ring->position == __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE))
        return NULL;
    const uint8_t *data = (const uint8_t *)page + page->data_offset;
    size_t offset = ring->position % page->data_size, before_end = page->data_size - offset;
    const struct perf_event_header *header = (const void *)(data + offset);
    ring->position += header->size;
    if (header->size <= before_end)
        return header;
    ring->unwrapped.count = 0;
    VEC_APPEND(&ring->unwrapped, data + offset, before_end);
    VEC_APPEND(&ring->unwrapped, data, header->size - before_end);
    return (const void *)ring->unwrapped.items;
}

static const uint64_t *end_of(const struct perf_event_header *header)
{
    return (const uint64_t *)header + header->size / sizeof(uint64_t);
}

static bool read_sample(const struct sample_layout *sample, struct perf_record *record)
{
    if (sample->abi != PERF_SAMPLE_REGS_ABI_64 || !sample->stack_size)
        return false;
    *record = (struct perf_record){.kind = PERF_SAMPLED, .time_ns = sample->time_ns, .copy.count = 1};
    for (size_t i = 0; i < ARRAY_SIZE(sampled_registers); i++)
        registers_set(&record->registers, sampled_registers[i].dwarf, sample->registers[i]);
    record->copy.pieces[0] = (struct stack_piece){
        .address = record->registers.value[REGISTER_SP],
        .size = end_of(&sample->header)[-1],
        .bytes = sample->stack,
    };
    return true;
}

bool perf_ring_next(struct perf_ring *ring, struct perf_record *record)
{
    for (const struct perf_event_header *header; (header = take_record(ring));) {
        if (header->type == PERF_RECORD_SAMPLE && read_sample((const void *)header, record))
            return true;
        if (header->type == PERF_RECORD_SWITCH || header->type == PERF_RECORD_LOST ||
            header->type == PERF_RECORD_EXIT) {
            bool switched = header->type == PERF_RECORD_SWITCH;
            record->time_ns = end_of(header)[-2];
            record->processor = (int)(uint32_t)end_of(header)[-1];
            record->kind = PERF_SWITCHED_OUT;
            if (switched && !(header->misc & PERF_RECORD_MISC_SWITCH_OUT))
                record->kind = PERF_SWITCHED_IN;
            else if (switched && (header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT))
                record->kind = PERF_PREEMPTED;
            return true;
        }
    }
    return false;
}
