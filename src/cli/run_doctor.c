#include "cli/run.h"

#include <errno.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "cli/console.h"
#include "cli/files.h"
#include "control/breakpoint.h"
#include "target/access.h"
#include "target/proc.h"
#include "target/processes.h"

enum {
    FINDING_INDENT = 28,
    TRIAL_MS = 200,
    PARANOIA_ALLOWING_KERNEL = 1,
    PARANOIA_ALLOWING_USER = 2,
};

enum verdict {
    FINE,
    LIMITED,
    DENIED,
};

static void print_finding(FILE *out, enum verdict verdict, const char *topic, const char *text)
{
    static const char *const words[] = {[FINE] = N_("ok"), [LIMITED] = N_("limited"), [DENIED] = N_("no")};
    AUTO_FREE char *label = xasprintf("%-8s %s", _(words[verdict]), topic);
    console_print_entry(out, label, FINDING_INDENT, text);
}

static long perf_paranoia(void)
{
    char text[16];
    proc_read(text, sizeof text, "sys/kernel/perf_event_paranoid");
    return strtol(text, NULL, 10);
}

static void check_attaching(FILE *out)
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
        print_finding(out, DENIED, topic, access_explain(&denial));
    else if (denial.may_ptrace_any)
        print_finding(out, FINE, topic, _("to any process"));
    else if (denial.yama == YAMA_DESCENDANTS || denial.we_are_root)
        print_finding(out, LIMITED, topic, access_explain(&denial));
    else
        print_finding(out, FINE, topic, _("to your own processes; for others', run with sudo"));
}

static void check_perf_engine(FILE *out)
{
    int refusal = engine_perf_refusal();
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
    print_finding(out, refusal ? LIMITED : FINE, _("perf engine"), text);
}

static void check_scheduler(FILE *out)
{
    if (engine_can_preempt())
        print_finding(out, FINE, _("timing"), _("the sampler can preempt a target on its processor"));
    else
        print_finding(out, LIMITED, _("timing"),
                      _("ticks may run late on a busy processor; use Linux 6.12 or later, run with sudo, or "
                        "leave a processor free"));
    if (access("/proc/self/schedstat", R_OK) == 0)
        print_finding(out, FINE, _("sleepers"), _("are read without being woken"));
    else
        print_finding(out, DENIED, _("sleepers"),
                      _("/proc has no schedstat; use a kernel with CONFIG_SCHED_INFO"));
}

static void check_counting(FILE *out)
{
    const char *topic = _("call counts");
    struct utsname system = {0};
    uname(&system);
    int refusal = engine_perf_refusal();
    if (breakpoints_are_off())
        print_finding(out, DENIED, topic, _("they need breakpoints; unset TPROF_NO_BREAKPOINTS"));
    else if (refusal && (refusal != EACCES || perf_paranoia() > PARANOIA_ALLOWING_USER))
        print_finding(out, DENIED, topic,
                      _("they need perf events; run with sudo, or set kernel.perf_event_paranoid to 2"));
    else if (access("/sys/bus/event_source/devices/uprobe", F_OK) != 0 ||
             strverscmp(system.release, "6.6") < 0)
        print_finding(
            out, LIMITED, topic,
            _("four functions at once; for more, use Linux 6.6 or later with CONFIG_UPROBE_EVENTS"));
    else if (!access_has_capability(CAP_SYS_ADMIN))
        print_finding(out, LIMITED, topic, _("four functions at once; for more, run with sudo"));
    else
        print_finding(out, FINE, topic, _("of any number of functions"));
}

static void check_debuginfod(FILE *out)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (servers && *servers)
        print_finding(out, FINE, "debuginfod", _("--debuginfod fetches missing debug files"));
    else
        print_finding(
            out, LIMITED, "debuginfod",
            _("no server is named; to fetch missing debug files, set $DEBUGINFOD_URLS and add --debuginfod"));
}

static void print_trial(FILE *out, const struct summary *summary)
{
    AUTO_FREE char *stacks = xasprintf(_("%llu of %llu reach their root, on the %s engine"),
                                       (unsigned long long)summary->complete_samples,
                                       (unsigned long long)summary->samples, summary->facts.engine);
    bool nearly_all = summary->samples && summary->complete_samples * 100 >= summary->samples * 99;
    print_finding(out, nearly_all ? FINE : LIMITED, _("stacks"), stacks);
    if (!summary->modules_without_lines_count)
        print_finding(out, FINE, _("lines"), _("all the sampled code has them"));
    for (size_t i = 0; i < summary->modules_without_lines_count; i++) {
        AUTO_FREE char *text =
            xasprintf(_("%s has none; build it with -g, install its debug package, or give --debug-dir"),
                      summary->modules_without_lines[i]);
        print_finding(out, LIMITED, _("lines"), text);
    }
    for (size_t i = 0; i < summary->note_count; i++)
        print_finding(out, LIMITED, _("note"), summary->notes[i]);
}

static struct error *sample_briefly(struct session *session, pid_t pid, FILE *out)
{
    TRY(session_attach(session, pid));
    while (session_status(session).phase == SESSION_SAMPLING)
        poll(&(struct pollfd){.fd = session_fd(session), .events = POLLIN}, 1, TRIAL_MS);
    TRY(session_finish(session));
    struct table *table;
    TRY(session_query(session, &(struct query){.threads = "all", .top = 1}, &table));
    AUTO_FREE char *heading = xasprintf(_("Process %d, sampled for %.1f s:"), pid, table->summary.seconds);
    fprintf(out, "\n%s\n", heading);
    print_trial(out, &table->summary);
    table_destroy(table);
    return NULL;
}

static struct error *check_process(const struct request *request, FILE *out)
{
    struct session_options options = request->session;
    struct session *session;
    pid_t pid;
    options.duration_ns = TRIAL_MS * NS_PER_MS;
    TRY(process_find(request->arguments->options[OPTION_PID].text, false, &pid));
    TRY(session_create(&options, &session));
    struct error *error = sample_briefly(session, pid, out);
    session_destroy(session);
    return error;
}

static struct error *examine(const struct request *request, struct output *output)
{
    FILE *out;
    struct utsname system;
    TRY(output_begin(output, 0, &out));
    uname(&system);
    fprintf(out, _("%s on %s %s, %s:\n"), PACKAGE_STRING, system.sysname, system.release, system.machine);
    check_attaching(out);
    check_perf_engine(out);
    check_scheduler(out);
    check_counting(out);
    check_debuginfod(out);
    return arguments_have(request->arguments, OPTION_PID) ? check_process(request, out) : NULL;
}

int run_doctor(const struct request *request)
{
    struct output *output;
    struct error *error = output_open(request->output, &output);
    return console_conclude(error ? error : files_close_output(output, examine(request, output)));
}
