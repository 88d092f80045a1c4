#include "target/perf_buffer.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

int perf_open_event(pid_t tid, struct perf_event_attr attributes)
{
    attributes.size = sizeof attributes;
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

bool perf_buffer_open(struct perf_buffer *buffer, pid_t tid, struct perf_event_attr attributes, size_t size)
{
    int fd = perf_open_event(tid, attributes);
    if (fd < 0)
        return false;
    void *page = mmap(NULL, (size_t)getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED) {
        close(fd);
        errno = errno == EPERM ? ENOMEM : errno;
        return false;
    }
    *buffer = (struct perf_buffer){fd, .page = page};
    return true;
}

void perf_buffer_close(struct perf_buffer *buffer)
{
    if (!buffer->page)
        return;
    munmap(buffer->page, buffer->page->data_offset + buffer->page->data_size);
    close(buffer->fd);
    VEC_FREE(&buffer->unwrapped);
    buffer->page = NULL;
}

const struct perf_event_header *perf_buffer_record(struct perf_buffer *buffer, uint64_t position)
{
    const struct perf_event_header *header = perf_buffer_at(buffer, position);
    size_t before_end = buffer->page->data_size - (position & (buffer->page->data_size - 1));
    if (header->size <= before_end)
        return header;
    buffer->unwrapped.count = 0;
    VEC_APPEND(&buffer->unwrapped, header, before_end);
    VEC_APPEND(&buffer->unwrapped, perf_buffer_at(buffer, 0), header->size - before_end);
    return (const void *)buffer->unwrapped.items;
}

bool perf_read_user_state(const void *fields, struct registers *registers, struct stack_copy *copy)
{
    /* After the stack come 8 bytes that say how much of it was filled. */
    const struct {
        uint64_t abi, registers[PERF_REGISTER_COUNT], stack_size, stack[];
    } *state = fields;
    if (state->abi != PERF_SAMPLE_REGS_ABI_64 || !state->stack_size)
        return false;
    *registers = registers_from_perf(state->registers);
    *copy = (struct stack_copy){.count = 1};
    copy->pieces[0] = (struct stack_piece){.address = registers->value[REGISTER_SP],
                                           .size = state->stack[state->stack_size / sizeof(uint64_t)],
                                           .bytes = (const uint8_t *)state->stack};
    return true;
}
