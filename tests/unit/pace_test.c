#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "sampler/pace.h"
#include "sampler/quota.h"

static uint64_t tick(struct pace *pace, uint64_t now_ns)
{
    uint64_t missed_ns = pace_tick(pace, now_ns);
    pace_plan(pace, false);
    return missed_ns;
}

static void weights_add_up_to_the_duration_however_late_the_ticks(void **state)
{
    (void)state;
    const uint64_t duration_ns = 1234567891;
    struct pace pace = pace_make(0, duration_ns, 1);
    struct random random = {2};
    uint64_t late_ns = 0;
    while (pace.done.ns < duration_ns) {
        assert_in_range(pace.due_ns, pace.done.ns, pace.done.ns + pace.slot_ns - 1);
        late_ns += tick(&pace, pace.due_ns + (random_below(&random, 20) ? 0 : 10 * NS_PER_MS));
    }
    assert_int_equal(pace.done.ns, duration_ns);
    assert_true(late_ns > 0);
    assert_in_range(pace.done.ticks * NS_PER_MS + late_ns, duration_ns, duration_ns + NS_PER_MS);
}

static void ticks_do_not_lock_onto_a_rhythm_of_their_own_period(void **state)
{
    (void)state;
    struct pace pace = pace_make(1000, 0, 3);
    unsigned early = 0;
    for (int left = 10000; left > 0; left--) {
        early += pace.due_ns % NS_PER_MS < 300 * NS_PER_US;
        tick(&pace, pace.due_ns);
    }
    assert_in_range(early, 2800, 3200);
}

static uint64_t period_after(struct pace *pace, int reviews, uint64_t lost_us, uint64_t own_us)
{
    const struct pace_costs costs = {.ticks = 100,
                                     .lost_ns = 100 * lost_us * NS_PER_US,
                                     .own_ns = 100 * own_us * NS_PER_US,
                                     .processors = 2,
                                     .runnable_ticks = 200};
    while (reviews--)
        pace_adapt(pace, &costs);
    return pace->period_ns;
}

static void the_rate_backs_off_under_five_percent_and_comes_back(void **state)
{
    (void)state;
    struct pace pace = pace_make(0, 0, 4);
    assert_int_equal(period_after(&pace, 3, 20, 20), NS_PER_MS);
    assert_int_equal(period_after(&pace, 1, 900, 20), NS_PER_MS);
    assert_in_range(period_after(&pace, 3, 200, 20), 4 * NS_PER_MS, 5 * NS_PER_MS);
    assert_in_range(period_after(&pace, 4, 20, 1000), 15 * NS_PER_MS, 20 * NS_PER_MS);
    assert_int_equal(period_after(&pace, 2, 20, 20), NS_PER_MS);
}

static void a_crowd_is_sampled_as_seldom_as_once_a_second(void **state)
{
    (void)state;
    struct pace pace = pace_make(0, 0, 8);
    assert_int_equal(period_after(&pace, 9, 20, 18000), 300 * NS_PER_MS);
    assert_int_equal(period_after(&pace, 4, 20, 200000), NS_PER_S);
}

static void our_processor_time_is_lost_only_by_a_target_that_wanted_it(void **state)
{
    (void)state;
    struct pace_costs costs = {
        .ticks = 10, .lost_ns = 4, .own_ns = 60, .processors = 2, .runnable_ticks = 900};
    assert_int_equal(pace_loss_ns(&costs), 30);
    costs.runnable_ticks = 10;
    assert_int_equal(pace_loss_ns(&costs), 4);
    costs.processors = 1;
    assert_int_equal(pace_loss_ns(&costs), 60);
    costs.runnable_ticks = 0;
    assert_int_equal(pace_loss_ns(&costs), 4);
}

static void a_rate_that_was_asked_for_is_kept(void **state)
{
    (void)state;
    struct pace pace = pace_make(4000, 0, 5);
    pace_rejuvenate(&pace);
    assert_int_equal(pace.slot_ns, 250 * NS_PER_US);
    assert_int_equal(period_after(&pace, 3, 200, 200), 250 * NS_PER_US);
}

static void a_young_target_is_sampled_faster_for_a_while(void **state)
{
    (void)state;
    struct pace pace = pace_make(0, 0, 6);
    pace_rejuvenate(&pace);
    while (pace.done.ns < 25 * NS_PER_MS)
        tick(&pace, pace.due_ns);
    assert_int_equal(pace.done.ticks, 100);
    while (pace.done.ns < NS_PER_S)
        tick(&pace, pace.due_ns);
    assert_int_equal(pace.slot_ns, NS_PER_MS);
}

static void a_calm_target_is_looked_at_less_often_for_as_many_ticks(void **state)
{
    (void)state;
    const uint64_t half = 100 + 60 * CALM_STRIDE;
    struct pace pace = pace_make(0, (2 * half + 2) * NS_PER_MS, 7);
    unsigned looks = 0;
    for (; pace.done.ns < pace.end_ns; looks++) {
        pace_tick(&pace, pace.due_ns);
        pace_plan(&pace, pace.done.ns != half * NS_PER_MS);
    }
    assert_int_equal(pace.done.ticks, 2 * half + 2);
    assert_int_equal(looks, 2 * (100 + 60) + 2);
}

static void a_crowd_that_is_awake_is_met_at_a_low_rate(void **state)
{
    (void)state;
    struct pace_costs costs = {.ticks = 1, .processors = 2, .runnable_ticks = 1};
    struct pace pace = pace_make(0, 0, 1);
    pace_expect(&pace, 1, &costs);
    assert_int_equal(pace.slot_ns, NS_PER_MS);
    costs.runnable_ticks = 200;
    pace_expect(&pace, 200, &costs);
    assert_true(pace.slot_ns > 50 * NS_PER_MS);
}

