#include "cli/run.h"

#include <signal.h>

#include "base/i18n.h"
#include "cli/console.h"
#include "cli/files.h"
#include "formats/dump/report.h"
#include "inspect/dump.h"
#include "session/processes.h"
#include "target/access.h"

static struct error *collect(const struct request *request, pid_t *pid, struct dump **dump)
{
    const struct arguments *arguments = request->arguments;
    const struct dump_options options = {.symbols = request->session.symbols,
                                         .source_maps = request->session.source_maps,
                                         .source_map_count = request->session.source_map_count,
                                         .no_values = arguments_have(arguments, OPTION_NO_VALUES)};
    if (request->core)
        return dump_core(request->core, request->executable, &options, dump);
    TRY(process_find(arguments->options[OPTION_PID].text, false, pid));
    TRY(access_check(*pid));
    TRY(access_check_untraced(*pid));

    /* Ctrl-Z must not catch tprof while it holds the process. */
    sigset_t held, before;
    sigemptyset(&held);
    sigaddset(&held, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    struct error *error = dump_process(*pid, &options, dump);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static struct error *print_dump(const struct request *request, struct output *output)
{
    if (request->report.format == REPORT_CSV)
        return error_usage(_("a core file has no table for CSV; choose text or json"));
    struct dump *dump = NULL;
    pid_t pid = 0;
    FILE *stream;
    TRY(collect(request, &pid, &dump));
    struct error *error = output_begin(output, pid, &stream);
    if (!error)
        (request->report.format == REPORT_JSON ? dump_report_json : dump_report_text)(dump, stream);
    dump_destroy(dump);
    return error;
}

int run_dump(const struct request *request)
{
    struct output *output;
    bool has_values = !arguments_have(request->arguments, OPTION_NO_VALUES);
    struct error *error = (has_values ? output_open_private : output_open)(request->output, &output);
    return console_conclude(error ? error : files_close_output(output, print_dump(request, output)));
}
