/* Stopping one thread with ptrace, and letting it go again as if nothing had happened.
 *
 * A thread is traced only from tracee_interrupt to tracee_release, and all calls for it come from one
 * thread of ours. If that thread ends, or tprof is killed, the kernel lets the target go on with any signal
 * that was on its way. That is also the only way to give up on a thread that will not stop.
 * SIGCHLD and SIGALRM must be blocked in every thread of tprof: see tracee_init. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

/* Results that the kernel keeps to itself; only a tracer or a core file has them. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR = 513,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516,
};

enum tracee_status {
    TRACEE_PENDING, /* it has not stopped yet */
    TRACEE_STOPPED,
    TRACEE_GONE,
};

struct tracee_stop {
    struct user_regs_struct registers;
    int signal;         /* the signal that it was about to receive, or 0 */
    bool job_stopped;   /* the process is stopped by job control, and stays so after the release */
    bool in_wait;       /* the stop broke into a system call that was waiting, and which will start again */
    uint64_t repeat_ns; /* if that is a read which it had cut short: about how long the whole takes */
};

/* Call once, before any thread is created. */
void tracee_init(void);

/* Asks the thread to stop, and returns at once: 0, or an errno. */
int tracee_interrupt(pid_t tid);

/* Never blocks. At a stop it fills `stop`, and arranges that a wait which the stop has broken starts again
 * instead of failing with EINTR. It never reaps a child of tprof's own. */
enum tracee_status tracee_poll(pid_t tid, struct tracee_stop *stop);

/* A tracee that is stopped now, or 0. A thread that has called exec turns up here under its process's id. */
pid_t tracee_any_stopped(void);

/* Sleeps until some tracee may have news, or until the monotonic clock reaches `deadline_ns`. One thread of
 * ours at a time may trace. */
void tracee_await(uint64_t deadline_ns);

/* Hands over a tracee that is exiting, and so will never stop. tracee_await reaps it in time. */
void tracee_abandon(pid_t tid);

/* Detaches from a stopped thread, passing its signal on. */
void tracee_release(pid_t tid, const struct tracee_stop *stop);
