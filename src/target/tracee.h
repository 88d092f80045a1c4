/* Stopping one thread with ptrace, and letting it go again as if nothing had happened.
 *
 * To a system call a stop is a signal, and what that does is undone here. A wait that it broke starts again.
 * A transfer that it cut is finished, and the stop is reported only after that.
 *
 * All calls for one thread come from one tracer: see tracer.h. None of them allocates from the heap.
 * SIGCHLD and SIGALRM must be blocked in every thread of tprof: see tracee_init. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/types.h>

#include "arch/registers.h"

enum tracee_status {
    TRACEE_PENDING, /* it has not stopped yet */
    TRACEE_STOPPED,
    TRACEE_GONE,
};

struct tracee_stop {
    struct cpu cpu;
    int signal; /* the signal that it was about to receive, or 0 */
    enum {
        AT_NO_CALL,
        AT_CALL_ENTRY, /* these two come only after PTRACE_SYSCALL, and not for tracee_interrupt */
        AT_CALL_EXIT,
    } at;
    bool job_stopped; /* the process is stopped by job control, and stays so after the release */
    bool in_wait;     /* the stop broke into a system call that was waiting, and which will start again */
    bool was_cut;     /* it broke into a transfer, finished if that can be, or work that must begin anew */
};

/* Call once, before any thread is created. */
void tracee_init(void);

/* Asks the thread to stop, and returns at once: 0, or an errno. It may be traced already. */
int tracee_interrupt(pid_t tid);

/* Traces a sleeper without waking it, so that tracee_poll can mend what an ignored signal does to it. While
 * the thread that such a signal is meant for stands still, the kernel hands it to any other. False if that is
 * refused. */
bool tracee_guard(pid_t tid);

/* Never blocks, and reports a stop until the thread is resumed. It never reaps a child of tprof's own. */
enum tracee_status tracee_poll(pid_t tid, struct tracee_stop *stop);

/* Grows with each stop that tracee_poll meets, also with those that it deals with and does not report. */
unsigned tracee_stops_met(pid_t tid);

/* Whether its stop has to wait for the end of a transfer, which may take any time. */
bool tracee_is_finishing(pid_t tid);

/* A tracee that is stopped now, or 0. A thread that has called exec turns up here under its process's id. */
pid_t tracee_any_stopped(void);

/* Sleeps until some tracee may have news, or until the monotonic clock reaches `deadline_ns`. */
void tracee_await(uint64_t deadline_ns);

/* Lets a stopped thread go on, still traced, by PTRACE_CONT, PTRACE_SYSCALL or PTRACE_SINGLESTEP. */
void tracee_resume(pid_t tid, enum __ptrace_request request, int signal);

/* Lets a signal through that the stopped thread blocks, until its next stop. */
void tracee_borrow_signal(pid_t tid, int number);

/* For a thread that a mere release would harm. Should the tracer end with the thread still traced and outside
 * a system call, `halt` is called: it leaves the thread stopped and clean, or returns false. It must be safe
 * in a handler. */
void tracee_set_halt(pid_t tid, bool (*halt)(pid_t tid, struct tracee_stop *stop));

/* Hands over a tracee that is exiting, or in a call. tracee_await reaps it in time, or releases it at its
 * stop. */
void tracee_abandon(pid_t tid);

/* Detaches from a stopped thread, passing its signal on. A sandboxed one at the entry of a call has to stop
 * once more for that, which tracee_await sees to. */
void tracee_release(pid_t tid, const struct tracee_stop *stop);

/* The rest is for tracer.c. */

/* Releases the caller's tracees as they stop. True once there is none left that its end would harm; false at
 * the deadline. */
bool tracees_release(uint64_t deadline_ns);

/* Ends the transfers that are being finished, with the bytes that they have moved so far. */
void tracees_give_up(void);

/* For a handler: calls `action` now, or as soon as the function of this file that it broke into is done. */
void tracees_when_consistent(void (*action)(void));

void tracees_forget(void);
