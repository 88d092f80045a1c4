/* Pausing and stepping, on children of the test. */
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "arch/instruction.h"
#include "base/random.h"
#include "control/pause.h"
#include "control/stepper.h"
#include "target/memory.h"
#include "target/tracer.h"

#define PATIENCE_NS (30 * NS_PER_S)
#define UNTOUCHED __attribute__((noinline, no_sanitize("thread")))

/* Shared with the children. */
static volatile struct {
    uint64_t turns, faults;
} * tallies;

static pid_t start_child(void (*turn)(void))
{
    tallies->turns = tallies->faults = 0;
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        for (;; tallies->turns++)
            turn();
    }
    return pid;
}

#define AWAIT(condition) \
    for (uint64_t give_up_ns = clock_now_ns() + PATIENCE_NS; !(condition); usleep(200)) \
    assert_true(clock_now_ns() < give_up_ns)

static void assert_runs_on(pid_t pid)
{
    uint64_t turns = tallies->turns;
    AWAIT(tallies->turns > turns + 1 || thread_state_letter(pid, pid) == 'Z');
    assert_int_not_equal(thread_state_letter(pid, pid), 'Z');
    assert_int_equal(tallies->faults, 0);
}

static void end_child(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

static int compare_bytes(const void *left, const void *right)
{
    return *(const char *)left - *(const char *)right;
}

/* Vector instructions, jump tables, calls through pointers and the PLT, floating point, a system call. */
static void varied_work(void)
{
    char text[300];
    snprintf(text, sizeof text, "%200s %g %#lx", "tprof", (double)tallies->turns / 7, tallies->turns);
    qsort(text + 195, strlen(text + 195), 1, compare_bytes);
    tallies->faults += strrchr(text, 't') == NULL || memchr(text, 'p', 220) == NULL || getppid() == 0;
}

struct trial {
    enum stepper_means means;
    unsigned arrivals, known, wrong;
    enum move move;
    bool halted, unstopped;
    size_t thread_count;
};

static void begin_stepping(struct stepper *stepper, struct pause *pause, enum stepper_means means)
{
    stepper_init(stepper, pause->pid, pause->pid, &pause_find(pause, pause->pid)->stop);
    stepper->means = means;
}

static enum move run_to(struct stepper *stepper, uint64_t goal)
{
    stepper_start(stepper, goal, 0);
    return stepper_wait(stepper, clock_now_ns() + PATIENCE_NS);
}

static void end_stepping(struct stepper *stepper, struct pause *pause, struct trial *trial)
{
    trial->halted = stepper_halt(stepper);
    pause_refresh(pause);
}

static void run_trial(void (*turn)(void), void (*visit)(struct pause *, void *), struct trial *trial)
{
    pid_t pid = start_child(turn);
    assert_runs_on(pid);
    assert_null(pause_run(pid, STOP_RESTARTS, visit, trial));
    assert_true(trial->halted);
    assert_runs_on(pid);
    end_child(pid);
}

enum {
    INSTRUCTIONS = 8000,
    CALLS = 20,
};

/* By the trap flag the processor says where each instruction leads; by a breakpoint the forecast must hold.
 */
static void follow_instructions(struct pause *pause, void *context)
{
    struct trial *trial = context;
    struct stepper stepper;
    struct decoder *decoder = decoder_create();
    struct live_memory memory = live_memory_of(pause->pid);
    begin_stepping(&stepper, pause, trial->means);
    for (enum move move = MOVE_ARRIVED; move == MOVE_ARRIVED && trial->arrivals < INSTRUCTIONS;) {
        uint64_t forecast = instruction_successor(decoder, &memory.memory, &stepper.stop.cpu);
        move = run_to(&stepper, trial->means == MEANS_TRAP_FLAG ? 0 : forecast);
        trial->arrivals += move == MOVE_ARRIVED;
        trial->known += forecast != 0;
        trial->wrong += forecast && forecast != cpu_pc(&stepper.stop.cpu);
    }
    end_stepping(&stepper, pause, trial);
    decoder_destroy(decoder);
}

static void each_instruction_leads_where_it_was_said_to(void **state)
{
    (void)state;
    for (enum stepper_means means = MEANS_PERF; means <= MEANS_TRAP_FLAG; means++) {
        struct trial trial = {.means = means};
        run_trial(varied_work, follow_instructions, &trial);
        assert_int_equal(trial.arrivals, INSTRUCTIONS);
        assert_int_equal(trial.wrong, 0);
        assert_true(trial.known > INSTRUCTIONS * 0.99);
    }
}

UNTOUCHED static void landmark(void)
{
    __asm__ volatile("");
}

/* Blocks every signal, sees that they stay blocked, and waits in a call that a stop makes fail. */
UNTOUCHED static void wary_work(void)
{
    static int poller = -1;
    if (poller < 0)
        poller = epoll_create1(0);
    uint64_t all = UINT64_MAX, blocked, before, pending;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof all);
    landmark();
    struct epoll_event event;
    tallies->faults += syscall(SYS_epoll_wait, poller, &event, 1, 1) != 0;
    syscall(SYS_rt_sigpending, &pending, sizeof pending);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, &all, sizeof all);
    tallies->faults += all != blocked || pending || __builtin_popcountll(~blocked) != 2;
}

