/* The account of a thread's time, on scripted traces. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/random.h"
#include "sampler/account.h"

enum place {
    WORK,
    OTHER_WORK,
    SLEEP,
    OTHER_SLEEP,
    NO_STACK, /* the look fails */
    PLACES
};

/* What a script has told the account, and what that has paid. */
struct trace {
    struct account account;
    struct kernel_counts counts;
    uint64_t now_ns;
    uint64_t running_ns[PLACES], queued_ns[PLACES], asleep_ns[PLACES];
};

static struct trace begin(void)
{
    struct kernel_counts counts = {.kind = COUNTS_EXACT};
    return (struct trace){.account = account_open(0, counts), .counts = counts};
}

static void looks(struct trace *trace, unsigned count, uint64_t length_ns, enum spent use, enum place place)
{
    for (; count > 0; count--) {
        trace->now_ns += length_ns;
        account_pass(&trace->account, use, length_ns);
        if (place != NO_STACK)
            account_place(&trace->account, use, place)->share_ns = length_ns;
    }
}

static void ticks(struct trace *trace, unsigned count, enum spent use, enum place place)
{
    looks(trace, count, NS_PER_MS, use, place);
}

static void look_woken(struct trace *trace, uint64_t length_ns, enum place place)
{
    struct credit *credit = account_place(&trace->account, SPENT_WAITING, place);
    credit->share_ns = length_ns;
    trace->now_ns += length_ns;
    account_pass_woken(&trace->account, credit, length_ns);
}

/* The kernel has counted so much more since the last time. */
static void settle(struct trace *trace, uint64_t run_us, uint64_t queue_us, bool last)
{
    trace->counts.run_ns += run_us * NS_PER_US;
    trace->counts.queue_ns += queue_us * NS_PER_US;
    struct unplaced unplaced = account_settle(&trace->account, trace->now_ns, trace->counts, last);
    VEC_EACH (credit, &trace->account.credits) {
        assert_true(credit->queued_ns + credit->waking_ns <= credit->weight_ns);
        (credit->use == SPENT_RUNNING ? trace->running_ns : trace->asleep_ns)[credit->place] +=
            credit->weight_ns - credit->queued_ns - credit->waking_ns;
        trace->running_ns[credit->place] += credit->waking_ns;
        trace->queued_ns[credit->place] += credit->queued_ns;
    }
    VEC_FREE(&trace->account.credits);
    trace->running_ns[NO_STACK] += unplaced.ns[SPENT_RUNNING];
    trace->queued_ns[NO_STACK] += unplaced.ns[SPENT_QUEUED];
    trace->asleep_ns[NO_STACK] += unplaced.ns[SPENT_WAITING];
}

static uint64_t paid_ns(const struct trace *trace)
{
    uint64_t sum_ns = 0;
    for (enum place place = 0; place < PLACES; place++)
        sum_ns += trace->running_ns[place] + trace->queued_ns[place] + trace->asleep_ns[place];
    return sum_ns;
}

#define assert_ms(ns, least, most) assert_in_range(ns, (least)*NS_PER_MS, (most)*NS_PER_MS)

static void looks_that_agree_with_the_kernel_keep_their_weights(void **state)
{
    (void)state;
    struct trace trace = begin();
    ticks(&trace, 30, SPENT_RUNNING, WORK);
    ticks(&trace, 10, SPENT_RUNNING, OTHER_WORK);
    ticks(&trace, 5, SPENT_QUEUED, WORK);
    ticks(&trace, 55, SPENT_WAITING, SLEEP);
    settle(&trace, 41500, 4600, true);
    assert_ms(trace.running_ns[WORK], 30, 30);
    assert_ms(trace.running_ns[OTHER_WORK], 10, 10);
    assert_ms(trace.queued_ns[WORK], 5, 5);
    assert_ms(trace.asleep_ns[SLEEP], 55, 55);
}

static void late_ticks_that_find_sleep_do_not_hide_work(void **state)
{
    (void)state;
    struct trace trace = begin();
    for (int window = 0; window < 10; window++) {
        ticks(&trace, 15, SPENT_RUNNING, WORK);
        ticks(&trace, 5, SPENT_RUNNING, OTHER_WORK);
        ticks(&trace, 80, SPENT_WAITING, SLEEP);
        settle(&trace, 60000, 0, window == 9);
    }
    assert_ms(trace.running_ns[WORK], 446, 450);
    assert_ms(trace.running_ns[OTHER_WORK], 148, 150);
    assert_int_equal(paid_ns(&trace), trace.now_ns);
}

