/* What a live session counts rather than samples: calls, and the paths of a function. */
#pragma once

#include "session/state.h"

/* Without `work`. Slow. */
MUST_USE struct error *counts_add(struct session *session, const char *pattern);
MUST_USE struct error *counts_add_at_attach(struct session *session, pid_t pid);

/* A launch's hook, for the functions that the session's options name. */
MUST_USE struct error *counts_add_at_exec(pid_t pid, void *session);

/* With `work` held. A process has begun a program of its own, and so has lost any counters that it inherited.
 */
void counts_note_exec(struct session *session, pid_t pid, const char *executable);

/* With `work` held: copies the counts into the profile, unless more are being added just now. */
void counts_update(struct session *session);

/* Without `work`: ends the tracing of paths, if there is any, and waits for that. */
void counts_end_paths(struct session *session);
