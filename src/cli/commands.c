#include "cli/commands.h"

#include "base/alloc.h"
#include "base/i18n.h"

static const struct command commands[COMMAND_COUNT] =
    {
        [COMMAND_LIVE] =
            {
                .name = "",
                .forms = {{NULL, N_("pick a process from a list")},
                          {N_("-p PID|NAME"), N_("live table on a running process")},
                          {N_("-- CMD [ARG...]"), N_("start CMD, and show it live")}},
                .summary = N_("Shows which source lines a running program spends its time on"),
                .example = "tprof -p redis-server",
                .starts_commands = true,
            },
        [COMMAND_EXPLAIN] =
            {
                .name = "explain",
                .forms = {{N_("-p PID|NAME"), N_("why it is slow or stuck, in a few sentences")},
                          {N_("-- CMD [ARG...]"), N_("the same for a command")},
                          {N_("FILE..."), N_("the same from recordings")}},
                .summary = N_("Says why a program is slow or stuck, from the symptom to a source line"),
                .example = "tprof explain --follow -p 812",
                .takes_files = true,
                .starts_commands = true,
            },
        [COMMAND_OPEN] =
            {
                .name = "open",
                .forms = {{N_("FILE..."), N_("browse recordings; several are merged")},
                          {N_("CORE [EXE]"), N_("inspect a core file")}},
                .summary = N_("Browses recordings, other tools' profiles, or a core file"),
                .example = "ssh host tprof record -o - -p 812 | tprof open -",
                .takes_files = true,
            },
        [COMMAND_REPORT] =
            {
                .name = "report",
                .forms = {{N_("-p PID|NAME"), N_("sample a process, and print one view")},
                          {N_("-- CMD [ARG...]"), N_("the same for a command")},
                          {N_("FILE..."), N_("the same from recordings")}},
                .summary = N_("Prints one view of a profile, as text, JSON or CSV"),
                .example = "tprof report --view callers --function malloc -d 10 -p 812",
                .takes_files = true,
                .starts_commands = true,
            },
        [COMMAND_RECORD] =
            {
                .name = "record",
                .forms = {{N_("-o FILE -p PID|NAME"), N_("sample into a file, with no screen")},
                          {N_("-o FILE -- CMD [ARG...]"), N_("the same for a command")}},
                .summary = N_("Samples into a recording that can be read on any machine"),
                .example = "mpirun tprof record -o rank-%h-%p.tprof -- ./solver",
                .starts_commands = true,
            },
        [COMMAND_DUMP] =
            {
                .name = "dump",
                .forms = {{N_("-p PID|NAME"), N_("every thread now, and why it is stuck")},
                          {N_("--core FILE [EXE]"), N_("the same from a core file")}},
                .summary =
                    N_("Prints every thread's stack, values and wait, with any deadlock or loop first"),
                .example = "tprof dump --no-values -p 812 -o hang.txt",
                .takes_files = true,
            },
        [COMMAND_EXPORT] =
            {
                .name = "export",
                .forms = {{N_("--format F FILE..."), N_("convert recordings for other tools")}},
                .summary = N_("Writes recordings in the formats of other tools"),
                .example = "tprof export --format svg -o flame.svg run.tprof",
                .takes_files = true,
            },
        [COMMAND_DIFF] =
            {
                .name = "diff",
                .forms = {{N_("BEFORE AFTER"), N_("what changed, line by line")}},
                .summary = N_("Compares two recordings, and says which changes are beyond noise"),
                .example = "tprof diff --fail-above 5 main.tprof branch.tprof",
                .takes_files = true,
            },
        [COMMAND_DOCTOR] =
            {
                .name = "doctor",
                .forms = {{N_("[-p PID|NAME]"), N_("what is allowed here, and how to get more")}},
                .summary = N_("Says what this machine allows, and how to get more"),
                .example = "tprof doctor -p 812",
            },
};

const struct command *command_get(enum command_id id)
{
    return &commands[id];
}

enum command_id command_find(const char *name)
{
    enum command_id id = COMMAND_LIVE + 1;
    while (id < COMMAND_COUNT && strcmp(commands[id].name, name) != 0)
        id++;
    return id;
}

char *command_call(enum command_id id)
{
    return xasprintf("tprof%s%s", id == COMMAND_LIVE ? "" : " ", commands[id].name);
}
