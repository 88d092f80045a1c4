/* Random profiles against a naive count, also after thinning and saving. */
#include "profile/store.h"
#include "profile_fixture.h"
#include "query/readout.h"
#include "query/views.h"

enum {
    FUNCTIONS = 7,
    LINES = FUNCTIONS * 10, /* line / 10 is its function, which is named f0 and so on */
    DEEPEST = 9,
    SEEDS = 25,
};

struct naive_sample {
    uint32_t lines[2 * DEEPEST], depth; /* the outermost first */
    unsigned ms;
    bool running;
};

typedef VEC(struct naive_sample) naive_list;

static void add_random_sample(struct fixture *fixture, struct random *random, naive_list *samples)
{
    static const enum wait_kind kinds[] = {WAIT_NONE, WAIT_NONE, WAIT_MUTEX, WAIT_POLL};
    struct naive_sample sample = {.ms = 1 + (unsigned)random_below(random, 3)};
    char stack[DEEPEST * 20] = "?", *end = stack + 1;
    for (uint64_t frames = 1 + random_below(random, DEEPEST); frames; frames--)
        for (uint64_t i = 0, length = 1 + !random_below(random, 4); i < length; i++) {
            uint32_t line = (uint32_t)(random_below(random, FUNCTIONS) * 10 + 1 + random_below(random, 2));
            sample.lines[sample.depth++] = line;
            end += sprintf(end, "%cf%u:%u%s", i ? '/' : ' ', line / 10, line,
                           random_below(random, 2) ? "'" : "");
        }
    enum wait_kind kind = kinds[random_below(random, ARRAY_SIZE(kinds))];
    sample.running = kind == WAIT_NONE;
    SPEND(fixture, random_below(random, 10) ? stack + 2 : stack, sample.ms,
          (thread_id)random_below(random, 3), kind);
    VEC_PUSH(samples, sample);
}

static struct fixture *random_profile(uint64_t seed, size_t count, const struct limits *limits,
                                      naive_list *samples)
{
    struct fixture *fixture = fixture_create("a");
    struct random random = {seed};
    if (limits)
        fixture->profile->limits = *limits;
    while (samples->count < count)
        add_random_sample(fixture, &random, samples);
    return fixture;
}

/* Of the samples that have `callee`, called by `caller` unless that is NO_ID. `unit` is 1 or 10 lines. */
static struct row count_naively(const naive_list *samples, enum metric metric, uint32_t unit, uint32_t caller,
                                uint32_t callee)
{
    double whole = 0, all = 0, self = 0;
    VEC_EACH (sample, samples) {
        if (metric == METRIC_CPU && !sample->running)
            continue;
        bool on = false, here = false;
        for (uint32_t i = 0; i < sample->depth; i++)
            on |= here = sample->lines[i] / unit == callee &&
                         (caller == NO_ID || (i && sample->lines[i - 1] / unit == caller));
        whole += sample->ms;
        all += on ? sample->ms : 0;
        self += here ? sample->ms : 0;
    }
    return (struct row){
        .percent = 100 * all / whole, .self_percent = 100 * self / whole, .samples = (uint64_t)all};
}

static void assert_same_row(const struct row *got, struct row wanted)
{
    assert_about(got->percent, wanted.percent);
    assert_about(got->self_percent, wanted.self_percent);
    assert_int_equal(got->samples, wanted.samples);
}

static void assert_sites(struct fixture *fixture, const naive_list *samples)
{
    for (enum view_id view = VIEW_LINES; view <= VIEW_FUNCTIONS; view++)
        for (enum metric metric = METRIC_WALL; metric <= METRIC_CPU; metric++) {
            const struct table *table = ASK(fixture, view, metric);
            uint32_t unit = view == VIEW_LINES ? 1 : 10;
            double selves = 0;
            for (const struct row *row = table->rows; row < table->rows + table->row_count; row++) {
                assert_same_row(row, count_naively(samples, metric, unit, NO_ID, row->place.line / unit));
                assert_true(row == table->rows || row->percent <= row[-1].percent);
                selves += row->self_percent;
            }
            assert_about(selves, 100);
            assert_false(table->summary.estimated);
        }
}

static void assert_callers(struct fixture *fixture, const naive_list *samples)
{
    const struct table *table = ASK(fixture, VIEW_CALLERS, .subject = PATTERN("f3"));
    for (const struct row *row = table->rows; row < table->rows + table->row_count; row++) {
        uint32_t other = row->place.line / 10;
        if (strcmp(row->role, "callee") == 0)
            assert_same_row(row, count_naively(samples, METRIC_WALL, 10, 3, other));
        else
            assert_same_row(
                row, count_naively(samples, METRIC_WALL, 10, strcmp(row->role, "self") ? other : NO_ID, 3));
    }
}

static void totals_agree_with_a_naive_count(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        naive_list samples = {0};
        struct fixture *fixture = random_profile(seed, 200, NULL, &samples);
        assert_sites(fixture, &samples);
        assert_callers(fixture, &samples);
        fixture_destroy(fixture);
        VEC_FREE(&samples);
    }
}

