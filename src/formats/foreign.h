/* What the exports and the imports agree on, so that a profile survives the way out and back. */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"

/* The quantity and the unit of counts about which a file says no more. The words are pprof's. */
#define QUANTITY_SAMPLES "samples"
#define UNIT_COUNT "count"

/* Whether the weights stand for counts, not for time. An untimed file may still hold durations. */
static inline bool weighs_counts(const struct run_facts *facts)
{
    return facts->unit && *facts->unit;
}

/* An imported frame's address is a hash of its names with this bit set, so that equal frames of several files
 * are one. No address of a program's own has the bit. */
#define IMPORT_ADDRESS_BIT (UINT64_C(1) << 63)

/* The outermost frame of a stack that does not reach its root, in formats that have no other mark for it. */
#define CUT_STACK_ROOT "[cut stack]"

/* What asks zlib for gzip's wrapper around its largest window. */
#define GZIP_WINDOW_BITS (16 + 15)

/* pprof's values, and the labels of its samples. */
#define PPROF_WALL "wall"
#define PPROF_CPU "cpu"
#define PPROF_PID "pid"
#define PPROF_TID "tid"
#define PPROF_THREAD "thread"
#define PPROF_STATE "state"
#define PPROF_STACK "stack"
#define PPROF_CUT "cut" /* the value of PPROF_STACK */
