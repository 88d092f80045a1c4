/* Steps in terms of the source: into, over, one instruction, out. */
#pragma once

#include "control/live_process.h"
#include "control/stepper.h"

enum step_kind {
    STEP_INTO,
    STEP_OVER,
    STEP_INSTRUCTION,
    STEP_OUT,
};

/* A frame of a stopped thread, as in struct inspected_frame. */
struct step_frame {
    size_t physical, inlined_index;
};

/* Steps from a frame, to which the thread first returns; one instruction is always the innermost frame's.
 * Calls of functions without lines are stepped over, and in such a function a line is an instruction.
 * `frame` becomes the one that the step has ended in. MOVE_GOING says that it could not begin, as there is
 * no caller to step out to. Whatever the result, the caller halts the stepper. */
enum move step_from(struct stepper *stepper, struct live_process *process, enum step_kind kind,
                    struct step_frame *frame);
