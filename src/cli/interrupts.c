#include "cli/interrupts.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"

/* timeout(1) and mpirun send a signal twice at once, which is not impatience. */
static const uint64_t ECHO_NS = 500 * NS_PER_MS;

static int wakeup_fd = -1;
static _Atomic uint64_t first_end_ns;
static atomic_int undelivered;
static atomic_bool suspend_asked, write_asked;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    uint64_t now_ns = clock_now_ns();
    if (number == SIGTSTP) {
        suspend_asked = true;
    } else if (number == SIGUSR1) {
        write_asked = true;
    } else if (!first_end_ns) {
        undelivered = info->si_code == SI_KERNEL ? 0 : number;
        first_end_ns = now_ns;
    } else if (now_ns - first_end_ns > ECHO_NS) {
        signal(number, SIG_DFL);
        raise(number);
    }
    eventfd_write(wakeup_fd, 1);
    errno = saved_errno;
}

static void handle(int number)
{
    sigaction(number, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void interrupts_catch(void)
{
    wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    handle(SIGINT); /* even if ignored, as in a script's background job, whose `kill -INT` is meant */
    handle(SIGTERM);
    handle(SIGTSTP);
    if (!is_ignored(SIGHUP))
        handle(SIGHUP);
}

void interrupts_catch_writes(void)
{
    handle(SIGUSR1);
}

int interrupts_fd(void)
{
    return wakeup_fd;
}

struct interrupts interrupts_take(void)
{
    eventfd_t count;
    eventfd_read(wakeup_fd, &count);
    return (struct interrupts){
        .end = first_end_ns != 0,
        .suspend = atomic_exchange(&suspend_asked, false),
        .write = atomic_exchange(&write_asked, false),
        .undelivered = atomic_exchange(&undelivered, 0),
    };
}

bool interrupts_ask_to_end(void)
{
    if (wakeup_fd < 0)
        interrupts_catch();
    interrupts_allow_suspending();
    return first_end_ns != 0;
}

void interrupts_suspend(void)
{
    interrupts_allow_suspending();
    raise(SIGTSTP);
    handle(SIGTSTP);
}

void interrupts_allow_suspending(void)
{
    signal(SIGTSTP, SIG_DFL);
}
