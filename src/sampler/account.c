#include "sampler/account.h"

#include <sys/param.h>

/* The kernel's count of a thread that runs may lag by this much. */
#define LONGEST_KERNEL_TICK_NS (10 * NS_PER_MS)

/* By chance, looks run this far ahead of the counts or behind them. */
#define MOST_TOLERANCE_NS (4 * NS_PER_MS)

/* The kernel counts a thread as running while its idle processor wakes up, when a look still finds it in its
 * wait. In virtual machines that has taken from 5 to 25 microseconds. */
#define LONGEST_WAKING_NS (40 * NS_PER_US)

/* Looks at a running thread that stand for this long are enough to share out what was missed. */
#define TELLING_NS (32 * NS_PER_MS)

#define PATIENCE_NS (5 * NS_PER_S)
#define WORTH_A_ROW_NS (100 * NS_PER_US)

enum {
    TOLERANCE_PART = 10,
    /* The kernel's count of running leaves out what a host steals, and what sampling takes. */
    UNCOUNTED_PART = 8,
    LOOKS_TO_TELL = 8, /* that a thread does not sleep */
};

/* One settlement's sums. */
struct plan {
    uint64_t shares_ns[SPENT_COUNT], woken_ns;
    uint64_t paid_ns[SPENT_COUNT];
    uint64_t uncounted_ns, lag_ns;
    uint64_t missed_run_ns; /* the part of the account's that is paid now */
    uint64_t waking_ns;     /* the running that the waits may take, and then what they do take */
    uint64_t hosted_ns;     /* that, and the time in the run queue that the waits take */
    uint64_t pushed_ns;     /* the part of what running credits are paid that was spent in the run queue */
};

struct account account_open(uint64_t now_ns, struct kernel_counts counts)
{
    return (struct account){.settled_ns = now_ns, .unpaid_since_ns = now_ns, .counts = counts};
}

void account_pass(struct account *account, enum spent use, uint64_t ns)
{
    account->seen_ns[use] += ns;
    account->looks++;
    /* The kernel counts a wait for a processor only at its end. Its first look says nothing of its length. */
    account->queue_streak_ns = use != SPENT_QUEUED        ? 0
                               : account->queue_streak_ns ? account->queue_streak_ns + ns
                                                          : 1;
}

void account_pass_woken(struct account *account, struct credit *credit, uint64_t ns)
{
    account_pass(account, SPENT_QUEUED, ns);
    account->seen_ns[SPENT_QUEUED] -= ns;
    account->seen_ns[SPENT_WAITING] += ns;
    credit->woken_ns += ns;
}

struct credit *account_place(struct account *account, enum spent use, size_t place)
{
    VEC_PUSH(&account->credits, (struct credit){.place = place, .use = use});
    return &account->credits.items[account->credits.count - 1];
}

void account_miss(struct account *account, uint64_t run_ns, uint64_t doubted_ns)
{
    const struct credit *wait = account->credits.items;
    account->missed_run_ns = run_ns;
    account->doubted_ns =
        account->credits.count == 1 && wait->use == SPENT_WAITING ? MIN(doubted_ns, wait->share_ns) : 0;
}

static uint64_t positive(int64_t ns)
{
    return ns > 0 ? (uint64_t)ns : 0;
}

static uint64_t part_of(uint64_t ns, uint64_t share, uint64_t whole)
{
    return whole ? (uint64_t)((unsigned __int128)ns * share / whole) : 0;
}

void account_prolong(struct account *account, size_t first, uint64_t ns)
{
    struct credit *credits = account->credits.items;
    uint64_t shares_ns = 0;
    for (size_t i = first; i < account->credits.count; i++)
        shares_ns += credits[i].share_ns;
    for (size_t i = first; i < account->credits.count; i++) {
        uint64_t more_ns = part_of(ns, credits[i].share_ns, shares_ns);
        credits[i].share_ns += more_ns;
        account->seen_ns[credits[i].use] += more_ns;
    }
}

static int64_t tolerance_ns(const struct debt *debt)
{
    return (int64_t)MIN(debt->counted_ns / TOLERANCE_PART, MOST_TOLERANCE_NS);
}

