/* Each view beyond lines and functions, on a profile whose right answer is plain. */
#include "base/random.h"
#include "profile_fixture.h"

static void stacks_are_grouped_by_the_callers_above(void **state)
{
    SPEND(*state, "main:1 mid:11 hot:21 a:31", 40);
    SPEND(*state, "main:1 mid:11 hot:21' b:41", 20);
    SPEND(*state, "main:2 mid:11 hot:21 a:31", 30);
    SPEND(*state, "main:3", 10);
    struct selector hot = row_of(ASK(*state, VIEW_LINES), "hot", 21)->selector;
    const struct table *groups = ASK(*state, VIEW_STACKS, .subject = hot);
    assert_int_equal(groups->row_count, 2);
    assert_about(groups->rows[0].percent, 60);
    assert_int_equal(groups->rows[0].holds, 2);
    assert_string_equal(groups->rows[0].frames[0].place.function, "a");
    assert_int_equal(groups->rows[0].place.line, 1);
    assert_int_equal(groups->rows[1].place.line, 2);

    const struct table *split =
        ASK(*state, VIEW_STACKS, .subject = hot, .toggled = &groups->rows[0].selector, .toggled_count = 1);
    assert_int_equal(split->row_count, 4);
    assert_int_equal(split->rows[2].depth, 1);
    assert_about(split->rows[2].percent, 20);

    const struct table *sample = ASK(*state, VIEW_SAMPLES, .subject = split->rows[2].selector, .skip = 3,
                                     .top = 1, .with_frames = true);
    assert_int_equal(sample->all_rows, 20);
    assert_about(sample->rows[0].time_seconds, 0.043);
    assert_int_equal(sample->rows[0].frame_count, 4);
}

static void a_sleep_is_one_sample_and_threads_are_in_time_order(void **state)
{
    SPEND(*state, "main:1", 2);
    SPEND(*state, "main:2", 500, 0, WAIT_MUTEX);
    SPEND(*state, "other:11", 2, 1);
    const struct table *samples = ASK(*state, VIEW_SAMPLES);
    assert_int_equal(samples->row_count, 5);
    assert_int_equal(samples->rows[1].tid, 101);
    assert_int_equal(samples->rows[4].samples, 500);
}

static void callers_are_exact_in_a_cycle(void **state)
{
    SPEND(*state, "main:1 even:11 odd:21 even:11 odd:21 even:12", 80);
    SPEND(*state, "main:2 odd:22", 20);
    const struct table *table = ASK(*state, VIEW_CALLERS, .subject = PATTERN("odd"));
    static const struct {
        const char *role, *function;
        double percent, self_percent;
    } wanted[] = {{"caller", "even", 80, 0},
                  {"caller", "main", 20, 20},
                  {"self", "odd", 100, 20},
                  {"callee", "even", 80, 80}};
    assert_int_equal(table->row_count, ARRAY_SIZE(wanted));
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
        assert_string_equal(table->rows[i].role, wanted[i].role);
        assert_string_equal(table->rows[i].place.function, wanted[i].function);
        assert_about(table->rows[i].percent, wanted[i].percent);
        assert_about(table->rows[i].self_percent, wanted[i].self_percent);
    }
    assert_string_equal(ASK(*state, VIEW_CALLERS, .subject = table->rows[1].selector)->subject.function,
                        "main");
    assert_about(row_of(ASK(*state, VIEW_CALLERS, .subject = PATTERN("app.c:21")), "even", 12)->percent, 80);
}

/* Such as "main 100/0, .a 60/10": a dot for each level, then percent and self percent. */
static void assert_tree(const struct table *table, const char *wanted)
{
    AUTO_FREE char *text = xstrdup("");
    for (const struct row *row = table->rows; row < table->rows + table->row_count; row++) {
        AUTO_FREE char *before = text;
        text = xasprintf("%s%s%.*s%s %.0f/%.0f", before, *before ? ", " : "", (int)row->depth, ".....",
                         row->place.function, row->percent, row->self_percent);
    }
    assert_string_equal(text, wanted);
}

