/* ncurses takes a whole description from $TERMINFO, if that begins with "b64:". */
#include "base/alloc.h"
#include "cli/standalone/standalone.h"

#include <curses.h>
#include <term.h>

/* What the terminals that are not listed imitate: kitty, Alacritty, foot and their like. */
#define USUAL_TERMINAL "xterm-256color"

static const struct built_in_terminal {
    const char *name, *description;
} terminals[] = {
#include "cli/standalone/terminals.inc"
};

static const struct built_in_terminal *chosen;

const char *__real_getenv(const char *name);

const char *__wrap_getenv(const char *name)
{
    if (chosen && strcmp(name, "TERM") == 0)
        return chosen->name;
    if (chosen && strcmp(name, "TERMINFO") == 0)
        return chosen->description;
    return __real_getenv(name);
}

static const struct built_in_terminal *find(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(terminals); i++)
        if (strcmp(terminals[i].name, name) == 0)
            return &terminals[i];
    return NULL;
}

void standalone_choose_terminal(void)
{
    const char *name = getenv("TERM");
    if (!name || !*name || !isatty(STDOUT_FILENO))
        return;
    int outcome;
    if (setupterm(name, STDOUT_FILENO, &outcome) == OK)
        del_curterm(cur_term);
    else
        chosen = find(name) ? find(name) : find(USUAL_TERMINAL);
}
