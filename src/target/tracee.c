#include "target/tracee.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/long_io.h"
#include "target/proc.h"

/* Without blocking, and not the children of our other threads. */
#define OUR_TRACEES ((int)(WNOHANG | __WALL | __WNOTHREAD))

enum {
    ID_LIMIT = 1 << 22, /* PID_MAX_LIMIT */
    WORD_BITS = 64,
    SEIZE_PATIENCE_US = 5000,
};

/* A bit for each thread that may be traced. One thread of ours traces at a time, and a bit that an earlier
 * one left behind costs only a look. */
static uint64_t traced[ID_LIMIT / WORD_BITS];
static unsigned traced_count;

/* Tracees that are on their way out. Their parents cannot reap them before we have. */
static pid_list dying;

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static void set_traced(pid_t tid, bool is_traced)
{
    uint64_t *word = &traced[tid / WORD_BITS], bit = UINT64_C(1) << tid % WORD_BITS;
    traced_count -= (*word & bit) != 0;
    traced_count += is_traced;
    *word = is_traced ? *word | bit : *word & ~bit;
}

static void reap_if_dead_thread(pid_t tid)
{
    siginfo_t info = {0};
    bool is_main = tgkill(tid, tid, 0) == 0 || errno != ESRCH;
    if (!is_main && waitid(P_PID, (id_t)tid, &info, WEXITED | WNOWAIT | OUR_TRACEES) == 0 && info.si_pid &&
        info.si_code != CLD_TRAPPED)
        waitid(P_PID, (id_t)tid, &info, WEXITED | OUR_TRACEES);
}

static void on_slow_seize(int number)
{
    (void)number;
    int saved = errno;
    for (int word = 0; word < ID_LIMIT / WORD_BITS; word++)
        for (uint64_t bits = traced[word]; bits; bits &= bits - 1)
            reap_if_dead_thread(word * WORD_BITS + __builtin_ctzll(bits));
    errno = saved;
}

void tracee_init(void)
{
    sigset_t set = only(SIGCHLD);
    sigaddset(&set, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    signal(SIGCHLD, SIG_DFL); /* were it ignored, as it can be by inheritance, no stop would be announced */
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_slow_seize, .sa_flags = SA_RESTART}, NULL);
}

/* A seize waits for an exec in progress, and the exec waits until the threads that it kills are reaped. If
 * we trace one of those, only a signal's handler can break the circle. */
static int seize(pid_t tid)
{
    static const struct itimerval patience = {{0, SEIZE_PATIENCE_US}, {0, SEIZE_PATIENCE_US}}, never;
    sigset_t set = only(SIGALRM);
    if (traced_count) {
        pthread_sigmask(SIG_UNBLOCK, &set, NULL);
        setitimer(ITIMER_REAL, &patience, NULL);
    }
    int refusal = ptrace(PTRACE_SEIZE, tid, 0, 0) == 0 ? 0 : errno;
    if (traced_count) {
        setitimer(ITIMER_REAL, &never, NULL);
        pthread_sigmask(SIG_BLOCK, &set, NULL);
    }
    return refusal;
}

int tracee_interrupt(pid_t tid)
{
    int refusal = seize(tid);
    if (refusal)
        return refusal;
    set_traced(tid, true);
    ptrace(PTRACE_INTERRUPT, tid, 0, 0); /* if it has died meanwhile, tracee_poll finds that */
    return 0;
}

/* The calls that fail with EINTR after a stop, having done nothing. `close` is not one: it has acted. */
static bool may_start_again(unsigned long long number)
{
    switch (number) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_io_getevents:
    case SYS_io_uring_enter:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_splice:
        return true;
    default:
        return false;
    }
}

/* ERESTARTNOHAND turns back into EINTR if a handler runs, so a real signal interrupts as it always did. */
static void mend_wait(pid_t tid, struct tracee_stop *stop)
{
    struct user_regs_struct *registers = &stop->registers;
    if ((long long)registers->orig_rax < 0)
        return;
    stop->repeat_ns = stop->signal || stop->job_stopped ? 0 : long_io_repeat_ns(tid, registers);
    if (stop->repeat_ns ||
        ((long long)registers->rax == -EINTR && !stop->job_stopped && may_start_again(registers->orig_rax))) {
        registers->rax = (unsigned long long)-(stop->repeat_ns ? ERESTARTNOINTR : ERESTARTNOHAND);
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rax), registers->rax);
    }
    long long result = -(long long)registers->rax;
    stop->in_wait = result >= ERESTARTSYS && result <= ERESTART_RESTARTBLOCK;
}

/* A tracee that has died stays a zombie until its tracer waits for it. Our own child's status is the
 * launcher's to collect. */
static void pass_on_death(pid_t tid)
{
    struct proc_status status;
    siginfo_t info;
    if (!proc_read_status(tid, &status) || status.pid != tid || status.parent != getpid())
        waitid(P_PID, (id_t)tid, &info, WEXITED | OUR_TRACEES);
}

static enum tracee_status forget(pid_t tid)
{
    set_traced(tid, false);
    return TRACEE_GONE;
}

pid_t tracee_any_stopped(void)
{
    siginfo_t info = {0};
    waitid(P_ALL, 0, &info, WSTOPPED | WNOWAIT | OUR_TRACEES);
    return info.si_pid;
}

enum tracee_status tracee_poll(pid_t tid, struct tracee_stop *stop)
{
    /* WNOWAIT leaves the signal with the kernel, which delivers it should tprof die now. */
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)tid, &info, WSTOPPED | WEXITED | WNOWAIT | OUR_TRACEES) != 0)
        return forget(tid);
    if (!info.si_pid)
        return TRACEE_PENDING;
    if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED) {
        pass_on_death(tid);
        return forget(tid);
    }
    int number = info.si_status & 0xff, event = info.si_status >> 8;
    *stop = (struct tracee_stop){
        .signal = event ? 0 : number,
        .job_stopped = event == PTRACE_EVENT_STOP && number != SIGTRAP,
    };
    if (ptrace(PTRACE_GETREGS, tid, 0, &stop->registers) != 0)
        return TRACEE_PENDING; /* killed while stopped: its death is reported next */
    mend_wait(tid, stop);
    return TRACEE_STOPPED;
}

void tracee_abandon(pid_t tid)
{
    VEC_PUSH(&dying, tid);
}

static void bury_dying(void)
{
    struct tracee_stop stop;
    size_t kept = 0;
    VEC_EACH (tid, &dying)
        if (tracee_poll(*tid, &stop) == TRACEE_PENDING)
            dying.items[kept++] = *tid;
    dying.count = kept;
}

void tracee_await(uint64_t deadline_ns)
{
    sigset_t set = only(SIGCHLD);
    struct timespec timeout = clock_timespec(clock_until_ns(deadline_ns));
    sigtimedwait(&set, NULL, &timeout);
    bury_dying();
}

void tracee_release(pid_t tid, const struct tracee_stop *stop)
{
    if (ptrace(PTRACE_DETACH, tid, 0, (long)stop->signal) == 0)
        forget(tid);
    else
        tracee_abandon(tid); /* it was killed while stopped */
}