static void trees_grow_both_ways(void **state)
{
    SPEND(*state, "main:1 z:11 z:12 _sort:1 leaf:31", 50);
    SPEND(*state, "main:2 z:13", 46);
    SPEND(*state, "main:3/b:21 leaf:31", 4);
    const struct table *down = ASK(*state, VIEW_TREE);
    assert_tree(down, "main 100/0, .z 96/46, .._sort 50/0, ...leaf 50/50, .b 4/0");
    struct selector toggled[] = {down->rows[1].selector, down->rows[4].selector};
    assert_tree(ASK(*state, VIEW_TREE, .toggled = toggled, .toggled_count = 2),
                "main 100/0, .z 96/46, .b 4/0, ..leaf 4/4");
    assert_tree(ASK(*state, VIEW_TREE, .hide_libraries = true), "main 100/0, .z 96/46, ..leaf 50/50, .b 4/0");
    assert_tree(ASK(*state, VIEW_TREE, .unfolded = true, .top = 3), "main 100/0, .z 96/46, .._sort 50/0");
    assert_tree(ASK(*state, VIEW_TREE, .bottom_up = true), "leaf 54/54, z 46/46");
    assert_tree(ASK(*state, VIEW_TREE, .bottom_up = true, .unfolded = true, .filter = "sort"),
                "leaf 54/54, ._sort 50/0");

    const struct table *flame = ASK(*state, VIEW_FLAME);
    assert_tree(flame, "main 100/0, .b 4/0, ..leaf 4/4, .z 96/46, .._sort 50/0, ...leaf 50/50");
    assert_about(flame->rows[5].start_percent, 4);
}

static void waits_show_what_the_owner_did(void **state)
{
    SPEND(*state, "main:1 _lock:1", 40, 0, WAIT_MUTEX, "ledger", .owner = 2);
    SPEND(*state, "main:2 _read:11", 10, 0, WAIT_FILE, "/data");
    SPEND(*state, "hog:11 _memcpy:21", 30, 1);
    SPEND(*state, "hog:12", 20, 1);
    const struct table *waits = ASK(*state, VIEW_WAITS);
    assert_int_equal(waits->row_count, 4);
    assert_string_equal(waits->rows[0].place.function, "main");
    assert_string_equal(waits->rows[0].object, "ledger");
    assert_about(waits->rows[0].percent, 40);
    assert_int_equal(waits->rows[1].place.line, 11);
    assert_about(waits->rows[1].wait_seconds, 0.030);
    assert_about(waits->rows[2].wait_seconds, 0.010);
    assert_string_equal(waits->rows[3].object, "/data");
}

static void waits_that_overlap_each_count_for_the_owners_lines(void **state)
{
    SPEND(*state, "hog:11", 20, 0);
    SPEND(*state, "hog:12", 20, 0);
    SPEND(*state, "rival:21", 100, 1);
    SPEND(*state, "main:1 _lock:1", 50, 2, WAIT_MUTEX, "ledger", .owner = 1);
    SPEND(*state, "main:2", 15, 3);
    SPEND(*state, "main:1 _lock:1", 10, 3, WAIT_MUTEX, "ledger", .owner = 1);
    SPEND(*state, "main:1 _lock:1", 7, 3, WAIT_MUTEX, "ledger", .owner = 2);
    const struct table *waits = ASK(*state, VIEW_WAITS);
    assert_int_equal(waits->row_count, 4);
    assert_about(waits->rows[0].wait_seconds, 0.067);
    assert_about(row_of(waits, "hog", 11)->wait_seconds, 0.025);
    assert_about(row_of(waits, "hog", 12)->wait_seconds, 0.025);
    assert_about(row_of(waits, "rival", 21)->wait_seconds, 0.007);

    waits = ASK(*state, VIEW_WAITS, .from_ns = 18 * NS_PER_MS, .to_ns = 30 * NS_PER_MS);
    assert_about(row_of(waits, "hog", 11)->wait_seconds, 0.004);
    assert_about(row_of(waits, "hog", 12)->wait_seconds, 0.015);
    assert_about(row_of(waits, "rival", 21)->wait_seconds, 0.005);
}

