/* The table of system calls: all that tprof knows of each, in one row. */
#pragma once

#include <stdbool.h>

#include "base/activity.h"

/* What a ptrace stop does to the call. Most calls that it breaks into have done nothing, and can be made
 * again, though with their whole timeout. */
enum call_stop {
    CALL_RESTARTS,
    CALL_RESUMES,   /* the kernel takes it up unchanged */
    CALL_HAS_ACTED, /* it ends early, and must not be made again */

    /* These come back with a part of their work. The rest is a call like itself: see transfer.h. */
    CALL_CUT_BUFFER,   /* descriptor, buffer, size */
    CALL_CUT_VECTOR,   /* descriptor, vector, count */
    CALL_CUT_MESSAGE,  /* descriptor, msghdr */
    CALL_CUT_MESSAGES, /* descriptor, mmsghdr vector, count, flags */
    CALL_CUT_RANDOM,   /* buffer, size */
    CALL_CUT_SENDFILE, /* the size is the fourth argument */
    CALL_CUT_COPY,     /* the fifth */
    CALL_CUT_SPLICE,   /* likewise, and then come its flags */
    CALL_CUT_EVENTS,   /* context, least, most, events, timeout */
    CALL_CUT_RING,     /* descriptor, to submit, to wait for, flags */
};

struct call {
    /* A letter for each argument: descriptor (f), int (d), size (n), hexadecimal (x), pointer (p), string
     * (s), timespec (t), timeval (v), milliseconds (m), and in capitals the constants of futex (X), flock
     * (L), fcntl (F), the clocks (C) and messages (M). NULL if they are not known. */
    const char *arguments;
    enum wait_kind wait; /* WAIT_NONE: that depends on its descriptor, if it has one */
    enum call_use use;   /* of the descriptor that is its first argument, or of the path that it opens */
    enum call_stop stop;
};

static inline bool call_is_transfer(const struct call *call)
{
    return call->stop >= CALL_CUT_BUFFER;
}

/* Any number has a row. */
const struct call *call_of(long number);

/* Such as "futex"; "" for -1, and "unknown" for a number that this build does not know. */
const char *call_name(long number);

/* The place of the call's first argument with one of these letters, or -1. */
int call_argument(const struct call *call, const char *letters);
