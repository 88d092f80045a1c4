/* A process that is being controlled, with the means to read its code and its stacks. One thread at a time
 * may use it. Addresses are those of the process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "arch/instruction.h"
#include "symbols/symbols.h"
#include "unwind/unwind.h"

struct live_process {
    pid_t pid;
    struct symbols *symbols;
    struct space *space;
    struct unwinder *unwinder;
    struct decoder *decoder;
    struct live_memory memory;
    uint64_t catch_entry; /* see entry_point_of_catch */
    bool catch_sought;
};

/* The modules and the symbols must outlive it. */
void live_process_init(struct live_process *process, pid_t pid, struct module_set *modules,
                       struct symbols *symbols);
void live_process_deinit(struct live_process *process);

/* Finds a thread to read through, and reads the mappings now. */
MUST_USE struct error *live_process_load(struct live_process *process);

/* Reads through this thread from now on. Call it whenever the process has run for a while. */
void live_process_touch(struct live_process *process, pid_t live_tid);

/* Replaces `frames` with up to `most` of a stopped thread's. */
void live_process_unwind(struct live_process *process, const struct cpu *registers, size_t most,
                         full_frames *frames);

/* For a thread that stands at a function's first instruction; 0 if it cannot be read. */
uint64_t live_process_return_address(const struct live_process *process, const struct cpu *registers);

/* An address within the call, for a frame that is in one. */
uint64_t frame_code_address(const struct full_frame *frame);

/* The function around an address and the calls inlined into it, OUTERMOST first. */
struct position {
    size_t depth; /* at least 1 */
    struct location levels[MAX_INLINE_DEPTH];
};

/* Slow, as symbols_locate is. */
void live_process_locate(struct live_process *process, uint64_t address, struct position *position);

/* For how many levels two positions are in the same call of the same function; 0 in different functions. */
size_t position_shared_depth(const struct position *a, const struct position *b);

/* Whether both are on one line at this level. */
bool position_same_line(const struct position *a, const struct position *b, size_t level);

/* The next stop of a thread that is stepped through a function. */
struct hop {
    enum flow flow;          /* of the instruction that it starts with */
    uint64_t goal, least_sp; /* for stepper_start */
};

enum hop_reach {
    HOP_INSTRUCTION = 0,
    HOP_ALONG_LINE = 1, /* takes in all instructions up to the next branch or the next line */
    HOP_OVER_CALLS = 2,
};

struct tracee_stop;
struct hop live_process_plan_hop(struct live_process *process, const struct tracee_stop *stop,
                                 unsigned reach);