/* A debt cannot be for more time than there is to pay it with. */
static void incur(struct debt *debt, uint64_t ns, uint64_t unpaid_ns)
{
    debt->counted_ns += ns;
    debt->ns = MIN(debt->ns + (int64_t)ns, (int64_t)(unpaid_ns + MOST_TOLERANCE_NS + LONGEST_KERNEL_TICK_NS));
}

static void take_counts(struct account *account, struct kernel_counts counts, struct plan *plan)
{
    uint64_t run_ns = account->seen_ns[SPENT_RUNNING] + plan->missed_run_ns,
             queue_ns = account->seen_ns[SPENT_QUEUED] + plan->woken_ns;
    if (counts.kind >= COUNTS_EXACT && account->counts.kind != COUNTS_NONE) {
        run_ns = positive((int64_t)(counts.run_ns - account->counts.run_ns));
        queue_ns = positive((int64_t)(counts.queue_ns - account->counts.queue_ns));
        uint64_t waking_ns = (counts.turns - account->counts.turns) * LONGEST_WAKING_NS;
        /* Where wake-ups queue for longer than that, processors are not idle. */
        waking_ns = MIN(waking_ns, positive((int64_t)(2 * waking_ns - queue_ns)));
        if (plan->shares_ns[SPENT_RUNNING] && plan->shares_ns[SPENT_WAITING])
            plan->waking_ns = MIN(waking_ns, run_ns / 2);
    }
    incur(&account->run, run_ns, account->unpaid_ns);
    incur(&account->queue, queue_ns, account->unpaid_ns);
    account->counts = counts;
    plan->uncounted_ns = run_ns / UNCOUNTED_PART;
    plan->lag_ns = counts.kind == COUNTS_LAGGING ? LONGEST_KERNEL_TICK_NS : 0;
}

/* Running time that is kept back from the other uses until there is a stack for it. */
static uint64_t unsampled_ns(const struct account *account)
{
    return positive(account->run.ns - (account->has_run_stack ? tolerance_ns(&account->run) : 0));
}

static uint64_t most_queued_ns(const struct account *account)
{
    return positive(account->queue.ns + tolerance_ns(&account->queue) + (int64_t)account->queue_streak_ns);
}

static uint64_t take(uint64_t *left_ns, uint64_t wanted_ns)
{
    uint64_t taken_ns = MIN(*left_ns, wanted_ns);
    *left_ns -= taken_ns;
    return taken_ns;
}

/* Running and queueing get what was seen, within the bounds of the counts, and waiting gets the rest. */
static void divide(const struct account *account, struct plan *plan, bool last)
{
    const uint64_t *shares_ns = plan->shares_ns;
    uint64_t *paid_ns = plan->paid_ns, left_ns = account->unpaid_ns;
    int64_t run_tolerance_ns = tolerance_ns(&account->run);
    uint64_t least_run_ns = positive(account->run.ns - run_tolerance_ns);
    uint64_t most_run_ns =
        positive(account->run.ns + run_tolerance_ns + (int64_t)plan->lag_ns) + plan->uncounted_ns;
    uint64_t seen_run_ns = account->seen_ns[SPENT_RUNNING];
    plan->waking_ns = MIN(plan->waking_ns, positive((int64_t)(least_run_ns - seen_run_ns)));
    if (shares_ns[SPENT_RUNNING])
        paid_ns[SPENT_RUNNING] =
            take(&left_ns, MIN(MAX(seen_run_ns, least_run_ns - plan->waking_ns), most_run_ns));
    else
        take(&left_ns, unsampled_ns(account));
    if (shares_ns[SPENT_QUEUED])
        paid_ns[SPENT_QUEUED] = take(&left_ns, MIN(account->seen_ns[SPENT_QUEUED], most_queued_ns(account)));

    uint64_t owed_ns = positive(account->queue.ns - (int64_t)paid_ns[SPENT_QUEUED]);
    bool is_short = (int64_t)owed_ns > tolerance_ns(&account->queue);
    /* Looks that took queueing for running had the right stack. */
    uint64_t excess_ns =
        positive((int64_t)(MIN(seen_run_ns, shares_ns[SPENT_RUNNING]) - paid_ns[SPENT_RUNNING]));
    plan->pushed_ns = take(&left_ns, MIN(excess_ns, positive((int64_t)(owed_ns - plan->woken_ns))));
    paid_ns[SPENT_RUNNING] += plan->pushed_ns;
    owed_ns -= plan->pushed_ns;
    if (shares_ns[SPENT_WAITING]) {
        paid_ns[SPENT_WAITING] = left_ns;
        uint64_t woken_ns = MIN(plan->woken_ns, most_queued_ns(account) - paid_ns[SPENT_QUEUED]);
        plan->hosted_ns = take(&left_ns, MAX(woken_ns, is_short ? owed_ns : 0));
        plan->waking_ns = take(&left_ns, plan->waking_ns);
        plan->hosted_ns += plan->waking_ns;
    } else if (!account->seen_ns[SPENT_WAITING] && (last || account->looks >= LOOKS_TO_TELL)) {
        if (shares_ns[SPENT_QUEUED]) {
            paid_ns[SPENT_QUEUED] += take(&left_ns, shares_ns[SPENT_RUNNING] ? owed_ns : left_ns);
        } else if (shares_ns[SPENT_RUNNING] && is_short) {
            plan->pushed_ns += MIN(owed_ns, left_ns);
        }
        paid_ns[SPENT_RUNNING] += shares_ns[SPENT_RUNNING] ? left_ns : 0;
    }
}

