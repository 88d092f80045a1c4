/* The readers of runtimes whose frames lie on the native stack, on real programs whose memory is damaged as
 * it is read. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <sys/wait.h>
#include <xxhash.h>

#include "base/clock.h"
#include "control/pause.h"
#include "runtimes/scripts.h"
#include "tests/unit/workshop.h"
#include "unwind/unwind.h"

enum {
    ROUNDS = 32,
    PAUSES = 4
};

/* One word in `odds` is damaged, and in the same way whenever it is read. */
struct damaged_memory {
    struct memory memory;
    const struct memory *whole;
    uint64_t seed, odds;
};

static size_t read_damaged(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct damaged_memory *damaged = (const struct damaged_memory *)memory;
    size_t count = damaged->whole->read(damaged->whole, address, buffer, size);
    for (uint64_t word = address / WORD_SIZE * WORD_SIZE; damaged->odds && count && word < address + count;
         word += WORD_SIZE) {
        uint64_t hash = XXH3_64bits_withSeed(&word, sizeof word, damaged->seed);
        /* A flipped bit, a small number, all ones, noise, or a pointer to itself. */
        const uint64_t values[] = {
            hash % damaged->odds ? 0 : memory_word(damaged->whole, word) ^ 1UL << (hash >> 58), hash >> 56,
            UINT64_MAX, hash, word | (hash >> 63)};
        for (uint64_t at = word; hash % damaged->odds == 0 && at < word + WORD_SIZE; at++)
            if (at - address < count)
                ((uint8_t *)buffer)[at - address] =
                    ((const uint8_t *)&values[(hash >> 32) % ARRAY_SIZE(values)])[at - word];
    }
    return count;
}

struct trial {
    const char *function; /* that the program is nearly always in */
    struct module_set *modules;
    struct unwinder *unwinder;
    struct scripts scripts;
    uint64_t seed;
    unsigned sound_hits, damaged_hits, damaged_misses;
    bool is_out_of_bounds;
};

static bool read_thread(struct trial *trial, struct interpreter *interpreter, struct space *space,
                        const struct thread_image *image)
{
    struct script_stack stack = {0};
    struct unwind_result result = unwind_stack(
        trial->unwinder, &(struct stack_request){space, &image->registers, .memory = interpreter->memory,
                                                 .interpreter = interpreter, .script = &stack});
    if (interpreter->kind->name_thread)
        free(interpreter->kind->name_thread(interpreter, image->tid, &stack));
    if (interpreter->kind->judge_futex)
        trial->is_out_of_bounds |=
            interpreter->kind->judge_futex(interpreter, image->tid, &stack, 1).kind >= WAIT_KIND_COUNT;
    bool is_hit = false;
    VEC_EACH (frame, scripts_weave(&trial->scripts, interpreter, &stack, result.frames, result.depth))
        is_hit |= frame->role == FRAME_OF_SCRIPT &&
                  strcmp(module_place(frame->module, frame->address).function, trial->function) == 0;
    VEC_FREE(&stack.frames);
    return is_hit;
}

/* Some rounds damage the tables by which the reader is set up, too. */
static bool read_process(struct trial *trial, const struct pause *pause, struct space *space,
                         const struct thread_image *images, unsigned round)
{
    struct damaged_memory memory = {
        {read_damaged}, space_memory(space), trial->seed++, round ? 4U << round % 8 : 0};
    struct interpreter *interpreter =
        scripts_find(&trial->scripts, space, round % 16 == 15 ? &memory.memory : memory.whole, pause->pid);
    bool is_hit = false;
    for (unsigned again = 0; again < (round ? 8 : 1) && interpreter_crosses(interpreter); again++) {
        interpreter->memory = &memory.memory;
        for (size_t i = 0; i < pause->threads.count; i++)
            is_hit |= registers_has(&images[i].registers, REGISTER_PC) &&
                      read_thread(trial, interpreter, space, &images[i]);
        memory.seed = trial->seed++;
    }
    interpreter_destroy(interpreter);
    return is_hit;
}

static void try_paused(struct pause *pause, void *context)
{
    struct trial *trial = context;
    AUTO_FREE struct thread_image *images = pause_images(pause);
    struct space *space = space_create(trial->modules, pause->pid);
    space_touch(space, pause_live_tid(pause), clock_now_ns());
    space_reload(space);
    bool is_hit = read_process(trial, pause, space, images, 0);
    for (unsigned round = 1; is_hit && round <= ROUNDS / PAUSES; round++)
        ++*(read_process(trial, pause, space, images, round + trial->sound_hits * ROUNDS / PAUSES)
                ? &trial->damaged_hits
                : &trial->damaged_misses);
    trial->sound_hits += is_hit;
    space_destroy(space);
}

/* The command finds the tests' targets in $T, and has a folder of its own. */
static void try_program(const char *runtime, const char *command, const char *function)
{
    if (shell(xasprintf("command -v %s >/dev/null", runtime)) != 0)
        skip();
    char *folder = workshop_create();
    AUTO_FREE char *targets = xasprintf("%s/tests/targets", getenv("srcdir") ?: "."),
                   *whole = realpath(targets, NULL);
    AUTO_FREE char *script = xasprintf(
        "cd %s && head -c 4096 /dev/zero >t && export HOME=. TARGET_TALLIES=t T=%s && %s >/dev/null", folder,
        whole, command);
    pid_t pid = fork();
    if (!pid)
        _exit(execlp("sh", "sh", "-c", script, NULL));
    struct trial trial = {function, module_set_create(), unwinder_create(), .seed = 1};
    trial.scripts.modules = trial.modules;
    for (unsigned tries = 0; trial.sound_hits < PAUSES && tries < 600; tries++) {
        usleep(100000);
        error_destroy(pause_run(pid, STOP_UNNOTICED, try_paused, &trial));
    }
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    scripts_deinit(&trial.scripts);
    unwinder_destroy(trial.unwinder);
    module_set_destroy(trial.modules);
    workshop_destroy(folder);
    assert_int_equal(trial.sound_hits, PAUSES);
    assert_false(trial.is_out_of_bounds);
    assert_true(trial.damaged_hits > 0 && trial.damaged_misses > 0);
}

static void a_damaged_jvm_breaks_nothing(void **state)
{
    (void)state;
    try_program("javac", "javac -d . $T/shop/Shop.java && exec java shop.Shop deadlocks waits rally",
                "shop.Shop.rally");
}

static void a_damaged_node_breaks_nothing(void **state)
{
    (void)state;
    try_program("node", "exec node $T/shop/shop.js rally", "rally");
}

static void a_damaged_erlang_breaks_nothing(void **state)
{
    (void)state;
    try_program("erlc", "erlc $T/shop/shop.erl && exec erl -noshell -s shop rally", "shop:rally/1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_jvm_breaks_nothing),
        cmocka_unit_test(a_damaged_node_breaks_nothing),
        cmocka_unit_test(a_damaged_erlang_breaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
