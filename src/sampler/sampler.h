/* The sampler reads every thread of some processes at each tick, on a tracer of its own, and hands the
 * samples over in batches. It never waits for its reader. One thread at a time may call these functions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "elf/module.h"
#include "sampler/feed.h"
#include "sampler/memory/faults.h"
#include "sampler/options.h"

struct sampler_setup {
    struct sampler_options options;
    struct module_set *modules;
    const char *const *debug_dirs; /* a separate debug file may hold unwind tables */
    size_t debug_dir_count;
    uint64_t duration_ns; /* 0: no end */
    bool snapshots;
    int news_fd; /* an eventfd, written to when a batch is ready */
};

struct sampler;

/* Fails if the engine that was asked for is not to be had. */
MUST_USE struct error *sampler_create(const struct sampler_setup *setup, struct sampler **sampler);

/* Takes NULL too. */
void sampler_destroy(struct sampler *sampler);

/* Only while it is halted. A `young` process has just been forked: it is sampled from its exec on,
 * faster at first, and its children are followed. False if the process is gone. */
bool sampler_add(struct sampler *sampler, pid_t pid, bool young);

/* These four may be called while it runs, and hold from its next tick. A guest is sampled for as long as any
 * other process is; there is room for so many. */
enum {
    MOST_GUESTS = 64
};
void sampler_invite(struct sampler *sampler, pid_t guest);
void sampler_follow_children(struct sampler *sampler);
void sampler_take_tasks(struct sampler *sampler);
void sampler_take_kernel(struct sampler *sampler);

/* The same, but only once. Gives the watch of the page faults, which lives as long as the sampler. Where perf
 * is denied that is NULL, and the faults that stops meet come in the batches. */
struct fault_watch *sampler_take_memory(struct sampler *sampler);

/* Starts the sampler's tracer and its clock, unless they run. */
void sampler_start(struct sampler *sampler);

/* Ends that tracer, which lets every thread go, and stops the clock. */
void sampler_halt(struct sampler *sampler);

/* The next batch, for the caller to destroy, or NULL. After a halt, call it until it gives NULL. */
struct batch *sampler_take(struct sampler *sampler);
