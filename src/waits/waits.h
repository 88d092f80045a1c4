/* The one judge of waits: from the evidence of wait_call.h to a `struct wait`. It uses only quick symbols,
 * and stops nobody. One thread at a time may use a `struct waits`. */
#pragma once

#include "base/strings.h"
#include "symbols/symbols.h"
#include "unwind/unwind.h"
#include "values/lock_names.h"
#include "waits/holders.h"
#include "waits/sockets.h"
#include "waits/thread_ids.h"
#include "waits/wait.h"
#include "waits/wait_call.h"

enum {
    JUDGED_FRAMES = 6 /* from the system call to the function that the program called, at most */
};

/* Set `symbols` and `is_of_core`, and zero the rest. */
struct waits {
    struct symbols *symbols;
    bool is_of_core; /* /proc knows nothing of it, so every owner is END_GONE */

    struct dict clues; /* what each function's name says */
    struct thread_ids ids;
    struct sockets sockets;
    struct holders holders;
    struct dict epolls;     /* descriptors.c */
    struct dict conditions; /* that threads have waited on */
    struct strings names;   /* of processes */
    struct dict labels, numbered_labels;
    struct lock lock;   /* of the latest wait on a futex */
    struct phrase name; /* of the latest wait's object */
};

void waits_deinit(struct waits *waits);

/* `frames` are the thread's, innermost first; there may be none. The name of the object holds until the next
 * call. Cached: mostly under a microsecond for a lock, and a few for a descriptor. */
struct wait waits_judge(struct waits *waits, const struct wait_call *call, const struct raw_frame *frames,
                        size_t depth);

/* How many of the innermost frames are only the C library's way into the kernel, below the function that has
 * asked for the system call. 0 for a stack that is not at one. */
size_t waits_count_gates(struct waits *waits, const struct raw_frame *frames, size_t depth);

/* The name of the latest wait's object for a profile, where the names have to be of bounded variety; or "".
 */
const char *waits_label(struct waits *waits, const struct wait *wait);

/* Adds what is too dear for a sample: the descriptors of a poll, the length of a sleep, and
 * names. All strings are then those of `strings`. The kernel has written back what is left of a
 * timeout if the thread `is_stopped`. */
void waits_detail(struct waits *waits, const struct wait_call *call, const struct memory *memory,
                  bool is_stopped, struct strings *strings, struct wait *wait);

/* descriptors.c */

typedef VEC(struct polled) polled_list;

/* Those that a poll of any kind waits on, or the first of them. False if they are not known. */
bool descriptors_polled(const struct waits *waits, const struct wait_call *call, polled_list *fds);

/* For waits_judge: gives a wait on descriptors its purpose, its object and its far end. */
void descriptors_judge(struct waits *waits, const struct wait_call *call, struct wait *wait);
