/* Profiles made by hand, for the tests of queries and reports. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>
#include <xxhash.h>

#include "base/clock.h"
#include "profile/contents.h"
#include "query/query.h"

#define assert_near(got, wanted, tolerance) \
    do { \
        double got_ = (got), wanted_ = (wanted); \
        if (!(fabs(got_ - wanted_) <= (tolerance))) \
            fail_msg("%s is %f, not %f", #got, got_, wanted_); \
    } while (0)
#define assert_about(got, wanted) assert_near(got, wanted, 1e-6)

enum {
    FIXTURE_THREADS = 32,
    FIXTURE_DEPTH = 64,
    APP = 0, /* modules */
    LIBC = 1,
};

struct fixture {
    struct profile *profile;
    uint64_t clocks_ns[FIXTURE_THREADS];
    VEC(struct table *) tables;
};

static inline struct fixture *fixture_create(const char *build_id)
{
    struct fixture *fixture = xcalloc(1, sizeof *fixture);
    fixture->profile = profile_create();
    profile_put_module(fixture->profile, &(struct profile_module){"/opt/app", build_id, .is_executable = true,
                                                                  .has_lines = true});
    profile_put_module(fixture->profile,
                       &(struct profile_module){"/usr/lib/libc.so.6", "c", .has_lines = true});
    for (int i = 0; i < FIXTURE_THREADS; i++) {
        AUTO_FREE char *name = xasprintf("worker-%d", i);
        profile_put_thread(
            fixture->profile,
            &(struct profile_thread){.pid = 100, .tid = 100 + i, .name = name, .executable = "/opt/app"});
    }
    return fixture;
}

static inline void fixture_destroy(struct fixture *fixture)
{
    VEC_EACH (table, &fixture->tables)
        table_destroy(*table);
    VEC_FREE(&fixture->tables);
    profile_destroy(fixture->profile);
    free(fixture);
}

static inline int fixture_set_up(void **state)
{
    *state = fixture_create("a");
    return 0;
}

static inline int fixture_tear_down(void **state)
{
    fixture_destroy(*state);
    return 0;
}

#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

/* `work:12` is a line of work in app.c, which begins at line 10. `work:12/tiny:31` has a call inlined, and
 * `work:12'` is another address of the same line. A name that begins with _ is the C library's, one with $ a
 * script's, and one with % its interpreter's. */
static inline frame_id fixture_frame(struct fixture *fixture, const char *text)
{
    struct profile_frame frame = {.address = XXH3_64bits(text, strlen(text)),
                                  .module = *text == '_' ? LIBC : APP,
                                  .flags = FRAME_ROLE_UNIT * (*text == '$'   ? FRAME_OF_SCRIPT
                                                              : *text == '%' ? FRAME_OF_MACHINERY
                                                                             : FRAME_OF_NATIVE)};
    bool added;
    frame_id id = profile_put_frame(fixture->profile, &frame, &added);
    if (!added)
        return id;
    AUTO_FREE char *copy = xstrdup(text);
    struct location chain[FIXTURE_DEPTH], *first = chain + FIXTURE_DEPTH;
    for (char *rest = copy, *word; (word = strsep(&rest, "/"));) {
        const char *name = strsep(&word, ":");
        uint32_t line = word ? (uint32_t)strtoul(word, NULL, 10) : 0;
        const char *file = !line ? "" : frame.module == LIBC ? "./nptl/libc.c" : "/src/app.c";
        *--first = (struct location){name, file, file, line, line / 10 * 10};
    }
    profile_name_frame(fixture->profile, id, first, (size_t)(chain + FIXTURE_DEPTH - first));
    return id;
}

struct spending {
    const char *stack; /* frames between spaces, the outermost first; "? " before them cuts it */
    unsigned ms;       /* in samples of 1 ms */
    thread_id thread;
    enum wait_kind kind; /* unless WAIT_NONE, it sleeps */
    const char *object;
    thread_id owner; /* plus one */
    enum wait_purpose purpose;
    int32_t peer;
    uint64_t channel;
    bool queued;
    const char *arguments; /* of the innermost frame: each sample is a snapshot too */
    unsigned unseen;       /* like samples that each one stands for, besides itself */
};

static inline void fixture_spend(struct fixture *fixture, const struct spending *spending)
{
    frame_id frames[FIXTURE_DEPTH], *first = frames + FIXTURE_DEPTH;
    bool cut = *spending->stack == '?';
    AUTO_FREE char *copy = xstrdup(spending->stack + (cut ? 2 : 0));
    for (char *rest = copy, *word; (word = strsep(&rest, " "));)
        *--first = fixture_frame(fixture, word);
    struct profile_wait wait = {spending->kind ? "futex" : "", spending->object,  spending->kind,
                                spending->owner - 1,           spending->purpose, .peer = spending->peer,
                                .channel = spending->channel};
    struct sample sample = {
        .weight_ns = NS_PER_MS * (1 + spending->unseen),
        .count = 1,
        .thread = spending->thread,
        .wait = profile_put_wait(fixture->profile, &wait),
        .state = spending->kind     ? STATE_ASLEEP
                 : spending->queued ? STATE_QUEUED
                                    : STATE_RUNNING,
        .cut = cut,
        .frames = first,
        .depth = (size_t)(frames + FIXTURE_DEPTH - first),
    };
    for (unsigned i = 0; i < spending->ms; i++) {
        sample.time_ns = fixture->clocks_ns[sample.thread];
        sample.new_waits = spending->kind && i == 0;
        profile_add_sample(fixture->profile, &sample);
        if (spending->arguments)
            profile_add_snapshot(fixture->profile, &sample,
                                 &(struct snapshot_arguments){.text = spending->arguments}, 1);
        fixture->clocks_ns[sample.thread] += NS_PER_MS;
    }
    struct run_facts facts = *profile_facts(fixture->profile);
    facts.watched_ns = profile_counts(fixture->profile).end_ns;
    profile_set_facts(fixture->profile, &facts);
}

#define SPEND(fixture, ...) fixture_spend(fixture, &(struct spending){.stack = __VA_ARGS__})

/* The table lives as long as the fixture. */
static inline const struct table *fixture_ask(struct fixture *fixture, const struct query *query)
{
    struct table *table;
    struct error *error = query_run(fixture->profile, query, &table);
    if (error)
        fail_msg("%s", error->message);
    VEC_PUSH(&fixture->tables, table);
    return table;
}

#define ASK(fixture, ...) fixture_ask(fixture, &(struct query){.view = __VA_ARGS__})
#define PATTERN(text) ((struct selector){.kind = SELECT_PATTERN, .pattern = (text)})

/* The first row of that function, and of that line unless it is 0; or NULL. */
static inline const struct row *find_row(const struct table *table, const char *function, uint32_t line)
{
    for (const struct row *row = table->rows; row && row < table->rows + table->row_count; row++)
        if (strcmp(row->place.function, function) == 0 && (!line || row->place.line == line))
            return row;
    return NULL;
}

static inline const struct row *row_of(const struct table *table, const char *function, uint32_t line)
{
    const struct row *row = find_row(table, function, line);
    if (!row) {
        fail_msg("no row for %s:%u", function, line);
        abort();
    }
    return row;
}
