#include "cli/run.h"

#include "base/clock.h"
#include "base/i18n.h"
#include "cli/console.h"
#include "cli/sampling.h"

static struct error *record(struct sampling *sampling)
{
    const struct request *request = sampling->request;
    if (!request->output && isatty(STDOUT_FILENO))
        return error_usage(_("a recording is not for a terminal; name a file with -o"));
    TRY(session_create(&request->session, &sampling->session));
    TRY(session_record(sampling->session, request->output ? request->output : "-"));
    if (request->arguments->started && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO))
        console_say(_("recording %s; Ctrl-C ends it"), request->arguments->started[0]);
    TRY(sampling_run(sampling));
    struct session_status status = session_status(sampling->session);
    if (request->session.stall_ns && !status.has_stalled)
        console_say(_("no stall of %g s was seen"), clock_seconds(request->session.stall_ns));
    if (request->output && isatty(STDERR_FILENO) && status.has_stalled)
        console_say(_("caught a stall; see it with tprof explain %s"), status.recording_name);
    else if (request->output && isatty(STDERR_FILENO) && request->session.keep_ns)
        console_say(_("wrote %s"), status.recording_name);
    else if (request->output && isatty(STDERR_FILENO))
        console_say(_("recorded %llu samples of %.1f s in %llu bytes; browse them with tprof open %s"),
                    (unsigned long long)status.samples, clock_seconds(status.watched_ns),
                    (unsigned long long)status.recorded_bytes, status.recording_name);
    return NULL;
}

int run_record(const struct request *request)
{
    struct sampling sampling = {.request = request, .fills_stdout = !request->output};
    struct error *error = record(&sampling);
    return sampling_conclude(&sampling, error);
}