static void a_wait_that_one_tick_saw_is_not_spread_over_what_the_owner_did_later(void **state)
{
    SPEND(*state, "hog:11", 1);
    SPEND(*state, "hog:12", 1);
    SPEND(*state, "main:1 _lock:1", 1, 1, WAIT_MUTEX, "ledger", .owner = 1, .unseen = 1);
    const struct table *waits = ASK(*state, VIEW_WAITS);
    assert_int_equal(waits->row_count, 2);
    assert_about(row_of(waits, "hog", 11)->wait_seconds, 0.002);
}

static void an_owners_samples_may_come_out_of_order(void **state)
{
    struct fixture *fixture = *state;
    fixture->clocks_ns[0] = 100 * NS_PER_MS;
    SPEND(fixture, "hog:13", 50);
    fixture->clocks_ns[0] = 0;
    SPEND(fixture, "hog:11", 90);
    SPEND(fixture, "hog:12", 10);
    SPEND(fixture, "main:1 _lock:1", 120, 1, WAIT_MUTEX, "ledger", .owner = 1);
    const struct table *waits = ASK(fixture, VIEW_WAITS);
    assert_about(row_of(waits, "hog", 11)->wait_seconds, 0.090);
    assert_about(row_of(waits, "hog", 12)->wait_seconds, 0.010);
    assert_about(row_of(waits, "hog", 13)->wait_seconds, 0.020);
}

static void waits_for_many_objects_share_a_row(void **state)
{
    for (int i = 0; i < 20; i++) {
        AUTO_FREE char *path = xasprintf("/data/%d", i);
        SPEND(*state, "main:1 _read:11", i ? 3 : 23, 0, WAIT_FILE, path);
    }
    SPEND(*state, "main:2 _read:11", 20, 0, WAIT_FILE, "/log");
    assert_int_equal(ASK(*state, VIEW_WAITS)->row_count, 21);
    const struct table *waits = ASK(*state, VIEW_WAITS, .fold_above = 10);
    assert_int_equal(waits->row_count, 2);
    assert_string_equal(waits->rows[0].object, "20 objects");
    assert_about(waits->rows[0].percent, 80);
    const struct selector *bundle = &waits->rows[0].selector;
    assert_about(ASK(*state, VIEW_STACKS, .subject = *bundle)->rows[0].percent, 80);

    waits = ASK(*state, VIEW_WAITS, .fold_above = 10, .toggled = bundle, .toggled_count = 1);
    assert_int_equal(waits->row_count, 22);
    assert_string_equal(waits->rows[1].object, "/data/0");
    assert_about(ASK(*state, VIEW_STACKS, .subject = waits->rows[1].selector)->rows[0].percent, 23);
}

/* Values are offered often at first, and ever more rarely. */
static void snapshots_are_spread_over_the_whole_time(void **state)
{
    SPEND(*state, "main:1 early:11", 1000, .arguments = "n=1");
    for (int round = 0; round < 90; round++) {
        SPEND(*state, "main:1 late:21", 99);
        SPEND(*state, "main:1 late:21", 1, .arguments = "n=2");
    }
    unsigned early = 0;
    for (uint64_t seed = 0; seed < 50; seed++) {
        const struct table *table = ASK(*state, VIEW_SNAPSHOTS, .seed = seed);
        for (size_t i = 0; i < table->row_count; i++)
            early += table->rows[i].place.line == 11;
    }
    assert_in_range(early, 70, 190);
}

static void strips_show_the_states_over_time(void **state)
{
    SPEND(*state, "main:1", 15);
    SPEND(*state, "main:2", 15, 0, WAIT_MUTEX);
    SPEND(*state, "main:1", 10, .queued = true);
    static const struct strip_cell wanted[] = {
        {255, 0, 0, 0}, {128, 0, 128, 0}, {0, 0, 255, 0}, {0, 255, 0, 0}};
    assert_memory_equal(ASK(*state, VIEW_THREADS, .strip_width = 4)->rows[0].strip, wanted, sizeof wanted);
}

