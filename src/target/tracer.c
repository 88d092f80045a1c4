#include "target/tracer.h"

#include <err.h>
#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/compat.h"
#include "base/i18n.h"
#include "base/thread.h"
#include "target/access.h"
#include "target/proc.h"
#include "target/tracee.h"

#define PATIENCE_NS (100 * NS_PER_MS)

enum {
    ORPHAN_SIGNAL = SIGUSR2,
    HOST_STACK_BYTES = 16 << 10,
};

/* The process borrows the stack and the thread-local variables of a thread, its host, which only waits. */
struct tracer {
    void (*run)(void *context);
    void *context;
    bool is_process;
    atomic_bool stays_behind;
    pid_t pid, tid;
    pthread_t host;
    sem_t has_started, is_done, is_joined;
};

/* The sanitizers take any clone for a fork, and do not know this name of it. */
int clone_itself(int (*run)(void *), void *stack, int flags, void *argument, ...) __asm__("__clone");

static void await(sem_t *event)
{
    TEMP_FAILURE_RETRY(sem_wait(event));
}

/* Whoever reads from tprof must see its end. */
static _Noreturn void finish_alone(void)
{
    close_range(0, ~0U, CLOSE_RANGE_UNSHARE);
    tracees_release(UINT64_MAX);
    /* Freeing tprof's memory takes long, and must not keep the target from a processor. */
    sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){0});
    syscall(SYS_exit_group, 0);
    __builtin_unreachable();
}

/* It comes at the death of each of tprof's threads that inherits us. */
static void on_orphaned(int number)
{
    (void)number;
    if (getppid() != proc_own_pid())
        tracees_when_consistent(finish_alone);
}

static void begin(struct tracer *tracer)
{
    tracer->pid = getpid();
    tracer->tid = gettid();
    sem_post(&tracer->has_started);
    tracer->run(tracer->context);
}

static int be_process(void *argument)
{
    struct tracer *tracer = argument;
    struct proc_stat stat;
    sigset_t orphaned;
    sigemptyset(&orphaned);
    sigaddset(&orphaned, ORPHAN_SIGNAL);
    /* A kill of tprof's job spares it, and so does one by tprof's name. */
    setpgid(0, 0);
    prctl(PR_SET_NAME, "tracer");
    sigaction(ORPHAN_SIGNAL, &(struct sigaction){.sa_handler = on_orphaned, .sa_flags = SA_RESTART}, NULL);
    prctl(PR_SET_PDEATHSIG, ORPHAN_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &orphaned, NULL);
    on_orphaned(0);
    begin(tracer);

    pthread_sigmask(SIG_BLOCK, &orphaned, NULL);
    bool is_free = tracees_release(clock_now_ns() + PATIENCE_NS);
    /* Threads that it has started for tprof may have work left. */
    if (!is_free || (proc_read_stat(getpid(), getpid(), &stat) && stat.thread_count > 1)) {
        tracer->stays_behind = true;
        sem_post(&tracer->is_done);
    }
    if (!is_free) {
        close_range(0, ~0U, CLOSE_RANGE_UNSHARE);
        tracees_release(UINT64_MAX);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return 0;
}

/* Until the process has ended, this must touch nothing that is thread-local, a sanitizer's included. */
__attribute__((no_sanitize("thread", "address"), noinline)) static bool lend_stack(struct tracer *tracer,
                                                                                   siginfo_t *ending)
{
    char *stack = (char *)__builtin_frame_address(0) - HOST_STACK_BYTES;
    int pid = clone_itself(be_process, stack, CLONE_VM | CLONE_FILES | CLONE_FS, tracer);
    while (pid > 0 && syscall(SYS_waitid, P_PID, pid, ending, WEXITED | WNOWAIT | __WCLONE, NULL) != 0)
        continue;
    return pid > 0;
}

static void host_process(struct tracer *tracer)
{
    siginfo_t ending = {0};
    if (!lend_stack(tracer, &ending))
        err(EXIT_FAILURE, "%s", _("cannot start a thread"));
    if (ending.si_code == CLD_EXITED && ending.si_status)
        _exit(ending.si_status);
    /* It may have held a lock, or left any structure half changed. */
    if (ending.si_code != CLD_EXITED && !tracer->stays_behind) {
        warnx(_("the process that traces for tprof has died: %s"), strsignal(ending.si_status));
        abort();
    }
}

static void *host(void *argument)
{
    struct tracer *tracer = argument;
    if (tracer->is_process) {
        host_process(tracer);
    } else {
        begin(tracer);
        if (!tracees_release(clock_now_ns() + PATIENCE_NS)) {
            tracees_give_up();
            tracees_release(clock_now_ns() + PATIENCE_NS);
        }
    }
    tracees_forget();
    if (!tracer->is_process)
        return NULL;
    sem_post(&tracer->is_done);
    await(&tracer->is_joined); /* until then its id must not be given to another */
    waitpid(tracer->pid, NULL, (int)__WCLONE);
    free(tracer);
    return NULL;
}

bool tracer_can_outlive(pid_t target)
{
    struct proc_stat stat;
    if (access_yama_scope() != YAMA_DESCENDANTS || access_has_capability(CAP_SYS_PTRACE))
        return true;
    /* A command names tprof as its tracer, which takes in tprof's children. The command's own do not. */
    for (int generation = 0; target && proc_read_stat(target, target, &stat); generation++) {
        if (stat.parent == proc_own_pid())
            return generation == 0;
        if (!stat.parent)
            return true;
        target = stat.parent;
    }
    return false;
}

struct tracer *tracer_start(const char *name, pid_t target, void (*run)(void *context), void *context)
{
    struct tracer *tracer = xmalloc(sizeof *tracer);
    *tracer = (struct tracer){.run = run, .context = context, .is_process = tracer_can_outlive(target)};
    sem_init(&tracer->has_started, 0, 0);
    sem_init(&tracer->is_done, 0, 0);
    sem_init(&tracer->is_joined, 0, 0);
    tracer->host = thread_start(name, host, tracer);
    await(&tracer->has_started);
    return tracer;
}

void tracer_wake(struct tracer *tracer)
{
    tgkill(tracer->pid, tracer->tid, SIGCHLD);
}

static void join_thread(struct tracer *tracer)
{
    pthread_join(tracer->host, NULL);
    /* A join returns a little before the kernel has let go of the thread's tracees. */
    uint64_t give_up_ns = clock_now_ns() + PATIENCE_NS;
    while (tgkill(tracer->pid, tracer->tid, 0) == 0 && clock_now_ns() < give_up_ns)
        sched_yield();
    free(tracer);
}

void tracer_join(struct tracer *tracer)
{
    if (!tracer->is_process) {
        join_thread(tracer);
        return;
    }
    await(&tracer->is_done);
    pthread_t thread = tracer->host;
    bool stays_behind = tracer->stays_behind;
    sem_post(&tracer->is_joined);
    if (stays_behind)
        pthread_detach(thread);
    else
        pthread_join(thread, NULL);
}

void tracer_run(pid_t target, void (*run)(void *context), void *context)
{
    tracer_join(tracer_start("tprof tracer", target, run, context));
}
