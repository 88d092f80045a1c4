/* Comparing two profiles: which lines are the same, and which changes are real. */
#include "base/random.h"
#include "profile_fixture.h"

static const struct table *compare(struct fixture *before, struct fixture *after, enum view_id view)
{
    struct table *table;
    assert_null(query_diff(before->profile, after->profile, &(struct query){.view = view}, &table));
    VEC_PUSH(&after->tables, table);
    return table;
}

static void a_real_change_is_flagged(void **state)
{
    struct fixture *before = *state, *after = fixture_create("a");
    for (int round = 0; round < 100; round++) {
        SPEND(before, "main:1 parse:11", 6);
        SPEND(before, "main:2 draw:21", 2);
        SPEND(after, "main:1 parse:11", 1);
        SPEND(after, "main:2 draw:21", 2);
        SPEND(after, "main:3 cache:31", 1);
    }
    const struct table *table = compare(before, after, VIEW_FUNCTIONS);
    assert_string_equal(table->rows[0].place.function, "parse");
    assert_about(table->rows[0].change, -50);
    assert_about(table->rows[0].before_seconds, 0.6);
    assert_true(table->rows[0].significant && row_of(table, "cache", 0)->significant);
    assert_false(row_of(table, "main", 0)->significant);
    assert_about(row_of(compare(after, before, VIEW_LINES), "cache", 31)->before_percent, 25);

    table = compare(before, before, VIEW_LINES);
    for (size_t i = 0; i < table->row_count; i++)
        assert_false(table->rows[i].significant);
    fixture_destroy(after);
}

static void a_wait_that_fell_stands_out_though_its_share_did_not(void **state)
{
    struct fixture *before = *state, *after = fixture_create("a");
    SPEND(before, "main:1 take:11", 2000, 0, WAIT_MUTEX);
    SPEND(before, "main:2", 100);
    SPEND(after, "main:1 take:11", 900, 0, WAIT_MUTEX);
    SPEND(after, "main:2", 100);
    SPEND(after, "main:3", 1100, 0, WAIT_POLL, .purpose = PURPOSE_WORK);
    struct table *table;
    assert_null(query_diff(before->profile, after->profile,
                           &(struct query){.hide_parked = true, .fold_above = 1}, &table));
    VEC_PUSH(&after->tables, table);
    assert_int_equal(table->row_count, 2);
    assert_int_equal(table->rows[0].place.line, 11);
    assert_int_equal(table->rows[0].holds, 1);
    assert_about(table->rows[0].change_seconds, -1.1);
    assert_true(table->rows[1].change > 5);
    assert_about(table->rows[1].growth, 0);
    fixture_destroy(after);
}

static void without_lines_on_one_side_functions_match_by_name(void **state)
{
    struct fixture *before = *state, *after = fixture_create("b");
    SPEND(before, "main parse _read", 300);
    SPEND(before, "main draw", 100);
    SPEND(after, "main:1 parse:11 _read:21", 150);
    SPEND(after, "main:1 parse:12 _read:21", 150);
    SPEND(after, "main:2 draw:31", 100);
    const struct table *table = compare(before, after, VIEW_LINES);
    assert_int_equal(table->row_count, 4);
    for (size_t i = 0; i < table->row_count; i++)
        assert_about(table->rows[i].change, 0);
    fixture_destroy(after);
}

static void a_side_without_samples_is_refused(void **state)
{
    struct fixture *before = *state, *after = fixture_create("b");
    struct table *table;
    SPEND(before, "main:1", 300);
    struct error *error = query_diff(before->profile, after->profile, &(struct query){0}, &table);
    assert_non_null(error);
    assert_non_null(strstr(error->message, "second file has no samples"));
    error_destroy(error);
    fixture_destroy(after);
}

static void lines_match_after_an_edit(void **state)
{
    struct fixture *before = *state, *after = fixture_create("b");
    /* The function moves down, gains a call at its top, loses one, and gains a line further on. */
    static const struct {
        const char *before, *after;
        unsigned ms;
    } lines[] = {
        {NULL, "work:51 check:91", 40},
        {"work:11 burn:81", "work:52 burn:81", 300},
        {"work:12 burn:81", "work:53 burn:81", 100},
        {"work:13 log:71", NULL, 40},
        {"work:14", "work:54", 60},
        {"work:15 nap:61", "work:57 nap:61", 200},
        {"work:16", "work:58", 20},
    };
    for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
        if (lines[i].before)
            SPEND(before, lines[i].before, lines[i].ms);
        if (lines[i].after)
            SPEND(after, lines[i].after, lines[i].ms);
    }
    const struct table *table = compare(before, after, VIEW_LINES);
    for (const struct row *row = table->rows; row < table->rows + table->row_count; row++) {
        bool added = row->place.line == 51 || row->place.line == 91,
             removed = row->place.line == 13 || row->place.line == 71;
        assert_about(row->change, (added - removed) * 100 * 40.0 / 720);
    }
    fixture_destroy(after);
}

/* Each piece of work lasts many samples, so that they are far from independent. */
static struct fixture *unsteady_run(struct random *random)
{
    struct fixture *fixture = fixture_create("a");
    while (fixture->clocks_ns[0] < 3 * NS_PER_S) {
        unsigned task = (unsigned)(random_below(random, 8) * random_below(random, 4));
        AUTO_FREE char *stack = xasprintf("main:%u task%u:%u", task + 1, task, task * 10 + 101);
        SPEND(fixture, stack, 1 + (unsigned)random_below(random, 40));
    }
    return fixture;
}

static void two_runs_of_one_build_seldom_differ(void **state)
{
    (void)state;
    struct random random = {1};
    size_t rows = 0, flagged = 0;
    for (int pair = 0; pair < 40; pair++) {
        struct fixture *before = unsteady_run(&random), *after = unsteady_run(&random);
        const struct table *table = compare(before, after, VIEW_LINES);
        rows += table->row_count;
        for (size_t i = 0; i < table->row_count; i++)
            flagged += table->rows[i].significant;
        fixture_destroy(before);
        fixture_destroy(after);
    }
    assert_in_range(flagged, 0, rows / 40);
}

static void the_margin_covers_the_true_share(void **state)
{
    (void)state;
    enum {
        RUNS = 200
    };
    struct random random = {2};
    int covered = 0;
    for (int run = 0; run < RUNS; run++) {
        struct fixture *fixture = unsteady_run(&random);
        const struct row *row = row_of(ASK(fixture, VIEW_LINES), "task0", 0);
        covered += fabs(row->percent - 100 * (1 - 7.0 / 8 * 3 / 4)) <= row->margin;
        fixture_destroy(fixture);
    }
    assert_in_range(covered, RUNS * 90 / 100, RUNS * 99 / 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_real_change_is_flagged),
        FIXTURE_TEST(a_wait_that_fell_stands_out_though_its_share_did_not),
        FIXTURE_TEST(without_lines_on_one_side_functions_match_by_name),
        FIXTURE_TEST(a_side_without_samples_is_refused),
        FIXTURE_TEST(lines_match_after_an_edit),
        FIXTURE_TEST(two_runs_of_one_build_seldom_differ),
        FIXTURE_TEST(the_margin_covers_the_true_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
