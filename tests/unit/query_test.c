/* What the numbers mean: scope, metrics, narrowings, margins, folds and own code. */
#include "profile_fixture.h"
#include "query/views.h"

static void a_line_counts_once_on_a_stack(void **state)
{
    SPEND(*state, "main:1 walk:11 walk:11' walk:11/tiny:21", 30);
    SPEND(*state, "main:2", 10);
    const struct table *lines = ASK(*state, VIEW_LINES);
    assert_about(row_of(lines, "walk", 11)->percent, 75);
    assert_about(row_of(lines, "walk", 11)->self_percent, 0);
    assert_about(row_of(lines, "tiny", 21)->self_percent, 75);
    assert_int_equal(row_of(lines, "walk", 11)->samples, 30);
    assert_about(row_of(ASK(*state, VIEW_FUNCTIONS), "main", 0)->percent, 100);
}

static void frames_gain_their_lines_late(void **state)
{
    struct fixture *fixture = *state;
    SPEND(fixture, "main work", 10);
    SPEND(fixture, "main work:0'", 30);
    assert_about(row_of(ASK(fixture, VIEW_LINES), "work", 0)->percent, 100);
    assert_int_equal(ASK(fixture, VIEW_STACKS)->row_count, 1);

    frame_id frame = fixture_frame(fixture, "work");
    uint32_t revision = profile_frame_revision(fixture->profile, frame);
    struct location chain[] = {{"tiny", "a.c", "a.c", 5, 4}, {"work", "a.c", "a.c", 12, 10}};
    profile_name_frame(fixture->profile, frame, chain, 2);
    profile_name_frame(fixture->profile, frame, chain, 2);
    assert_int_equal(profile_frame_revision(fixture->profile, frame), revision + 1);
    assert_about(row_of(ASK(fixture, VIEW_LINES), "tiny", 5)->percent, 25);
    assert_int_equal(ASK(fixture, VIEW_STACKS)->row_count, 2);
}

static void idle_threads_are_out_of_scope(void **state)
{
    SPEND(*state, "main:1", 1000);
    SPEND(*state, "pool:11", 995, 1, WAIT_CONDITION);
    SPEND(*state, "pool:12", 5, 1);
    SPEND(*state, "stuck:21", 1000, 2, WAIT_MUTEX);
    SPEND(*state, "rare:31", 980, 3, WAIT_SLEEP);
    SPEND(*state, "rare:32", 20, 3);
    const struct table *active = ASK(*state, VIEW_LINES);
    assert_int_equal(active->summary.threads, 3);
    assert_int_equal(active->summary.idle_threads, 1);
    assert_int_equal(active->summary.samples, 3000);
    assert_null(find_row(active, "pool", 0));
    assert_about(row_of(ASK(*state, VIEW_LINES, .threads = "all"), "main", 1)->percent, 25);
    assert_about(row_of(ASK(*state, VIEW_LINES, .threads = "100,*-1"), "main", 1)->percent, 50);

    const struct table *threads = ASK(*state, VIEW_THREADS, .sort = "tid");
    assert_int_equal(threads->row_count, 4);
    assert_true(threads->rows[1].idle && !threads->rows[1].in_scope);
    assert_about(threads->rows[1].wait_seconds, 0.995);
    assert_int_equal(ASK(*state, VIEW_STACKS, .subject = threads->rows[1].selector)->row_count, 2);
}

static void a_moment_of_upkeep_makes_no_housekeeper(void **state)
{
    SPEND(*state, "main:1", 1000);
    SPEND(*state, "compiler:11", 900, 1, WAIT_CONDITION, .purpose = PURPOSE_UPKEEP);
    SPEND(*state, "compiler:12", 100, 1);
    SPEND(*state, "stuck:21", 1, 2, WAIT_CONDITION, .purpose = PURPOSE_UPKEEP);
    SPEND(*state, "stuck:22", 999, 2, WAIT_MUTEX);
    assert_null(find_row(ASK(*state, VIEW_LINES), "compiler", 12));
    assert_non_null(find_row(ASK(*state, VIEW_LINES), "stuck", 22));
}

static void when_all_are_idle_all_are_in_scope(void **state)
{
    SPEND(*state, "main:1", 100, 0, WAIT_JOIN);
    SPEND(*state, "pool:11", 100, 1, WAIT_PIPE);
    const struct summary *summary = &ASK(*state, VIEW_LINES)->summary;
    assert_int_equal(summary->threads, 2);
    assert_int_equal(summary->idle_threads, 0);
}

