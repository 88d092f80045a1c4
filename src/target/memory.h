/* The memory of a live process, and copies of its stacks. */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include "base/memory.h"

struct live_memory {
    struct memory memory;
    pid_t tid; /* any thread that has not exited */
};

struct live_memory live_memory_of(pid_t tid);

/* Reads several runs into one buffer. Returns the bytes that were read before the first that could not be. */
size_t memory_gather(pid_t tid, struct iovec here, const struct iovec *there, size_t count);

/* A read waits while the process changes its mappings or forks, which can take a second. This is the time
 * that the calling thread has spent in slow reads so far. */
uint64_t memory_held_ns(void);

/* The first stack of a process is mapped only as far as it has been touched, and a stack pointer may lie
 * below that. For such a one, returns where the mapping begins; else 0. */
uint64_t stack_start_above(pid_t tid, uint64_t sp);

/* A thread in a signal handler, or in a call from Go to C, has frames on more than one stack. */
enum {
    MAX_STACK_PIECES = 3
};

struct stack_piece {
    uint64_t address;
    size_t size;
    const uint8_t *bytes; /* not owned */
};

/* The bytes of a thread's stack at one moment. The first piece holds the stack pointer. */
struct stack_copy {
    struct stack_piece pieces[MAX_STACK_PIECES];
    size_t count;
};

/* Reads as struct memory does, from the copy alone. */
size_t stack_copy_read(const struct stack_copy *copy, uint64_t address, void *buffer, size_t size);