static const char own[] = "f[0-3]";

/* Each row's selector has just the samples that the row counted. */
static void assert_selectors(struct fixture *fixture, const struct table *table)
{
    assert_true(table->row_count > 0);
    for (const struct row *row = table->rows; row < table->rows + table->row_count; row++) {
        struct narrowing focus = {.selector = row->selector};
        assert_about(ASK(fixture, VIEW_THREADS, .narrowings = &focus, .narrowing_count = 1, .own = own)
                         ->summary.kept_percent,
                     row->percent);
        const struct table *stacks = ASK(fixture, VIEW_STACKS, .subject = row->selector, .own = own);
        double percent = 0;
        for (size_t i = 0; i < stacks->row_count; i++)
            percent += stacks->rows[i].percent;
        assert_about(percent, row->percent);
    }
}

static void any_row_leads_to_its_samples(void **state)
{
    (void)state;
    static const enum view_id views[] = {VIEW_LINES,  VIEW_FUNCTIONS,  VIEW_STACKS,  VIEW_TREE,
                                         VIEW_FLAME,  VIEW_WAITS,      VIEW_THREADS, VIEW_CALLERS,
                                         VIEW_SOURCE, VIEW_EXECUTABLES};
    for (uint64_t seed = 0; seed < 4; seed++) {
        naive_list samples = {0};
        struct fixture *fixture = random_profile(seed, 60, NULL, &samples);
        for (size_t i = 0; i < ARRAY_SIZE(views); i++)
            assert_selectors(fixture, ASK(fixture, views[i], .own = own,
                                          .subject = view_get(views[i])->subject >= SUBJECT_SITE
                                                         ? PATTERN("f2")
                                                         : (struct selector){0}));
        assert_selectors(fixture, ASK(fixture, VIEW_STACKS, .subject = PATTERN("f2")));
        assert_selectors(fixture, ASK(fixture, VIEW_TREE, .bottom_up = true, .unfolded = true));
        assert_selectors(fixture, ASK(fixture, VIEW_TREE, .hide_libraries = true, .own = own));
        fixture_destroy(fixture);
        VEC_FREE(&samples);
    }
}

static void add_sample_to(void *profile, const struct sample *sample)
{
    profile_add_sample(profile, sample);
}

static void add_correction_to(void *profile, const struct correction *correction)
{
    profile_add_correction(profile, correction);
}

static struct fixture *save_and_load(struct profile *from)
{
    struct fixture *copy = fixture_create("a");
    for (frame_id id = 0; id < profile_counts(from).frames; id++) {
        struct location chain[MAX_INLINE_DEPTH];
        size_t length = profile_frame_chain(from, id, chain);
        profile_name_frame(copy->profile, profile_put_frame(copy->profile, profile_frame(from, id), NULL),
                           chain, length);
    }
    for (wait_id id = 0; id < profile_counts(from).waits; id++)
        profile_put_wait(copy->profile, profile_wait(from, id));
    profile_each_saved_sample(from, add_sample_to, copy->profile);
    profile_each_correction(from, add_correction_to, copy->profile);
    return copy;
}

static void totals_stay_exact_within_the_limits(void **state)
{
    (void)state;
    static const struct limits limits = {.nodes = 8192, .tallies = 2048, .entries = 512};
    for (uint64_t seed = 0; seed < 3; seed++) {
        naive_list samples = {0};
        struct fixture *fixture = random_profile(seed, 8000, &limits, &samples);
        assert_true(fixture->profile->nodes.count <= limits.nodes &&
                    fixture->profile->log.count <= limits.entries);
        assert_sites(fixture, &samples);

        const struct table *callers = ASK(fixture, VIEW_CALLERS, .subject = PATTERN("f3"));
        assert_true(callers->summary.estimated);
        assert_near(callers->rows[0].percent,
                    count_naively(&samples, METRIC_WALL, 10, callers->rows[0].place.line / 10, 3).percent, 8);
        const struct table *half = ASK(fixture, VIEW_LINES, .to_ns = 2 * NS_PER_S);
        assert_true(half->summary.estimated);
        assert_near(half->total.seconds, 6, 0.5);

        struct fixture *copy = save_and_load(fixture->profile);
        assert_sites(copy, &samples);
        fixture_destroy(copy);
        fixture_destroy(fixture);
        VEC_FREE(&samples);
    }
}

static void add_distinct_stacks(struct fixture *fixture, const char *leaf, unsigned first, unsigned count)
{
    for (unsigned i = first; i < first + count; i++) {
        AUTO_FREE char *stack = xasprintf("main:1 run:11 f%u:%u %s", i, 100 + i, leaf);
        SPEND(fixture, stack, 1);
    }
}

