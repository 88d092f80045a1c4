/* A turn lasts from one wait for work to the next, and a stall is one that took far longer than those that
 * begin at the same wait usually do. Private to this folder. */
#pragma once

#include "query/telling.h"
#include "query/timelines.h"

struct stall {
    thread_id thread;
    uint64_t time_ns, end_ns, length_ns, usual_ns;
    size_t first, end; /* among its thread's moments */
    uint32_t loop;
    bool may_be_many; /* its thread was so busy that it asked for work without waiting */
};

struct stalls {
    struct teller *teller;
    const struct timelines *timelines;
    struct dict loops;
    VEC(struct stall) found; /* by thread and time */
};

/* Those in the selection's range, of the threads that are `wanted`. */
struct stalls stalls_find(struct teller *teller, const struct timelines *timelines, const bool *wanted);
void stalls_deinit(struct stalls *stalls);

struct stall_cause {
    line_id line;      /* that made the most difference */
    tally_id tally;    /* one that has it */
    double difference; /* its share of the stall, less that of the usual turns */
};

/* Appends to `lines`, unless that is NULL, those of its tally that the usual turns lack, innermost first. */
struct stall_cause stall_cause(struct stalls *stalls, const struct stall *stall, number_list *lines);

/* ISO 8601 in the local zone, and the time of day alone. Both are the table's, and "" if it is not known. */
void stall_times(struct inquiry *inquiry, const struct stall *stall, const char **whole, const char **clock);
