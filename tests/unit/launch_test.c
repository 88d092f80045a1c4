#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "control/stepper.h"
#include "session/launch.h"
#include "target/proc.h"

#define SHELL(script) ((char *[]){"sh", "-c", script, NULL})

static struct launch *started(char *const *argv, enum launch_streams streams)
{
    struct launch *launch;
    assert_null(launch_start(
        &(struct launch_options){.argv = argv, .streams = streams, .rows = 11, .columns = 77}, &launch));
    return launch;
}

/* The end of all that the command wrote. */
static const char *read_output(const struct launch *launch)
{
    static char text[1 << 20];
    size_t size = 0;
    for (ssize_t got = -1; got != 0; size += got > 0 ? (size_t)got : 0) {
        poll(&(struct pollfd){.fd = launch_output_fd(launch), .events = POLLIN}, 1, -1);
        got = read(launch_output_fd(launch), text + size, sizeof text - 1 - size);
    }
    text[size] = '\0';
    return text;
}

static void it_returns_with_the_program_mapped_and_untraced(void **state)
{
    (void)state;
    for (int round = 0; round < 20; round++) {
        struct launch *launch = started((char *[]){"sleep", "60", NULL}, LAUNCH_INHERIT);
        char maps[4096];
        struct proc_status status;
        int code;
        proc_read(maps, sizeof maps, "%d/maps", launch_pid(launch));
        assert_non_null(strstr(maps, "/sleep\n"));
        assert_true(proc_read_status(launch_pid(launch), &status) && !status.tracer);
        assert_false(launch_ended(launch, &code));
        assert_int_equal(launch_end(launch), 128 + SIGTERM);
        launch_destroy(launch);
    }
}

static struct error *note_state(pid_t pid, void *context)
{
    assert_true(proc_read_stat(pid, pid, context));
    return NULL;
}

static void the_hook_finds_the_new_program_held(void **state)
{
    (void)state;
    struct proc_stat seen = {0};
    struct launch *launch;
    const struct launch_options options = {.argv = SHELL("exit 9"), .at_exec = note_state, .context = &seen};
    assert_null(launch_start(&options, &launch));
    assert_string_equal(seen.name, "sh");
    assert_int_equal(seen.state, 't');
    assert_int_equal(launch_wait(launch), 9);
    launch_destroy(launch);
}

static struct error *step_three_instructions(pid_t pid, void *context)
{
    (void)context;
    struct stepper stepper;
    stepper_init_at_exec(&stepper, pid);
    for (int step = 0; step < 3; step++) {
        stepper_start(&stepper, 0, 0);
        assert_int_equal(stepper_wait(&stepper, NO_DEADLINE), MOVE_ARRIVED);
    }
    assert_true(stepper_halt(&stepper));
    return NULL;
}

static void a_command_survives_single_steps_from_its_exec(void **state)
{
    (void)state;
    struct launch *launch;
    const struct launch_options options = {.argv = SHELL("exit 9"), .at_exec = step_three_instructions};
    assert_null(launch_start(&options, &launch));
    assert_int_equal(launch_wait(launch), 9);
    launch_destroy(launch);
}

static struct error *refuse(pid_t pid, void *context)
{
    (void)context;
    return error_new("refused %d", pid);
}

static void a_failed_start_leaves_no_child(void **state)
{
    (void)state;
    const struct launch_options failing[] = {
        {.argv = SHELL("sleep 60"), .at_exec = refuse},
        {.argv = (char *[]){"/no/such/program", NULL}, .at_exec = refuse},
        {.argv = (char *[]){"/no/such/program", NULL}, .streams = LAUNCH_TERMINAL},
    };
    for (size_t i = 0; i < ARRAY_SIZE(failing); i++) {
        struct launch *launch;
        struct error *error = launch_start(&failing[i], &launch);
        assert_true(error && strstr(error->message, i ? "/no/such/program" : "refused"));
        assert_true(wait(NULL) < 0 && errno == ECHILD);
        error_destroy(error);
    }
}

static void a_terminal_has_its_size_and_takes_keys(void **state)
{
    (void)state;
    struct launch *launch = started(SHELL("read word </dev/tty; echo got $word; stty size"), LAUNCH_TERMINAL);
    assert_int_equal(write(launch_terminal_fd(launch), "keys\r", 5), 5);
    assert_string_equal(read_output(launch), "keys\r\ngot keys\r\n11 77\r\n");
    assert_int_equal(launch_wait(launch), 0);
    launch_destroy(launch);
}

static void a_command_never_waits_for_its_reader(void **state)
{
    (void)state;
    struct launch *launch = started(SHELL("seq 200000"), LAUNCH_TERMINAL);
    assert_int_equal(launch_wait(launch), 0);
    assert_non_null(strstr(read_output(launch), "\n199999\r\n200000\r\n"));
    launch_destroy(launch);
}

static void a_command_that_is_left_goes_on_writing(void **state)
{
    (void)state;
    struct launch *launch = started(SHELL("sleep 0.1; seq 200000 && exit 5"), LAUNCH_TERMINAL);
    pid_t pid = launch_pid(launch);
    int status;
    launch_destroy(launch);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(status, W_EXITCODE(5, 0));
}

int main(void)
{
    launch_init();
    tracee_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_returns_with_the_program_mapped_and_untraced),
        cmocka_unit_test(the_hook_finds_the_new_program_held),
        cmocka_unit_test(a_command_survives_single_steps_from_its_exec),
        cmocka_unit_test(a_failed_start_leaves_no_child),
        cmocka_unit_test(a_terminal_has_its_size_and_takes_keys),
        cmocka_unit_test(a_command_never_waits_for_its_reader),
        cmocka_unit_test(a_command_that_is_left_goes_on_writing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
