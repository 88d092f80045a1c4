#include "query/views.h"

#include "base/i18n.h"

#define LIST(...) ((const enum column_id[]){__VA_ARGS__, COLUMN_NONE})

#define SHARES COLUMN_PERCENT, COLUMN_MARGIN, COLUMN_SELF_PERCENT, COLUMN_CPU_PERCENT, COLUMN_WAIT_PERCENT
#define WHERE COLUMN_FUNCTION, COLUMN_PLACE, COLUMN_MODULE
#define PLACE_FIELDS COLUMN_FUNCTION, COLUMN_FILE, COLUMN_LINE, COLUMN_MODULE
#define TIME_FIELDS \
    COLUMN_SECONDS, COLUMN_CPU_SECONDS, COLUMN_WAIT_SECONDS, COLUMN_QUEUE_SECONDS, COLUMN_SYNC_SECONDS, \
        COLUMN_SYNC_COUNT
#define LINE_FIELDS \
    PLACE_FIELDS, COLUMN_PERCENT, COLUMN_SELF_PERCENT, COLUMN_MARGIN, COLUMN_SAMPLES, TIME_FIELDS, \
        COLUMN_SELF_SECONDS, COLUMN_SELF_CPU_SECONDS, COLUMN_SELF_WAIT_SECONDS, COLUMN_SELF_SYNC_SECONDS, \
        COLUMN_SELF_SYNC_COUNT, COLUMN_OWN
#define TREE_FIELDS \
    COLUMN_DEPTH, PLACE_FIELDS, COLUMN_PERCENT, COLUMN_SELF_PERCENT, COLUMN_SAMPLES, COLUMN_SECONDS, \
        COLUMN_SELF_SECONDS, COLUMN_OWN, COLUMN_CUT
#define THREAD_FIELDS COLUMN_HOST, COLUMN_PID, COLUMN_TID, COLUMN_NAME
#define SAMPLE_SHOWN COLUMN_TIME, COLUMN_TID, COLUMN_STATE, COLUMN_FUNCTION, COLUMN_PLACE
#define SAMPLE_FIELDS \
    COLUMN_TIME, THREAD_FIELDS, COLUMN_STATE, COLUMN_SYSCALL, COLUMN_OBJECT, COLUMN_WAIT_KIND, PLACE_FIELDS, \
        COLUMN_CUT, COLUMN_FRAMES

