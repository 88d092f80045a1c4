/* The memory that the targets have gained: from page faults to the profile. Every function needs `work` held.
 */
#pragma once

#include "session/state.h"

void gains_deinit(struct gains *gains);

/* From now on, unless it does already. */
void gains_begin(struct session *session);

/* Where perf events are denied: a thread's present stack has touched this address. */
void gains_add_tick(struct session *session, const struct known_thread *thread, uint64_t address);

/* Gives the profile the result of the last look, unless the display is frozen. */
void gains_publish(struct session *session);

/* Takes in the faults, and looks at the pages if that is due, or if this is the `last` time. */
void gains_update(struct session *session, bool is_last);
