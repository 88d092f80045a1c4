/* Finds a loop that sleeps between its tries. Nobody is stopped for it. */
#pragma once

#include "control/live_process.h"
#include "control/loop.h"
#include "control/loop_script.h"

/* Appends the loop of a thread that keeps waking from short sleeps, while no other thread runs or waits for
 * work. Returns at once if there is no such thread, and else within `duration_ns` and one sleep. */
void loop_nap_watch(struct live_process *process, struct script_reader *scripts, uint64_t duration_ns,
                    loops *found);
