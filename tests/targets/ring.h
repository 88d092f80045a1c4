/* The least of an io_uring, for one request at a time. */
#pragma once

#include <fcntl.h>
#include <linux/io_uring.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct ring {
    int fd;
    struct io_uring_params layout;
    char *queues;
    struct io_uring_sqe *request;
};

static inline bool ring_open(struct ring *ring)
{
    *ring = (struct ring){0};
    ring->fd = (int)syscall(SYS_io_uring_setup, 2, &ring->layout);
    ring->queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, IORING_OFF_SQ_RING);
    ring->request = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, IORING_OFF_SQES);
    return ring->fd >= 0;
}

/* Linux has done so since 5.16. */
static inline bool ring_lists_completions(const struct ring *ring)
{
    char text[4096] = "", path[64];
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", ring->fd);
    return read(open(path, O_RDONLY), text, sizeof text - 1) > 0 && strstr(text, "CQEs:");
}

static inline uint32_t *ring_word(const struct ring *ring, uint32_t offset)
{
    return (uint32_t *)(ring->queues + offset);
}

/* Submits the request, and waits for that many completions. */
static inline long ring_submit(struct ring *ring, struct io_uring_sqe request, unsigned awaited)
{
    *ring->request = request;
    __atomic_fetch_add(ring_word(ring, ring->layout.sq_off.tail), 1, __ATOMIC_RELEASE);
    return syscall(SYS_io_uring_enter, ring->fd, 1, awaited, IORING_ENTER_GETEVENTS, NULL, 0);
}

/* False if nothing is complete. */
static inline bool ring_take(struct ring *ring, int *result)
{
    const struct io_cqring_offsets *at = &ring->layout.cq_off;
    uint32_t head = *ring_word(ring, at->head);
    if (head == __atomic_load_n(ring_word(ring, at->tail), __ATOMIC_ACQUIRE))
        return false;
    *result = ((struct io_uring_cqe *)(ring->queues + at->cqes))[head % ring->layout.cq_entries].res;
    __atomic_store_n(ring_word(ring, at->head), head + 1, __ATOMIC_RELEASE);
    return true;
}
