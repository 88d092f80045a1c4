#include "cli/run.h"

#include "base/i18n.h"
#include "cli/console.h"
#include "cli/files.h"
#include "formats/export.h"

static struct error *export_files(const struct request *request, struct output *output)
{
    const struct export_format *format = request->export_format;
    struct export_options options = {.query = request->query,
                                     .lines = arguments_have(request->arguments, OPTION_LINES)};
    if (format->binary && output_is_terminal(output))
        return error_usage(_("%s is not for a terminal; name a file with -o"), format->name);
    const char *base_path = request->arguments->options[OPTION_BASE].text;
    if (base_path && !format->compares)
        return error_usage(_("only svg can show a change; leave out --base, or use tprof diff"));
    struct session *session = NULL, *base = NULL;
    struct error *error = files_open(request, &session);
    if (!error && base_path)
        error = session_open(&request->session, &base_path, 1, false, &base);
    for (size_t i = 0; base && session_warning(base, i); i++)
        console_say("%s", session_warning(base, i));
    options.base = base ? session_profile(base) : NULL;
    if (!error)
        error = export_profile(format, session_profile(session), &options, output);
    session_destroy(base);
    session_destroy(session);
    return error;
}

int run_export(const struct request *request)
{
    struct output *output;
    struct error *error = output_open(request->output, &output);
    return console_conclude(error ? error : files_close_output(output, export_files(request, output)));
}
