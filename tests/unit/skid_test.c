/* Stops that pile up at system calls, on scripted threads. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/random.h"
#include "sampler/engines/skid.h"

/* Of 20,000 ticks, the percent at calls among the samples that count. The last arguments are percents of the
 * time. */
static unsigned percent_at_calls(unsigned period_ms, unsigned running, unsigned in_kernel,
                                 unsigned stopping_at_calls)
{
    struct skid skid = {0};
    struct random random = {1};
    struct thread_times times = {0};
    unsigned at_calls = 0, elsewhere = 0;
    for (unsigned tick = 1; tick <= 20000 * period_ms; tick++) {
        times.now_ns = tick * NS_PER_MS;
        uint64_t timer = random_below(&random, 100), stop = random_below(&random, 100);
        if (tick % 10 == 0 && timer < running)
            *(timer < in_kernel ? &times.system_ns : &times.user_ns) += 10 * NS_PER_MS;
        if (tick % period_ms)
            continue;
        if (stop < stopping_at_calls && skid_wants_times(&skid, times.now_ns, period_ms * NS_PER_MS))
            skid_tell(&skid, times);
        at_calls += stop < stopping_at_calls && skid_admits(&skid, period_ms * NS_PER_MS);
        elsewhere += stop >= stopping_at_calls && stop < running;
    }
    return (100 * at_calls + (at_calls + elsewhere) / 2) / (at_calls + elsewhere);
}

static void calls_get_little_more_than_the_time_in_the_kernel(void **state)
{
    (void)state;
    assert_in_range(percent_at_calls(1, 100, 2, 50), 2, 5);
    assert_in_range(percent_at_calls(1, 100, 20, 60), 20, 28);
}

static void true_time_in_calls_is_kept(void **state)
{
    (void)state;
    assert_in_range(percent_at_calls(1, 100, 5, 5), 5, 5);
    assert_in_range(percent_at_calls(1, 100, 50, 50), 49, 51);
    assert_in_range(percent_at_calls(1, 100, 95, 95), 94, 96);
}

static void the_timer_says_nothing_of_a_thread_that_sleeps_much(void **state)
{
    (void)state;
    assert_in_range(percent_at_calls(1, 40, 0, 20), 48, 52);
}

static void a_low_rate_loses_no_time_in_calls(void **state)
{
    (void)state;
    assert_in_range(percent_at_calls(50, 40, 20, 20), 48, 52);
    assert_in_range(percent_at_calls(50, 100, 10, 10), 10, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_get_little_more_than_the_time_in_the_kernel),
        cmocka_unit_test(true_time_in_calls_is_kept),
        cmocka_unit_test(the_timer_says_nothing_of_a_thread_that_sleeps_much),
        cmocka_unit_test(a_low_rate_loses_no_time_in_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
