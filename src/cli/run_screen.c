#include "cli/run.h"

#include "base/clock.h"
#include "base/i18n.h"
#include "cli/console.h"
#include "cli/files.h"
#include "cli/interrupts.h"
#include "cli/sampling.h"
#include "ui/ui.h"

enum {
    DEFAULT_PAUSE_LIMIT_S = 600
};

/* Shows the list until a process has been attached to, or the user has given up. */
static struct error *attach_picked(struct session *session, bool *chosen)
{
    struct error *refusal = NULL;
    do {
        pid_t pid = 0;
        struct error *error = ui_pick_process(refusal ? refusal->message : NULL, &pid);
        error_destroy(refusal);
        *chosen = pid != 0;
        if (error || !pid)
            return error;
        refusal = session_attach(session, pid);
    } while (refusal);
    return NULL;
}

static struct error *begin(const struct request *request, struct session **session, struct launch **launch,
                           bool *chosen)
{
    const struct arguments *arguments = request->arguments;
    if (arguments->files.count)
        return files_open(request, session);
    TRY(session_create(&request->session, session));
    if (arguments->started) {
        const struct launch_options options = {.argv = arguments->started,
                                               .streams = LAUNCH_TERMINAL,
                                               .columns = (uint16_t)console_width(STDOUT_FILENO)};
        return session_launch(*session, &options, launch);
    }
    return arguments_have(arguments, OPTION_PID) ? sampling_attach(*session, request)
                                                 : attach_picked(*session, chosen);
}

/* However the screen ended, a recording that was asked for is written. A terminal that closes may send its
 * signal only now. */
static struct error *finish_saving(struct session *session)
{
    if (session_status(session).is_saving) {
        interrupts_catch();
        session_suspend(session);
        interrupts_allow_suspending();
        console_progress(_("writing the recording"));
    }
    struct error *error = session_await_saves(session);
    console_progress(NULL);
    return error;
}

/* The command's status, or 0 if it is left running. */
static int part_from(const struct launch *launch, bool end)
{
    int status = EXIT_SUCCESS;
    if (launch_ended(launch, &status))
        return status;
    if (end)
        return launch_end(launch);
    console_say(_("the command runs on as process %d; what it prints is discarded"), launch_pid(launch));
    return status;
}

int run_screen(const struct request *request)
{
    const struct arguments *arguments = request->arguments;
    struct error *error = ui_check_terminal();
    if (error)
        return console_conclude(error);
    if (request->core)
        return console_conclude(ui_browse_core(&request->session, request->core, request->executable));

    uint64_t pause_limit_ns = arguments->options[OPTION_PAUSE_LIMIT].integer;
    struct ui_options options = {
        .query = request->query,
        .columns = arguments->options[OPTION_COLUMNS].text,
        .pause_limit_ns = pause_limit_ns ? pause_limit_ns : DEFAULT_PAUSE_LIMIT_S * NS_PER_S,
        .diff = arguments->command == COMMAND_DIFF,
    };
    struct session *session = NULL;
    bool chosen = true, end_command = false;
    error = begin(request, &session, &options.launch, &chosen);
    if (!error && chosen)
        error = ui_run(session, &options, &end_command);
    if (!error)
        error = finish_saving(session);
    session_destroy(session);
    int status = console_conclude(error),
        command_status = options.launch ? part_from(options.launch, end_command) : 0;
    launch_destroy(options.launch);
    return status ? status : command_status;
}
