/* Findings and stalls, on profiles whose every sample is known. */
#include "formats/findings/words.h"
#include "profile_fixture.h"

#define PARK(fixture, ms, thread) \
    SPEND(fixture, "main:1 _poll", ms, thread, WAIT_POLL, .purpose = PURPOSE_WORK)

static size_t count_findings(const struct table *table)
{
    size_t count = 0;
    for (size_t i = 0; i < table->row_count; i++)
        count += !table->rows[i].depth;
    return count;
}

static const struct finding *finding_at(const struct table *table, size_t number)
{
    for (size_t i = 0; i < table->row_count; i++)
        if (!table->rows[i].depth && !number--)
            return table->rows[i].finding;
    fail_msg("too few findings");
    abort();
}

static uint32_t line_of(const struct finding *finding, uint32_t step)
{
    assert_in_range(step, 0, finding->step_count - 1);
    return finding->steps[step].frames[finding->steps[step].headline].place.line;
}

static void assert_words(const struct finding *finding, const char *first, const char *second)
{
    AUTO(finding_words_deinit)
    struct finding_words words = finding_words(finding, READER_OF_REPORT, WORDS_FULL);
    assert_string_equal(words.first, first);
    assert_string_equal(words.second, second);
}

static thread_id add_process(struct fixture *fixture, int32_t pid, bool is_followed)
{
    profile_put_process(
        fixture->profile,
        &(struct profile_process){.pid = pid, .command = "server", .is_followed = is_followed, .threads = 1});
    return profile_put_thread(fixture->profile,
                              &(struct profile_thread){.pid = pid, .tid = pid, .name = "server"});
}

static void a_holder_is_blamed_for_what_it_did_during_the_waits(void **state)
{
    for (int round = 0; round < 20; round++) {
        SPEND(*state, "main:1 compute:11", 70, 0);
        SPEND(*state, "main:2 refresh:21 _nap", 30, 0, WAIT_SLEEP);
        for (thread_id thread = 1; thread <= 4; thread++) {
            PARK(*state, 70, thread);
            SPEND(*state, "main:3 serve:31 _lock", 30, thread, WAIT_MUTEX, "cache_lock", .owner = 1);
        }
    }
    const struct table *table = ASK(*state, VIEW_FINDINGS);
    assert_words(
        finding_at(table, 0),
        "4 threads spend 100% of their working time waiting for the mutex cache_lock, at app.c:31 in serve.",
        "Meanwhile its holder is sleeping, at app.c:21 in refresh.");
    assert_about(finding_at(table, 0)->percent, 100 * 150.0 / 220);
    assert_int_equal(finding_at(table, 1)->kind, FINDING_CPU);
    assert_int_equal(count_findings(table), 2);
}

/* The kernel's counts add such a sample afterwards, at a time that a long sleep has already. */
static void a_brief_sample_within_a_long_one_does_not_stand_for_the_rest(void **state)
{
    struct fixture *fixture = *state;
    SPEND(fixture, "main:2 refresh:21 _nap", 1000, 0, WAIT_SLEEP);
    SPEND(fixture, "main:3 serve:31 _lock", 1000, 1, WAIT_MUTEX, "cache_lock", .owner = 1);
    for (uint64_t ms = 300; ms <= 600; ms += 300) {
        fixture->clocks_ns[0] = ms * NS_PER_MS;
        SPEND(fixture, "main:2 refresh:21 _nap", 1, 0, .queued = true);
    }
    const struct finding *first = finding_at(ASK(fixture, VIEW_FINDINGS), 0);
    assert_int_equal(first->steps[1].state, STATE_ASLEEP);
    assert_true(first->steps[1].percent > 99);
}