static void a_source_line_counts_once_across_functions(void **state)
{
    SPEND(*state, "main:1 each:11 lambda:1", 30);
    SPEND(*state, "main:2 _leaf:1", 10);
    const struct table *source = ASK(*state, VIEW_SOURCE, .subject = PATTERN("app.c"));
    assert_int_equal(source->row_count, 3);
    assert_about(source->rows[0].percent, 75);
    assert_about(source->rows[0].self_percent, 75);
    assert_int_equal(source->rows[2].place.line, 11);
}

static void instructions_have_their_calls(void **state)
{
    struct fixture *fixture = *state;
    static const uint8_t bytes[] = {0x55, 0xe8, 0xfa, 0x0f, 0, 0, 0xff, 0x15, 0x04, 0, 0, 0, 0x06, 0xc3};
    struct code code = {.function = "work", .address = 0x1000};
    VEC_APPEND(&code.bytes, bytes, sizeof bytes);
    VEC_PUSH(&code.spans, (struct code_span){0x1000, "a.c", 7});
    VEC_PUSH(&code.spans, (struct code_span){0x1006, "a.c", 8});
    VEC_PUSH(&code.targets, (struct code_target){0x1010, "puts"});
    VEC_PUSH(&code.targets, (struct code_target){0x2000, "callee"});
    profile_add_code(fixture->profile, APP, &code);
    code_deinit(&code);
    assert_null(profile_code_at(fixture->profile, APP, 0x1000 + sizeof bytes));

    for (uint32_t flags = 0; flags <= FRAME_RETURN; flags++) {
        frame_id frames[] = {
            fixture_frame(fixture, "callee:1"),
            profile_put_frame(fixture->profile, &(struct profile_frame){0x1006, APP, flags}, NULL)};
        profile_name_frame(fixture->profile, frames[1],
                           &(struct location){"work", "a.c", "a.c", 8 - flags, 6}, 1);
        profile_add_sample(
            fixture->profile,
            &(struct sample){.weight_ns = flags ? 3 : 1, .frames = frames + !flags, .depth = 1 + flags});
    }
    const struct table *table = ASK(fixture, VIEW_INSTRUCTIONS, .subject = PATTERN("work"));
    assert_int_equal(table->row_count, 5);
    assert_non_null(strstr(table->rows[1].text, "0x2000 <callee>"));
    assert_about(table->rows[1].percent, 75);
    assert_int_equal(table->rows[1].place.line, 7);
    assert_non_null(strstr(table->rows[2].text, "<puts>"));
    assert_about(table->rows[2].self_percent, 25);
    assert_string_equal(table->rows[3].text, "(bad) [06]");
    assert_about(ASK(fixture, VIEW_STACKS, .subject = table->rows[1].selector)->rows[0].percent, 75);
    assert_int_equal(ASK(fixture, VIEW_INSTRUCTIONS, .subject = PATTERN("work"), .top = 2)->rows[1].address,
                     0x1006);
}

static void snapshots_are_drawn_by_weight_and_have_values(void **state)
{
    enum {
        DRAWS = 200
    };
    struct random random = {1};
    for (int ms = 0; ms < 720; ms++) {
        bool is_a = ms % 72 < 60, has_values = !random_below(&random, 3);
        SPEND(*state, is_a ? "main:1 a:11" : "main:1 b:21", 1,
              .arguments = !has_values ? NULL
                           : is_a      ? "n=1"
                                       : "n=2");
    }
    SPEND(*state, "main:1 nap:31", 480, 0, WAIT_SLEEP, .arguments = "s=3");
    unsigned drawn[4] = {0};
    for (uint64_t seed = 0; seed < DRAWS; seed++) {
        const struct table *table = ASK(*state, VIEW_SNAPSHOTS, .seed = seed);
        assert_int_equal(table->row_count, 20);
        for (const struct row *row = table->rows; row < table->rows + table->row_count; row++) {
            uint32_t kind = row->place.line / 10;
            drawn[kind]++;
            assert_int_equal(row->frames[0].arguments[2] - '0', kind);
            assert_true(row->frames[1].common && !(kind == 2 && row->frames[0].common));
        }
    }
    assert_near(drawn[1] * 5.0 / DRAWS, 50, 3);
    assert_near(drawn[2] * 5.0 / DRAWS, 10, 2);
}

