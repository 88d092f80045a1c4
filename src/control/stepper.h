/* Lets one stopped thread run to an address. No instruction of the target is changed.
 *
 * It uses the first of these that it can have:
 *   - a perf breakpoint that sends a signal which is ignored by default, where the processor can pass one;
 *   - a debug register set through ptrace;
 *   - the trap flag, an instruction at a time.
 * Left behind, the last two would kill the target by SIGTRAP. So they are set only while the thread moves
 * outside the kernel, and a tracer that ends takes them off. The thread's own signals are passed on, and
 * their handlers run at full speed. All calls come from its tracer. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "control/pause.h"
#include "target/tracee.h"

#define NO_DEADLINE UINT64_MAX

enum move {
    MOVE_GOING,
    MOVE_ARRIVED,
    MOVE_CANCELLED,
    MOVE_JOB_STOPPED, /* by SIGSTOP or the like */
    MOVE_EXECUTED,    /* the thread has called exec */
    MOVE_GONE,
};

enum stepper_means {
    MEANS_PERF,
    MEANS_DEBUG_REGISTER,
    MEANS_TRAP_FLAG,
};

/* Besides at its goal, a move ends at these, where a thread turns up that will never come to its goal. */
enum stepper_mark_kind {
    MARK_GOAL,
    MARK_CATCH, /* an exception has been caught */
    MARK_ENTRY, /* a function is called anew */
    MARK_COUNT
};

struct stepper_mark {
    uint64_t address, least_sp;
    uint64_t placed; /* the address of its breakpoint, or 0 */
    int fd;          /* of a perf breakpoint, or -1 */
};

struct stepper {
    pid_t pid, tid;
    struct tracee_stop stop; /* the latest */
    bool moving;             /* it is not in a stop */
    bool in_system_call;
    uint64_t system_calls, signals; /* how many it has begun, and been passed */
    const atomic_bool *cancelled;   /* ends stepper_wait; may be NULL */
    const struct pause *pause;      /* whose dead threads are collected during a long wait; may be NULL */

    /* The rest is the stepper's own. */
    struct stepper_mark marks[MARK_COUNT];
    uint64_t next_goal; /* from its next stop on, or 0 */
    enum stepper_means means;
    int breakpoint_signal;
    unsigned debug_control; /* a bit for each debug register that is enabled now */
    uint64_t passed;        /* a breakpoint that it stands on, and leaves by a single step; or 0 */
    bool has_fired;         /* a breakpoint where it stands is not to fire again */
    bool flag_set;
    bool at_rest;     /* in a stop that tprof's death would simply end */
    bool job_stopped; /* before the first move */
};

/* A stepper that has been started is halted or released before it is dropped. */
void stepper_init(struct stepper *stepper, pid_t pid, pid_t tid, const struct tracee_stop *stop);
void stepper_init_at_exec(struct stepper *stepper, pid_t pid);

/* Lets the stopped thread run until it next comes to `goal` with a stack pointer of at least `least_sp`. A
 * goal of 0 is one instruction further, by the trap flag. */
void stepper_start(struct stepper *stepper, uint64_t goal, uint64_t least_sp);

/* For the moves that start from now on, as far as there are breakpoints to spare. An address of 0 is none. */
void stepper_mark(struct stepper *stepper, enum stepper_mark_kind mark, uint64_t address, uint64_t least_sp);

/* Whether the stopped thread stands there. */
bool stepper_is_at(const struct stepper *stepper, enum stepper_mark_kind mark);

/* Gives a moving thread another goal, without breaking into a system call. */
void stepper_redirect(struct stepper *stepper, uint64_t goal);

/* Never blocks. After any result but MOVE_GOING and MOVE_GONE the thread is stopped. */
enum move stepper_poll(struct stepper *stepper);

/* Polls until the move is over, is cancelled, or the deadline has come. In the last two cases it goes on. */
enum move stepper_wait(struct stepper *stepper, uint64_t deadline_ns);

/* Stops the thread where it is, with nothing of ours left on it. False if it is gone, or will not stop. */
bool stepper_halt(struct stepper *stepper);

/* Halts the thread and lets it go. One that is in a system call is left there undisturbed. */
void stepper_release(struct stepper *stepper);

/* Why the process must not be stepped, translated; or NULL. */
const char *stepper_refusal(pid_t pid);
