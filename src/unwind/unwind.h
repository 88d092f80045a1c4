/* From registers and stack bytes to frames. One thread at a time may use an unwinder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/registers.h"
#include "base/frame.h"
#include "base/vec.h"
#include "target/memory.h"
#include "target/space.h"

enum unwind_end {
    UNWIND_COMPLETE,
    UNWIND_NEEDS_REGISTERS, /* a caller could only be guessed; with all registers it is learned */
    UNWIND_NEEDS_STACK,     /* a rule reads beyond the copy */
    UNWIND_NO_RULE,
    UNWIND_TOO_DEEP,
};

struct unwind_result {
    const struct raw_frame *frames; /* innermost first; the unwinder's, until its next call */
    size_t depth;                   /* at least 1 */
    enum unwind_end end;
    uint64_t missing;                    /* UNWIND_NEEDS_STACK: the sp of the frame that could not be read */
    uint64_t used_end[MAX_STACK_PIECES]; /* just past the highest byte needed of each piece, or 0 */
};

struct unwinder;

/* It caches by module, so one unwinder serves many processes. */
struct unwinder *unwinder_create(void);
void unwinder_destroy(struct unwinder *unwinder);

/* Where to look for separate debug files, which may hold unwind tables. The folders must outlive it. */
void unwinder_set_debug_dirs(struct unwinder *unwinder, const char *const *folders, size_t count);

/* A frame with all that the values of its variables need. */
struct full_frame {
    struct raw_frame raw;
    uint64_t bias;
    uint64_t cfa;               /* its canonical frame address, or 0 */
    struct registers registers; /* in a caller, only those that unwinding restores are known */
};

typedef VEC(struct full_frame) full_frames;

/* A stack is read from a copy, or else from memory.
 *
 * A copy is the sampler's, which never waits for a debug section to be inflated. Of a sleeper only pc and sp
 * are known; a frame that needs more is passed by reading its code, or by a checked search for its caller.
 * Where that leaves only a guess, it goes on with `may_infer`, and otherwise ends in UNWIND_NEEDS_REGISTERS.
 */
struct stack_request {
    struct space *space;
    const struct registers *registers;
    const struct stack_copy *copy;
    const struct memory *memory; /* with this, it always infers */
    bool may_infer;
    size_t most;       /* frames; 0 for MAX_STACK_DEPTH */
    full_frames *full; /* if not NULL, it is replaced by the same frames with their registers */
    /* One that crosses frames is asked for those in its code, and `script` then gets its own. Its `memory`
     * has to be set. Any other is ignored, and so is NULL. */
    struct interpreter *interpreter;
    struct script_stack *script;
};

/* Every stack is built here: of samples, dumps, arguments, steps and loops. */
struct unwind_result unwind_stack(struct unwinder *unwinder, const struct stack_request *request);