/* Returns the cost of a second of ticks, each `growth_us` dearer than the last, with no review between. */
static uint64_t cost_of_a_second(struct pace *pace, uint64_t growth_us)
{
    uint64_t total_ns = 0;
    pace_expect(pace, 1, &(struct pace_costs){.ticks = 1, .processors = 2, .runnable_ticks = 2});
    while (pace->done.ns < NS_PER_S) {
        uint64_t cost_ns = (20 + growth_us * pace->done.ticks) * NS_PER_US;
        pace_tick(pace, pace->due_ns);
        pace_charge(pace, cost_ns);
        pace_plan(pace, false);
        total_ns += cost_ns;
    }
    return total_ns;
}

static void ticks_that_grow_dearer_keep_to_the_budget_without_a_review(void **state)
{
    (void)state;
    struct pace steady = pace_make(0, 0, 1), growing = steady, fixed = pace_make(1000, 0, 1);
    assert_int_equal(cost_of_a_second(&steady, 0), 20 * NS_PER_MS);
    assert_in_range(cost_of_a_second(&growing, 100), 55 * NS_PER_MS, 75 * NS_PER_MS);
    cost_of_a_second(&fixed, 100);
    assert_int_equal(fixed.done.ticks, 1000);
}

static void a_young_target_keeps_its_rate_whatever_its_ticks_cost(void **state)
{
    (void)state;
    struct pace pace = pace_make(0, 0, 1);
    pace_rejuvenate(&pace);
    cost_of_a_second(&pace, 100);
    assert_true(pace.done.ticks > 900);
}

static void one_dear_tick_leaves_the_rate_alone(void **state)
{
    (void)state;
    struct pace pace = pace_make(0, 0, 1);
    cost_of_a_second(&pace, 0);
    pace_charge(&pace, 40 * NS_PER_MS);
    pace_charge(&pace, 20 * NS_PER_US);
    assert_int_equal(pace.period_ns, NS_PER_MS);
}

static void visits_come_off_the_budget_where_the_processors_are_full(void **state)
{
    (void)state;
    struct pace pace = pace_make(0, 0, 1);
    struct pace_costs costs = {
        .ticks = 100, .fixed_own_ns = NS_PER_MS, .processors = 2, .runnable_ticks = 200};
    pace_adapt(&pace, &costs);
    assert_int_equal(pace.tick_budget, 50);
    costs.runnable_ticks = 100;
    pace_adapt(&pace, &costs);
    assert_int_equal(pace.tick_budget, 150);
}

static void stops_come_half_as_often_beside_a_crowd_that_stirs(void **state)
{
    (void)state;
    for (int stirs = 0; stirs <= 1; stirs++) {
        struct pace pace = pace_make(0, 0, 1);
        for (int review = 0; review < 3; review++)
            pace_adapt(&pace,
                       &(struct pace_costs){
                           .ticks = 1, .lost_ns = 45 * NS_PER_US, .processors = 2, .crowd_stirs = stirs});
        assert_int_equal(pace.period_ns, (stirs ? 2 : 1) * NS_PER_MS);
    }
}

static void the_rate_keeps_within_a_quota(void **state)
{
    (void)state;
    struct pace pace = pace_make(0, 0, 1);
    for (int review = 0; review < 10; review++)
        pace_adapt(&pace, &(struct pace_costs){
                              .ticks = 1, .own_ns = 50 * NS_PER_US, .processors = 8, .quota_share = 20});
    assert_int_equal(pace.period_ns, 10 * NS_PER_MS);
}

static void no_stop_is_made_near_the_end_of_a_quota(void **state)
{
    (void)state;
    struct quota quota = {.ns = 10 * NS_PER_MS, .period_ns = 100 * NS_PER_MS};
    uint64_t used_ns = 0, period_began_ns = 0;
    for (uint64_t now_ns = NS_PER_S; now_ns < 2 * NS_PER_S; now_ns += NS_PER_MS) {
        period_began_ns = now_ns % quota.period_ns ? period_began_ns : used_ns;
        used_ns += quota_has_room(&quota, used_ns, now_ns) ? 500 * NS_PER_US : 0;
        assert_true(used_ns - period_began_ns < quota.ns * 9 / 10);
    }
    assert_true(used_ns > 40 * NS_PER_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crowd_that_is_awake_is_met_at_a_low_rate),
        cmocka_unit_test(ticks_that_grow_dearer_keep_to_the_budget_without_a_review),
        cmocka_unit_test(a_young_target_keeps_its_rate_whatever_its_ticks_cost),
        cmocka_unit_test(one_dear_tick_leaves_the_rate_alone),
        cmocka_unit_test(visits_come_off_the_budget_where_the_processors_are_full),
        cmocka_unit_test(stops_come_half_as_often_beside_a_crowd_that_stirs),
        cmocka_unit_test(the_rate_keeps_within_a_quota),
        cmocka_unit_test(no_stop_is_made_near_the_end_of_a_quota),
        cmocka_unit_test(weights_add_up_to_the_duration_however_late_the_ticks),
        cmocka_unit_test(ticks_do_not_lock_onto_a_rhythm_of_their_own_period),
        cmocka_unit_test(the_rate_backs_off_under_five_percent_and_comes_back),
        cmocka_unit_test(a_crowd_is_sampled_as_seldom_as_once_a_second),
        cmocka_unit_test(our_processor_time_is_lost_only_by_a_target_that_wanted_it),
        cmocka_unit_test(a_rate_that_was_asked_for_is_kept),
        cmocka_unit_test(a_young_target_is_sampled_faster_for_a_while),
        cmocka_unit_test(a_calm_target_is_looked_at_less_often_for_as_many_ticks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
