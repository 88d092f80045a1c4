#include "target/memory.h"

#include <elf.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/proc.h"

#define SLOW_READ_NS NS_PER_MS

static _Thread_local uint64_t held_ns;

size_t memory_gather(pid_t tid, struct iovec here, const struct iovec *there, size_t count)
{
    uint64_t began_ns = clock_now_ns();
    ssize_t got = process_vm_readv(tid, &here, 1, there, count, 0);
    uint64_t spent_ns = clock_now_ns() - began_ns;
    /* A nanosecond for each byte is the copying itself. */
    held_ns += spent_ns > SLOW_READ_NS + here.iov_len ? spent_ns : 0;
    return got < 0 ? 0 : (size_t)got;
}

uint64_t memory_held_ns(void)
{
    return held_ns;
}

static size_t read_live(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    return memory_gather(((const struct live_memory *)memory)->tid, (struct iovec){buffer, size},
                         &(struct iovec){(void *)address, size}, 1);
}

struct live_memory live_memory_of(pid_t tid)
{
    return (struct live_memory){.memory.read = read_live, .tid = tid};
}

uint64_t stack_start_above(pid_t tid, uint64_t sp)
{
    enum {
        LARGEST_STACK = 1 << 30
    };
    struct live_memory live = live_memory_of(tid);
    uint64_t within = proc_read_auxv(tid, AT_RANDOM); /* which lies on that stack */
    uint64_t page_size = (uint64_t)getpagesize(), low = sp / page_size, high = within / page_size;
    if (within - sp > LARGEST_STACK || memory_read(&live.memory, sp, &(char){0}, 1) ||
        !memory_read(&live.memory, within, &(char){0}, 1))
        return 0;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        *(memory_read(&live.memory, middle * page_size, &(char){0}, 1) ? &high : &low) = middle;
    }
    return high * page_size;
}

size_t stack_copy_read(const struct stack_copy *copy, uint64_t address, void *buffer, size_t size)
{
    for (const struct stack_piece *piece = copy->pieces; piece < copy->pieces + copy->count; piece++) {
        uint64_t offset = address - piece->address;
        if (offset < piece->size) {
            size = MIN(size, piece->size - offset);
            memcpy(buffer, piece->bytes + offset, size);
            return size;
        }
    }
    return 0;
}
