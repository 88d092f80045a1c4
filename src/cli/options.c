#include "cli/options.h"

#include "base/i18n.h"
#include "base/text.h"
#include "formats/export.h"
#include "formats/report/report.h"
#include "query/views.h"
#include "sampler/options.h"

enum {
    LIVE = 1 << COMMAND_LIVE,
    OPEN = 1 << COMMAND_OPEN,
    REPORT = 1 << COMMAND_REPORT,
    EXPLAIN = 1 << COMMAND_EXPLAIN,
    RECORD = 1 << COMMAND_RECORD,
    DUMP = 1 << COMMAND_DUMP,
    EXPORT = 1 << COMMAND_EXPORT,
    DIFF = 1 << COMMAND_DIFF,
    DOCTOR = 1 << COMMAND_DOCTOR,
    ANY = (1 << COMMAND_COUNT) - 1,

    MEASURING = LIVE | REPORT | RECORD,
    SAMPLING = MEASURING | EXPLAIN,
    VIEWING = LIVE | OPEN | REPORT,
    LISTING = VIEWING | DIFF,
    WEIGHING = LISTING | EXPORT,
    SELECTING = WEIGHING | EXPLAIN,
    SYMBOLIZING = SAMPLING | OPEN | DUMP | DOCTOR,
};

static const double MOST_OF_A_COUNT = 1e9;

static void list_engines(choice_list *choices)
{
    for (enum engine id = 0; id < ENGINE_COUNT; id++)
        VEC_PUSH(choices, (struct choice){engine_name(id), NULL, id});
}

static void list_metrics(choice_list *choices)
{
    for (enum metric id = 0; id < METRIC_COUNT; id++)
        VEC_PUSH(choices, (struct choice){metric_name(id), metric_help(id), id});
}

static void list_frames(choice_list *choices)
{
    for (enum frame_choice id = 0; id < FRAME_CHOICE_COUNT; id++)
        VEC_PUSH(choices, (struct choice){frame_choice_name(id), frame_choice_help(id), id});
}

static void list_parked(choice_list *choices)
{
    VEC_PUSH(choices, (struct choice){"show", NULL, false});
    VEC_PUSH(choices, (struct choice){"hide", NULL, true});
}

static void list_views(choice_list *choices)
{
    for (enum view_id id = 0; id < VIEW_COUNT; id++)
        if (!view_get(id)->is_no_option)
            VEC_PUSH(choices, (struct choice){view_get(id)->name, view_get(id)->help, id});
}

static void list_diff_views(choice_list *choices)
{
    for (enum view_id id = 0; id < VIEW_COUNT; id++)
        if (view_get(id)->lists_sites)
            VEC_PUSH(choices, (struct choice){view_get(id)->name, NULL, id});
}

static void list_columns(choice_list *choices)
{
    for (enum column_id id = COLUMN_NONE + 1; id < COLUMN_COUNT; id++)
        VEC_PUSH(choices, (struct choice){column_get(id)->name, column_get(id)->help, id});
}

static void list_report_formats(choice_list *choices)
{
    for (enum report_format id = 0; id < REPORT_FORMAT_COUNT; id++)
        VEC_PUSH(choices, (struct choice){report_format_name(id), NULL, id});
}

static void list_dump_formats(choice_list *choices)
{
    for (enum report_format id = REPORT_TEXT; id <= REPORT_JSON; id++)
        VEC_PUSH(choices, (struct choice){report_format_name(id), NULL, id});
}

static void list_export_formats(choice_list *choices)
{
    for (unsigned id = 0; id < export_format_count; id++)
        VEC_PUSH(choices, (struct choice){export_formats[id].name, export_formats[id].help, id});
}

