#include "target/tracee.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "target/calls.h"
#include "target/memory.h"
#include "target/mend.h"
#include "target/proc.h"
#include "target/recall.h"

/* Without blocking, and not the children of our other threads. */
#define OUR_TRACEES ((int)(WNOHANG | __WALL | __WNOTHREAD))

#define LOOK_NS (10 * NS_PER_MS)

enum {
    ID_LIMIT = 1 << 22, /* PID_MAX_LIMIT */
    MOST_TRACEES = 1 << 17,
    SEIZE_PATIENCE_US = 5000,
    CALL_STOP = SIGTRAP | 0x80,
};

struct tracee {
    pid_t tid;
    bool is_asked;     /* to stop, and it has not yet */
    bool is_abandoned; /* tracee_await reaps or releases it */
    enum {
        CALLS_UNSEEN,
        CALLS_BETWEEN, /* it runs, and will stop at the entry of its next call */
        CALLS_INSIDE,  /* it has been let into one, and will stop at its exit */
    } calls;
    bool is_at_entry;
    unsigned stops_met;
    uint64_t borrowed; /* a signal, as a mask */
    bool (*halt)(pid_t tid, struct tracee_stop *stop);
    struct mend mend;
};

/* Mapped, so that it is safe in a handler; only the pages in use take memory. */
struct tracees {
    uint32_t count, abandoned_count;
    uint32_t places[ID_LIMIT]; /* by tid: one more than the index in `all` */
    struct tracee all[MOST_TRACEES];
};

static _Thread_local struct tracees *tracees;
static _Thread_local volatile sig_atomic_t depth;
static _Thread_local void (*volatile deferred)(void);

static int begin_change(void)
{
    depth++;
    atomic_signal_fence(memory_order_seq_cst);
    return 0;
}

static void end_change(const int *unused)
{
    (void)unused;
    atomic_signal_fence(memory_order_seq_cst);
    if (!--depth && deferred)
        tracees_when_consistent(deferred);
}

/* Until the end of the scope, a record and its thread may disagree. */
#define CHANGE_SCOPE __attribute__((cleanup(end_change), unused)) int change_ = begin_change()

void tracees_when_consistent(void (*action)(void))
{
    deferred = depth ? action : NULL;
    if (!depth)
        action();
}

static struct tracee *find(pid_t tid)
{
    return tracees && tracees->places[tid] ? &tracees->all[tracees->places[tid] - 1] : NULL;
}

static struct tracee *find_or_add(pid_t tid)
{
    if (!tracees)
        tracees = mmap(NULL, sizeof *tracees, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (tracees == MAP_FAILED || tracees->count == MOST_TRACEES)
        xmalloc_failed(sizeof *tracees);
    if (!tracees->places[tid]) {
        tracees->all[tracees->count] = (struct tracee){.tid = tid};
        tracees->places[tid] = ++tracees->count;
    }
    return find(tid);
}

static void set_abandoned(struct tracee *tracee, bool is_abandoned)
{
    tracees->abandoned_count -= tracee->is_abandoned;
    tracee->is_abandoned = is_abandoned;
    tracees->abandoned_count += is_abandoned;
}

static enum tracee_status forget(pid_t tid)
{
    struct tracee *tracee = find(tid);
    if (tracee) {
        set_abandoned(tracee, false);
        *tracee = tracees->all[--tracees->count];
        tracees->places[tracee->tid] = tracees->places[tid];
        tracees->places[tid] = 0;
    }
    return TRACEE_GONE;
}

void tracees_forget(void)
{
    CHANGE_SCOPE;
    if (tracees)
        munmap(tracees, sizeof *tracees);
    tracees = NULL;
}

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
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
    for (uint32_t i = 0; tracees && i < tracees->count; i++)
        reap_if_dead_thread(tracees->all[i].tid);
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
    bool has_others = tracees && tracees->count;
    if (has_others) {
        pthread_sigmask(SIG_UNBLOCK, &set, NULL);
        setitimer(ITIMER_REAL, &patience, NULL);
    }
    /* Without the option, our end during a stop at a system call would send a SIGTRAP. */
    int refusal = ptrace(PTRACE_SEIZE, tid, 0, (long)PTRACE_O_TRACESYSGOOD) == 0 ? 0 : errno;
    if (has_others) {
        setitimer(ITIMER_REAL, &never, NULL);
        pthread_sigmask(SIG_BLOCK, &set, NULL);
    }
    if (!refusal)
        find_or_add(tid)->mend.is_sure = recall_is_sure(tid);
    return refusal;
}

