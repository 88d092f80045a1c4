/* Why a program is slow or stuck, as plain data: formats/findings puts it into words. A finding belongs to
 * its table. No string is NULL, and none is printable as it stands. */
#pragma once

#include "query/query.h"

enum {
    MOST_FINDINGS = 5,
    MOST_STEPS = 4,
    MOST_STEP_FRAMES = 3,
};

enum finding_kind {
    FINDING_CPU,
    FINDING_WAIT,
    FINDING_LOCK,
    FINDING_DEADLOCK,
    FINDING_LOOP,
    FINDING_STALL,
    FINDING_MEMORY,
    FINDING_STARVED,
    FINDING_IDLE,
    FINDING_KIND_COUNT
};

/* What some threads do: the symptom, or what those did meanwhile that the step before waits for. */
struct finding_step {
    enum step_link {
        LINK_NONE,
        LINK_HOLDER, /* of a lock in the same process */
        LINK_JOINED,
        LINK_PEER,  /* the process at the far end */
        LINK_STAGE, /* the same, of a pipe, and it waits for no other */
        LINK_LATER, /* there are steps between */
    } link;
    struct profile_process process; /* of the first of its threads */
    const char *thread_name;
    enum thread_kind kind; /* tasks may stand in for its threads */
    const int32_t *tids;
    uint32_t thread_count, process_count;

    enum thread_state state;
    struct profile_wait wait; /* the most frequent one */
    uint32_t object_count;    /* how many objects and far ends its waits have */
    bool peer_is_sampled;
    bool is_unclear; /* they may as well have nothing to do; of memory, the line is an estimate */
    double percent;  /* of the threads' time; in a later step, of the time for which the one before waited */
    bool is_of_work; /* their waits for work do not count in that */
    bool is_rest;    /* nor does the function's time in an earlier finding */
    uint64_t waits;  /* separate ones */

    struct row_frame frames[MOST_STEP_FRAMES]; /* innermost first */
    uint32_t frame_count, headline;            /* the one to name */
    double line_percent;                  /* of threads that run: how much of that is on this frame's line */
    double kernel_percent, fault_percent; /* and how much in the kernel, and there in page faults */
    struct selector samples;
};

struct finding {
    enum finding_kind kind;
    double percent;
    struct finding_step steps[MOST_STEPS];
    uint32_t step_count;

    uint32_t count; /* a deadlock's threads, stalls, or beside idle threads those of which it is not known */
    double longest_seconds, usual_seconds; /* of stalls */
    const char *clock;                     /* the time of day of the longest, or "" */
    double processors_used;                /* by the process that is starved */
    struct growth growth;
    bool is_watched; /* so that its step would have a line, if one had much of that memory */
};
