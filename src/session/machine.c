#include "session/machine.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/utsname.h>

#include "base/i18n.h"
#include "base/thread.h"
#include "control/breakpoint.h"
#include "sampler/engines/perf_ring.h"
#include "sampler/priority.h"
#include "session/launch.h"
#include "target/access.h"
#include "target/core.h"
#include "target/proc.h"
#include "target/tracee.h"

enum {
    PARANOIA_ALLOWING_KERNEL = 1,
    PARANOIA_ALLOWING_USER = 2,
};

void machine_prepare(void)
{
    launch_init();
    tracee_init();
}

bool machine_is_core_file(const char *path)
{
    return core_is_core_file(path);
}

/* 0 if this user may have the perf engine, with the kernel's time counted; else the errno. */
static int perf_refusal(void)
{
    struct perf_ring *ring = perf_ring_open_idle();
    int refusal = ring ? 0 : errno;
    perf_ring_close(ring);
    return refusal;
}

static void *try_to_preempt(void *result)
{
    *(bool *)result = priority_preempt();
    return NULL;
}

static bool can_preempt(void)
{
    bool can = false;
    pthread_join(thread_start("tprof probe", try_to_preempt, &can), NULL);
    return can;
}

static long perf_paranoia(void)
{
    char text[16];
    proc_read(text, sizeof text, "sys/kernel/perf_event_paranoid");
    return strtol(text, NULL, 10);
}

static void check_attaching(verdict_taker *tell, void *context)
{
    const struct access_denial denial = {
        .yama = access_yama_scope(),
        .we_are_root = geteuid() == 0,
        .may_ptrace_any = access_has_capability(CAP_SYS_PTRACE),
        .same_user = true,
        .dumpable = true,
    };
    const char *topic = _("attaching");
    if (denial.yama == YAMA_NOBODY || (denial.yama == YAMA_ADMINISTRATOR && !denial.may_ptrace_any))
        tell(context, DENIED, topic, access_explain(&denial));
    else if (denial.may_ptrace_any)
        tell(context, FINE, topic, _("to any process"));
    else if (denial.yama == YAMA_DESCENDANTS || denial.we_are_root)
        tell(context, LIMITED, topic, access_explain(&denial));
    else
        tell(context, FINE, topic, _("to your own processes; for others', run with sudo"));
}

static void check_perf_engine(verdict_taker *tell, void *context)
{
    int refusal = perf_refusal();
    long paranoia = perf_paranoia();
    AUTO_FREE char *text =
        !refusal ? xstrdup(_("samples running threads without stopping them"))
        : refusal == EACCES && paranoia > PARANOIA_ALLOWING_KERNEL
            ? xasprintf(
                  _("kernel.perf_event_paranoid is %ld, so the ptrace engine is used: as true, at a little "
                    "more cost; for perf, run with sudo or set it to 1"),
                  paranoia)
            : xasprintf(
                  _("perf events are not to be had (%s), so the ptrace engine is used; a container needs "
                    "--cap-add PERFMON"),
                  strerror(refusal));
    tell(context, refusal ? LIMITED : FINE, _("perf engine"), text);
}

static void check_scheduler(verdict_taker *tell, void *context)
{
    if (can_preempt())
        tell(context, FINE, _("timing"), _("the sampler can preempt a target on its processor"));
    else
        tell(context, LIMITED, _("timing"),
             _("ticks may run late on a busy processor; use Linux 6.12 or later, run with sudo, or "
               "leave a processor free"));
    if (access("/proc/self/schedstat", R_OK) == 0)
        tell(context, FINE, _("sleepers"), _("are read without being woken"));
    else
        tell(context, DENIED, _("sleepers"),
             _("/proc has no schedstat; use a kernel with CONFIG_SCHED_INFO"));
}

static void check_counting(verdict_taker *tell, void *context)
{
    const char *topic = _("call counts");
    struct utsname system = {0};
    uname(&system);
    int refusal = perf_refusal();
    if (breakpoints_are_off())
        tell(context, DENIED, topic, _("they need breakpoints; unset TPROF_NO_BREAKPOINTS"));
    else if (refusal && (refusal != EACCES || perf_paranoia() > PARANOIA_ALLOWING_USER))
        tell(context, DENIED, topic,
             _("they need perf events; run with sudo, or set kernel.perf_event_paranoid to 2"));
    else if (access("/sys/bus/event_source/devices/uprobe", F_OK) != 0 ||
             strverscmp(system.release, "6.6") < 0)
        tell(context, LIMITED, topic,
             _("four functions at once; for more, use Linux 6.6 or later with CONFIG_UPROBE_EVENTS"));
    else if (!access_has_capability(CAP_SYS_ADMIN))
        tell(context, LIMITED, topic, _("four functions at once; for more, run with sudo"));
    else
        tell(context, FINE, topic, _("of any number of functions"));
}

static void check_debuginfod(verdict_taker *tell, void *context)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (servers && *servers)
        tell(context, FINE, "debuginfod", _("--debuginfod fetches missing debug files"));
    else
        tell(
            context, LIMITED, "debuginfod",
            _("no server is named; to fetch missing debug files, set $DEBUGINFOD_URLS and add --debuginfod"));
}

void machine_examine(verdict_taker *tell, void *context)
{
    check_attaching(tell, context);
    check_perf_engine(tell, context);
    check_scheduler(tell, context);
    check_counting(tell, context);
    check_debuginfod(tell, context);
}
