/* Reads a profile's samples back out, for recordings and exports. What a visitor is given holds only during
 * its call, in which it must not add to the profile. */
#pragma once

#include "profile/contents.h"
#include "query/query.h"

/* Whether it is the program's own code. The pattern of --own may be NULL. */
bool profile_location_is_own(const struct profile *profile, module_id id, const struct location *location,
                             const char *own_pattern);

typedef void sample_visitor(void *context, const struct sample *sample);

/* The single samples in the order of time; once thinned, each stands for its neighbours too. The query's
 * threads, parked, range, narrowings and metric choose among them, and NULL takes all. It fails as
 * query_run does, and then before any visit. */
MUST_USE struct error *profile_each_sample(struct profile *profile, const struct query *query,
                                           sample_visitor *visit, void *context);

/* The same time, as one sum for each stack, thread, state and wait (and epoch). `time_ns` is 0. */
MUST_USE struct error *profile_each_total(struct profile *profile, const struct query *query,
                                          sample_visitor *visit, void *context);

/* What a recording writes: given to profile_add_sample, these rebuild the log and the totals. Their `use`
 * must be kept; it is SAMPLE_WHOLE, and they are in the order of time, unless the profile was thinned. */
void profile_each_saved_sample(struct profile *profile, sample_visitor *visit, void *context);

/* Where a query weighs memory, replaces the profile with that of its memory in the query's range, and takes
 * the range out of the query. Fails if there is none. */
MUST_USE struct error *memory_redirect(struct profile **profile, struct query *query);

/* Whether some of its memory is known only from the ticks. */
bool memory_is_estimate(const struct profile *profile);
