/* Turns the sampler's batches into a profile, or into a recording. Every function needs `work` held. */
#pragma once

#include "session/state.h"

void intake_init(struct session *session);
void intake_deinit(struct intake *intake);

/* Takes in every batch that is ready, and brings the profile's facts up to date. */
void intake_drain(struct session *session);

/* While it is frozen, samples are held back. */
void intake_freeze(struct session *session, bool frozen);

/* The module's id in the profile, to which it is added if it is new. */
module_id intake_module(struct session *session, const struct module *module);

/* Tells the profile what is now known of a module's debug information. */
void intake_describe_module(struct session *session, const struct module *module,
                            const struct symbols_status *status);

/* A process that has a deadlock, or 0. */
pid_t intake_find_deadlock(struct intake *intake);
