/* What a command may ask of this machine without a session. */
#pragma once

#include "base/error.h"
#include <stdbool.h>

/* Call it first, before any thread is started, and before any signal's handling or any limit is changed. An
 * error says why tprof cannot run at all. */
MUST_USE struct error *machine_prepare(void);

/* Whether the path is a regular file that begins as a core file does. */
bool machine_is_core_file(const char *path);

enum verdict {
    FINE,
    LIMITED,
    DENIED,
};

/* Both texts are translated, and hold only during the call. */
typedef void verdict_taker(void *context, enum verdict verdict, const char *topic, const char *text);

/* Tells, topic by topic, what tprof can do here for this user, and what would allow more. */
void machine_examine(verdict_taker *tell, void *context);
