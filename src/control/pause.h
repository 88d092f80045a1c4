/* Stopping every thread of a process, and letting them all go again as if nothing had happened.
 *
 * A pause is held inside pause_run, on a tracer of its own, and nothing else in tprof may trace meanwhile. If
 * tprof is killed, the process runs on.
 *
 * A thread that sleeps in a call which a stop would disturb too much is spared. It is stopped too if
 * pause_refresh finds it outside such a call, but may well go from one to the next unseen. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/vec.h"
#include "target/stop_effect.h"
#include "target/thread_image.h"
#include "target/tracee.h"

/* How long a thread is given to stop. One that waits for a processor is given several times as long. */
#define PAUSE_DEADLINE_NS (250 * NS_PER_MS)

struct paused_thread {
    pid_t tid;
    bool stopped; /* false: it will not stop or is spared, and only /proc can say where it is */
    bool spared, is_untouchable, is_guarded;
    struct proc_syscall call; /* if it is spared */
    struct tracee_stop stop;  /* if it is stopped */
    enum thread_state state;  /* before it was stopped */
    char name[THREAD_NAME_SIZE];
    uint64_t asked_ns; /* when it was asked to stop */
};

struct pause {
    pid_t pid;
    enum stop_effect most_effect;
    VEC(struct paused_thread) threads; /* by id; without those that have exited, as the main one may have */
    uint64_t began_ns;
};

/* Stops the process, calls `visit`, and lets the process go, all on a tracer that is done by the time
 * this returns. Threads that are born while the others are being stopped are stopped too. Sleepers on which
 * a stop has more than `most_effect` are spared. */
MUST_USE struct error *pause_run(pid_t pid, enum stop_effect most_effect,
                                 void (*visit)(struct pause *pause, void *context), void *context);

/* The rest is for `visit`. */

/* Takes in threads that have been born or have stopped since, and drops those that have died. It waits for
 * the new ones until the deadline. Returns whether anything changed; `threads` may have moved. */
bool pause_refresh(struct pause *pause);

/* Stops a spared thread all the same; one in a transfer stops at its end. */
void pause_insist(struct pause *pause, pid_t tid);

/* NULL if there is no such thread. */
struct paused_thread *pause_find(struct pause *pause, pid_t tid);

/* A stopped thread through which the process can be read, else any; 0 once the process has ended. */
pid_t pause_live_tid(const struct pause *pause);

/* One image for each of `threads`, in their order. The caller frees the array. */
struct thread_image *pause_images(const struct pause *pause);

/* A cheap look for what calls for pause_refresh: the process was killed, or a late thread has stopped. */
bool pause_has_news(const struct pause *pause);

/* Collects the threads that have died, which an exec or an exit in progress may be waiting for. */
void pause_reap(const struct pause *pause);

/* Lets every stopped thread but one go, until pause_refresh takes them in again. */
void pause_release_others(struct pause *pause, pid_t kept);

/* Why a thread could not be traced, from the errno of tracee_interrupt. */
MUST_USE struct error *pause_refusal(pid_t pid, int number);