/* clang-format off */
static const struct option_info options[OPTION_COUNT] = {
    [OPTION_PID] = {.heading = N_("What to watch"),
        .name = "pid", .letter = 'p', .value = "PID|NAME", .kind = VALUE_PROCESS,
        .commands = SAMPLING | DUMP | DOCTOR, .repeatable = true,
        .help = N_("a running process; for sampling, it may be repeated")},
    [OPTION_CORE] = {.name = "core", .value = "FILE", .kind = VALUE_FILE, .commands = DUMP,
        .help = N_("a core file, in place of a process")},
    [OPTION_CHILDREN] = {.name = "children", .commands = SAMPLING | DUMP, .samples = true,
        .help = N_("follow the process's children too, as is always done for CMD")},
    [OPTION_FOLLOW] = {.name = "follow", .commands = SAMPLING, .samples = true,
        .help = N_("sample the local processes that it waits for too, up to four deep")},
    [OPTION_DURATION] = {.name = "duration", .letter = 'd', .value = "T", .kind = VALUE_DURATION,
        .commands = SAMPLING, .samples = true,
        .help = N_("sample for T: 5, 0.5, 500ms, 2m (default: until Ctrl-C or the target's end; 5 s to "
                   "report on or explain -p)")},
    [OPTION_FREQUENCY] = {.name = "frequency", .letter = 'F', .value = "HZ", .kind = VALUE_NUMBER,
        .least = 0.1, .most = MAX_FREQUENCY_HZ, .commands = SAMPLING, .samples = true,
        .help = N_("samples a second for each thread (default: about 1,000, lowered to keep the target's "
                   "loss under 5%)")},
    [OPTION_ENGINE] = {.name = "engine", .value = "E", .kind = VALUE_CHOICE, .list_choices = list_engines,
        .commands = SAMPLING, .samples = true,
        .help = N_("how running threads are sampled (default: auto)")},
    [OPTION_REPEAT] = {.name = "repeat", .value = "N", .kind = VALUE_INTEGER,
        .least = 1, .most = MOST_OF_A_COUNT, .commands = SAMPLING, .samples = true, .prints = true,
        .help = N_("run CMD N times into one profile")},
    [OPTION_COUNT_CALLS] = {.name = "count", .value = "F", .kind = VALUE_TEXT,
        .commands = MEASURING, .samples = true, .repeatable = true,
        .help = N_("count the calls of F exactly: a function, a pattern, or MODULE:PATTERN; repeatable")},
    [OPTION_PATHS] = {.name = "paths", .value = "F", .kind = VALUE_TEXT, .commands = RECORD,
        .help = N_("trace the paths through the function F for two seconds first")},
    [OPTION_KEEP] = {.name = "keep", .value = "T", .kind = VALUE_DURATION, .commands = RECORD,
        .help = N_("keep only the last T, in memory, and write it at the end or on SIGUSR1")},
    [OPTION_UNTIL_STALL] = {.name = "until-stall", .value = "T", .kind = VALUE_DURATION, .commands = RECORD,
        .help = N_("end once a stall of T or more is over")},

    [OPTION_METRIC] = {.heading = N_("Which samples count"),
        .name = "metric", .value = "M", .kind = VALUE_CHOICE, .list_choices = list_metrics,
        .commands = WEIGHING | RECORD,
        .help = N_("what percent is a share of (default: wall); a recording has memory only if this asks for it")},
    [OPTION_THREADS] = {.name = "threads", .value = "T", .kind = VALUE_TEXT, .commands = SELECTING,
        .help = N_("active, all, or ids and name patterns between commas (default: active)")},
    [OPTION_TASKS] = {.name = "tasks", .commands = SELECTING | RECORD,
        .help = N_("sample goroutines or asyncio's tasks, waiting ones too, in place of threads")},
    [OPTION_PARKED] = {.name = "parked", .value = "P", .kind = VALUE_CHOICE, .list_choices = list_parked,
        .commands = WEIGHING,
        .help = N_("the samples that wait for work (default: show; in a comparison, hide)")},
    [OPTION_FOCUS] = {.name = "focus", .value = "P", .kind = VALUE_TEXT,
        .commands = SELECTING, .repeatable = true,
        .help = N_("keep only the samples through P, a function or file:line")},
    [OPTION_WITHOUT] = {.name = "without", .value = "P", .kind = VALUE_TEXT,
        .commands = SELECTING, .repeatable = true,
        .help = N_("drop the samples through P, and say what that would gain")},
    [OPTION_FROM] = {.name = "from", .value = "T", .kind = VALUE_TIME, .commands = SELECTING,
        .help = N_("only the samples from T after the start")},
    [OPTION_TO] = {.name = "to", .value = "T", .kind = VALUE_DURATION, .commands = SELECTING,
        .help = N_("only the samples up to T after the start")},
    [OPTION_LAST] = {.name = "last", .value = "T", .kind = VALUE_DURATION, .commands = SELECTING,
        .help = N_("only the samples of the last T")},

    [OPTION_VIEW] = {.heading = N_("What is shown"),
        .name = "view", .value = "V", .kind = VALUE_CHOICE, .list_choices = list_views, .commands = VIEWING,
        .help = N_("what a row is (default: lines)")},
    [OPTION_DIFF_VIEW] = {.name = "view", .value = "V", .kind = VALUE_CHOICE, .list_choices = list_diff_views,
        .commands = DIFF,
        .help = N_("what is compared (default: lines)")},
    [OPTION_FRAMES] = {.name = "frames", .value = "F", .kind = VALUE_CHOICE, .list_choices = list_frames,
        .commands = SELECTING | RECORD | DUMP,
        .help = N_("which frames of a program with scripts (default: mixed)")},
    [OPTION_KERNEL] = {.name = "kernel", .commands = SELECTING | RECORD,
        .help = N_("the kernel's frames too, below the line that entered it")},
    [OPTION_FUNCTION] = {.name = "function", .value = "F", .kind = VALUE_TEXT, .commands = VIEWING,
        .help = N_("the function or file:line that a view such as callers or source is about")},
    [OPTION_SORT] = {.name = "sort", .value = "COLUMN", .kind = VALUE_COLUMN, .list_choices = list_columns,
        .commands = LISTING,
        .help = N_("a field of the rows (default: percent)")},
    [OPTION_REVERSE] = {.name = "reverse", .commands = LISTING,
        .help = N_("sort the other way")},
    [OPTION_TOP] = {.name = "top", .value = "N", .kind = VALUE_INTEGER, .most = MOST_OF_A_COUNT,
        .commands = LISTING, .prints = true,
        .help = N_("rows to print; 0 for all (default: 50)")},
    [OPTION_COLUMNS] = {.name = "columns", .value = "LIST", .kind = VALUE_COLUMN, .list_choices = list_columns,
        .commands = LISTING,
        .help = N_("fields between commas; after a +, beside the usual ones")},
    [OPTION_FILTER] = {.name = "filter", .value = "TEXT", .kind = VALUE_TEXT, .commands = LISTING,
        .help = N_("only the rows whose function or place holds TEXT")},
    [OPTION_OWN] = {.name = "own", .value = "PATTERN", .kind = VALUE_TEXT, .commands = SELECTING,
        .help = N_("the functions, files or modules that are the program's own code")},
    [OPTION_HIDE_LIBRARIES] = {.name = "hide-libraries", .commands = LISTING,
        .help = N_("only the rows of the program's own code")},
    [OPTION_UNFOLD] = {.name = "unfold", .commands = VIEWING, .prints = true,
        .help = N_("print lines that are on the same samples one by one")},
    [OPTION_BOTTOM_UP] = {.name = "bottom-up", .commands = VIEWING,
        .help = N_("grow the tree from the innermost frames")},

    [OPTION_DEBUG_DIR] = {.heading = N_("Where names and sources are found"),
        .name = "debug-dir", .value = "DIR", .kind = VALUE_FOLDER, .commands = SYMBOLIZING,
        .samples = true, .repeatable = true,
        .help = N_("look for separate debug files here first; repeatable")},
    [OPTION_DEBUGINFOD] = {.name = "debuginfod", .commands = SYMBOLIZING, .samples = true,
        .help = N_("fetch missing debug files from the servers in $DEBUGINFOD_URLS")},
    [OPTION_SOURCE_MAP] = {.name = "source-map", .value = "OLD=NEW", .kind = VALUE_TEXT,
        .commands = LISTING | RECORD | DUMP, .repeatable = true,
        .help = N_("sources that were under OLD are now under NEW; repeatable")},

    [OPTION_OUTPUT] = {.heading = N_("Output"),
        .name = "output", .letter = 'o', .value = "FILE", .kind = VALUE_FILE, .commands = ANY, .prints = true,
        /* xgettext:no-c-format */
        .help = N_("where the result goes; %p is the pid, %h the host (default: standard output)")},
    [OPTION_FORMAT] = {.name = "format", .value = "F", .kind = VALUE_CHOICE,
        .list_choices = list_report_formats, .commands = LISTING, .prints = true,
        .help = N_("the form of a report (default: text)")},
    [OPTION_DUMP_FORMAT] = {.name = "format", .value = "F", .kind = VALUE_CHOICE,
        .list_choices = list_dump_formats, .commands = DUMP | EXPLAIN,
        .help = N_("the form of a dump or an explanation (default: text)")},
    [OPTION_EXPORT_FORMAT] = {.name = "format", .value = "F", .kind = VALUE_CHOICE,
        .list_choices = list_export_formats, .commands = EXPORT,
        .help = N_("the format to export, unless the name after -o tells it")},
    [OPTION_LINES] = {.name = "lines", .commands = EXPORT,
        .help = N_("in folded, speedscope and svg, a frame for each line, not each function")},
    [OPTION_BASE] = {.name = "base", .value = "FILE", .kind = VALUE_FILE, .commands = EXPORT,
        .help = N_("in svg, colour each frame by how it has changed since FILE")},
    [OPTION_WITH_SOURCE] = {.name = "with-source", .commands = LIVE | OPEN | RECORD,
        .help = N_("put the sampled source files into recordings")},
    [OPTION_WITH_VALUES] = {.name = "with-values", .commands = LIVE | OPEN | RECORD,
        .help = N_("put sampled arguments into recordings; they may hold secrets")},
    [OPTION_NO_VALUES] = {.name = "no-values", .commands = DUMP,
        .help = N_("leave out variables and the command's arguments")},
    [OPTION_FAIL_ABOVE] = {.name = "fail-above", .value = "POINTS", .kind = VALUE_NUMBER, .most = 100,
        .commands = DIFF, .prints = true,
        .help = N_("exit with 1 if a row's percent grew beyond noise, and by more than POINTS")},

    [OPTION_PAUSE_LIMIT] = {.heading = N_("Other"),
        .name = "pause-limit", .value = "T", .kind = VALUE_DURATION, .commands = LIVE,
        .help = N_("resume a paused process after T without a key (default: 10m)")},
    [OPTION_HELP] = {.name = "help", .letter = 'h', .commands = ANY,
        .help = N_("print the help of a command")},
    [OPTION_VERSION] = {.name = "version", .letter = 'V', .commands = ANY,
        .help = N_("print the version")},
};
/* clang-format on */

const struct option_info *option_get(enum option_id id)
{
    return &options[id];
}

bool option_fits(enum option_id id, enum command_id command)
{
    return options[id].commands & (1U << command);
}

choice_list option_choices(enum option_id id)
{
    choice_list choices = {0};
    if (options[id].list_choices)
        options[id].list_choices(&choices);
    return choices;
}

char *option_choice_names(enum option_id id, const char *separator)
{
    choice_list choices = option_choices(id);
    char *names = NULL;
    VEC_EACH (choice, &choices)
        text_list_add(&names, separator, choice->name);
    VEC_FREE(&choices);
    return names ? names : xstrdup("");
}

char *option_synopsis(enum option_id id)
{
    const struct option_info *option = &options[id];
    const char letter[] = {option->letter ? '-' : '\0', option->letter, ',', ' ', '\0'};
    return concat(letter, "--", option->name, option->value ? " " : "", option->value, NULL);
}
