/* Follows real programs one instruction at a time, and unwinds at each. The truth is the list of calls that
 * were seen to be made and have not returned, or else what libunwind finds by itself. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>
#include <libunwind-ptrace.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "unwind/unwind.h"
#include "workshop.h"

enum {
    STACK_SIZE = 1 << 16,
    LONGEST_INSTRUCTION = 15,
    ENOUGH_STEPS = 500,
};

struct call {
    uint64_t slot, return_address;
};

struct run {
    bool lacks_tables;
    char *folder, *program;
    const void *given;
    pid_t pid;
    int signal;
    struct module_set *modules;
    struct space *space;
    struct unwinder *unwinder;
    struct registers registers;
    struct stack_copy copy;
    uint8_t stack[STACK_SIZE];
    VEC(struct call) calls;
    size_t steps;
};

static int set_up(void **state)
{
    struct run *run = xcalloc(1, sizeof *run);
    run->given = *state;
    *state = run;
    run->folder = workshop_create();
    run->program = xasprintf("%s/stepped", run->folder);
    run->modules = module_set_create();
    run->unwinder = unwinder_create();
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
    space_destroy(run->space);
    module_set_destroy(run->modules);
    workshop_destroy(run->folder);
    VEC_FREE(&run->calls);
    free(run->program);
    free(run);
    return 0;
}

/* `afterwards` is a command that works on $OUT, or NULL. */
static void build(struct run *run, const char *compiler, const char *afterwards)
{
    workshop_build(compiler, "stepped.c", run->program);
    if (afterwards)
        assert_int_equal(shell(xasprintf("OUT=%s; %s", run->program, afterwards)), 0);
}

static void capture(struct run *run)
{
    int status;
    struct user_regs_struct user;
    assert_int_equal(waitpid(run->pid, &status, 0), run->pid);
    assert_true(WIFSTOPPED(status));
    run->signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
    assert_int_equal(ptrace(PTRACE_GETREGS, run->pid, NULL, &user), 0);
    run->registers = cpu_registers(&(struct cpu){user});
    const struct memory *memory = space_memory(run->space);
    size_t size = memory->read(memory, user.rsp, run->stack, sizeof run->stack);
    run->copy = (struct stack_copy){.pieces = {{user.rsp, size, run->stack}}, .count = 1};
    space_touch(run->space, run->pid, clock_now_ns());
}

static void start(struct run *run, const char *argument)
{
    run->pid = fork();
    if (!run->pid) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execl(run->program, run->program, argument, NULL);
        _exit(EXIT_FAILURE);
    }
    run->space = space_create(run->modules, run->pid);
    capture(run);
}

static void run_to_trap(struct run *run)
{
    ptrace(PTRACE_CONT, run->pid, NULL, NULL);
    capture(run);
}

/* False at the next trap. */
static bool step(struct run *run)
{
    enum {
        TRAP = 0xcc
    };
    uint64_t pc = run->registers.value[REGISTER_PC], sp = run->registers.value[REGISTER_SP], top;
    uint8_t opcode;
    assert_true(memory_read(space_memory(run->space), pc, &opcode, sizeof opcode));
    if (opcode == TRAP)
        return false;
    ptrace(PTRACE_SINGLESTEP, run->pid, NULL, (uintptr_t)run->signal);
    capture(run);
    uint64_t new_sp = run->registers.value[REGISTER_SP];
    while (run->calls.count && run->calls.items[run->calls.count - 1].slot < new_sp)
        run->calls.count--;
    memcpy(&top, run->stack, sizeof top);
    if (new_sp == sp - sizeof top && top - pc <= LONGEST_INSTRUCTION &&
        run->registers.value[REGISTER_PC] != top)
        VEC_PUSH(&run->calls, (struct call){new_sp, top});
    run->steps++;
    return true;
}

static full_frames unwind_fully(struct run *run)
{
    full_frames frames = {0};
    assert_int_equal(unwind_stack(run->unwinder, &(struct stack_request){run->space, &run->registers,
                                                                         .memory = space_memory(run->space),
                                                                         .full = &frames})
                         .end,
                     UNWIND_COMPLETE);
    return frames;
}

static struct unwind_result unwind_with(struct run *run, uint32_t known, bool may_infer)
{
    struct unwind_result result;
    struct registers registers = {0};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (known >> number & 1)
            registers_set(&registers, number, run->registers.value[number]);
    result = unwind_stack(
        run->unwinder, &(struct stack_request){run->space, &registers, &run->copy, .may_infer = may_infer});
    return result;
}

