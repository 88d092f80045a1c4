#include "ui/actions.h"

#include <string.h>

#include "base/i18n.h"

#define ANYWHERE(key, other_key, label, help) \
    { \
        KEYS_ANYWHERE, {key, other_key}, label, help \
    }
#define PROFILE(key, label, help) \
    { \
        KEYS_PROFILE, {key, NULL}, label, help \
    }
#define INSPECTOR(key, label, help) \
    { \
        KEYS_INSPECTOR, {key, NULL}, label, help \
    }

static const struct action_info actions[ACTION_COUNT] = {
    [ACTION_UP] = ANYWHERE("Up", "k", N_("up"), N_("move up")),
    [ACTION_DOWN] = ANYWHERE("Down", "j", N_("down"), N_("move down")),
    [ACTION_LEFT] = ANYWHERE("Left", NULL, N_("left"), N_("close the row, or move left")),
    [ACTION_RIGHT] = ANYWHERE("Right", NULL, N_("right"), N_("open the row, or move right")),
    [ACTION_PAGE_UP] = ANYWHERE("PgUp", NULL, N_("page up"), N_("move up by a page")),
    [ACTION_PAGE_DOWN] = ANYWHERE("PgDn", NULL, N_("page down"), N_("move down by a page")),
    [ACTION_FIRST] = ANYWHERE("g", "Home", N_("first"), N_("go to the first row")),
    [ACTION_LAST] = ANYWHERE("G", "End", N_("last"), N_("go to the last row")),
    [ACTION_ENTER] = ANYWHERE("Enter", NULL, N_("open"), N_("drill in")),
    [ACTION_BACK] = ANYWHERE("Esc", "Backspace", N_("back"), N_("go back along the breadcrumb")),
    [ACTION_TOGGLE] = ANYWHERE("Space", NULL, N_("unfold"), N_("unfold or fold the row")),
    [ACTION_SEARCH] = ANYWHERE("/", NULL, N_("search"), N_("search functions and places, folded or not")),
    [ACTION_FILTER] = ANYWHERE("\\", NULL, N_("filter"), N_("show only the rows that hold a text")),
    [ACTION_SORT_LEFT] = ANYWHERE("<", NULL, N_("sort"), N_("sort by the column to the left")),
    [ACTION_SORT_RIGHT] = ANYWHERE(">", NULL, N_("sort"), N_("sort by the column to the right")),
    [ACTION_REVERSE] = ANYWHERE("I", NULL, N_("reverse"), N_("reverse the order")),
    [ACTION_PAUSE] = ANYWHERE("p", NULL, N_("pause"), N_("pause and inspect; again to resume")),
    [ACTION_EDIT] = ANYWHERE("e", NULL, N_("edit"), N_("open the line in $EDITOR")),
    [ACTION_REDRAW] = ANYWHERE("Ctrl-L", NULL, N_("redraw"), N_("paint the screen afresh")),
    [ACTION_SUSPEND] = ANYWHERE("Ctrl-Z", NULL, N_("suspend"), N_("suspend tprof; the target runs on")),
    [ACTION_HELP] = ANYWHERE("?", "F1", N_("help"), N_("show the keys")),
    [ACTION_QUIT] = ANYWHERE("q", "Ctrl-C", N_("quit"), N_("quit")),

    [ACTION_VIEWS] = PROFILE("1-8", N_("view"), N_("show a view; again for the next of its digit")),
    [ACTION_NEXT_VIEW] = PROFILE("Tab", N_("view"), N_("show the next view")),
    [ACTION_PREVIOUS_VIEW] = PROFILE("Shift-Tab", N_("view"), N_("show the previous view")),
    [ACTION_FINDINGS] = PROFILE("E", N_("explain"), N_("all findings, from the symptom to the cause")),
    [ACTION_FOLLOW] = PROFILE("F", N_("follow"), N_("sample the processes that it waits for too")),
    [ACTION_CHILDREN] = PROFILE("K", N_("children"), N_("sample its children too")),
    [ACTION_NEXT_MATCH] = PROFILE("n", N_("next"), N_("go to the next match")),
    [ACTION_PREVIOUS_MATCH] = PROFILE("N", N_("previous"), N_("go to the previous match")),
    [ACTION_EARLIER] = PROFILE("[", N_("earlier"), N_("the earlier single sample of the stack")),
    [ACTION_LATER] = PROFILE("]", N_("later"), N_("the later single sample of the stack")),
    [ACTION_STACKS] = PROFILE("s", N_("stacks"), N_("the stacks behind this row")),
    [ACTION_LINE_ROW] = PROFILE("l", N_("line"), N_("go to this line's row in the lines view")),
    [ACTION_CALLERS] = PROFILE("c", N_("callers"), N_("the callers and callees of this row")),
    [ACTION_SOURCE] = PROFILE("v", N_("source"), N_("this row's source file, annotated")),
    [ACTION_INSTRUCTIONS] = PROFILE("a", N_("instructions"), N_("the instructions of this row's function")),
    [ACTION_COUNT_CALLS] = PROFILE("#", N_("count"), N_("count the calls of this row's function")),
    [ACTION_PATHS] = PROFILE("P", N_("paths"), N_("trace the paths of this row's function")),
    [ACTION_METRIC] = PROFILE("m", N_("metric"), N_("the next metric: wall, cpu, wait, sync")),
    [ACTION_MEMORY] = PROFILE("R", N_("memory"), N_("weigh by the resident memory gained, or by time again")),
    [ACTION_FRAMES] = PROFILE("M", N_("frames"), N_("the next frames: mixed, script, native")),
    [ACTION_KERNEL] = PROFILE("B", N_("kernel"), N_("show or hide the kernel's frames below the lines")),
    [ACTION_TASKS] = PROFILE("A", N_("tasks"), N_("show goroutines or asyncio's tasks, or threads again")),
    [ACTION_THREADS] = PROFILE("t", N_("threads"), N_("choose the threads in scope")),
    [ACTION_TIME_RANGE] = PROFILE("T", N_("time"), N_("choose a range of time")),
    [ACTION_PARKED] = PROFILE("W", N_("parked"), N_("hide or show parked samples")),
    [ACTION_LIBRARIES] = PROFILE("L", N_("libraries"), N_("hide or show libraries' rows")),
    [ACTION_FOCUS] = PROFILE("f", N_("focus"), N_("keep only this row's samples")),
    [ACTION_WITHOUT] = PROFILE("x", N_("without"), N_("suppose this row's samples gone")),
    [ACTION_RESET] = PROFILE("r", N_("reset"), N_("start afresh")),
    [ACTION_UNDO] = PROFILE("u", N_("undo"), N_("undo the last choice of samples")),
    [ACTION_FREEZE] = PROFILE("z", N_("freeze"), N_("freeze the display while sampling goes on")),
    [ACTION_COLUMNS] = PROFILE("C", N_("columns"), N_("choose the columns")),
    [ACTION_BOTTOM_UP] = PROFILE("b", N_("invert"), N_("invert the tree or the flame graph")),
    [ACTION_DRAW_AGAIN] = PROFILE("d", N_("draw again"), N_("draw other snapshots")),
    [ACTION_SOURCE_PANE] = PROFILE("S", N_("source pane"), N_("hide or show the pane of source")),
    [ACTION_NOTES] = PROFILE("!", N_("notes"), N_("every fact and warning of the header")),
    [ACTION_OUTPUT_PANE] = PROFILE("o", N_("output"), N_("enlarge, hide or show the command's output")),
    [ACTION_TYPE] = PROFILE("i", N_("type"), N_("type to the command, until Ctrl-]")),
    [ACTION_WRITE] = PROFILE("w", N_("write"), N_("write a recording")),

    [ACTION_NEXT_PANE] = INSPECTOR("Tab", N_("pane"), N_("go to the next pane")),
    [ACTION_PREVIOUS_PANE] = INSPECTOR("Shift-Tab", N_("pane"), N_("go to the previous pane")),
    [ACTION_STEP_INTO] = INSPECTOR("s", N_("into"), N_("step to the next line, into calls")),
    [ACTION_STEP_OVER] = INSPECTOR("n", N_("over"), N_("step to the next line, over calls")),
    [ACTION_STEP_INSTRUCTION] = INSPECTOR("i", N_("instruction"), N_("step one instruction")),
    [ACTION_STEP_OUT] = INSPECTOR("o", N_("out"), N_("step out of the frame")),
    [ACTION_STEP_LOOP] = INSPECTOR("l", N_("loop"), N_("step until it repeats, for 10 s at most")),
    [ACTION_OWNER] = INSPECTOR("O", N_("owner"), N_("go to the thread that holds the lock")),
};

const struct action_info *action_info(enum action action)
{
    return &actions[action];
}

const char *key_group_title(enum key_group group)
{
    static const char *const titles[KEY_GROUP_COUNT] = {
        [KEYS_ANYWHERE] = N_("Anywhere"),
        [KEYS_PROFILE] = N_("In a profile"),
        [KEYS_INSPECTOR] = N_("In the inspector"),
    };
    return titles[group];
}

static enum action find_in_group(enum key_group group, const char *key)
{
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        for (size_t i = 0; i < MAX_ACTION_KEYS && actions[action].keys[i]; i++)
            if (actions[action].group == group && strcmp(actions[action].keys[i], key) == 0)
                return action;
    return ACTION_NONE;
}

enum action action_of_key(enum key_group group, const char *key)
{
    enum action action = find_in_group(group, key);
    return action != ACTION_NONE ? action : find_in_group(KEYS_ANYWHERE, key);
}