static void a_brief_sleeper_is_part_of_the_work(void **state)
{
    struct fixture *fixture = *state;
    SPEND(fixture, "shell:1", 1000, 0, WAIT_CHILD);
    SPEND(fixture, "compute:11", 700, 1);
    fixture->clocks_ns[2] = 700 * NS_PER_MS;
    SPEND(fixture, "nap:21", 300, 2, WAIT_SLEEP);
    assert_about(row_of(ASK(fixture, VIEW_LINES), "nap", 21)->percent, 30);
}

static void a_metric_changes_the_whole(void **state)
{
    SPEND(*state, "main:1", 40);
    SPEND(*state, "main:1", 10, .queued = true);
    SPEND(*state, "main:2", 15, 0, WAIT_MUTEX);
    SPEND(*state, "main:2", 5, 0, WAIT_MUTEX);
    SPEND(*state, "main:3", 30, 0, WAIT_POLL, .purpose = PURPOSE_WORK);
    const struct table *wall = ASK(*state, VIEW_LINES);
    assert_about(row_of(wall, "main", 1)->cpu_percent, 40);
    assert_about(row_of(wall, "main", 1)->queue_seconds, 0.010);
    assert_int_equal(row_of(wall, "main", 2)->sync_wait_count, 2);
    assert_about(wall->summary.parked_percent, 30);
    assert_about(wall->total.sync_wait_seconds, 0.020);
    assert_int_equal(ASK(*state, VIEW_LINES, METRIC_CPU)->row_count, 1);
    assert_about(row_of(ASK(*state, VIEW_LINES, METRIC_WAIT), "main", 3)->percent, 50);
    assert_about(row_of(ASK(*state, VIEW_LINES, METRIC_SYNC), "main", 2)->percent, 100);
    assert_about(row_of(ASK(*state, VIEW_LINES, .hide_parked = true), "main", 1)->percent, 100 * 5.0 / 7);
}

static void ranges_and_epochs_leave_out_the_rest(void **state)
{
    struct fixture *fixture = *state;
    SPEND(fixture, "main:1", 100);
    SPEND(fixture, "main:2", 100, 0, WAIT_SLEEP);
    uint32_t epoch = profile_begin_epoch(fixture->profile);
    SPEND(fixture, "main:2", 30, 0, WAIT_SLEEP);
    SPEND(fixture, "main:3", 70);
    const struct table *middle =
        ASK(fixture, VIEW_LINES, .from_ns = 90 * NS_PER_MS, .to_ns = 130 * NS_PER_MS);
    assert_about(row_of(middle, "main", 2)->percent, 75);
    assert_int_equal(middle->summary.samples, 40);
    assert_about(middle->summary.seconds, 0.040);
    assert_about(row_of(ASK(fixture, VIEW_LINES, .last_ns = 140 * NS_PER_MS), "main", 3)->percent, 50);
    const struct table *afresh = ASK(fixture, VIEW_LINES, .first_epoch = epoch);
    assert_about(row_of(afresh, "main", 2)->percent, 30);
    assert_about(afresh->summary.seconds, 0.1);
}

static void narrowings_keep_or_drop(void **state)
{
    for (int round = 0; round < 16; round++) {
        SPEND(*state, "main:1 parse:11", 60);
        SPEND(*state, "main:2 draw(int):21", 30);
        SPEND(*state, "main:3", 10);
    }
    struct narrowing without = {PATTERN("app.c:11"), .without = true},
                     focus = {PATTERN("draw"), .without = false};
    const struct table *rest = ASK(*state, VIEW_LINES, .narrowings = &without, .narrowing_count = 1);
    assert_about(row_of(rest, "main", 2)->percent, 75);
    assert_about(rest->summary.speedup, 2.5);
    assert_near(rest->summary.speedup_low, 2.36, 0.01);
    assert_near(rest->summary.speedup_high, 2.66, 0.01);
    const struct table *drawing = ASK(*state, VIEW_LINES, .narrowings = &focus, .narrowing_count = 1);
    assert_about(drawing->summary.kept_percent, 30);
    assert_about(row_of(drawing, "main", 2)->percent, 100);

    without.selector = PATTERN("pp.c:11");
    assert_int_equal(
        ASK(*state, VIEW_LINES, .narrowings = &without, .narrowing_count = 1)->summary.note_count, 1);
}