#define ALL_REGISTERS UINT32_MAX
#define A_SLEEPERS (1U << REGISTER_PC | 1U << REGISTER_SP)

/* `outer` frames lie above the calls that were seen. */
static bool is_right(struct run *run, struct unwind_result result, size_t outer)
{
    bool right = result.end == UNWIND_COMPLETE && result.depth == run->calls.count + 1 + outer;
    for (size_t i = 1; right && i <= run->calls.count; i++) {
        uint64_t address = run->calls.items[run->calls.count - i].return_address;
        right = result.frames[i].address == address - space_find(run->space, address)->bias;
        /* Unless tables are followed, a frame that realigns the stack leads to a copy of its return address
         * further down.
         */
        uint64_t sp = run->calls.items[run->calls.count - i].slot + sizeof address;
        right &= run->lacks_tables || result.frames[i].inferred
                     ? result.frames[i].sp <= sp && result.frames[i].sp > result.frames[i - 1].sp
                     : result.frames[i].sp == sp;
    }
    if (!right)
        print_message("at %s+%#lx: %zu frames of %zu, end %d\n", result.frames->module->path,
                      result.frames->address, result.depth, run->calls.count + 1 + outer, result.end);
    return right;
}

struct toolchain {
    const char *name, *compiler, *afterwards;
    bool infers;
};

#define NO_TABLES "-fno-asynchronous-unwind-tables -fno-unwind-tables"

static const struct toolchain toolchains[] = {
    {"gcc", "gcc -O2 -DEXPRESSIONS", NULL, false},
    {"gcc -O0", "gcc -O0", NULL, false},
    {"static", "gcc -O2 -static", NULL, false},
    {"no PIE, branch protection", "gcc -O2 -no-pie -fcf-protection -Wl,-z,ibtplt", NULL, false},
    {"clang and lld", "clang -O2 -fuse-ld=lld -DEXPRESSIONS", NULL, false},
    {"mold", "gcc -O2 -fuse-ld=mold", NULL, false},
    {"no section headers", "gcc -O2", "dd if=/dev/zero of=$OUT bs=1 seek=60 count=4 conv=notrunc 2>/dev/null",
     false},
    {".debug_frame, compressed", "clang -O2 -g -gz " NO_TABLES, NULL, false},
    {".debug_frame, in a separate file", "clang -O2 -g " NO_TABLES,
     "objcopy --only-keep-debug $OUT $OUT.debug && objcopy -S --add-gnu-debuglink=$OUT.debug $OUT", false},
    {"frame pointers alone", "gcc -O1 -s -fno-omit-frame-pointer " NO_TABLES, NULL, true},
    {"nothing at all", "gcc -O2 -s " NO_TABLES, NULL, true},
    {"musl", "musl-gcc -O2", NULL, true},
    {"musl, static and without tables", "musl-gcc -O2 -s -static " NO_TABLES, NULL, true},
};

static void finds_the_calls_that_were_made(void **state)
{
    struct run *run = *state;
    const struct toolchain *toolchain = run->given;
    run->lacks_tables = toolchain->infers;
    build(run, toolchain->compiler, toolchain->afterwards);
    start(run, NULL);
    run_to_trap(run);
    full_frames above_main = unwind_fully(run);
    size_t outer = above_main.count - 1, wrong = 0, inferred = 0;
    VEC_FREE(&above_main);
    assert_in_range(outer, 2, 3);
    while (step(run)) {
        struct unwind_result result = unwind_with(run, ALL_REGISTERS, false);
        for (size_t i = 0; i < result.depth; i++)
            inferred += result.frames[i].inferred;
        wrong += !is_right(run, result, outer);
    }
    assert_true(run->steps > ENOUGH_STEPS);
    assert_in_range(wrong, 0, toolchain->infers ? 2 : 0); /* the instructions that realign the stack */
    assert_int_equal(inferred > 0, toolchain->infers);
}

static void finds_the_first_calls_of_a_process(void **state)
{
    struct run *run = *state;
    build(run, "gcc -O2", NULL);
    start(run, NULL);
    do
        assert_true(is_right(run, unwind_with(run, ALL_REGISTERS, false), 0));
    while (run->steps < ENOUGH_STEPS && step(run));
}

