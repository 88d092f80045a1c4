/* The one table of options, for the parser, the help, the manual and the completions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/vec.h"
#include "cli/commands.h"

/* In the order of the help. */
enum option_id {
    OPTION_PID,
    OPTION_CORE,
    OPTION_CHILDREN,
    OPTION_FOLLOW,
    OPTION_DURATION,
    OPTION_FREQUENCY,
    OPTION_ENGINE,
    OPTION_REPEAT,
    OPTION_COUNT_CALLS,
    OPTION_PATHS,
    OPTION_KEEP,
    OPTION_UNTIL_STALL,

    OPTION_METRIC,
    OPTION_THREADS,
    OPTION_TASKS,
    OPTION_PARKED,
    OPTION_FOCUS,
    OPTION_WITHOUT,
    OPTION_FROM,
    OPTION_TO,
    OPTION_LAST,

    OPTION_VIEW,
    OPTION_DIFF_VIEW,
    OPTION_FRAMES,
    OPTION_KERNEL,
    OPTION_FUNCTION,
    OPTION_SORT,
    OPTION_REVERSE,
    OPTION_TOP,
    OPTION_COLUMNS,
    OPTION_FILTER,
    OPTION_OWN,
    OPTION_HIDE_LIBRARIES,
    OPTION_UNFOLD,
    OPTION_BOTTOM_UP,

    OPTION_DEBUG_DIR,
    OPTION_DEBUGINFOD,
    OPTION_SOURCE_MAP,

    OPTION_OUTPUT,
    OPTION_FORMAT,
    OPTION_DUMP_FORMAT,
    OPTION_EXPORT_FORMAT,
    OPTION_LINES,
    OPTION_BASE,
    OPTION_WITH_SOURCE,
    OPTION_WITH_VALUES,
    OPTION_NO_VALUES,
    OPTION_FAIL_ABOVE,

    OPTION_PAUSE_LIMIT,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT
};

enum value_kind {
    VALUE_NONE,
    VALUE_TEXT,
    VALUE_PROCESS,
    VALUE_FILE,
    VALUE_FOLDER,
    VALUE_COLUMN,
    VALUE_CHOICE,
    VALUE_DURATION, /* above zero */
    VALUE_TIME,     /* a duration, or zero */
    VALUE_INTEGER,
    VALUE_NUMBER,
};

struct choice {
    const char *name;
    const char *help; /* pass it through _; may be NULL */
    unsigned number;  /* its member of the enum that the option sets */
};

typedef VEC(struct choice) choice_list;

/* Two options may share a name if no command has both. */
struct option_info {
    const char *heading; /* of the options from this one on; pass it through _ */
    const char *name;
    char letter;
    const char *value; /* what the help calls it */
    const char *help;  /* pass it through _ */
    unsigned commands; /* a bit for each command that takes it */
    enum value_kind kind;
    double least, most; /* of a number */
    void (*list_choices)(choice_list *choices);
    bool repeatable;
    bool samples; /* it is about sampling, so files have no use for it */
    bool prints;  /* it asks for printed output where there would be a screen */
};

const struct option_info *option_get(enum option_id id);
bool option_fits(enum option_id id, enum command_id command);

/* The values of a VALUE_CHOICE or VALUE_COLUMN, else none. The caller frees the list. */
choice_list option_choices(enum option_id id);

/* Their names, with the separator between. The caller frees it. */
char *option_choice_names(enum option_id id, const char *separator);

/* "-d, --duration T". The caller frees it. */
char *option_synopsis(enum option_id id);
