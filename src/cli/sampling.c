#include "cli/sampling.h"

#include <poll.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "cli/console.h"
#include "cli/interrupts.h"
#include "session/processes.h"

enum {
    PROGRESS_MS = 250,
    STRAGGLERS_MS = 250,
    BYTES_PER_KB = 1000,
};

struct error *sampling_attach(struct session *session, const struct request *request)
{
    /* Every name is looked up first, so that a misspelt one disturbs no process. */
    const text_list *names = &request->arguments->options[OPTION_PID].texts;
    AUTO_FREE pid_t *pids = xcalloc(names->count, sizeof *pids);
    for (size_t i = 0; i < names->count; i++)
        TRY(process_find(names->items[i], request->session.sampler.children, &pids[i]));
    for (size_t i = 0; i < names->count; i++) {
        size_t first = 0;
        while (pids[first] != pids[i])
            first++;
        if (first == i)
            TRY(session_attach(session, pids[i]));
    }
    return NULL;
}

/* A command may share the terminal, and so may the screen that reads a stream. Neither is to be written over.
 */
static void show_progress(const struct sampling *sampling, const struct session_status *status)
{
    bool is_shared = sampling->request->arguments->command == COMMAND_RECORD
                         ? !sampling->request->output || (sampling->launch && isatty(STDOUT_FILENO))
                         : sampling->launch != NULL;
    if (is_shared)
        return;
    double seconds = clock_seconds(status->watched_ns);
    unsigned long long samples = status->samples, size_kb = status->recorded_bytes / BYTES_PER_KB;
    AUTO_FREE char *text =
        sampling->request->arguments->command == COMMAND_RECORD && !sampling->request->session.keep_ns
            ? xasprintf(_("recording: %.1f s, %llu samples, %llu kB; Ctrl-C ends it"), seconds, samples,
                        size_kb)
            : xasprintf(_("sampling: %.1f s, %llu samples; Ctrl-C ends it"), seconds, samples);
    console_progress(text);
}

static void answer_interrupts(struct sampling *sampling)
{
    struct interrupts interrupts = interrupts_take();
    sampling->interrupted = interrupts.end;
    if (interrupts.undelivered && sampling->launch)
        launch_signal(sampling->launch, interrupts.undelivered);
    if (interrupts.write && sampling->session) {
        struct error *error = session_write_kept(sampling->session);
        console_progress(NULL);
        if (error)
            console_say("%s", error->message);
        else
            console_say(_("wrote %s"), session_status(sampling->session).recording_name);
        error_destroy(error);
    }
    if (interrupts.suspend && sampling->session) {
        console_progress(NULL);
        session_suspend(sampling->session);
        interrupts_suspend();
        session_resume(sampling->session);
    }
}

static void await_news(struct sampling *sampling, int fd, int timeout_ms)
{
    struct pollfd events[] = {{.fd = fd, .events = POLLIN}, {.fd = interrupts_fd(), .events = POLLIN}};
    poll(events, ARRAY_SIZE(events), timeout_ms);
    answer_interrupts(sampling);
}

static struct error *trace_paths(struct sampling *sampling)
{
    struct session *session = sampling->session;
    struct session_status status = session_status(session);
    uint32_t serial = status.message_serial;
    session_trace_paths(session, sampling->request->traced_function, sampling->request->tracing_ns);
    while ((status = session_status(session)).phase == SESSION_SUSPENDED) {
        await_news(sampling, session_fd(session), PROGRESS_MS);
        if (sampling->interrupted)
            session_cancel_paths(session);
    }
    return status.message_serial != serial && status.message_failed ? error_new("%s", status.message) : NULL;
}

/* Without a duration, what a command leaves behind, such as a daemon, is not waited for. */
static bool only_stragglers_remain(const struct sampling *sampling, uint64_t *ended_ns)
{
    int status;
    if (!sampling->launch || sampling->request->session.duration_ns ||
        !launch_ended(sampling->launch, &status))
        return false;
    *ended_ns = *ended_ns ? *ended_ns : clock_now_ns();
    return clock_now_ns() - *ended_ns >= STRAGGLERS_MS * NS_PER_MS;
}

static struct error *watch(struct sampling *sampling)
{
    if (sampling->request->traced_function)
        TRY(trace_paths(sampling));
    uint64_t ended_ns = 0;
    while (!sampling->request->only_traces && !sampling->interrupted &&
           !only_stragglers_remain(sampling, &ended_ns)) {
        struct session_status status = session_status(sampling->session);
        if (status.phase != SESSION_SAMPLING && status.phase != SESSION_SUSPENDED)
            break;
        if (status.watched_ns >= PROGRESS_MS * NS_PER_MS)
            show_progress(sampling, &status);
        await_news(sampling, session_fd(sampling->session), PROGRESS_MS);
    }
    return NULL;
}

static void collect_run(struct sampling *sampling)
{
    int status;
    while (!launch_ended(sampling->launch, &status))
        await_news(sampling, launch_pidfd(sampling->launch), -1);
    sampling->failed_status = status ? status : sampling->failed_status;
    launch_destroy(sampling->launch);
    sampling->launch = NULL;
}

static struct error *watch_runs(struct sampling *sampling)
{
    const struct launch_options options = {
        .argv = sampling->request->arguments->started,
        .streams = sampling->fills_stdout ? LAUNCH_OUTPUT_TO_STDERR : LAUNCH_INHERIT,
    };
    for (uint64_t run = 1;; run++) {
        TRY(session_launch(sampling->session, &options, &sampling->launch));
        if (run == 1)
            sampling->first_pid = launch_pid(sampling->launch);
        TRY(watch(sampling));
        if (run == sampling->request->runs || sampling->interrupted ||
            session_status(sampling->session).phase == SESSION_STOPPED)
            return NULL;
        collect_run(sampling);
    }
}

struct error *sampling_run(struct sampling *sampling)
{
    interrupts_catch();
    if (sampling->request->session.keep_ns)
        interrupts_catch_writes();
    if (sampling->request->traced_function)
        console_say("%s", _(SESSION_PATHS_WARNING));
    if (sampling->request->arguments->started) {
        TRY(watch_runs(sampling));
    } else {
        TRY(sampling_attach(sampling->session, sampling->request));
        sampling->first_pid = session_status(sampling->session).pid;
        TRY(watch(sampling));
    }
    if (!sampling->launch && session_status(sampling->session).reading_symbols)
        console_progress(_("reading debug information"));
    struct error *error = session_finish(sampling->session);
    console_progress(NULL);
    interrupts_allow_suspending();
    return error;
}

int sampling_conclude(struct sampling *sampling, struct error *error)
{
    int status = console_conclude(error);
    session_destroy(sampling->session);
    sampling->session = NULL;
    interrupts_allow_suspending();
    int ignored;
    if (sampling->launch && !launch_ended(sampling->launch, &ignored) && isatty(STDERR_FILENO) &&
        (status || !sampling->fills_stdout))
        console_say(_("waiting for %s to end; Ctrl-C ends it"), sampling->request->arguments->started[0]);
    if (sampling->launch)
        collect_run(sampling);
    return status ? status : sampling->failed_status;
}
