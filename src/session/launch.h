/* Starting a command. It is an ordinary, untraced child, so setuid works; it has the signal mask, the
 * dispositions and the limit on open files that tprof inherited; and it outlives tprof.
 * One thread at a time may use a launch. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

enum launch_streams {
    LAUNCH_INHERIT,
    LAUNCH_OUTPUT_TO_STDERR, /* tprof's standard output is for its own result */
    LAUNCH_TERMINAL,         /* a terminal of its own, for a pane of the screen */
};

struct launch_options {
    char *const *argv; /* ends with NULL; the first is looked for in $PATH */
    enum launch_streams streams;
    uint16_t rows, columns; /* of its terminal; 0 for 24 by 80 */

    /* If set, the process is traced through its exec, and this is called on the launching thread while it
     * stands before its first instruction. The hook may let it run on under ptrace, but leaves it in a
     * ptrace stop. An error from it kills the process, and is the launch's. */
    struct error *(*at_exec)(pid_t pid, void *context);
    /* If set, this is called when the process is there and has yet to exec, which it does only afterwards. */
    void (*before_exec)(pid_t pid, void *context);
    void *context;
};

struct launch;

/* Notes what commands are to inherit. Call it before any signal's handling or any limit is changed. */
void launch_init(void);

/* Returns as soon as the new program is in memory. */
MUST_USE struct error *launch_start(const struct launch_options *options, struct launch **launch);

/* Takes NULL too. A command that has not ended runs on, and what it writes to its terminal is discarded. */
void launch_destroy(struct launch *launch);

/* It is not reused before launch_destroy: until then a command that has ended is a zombie. */
pid_t launch_pid(const struct launch *launch);

/* A pidfd, which becomes readable when the command has ended. The launch owns it. */
int launch_pidfd(const struct launch *launch);

/* Never waits. If it has ended, gives its exit status as a shell does: 128 plus the number of a signal. */
bool launch_ended(const struct launch *launch, int *status);

/* Waits for its end, and returns that status. */
int launch_wait(const struct launch *launch);

/* With a terminal of its own, the signal goes to the command's whole process group. */
void launch_signal(const struct launch *launch, int number);

/* Asks it to end, kills it if it has not after two seconds, and returns its status. */
int launch_end(const struct launch *launch);

/* With LAUNCH_TERMINAL, else -1; the launch owns both, and neither blocks.
 * The first gives what the command has written, then end of file. The command never waits for its reader:
 * one that falls far behind misses the older part.
 * The second is the terminal's master, to write keys to and for TIOCSWINSZ. Do not read it. */
int launch_output_fd(const struct launch *launch);
int launch_terminal_fd(const struct launch *launch);
