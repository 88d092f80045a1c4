#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/random.h"
#include "sampler/engines/turns.h"

#define PERIOD_NS NS_PER_MS

enum {
    TURNS = 100000
};

struct tally {
    unsigned samples, put_off, told;
};

/* Turns of 20 to 100 microseconds. A sample that falls due in the last `deaf_ns` of one is put off. */
static struct tally run(struct turns *turns, uint64_t deaf_ns)
{
    struct random random = {1};
    struct tally tally = {0};
    uint64_t left_ns = PERIOD_NS;
    for (uint64_t now_ns = 0; now_ns < TURNS * NS_PER_MS; now_ns += NS_PER_MS) {
        uint64_t length_ns = 20 * NS_PER_US + random_below(&random, 80 * NS_PER_US), since_ns = now_ns;
        turns_begin(turns, now_ns);
        if (left_ns < length_ns - deaf_ns) {
            since_ns += left_ns;
            turns_run(turns, now_ns, since_ns);
            tally.told += turns_sample(turns, since_ns, PERIOD_NS);
            tally.samples++;
            left_ns += PERIOD_NS;
        }
        turns_run(turns, since_ns, now_ns + length_ns);
        tally.put_off += left_ns < length_ns;
        left_ns = left_ns < length_ns ? 5 * NS_PER_US : left_ns - length_ns;
    }
    return tally;
}

static void next_to_none_is_overdue_where_none_is_put_off(void **state)
{
    (void)state;
    struct tally tally = run(&(struct turns){0}, 0);
    assert_in_range(tally.samples, 5900, 6100);
    assert_in_range(tally.told, 0, tally.samples / 100);
}

static void as_many_are_overdue_as_were_put_off(void **state)
{
    (void)state;
    struct tally tally = run(&(struct turns){0}, 7 * NS_PER_US);
    assert_in_range(tally.put_off, 600, 800);
    assert_in_range(tally.told, tally.put_off * 85 / 100, tally.put_off * 115 / 100);
}

static void a_long_lack_of_samples_hides_none(void **state)
{
    (void)state;
    struct tally tally = run(&(struct turns){.unsampled_ns = NS_PER_S}, 7 * NS_PER_US);
    assert_in_range(tally.told, tally.put_off * 80 / 100, tally.put_off * 115 / 100);
}

/* Each brief turn is deaf, and its sample comes in the long one that follows. */
static void a_brief_turn_does_not_account_for_the_next_ones_samples(void **state)
{
    (void)state;
    struct turns turns = {0};
    unsigned told = 0;
    for (uint64_t round = 0; round < TURNS; round++) {
        uint64_t brief_ns = round * NS_PER_MS, long_ns = brief_ns + 500 * NS_PER_US;
        turns_begin(&turns, brief_ns);
        turns_run(&turns, brief_ns, brief_ns + 10 * NS_PER_US);
        turns_begin(&turns, long_ns);
        /* The starts have earned 25 samples in 1,000 rounds, and the brief turns 10. */
        if (round * 35 % 1000 < 35)
            told += turns_sample(&turns, long_ns, PERIOD_NS);
        turns_run(&turns, long_ns, long_ns + 100 * NS_PER_US);
    }
    assert_in_range(told, TURNS / 100 - 2, TURNS / 100 + 2);
}

static void the_first_sample_and_those_late_in_a_turn_are_believed(void **state)
{
    (void)state;
    struct turns turns = {0};
    turns_begin(&turns, NS_PER_S);
    assert_false(turns_sample(&turns, NS_PER_S + NS_PER_US, PERIOD_NS));
    assert_true(turns_sample(&turns, NS_PER_S + 2 * NS_PER_US, PERIOD_NS));
    assert_false(turns_sample(&turns, NS_PER_S + 30 * NS_PER_US, PERIOD_NS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(next_to_none_is_overdue_where_none_is_put_off),
        cmocka_unit_test(as_many_are_overdue_as_were_put_off),
        cmocka_unit_test(a_long_lack_of_samples_hides_none),
        cmocka_unit_test(a_brief_turn_does_not_account_for_the_next_ones_samples),
        cmocka_unit_test(the_first_sample_and_those_late_in_a_turn_are_believed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
