/* A task of a runtime, as one reading has found it: one of asyncio, or a goroutine. */
#pragma once

#include "base/activity.h"
#include "base/frame.h"

enum task_state {
    TASK_UNKNOWN,   /* it could not be read, and may have ended */
    TASK_ABSENT,    /* it has ended, or is one of the runtime's own and has nothing to do */
    TASK_UNCHANGED, /* since the reading whose stamp was given */
    TASK_NEW,
    TASK_READY, /* it waits for a thread to run it */
    TASK_SUSPENDED,
    TASK_RUNNING, /* on some thread, which may be asleep in a call */
};

struct address_span {
    uint64_t start, size;
};

static inline bool span_has(struct address_span span, uint64_t address)
{
    return address - span.start < span.size;
}

/* It is plain data without padding. */
struct task_wait {
    const char *call; /* in place of a system call's name; it is static */
    uint64_t address; /* of the lock or channel, or 0 */
    enum wait_kind kind;
    enum call_use use;
    enum wait_purpose purpose;
    int fd; /* or -1 */
};

/* A zeroed one is unknown. */
struct task {
    enum task_state state;
    uint64_t stamp;       /* another one means that it has run */
    uint64_t id;          /* tells the tasks apart that had one address, or 0 */
    const char *function; /* with which it began; the modules' copy */
    raw_frames frames;    /* innermost first */
    bool cut, has_own_code;
    bool has_creator; /* the last frame is the statement that began it */
    bool is_outline;  /* it was running, so only that frame and the one of its function are known */
    /* The same for tasks of one function that are parked at the same depth in the same way; 0 if they run. */
    uint64_t likeness;
    struct address_span span; /* while a thread runs it, the `sp` of its function's frame lies here */
    struct task_wait wait;    /* if it is suspended */
};

/* Makes it unknown, and keeps the memory of its frames. */
static inline void task_reset(struct task *task)
{
    *task = (struct task){.frames = {task->frames.items, 0, task->frames.capacity}};
}

/* Replaces all frames but the creator's. */
static inline void task_take_frames(struct task *task, const struct raw_frame *frames, size_t depth)
{
    struct raw_frame last = task->frames.items[task->frames.count - 1];
    task->frames.count = 0;
    VEC_APPEND(&task->frames, frames, depth);
    if (task->has_creator)
        VEC_PUSH(&task->frames, last);
    task->is_outline = false;
}
