/* The way of samples into a recording: straight, or with `keep_ns` through memory that holds only the last of
 * them. It also notices the stall that ends a recording. Every function needs `work` held. */
#pragma once

#include "session/state.h"

/* Gives the session its recorder. */
MUST_USE struct error *keeper_open(struct session *session, const char *path);
void keeper_deinit(struct keeper *keeper);

void keeper_add_sample(struct session *session, const struct sample *sample);

/* Completes the recording. If that is not the last time, the next one takes the file's name, and this one
 * then gets a number after it. */
MUST_USE struct error *keeper_write(struct session *session, bool is_last);