static void needs_no_stop_at_any_instruction(void **state)
{
    struct run *run = *state;
    build(run, "gcc -O0 -Wl,-z,now", NULL);
    start(run, NULL);
    run_to_trap(run);
    size_t outer = unwind_with(run, ALL_REGISTERS, false).depth - 1, inferred = 0;
    while (step(run)) {
        struct unwind_result result = unwind_with(run, A_SLEEPERS, false);
        assert_true(is_right(run, result, outer));
        for (size_t i = 0; i < result.depth; i++)
            inferred += result.frames[i].inferred;
    }
    assert_in_range(inferred, 0, 7); /* the instructions around a realigned frame, whose CFA is in r10 */
}

static void says_how_much_stack_it_needs(void **state)
{
    struct run *run = *state;
    build(run, "gcc -O2 -Wl,-z,now", NULL);
    start(run, NULL);
    run_to_trap(run);
    while (run->steps < ENOUGH_STEPS && step(run)) {
        struct unwind_result whole = unwind_with(run, ALL_REGISTERS, false);
        struct stack_piece *piece = run->copy.pieces;
        piece->size = whole.used_end[0] - piece->address;
        assert_int_equal(unwind_with(run, ALL_REGISTERS, false).end, UNWIND_COMPLETE);
        piece->size--;
        struct unwind_result cut = unwind_with(run, ALL_REGISTERS, false);
        assert_int_equal(cut.end, UNWIND_NEEDS_STACK);
        assert_int_equal(cut.depth, whole.depth - 1);
        assert_in_range(cut.missing, piece->address, whole.used_end[0]);
    }
}

static void compare_with_libunwind(struct run *run, unw_addr_space_t its_space, void *its_target)
{
    static const unsigned compared[] = {REGISTER_PC,  REGISTER_SP,  REGISTER_FP,  REGISTER_RBX,
                                        REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15};
    full_frames frames = unwind_fully(run);
    struct unwind_result cached = unwind_with(run, ALL_REGISTERS, false);
    assert_int_equal(cached.depth, frames.count);
    unw_cursor_t cursor;
    assert_int_equal(unw_init_remote(&cursor, its_space, its_target), 0);
    for (size_t depth = 0; depth < frames.count; depth++) {
        const struct full_frame *frame = &frames.items[depth];
        assert_int_equal(cached.frames[depth].address + frame->bias, frame->registers.value[REGISTER_PC]);
        for (size_t i = 0; i < ARRAY_SIZE(compared); i++) {
            unw_word_t value;
            assert_int_equal(unw_get_reg(&cursor, (unw_regnum_t)compared[i], &value), 0);
            assert_true(registers_has(&frame->registers, compared[i]));
            assert_int_equal(frame->registers.value[compared[i]], value);
        }
        assert_int_equal(unw_step(&cursor) > 0, depth + 1 < frames.count);
    }
    VEC_FREE(&frames);
}

static void agrees_with_libunwind(void **state)
{
    struct run *run = *state;
    build(run, "gcc -O2 -Wl,-z,now -DEXPRESSIONS", NULL);
    start(run, "with a signal");
    run_to_trap(run);
    unw_addr_space_t its_space = unw_create_addr_space(&_UPT_accessors, 0);
    unw_set_caching_policy(its_space, UNW_CACHE_GLOBAL);
    void *its_target = _UPT_create(run->pid);
    while (step(run)) {
        const struct module *module = space_find(run->space, run->registers.value[REGISTER_PC])->module;
        if (strcmp(module->path, "[vdso]") != 0) /* which it cannot read */
            compare_with_libunwind(run, its_space, its_target);
    }
    assert_true(run->steps > ENOUGH_STEPS);
    _UPT_destroy(its_target);
    unw_destroy_addr_space(its_space);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    struct CMUnitTest builds[ARRAY_SIZE(toolchains)];
    for (size_t i = 0; i < ARRAY_SIZE(toolchains); i++)
        builds[i] = (struct CMUnitTest){toolchains[i].name, finds_the_calls_that_were_made, set_up, tear_down,
                                        (void *)&toolchains[i]};
    const struct CMUnitTest others[] = {
        TEST(finds_the_first_calls_of_a_process),
        TEST(needs_no_stop_at_any_instruction),
        TEST(says_how_much_stack_it_needs),
        TEST(agrees_with_libunwind),
    };
    return cmocka_run_group_tests(builds, NULL, NULL) + cmocka_run_group_tests(others, NULL, NULL);
}
