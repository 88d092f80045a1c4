/* Unwinds a program at each of its traps, from as little as is known of a sleeper. The truth is what another
 * unwinder finds by the tables, with all registers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>
#include <sys/ptrace.h>

#include "base/clock.h"
#include "unwind/unwind.h"
#include "workshop.h"

enum {
    STACK_SIZE = 2 << 20,
    SHORT_COPY_SIZE = 32 << 10,
    ENOUGH_TRAPS = 16,
};

struct recipe {
    const char *name, *compiler, *afterwards;
};

struct run {
    const struct recipe *recipe;
    char *folder, *program;
    pid_t pid;
    struct module_set *modules;
    struct space *space;
    struct unwinder *unwinder, *witness;
    struct registers all, sleepers;
    struct stack_copy copy;
    uint8_t stack[STACK_SIZE];
    size_t traps;
};

static int set_up(void **state)
{
    struct run *run = xcalloc(1, sizeof *run);
    run->recipe = *state;
    *state = run;
    run->folder = workshop_create();
    run->program = xasprintf("%s/elastic", run->folder);
    run->modules = module_set_create();
    run->unwinder = unwinder_create();
    run->witness = unwinder_create();
    return 0;
}

static int tear_down(void **state)
{
    struct run *run = *state;
    if (run->pid) {
        kill(run->pid, SIGKILL);
        waitpid(run->pid, NULL, 0);
    }
    unwinder_destroy(run->unwinder);
    unwinder_destroy(run->witness);
    space_destroy(run->space);
    module_set_destroy(run->modules);
    workshop_destroy(run->folder);
    free(run->program);
    free(run);
    return 0;
}

static void build(struct run *run)
{
    workshop_build(run->recipe->compiler, "elastic.c", run->program);
    if (run->recipe->afterwards)
        assert_int_equal(shell(xasprintf("OUT=%s; %s", run->program, run->recipe->afterwards)), 0);
}

static void start(struct run *run, const char *way)
{
    run->pid = fork();
    if (!run->pid) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execl(run->program, run->program, way, NULL);
        _exit(EXIT_FAILURE);
    }
    waitpid(run->pid, NULL, 0);
    space_destroy(run->space);
    run->space = space_create(run->modules, run->pid);
    run->traps = 0;
}

/* False at the program's end. */
static bool next_trap(struct run *run)
{
    int status;
    for (int signal = 0; signal != SIGTRAP; signal = WSTOPSIG(status)) {
        ptrace(PTRACE_CONT, run->pid, NULL, (uintptr_t)signal);
        assert_int_equal(waitpid(run->pid, &status, 0), run->pid);
        if (!WIFSTOPPED(status)) {
            run->pid = 0;
            assert_int_equal(status, 0);
            assert_true(run->traps >= ENOUGH_TRAPS);
            return false;
        }
    }
    struct user_regs_struct user;
    assert_int_equal(ptrace(PTRACE_GETREGS, run->pid, NULL, &user), 0);
    run->all = cpu_registers(&(struct cpu){user});
    run->sleepers = (struct registers){0};
    registers_set(&run->sleepers, REGISTER_PC, user.rip);
    registers_set(&run->sleepers, REGISTER_SP, user.rsp);
    const struct memory *memory = space_memory(run->space);
    size_t size = memory->read(memory, user.rsp, run->stack, sizeof run->stack);
    run->copy = (struct stack_copy){.pieces = {{user.rsp, size, run->stack}}, .count = 1};
    space_touch(run->space, run->pid, clock_now_ns());
    space_reload(run->space);
    run->traps++;
    return true;
}

static struct unwind_result unwind(struct run *run, struct unwinder *unwinder,
                                   const struct registers *registers, bool may_infer)
{
    return unwind_stack(unwinder,
                        &(struct stack_request){run->space, registers, &run->copy, .may_infer = may_infer});
}

static bool has_inferred(struct unwind_result result)
{
    bool found = false;
    for (size_t i = 0; i < result.depth; i++)
        found |= result.frames[i].inferred;
    return found;
}

static void assert_same(struct unwind_result result, struct unwind_result truth)
{
    assert_int_equal(result.end, UNWIND_COMPLETE);
    assert_int_equal(result.depth, truth.depth);
    for (size_t i = 0; i < truth.depth; i++)
        assert_int_equal(result.frames[i].address, truth.frames[i].address);
}

static void assert_same_in_full(struct run *run, struct unwind_result truth)
{
    full_frames frames = {0};
    assert_int_equal(unwind_stack(run->unwinder, &(struct stack_request){run->space, &run->sleepers,
                                                                         .memory = space_memory(run->space),
                                                                         .full = &frames})
                         .end,
                     UNWIND_COMPLETE);
    assert_int_equal(frames.count, truth.depth);
    for (size_t i = 0; i < truth.depth; i++)
        assert_int_equal(frames.items[i].raw.address, truth.frames[i].address);
    VEC_FREE(&frames);
}

/* Variables are found through these, so the frame that has trapped gets them right or not at all. */
static void assert_frame_base(struct run *run, bool is_known)
{
    full_frames truth = {0}, frames = {0};
    unwind_stack(run->witness,
                 &(struct stack_request){run->space, &run->all, .memory = space_memory(run->space), .most = 2,
                                         .full = &truth});
    unwind_stack(run->unwinder,
                 &(struct stack_request){run->space, &run->sleepers, .memory = space_memory(run->space),
                                         .most = 2, .full = &frames});
    const struct full_frame *frame = &frames.items[1];
    assert_int_equal(frame->cfa, is_known ? truth.items[1].cfa : 0);
    assert_int_equal(registers_has(&frame->registers, REGISTER_FP), is_known);
    if (is_known)
        assert_int_equal(frame->registers.value[REGISTER_FP], run->all.value[REGISTER_FP]);
    VEC_FREE(&truth);
    VEC_FREE(&frames);
}