int tracee_interrupt(pid_t tid)
{
    CHANGE_SCOPE;
    int refusal = find(tid) ? 0 : seize(tid);
    /* Despite a refusal it may be ours already, under the id that an exec has given it. If it has died
     * meanwhile, tracee_poll finds that. */
    if (!tracee_is_finishing(tid) && ptrace(PTRACE_INTERRUPT, tid, 0, 0) != 0 && refusal)
        return refusal;
    find_or_add(tid)->is_asked = true;
    set_abandoned(find(tid), false);
    return 0;
}

bool tracee_guard(pid_t tid)
{
    CHANGE_SCOPE;
    return find(tid) || seize(tid) == 0;
}

unsigned tracee_stops_met(pid_t tid)
{
    return find(tid) ? find(tid)->stops_met : 0;
}

bool tracee_is_finishing(pid_t tid)
{
    return find(tid) && mend_is_finishing(&find(tid)->mend);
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

pid_t tracee_any_stopped(void)
{
    siginfo_t info = {0};
    waitid(P_ALL, 0, &info, WSTOPPED | WNOWAIT | OUR_TRACEES);
    return info.si_pid;
}

void tracee_borrow_signal(pid_t tid, int number)
{
    CHANGE_SCOPE;
    uint64_t mask, bit = UINT64_C(1) << (number - 1);
    if (ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) != 0 || !(mask & bit))
        return;
    find_or_add(tid)->borrowed = bit;
    mask &= ~bit;
    ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
}

static void return_signal(struct tracee *tracee)
{
    uint64_t mask;
    if (tracee->borrowed && ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof mask, &mask) == 0) {
        mask |= tracee->borrowed;
        ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof mask, &mask);
    }
    tracee->borrowed = 0;
}

static bool read_stop(pid_t tid, int status, struct tracee_stop *stop)
{
    int number = status & 0xff, event = status >> 8;
    *stop = (struct tracee_stop){
        .signal = event || number == CALL_STOP ? 0 : number,
        .job_stopped = event == PTRACE_EVENT_STOP && number != SIGTRAP,
    };
    if (number == CALL_STOP) {
        struct __ptrace_syscall_info call = {0};
        ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof call, &call);
        stop->at = call.op == PTRACE_SYSCALL_INFO_ENTRY ? AT_CALL_ENTRY : AT_CALL_EXIT;
    }
    struct live_memory live = live_memory_of(tid);
    bool is_read = cpu_read(tid, &stop->cpu);
    if (stop->at == AT_NO_CALL && stop->signal != SIGTRAP) /* which a step or a breakpoint sends */
        cpu_find_call(&stop->cpu, &live.memory);
    return is_read;
}

enum tracee_status tracee_poll(pid_t tid, struct tracee_stop *stop)
{
    CHANGE_SCOPE;
    /* WNOWAIT leaves the signal with the kernel, which delivers it should the tracer die now. */
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)tid, &info, WSTOPPED | WEXITED | WNOWAIT | OUR_TRACEES) != 0)
        return forget(tid);
    if (!info.si_pid) {
        if (find(tid))
            mend_review(tid, &find(tid)->mend);
        return TRACEE_PENDING;
    }
    if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED) {
        pass_on_death(tid);
        return forget(tid);
    }
    if (!read_stop(tid, info.si_status, stop))
        return TRACEE_PENDING; /* killed while stopped: its death is reported next */
    struct tracee *tracee = find_or_add(tid);
    tracee->stops_met++;
    return_signal(tracee);
    tracee->calls = CALLS_UNSEEN;
    tracee->is_at_entry = stop->at == AT_CALL_ENTRY;
    tracee->is_asked = !mend_stop(tid, &tracee->mend, stop, tracee->is_asked);
    return tracee->is_asked ? TRACEE_PENDING : TRACEE_STOPPED;
}