static void the_waking_of_a_processor_is_running_time_of_the_sleep(void **state)
{
    (void)state;
    struct trace trace = begin();
    for (int window = 0; window < 10; window++) {
        ticks(&trace, 24, SPENT_RUNNING, WORK);
        ticks(&trace, 76, SPENT_WAITING, SLEEP);
        trace.counts.turns += 480;
        settle(&trace, 24000 + 480 * 25, 0, window == 9);
    }
    assert_ms(trace.running_ns[WORK], 240, 240);
    assert_ms(trace.running_ns[SLEEP], 116, 120);
    assert_ms(trace.running_ns[SLEEP] + trace.asleep_ns[SLEEP], 760, 760);
}

static void a_rare_visit_that_meets_a_sleeper_awake_gives_it_only_its_time(void **state)
{
    (void)state;
    struct trace trace = begin();
    for (int visit = 0; visit < 20; visit++) {
        looks(&trace, 1, 100 * NS_PER_MS, SPENT_WAITING, SLEEP);
        if (visit % 2)
            looks(&trace, 1, 100 * NS_PER_MS, SPENT_RUNNING, WORK);
        else
            look_woken(&trace, 100 * NS_PER_MS, SLEEP);
        settle(&trace, 50, 100, visit == 19);
    }
    assert_in_range(trace.running_ns[WORK], 900 * NS_PER_US, 1400 * NS_PER_US);
    assert_in_range(trace.queued_ns[SLEEP], 1500 * NS_PER_US, 2500 * NS_PER_US);
    assert_int_equal(paid_ns(&trace), trace.now_ns);
}

static void work_that_no_look_met_waits_for_a_stack(void **state)
{
    (void)state;
    struct trace trace = begin();
    ticks(&trace, 100, SPENT_WAITING, SLEEP);
    settle(&trace, 8000, 0, false);
    assert_ms(trace.asleep_ns[SLEEP], 92, 92);
    ticks(&trace, 1, SPENT_RUNNING, WORK);
    ticks(&trace, 99, SPENT_WAITING, SLEEP);
    settle(&trace, 0, 0, true);
    assert_ms(trace.running_ns[WORK], 6, 8);
    assert_int_equal(paid_ns(&trace), trace.now_ns);
}

/* Of 600 ms it has run for 200, and only its last sleep is known. */
static struct trace begin_after_missed_work(void)
{
    struct trace trace = begin();
    looks(&trace, 1, 400 * NS_PER_MS, SPENT_WAITING, SLEEP);
    trace.now_ns += 200 * NS_PER_MS;
    account_miss(&trace.account, 200 * NS_PER_MS, 400 * NS_PER_MS);
    return trace;
}

static void missed_work_and_its_naps_go_to_many_looks(void **state)
{
    (void)state;
    struct trace trace = begin_after_missed_work();
    ticks(&trace, 2, SPENT_RUNNING, OTHER_WORK);
    ticks(&trace, 2, SPENT_WAITING, OTHER_SLEEP);
    settle(&trace, 202000, 0, false);
    ticks(&trace, 50, SPENT_RUNNING, WORK);
    ticks(&trace, 50, SPENT_WAITING, OTHER_SLEEP);
    settle(&trace, 50000, 0, true);
    assert_ms(trace.running_ns[OTHER_WORK], 10, 16);
    assert_ms(trace.running_ns[WORK], 232, 242);
    assert_ms(trace.asleep_ns[SLEEP], 196, 204);
    assert_ms(trace.asleep_ns[OTHER_SLEEP], 248, 256);
}

static void missed_work_without_naps_takes_nothing_from_the_last_sleep(void **state)
{
    (void)state;
    struct trace trace = begin_after_missed_work();
    ticks(&trace, 10, SPENT_RUNNING, WORK);
    settle(&trace, 210000, 0, false);
    ticks(&trace, 100, SPENT_RUNNING, WORK);
    settle(&trace, 100000, 0, true);
    assert_ms(trace.running_ns[WORK], 306, 314);
    assert_ms(trace.asleep_ns[SLEEP], 396, 404);
}

static void missed_work_is_paid_though_the_thread_ends_and_its_counts_are_gone(void **state)
{
    (void)state;
    struct trace trace = begin_after_missed_work();
    ticks(&trace, 10, SPENT_RUNNING, WORK);
    trace.counts.kind = COUNTS_NONE;
    settle(&trace, 0, 0, true);
    assert_ms(trace.running_ns[WORK], 206, 214);
}