/* The time from a wake-up to the thread's first step goes first to the waits that were seen woken. The rest
 * follows any wake-up alike. */
static void host_wakings(struct account *account, const struct plan *plan)
{
    uint64_t left_ns = plan->hosted_ns, seen_ns = MIN(left_ns, plan->woken_ns), hosts = 0;
    VEC_EACH (credit, &account->credits) {
        uint64_t woken_ns = MIN(part_of(seen_ns, credit->woken_ns, plan->woken_ns), credit->weight_ns);
        credit->queued_ns = credit->use == SPENT_QUEUED ? credit->weight_ns : take(&left_ns, woken_ns);
        hosts += credit->use == SPENT_WAITING;
    }
    VEC_EACH (credit, &account->credits) {
        if (credit->use != SPENT_WAITING || !hosts || plan->hosted_ns == seen_ns)
            continue;
        credit->queued_ns += take(&left_ns, MIN(left_ns / hosts, credit->weight_ns - credit->queued_ns));
        hosts--;
    }
    VEC_EACH (credit, &account->credits) {
        if (credit->use == SPENT_WAITING)
            credit->waking_ns = part_of(credit->queued_ns, plan->waking_ns, plan->hosted_ns);
        credit->queued_ns -= credit->waking_ns;
        if (credit->use == SPENT_RUNNING)
            credit->queued_ns = part_of(credit->weight_ns, plan->pushed_ns, plan->paid_ns[SPENT_RUNNING]);
    }
}

static void weigh(struct account *account, const struct plan *plan)
{
    /* Equal shares get equal weights, which keeps recordings small. The last credit evens out the sum. */
    uint64_t left_ns[SPENT_COUNT], shares_left_ns[SPENT_COUNT];
    memcpy(left_ns, plan->paid_ns, sizeof left_ns);
    memcpy(shares_left_ns, plan->shares_ns, sizeof shares_left_ns);
    VEC_EACH (credit, &account->credits) {
        enum spent use = credit->use;
        shares_left_ns[use] -= credit->share_ns;
        credit->weight_ns =
            take(&left_ns[use], shares_left_ns[use]
                                    ? part_of(plan->paid_ns[use], credit->share_ns, plan->shares_ns[use])
                                    : UINT64_MAX);
    }
    host_wakings(account, plan);
}

static void pay_debts(struct account *account, const struct plan *plan)
{
    VEC_EACH (credit, &account->credits) {
        account->unpaid_ns -= credit->weight_ns;
        account->queue.ns -= (int64_t)credit->queued_ns;
        account->run.ns -= (int64_t)(credit->use == SPENT_RUNNING ? credit->weight_ns - credit->queued_ns
                                                                  : credit->waking_ns);
    }
    /* Of running that the kernel did not count, a part was our pushing the thread into the run queue. */
    uint64_t uncounted_ns = positive(-account->run.ns - tolerance_ns(&account->run) - (int64_t)plan->lag_ns);
    account->run.ns += (int64_t)uncounted_ns;
    account->queue.ns -= (int64_t)MIN(uncounted_ns, positive(account->queue.ns));
    account->queue.ns =
        MAX(account->queue.ns, -tolerance_ns(&account->queue) - (int64_t)account->queue_streak_ns);
}