static void follow_calls(struct pause *pause, void *context)
{
    struct trial *trial = context;
    struct stepper stepper;
    begin_stepping(&stepper, pause, trial->means);
    for (uint64_t turns = 0;
         trial->arrivals < CALLS && run_to(&stepper, (uintptr_t)landmark) == MOVE_ARRIVED;) {
        trial->wrong += trial->arrivals++ && tallies->turns != turns + 1;
        turns = tallies->turns;
    }
    end_stepping(&stepper, pause, trial);
}

static void a_thread_that_blocks_all_signals_is_stepped_and_sees_nothing(void **state)
{
    (void)state;
    for (enum stepper_means means = MEANS_PERF; means <= MEANS_TRAP_FLAG; means++) {
        struct trial trial = {.means = means};
        run_trial(wary_work, follow_calls, &trial);
        assert_int_equal(trial.arrivals, CALLS);
        assert_int_equal(trial.wrong, 0);
    }
}

static void halt_at_random(struct pause *pause, void *context)
{
    struct trial *trial = context;
    struct stepper stepper;
    struct random random = {trial->arrivals};
    begin_stepping(&stepper, pause, trial->means);
    stepper_start(&stepper, (uintptr_t)landmark, UINT64_MAX);
    trial->move = stepper_wait(&stepper, clock_now_ns() + random_below(&random, 2 * NS_PER_MS));
    end_stepping(&stepper, pause, trial);
}

static void a_move_can_be_halted_at_any_moment(void **state)
{
    (void)state;
    void (*const turns[])(void) = {landmark, wary_work};
    for (size_t i = 0; i < ARRAY_SIZE(turns); i++) {
        pid_t pid = start_child(turns[i]);
        for (unsigned round = 0; round < 150; round++) {
            struct trial trial = {.means = round % (MEANS_TRAP_FLAG + 1), .arrivals = round};
            assert_null(pause_run(pid, STOP_RESTARTS, halt_at_random, &trial));
            assert_true(trial.halted && trial.move == MOVE_GOING);
            assert_runs_on(pid);
        }
        end_child(pid);
    }
}

/* A tracer that ends does what it does when tprof is killed. */
static void abandon_move(void *context)
{
    pid_t pid = *(pid_t *)context;
    struct tracee_stop stop;
    struct stepper stepper;
    struct random random = {clock_now_ns()};
    tracee_interrupt(pid);
    while (tracee_poll(pid, &stop) == TRACEE_PENDING)
        tracee_await(clock_now_ns() + NS_PER_MS);
    stepper_init(&stepper, pid, pid, &stop);
    stepper_start(&stepper, (uintptr_t)landmark, UINT64_MAX);
    stepper_wait(&stepper, clock_now_ns() + random_below(&random, NS_PER_MS));
    usleep((useconds_t)random_below(&random, 50));
    close(stepper.marks[MARK_GOAL].fd);
}

