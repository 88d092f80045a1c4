#include "cli/request.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "cli/interrupts.h"
#include "formats/export.h"
#include "session/machine.h"

enum {
    DEFAULT_TOP = 50,
    DEFAULT_REPORT_S = 5,
    RECORDED_PATHS_S = 2,
    COMMAND_PATHS_S = 3600, /* a command's paths are traced until it ends */
};

static struct error *check_one_target(const struct arguments *arguments)
{
    const bool attaches = arguments_have(arguments, OPTION_PID), reads = arguments->files.count;
    const int targets = attaches + reads + (arguments->started != NULL);
    if (targets > 1)
        return arguments_wrong(arguments, _("-p, -- CMD and files exclude each other"));
    if (!targets && arguments->command == COMMAND_EXPLAIN)
        return error_usage(_("nothing to explain; give -p PID, -- CMD or a FILE"));
    if (!targets && arguments->command == COMMAND_REPORT)
        return error_usage(_("nothing to report on; give -p PID, -- CMD or a FILE"));
    if (!targets)
        return error_usage(_("nothing to sample; give -p PID or -- CMD, or see tprof --help"));
    if (arguments_have(arguments, OPTION_REPEAT) && !arguments->started)
        return error_usage(_("--repeat runs a command again; give one after --"));
    return NULL;
}

static struct error *check_dump_target(const struct arguments *arguments)
{
    bool has_core = arguments_have(arguments, OPTION_CORE);
    if (has_core && arguments_have(arguments, OPTION_CHILDREN))
        return error_usage(_("a core file has no children; leave out --children"));
    if (has_core == arguments_have(arguments, OPTION_PID) || arguments->files.count > has_core)
        return error_usage(_("dump takes one target; give -p PID, or --core FILE [EXE]"));
    return NULL;
}

static struct error *check_targets(const struct request *request)
{
    const struct arguments *arguments = request->arguments;
    size_t files = arguments->files.count, processes = arguments->options[OPTION_PID].texts.count;
    switch (arguments->command) {
    case COMMAND_LIVE:
        return request->on_screen && !processes && !arguments->started ? NULL : check_one_target(arguments);
    case COMMAND_RECORD:
        if (arguments_have(arguments, OPTION_KEEP) &&
            (arguments_have(arguments, OPTION_WITH_VALUES) || arguments_have(arguments, OPTION_COUNT_CALLS)))
            return error_usage(_("--keep keeps only samples; leave out --with-values and --count"));
        return check_one_target(arguments);
    case COMMAND_REPORT:
    case COMMAND_EXPLAIN:
        return check_one_target(arguments);
    case COMMAND_DUMP:
    case COMMAND_DOCTOR:
        if (processes > 1)
            return arguments_wrong(arguments, _("-p may be given only once here"));
        return arguments->command == COMMAND_DUMP ? check_dump_target(arguments) : NULL;
    case COMMAND_DIFF:
        return files == 2 ? NULL : error_usage(_("diff compares two files; give BEFORE and AFTER"));
    default:
        if (request->core && files > 2)
            return error_usage(_("a core file is opened alone; give CORE [EXE]"));
        return files ? NULL : error_usage(_("nothing to read; give a FILE, or - for standard input"));
    }
}

