/* Points a live session at a request's targets and, where there is no screen, sees the sampling through. */
#pragma once

#include "cli/request.h"
#include "session/launch.h"

/* Attaches to each -p. */
MUST_USE struct error *sampling_attach(struct session *session, const struct request *request);

/* Set the first three members, and zero the rest. */
struct sampling {
    const struct request *request;
    struct session *session;
    bool fills_stdout; /* with something for a program to read, which a command's output would spoil */

    pid_t first_pid;
    struct launch *launch; /* the latest run of the command */
    int failed_status;     /* of the last run before it that failed, or 0 */
    bool interrupted;
};

/* Samples until the duration is over, the targets have ended or the user interrupts; then finishes the
 * session. */
MUST_USE struct error *sampling_run(struct sampling *sampling);

/* Reports the error, if any, destroys the session, and waits for a command that still runs. Returns the exit
 * status: the error's, or else the command's. */
int sampling_conclude(struct sampling *sampling, struct error *error);