static const struct view_info views[VIEW_COUNT] = {
    [VIEW_LINES] = {"lines", N_("Lines"), N_("source lines, by the share of stacks that each is on"),
                    LIST(SHARES, WHERE), LIST(LINE_FIELDS), COLUMN_PERCENT, .is_option = true},
    [VIEW_FUNCTIONS] = {"functions", N_("Functions"), N_("functions, with their total and their own time"),
                        LIST(SHARES, WHERE), LIST(LINE_FIELDS), COLUMN_PERCENT, .is_option = true},
    [VIEW_STACKS] = {"stacks", N_("Stacks"), N_("whole stacks, the heaviest first"),
                     LIST(COLUMN_PERCENT, COLUMN_SAMPLES, COLUMN_FUNCTION, COLUMN_PLACE),
                     LIST(COLUMN_PERCENT, COLUMN_SAMPLES, TIME_FIELDS, COLUMN_CUT, COLUMN_FRAMES),
                     COLUMN_PERCENT, .is_option = true},
    [VIEW_TREE] = {"tree", N_("Tree"), N_("the tree of calls between functions, top-down or bottom-up"),
                   LIST(COLUMN_PERCENT, COLUMN_SELF_PERCENT, COLUMN_CPU_PERCENT, COLUMN_WAIT_PERCENT, WHERE),
                   LIST(TREE_FIELDS), COLUMN_PERCENT, .is_option = true},
    [VIEW_FLAME] = {"flame", N_("Flame graph"), N_("the tree of calls, each as wide as its share"),
                    LIST(COLUMN_PERCENT, COLUMN_SELF_PERCENT, WHERE), LIST(TREE_FIELDS), COLUMN_FUNCTION,
                    .is_option = false},
    [VIEW_WAITS] = {"waits", N_("Waits"),
                    N_("waiting time by line, system call and object, and what a lock's owner did"),
                    LIST(COLUMN_PERCENT, COLUMN_WAIT_SECONDS, COLUMN_FUNCTION, COLUMN_PLACE, COLUMN_WAIT_KIND,
                         COLUMN_SYSCALL, COLUMN_OBJECT),
                    LIST(LINE_FIELDS, COLUMN_SYSCALL, COLUMN_OBJECT, COLUMN_WAIT_KIND, COLUMN_ROLE),
                    COLUMN_PERCENT, .is_option = true},
    [VIEW_THREADS] = {"threads", N_("Threads"), N_("each thread, and what it did over time"),
                      LIST(COLUMN_PERCENT, COLUMN_TID, COLUMN_NAME, COLUMN_CPU_SECONDS, COLUMN_QUEUE_SECONDS,
                           COLUMN_WAIT_SECONDS, COLUMN_IDLE, COLUMN_STRIP),
                      LIST(THREAD_FIELDS, COLUMN_IDLE, COLUMN_PERCENT, COLUMN_SAMPLES, TIME_FIELDS,
                           PLACE_FIELDS),
                      COLUMN_CPU_SECONDS, .is_option = true},
    [VIEW_SNAPSHOTS] = {"snapshots", N_("Snapshots"),
                        N_("twenty whole samples drawn by weight, with their arguments"), LIST(SAMPLE_SHOWN),
                        LIST(SAMPLE_FIELDS), COLUMN_NONE, .is_option = true},
    [VIEW_CALLERS] = {"callers", N_("Callers"), N_("the callers and callees of a function or a line"),
                      LIST(COLUMN_ROLE, SHARES, WHERE), LIST(COLUMN_ROLE, LINE_FIELDS), COLUMN_PERCENT,
                      .is_option = true, .needs_subject = true},
    [VIEW_SOURCE] = {"source", N_("Source"), N_("the sampled lines of one source file, in its order"),
                     LIST(SHARES, COLUMN_LINE, COLUMN_FUNCTION), LIST(LINE_FIELDS), COLUMN_LINE,
                     .is_option = true, .needs_subject = true},
    [VIEW_INSTRUCTIONS] = {"instructions", N_("Instructions"),
                           N_("the machine code of a function, with the share of each instruction"),
                           LIST(COLUMN_PERCENT, COLUMN_SELF_PERCENT, COLUMN_ADDRESS, COLUMN_TEXT,
                                COLUMN_PLACE),
                           LIST(COLUMN_ADDRESS, COLUMN_TEXT, LINE_FIELDS), COLUMN_NONE,
                           .is_option = true, .needs_subject = true},
    [VIEW_CALLS] = {"calls", N_("Calls"), N_("exact counts of calls, and the mean time of one"),
                    LIST(COLUMN_CALLS, COLUMN_CALLS_PER_SECOND, COLUMN_SECONDS_PER_CALL, COLUMN_PERCENT,
                         COLUMN_EXACT, COLUMN_FUNCTION, COLUMN_NOTE),
                    LIST(PLACE_FIELDS, COLUMN_CALLS, COLUMN_EXACT, COLUMN_CALLS_PER_SECOND,
                         COLUMN_SECONDS_PER_CALL, COLUMN_PERCENT, COLUMN_SELF_PERCENT, COLUMN_SECONDS,
                         COLUMN_SELF_SECONDS, COLUMN_NOTE),
                    COLUMN_CALLS, .is_option = true},
    [VIEW_PATHS] = {"paths", N_("Paths"), N_("how often a function takes each sequence of its lines"),
                    LIST(COLUMN_PERCENT, COLUMN_PATH_COUNT, COLUMN_LINES),
                    LIST(COLUMN_FUNCTION, COLUMN_FILE, COLUMN_LINES, COLUMN_PATH_COUNT, COLUMN_PERCENT),
                    COLUMN_PERCENT, .is_option = true, .needs_subject = true},
    [VIEW_SAMPLES] = {"samples", N_("Samples"), N_("single samples, in the order of time"),
                      LIST(SAMPLE_SHOWN), LIST(COLUMN_SECONDS, COLUMN_SAMPLES, SAMPLE_FIELDS), COLUMN_NONE,
                      .is_option = true},
    [VIEW_EXECUTABLES] = {"executables", N_("Executables"),
                          N_("the time of each program, where there are several"),
                          LIST(COLUMN_PERCENT, COLUMN_CPU_SECONDS, COLUMN_WAIT_SECONDS, COLUMN_NAME,
                               COLUMN_FILE),
                          LIST(COLUMN_NAME, COLUMN_FILE, COLUMN_PERCENT, COLUMN_SAMPLES, TIME_FIELDS),
                          COLUMN_PERCENT, .is_option = true},
    [VIEW_DIFF] = {"diff", N_("Changes"), N_("what changed between two profiles"),
                   LIST(COLUMN_CHANGE, COLUMN_MARGIN, COLUMN_SIGNIFICANT, COLUMN_BEFORE_PERCENT,
                        COLUMN_AFTER_PERCENT, COLUMN_BEFORE_SECONDS, COLUMN_AFTER_SECONDS, COLUMN_FUNCTION,
                        COLUMN_PLACE),
                   LIST(PLACE_FIELDS, COLUMN_BEFORE_PERCENT, COLUMN_AFTER_PERCENT, COLUMN_CHANGE,
                        COLUMN_MARGIN, COLUMN_BEFORE_SECONDS, COLUMN_AFTER_SECONDS, COLUMN_SIGNIFICANT,
                        COLUMN_OWN),
                   COLUMN_CHANGE, .is_option = false},
};

