/* The thread that reads debug information and source files, and what may be asked of it.
 * Every function but the thread's own needs `work` held. */
#pragma once

#include "session/state.h"

/* The argument is the session. */
void *symbolizer_run(void *argument);
void symbolizer_deinit(struct symbolizer_jobs *jobs);

/* The frame's lines; and while recording, its code and source too. */
void symbolizer_want_name(struct session *session, frame_id frame);

/* The code or the arguments that a query lists, if it lists any. */
void symbolizer_want_for(struct session *session, const struct query *query);

/* Takes the snapshot. */
void symbolizer_want_arguments(struct session *session, struct raw_snapshot *snapshot,
                               const struct sample *sample);

/* Passes on to the profile what has been learned of each module, and has the frames of one named again when
 * better names have come. */
void symbolizer_review_modules(struct session *session, bool is_last);

bool symbolizer_is_idle(const struct symbolizer_jobs *jobs);

/* Waits until it is idle, and lets go of `work` meanwhile. */
void symbolizer_await(struct session *session);

/* For the symbolizer's own thread, without `work`: gives every frame what a recording holds of it. */
void symbolizer_complete_profile(struct session *session);