static void waits_before_and_after_missed_work_halve_the_time_between(void **state)
{
    (void)state;
    struct trace trace = begin_after_missed_work();
    ticks(&trace, 10, SPENT_WAITING, OTHER_SLEEP);
    settle(&trace, 200000, 0, false);
    ticks(&trace, 90, SPENT_WAITING, OTHER_SLEEP);
    settle(&trace, 0, 0, true);
    assert_ms(trace.running_ns[NO_STACK], 200, 200);
    assert_ms(trace.asleep_ns[SLEEP], 200, 200);
    assert_ms(trace.asleep_ns[OTHER_SLEEP], 300, 300);
}

static void work_that_never_gets_a_stack_is_given_to_no_line(void **state)
{
    (void)state;
    struct trace trace = begin();
    for (int window = 0; window < 50; window++) {
        assert_int_equal(trace.running_ns[NO_STACK], 0);
        ticks(&trace, 100, SPENT_WAITING, SLEEP);
        settle(&trace, 200, 0, false);
    }
    assert_ms(trace.running_ns[NO_STACK], 10, 10);
    assert_ms(trace.asleep_ns[SLEEP], 4990, 4990);
}

static void time_that_a_host_steals_stays_with_the_line_that_ran(void **state)
{
    (void)state;
    struct trace trace = begin();
    for (int window = 0; window < 10; window++) {
        ticks(&trace, 100, SPENT_RUNNING, WORK);
        settle(&trace, 70000, 0, false);
    }
    assert_ms(trace.running_ns[WORK], 1000, 1000);
    ticks(&trace, 50, SPENT_RUNNING, WORK);
    ticks(&trace, 50, SPENT_WAITING, SLEEP);
    settle(&trace, 50000, 0, true);
    assert_ms(trace.asleep_ns[SLEEP], 50, 50);
}

static void queueing_that_was_taken_for_running_is_told_apart(void **state)
{
    (void)state;
    struct trace trace = begin();
    for (int window = 0; window < 10; window++) {
        ticks(&trace, 100, SPENT_RUNNING, WORK);
        settle(&trace, 25000, 75000, window == 9);
    }
    assert_ms(trace.running_ns[WORK], 250, 290);
    assert_int_equal(trace.running_ns[WORK] + trace.queued_ns[WORK], trace.now_ns);
}

static void queueing_that_was_taken_for_running_goes_to_no_other_place(void **state)
{
    (void)state;
    for (enum spent other = SPENT_QUEUED; other < SPENT_COUNT; other++) {
        struct trace trace = begin();
        ticks(&trace, 75, SPENT_RUNNING, WORK);
        ticks(&trace, 25, other, OTHER_WORK);
        settle(&trace, 40000, other == SPENT_QUEUED ? 25000 + 35000 : 35000, true);
        assert_ms(trace.running_ns[WORK] + trace.queued_ns[WORK], 75, 75);
        assert_ms(trace.queued_ns[WORK], 25, 35);
    }
}

static void a_processor_with_a_queue_takes_no_time_to_wake(void **state)
{
    (void)state;
    struct trace trace = begin();
    ticks(&trace, 28, SPENT_RUNNING, WORK);
    look_woken(&trace, 40 * NS_PER_MS, SLEEP);
    ticks(&trace, 32, SPENT_WAITING, SLEEP);
    trace.counts.turns += 350;
    settle(&trace, 40000, 40000, true);
    assert_ms(trace.running_ns[WORK], 36, 40);
    assert_ms(trace.running_ns[SLEEP], 0, 0);
}

static void time_whose_records_were_lost_goes_to_the_last_looks(void **state)
{
    (void)state;
    struct trace trace = begin();
    ticks(&trace, 50, SPENT_RUNNING, OTHER_WORK);
    ticks(&trace, 10, SPENT_RUNNING, WORK);
    ticks(&trace, 5, SPENT_QUEUED, WORK);
    account_prolong(&trace.account, 50, 135 * NS_PER_MS);
    trace.now_ns += 135 * NS_PER_MS;
    settle(&trace, 150000, 50000, true);
    assert_ms(trace.running_ns[OTHER_WORK], 50, 50);
    assert_ms(trace.running_ns[WORK], 100, 100);
    assert_ms(trace.queued_ns[WORK], 50, 50);
}

