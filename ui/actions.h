/* Everything that a key can do, declared once: the key map, the footer, the help screen and the manual all
 * come from this table. It needs no curses. */
#pragma once

#include <stddef.h>

/* A key means what the view's own group says, or else what KEYS_ANYWHERE does. */
enum key_group {
    KEYS_ANYWHERE,
    KEYS_PROFILE,
    KEYS_INSPECTOR,
    KEY_GROUP_COUNT
};

enum action {
    ACTION_NONE,

    ACTION_UP,
    ACTION_DOWN,
    ACTION_LEFT,
    ACTION_RIGHT,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_FIRST,
    ACTION_LAST,
    ACTION_ENTER,
    ACTION_BACK,
    ACTION_TOGGLE,
    ACTION_SEARCH,
    ACTION_FILTER,
    ACTION_SORT_LEFT,
    ACTION_SORT_RIGHT,
    ACTION_REVERSE,
    ACTION_PAUSE,
    ACTION_EDIT,
    ACTION_REDRAW,
    ACTION_SUSPEND,
    ACTION_HELP,
    ACTION_QUIT,

    ACTION_VIEWS, /* it stands for the digits in the help; a page takes them as typed text */
    ACTION_NEXT_VIEW,
    ACTION_PREVIOUS_VIEW,
    ACTION_FINDINGS,
    ACTION_FOLLOW,
    ACTION_CHILDREN,
    ACTION_NEXT_MATCH,
    ACTION_PREVIOUS_MATCH,
    ACTION_EARLIER,
    ACTION_LATER,
    ACTION_STACKS,
    ACTION_LINE_ROW,
    ACTION_CALLERS,
    ACTION_SOURCE,
    ACTION_INSTRUCTIONS,
    ACTION_COUNT_CALLS,
    ACTION_PATHS,
    ACTION_METRIC,
    ACTION_MEMORY,
    ACTION_FRAMES,
    ACTION_KERNEL,
    ACTION_TASKS,
    ACTION_THREADS,
    ACTION_TIME_RANGE,
    ACTION_PARKED,
    ACTION_LIBRARIES,
    ACTION_FOCUS,
    ACTION_WITHOUT,
    ACTION_RESET,
    ACTION_UNDO,
    ACTION_FREEZE,
    ACTION_COLUMNS,
    ACTION_BOTTOM_UP,
    ACTION_DRAW_AGAIN,
    ACTION_SOURCE_PANE,
    ACTION_NOTES,
    ACTION_OUTPUT_PANE,
    ACTION_TYPE,
    ACTION_WRITE,

    ACTION_NEXT_PANE,
    ACTION_PREVIOUS_PANE,
    ACTION_STEP_INTO,
    ACTION_STEP_OVER,
    ACTION_STEP_INSTRUCTION,
    ACTION_STEP_OUT,
    ACTION_STEP_LOOP,
    ACTION_OWNER,

    ACTION_COUNT
};

enum {
    MAX_ACTION_KEYS = 2
};

struct action_info {
    enum key_group group;
    const char *keys[MAX_ACTION_KEYS]; /* a character, or a name such as "PgUp"; the footer shows the first */
    const char *label;                 /* a word for the footer; untranslated, like `help` */
    const char *help;
};

/* For any action but ACTION_NONE. */
const struct action_info *action_info(enum action action);

/* Untranslated. */
const char *key_group_title(enum key_group group);

/* ACTION_NONE if the key does nothing there. */
enum action action_of_key(enum key_group group, const char *key);