static void a_move_outlives_its_tracer(void **state)
{
    (void)state;
    pid_t pid = start_child(landmark);
    for (int round = 0; round < 100; round++) {
        tracer_run(pid, abandon_move, &pid);
        assert_runs_on(pid);
    }
    end_child(pid);
}

static void count_threads(struct pause *pause, void *context)
{
    struct trial *trial = context;
    pid_list tids = {0};
    proc_list(pause->pid, &tids);
    struct proc_stat stat;
    VEC_EACH (tid, &tids)
        trial->wrong += proc_read_stat(pause->pid, *tid, &stat) && !strchr("tZX", stat.state);
    trial->thread_count = pause->threads.count;
    trial->unstopped = !pause->threads.items[0].stopped;
    trial->halted = true;
    VEC_FREE(&tids);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void start_threads(void)
{
    pthread_t threads[4];
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        pthread_create(&threads[i], NULL, do_nothing, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        pthread_join(threads[i], NULL);
}

static void threads_that_are_being_born_are_stopped_too(void **state)
{
    (void)state;
    pid_t pid = start_child(start_threads);
    for (int round = 0; round < 1000; round++) {
        struct trial trial = {0};
        assert_null(pause_run(pid, STOP_RESTARTS, count_threads, &trial));
        assert_int_equal(trial.wrong, 0);
        assert_runs_on(pid);
    }
    end_child(pid);
}

/* The parent cannot be stopped until its child ends, which that does once the test has counted a fault. */
UNTOUCHED static void wait_in_vfork(void)
{
    long child = syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (!tallies->faults && !tallies->turns)
            usleep(1000);
        tallies->faults = 0;
        syscall(SYS_exit, 0);
    }
    waitpid((pid_t)child, NULL, 0);
}

static void a_thread_that_will_not_stop_is_marked_and_let_go(void **state)
{
    (void)state;
    pid_t pid = start_child(wait_in_vfork);
    AWAIT(thread_state_letter(pid, pid) == 'D');
    struct trial trial = {0};
    assert_null(pause_run(pid, STOP_RESTARTS, count_threads, &trial));
    assert_true(trial.unstopped);
    tallies->faults = 1;
    assert_runs_on(pid);
    end_child(pid);
}

static void a_stopped_process_stays_stopped_after_steps(void **state)
{
    (void)state;
    pid_t pid = start_child(landmark);
    kill(pid, SIGSTOP);
    AWAIT(thread_state_letter(pid, pid) == 'T');
    struct trial trial = {.means = MEANS_PERF};
    assert_null(pause_run(pid, STOP_RESTARTS, follow_calls, &trial));
    assert_int_equal(trial.arrivals, CALLS);
    AWAIT(thread_state_letter(pid, pid) == 'T');
    kill(pid, SIGCONT);
    assert_runs_on(pid);
    end_child(pid);
}

static void a_process_that_has_ended_is_an_error(void **state)
{
    (void)state;
    pid_t pid = start_child(landmark);
    kill(pid, SIGKILL);
    AWAIT(thread_state_letter(pid, pid) == 'Z');
    struct error *error = pause_run(pid, STOP_RESTARTS, count_threads, NULL);
    assert_non_null(strstr(error->message, "has ended"));
    error_destroy(error);
    end_child(pid);
}

int main(void)
{
    tracee_init();
    tallies = mmap(NULL, sizeof *tallies, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_instruction_leads_where_it_was_said_to),
        cmocka_unit_test(a_thread_that_blocks_all_signals_is_stepped_and_sees_nothing),
        cmocka_unit_test(a_move_can_be_halted_at_any_moment),
        cmocka_unit_test(a_move_outlives_its_tracer),
        cmocka_unit_test(threads_that_are_being_born_are_stopped_too),
        cmocka_unit_test(a_thread_that_will_not_stop_is_marked_and_let_go),
        cmocka_unit_test(a_stopped_process_stays_stopped_after_steps),
        cmocka_unit_test(a_process_that_has_ended_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