static void a_starved_thread_is_believed_before_the_kernel_counts_it(void **state)
{
    (void)state;
    struct trace trace = begin();
    ticks(&trace, 50, SPENT_WAITING, SLEEP);
    for (int tick = 0; tick < 950; tick++) {
        look_woken(&trace, NS_PER_MS, SLEEP);
        if (tick % 100 == 49)
            settle(&trace, 0, 0, false);
    }
    assert_ms(trace.queued_ns[SLEEP], 948, 950);
    ticks(&trace, 100, SPENT_WAITING, OTHER_SLEEP);
    settle(&trace, 0, 950000, true);
    assert_ms(trace.asleep_ns[OTHER_SLEEP], 98, 100);
}

static void sleeps_that_could_not_be_read_go_to_no_running_line(void **state)
{
    (void)state;
    struct trace trace = begin();
    ticks(&trace, 40, SPENT_RUNNING, WORK);
    ticks(&trace, 60, SPENT_WAITING, NO_STACK);
    settle(&trace, 40000, 0, true);
    assert_ms(trace.running_ns[WORK], 40, 40);
    assert_ms(trace.asleep_ns[NO_STACK], 60, 60);
}

static void counts_from_a_pause_are_not_credited(void **state)
{
    (void)state;
    struct trace trace = begin();
    for (int window = 0; window < 2; window++) {
        ticks(&trace, 10, SPENT_RUNNING, WORK);
        ticks(&trace, 90, SPENT_WAITING, SLEEP);
        trace.counts.kind = window ? COUNTS_EXACT : COUNTS_ANEW;
        settle(&trace, window ? 10000 : 5000000, 0, window);
    }
    assert_ms(trace.running_ns[WORK], 20, 20);
}

static void any_trace_is_paid_its_time_exactly(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 2000; seed++) {
        struct random random = {seed};
        struct trace trace = begin();
        for (uint64_t left = random_below(&random, 12) + 1; left > 0; left--) {
            for (uint64_t runs = random_below(&random, 5); runs > 0; runs--) {
                uint64_t length_ns =
                    1 + random_below(&random, random_next(&random) % 8 ? NS_PER_MS : NS_PER_S);
                uint64_t kind = random_below(&random, SPENT_COUNT + 1);
                if (kind == SPENT_COUNT)
                    look_woken(&trace, length_ns, SLEEP);
                else
                    looks(&trace, (unsigned)random_below(&random, 12), length_ns, (enum spent)kind,
                          (enum place)random_below(&random, PLACES));
            }
            if (random_below(&random, 4) == 0)
                account_miss(&trace.account, random_below(&random, 50 * NS_PER_MS),
                             random_below(&random, 50 * NS_PER_MS));
            trace.counts.kind = (unsigned)random_below(&random, COUNTS_LAGGING + 1);
            trace.counts.turns += random_below(&random, 1000);
            settle(&trace, random_below(&random, 30000), random_below(&random, 30000), left == 1);
            assert_true(paid_ns(&trace) <= trace.now_ns);
        }
        assert_int_equal(paid_ns(&trace), trace.now_ns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(looks_that_agree_with_the_kernel_keep_their_weights),
        cmocka_unit_test(late_ticks_that_find_sleep_do_not_hide_work),
        cmocka_unit_test(the_waking_of_a_processor_is_running_time_of_the_sleep),
        cmocka_unit_test(a_rare_visit_that_meets_a_sleeper_awake_gives_it_only_its_time),
        cmocka_unit_test(work_that_no_look_met_waits_for_a_stack),
        cmocka_unit_test(missed_work_and_its_naps_go_to_many_looks),
        cmocka_unit_test(missed_work_without_naps_takes_nothing_from_the_last_sleep),
        cmocka_unit_test(missed_work_is_paid_though_the_thread_ends_and_its_counts_are_gone),
        cmocka_unit_test(waits_before_and_after_missed_work_halve_the_time_between),
        cmocka_unit_test(work_that_never_gets_a_stack_is_given_to_no_line),
        cmocka_unit_test(time_that_a_host_steals_stays_with_the_line_that_ran),
        cmocka_unit_test(queueing_that_was_taken_for_running_is_told_apart),
        cmocka_unit_test(queueing_that_was_taken_for_running_goes_to_no_other_place),
        cmocka_unit_test(a_processor_with_a_queue_takes_no_time_to_wake),
        cmocka_unit_test(time_whose_records_were_lost_goes_to_the_last_looks),
        cmocka_unit_test(a_starved_thread_is_believed_before_the_kernel_counts_it),
        cmocka_unit_test(sleeps_that_could_not_be_read_go_to_no_running_line),
        cmocka_unit_test(counts_from_a_pause_are_not_credited),
        cmocka_unit_test(any_trace_is_paid_its_time_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