static void finds_a_sleepers_callers_without_a_stop(void **state)
{
    static const char *const ways[] = {"by name", "by pointer", "in a handler"};
    struct run *run = *state;
    build(run);
    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        for (start(run, ways[i]); next_trap(run);) {
            struct unwind_result truth = unwind(run, run->witness, &run->all, false);
            assert_same(unwind(run, run->unwinder, &run->sleepers, false), truth);
            assert_same_in_full(run, truth);
        }
    }
}

static void a_proved_caller_is_not_marked(void **state)
{
    struct run *run = *state;
    build(run);
    for (start(run, "by name"); next_trap(run);) {
        assert_false(has_inferred(unwind(run, run->unwinder, &run->sleepers, true)));
        if (run->traps == 1)
            assert_frame_base(run, true);
    }
}

static void a_guess_is_marked_and_asks_for_one_stop(void **state)
{
    struct run *run = *state;
    build(run);
    size_t stops = 0;
    for (start(run, "by table"); next_trap(run);) {
        struct unwind_result truth = unwind(run, run->witness, &run->all, false);
        if (unwind(run, run->unwinder, &run->sleepers, false).end == UNWIND_NEEDS_REGISTERS) {
            assert_true(has_inferred(unwind(run, run->unwinder, &run->sleepers, true)));
            unwind(run, run->unwinder, &run->all, false);
            stops++;
        }
        struct unwind_result result = unwind(run, run->unwinder, &run->sleepers, false);
        assert_same(result, truth);
        assert_true(has_inferred(result));
        assert_frame_base(run, false);
    }
    assert_int_equal(stops, 1);
}

static void a_search_asks_for_the_stack_that_it_lacks(void **state)
{
    struct run *run = *state;
    build(run);
    size_t cuts = 0;
    for (start(run, "by name"); next_trap(run);) {
        struct unwind_result truth = unwind(run, run->witness, &run->all, false);
        struct stack_piece *piece = run->copy.pieces;
        piece->size = truth.used_end[0] - piece->address;
        assert_same(unwind(run, run->unwinder, &run->sleepers, true), truth);
        if (piece->size <= SHORT_COPY_SIZE)
            continue;
        piece->size = SHORT_COPY_SIZE;
        struct unwind_result cut = unwind(run, run->unwinder, &run->sleepers, true);
        assert_int_equal(cut.end, UNWIND_NEEDS_STACK);
        assert_in_range(cut.missing, piece->address, piece->address + piece->size);
        cuts++;
    }
    assert_true(cuts > 0);
}

/* The frames above main are the same in every way, so those of a way whose tables are right are the truth. */
static void a_wrong_table_is_overruled(void **state)
{
    struct run *run = *state;
    build(run);
    start(run, "by name");
    assert_true(next_trap(run));
    size_t from_main = unwind(run, run->witness, &run->all, false).depth - 2;
    while (next_trap(run))
        continue;
    for (start(run, "under wrong tables"); next_trap(run);) {
        size_t below_main = run->traps % 3 == 2 ? 2 : 1;
        const struct registers *given[] = {&run->all, &run->sleepers};
        for (size_t i = 0; i < ARRAY_SIZE(given); i++) {
            struct unwind_result result = unwind(run, run->unwinder, given[i], false);
            assert_int_equal(result.end, UNWIND_COMPLETE);
            assert_int_equal(result.depth, below_main + from_main);
            assert_true(result.frames[below_main].inferred);
            assert_same_in_full(run, result);
        }
    }
}

#define AS_LIBRARY "mv $OUT $OUT.so && gcc $OUT.so -o $OUT"

static const struct recipe recipes[] = {
    {"gcc", "gcc -O2", NULL},
    {"gcc -O0", "gcc -O0", NULL},
    {"frame pointers", "gcc -O2 -fno-omit-frame-pointer", NULL},
    {"stack probes", "gcc -O2 -fstack-clash-protection -fcf-protection -no-pie", NULL},
    {"clang", "clang -O2", NULL},
    {"through the PLT", "gcc -O2 -shared -fPIC", AS_LIBRARY},
    {"through the GOT", "gcc -O2 -shared -fPIC -fno-plt", AS_LIBRARY},
    {"static", "gcc -O2 -static", NULL},
    {"musl", "musl-gcc -O2", NULL},
};

#define TEST(name, function, recipe) \
    { \
        name, function, set_up, tear_down, (void *)(recipe) \
    }
#define PLAIN_TEST(function) TEST(#function, function, recipes)

int main(void)
{
    struct CMUnitTest builds[ARRAY_SIZE(recipes)];
    for (size_t i = 0; i < ARRAY_SIZE(recipes); i++)
        builds[i] =
            (struct CMUnitTest)TEST(recipes[i].name, finds_a_sleepers_callers_without_a_stop, &recipes[i]);
    const struct CMUnitTest others[] = {
        PLAIN_TEST(a_proved_caller_is_not_marked),
        TEST("nor in a static program", a_proved_caller_is_not_marked,
             &(struct recipe){.compiler = "gcc -O0 -static"}),
        PLAIN_TEST(a_guess_is_marked_and_asks_for_one_stop),
        PLAIN_TEST(a_search_asks_for_the_stack_that_it_lacks),
        PLAIN_TEST(a_wrong_table_is_overruled),
    };
    return cmocka_run_group_tests(builds, NULL, NULL) + cmocka_run_group_tests(others, NULL, NULL);
}
