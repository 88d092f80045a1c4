/* profile_bench views|crowd: how fast queries are on a million samples, or on 10,000 threads. */
#include <stdio.h>

#include "base/clock.h"
#include "base/random.h"
#include "profile/contents.h"
#include "query/views.h"

enum {
    FUNCTIONS = 2000,
    SITES = 12, /* addresses in each function, on four lines */
    TRUNK = 20,
    DEEPEST = 2000,
    SCREEN_ROWS = 200,
    ROUNDS = 5,
};

struct program {
    struct profile *profile;
    struct random random;
    frame_id frames[DEEPEST];
    wait_id lock;
    uint64_t time_ns;
};

/* A third of the frames have an inlined call. */
static void program_init(struct program *program, uint32_t threads)
{
    struct profile *profile = program->profile = profile_create();
    module_id module =
        profile_put_module(profile, &(struct profile_module){"/app", "1", true, true, NULL, NULL});
    for (uint32_t address = 0; address < FUNCTIONS * SITES; address++) {
        uint32_t function = address / SITES;
        AUTO_FREE char *name = xasprintf("function_%u", function),
                       *file = xasprintf("/src/%u.c", function / 20);
        AUTO_FREE char *helper = xasprintf("helper_%u", address % 97);
        struct location chain[] = {{helper, "/src/util.h", "/src/util.h", address % 97 + 1, 1},
                                   {name, file, file, function * 10 + 1 + address % 4, function * 10}};
        frame_id frame = profile_put_frame(profile, &(struct profile_frame){address, module, 0}, NULL);
        profile_name_frame(profile, frame, chain + (address % 3 != 0), address % 3 ? 1 : 2);
    }
    for (uint32_t i = 0; i < threads; i++)
        profile_put_thread(profile,
                           &(struct profile_thread){.pid = 1, .tid = (int32_t)i + 1, .name = "worker"});
    program->lock =
        profile_put_wait(profile, &(struct profile_wait){"futex", "lock", WAIT_MUTEX, .owner = 0});
}

/* Below the trunk, each function mostly calls from its first few places. The seed names the stack. */
static struct sample draw_stack(struct program *program, uint64_t seed, unsigned branching_percent)
{
    struct random random = {seed};
    size_t depth = TRUNK + 10 + random_below(&random, 20);
    uint64_t function = 0;
    for (size_t level = 0; level < depth; level++) {
        uint64_t site = 0;
        while (level >= TRUNK && site < SITES - 1 && random_below(&random, 100) < branching_percent)
            site++;
        if (level == depth - 1)
            site = random_below(&random, SITES);
        program->frames[depth - 1 - level] = (frame_id)(function * SITES + site);
        function = random_below(&(struct random){function * SITES + site}, FUNCTIONS);
    }
    program->time_ns += NS_PER_MS;
    return (struct sample){program->time_ns, NS_PER_MS, 1, .frames = program->frames, .depth = depth};
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof *values, compare_doubles);
    return values[ROUNDS / 2];
}

/* With `growing`, a sample arrives before each query, so that nothing is left of the last. */
static double query_ms(struct program *program, struct query query, bool growing, size_t *rows)
{
    double times_ms[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        struct sample sample = draw_stack(program, 0, 0);
        if (growing)
            profile_add_sample(program->profile, &sample);
        struct table *table;
        uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        if (query_run(program->profile, &query, &table))
            abort();
        times_ms[round] = (double)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / NS_PER_MS;
        if (rows)
            *rows = table->all_rows;
        table_destroy(table);
    }
    return median(times_ms);
}

static struct query screen_query(enum view_id view)
{
    struct query query = {view, .fold_above = 50, .strip_width = 100};
    if (view_get(view)->subject >= SUBJECT_SITE)
        query.subject = (struct selector){.kind = SELECT_PATTERN, .pattern = "function_0"};
    if (view == VIEW_STACKS || view == VIEW_SAMPLES)
        query.top = SCREEN_ROWS;
    return query;
}

static void time_views(void)
{
    enum {
        SAMPLES = 1000000,
        SEEDS = 138000,
        BRANCHING_PERCENT = 22
    };
    struct program program = {0};
    program_init(&program, 2);
    uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (uint64_t i = 0; i < SAMPLES; i++) {
        uint64_t seed = random_below(&program.random, SEEDS);
        struct sample sample = draw_stack(&program, seed, BRANCHING_PERCENT);
        if (seed % 10 == 0) {
            sample.thread = sample.new_waits = 1;
            sample.state = STATE_ASLEEP;
            sample.wait = program.lock;
        }
        profile_add_sample(program.profile, &sample);
    }
    printf("adding a sample\t%.0f\tns\n",
           (double)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / SAMPLES);

    size_t stacks;
    query_ms(&program, screen_query(VIEW_STACKS), false, &stacks);
    printf("distinct stacks in a million samples\t%zu\tstacks\n", stacks);
    for (enum view_id view = 0; view < VIEW_DIFF; view++)
        printf("%s view, while sampling\t%.1f\tms\n", view_get(view)->name,
               query_ms(&program, screen_query(view), true, NULL));
    struct query query = screen_query(VIEW_TREE);
    query.bottom_up = true;
    printf("bottom-up tree, while sampling\t%.1f\tms\n", query_ms(&program, query, true, NULL));
    query = screen_query(VIEW_STACKS);
    query.subject = screen_query(VIEW_CALLERS).subject;
    printf("stacks of a row, while sampling\t%.1f\tms\n", query_ms(&program, query, true, NULL));
    query = screen_query(VIEW_LINES);
    query.sort = "function";
    printf("sorting lines\t%.1f\tms\n", query_ms(&program, query, false, NULL));
    profile_destroy(program.profile);
}

static void time_crowd(void)
{
    enum {
        THREADS = 10000,
        SECONDS = 60
    };
    struct program program = {0};
    program_init(&program, THREADS);
    wait_id parked =
        profile_put_wait(program.profile, &(struct profile_wait){"futex", "", WAIT_CONDITION, NO_THREAD,
                                                                 .purpose = PURPOSE_WORK});
    for (uint64_t second = 0; second < SECONDS; second++) {
        for (uint64_t ms = 0; ms < 1000; ms++) {
            struct sample sample = draw_stack(&program, 1, 0);
            for (sample.depth = 0; sample.depth < DEEPEST - ms; sample.depth++)
                program.frames[sample.depth] =
                    sample.depth ? 0 : (frame_id)random_below(&program.random, SITES);
            profile_add_sample(program.profile, &sample);
        }
        for (thread_id thread = 1; thread < THREADS; thread++)
            profile_add_sample(program.profile,
                               &(struct sample){second * NS_PER_S, NS_PER_S, 1000, 0, thread, parked,
                                                STATE_ASLEEP, .frames = program.frames + 1, .depth = 5});
    }
    static const enum view_id views[] = {VIEW_LINES, VIEW_THREADS, VIEW_STACKS};
    for (size_t i = 0; i < ARRAY_SIZE(views); i++)
        printf("%s view, 10,000 threads and 2,000 frames\t%.1f\tms\n", view_get(views[i])->name,
               query_ms(&program, screen_query(views[i]), true, NULL));
    profile_destroy(program.profile);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "views") == 0)
        time_views();
    else if (argc == 2 && strcmp(argv[1], "crowd") == 0)
        time_crowd();
    else
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
