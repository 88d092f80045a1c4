/* The runtime of one process, where it has frames or tasks that the threads' stacks do not show. Each
 * language implements `struct interpreter_kind`. Any memory is safe: every length and chain is bounded. One
 * thread at a time may use an interpreter. Thread ids here are those of the target's own pid namespace. */
#pragma once

#include "base/activity.h"
#include "base/memory.h"
#include "base/variable.h"
#include "elf/elf_file.h"
#include "runtimes/task.h"
#include "target/memory_cache.h"
#include "target/space.h"

struct script_frame {
    uint64_t place;  /* its address in the interpreter's `scripts` */
    uint64_t record; /* where the runtime keeps it */
    uint64_t anchor; /* within the native frame that runs it; 0 if each has a frame of a `loop` of its own */
};

/* A zeroed one is empty. */
struct script_stack {
    VEC(struct script_frame) frames; /* innermost first */
    bool is_broken;                  /* it could not be read, and has no frames */
};

enum script_reading {
    READ_HASTILY,  /* what hardly ever changes is taken from memory, and has to be confirmed */
    READ_AS_USUAL, /* it may miss a thread that is new to the runtime */
    READ_THOROUGHLY,
};

/* What the runtime makes of a sleep on a futex. It is plain data without padding. */
struct script_wait {
    uint64_t address; /* of the lock or condition; 0 if the runtime has nothing to say */
    const char *name; /* or NULL; it lives as long as the modules */
    /* The sleep is still one for this lock while the word at `link_at` is `link`. */
    uint64_t futex, link_at, link;
    /* The owner's pthread_t is at `owner_at`; or with `held_at`, which is then not 0, at `owner_offset` from
     * what `owner_at` points to. */
    uint64_t owner_at, held_at, owner_offset;
    enum wait_kind kind;
    pid_t owner;             /* or 0 */
    uint32_t has_local_name; /* which means nothing to other threads */
    uint16_t is_for_work;
    uint16_t is_global; /* the one lock of the whole runtime, whose waiters only wake to look again */
};

/* Reads the owner anew, or forgets all if the futex is no longer this lock's. */
void script_wait_refresh(struct script_wait *wait, const struct memory *memory, uint64_t futex);

typedef VEC(uint64_t) task_list;

struct interpreter {
    const struct interpreter_kind *kind;
    struct module_set *modules;
    const struct module *module, *scripts;
    uint64_t bias;
    pid_t pid;           /* 0 for a core file */
    const char *problem; /* translated, if its frames cannot be read; nothing below is then called */
    /* In the module's file: the parts of the function that runs bytecode, and the code of a program that has
     * the runtime linked in. The rest is machinery. */
    struct address_span loops[2], hosts[2];
    const struct memory *memory; /* the caller sets it for each call */
    uint64_t loop_distance; /* and for a thorough reading, this: from the innermost loop's frame to the next,
                               or 0 */
};

struct interpreter_kind {
    const char *module_path;           /* of its scripts */
    const char *launcher, *event_loop; /* patterns of its executable's name, and of a file that runs tasks */
    bool is_native; /* it runs machine code, so it has tasks but no stacks, names or values to add */
    bool (*is_in)(const struct module *module, const struct elf_file *file);
    /* Returns its own larger struct, which begins with a copy of `base`. */
    struct interpreter *(*create)(const struct interpreter *base, const struct elf_file *file);
    void (*destroy)(struct interpreter *interpreter);

    /* For a thread that stands still. */
    void (*read_stack)(struct interpreter *interpreter, pid_t tid, enum script_reading reading,
                       struct script_stack *stack);
    /* Whether the last reading holds. The thread may run again by now. */
    bool (*confirm_stack)(struct interpreter *interpreter);
    struct script_wait (*judge_futex)(struct interpreter *interpreter, const struct script_stack *stack,
                                      uint64_t futex);
    /* The caller frees it. NULL if the runtime has none for it. */
    char *(*name_thread)(struct interpreter *interpreter, pid_t tid, const struct script_stack *stack);
    /* As variables_read, for the frame with this record. */
    void (*read_variables)(struct interpreter *interpreter, uint64_t record, const uint32_t *path,
                           size_t path_length, variable_list *variables);

    /* False if the list changed while it was read, so that some may be missing. */
    bool (*list_tasks)(struct interpreter *interpreter, struct space *space, task_list *tasks);
    /* Into a task that has been reset. `cache` is the one that `memory` is of, or NULL. `known_stamp` may be
     * 0. */
    void (*read_task)(struct interpreter *interpreter, struct memory_cache *cache, uint64_t address,
                      uint64_t known_stamp, struct task *task);
    /* The `function` of a task that began with this frame, or NULL. */
    const char *(*name_root)(struct interpreter *interpreter, const struct raw_frame *frame);
    /* The caller frees it. */
    char *(*name_task)(struct interpreter *interpreter, uint64_t address, const struct task *task);
};

extern const struct interpreter_kind python_kind, go_kind;