static struct unplaced write_off(struct account *account)
{
    struct unplaced unplaced = {0};
    unplaced.ns[SPENT_RUNNING] = take(&account->unpaid_ns, positive(account->run.ns));
    unplaced.ns[SPENT_QUEUED] =
        take(&account->unpaid_ns, positive(account->queue.ns) + account->queue_streak_ns);
    account->run.ns -= (int64_t)unplaced.ns[SPENT_RUNNING];
    account->queue.ns -= (int64_t)unplaced.ns[SPENT_QUEUED];
    bool has_waited = account->seen_ns[SPENT_WAITING] || !account->looks;
    unplaced.ns[has_waited ? SPENT_WAITING : SPENT_RUNNING] += take(&account->unpaid_ns, UINT64_MAX);
    return unplaced;
}

/* Takes off the moment and the counts what is to wait for later looks. */
static void keep_back_missed(struct account *account, struct plan *plan, uint64_t *until_ns,
                             struct kernel_counts *counts)
{
    uint64_t running_ns = plan->shares_ns[SPENT_RUNNING], naps_ns = 0;
    if (account->doubted_ns) {
        struct credit *wait = account->credits.items;
        uint64_t waiting_ns = plan->shares_ns[SPENT_WAITING] - wait->share_ns;
        naps_ns = running_ns || !waiting_ns
                      ? MIN(part_of(account->missed_run_ns, waiting_ns, running_ns), account->doubted_ns)
                      : account->doubted_ns / 2;
        wait->share_ns -= naps_ns;
        plan->shares_ns[SPENT_WAITING] -= naps_ns;
    }
    uint64_t lacking_ns = running_ns ? TELLING_NS - MIN(running_ns, TELLING_NS) : 0;
    uint64_t kept_ns = MIN(part_of(account->missed_run_ns, lacking_ns, TELLING_NS), counts->run_ns);
    plan->missed_run_ns = take(&account->missed_run_ns, account->missed_run_ns - kept_ns);
    account->doubted_ns = 0;
    counts->run_ns -= account->missed_run_ns;
    *until_ns -= MIN(account->missed_run_ns + naps_ns, *until_ns - account->settled_ns);
}

struct unplaced account_settle(struct account *account, uint64_t until_ns, struct kernel_counts counts,
                               bool last)
{
    struct plan plan = {0};
    VEC_EACH (credit, &account->credits) {
        plan.shares_ns[credit->use] += credit->share_ns;
        plan.woken_ns += credit->woken_ns;
    }
    if (last) {
        plan.missed_run_ns = take(&account->missed_run_ns, UINT64_MAX);
        account->doubted_ns = 0;
    } else {
        keep_back_missed(account, &plan, &until_ns, &counts);
    }
    account->unpaid_ns += until_ns - account->settled_ns;
    account->settled_ns = until_ns;
    account->has_run_stack |= plan.shares_ns[SPENT_RUNNING] > 0;
    take_counts(account, counts, &plan);
    bool is_overdue = last || until_ns - account->unpaid_since_ns >= PATIENCE_NS;
    if (is_overdue && !plan.shares_ns[SPENT_RUNNING] && unsampled_ns(account) < WORTH_A_ROW_NS)
        account->run.ns = MIN(account->run.ns, 0);
    divide(account, &plan, is_overdue);
    weigh(account, &plan);
    pay_debts(account, &plan);

    struct unplaced unplaced = is_overdue ? write_off(account) : (struct unplaced){0};
    if (!account->unpaid_ns)
        account->unpaid_since_ns = until_ns;
    memset(account->seen_ns, 0, sizeof account->seen_ns);
    account->looks = 0;
    return unplaced;
}

uint64_t account_overrun_ns(const struct account *account, uint64_t run_ns, uint64_t more_ns)
{
    return positive((int64_t)(account->seen_ns[SPENT_RUNNING] + more_ns - (run_ns - account->counts.run_ns)) -
                    account->run.ns);
}

uint64_t account_unseen_queue_ns(const struct account *account, uint64_t queue_ns)
{
    return positive(account->queue.ns +
                    (int64_t)(queue_ns - account->counts.queue_ns - account->seen_ns[SPENT_QUEUED]));
}
