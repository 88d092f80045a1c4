/* Finds the loops that running threads do not leave, by watching them for a moment without stepping. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"
#include "control/loop.h"
#include "elf/module.h"
#include "symbols/symbols.h"

#define LOOP_WATCH_NS (500 * NS_PER_MS)

/* Watches for `duration_ns`, or returns within milliseconds when every thread is in a long sleep, and appends
 * one loop for each thread that kept running in one, or else one that sleeps (loop_nap.h). A thread that
 * waits for work between its turns, as a server's does, is not in such a loop. Threads are stopped only as
 * the sampler stops them, from a thread of ours that has ended on return: call it before or after a pause,
 * not within. Slow, as symbols_locate. */
void loops_watch(pid_t pid, struct module_set *modules, struct symbols *symbols, uint64_t duration_ns,
                 loops *found);

void loops_deinit(loops *found);