static void scripts_stay_exact_while_other_frames_are_shown(void **state)
{
    struct fixture *fixture = *state;
    fixture->profile->limits = (struct limits){.nodes = 4096, .tallies = 512, .entries = 4096};
    for (unsigned i = 0; i < 3000; i++) {
        AUTO_FREE char *stack =
            xasprintf("%%loop:1 $main:11 $f:%u %%op:%u%s", 21 + i % 3, 100 + i, i % 2 ? " zip:31" : "");
        SPEND(fixture, stack, 1);
        if (i % 100 == 0)
            assert_null(find_row(ASK(fixture, VIEW_LINES, .frames = FRAMES_NATIVE), "$main", 0));
    }
    struct fixture *copy = save_and_load(fixture->profile);
    for (struct fixture *each = fixture; each; each = each == copy ? NULL : copy) {
        const struct table *mixed = ASK(each, VIEW_LINES),
                           *script = ASK(each, VIEW_LINES, .frames = FRAMES_SCRIPT);
        assert_true(!mixed->summary.estimated && script->summary.estimated);
        assert_int_equal(mixed->row_count, 5);
        assert_about(row_of(mixed, "$f", 22)->seconds, 1);
        assert_about(row_of(mixed, "$f", 22)->self_seconds, 0.5);
        assert_int_equal(script->row_count, 4);
        assert_near(row_of(script, "$f", 22)->self_seconds, 1, 0.4);
        assert_about(row_of(ASK(each, VIEW_LINES, .frames = FRAMES_NATIVE), "%loop", 1)->percent, 100);
    }
    fixture_destroy(copy);
}

static void merging_spares_frames_that_await_their_lines(void **state)
{
    struct fixture *fixture = *state;
    fixture->profile->limits = (struct limits){.nodes = 4096, .tallies = 512, .entries = 4096};
    add_distinct_stacks(fixture, "late", 0, 20);
    add_distinct_stacks(fixture, "leaf:21", 20, 980);
    profile_name_frame(fixture->profile, fixture_frame(fixture, "late"),
                       &(struct location){"late", "a.c", "a.c", 5, 4}, 1);
    const struct table *table = ASK(fixture, VIEW_LINES, .fold_above = 1);
    assert_about(row_of(table, "late", 5)->percent, 2);
    assert_false(table->summary.estimated);
    assert_int_equal(row_of(table, "run", 11)->holds, 1);

    profile_name_frame(fixture->profile, fixture_frame(fixture, "leaf:21"),
                       &(struct location){"leaf", "a.c", "a.c", 9, 8}, 1);
    assert_true(ASK(fixture, VIEW_LINES)->summary.estimated);
}

static void deep_stacks_that_all_differ_stay_within_the_limits(void **state)
{
    struct fixture *fixture = *state;
    fixture->profile->limits.nodes = 4096;
    for (unsigned i = 0; i < 2000; i++) {
        AUTO_FREE char *stack = xasprintf("main:1 f:%u a:2 b:3 c:4 d:5 e:6 g:7 h:8 i:9 j:10", 100 + i);
        SPEND(fixture, stack, 1);
        assert_in_range(fixture->profile->nodes.count, 0, 4096);
    }
    assert_about(row_of(ASK(fixture, VIEW_LINES, .unfolded = true), "j", 10)->seconds, 2);
}

static void thinning_is_fair(void **state)
{
    struct fixture *fixture = *state;
    fixture->profile->limits.entries = 4096;
    for (int round = 0; round < 20000; round++) {
        SPEND(fixture, "main:1", 3);
        SPEND(fixture, "main:2", 1);
    }
    assert_true(fixture->profile->log.count <= 4096);
    assert_near(row_of(ASK(fixture, VIEW_LINES, .from_ns = 1), "main", 2)->percent, 25, 3);
    assert_about(row_of(ASK(fixture, VIEW_LINES), "main", 2)->percent, 25);
}

static void deep_stacks_need_no_deep_recursion(void **state)
{
    enum {
        DEPTH = 200000
    };
    struct fixture *fixture = *state;
    AUTO_FREE frame_id *frames = xcalloc(DEPTH, sizeof *frames);
    for (size_t i = 0; i < DEPTH; i++)
        frames[i] = fixture_frame(fixture, i % 2 ? "even:1" : "odd:11");
    profile_add_sample(fixture->profile, &(struct sample){.weight_ns = 1, .frames = frames, .depth = DEPTH});
    assert_about(ASK(fixture, VIEW_LINES)->rows[1].percent, 100);
    assert_int_equal(ASK(fixture, VIEW_STACKS)->rows[0].frame_count, DEPTH);
    assert_int_equal(ASK(fixture, VIEW_TREE, .unfolded = true, .top = 50)->row_count, 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(totals_agree_with_a_naive_count),
        FIXTURE_TEST(any_row_leads_to_its_samples),
        FIXTURE_TEST(totals_stay_exact_within_the_limits),
        FIXTURE_TEST(scripts_stay_exact_while_other_frames_are_shown),
        FIXTURE_TEST(merging_spares_frames_that_await_their_lines),
        FIXTURE_TEST(deep_stacks_that_all_differ_stay_within_the_limits),
        FIXTURE_TEST(thinning_is_fair),
        FIXTURE_TEST(deep_stacks_need_no_deep_recursion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
