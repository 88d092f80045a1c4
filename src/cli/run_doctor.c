#include "cli/run.h"

#include <poll.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "cli/console.h"
#include "cli/files.h"
#include "session/machine.h"
#include "session/processes.h"

enum {
    FINDING_INDENT = 28,
    TRIAL_MS = 200,
};

static void print_finding(void *out, enum verdict verdict, const char *topic, const char *text)
{
    static const char *const words[] = {[FINE] = N_("ok"), [LIMITED] = N_("limited"), [DENIED] = N_("no")};
    AUTO_FREE char *label = xasprintf("%-8s %s", _(words[verdict]), topic);
    console_print_entry(out, label, FINDING_INDENT, text);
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
    machine_examine(print_finding, out);
    return arguments_have(request->arguments, OPTION_PID) ? check_process(request, out) : NULL;
}

int run_doctor(const struct request *request)
{
    struct output *output;
    struct error *error = output_open(request->output, &output);
    return console_conclude(error ? error : files_close_output(output, examine(request, output)));
}
