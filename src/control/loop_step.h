/* Step until it repeats: finds the loop that a paused thread is not leaving, and follows some of its turns.
 */
#pragma once

#include "control/step.h"

#define LOOP_STEP_LIMIT_NS (10 * NS_PER_S)

enum loop_verdict {
    LOOP_NOT_FOUND,
    LOOP_PROGRESSES, /* its variables keep taking new values */
    LOOP_UNDECIDED,  /* what ends it lies outside its frame */
    LOOP_ENDLESS,    /* as it seems: its state goes round, and it makes no system call */
};

struct loop_variable {
    char *name;
    uint64_t changes; /* in how many of the turns */
};

struct loop_report {
    enum loop_verdict verdict;
    char *seen, *meaning;       /* translated sentences */
    VEC(struct location) cycle; /* its lines, in the order in which they ran; the strings are the symbols' */
    VEC(struct loop_variable) variables; /* those that have a value */
    uint64_t turns;
};

/* Takes LOOP_STEP_LIMIT_NS at most. With MOVE_ARRIVED it fills `report`, and if there is a loop the thread
 * stands at its head, in `frame`. Whatever the result, the caller halts the stepper. */
enum move loop_step(struct stepper *stepper, struct live_process *process, struct step_frame *frame,
                    struct loop_report *report);

void loop_report_deinit(struct loop_report *report);