void tracee_resume(pid_t tid, enum __ptrace_request request, int signal)
{
    CHANGE_SCOPE;
    struct tracee *tracee = find_or_add(tid);
    tracee->mend = (struct mend){0};
    if (request == PTRACE_SYSCALL)
        tracee->calls = tracee->is_at_entry ? CALLS_INSIDE : CALLS_BETWEEN;
    ptrace(request, tid, 0, (long)signal);
}

void tracee_set_halt(pid_t tid, bool (*halt)(pid_t tid, struct tracee_stop *stop))
{
    CHANGE_SCOPE;
    find_or_add(tid)->halt = halt;
}

void tracee_abandon(pid_t tid)
{
    CHANGE_SCOPE;
    set_abandoned(find_or_add(tid), true);
}

void tracee_await(uint64_t deadline_ns)
{
    sigset_t set = only(SIGCHLD);
    struct timespec timeout = clock_timespec(clock_until_ns(deadline_ns));
    struct tracee_stop stop;
    sigtimedwait(&set, NULL, &timeout);
    for (uint32_t i = tracees && tracees->abandoned_count ? tracees->count : 0; i-- > 0;)
        if (tracees->all[i].is_abandoned && tracee_poll(tracees->all[i].tid, &stop) == TRACEE_STOPPED)
            tracee_release(tracees->all[i].tid, &stop);
}

void tracee_release(pid_t tid, const struct tracee_stop *stop)
{
    CHANGE_SCOPE;
    if (stop->at == AT_CALL_ENTRY && !mend_put_off(tid, stop)) {
        tracee_interrupt(tid);
        tracee_resume(tid, PTRACE_CONT, 0);
        tracee_abandon(tid);
    } else if (ptrace(PTRACE_DETACH, tid, 0, (long)stop->signal) == 0) {
        forget(tid);
    } else {
        tracee_abandon(tid); /* it was killed while stopped */
    }
}

/* Whether a stop that was asked for, and has not come, may yet do something that has to be undone. */
static bool needs_mending(const struct tracee *tracee)
{
    struct proc_syscall call;
    if (mend_is_finishing(&tracee->mend))
        return thread_state_letter(tracee->tid, tracee->tid) != 'Z';
    if (!tracee->is_asked || !proc_read_syscall(tracee->tid, tracee->tid, &call))
        return false;
    return call.running || (call.pc && (thread_state_letter(tracee->tid, tracee->tid) == 't' ||
                                        (call.number >= 0 && call_of(call.number)->stop != CALL_RESUMES)));
}

/* False if it must be waited for. The tracer's end frees a thread that is inside a call without waking it,
 * but would break the call of one that had just come to an entry. */
static bool release_if_possible(pid_t tid)
{
    struct tracee_stop stop;
    bool (*halt)(pid_t, struct tracee_stop *) = find(tid)->calls == CALLS_INSIDE ? NULL : find(tid)->halt;
    find(tid)->halt = NULL;
    if ((halt && halt(tid, &stop)) || tracee_poll(tid, &stop) == TRACEE_STOPPED)
        tracee_release(tid, &stop);
    else if (find(tid) && find(tid)->calls == CALLS_BETWEEN && !find(tid)->is_asked)
        tracee_interrupt(tid);
    return !find(tid) || !needs_mending(find(tid));
}

bool tracees_release(uint64_t deadline_ns)
{
    for (;;) {
        bool is_done = true;
        /* A halt may take a while, so those that need none go first. */
        for (int may_halt = 0; may_halt <= 1; may_halt++)
            for (uint32_t i = tracees ? tracees->count : 0; i-- > 0;)
                if (i < tracees->count && (may_halt || !tracees->all[i].halt))
                    is_done &= release_if_possible(tracees->all[i].tid);
        if (is_done || clock_now_ns() >= deadline_ns)
            return is_done;
        tracee_await(MIN(deadline_ns, clock_now_ns() + LOOK_NS));
    }
}

void tracees_give_up(void)
{
    for (uint32_t i = 0; tracees && i < tracees->count; i++)
        mend_give_up(tracees->all[i].tid, &tracees->all[i].mend);
}
