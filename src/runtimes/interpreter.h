/* The runtime of one process, where it has frames or tasks that the threads' stacks do not show. Each
 * language implements `struct interpreter_kind`. Any memory is safe: every length and chain is bounded. One
 * thread at a time may use an interpreter. Thread ids here are those of the target's own pid namespace.
 *
 * A script's frames lie either in the heap, from where `read_stack` takes them while the thread stands still,
 * or on the native stack, where the unwinder meets them and calls `cross`. */
#pragma once

#include "arch/registers.h"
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
    /* Within the native frame that runs it, and for `cross` its sp; 0 if each has a frame of a `loop`. */
    uint64_t anchor;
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
    pid_t owner; /* or 0 */
    enum lock_naming {
        NAMED_GLOBALLY,
        NAMED_LOCALLY, /* which means nothing to other threads */
        NAMED_BY_TYPE,
    } naming;
    uint8_t purpose;  /* an enum wait_purpose */
    bool is_global;   /* the one lock of the whole runtime */
    bool is_untimed;  /* its waiters only wake to look again */
    bool is_fleeting; /* the owner is in no fixed place, so only judge_futex can read it anew */
};

/* Reads the owner anew, or forgets all if the futex is no longer this lock's. */
void script_wait_refresh(struct script_wait *wait, const struct memory *memory, uint64_t futex);

typedef VEC(uint64_t) task_list;

/* One native frame, which may be in the runtime's code. */
struct crossing {
    struct registers registers; /* then its caller's */
    bool is_return;
    const struct raw_frame *frame;
    const struct space *space;
    uint64_t sp;                /* the frame's; to be changed if it lies on another stack than it points to */
    const struct memory *stack; /* gives single words */
    struct script_stack *script; /* takes the frames that it runs */
    enum frame_role role;        /* of the native frame afterwards */
};

static inline void crossing_add(struct crossing *crossing, struct script_frame frame)
{
    frame.anchor = crossing->frame->sp;
    VEC_PUSH(&crossing->script->frames, frame);
    crossing->role = FRAME_OF_MACHINERY;
}

/* 0 unless there is a link register, and it is known. */
static inline uint64_t crossing_link(const struct crossing *crossing)
{
    const struct registers *registers = &crossing->registers;
    return registers_has(registers, REGISTER_LINK)
               ? return_address_of(registers->value[REGISTER_LINK % REGISTER_COUNT])
               : 0;
}

static inline void crossing_go_to(struct crossing *crossing, uint64_t pc, uint64_t sp, uint64_t fp)
{
    crossing->registers.known = 0;
    registers_set(&crossing->registers, REGISTER_PC, return_address_of(pc));
    registers_set(&crossing->registers, REGISTER_SP, sp);
    registers_set(&crossing->registers, REGISTER_FP, fp);
}

enum crossed {
    CROSSED_NOTHING, /* the code is not the runtime's */
    CROSSED_TO_CALLER,
    CROSSED_AT_ROOT,
    CROSSED_IN_VAIN,
};

/* What the runtime holds a thread up for. It becomes a frame of the script, which calls native frame `frame`.
 */
struct runtime_pause {
    const char *name; /* or NULL */
    size_t frame;
};

struct interpreter {
    const struct interpreter_kind *kind;
    struct module_set *modules;
    const struct module *module, *scripts;
    uint64_t bias, code_address; /* which is any in the module's code */
    bool has_generated_code;     /* when it was created */
    pid_t pid;                   /* 0 for a core file */
    const char *problem;         /* translated, if its frames cannot be read; nothing below is then called */
    /* In the module's file: the parts of the function that runs bytecode, and the code of a program that has
     * the runtime linked in. The rest is machinery. */
    struct address_span loops[2], hosts[2];
    /* Likewise, the functions that collect garbage, unless it has `find_pause`. */
    VEC(struct address_span) collectors;
    const struct memory *memory; /* the caller sets it for each call */
    uint64_t loop_distance; /* and for a thorough reading, this: from the innermost loop's frame to the next,
                               or 0 */
};

struct interpreter_kind {
    const char *module_path;           /* of its scripts */
    const char *launcher, *event_loop; /* patterns of its executable's name, and of a file that runs tasks */
    const char *caveat;                /* on its scripts' lines, passed through _; or NULL */
    bool is_native;   /* it runs machine code, so it has tasks but no stacks, names or values to add */
    bool needs_stops; /* its frames can be named only while their thread stands */
    bool (*is_in)(const struct module *module, const struct elf_file *file);
    /* Returns its own larger struct, which begins with a copy of `base`. */
    struct interpreter *(*create)(const struct interpreter *base, const struct elf_file *file);
    void (*destroy)(struct interpreter *interpreter);

    /* Where the relative paths of its scripts may begin, a line each, or NULL. The caller frees it. */
    char *(*list_source_folders)(pid_t pid);

    enum crossed (*cross)(struct interpreter *interpreter, struct crossing *crossing);
    /* Gets the native frames that the innermost one of the script has called, or all if there is none. It may
     * be NULL. */
    struct runtime_pause (*find_pause)(struct interpreter *interpreter, const struct raw_frame *frames,
                                       size_t count);

    /* For a thread that stands still. */
    void (*read_stack)(struct interpreter *interpreter, pid_t tid, enum script_reading reading,
                       struct script_stack *stack);
    /* Whether the last reading holds. The thread may run again by now. */
    bool (*confirm_stack)(struct interpreter *interpreter);
    /* This and all that follow may be NULL. */
    struct script_wait (*judge_futex)(struct interpreter *interpreter, pid_t tid,
                                      const struct script_stack *stack, uint64_t futex);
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

extern const struct interpreter_kind python_kind, go_kind, hotspot_kind, v8_kind, beam_kind;

/* Whether there is an interpreter whose frames the unwinder reads. */
static inline bool interpreter_crosses(const struct interpreter *interpreter)
{
    return interpreter && !interpreter->problem && interpreter->kind->cross;
}

/* `span` is in the module's file. */
static inline bool interpreter_has_frame_in(const struct interpreter *interpreter,
                                            const struct raw_frame *frame, struct address_span span)
{
    return frame->module == interpreter->module && span_has(span, frame->address - frame->is_return);
}
