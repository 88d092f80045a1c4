/* Queries of memory, and the growth of a process over time. Private to this folder. */
#pragma once

#include "query/blocks.h"
#include "query/readout.h"

/* Adds what only the profile of time knows to a table that was made after memory_redirect. */
void memory_sum_up(const struct profile *profile, const struct query *query, struct summary *summary);

/* Of the process that grows fastest, and steadily to the end of the range or of its life. No pid if none
 * does. */
struct growth memory_find_growth(const struct profile *profile, const struct range *range);
