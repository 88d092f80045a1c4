#include "target/memory.h"

#include <elf.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#include "target/proc.h"

static size_t read_live(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct iovec here = {buffer, size}, there = {(void *)address, size};
    ssize_t got = process_vm_readv(((const struct live_memory *)memory)->tid, &here, 1, &there, 1, 0);
    return got < 0 ? 0 : (size_t)got;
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
