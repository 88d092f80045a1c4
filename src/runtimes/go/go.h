/* What the files that read goroutines share. Private to this folder. */
#pragma once

#include "base/dict.h"
#include "runtimes/go/table.h"
#include "runtimes/interpreter.h"

/* The fields of the runtime's structs that are read. A struct within another counts from its own start. */
enum go_field {
    G_STACK,
    G_THREAD,
    G_SAVED,
    G_CALL_SP,
    G_CALL_PC,
    G_STATUS,
    G_ID,
    G_TURNS,
    G_CREATOR,
    G_START,
    G_WAITING,
    SAVED_SP,
    SAVED_PC,
    SAVED_G,
    WAITER_G,
    WAITER_NEXT,
    WAITER_PREVIOUS,
    WAITER_OBJECT,
    WAITER_CHANNEL,
    POLLED_FD,
    POLLED_READER,
    POLLED_WRITER,
    GO_FIELD_COUNT
};

enum {
    MOST_STRUCT_BYTES = 1024
};

/* What holds for every frame with this address. */
struct go_site {
    uint64_t address;   /* in the file, of the call or the instruction */
    int64_t frame_size; /* -1 if it is not Go's */
    uint32_t clues;     /* a bit for each row of waits.c that its functions match */
    bool interrupts, pushes_link, is_root, is_of_runtime, is_own;
    const char *started; /* the name of a goroutine that began in this function; the modules' copy */
    uint64_t creation;   /* its place among the interpreter's `scripts`, once a goroutine was made here */
};

struct go {
    struct interpreter base;
    struct elf_file *file;
    struct go_table table;
    uint32_t at[GO_FIELD_COUNT];
    uint32_t g_size;     /* as far as it is read */
    VEC(uint64_t) lists; /* where the list of all goroutines may be; one, once that is known */
    uint64_t callback;   /* the function by which C calls Go, in the file */
    char *root;          /* the folder of Go's own packages, or NULL */
    struct dict sites;

    /* The goroutine that is being read. */
    uint64_t address;
    uint8_t g[MOST_STRUCT_BYTES];
    uint64_t sp;
    VEC(uint8_t) stack; /* from `sp` on */
};

static inline uint64_t go_word(const struct go *go, const uint8_t *record, enum go_field field)
{
    uint64_t word;
    memcpy(&word, record + go->at[field], sizeof word);
    return word;
}

/* layout.c: fills `at`, `g_size`, `lists`, `callback` and `root`. False if the file lacks something. */
bool go_find_layout(struct go *go);

/* stacks.c */

/* It holds until the next call. */
struct go_site *go_site_at(struct go *go, uint64_t address);

/* Gives the task the frames from this pc, which is the process's, and `sp` outwards. */
void go_walk(struct go *go, uint64_t pc, bool is_return, struct task *task);

/* Adds the outermost frame, which tells where the goroutine was created. */
void go_add_creator(struct go *go, struct task *task);

/* waits.c */

/* A wait of which nothing more is known. */
#define GO_PARKED ((struct task_wait){"gopark", .kind = WAIT_OTHER, .fd = -1})

uint32_t go_clues_of(const char *function);

/* For a task that has just been given its frames. */
struct task_wait go_judge_wait(struct go *go, const struct task *task);