static void the_margin_knows_of_phases(void **state)
{
    struct fixture *steady = *state, *phased = fixture_create("a");
    for (int round = 0; round < 800; round++) {
        SPEND(steady, "main:1", 1);
        SPEND(steady, "main:2", 1);
    }
    SPEND(phased, "main:1", 800);
    SPEND(phased, "main:2", 800, 0, WAIT_SLEEP);
    assert_near(ASK(steady, VIEW_LINES)->rows[0].margin, 2.45, 0.01);
    assert_near(ASK(phased, VIEW_LINES)->rows[0].margin, 27.5, 1);

    profile_set_facts(phased->profile,
                      &(struct run_facts){.watched_ns = 1600 * NS_PER_MS, .runs = 4, .launched = true});
    const struct table *whole = ASK(phased, VIEW_LINES);
    assert_near(whole->rows[0].margin, 2.45, 0.01);
    assert_int_equal(whole->summary.more_runs, 3);
    fixture_destroy(phased);
}

static void lines_on_the_same_samples_fold(void **state)
{
    SPEND(*state, "_start:1 main:1 run:11 _call:11 a:21 _leaf:21", 60);
    SPEND(*state, "_start:1 main:1 run:11 _call:11 b:31", 30);
    SPEND(*state, "? run:11 _call:11 b:31", 10);
    assert_int_equal(ASK(*state, VIEW_LINES, .fold_above = 7)->row_count, 7);

    const struct table *folded = ASK(*state, VIEW_LINES, .fold_above = 6);
    assert_int_equal(folded->row_count, 3);
    assert_string_equal(folded->rows[0].place.function, "run");
    assert_int_equal(folded->rows[0].holds, 3);
    assert_string_equal(folded->rows[0].folded[2].place.function, "_start");
    assert_about(row_of(folded, "a", 21)->self_percent, 60);

    const struct table *open =
        ASK(*state, VIEW_LINES, .fold_above = 6, .toggled = &folded->rows[0].selector, .toggled_count = 1);
    assert_int_equal(open->row_count, 6);
    assert_true(open->rows[0].open);
    assert_int_equal(row_of(open, "main", 1)->depth, 1);
    assert_about(row_of(open, "main", 1)->percent, 90);
}

static void a_fold_prefers_a_name_to_an_offset(void **state)
{
    SPEND(*state, "loop app+0x40 _poll", 10);
    profile_put_module(((struct fixture *)*state)->profile,
                       &(struct profile_module){"/opt/app", "a", .is_executable = true});
    assert_string_equal(ASK(*state, VIEW_LINES, .fold_above = 1)->rows[0].place.function, "loop");
}

static bool is_own(struct fixture *fixture, struct profile_module module, const char *file,
                   const char *pattern)
{
    static uint64_t address;
    AUTO_FREE char *name = xasprintf("f%d", (int)++address);
    module_id id = profile_put_module(fixture->profile, &module);
    frame_id frame = profile_put_frame(fixture->profile, &(struct profile_frame){address, id, 0}, NULL);
    profile_name_frame(fixture->profile, frame, &(struct location){name, file, file, *file != '\0', 0}, 1);
    profile_add_sample(fixture->profile, &(struct sample){.weight_ns = 1, .frames = &frame, .depth = 1});
    return row_of(ASK(fixture, VIEW_LINES, .own = pattern), name, 0)->place.own;
}

static void own_code_is_what_a_user_expects(void **state)
{
    struct profile_module python = {"/usr/bin/python3.11", .is_executable = true, .has_lines = true},
                          stripped = {"/usr/bin/redis-server", .is_executable = true},
                          libc = {"/usr/lib/x86_64-linux-gnu/libc.so.6", .has_lines = true},
                          plugin = {"/home/ann/app/libcore.so", .has_lines = true};
    assert_true(is_own(*state, python, "../Python/ceval.c", NULL));
    assert_false(is_own(*state, python, "/usr/include/c++/12/bits/stl_vector.h", NULL));
    assert_false(is_own(*state, python, "", NULL));
    assert_true(is_own(*state, stripped, "", NULL));
    assert_false(is_own(*state, libc, "./malloc/malloc.c", NULL));
    assert_true(is_own(*state, plugin, "/home/ann/app/core.c", NULL));
    assert_true(is_own(*state, libc, "./malloc/malloc.c", "libc.*"));
    assert_false(is_own(*state, plugin, "/home/ann/app/core.c", "malloc/*"));
}

