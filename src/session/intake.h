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

/* The same for a frame, which is then given its lines in the background. */
frame_id intake_frame(struct session *session, const struct raw_frame *raw);

/* far_ends.c */

/* Gives the thread the id of its present wait, and has the process at the far end sampled if that is wanted.
 */
void far_ends_describe(struct session *session, struct known_thread *thread, const struct fed_sample *fed);
wait_id far_ends_put_wait(struct session *session, const struct wait *wait, const char *label);

/* vitals.c */

/* Returns the number of the thread's process. */
uint32_t vitals_take_thread(struct session *session, const struct fed_thread *fed, bool is_new);
void vitals_end_thread(struct session *session, uint32_t number);

/* Reads again what changes about some of the living processes, in turn. */
void vitals_update(struct session *session);

/* The same for their sizes alone, which is cheap enough for each batch. */
void vitals_mark_sizes(struct session *session);

static inline struct known_process *vitals_process(const struct intake *intake, uint32_t number)
{
    return dict_at(&intake->processes, number);
}

/* deadlocks.c: puts those that stand into the profile. Returns a sampled process that has one, or 0. */
pid_t deadlocks_update(struct session *session);