static void a_light_load_gets_the_answer_of_a_heavy_one(void **state)
{
    (void)state;
    for (unsigned parked_ms = 1; parked_ms <= 400; parked_ms *= 20) {
        struct fixture *fixture = fixture_create("a");
        for (int round = 0; round < 10; round++) {
            PARK(fixture, parked_ms, 0);
            SPEND(fixture, "main:2 parse:11", 2);
            SPEND(fixture, "main:3 copy:21", 8);
            SPEND(fixture, "ticker:41 _nap", parked_ms + 9, 1, WAIT_SLEEP);
            SPEND(fixture, "ticker:42", parked_ms > 1, 1);
        }
        const struct finding *first = finding_at(ASK(fixture, VIEW_FINDINGS), 0);
        assert_int_equal(first->kind, FINDING_CPU);
        assert_int_equal(line_of(first, 0), 21);
        assert_about(first->steps[0].percent, 80);
        fixture_destroy(fixture);
    }
}

static void a_join_does_not_hide_the_thread_that_works(void **state)
{
    SPEND(*state, "main:1 _join", 100, 0, WAIT_JOIN, .owner = 2);
    SPEND(*state, "work:11", 100, 1);
    const struct table *table = ASK(*state, VIEW_FINDINGS);
    assert_words(finding_at(table, 0),
                 "Thread 101 (worker-1) spends 100% of its time running work, at app.c:11.", "");
    assert_int_equal(count_findings(table), 1);
}

static void a_long_chain_ends_with_its_cause(void **state)
{
    struct fixture *fixture = *state;
    thread_id ids[6];
    for (int32_t i = 0; i < 6; i++)
        ids[i] = add_process(fixture, 200 + i, i > 0);
    for (int32_t i = 0; i < 6; i++) {
        frame_id frame = fixture_frame(fixture, i < 5 ? "ask:11" : "crunch:21");
        struct profile_wait wait = {"read", "", WAIT_SOCKET, NO_THREAD, PURPOSE_REPLY, .peer = 201 + i};
        profile_add_sample(fixture->profile,
                           &(struct sample){0, NS_PER_S, 1000, 1, ids[i],
                                            i < 5 ? profile_put_wait(fixture->profile, &wait) : NO_WAIT,
                                            i < 5 ? STATE_ASLEEP : STATE_RUNNING, .frames = &frame,
                                            .depth = 1});
    }
    const struct table *table = ASK(fixture, VIEW_FINDINGS);
    const struct finding *first = finding_at(table, 0);
    assert_int_equal(first->step_count, MOST_STEPS);
    assert_int_equal(first->steps[MOST_STEPS - 1].process.pid, 205);
    assert_int_equal(line_of(first, MOST_STEPS - 1), 21);
    assert_int_equal(count_findings(table), 1);
}

static void a_wait_that_leads_back_to_its_waiter_is_no_finding(void **state)
{
    struct fixture *fixture = *state;
    const struct profile_wait waits[] = {{"wait4", "", WAIT_CHILD, NO_THREAD, .peer = 201},
                                         {"read", "", WAIT_PIPE, NO_THREAD, .peer = 200}};
    for (int32_t i = 0; i < 3; i++) {
        frame_id frame = fixture_frame(fixture, (const char *[]){"reap:11", "take_slot:21", "compile:31"}[i]);
        profile_add_sample(fixture->profile,
                           &(struct sample){0, NS_PER_S, 1000, 1, add_process(fixture, 200 + i, false),
                                            i < 2 ? profile_put_wait(fixture->profile, &waits[i]) : NO_WAIT,
                                            i < 2 ? STATE_ASLEEP : STATE_RUNNING, .frames = &frame,
                                            .depth = 1});
    }
    const struct table *table = ASK(fixture, VIEW_FINDINGS);
    assert_int_equal(count_findings(table), 1);
    assert_int_equal(line_of(finding_at(table, 0), 0), 31);
}

static void idle_needs_evidence(void **state)
{
    SPEND(*state, "main:1 _poll", 500, 0, WAIT_POLL, .purpose = PURPOSE_PRESUMED_WORK);
    assert_true(finding_at(ASK(*state, VIEW_FINDINGS), 0)->steps[0].is_unclear);
    SPEND(*state, "serve:11 _poll", 500, 1, WAIT_POLL, .purpose = PURPOSE_WORK);
    assert_words(finding_at(ASK(*state, VIEW_FINDINGS), 0),
                 "Thread 101 (worker-1) spends 100% of its time waiting for work, at app.c:11 in serve.",
                 "tprof cannot tell whether 1 more thread is idle too, or blocked.");
    SPEND(*state, "work:21 _wait", 500, 2, WAIT_FUTEX);
    assert_int_equal(line_of(finding_at(ASK(*state, VIEW_FINDINGS), 0), 0), 21);
}