static void places_have_just_enough_folder(void **state)
{
    static const char *const files[][2] = {
        {"/p/net/util.c", "net/util.c"},   {"/p/a/db/util.c", "a/db/util.c"},
        {"/p/b/db/util.c", "b/db/util.c"}, {"util.c", "util.c"},
        {"/p/main.c", "main.c"},
    };
    struct profile_module module = {.path = "/opt/app"};
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        is_own(*state, module, files[i][0], NULL);
    const struct table *table = ASK(*state, VIEW_LINES);
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        assert_string_equal(table->rows[i].place.short_file, files[i][1]);
}

static void rows_are_sorted_filtered_and_cut(void **state)
{
    SPEND(*state, "main:1 zebra:11 _leaf:1", 50);
    SPEND(*state, "main:2 Apple:21", 30);
    assert_string_equal(ASK(*state, VIEW_LINES, .sort = "self_percent")->rows[0].place.function, "_leaf");
    assert_string_equal(ASK(*state, VIEW_LINES, .sort = "function", .reverse = true)->rows[0].place.function,
                        "zebra");
    assert_int_equal(ASK(*state, VIEW_LINES, .filter = "APP.C:2")->row_count, 2);
    assert_int_equal(ASK(*state, VIEW_LINES, .hide_libraries = true)->row_count, 4);
    const struct table *top = ASK(*state, VIEW_LINES, .top = 2);
    assert_int_equal(top->row_count, 2);
    assert_int_equal(top->all_rows, 5);
    assert_string_equal(top->rows[1].place.function, "zebra");
}

static void a_module_says_what_it_lacks_where_that_matters(void **state)
{
    struct fixture *fixture = *state;
    profile_put_module(fixture->profile,
                       &(struct profile_module){"/usr/lib/libc.so.6", "c", .note = "no lines"});
    SPEND(fixture, "main:1", 99);
    SPEND(fixture, "main:1 _leaf", 1);
    assert_int_equal(ASK(fixture, VIEW_LINES)->summary.note_count, 0);
    SPEND(fixture, "main:1 _leaf", 10);
    assert_string_equal(ASK(fixture, VIEW_LINES)->summary.notes[0], "libc.so.6: no lines");
}

static void assert_refused(struct fixture *fixture, struct query query, const char *text, bool wrong_call)
{
    struct table *table;
    struct error *error = query_run(fixture->profile, &query, &table);
    assert_non_null(error);
    assert_non_null(strstr(error->message, text));
    assert_int_equal(error->wrong_call, wrong_call);
    error_destroy(error);
}

static void what_does_not_exist_is_named(void **state)
{
    SPEND(*state, "main:1", 1);
    assert_refused(*state, (struct query){.sort = "tid"}, "no column tid", true);
    assert_refused(*state, (struct query){.threads = "nobody"}, "nobody", false);
    assert_refused(*state, (struct query){VIEW_CALLERS, .subject = PATTERN("absent")}, "absent", false);
    assert_refused(*state, (struct query){.view = VIEW_CALLERS}, "--function", true);
}

static void every_view_of_an_empty_profile_is_empty(void **state)
{
    for (enum view_id view = 0; view < VIEW_DIFF; view++)
        if (view_get(view)->subject < SUBJECT_SITE)
            assert_int_equal(ASK(*state, view, .strip_width = 10, .fold_above = 1)->row_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_line_counts_once_on_a_stack),
        FIXTURE_TEST(frames_gain_their_lines_late),
        FIXTURE_TEST(idle_threads_are_out_of_scope),
        FIXTURE_TEST(a_moment_of_upkeep_makes_no_housekeeper),
        FIXTURE_TEST(when_all_are_idle_all_are_in_scope),
        FIXTURE_TEST(a_brief_sleeper_is_part_of_the_work),
        FIXTURE_TEST(a_metric_changes_the_whole),
        FIXTURE_TEST(ranges_and_epochs_leave_out_the_rest),
        FIXTURE_TEST(narrowings_keep_or_drop),
        FIXTURE_TEST(the_margin_knows_of_phases),
        FIXTURE_TEST(lines_on_the_same_samples_fold),
        FIXTURE_TEST(a_fold_prefers_a_name_to_an_offset),
        FIXTURE_TEST(own_code_is_what_a_user_expects),
        FIXTURE_TEST(places_have_just_enough_folder),
        FIXTURE_TEST(rows_are_sorted_filtered_and_cut),
        FIXTURE_TEST(a_module_says_what_it_lacks_where_that_matters),
        FIXTURE_TEST(what_does_not_exist_is_named),
        FIXTURE_TEST(every_view_of_an_empty_profile_is_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
