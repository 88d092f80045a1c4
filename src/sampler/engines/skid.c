#include "sampler/engines/skid.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"

/* The kernel's timer ticks at least this often, and /proc rounds its counts to the same. */
#define TICK_NS (10 * NS_PER_MS)

/* What is saved up in one phase of a program must not hide the next. */
#define WINDOW_NS (5 * NS_PER_S)

/* Standard deviations by which the timer and the samples may differ. */
static const double slack = 2.5;

/* The time of a sample that is dropped goes to all others, and so makes those of calls weigh more too. */
static bool has_room(const struct skid *skid, uint64_t weight_ns)
{
    double elapsed_ns = (double)MAX(skid->last.now_ns + TICK_NS - skid->first.now_ns, skid->dropped_ns + 1);
    double system_ns = (double)(skid->last.system_ns - skid->first.system_ns),
           grain_ns = (double)MAX(TICK_NS, weight_ns);
    double allowed_ns = system_ns + 2 * grain_ns + slack * sqrt(system_ns * grain_ns);
    return (double)(skid->given_ns + weight_ns) <= allowed_ns * (1 - (double)skid->dropped_ns / elapsed_ns);
}

bool skid_wants_times(const struct skid *skid, uint64_t now_ns, uint64_t weight_ns)
{
    return now_ns - skid->last.now_ns >= (has_room(skid, weight_ns) ? WINDOW_NS : TICK_NS);
}

/* A thread that sleeps much may keep in step with the timer, which then says nothing of it. */
void skid_tell(struct skid *skid, struct thread_times times)
{
    uint64_t elapsed_ns = times.now_ns - skid->first.now_ns;
    uint64_t run_ns = times.user_ns - skid->first.user_ns + times.system_ns - skid->first.system_ns;
    if (!skid->first.now_ns || elapsed_ns > WINDOW_NS || 4 * (run_ns + TICK_NS) < 3 * elapsed_ns)
        *skid = (struct skid){.first = times};
    skid->last = times;
}

bool skid_admits(struct skid *skid, uint64_t weight_ns)
{
    bool admits = has_room(skid, weight_ns);
    *(admits ? &skid->given_ns : &skid->dropped_ns) += weight_ns;
    return admits;
}
