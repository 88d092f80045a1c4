#include "sampler/lateness.h"

#include <sys/param.h>

#include "sampler/ledger.h"

/* An ordinary waking takes less. */
#define LATE_NS (150 * NS_PER_US)

/* The count leaves out time that a host stole, so an old surplus must not hide a new shortfall. */
#define MOST_BALANCE_NS ((int64_t)(20 * NS_PER_MS))

enum {
    REPAID_PART = 4
};

struct due lateness_withhold(const struct sampler *sampler, struct watched_thread *thread,
                             const struct proc_schedstat *now, struct due due)
{
    struct runnable_account *account = &thread->runnable;
    uint64_t counted_ns = now->run_ns + now->queue_ns;
    int64_t promised_ns = (int64_t)(account->withheld_ns + thread->perf.owed.weight_ns +
                                    thread->perf.queued.weight_ns + thread->misses.running.weight_ns);
    int64_t short_ns = 0;
    if (account->counted_ns)
        short_ns = account->uncredited_ns + (int64_t)(counted_ns - account->counted_ns) - promised_ns;
    short_ns = MIN(MAX(short_ns, -MOST_BALANCE_NS), MOST_BALANCE_NS);
    account->counted_ns = counted_ns;
    account->uncredited_ns = short_ns + promised_ns;
    if (short_ns > 0 && due.weight_ns > NS_PER_US && sampler->tick_ns > sampler->planned_ns + LATE_NS) {
        uint64_t withheld_ns = MIN((uint64_t)short_ns, due.weight_ns - NS_PER_US);
        account->withheld_ns += withheld_ns;
        due.since_ns += withheld_ns;
        due.weight_ns -= withheld_ns;
    }
    return due;
}

struct due lateness_repay(struct watched_thread *thread, struct due due)
{
    uint64_t *withheld_ns = &thread->runnable.withheld_ns;
    uint64_t repaid_ns = due.ticks ? MIN(*withheld_ns, MAX(*withheld_ns / REPAID_PART, due.weight_ns)) : 0;
    *withheld_ns -= repaid_ns;
    return (struct due){due.since_ns - MIN(due.since_ns, repaid_ns), due.weight_ns + repaid_ns, due.ticks};
}

void lateness_settle(struct sampler *sampler, struct watched_thread *thread)
{
    uint64_t withheld_ns = thread->runnable.withheld_ns, now_ns = sampler->pace.done.ns;
    ledger_credit(sampler, thread, thread->place == PLACE_ASLEEP ? thread->sleep_state : STATE_RUNNING,
                  (struct due){now_ns - MIN(now_ns, withheld_ns), withheld_ns, 0});
    thread->runnable = (struct runnable_account){0};
}