static void a_call_has_the_mean_time_while_it_was_counted(void **state)
{
    struct fixture *fixture = *state;
    SPEND(fixture, "main:1 step:11", 150);
    SPEND(fixture, "main:2", 50);
    profile_put_call_count(fixture->profile, &(struct call_count){"step", APP, 10, 100 * NS_PER_MS,
                                                                  100 * NS_PER_MS, true, NULL});
    profile_put_call_count(fixture->profile,
                           &(struct call_count){"unseen", APP, 7, 0, 200 * NS_PER_MS, false, "inlined"});
    const struct table *calls = ASK(fixture, VIEW_CALLS);
    assert_about(calls->rows[0].calls_per_second, 100);
    assert_about(calls->rows[0].seconds_per_call, 0.005);
    assert_about(calls->rows[0].percent, 75);
    assert_string_equal(calls->rows[1].note, "inlined");
    assert_int_equal(ASK(fixture, VIEW_STACKS, .subject = calls->rows[1].selector)->row_count, 0);
}

static void paths_add_up(void **state)
{
    struct fixture *fixture = *state;
    profile_add_path(fixture->profile, "f", "a.c", (uint32_t[]){1, 2}, 2, 10);
    profile_add_path(fixture->profile, "f", "a.c", (uint32_t[]){1, 3, 4}, 3, 20);
    profile_add_path(fixture->profile, "g", "a.c", (uint32_t[]){9}, 1, 5);
    profile_add_path(fixture->profile, "f", "a.c", (uint32_t[]){1, 3, 4}, 3, 10);
    const struct table *paths = ASK(fixture, VIEW_PATHS, .subject = PATTERN("f"));
    assert_int_equal(paths->row_count, 2);
    assert_about(paths->rows[0].percent, 75);
    assert_int_equal(paths->rows[0].lines[2], 4);
}

static void executables_add_up_their_threads(void **state)
{
    struct fixture *fixture = *state;
    profile_put_thread(fixture->profile,
                       &(struct profile_thread){.pid = 100, .tid = 102, .executable = "/bin/cc"});
    for (thread_id thread = 0; thread < 3; thread++)
        SPEND(fixture, "main:1", 10 + 10 * (thread == 0), thread);
    const struct table *table = ASK(fixture, VIEW_EXECUTABLES);
    assert_string_equal(table->rows[1].name, "cc");
    assert_about(table->rows[0].percent, 75);
    assert_about(ASK(fixture, VIEW_STACKS, .subject = table->rows[1].selector)->rows[0].percent, 25);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(stacks_are_grouped_by_the_callers_above),
        FIXTURE_TEST(a_sleep_is_one_sample_and_threads_are_in_time_order),
        FIXTURE_TEST(callers_are_exact_in_a_cycle),
        FIXTURE_TEST(trees_grow_both_ways),
        FIXTURE_TEST(waits_show_what_the_owner_did),
        FIXTURE_TEST(waits_that_overlap_each_count_for_the_owners_lines),
        FIXTURE_TEST(a_wait_that_one_tick_saw_is_not_spread_over_what_the_owner_did_later),
        FIXTURE_TEST(an_owners_samples_may_come_out_of_order),
        FIXTURE_TEST(waits_for_many_objects_share_a_row),
        FIXTURE_TEST(snapshots_are_spread_over_the_whole_time),
        FIXTURE_TEST(strips_show_the_states_over_time),
        FIXTURE_TEST(a_source_line_counts_once_across_functions),
        FIXTURE_TEST(instructions_have_their_calls),
        FIXTURE_TEST(snapshots_are_drawn_by_weight_and_have_values),
        FIXTURE_TEST(a_call_has_the_mean_time_while_it_was_counted),
        FIXTURE_TEST(paths_add_up),
        FIXTURE_TEST(executables_add_up_their_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
