/* The time to unwind a frame from a copy of a stack, warm, beside libdw's on the same copy; and the time for
 * a stack that is seen for the first time. */
#include <elfutils/libdwfl.h>
#include <stdio.h>
#include <ucontext.h>

#include "base/clock.h"
#include "unwind/unwind.h"

enum {
    STACK_SIZE = 1 << 16,
    LEVELS = 12,
    ROUNDS = 15,
    OUR_REPEATS = 2000,
    LIBDW_REPEATS = 40,
};

static struct registers registers;
static struct stack_copy copy;
static uint8_t stack[STACK_SIZE];

static __attribute__((noinline)) void capture(void)
{
    ucontext_t context;
    getcontext(&context);
    const greg_t *from = context.uc_mcontext.gregs;
    registers = cpu_registers(&(struct cpu){
        {.rip = (uint64_t)from[REG_RIP], .rsp = (uint64_t)from[REG_RSP], .rbp = (uint64_t)from[REG_RBP]}});
    struct live_memory self = live_memory_of(getpid());
    uint64_t sp = registers.value[REGISTER_SP];
    copy = (struct stack_copy){{{sp, self.memory.read(&self.memory, sp, stack, sizeof stack), stack}}, 1};
}

/* Goes back and forth between this program and the C library, as real stacks do. */
static int descend(const void *a, const void *b)
{
    static int level;
    long pair[] = {*(const long *)a, *(const long *)b};
    if (level++ < LEVELS)
        qsort(pair, ARRAY_SIZE(pair), sizeof *pair, descend);
    else
        capture();
    return level;
}

static pid_t next_thread(Dwfl *dwfl, void *argument, void **thread)
{
    (void)dwfl, (void)argument;
    if (*thread)
        return 0;
    *thread = &copy;
    return getpid();
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *argument)
{
    (void)dwfl, (void)argument;
    return stack_copy_read(&copy, address, word, sizeof *word) == sizeof *word;
}

static bool set_registers(Dwfl_Thread *thread, void *argument)
{
    (void)argument;
    return dwfl_thread_state_registers(thread, 0, REGISTER_COUNT, registers.value);
}

static int count_frame(Dwfl_Frame *frame, void *count)
{
    Dwarf_Addr pc;
    *(size_t *)count += dwfl_frame_pc(frame, &pc, NULL);
    return DWARF_CB_OK;
}

static Dwfl *begin_libdw(void)
{
    static const Dwfl_Callbacks files = {.find_elf = dwfl_linux_proc_find_elf,
                                         .find_debuginfo = dwfl_build_id_find_debuginfo};
    static const Dwfl_Thread_Callbacks threads = {
        .next_thread = next_thread, .memory_read = read_word, .set_initial_registers = set_registers};
    Dwfl *dwfl = dwfl_begin(&files);
    dwfl_linux_proc_report(dwfl, getpid());
    dwfl_report_end(dwfl, NULL, NULL);
    dwfl_attach_state(dwfl, NULL, getpid(), &threads, NULL);
    return dwfl;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static double median(double times[ROUNDS])
{
    qsort(times, ROUNDS, sizeof *times, compare_times);
    return times[ROUNDS / 2];
}

static uint64_t cpu_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

int main(void)
{
    descend(&(long){1}, &(long){2});
    struct module_set *modules = module_set_create();
    struct space *space = space_create(modules, getpid());
    struct unwinder *unwinder = unwinder_create();
    struct unwind_result result;
    Dwfl *dwfl = begin_libdw();
    space_reload(space);
    uint64_t start_ns = cpu_ns();
    result = unwind_stack(unwinder, &(struct stack_request){space, &registers, &copy, .may_infer = false});
    uint64_t cold_ns = cpu_ns() - start_ns;

    double ours_ns[ROUNDS], libdw_ns[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        size_t frames = 0;
        start_ns = cpu_ns();
        for (size_t i = 0; i < OUR_REPEATS; i++)
            result =
                unwind_stack(unwinder, &(struct stack_request){space, &registers, &copy, .may_infer = false});
        ours_ns[round] = (double)(cpu_ns() - start_ns) / (double)(OUR_REPEATS * result.depth);
        start_ns = cpu_ns();
        for (size_t i = 0; i < LIBDW_REPEATS; i++)
            dwfl_getthread_frames(dwfl, getpid(), count_frame, &frames);
        libdw_ns[round] = (double)(cpu_ns() - start_ns) / (double)frames;
        if (result.end != UNWIND_COMPLETE || frames != LIBDW_REPEATS * result.depth) {
            fprintf(stderr, "tprof found %zu frames, and libdw %zu\n", result.depth, frames / LIBDW_REPEATS);
            return EXIT_FAILURE;
        }
    }
    printf("unwind_frame\t%.1f\tns\n", median(ours_ns));
    printf("unwind_frame_libdw\t%.1f\tns\n", median(libdw_ns));
    printf("unwind_beside_libdw\t%.1f\tx\n", median(libdw_ns) / median(ours_ns));
    printf("unwind_first_stack\t%.0f\tus\n", (double)cold_ns / (double)NS_PER_US);
    dwfl_end(dwfl);
    unwinder_destroy(unwinder);
    space_destroy(space);
    module_set_destroy(modules);
    return EXIT_SUCCESS;
}