static const struct {
    const char *name, *help;
} metrics[METRIC_COUNT] = {
    [METRIC_WALL] = {"wall", N_("all time")},
    [METRIC_CPU] = {"cpu", N_("time on a processor")},
    [METRIC_WAIT] = {"wait", N_("time off the processors")},
    [METRIC_SYNC] = {"sync", N_("time asleep on locks, conditions and joins")},
};

const struct view_info *view_get(enum view_id id)
{
    return &views[id];
}

static void list_name(char **list, const char *name)
{
    *list = *list ? reconcat(*list, *list, ", ", name, NULL) : xstrdup(name);
}

struct error *view_parse(const char *name, enum view_id *id)
{
    AUTO_FREE char *names = NULL;
    for (enum view_id view = 0; view < VIEW_COUNT; view++) {
        if (!views[view].is_option)
            continue;
        if (strcmp(views[view].name, name) == 0) {
            *id = view;
            return NULL;
        }
        list_name(&names, views[view].name);
    }
    return error_usage(_("there is no view %s; choose from %s"), name, names);
}

static bool list_has(const enum column_id *list, enum column_id column)
{
    while (*list && *list != column)
        list++;
    return *list;
}

bool view_has_column(enum view_id id, enum column_id column)
{
    return list_has(views[id].shown, column) || list_has(views[id].fields, column);
}

struct error *view_parse_column(enum view_id id, const char *name, enum column_id *column)
{
    if (view_has_column(id, column_find(name))) {
        *column = column_find(name);
        return NULL;
    }
    AUTO_FREE char *names = NULL;
    for (enum column_id other = 0; other < COLUMN_COUNT; other++)
        if (view_has_column(id, other))
            list_name(&names, column_get(other)->name);
    return error_usage(_("the %s view has no column %s; choose from %s"), views[id].name, name, names);
}

/* An added number goes before the names, which are as long as they come. */
static void add_column(struct column_list *columns, enum column_id column, bool among_shown)
{
    size_t count = 0;
    while (columns->ids[count])
        count++;
    size_t place = count;
    if (among_shown && column_is_numeric(column))
        for (place = 0; place < count && !column_get(columns->ids[place])->stretches;)
            place++;
    memmove(columns->ids + place + 1, columns->ids + place, (count - place) * sizeof *columns->ids);
    columns->ids[place] = column;
}

struct error *view_parse_columns(enum view_id id, const char *names, struct column_list *columns)
{
    *columns = (struct column_list){0};
    bool adding = *names == '+';
    for (const enum column_id *shown = views[id].shown; adding && *shown; shown++)
        add_column(columns, *shown, false);
    AUTO_FREE char *words = xstrdup(names + adding);
    for (char *rest = words, *word; (word = strsep(&rest, ","));) {
        enum column_id column = COLUMN_NONE;
        TRY(view_parse_column(id, word + strspn(word, " "), &column));
        if (!list_has(columns->ids, column))
            add_column(columns, column, adding);
    }
    return NULL;
}

const char *metric_name(enum metric metric)
{
    return metrics[metric].name;
}

const char *metric_help(enum metric metric)
{
    return metrics[metric].help;
}

struct error *metric_parse(const char *name, enum metric *metric)
{
    AUTO_FREE char *names = NULL;
    for (enum metric known = 0; known < METRIC_COUNT; known++) {
        if (strcmp(metrics[known].name, name) == 0) {
            *metric = known;
            return NULL;
        }
        list_name(&names, metrics[known].name);
    }
    return error_usage(_("there is no metric %s; choose from %s"), name, names);
}
