#include "cli/run.h"

#include "base/i18n.h"
#include "cli/console.h"
#include "cli/files.h"
#include "session/dump.h"
#include "session/processes.h"

static void say_failure(const char *message)
{
    console_say("%s", message);
}

static struct error *print_dump(const struct request *request, const struct session_options *options,
                                struct output *output)
{
    if (request->report.format == REPORT_CSV)
        return error_usage(_("a core file has no table for CSV; choose text or json"));
    struct dump *dump = NULL;
    pid_t pid = 0;
    FILE *stream;
    if (!request->core)
        TRY(process_find(request->arguments->options[OPTION_PID].text, options->sampler.children, &pid));
    TRY(pid ? dump_process(options, pid, &dump)
            : dump_core(options, request->core, request->executable, &dump));
    struct error *error = output_begin(output, pid, &stream);
    const struct dump_writer *writer = request->report.format == REPORT_JSON ? &dump_as_json : &dump_as_text;
    if (!error) {
        dump_write(dump, writer, stream);
        if (options->sampler.children)
            dump_write_children(options, pid, writer, stream, say_failure);
        fputs(writer->closing, stream);
    }
    dump_destroy(dump);
    return error;
}

int run_dump(const struct request *request)
{
    struct output *output;
    struct session_options options = request->session;
    options.with_values = !arguments_have(request->arguments, OPTION_NO_VALUES);
    struct error *error = (options.with_values ? output_open_private : output_open)(request->output, &output);
    return console_conclude(error ? error
                                  : files_close_output(output, print_dump(request, &options, output)));
}
