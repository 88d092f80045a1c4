/* A perf event with the ring buffer that the kernel writes its records to. Only opening and closing make
 * system calls. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "arch/registers.h"
#include "base/vec.h"
#include "target/memory.h"

/* The kernel keeps a whole record under 64 KiB. */
enum {
    PERF_MAX_STACK = 63 * 1024
};

/* A zeroed one is closed. */
struct perf_buffer {
    int fd;
    struct perf_event_mmap_page *page;
    uint64_t position;      /* of the next record */
    VEC(uint8_t) unwrapped; /* a record that ran over the ring's end */
};

/* A software event on the monotonic clock; -1 and errno if it is refused. A tid of 0 is the calling thread.
 */
int perf_open_event(pid_t tid, struct perf_event_attr attributes);

/* `size` is a power of two, and whole pages. False, with errno, if the event or its memory is refused. */
bool perf_buffer_open(struct perf_buffer *buffer, pid_t tid, struct perf_event_attr attributes, size_t size);
void perf_buffer_close(struct perf_buffer *buffer);

static inline uint64_t perf_buffer_head(const struct perf_buffer *buffer)
{
    return __atomic_load_n(&buffer->page->data_head, __ATOMIC_ACQUIRE);
}

static inline bool perf_buffer_is_empty(const struct perf_buffer *buffer)
{
    return buffer->position == perf_buffer_head(buffer);
}

/* One word, which never runs over the ring's end. */
static inline const void *perf_buffer_at(const struct perf_buffer *buffer, uint64_t position)
{
    return (const uint8_t *)buffer->page + buffer->page->data_offset +
           (position & (buffer->page->data_size - 1));
}

/* A whole record that has not been released. It holds until the next call. */
const struct perf_event_header *perf_buffer_record(struct perf_buffer *buffer, uint64_t position);

/* Gives the room of the records before `position` back to the kernel. */
static inline void perf_buffer_release(struct perf_buffer *buffer)
{
    __atomic_store_n(&buffer->page->data_tail, buffer->position, __ATOMIC_RELEASE);
}

/* Reads the registers and the stack with which a sample ends. False if the thread had none in user space. */
bool perf_read_user_state(const void *fields, struct registers *registers, struct stack_copy *copy);