static struct error *check_unharmed(const struct request *request, const char *file)
{
    struct stat output, input;
    if (request->output && stat(request->output, &output) == 0 && S_ISREG(output.st_mode) &&
        stat(file, &input) == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
        return error_usage(_("-o would overwrite the input %s; choose another name"), file);
    return NULL;
}

static struct error *check_files(const struct request *request)
{
    const struct arguments *arguments = request->arguments;
    if (request->core)
        TRY(check_unharmed(request, request->core));
    if (arguments_have(arguments, OPTION_BASE))
        TRY(check_unharmed(request, arguments->options[OPTION_BASE].text));
    VEC_EACH (file, &arguments->files)
        TRY(check_unharmed(request, *file));
    if (!arguments->files.count || request->core)
        return NULL;
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (option_get(id)->samples && arguments_have(arguments, id))
            return arguments_wrong(arguments, _("--%s is for sampling, and does nothing to a file"),
                                   option_get(id)->name);
    size_t from_input = 0;
    VEC_EACH (file, &arguments->files)
        from_input += strcmp(*file, "-") == 0;
    if (from_input && isatty(STDIN_FILENO))
        return error_usage(_("standard input is a terminal; pipe a profile into it, or name a FILE"));
    return from_input > 1 ? error_usage(_("standard input can be read only once; give - once")) : NULL;
}

static struct error *check_view(const struct request *request)
{
    const struct arguments *arguments = request->arguments;
    const struct query *query = &request->query;
    const struct view_info *view = view_get(query->view);
    bool has_subject = arguments_have(arguments, OPTION_FUNCTION);
    if (view->subject >= SUBJECT_SITE && !has_subject)
        return error_usage(_("--view %s is about one function; name it with --function"), view->name);
    if (has_subject && view->subject == SUBJECT_NONE)
        return error_usage(_("--view %s takes no --function; try --view callers, or --focus"), view->name);
    if (query->bottom_up && !view->is_tree)
        return error_usage(_("--bottom-up is for the tree; add --view tree"));
    if (view->needs == NEEDS_COUNTS && !request->on_screen && !arguments->files.count &&
        !request->session.counted_count)
        return error_usage(_("--view calls shows counted functions; name some with --count"));
    if (query->last_ns && (arguments_have(arguments, OPTION_FROM) || query->to_ns))
        return error_usage(_("--last is a range of its own; leave out --from and --to"));
    if (query->to_ns && query->to_ns <= query->from_ns)
        return error_usage(_("the range of time is empty; make --to later than --from"));
    return NULL;
}

static void add_narrowings(struct request *request, enum option_id id)
{
    VEC_EACH (pattern, &request->arguments->options[id].texts)
        VEC_PUSH(&request->narrowings, (struct narrowing){{.kind = SELECT_PATTERN, .pattern = *pattern},
                                                          id == OPTION_WITHOUT,
                                                          *pattern});
}

static void make_query(struct request *request)
{
    const struct option_value *options = request->arguments->options;
    const char *function = options[OPTION_FUNCTION].text;
    enum command_id command = request->arguments->command;
    bool compares = command == COMMAND_DIFF || options[OPTION_BASE].text;
    add_narrowings(request, OPTION_FOCUS);
    add_narrowings(request, OPTION_WITHOUT);
    request->query = (struct query){
        .view = command == COMMAND_EXPLAIN
                    ? VIEW_FINDINGS
                    : options[command == COMMAND_DIFF ? OPTION_DIFF_VIEW : OPTION_VIEW].choice,
        .metric = options[OPTION_METRIC].choice,
        .threads = options[OPTION_THREADS].text,
        .hide_parked = options[OPTION_PARKED].text ? options[OPTION_PARKED].choice : compares,
        .tasks = options[OPTION_TASKS].text,
        .frames = options[OPTION_FRAMES].choice,
        /* A file shows those that it has. */
        .hide_kernel = !options[OPTION_KERNEL].text && !request->arguments->files.count,
        .from_ns = options[OPTION_FROM].integer,
        .to_ns = options[OPTION_TO].integer,
        .last_ns = options[OPTION_LAST].integer,
        .narrowings = request->narrowings.items,
        .narrowing_count = request->narrowings.count,
        .subject = {.kind = function ? SELECT_PATTERN : SELECT_ALL, .pattern = function},
        .bottom_up = options[OPTION_BOTTOM_UP].text,
        .own = options[OPTION_OWN].text,
        .hide_libraries = options[OPTION_HIDE_LIBRARIES].text,
        .filter = options[OPTION_FILTER].text,
        .sort = options[OPTION_SORT].text,
        .reverse = options[OPTION_REVERSE].text,
    };
    request->query.prefers_goroutines = request->query.view == VIEW_FINDINGS && !request->query.threads;
    if (!request->on_screen && option_fits(OPTION_TOP, request->arguments->command))
        request->query.top = options[OPTION_TOP].text ? options[OPTION_TOP].integer : DEFAULT_TOP;
}

/* Now, so that a misspelt column is not found only after the sampling. */
static struct error *read_columns(struct request *request)
{
    const struct arguments *arguments = request->arguments;
    enum view_id view = arguments->command == COMMAND_DIFF ? VIEW_DIFF : request->query.view;
    enum column_id sorted;
    if (request->query.sort)
        TRY(view_parse_column(view, request->query.sort, &sorted));
    if (!arguments_have(arguments, OPTION_COLUMNS))
        return NULL;
    request->report.columns = request->columns.ids;
    return view_parse_columns(view, arguments->options[OPTION_COLUMNS].text, &request->columns);
}

static struct error *read_places(struct request *request)
{
    const struct option_value *options = request->arguments->options;
    VEC_EACH (text, &options[OPTION_SOURCE_MAP].texts) {
        const char *equals = strchr(*text, '=');
        if (!equals)
            return error_usage(_("--source-map cannot be '%s'; give OLD=NEW"), *text);
        VEC_PUSH(&request->source_maps,
                 (struct source_map){xstrndup(*text, (size_t)(equals - *text)), equals + 1});
    }
    VEC_EACH (folder, &options[OPTION_DEBUG_DIR].texts) {
        struct stat status;
        if (stat(*folder, &status) != 0 || !S_ISDIR(status.st_mode))
            return error_new(_("%s is not a folder; give --debug-dir one that holds debug files"), *folder);
    }
#ifndef HAVE_ELFUTILS_DEBUGINFOD_H
    if (options[OPTION_DEBUGINFOD].text)
        return error_new(_("this tprof was built without debuginfod"));
#endif
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (options[OPTION_DEBUGINFOD].text && (!servers || !*servers))
        return error_new(_("--debuginfod has no server to ask; name one in $DEBUGINFOD_URLS"));
    return NULL;
}

static void make_session_options(struct request *request)
{
    const struct option_value *options = request->arguments->options;
    request->session = (struct session_options){
        .sampler = {.engine = options[OPTION_ENGINE].choice,
                    .frequency_hz = options[OPTION_FREQUENCY].number,
                    .children = options[OPTION_CHILDREN].text,
                    /* On the screen, a key may yet ask for the script. */
                    .native_only = request->query.frames == FRAMES_NATIVE && !request->query.tasks &&
                                   (!request->on_screen || options[OPTION_ENGINE].choice == ENGINE_PERF),
                    .tasks = request->query.tasks,
                    .memory = request->query.metric == METRIC_MEMORY ? MEMORY_WATCHED
                              : request->query.view == VIEW_FINDINGS ? MEMORY_ONCE_IT_GROWS
                                                                     : MEMORY_UNWATCHED,
                    .kernel = options[OPTION_KERNEL].text,
                    .goroutines = request->on_screen || request->query.prefers_goroutines},
        .frames = request->query.frames,
        .symbols = {.debug_dirs = options[OPTION_DEBUG_DIR].texts.items,
                    .debug_dir_count = options[OPTION_DEBUG_DIR].texts.count,
                    .debuginfod = options[OPTION_DEBUGINFOD].text,
                    .is_interrupted = request->on_screen ? NULL : interrupts_ask_to_end},
        .source_maps = request->source_maps.items,
        .source_map_count = request->source_maps.count,
        .duration_ns = options[OPTION_DURATION].integer,
        .counted = options[OPTION_COUNT_CALLS].texts.items,
        .counted_count = options[OPTION_COUNT_CALLS].texts.count,
        .snapshots = request->on_screen || view_get(request->query.view)->needs == NEEDS_ARGUMENTS ||
                     options[OPTION_WITH_VALUES].text,
        .follow = options[OPTION_FOLLOW].text,
        .keep_ns = options[OPTION_KEEP].integer,
        .stall_ns = options[OPTION_UNTIL_STALL].integer,
        .with_source = options[OPTION_WITH_SOURCE].text,
        .with_values = options[OPTION_WITH_VALUES].text,
    };
}

static void plan_sampling(struct request *request)
{
    const struct arguments *arguments = request->arguments;
    uint64_t *duration_ns = &request->session.duration_ns;
    request->runs = arguments_have(arguments, OPTION_REPEAT) ? arguments->options[OPTION_REPEAT].integer : 1;
    if (arguments->command == COMMAND_RECORD) {
        request->traced_function = arguments->options[OPTION_PATHS].text;
        request->tracing_ns = RECORDED_PATHS_S * NS_PER_S;
    } else if (!request->on_screen && !arguments->files.count) {
        if (!*duration_ns && !arguments->started)
            *duration_ns = DEFAULT_REPORT_S * NS_PER_S;
        if (view_get(request->query.view)->needs == NEEDS_TRACE) {
            request->traced_function = request->query.subject.pattern;
            request->tracing_ns = *duration_ns ? *duration_ns : COMMAND_PATHS_S * NS_PER_S;
            request->only_traces = true;
            *duration_ns = 0;
        }
    }
}

static bool wants_screen(const struct arguments *arguments)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (option_get(id)->prints && arguments_have(arguments, id))
            return false;
    return arguments->command == COMMAND_LIVE || arguments->command == COMMAND_OPEN ||
           arguments->command == COMMAND_DIFF;
}

