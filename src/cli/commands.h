/* The one table of commands, for the parser, the help, the manual and the completions. */
#pragma once

#include <stdbool.h>

enum command_id {
    COMMAND_LIVE, /* the one without a name */
    COMMAND_EXPLAIN,
    COMMAND_OPEN,
    COMMAND_REPORT,
    COMMAND_RECORD,
    COMMAND_DUMP,
    COMMAND_EXPORT,
    COMMAND_DIFF,
    COMMAND_DOCTOR,
    COMMAND_COUNT
};

enum {
    MAX_COMMAND_FORMS = 3
};

/* Pass all but `name` and `example` through _. */
struct command {
    const char *name;
    struct command_form {
        const char *arguments, *help;
    } forms[MAX_COMMAND_FORMS]; /* those in use come first */
    const char *summary;
    const char *example;
    bool takes_files;
    bool starts_commands; /* what follows -- is a command, not files */
};

const struct command *command_get(enum command_id id);

/* COMMAND_COUNT if there is none of that name. */
enum command_id command_find(const char *name);

/* "tprof report", or "tprof". The caller frees it. */
char *command_call(enum command_id id);
