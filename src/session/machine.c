#include "session/machine.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/resource.h>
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

/* Each thread takes a descriptor. */
struct error *machine_prepare(void)
{
    enum {
        LEAST_OPEN_FILES = 64
    };
    struct rlimit limit;
    launch_init();
    tracee_init();
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit.rlim_max >= LEAST_OPEN_FILES
               ? NULL
               : error_new(_("it may open only %d files, and needs %d; raise the hard limit (ulimit -Hn)"),
                           (int)limit.rlim_max, LEAST_OPEN_FILES);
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
    if (access_denial_of_all())
        tell(context, DENIED, topic, access_denial_of_all());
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
}

static void check_proc(verdict_taker *tell, void *context)
{
    if (proc_has_schedstat())
        tell(context, FINE, _("sleepers"), _("are read without being woken"));
    else
        tell(context, LIMITED, _("sleepers"),
             _("/proc has no schedstat, so they cost more to read, and time in the run queue may count as "
               "running; use a kernel with CONFIG_SCHEDSTATS"));

    AUTO_CLOSE int newest_pid_fd = proc_open_newest_pid();
    if (newest_pid_fd >= 0)
        tell(context, FINE, _("children"), _("are found within a tick"));
    else
        tell(context, LIMITED, _("children"),
             _("neither /proc/loadavg nor kernel.ns_last_pid has the newest process id, so all processes are "
               "listed, and brief children may be missed"));

    char text[256];
    AUTO_CLOSE int any_fd = proc_open("self");
    proc_read(text, sizeof text, "self/fdinfo/%d", any_fd);
    if (strstr(text, "\nino:"))
        tell(context, FINE, _("file locks"), _("are traced to their holders"));
    else
        tell(context, LIMITED, _("file locks"),
             _("fdinfo has no inode, so a holder may be missed on an overlay or a network's file system; use "
               "Linux 5.14 or later"));
}

static void check_counting(verdict_taker *tell, void *context)
{
    const char *topic = _("call counts");
    struct utsname system = {0};
    uname(&system);
    int refusal = perf_refusal();
    if (breakpoints_are_off())
        tell(context, DENIED, topic, _("they need breakpoints; unset TPROF_NO_BREAKPOINTS"));
    else if (strverscmp(system.release, "5.13") < 0)
        tell(context, DENIED, topic, _("they need Linux 5.13 or later"));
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
#ifdef HAVE_ELFUTILS_DEBUGINFOD_H
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (servers && *servers)
        tell(context, FINE, "debuginfod", _("--debuginfod fetches missing debug files"));
    else
        tell(
            context, LIMITED, "debuginfod",
            _("no server is named; to fetch missing debug files, set $DEBUGINFOD_URLS and add --debuginfod"));
#else
    tell(context, LIMITED, "debuginfod", _("this tprof was built without debuginfod"));
#endif
}

void machine_examine(verdict_taker *tell, void *context)
{
    check_attaching(tell, context);
    check_perf_engine(tell, context);
    check_scheduler(tell, context);
    if (!access_denial_of_all())
        check_proc(tell, context);
    check_counting(tell, context);
    check_debuginfod(tell, context);
}
