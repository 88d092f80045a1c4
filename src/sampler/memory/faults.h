/* Watches the page faults of threads, on a thread of its own: every one by its address, and some with their
 * stacks. It stops nobody. Any thread may call these functions.
 *
 * Where faults are too many for that, the addresses are taken only in brief windows. Those show which stacks
 * give their pages back, since a page that faults again has been. */
#pragma once

#include <sys/types.h>

#include "base/frame.h"

struct fault {
    uint64_t time_ns; /* on the monotonic clock */
    uint64_t address;
    uint64_t pc; /* 0 unless all addresses are taken */
    pid_t pid, tid;

    /* One that has a stack comes a second time, with these. */
    uint32_t weight; /* the faults that it stands for */
    float rarity;    /* early in a window: the time from the last one, over that of this early part; else 0 */
    uint32_t first_frame, depth;
    bool cut;
    uint64_t sp;
};

struct faults {
    VEC(struct fault) list; /* in no order */
    raw_frames frames;
};

void faults_deinit(struct faults *faults);

struct fault_watch;

/* NULL where perf events are denied. The setup must outlive it. */
struct sampler_setup;
struct fault_watch *fault_watch_create(const struct sampler_setup *setup);

/* Takes NULL too. */
void fault_watch_destroy(struct fault_watch *watch);

/* It is watched until it ends, or until all are forgotten. Neither call waits. */
void fault_watch_add(struct fault_watch *watch, pid_t pid, pid_t tid);
void fault_watch_forget(struct fault_watch *watch);

/* An estimate of what it has cost the worst-hit thread since the last call. */
uint64_t fault_watch_take_loss_ns(struct fault_watch *watch);

/* Those since the last call, but for the last few milliseconds. */
struct faults fault_watch_take(struct fault_watch *watch);
