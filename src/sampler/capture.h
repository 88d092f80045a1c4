/* Copies as much of a thread's stack as is in use, and unwinds the copy. */
#pragma once

#include "sampler/watch.h"

/* Its bytes and frames are the sampler's, and hold until the next capture. */
struct capture {
    struct registers registers;
    struct stack_copy copy;
    struct unwind_result unwound;
    const struct raw_frame *frames; /* the same, with those of a script among them */
    size_t depth;
    bool cut;
    unsigned script_reads;
    bool is_confirmed; /* the first of those, which was hasty */
    bool is_guided;    /* the interpreter still has what it read for an earlier unwinding of it */
    bool lacks_script; /* it has to be read while the thread stands still */
};

/* Fills the copy, from the registers, and reads the frames of a script. It does nothing else, for the thread
 * may be stopped meanwhile. */
void capture_copy(struct sampler *sampler, struct watched_thread *thread, struct capture *capture);

void capture_unwind(struct sampler *sampler, struct watched_thread *thread, struct capture *capture,
                    bool may_infer);

/* The same, for a thread that is stopped or asleep: where the copy falls short or lacks a script, it reads
 * on. Returns whether it had to. */
bool capture_unwind_still(struct sampler *sampler, struct watched_thread *thread, struct capture *capture,
                          bool may_infer);

/* Makes it the thread's present stack. */
void capture_keep(struct sampler *sampler, struct watched_thread *thread, const struct capture *capture,
                  bool asleep);