static void without_lines_the_name_that_says_most_is_taken(void **state)
{
    SPEND(*state,
          "main heap_update XactLockTableWait LockAcquireExtended ProcSleep WaitLatch WaitEventSetWait "
          "_epoll_wait",
          100, 0, WAIT_POLL);
    const struct finding_step *step = finding_at(ASK(*state, VIEW_FINDINGS), 0)->steps;
    assert_string_equal(step->frames[step->headline].place.function, "XactLockTableWait");
}

static void a_stall_has_the_lines_that_usual_turns_lack(void **state)
{
    struct fixture *fixture = *state;
    profile_add_clock_mark(fixture->profile, (struct clock_mark){0, 86400 * NS_PER_S});
    profile_add_clock_mark(fixture->profile, (struct clock_mark){100 * NS_PER_MS, 90000 * NS_PER_S});
    for (int turn = 0; turn < 100; turn++) {
        PARK(fixture, 3, 0);
        SPEND(fixture, "main:2 handle:11 hash:31", 2);
        SPEND(fixture, "main:2 handle:12 rehash:21 hash:31", turn == 50 ? 150 : 0);
        SPEND(fixture, "main:2 handle:11 hash:31", turn == 70 ? 15 : 0);
    }
    SPEND(fixture, "main:2 handle:11 hash:31", 300); /* it is not over */
    setenv("TZ", "UTC0", 1);
    tzset();
    const struct table *table = ASK(fixture, VIEW_STALLS);
    assert_int_equal(table->row_count, 1);
    assert_about(table->rows->seconds, 0.152);
    assert_about(table->rows->usual_seconds, 0.002);
    assert_string_equal(table->rows->date, "1970-01-02T01:00:00.153+00:00");
    assert_int_equal(table->rows->frame_count, 2);
    assert_int_equal(table->rows->place.line, 21);
    assert_int_equal(ASK(fixture, VIEW_STALLS, .from_ns = 500 * NS_PER_MS)->row_count, 0);
}

static void many_turns_without_a_rest_are_no_stall(void **state)
{
    for (int turn = 0; turn < 100; turn++) {
        PARK(*state, 3, 0);
        SPEND(*state, "main:2 handle:11", 1);
    }
    for (int turn = 0; turn < 10; turn++) {
        SPEND(*state, "main:1 _poll", 1);
        SPEND(*state, "main:2 handle:11", 40);
    }
    SPEND(*state, "main:1 _poll", 1);
    PARK(*state, 3, 0);
    assert_int_equal(ASK(*state, VIEW_STALLS)->row_count, 0);
}

static void turns_that_are_all_long_are_no_stalls(void **state)
{
    for (int turn = 0; turn < 20; turn++) {
        PARK(*state, 3, 0);
        SPEND(*state, "main:2 handle:11", 60 + 10 * (unsigned)turn);
    }
    assert_int_equal(ASK(*state, VIEW_STALLS)->row_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_holder_is_blamed_for_what_it_did_during_the_waits),
        FIXTURE_TEST(a_brief_sample_within_a_long_one_does_not_stand_for_the_rest),
        FIXTURE_TEST(a_light_load_gets_the_answer_of_a_heavy_one),
        FIXTURE_TEST(a_join_does_not_hide_the_thread_that_works),
        FIXTURE_TEST(a_long_chain_ends_with_its_cause),
        FIXTURE_TEST(a_wait_that_leads_back_to_its_waiter_is_no_finding),
        FIXTURE_TEST(idle_needs_evidence),
        FIXTURE_TEST(without_lines_the_name_that_says_most_is_taken),
        FIXTURE_TEST(a_stall_has_the_lines_that_usual_turns_lack),
        FIXTURE_TEST(many_turns_without_a_rest_are_no_stall),
        FIXTURE_TEST(turns_that_are_all_long_are_no_stalls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