/* The executable may come first, as it does for gdb. */
static void find_core(struct request *request)
{
    const text_list *files = &request->arguments->files;
    request->core = request->arguments->options[OPTION_CORE].text;
    request->executable = request->core && files->count ? files->items[0] : NULL;
    for (size_t i = 0; request->arguments->command == COMMAND_OPEN && i < files->count && i < 2; i++)
        if (!request->core && machine_is_core_file(files->items[i])) {
            request->core = files->items[i];
            request->executable = files->count > 1 ? files->items[1 - i] : NULL;
        }
}

static struct error *choose_export_format(struct request *request)
{
    if (arguments_have(request->arguments, OPTION_EXPORT_FORMAT))
        request->export_format = &export_formats[request->arguments->options[OPTION_EXPORT_FORMAT].choice];
    else if (request->output)
        request->export_format = export_format_of_file(request->output);
    if (request->export_format)
        return NULL;
    AUTO_FREE char *names = option_choice_names(OPTION_EXPORT_FORMAT, ", ");
    return error_usage(_("export needs --format; choose from %s"), names);
}

struct error *request_init(struct request *request, const struct arguments *arguments, bool has_terminal)
{
    const struct option_value *options = arguments->options;
    const char *output = options[OPTION_OUTPUT].text;
    *request = (struct request){
        .arguments = arguments,
        .on_screen = has_terminal && wants_screen(arguments),
        .report.format =
            options[option_fits(OPTION_DUMP_FORMAT, arguments->command) ? OPTION_DUMP_FORMAT : OPTION_FORMAT]
                .choice,
        .output = output && strcmp(output, "-") != 0 ? output : NULL,
    };
    find_core(request);
    if (arguments->command == COMMAND_EXPORT)
        TRY(choose_export_format(request));
    TRY(check_targets(request));
    TRY(check_files(request));
    TRY(read_places(request));
    make_query(request);
    make_session_options(request);
    TRY(check_view(request));
    TRY(read_columns(request));
    plan_sampling(request);
    return NULL;
}

void request_deinit(struct request *request)
{
    VEC_EACH (map, &request->source_maps)
        free((char *)map->old_prefix);
    VEC_FREE(&request->source_maps);
    VEC_FREE(&request->narrowings);
}
