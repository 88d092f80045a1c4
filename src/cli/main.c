#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <sys/select.h>
#include <unistd.h>

#include "base/i18n.h"
#include "cli/console.h"
#include "cli/help.h"
#include "cli/run.h"
#include "cli/standalone/standalone.h"
#include "session/machine.h"

/* Otherwise a file that we open would take the place of a closed stream. These fail as a closed one does,
 * and a command does not inherit them. */
static void occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
}

static struct error *prepare_process(void)
{
    struct error *error = machine_prepare();
    occupy_closed_streams();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Once there are threads, each growth of the table of descriptors takes some 15 ms. */
    close(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, FD_SETSIZE - 1));
#ifdef STANDALONE
    standalone_choose_locale();
    standalone_choose_terminal();
#else
    setlocale(LC_ALL, "");
    setlocale(LC_NUMERIC, "C");
    const char *catalogues = secure_getenv("TEXTDOMAINDIR");
    bindtextdomain(PACKAGE, catalogues ? catalogues : LOCALEDIR);
    textdomain(PACKAGE);
#endif
    return error;
}

static int print_help(const struct arguments *arguments)
{
    if (arguments_have(arguments, OPTION_HELP))
        help_print(stdout, arguments->command);
    else
        help_print_version(stdout);
    return console_conclude(fflush(stdout) == 0 ? NULL : error_system(errno, _("cannot write the help")));
}

static int run(const struct request *request)
{
    switch (request->arguments->command) {
    case COMMAND_RECORD:
        return run_record(request);
    case COMMAND_DUMP:
        return run_dump(request);
    case COMMAND_EXPORT:
        return run_export(request);
    case COMMAND_DOCTOR:
        return run_doctor(request);
    default:
        return request->on_screen ? run_screen(request)
               : request->core    ? run_dump(request)
                                  : run_report(request);
    }
}

static int obey(const struct arguments *arguments)
{
    if (arguments_have(arguments, OPTION_HELP) || arguments_have(arguments, OPTION_VERSION))
        return print_help(arguments);
    struct request request;
    struct error *error = request_init(&request, arguments, isatty(STDOUT_FILENO));
    int status = error ? console_conclude(error) : run(&request);
    request_deinit(&request);
    return status;
}

int main(int argc, char **argv)
{
    struct error *error = prepare_process();
    if (error)
        return console_conclude(error);
    struct arguments arguments;
    error = arguments_parse(argc, argv, &arguments);
    int status = error ? console_conclude(error) : obey(&arguments);
    arguments_deinit(&arguments);
    return status;
}
