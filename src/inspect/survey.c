#include "inspect/survey.h"

#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "runtimes/libc/locks.h"
#include "target/memory_cache.h"

#define EXTRA_NS (250 * NS_PER_MS)
#define GOROUTINES_NS (5 * NS_PER_MS)
#define RESETTLING_NS (20 * NS_PER_MS)

/* Reads through a cache that is emptied now and then, since a survey has no bound on its size. */
struct surveyor {
    struct survey *survey;
    struct unwinder *unwinder;
    struct memory_cache *cache; /* NULL for a core file */
    likely_blocks blocks;
    pid_t tid;
    uint64_t deadline_ns;
    bool has_listed; /* the threads, by one thorough reading */
};

struct survey *survey_create(struct module_set *modules, struct space *space, const struct memory *memory,
                             pid_t pid, unsigned extras)
{
    struct survey *survey = xcalloc(1, sizeof *survey);
    survey->space = space;
    survey->memory = memory;
    survey->extras = extras;
    survey->scripts.modules = modules;
    survey->interpreter = scripts_find(&survey->scripts, space, memory, pid);
    if (extras & SURVEY_TASKS)
        survey->native = scripts_find_native(&survey->scripts, space, memory, pid, NULL);
    /* A script's tasks matter more than the goroutines of a library that it has loaded. */
    if (survey->native && survey->interpreter && survey->interpreter->kind->list_tasks &&
        !survey->native->module->is_executable) {
        interpreter_destroy(survey->native);
        survey->native = NULL;
    }
    return survey;
}

static struct interpreter *go_on(struct surveyor *surveyor)
{
    enum {
        MOST_KEPT_BLOCKS = 512
    };
    struct interpreter *interpreter = surveyor->survey->interpreter;
    if (surveyor->cache && (!surveyor->blocks.count || surveyor->blocks.count > MOST_KEPT_BLOCKS)) {
        surveyor->blocks.count = 0;
        interpreter->memory = memory_cache_begin(surveyor->cache, surveyor->tid, &surveyor->blocks);
    }
    return interpreter;
}

static bool has_time(const struct surveyor *surveyor)
{
    return !surveyor->cache || clock_now_ns() < surveyor->deadline_ns;
}

static void add_values(struct surveyor *surveyor, struct surveyed_thread *thread, bool of_own_code)
{
    thread->values = thread->values ?: xcalloc(thread->stack.frames.count + 1, sizeof *thread->values);
    for (size_t i = 0; i < thread->stack.frames.count; i++) {
        struct interpreter *interpreter = surveyor->survey->interpreter;
        const struct script_frame *frame = &thread->stack.frames.items[i];
        if (location_is_own_file(module_place(interpreter->scripts, frame->place).file) != of_own_code)
            continue;
        if (has_time(surveyor))
            interpreter->kind->read_variables(go_on(surveyor), frame->record, NULL, 0, &thread->values[i]);
        else
            VEC_PUSH(&thread->values[i],
                     (struct variable){xstrdup("..."), xstrdup(""),
                                       xstrdup(_("<not read, to keep the pause short>")), .known = false});
    }
}

static void forget_values(struct surveyed_thread *thread)
{
    for (size_t i = 0; thread->values && i < thread->stack.frames.count; i++)
        variable_list_deinit(&thread->values[i]);
    free(thread->values);
    thread->values = NULL;
}

static void thread_deinit(struct surveyed_thread *thread)
{
    forget_values(thread);
    free(thread->name);
    VEC_FREE(&thread->stack.frames);
}

static struct surveyed_thread read_thread(struct surveyor *surveyor, const struct thread_image *image)
{
    struct interpreter *interpreter = go_on(surveyor);
    struct surveyed_thread thread = {0};
    pid_t tid = libc_thread_id_by_pointer(interpreter->memory, image->thread_pointer)
                    ?: surveyor->cache ? proc_own_tid(image->tid)
                                       : image->tid;
    if (!interpreter->kind->cross)
        interpreter->kind->read_stack(interpreter, tid,
                                      surveyor->has_listed ? READ_AS_USUAL : READ_THOROUGHLY, &thread.stack);
    else if (registers_has(&image->registers, REGISTER_PC))
        unwind_stack(surveyor->unwinder,
                     &(struct stack_request){surveyor->survey->space, &image->registers,
                                             .memory = interpreter->memory, .interpreter = interpreter,
                                             .script = &thread.stack});
    surveyor->has_listed = true;
    if (interpreter->kind->name_thread)
        thread.name = interpreter->kind->name_thread(interpreter, tid, &thread.stack);
    if (interpreter->kind->judge_futex && !image->call.running &&
        (image->call.number == SYS_futex || image->call.number == SYS_restart_syscall))
        thread.wait =
            interpreter->kind->judge_futex(interpreter, tid, &thread.stack, image->call.arguments[0]);
    return thread;
}

static uint64_t count_turns(int schedstat_fd)
{
    struct proc_schedstat counts = {0};
    proc_reread_schedstat(schedstat_fd, &counts);
    return counts.turns;
}

/* A thread that was not stopped may wake, as an event loop does all the time. What is read of it counts if it
 * has slept through that, in the call that its image has. Its values take longer, and may have to be done
 * without. */
static struct surveyed_thread read_sleeper(struct surveyor *surveyor, const struct thread_image *image,
                                           bool with_values)
{
    pid_t pid = surveyor->survey->interpreter->pid;
    AUTO_CLOSE int counts_fd = proc_open_schedstat(pid, image->tid);
    struct surveyed_thread kept = {0};
    uint64_t until_ns = MIN(clock_now_ns() + RESETTLING_NS, surveyor->deadline_ns);
    for (int tries = 0; !tries || clock_now_ns() < until_ns;
         tries++, usleep(RESETTLING_NS / NS_PER_US / 200)) {
        struct proc_syscall call;
        uint64_t turns = count_turns(counts_fd);
        if (!proc_read_syscall(pid, image->tid, &call) || call.running || call.sp != image->call.sp ||
            call.pc != image->call.pc)
            continue;
        memory_cache_renew(surveyor->cache);
        struct surveyed_thread thread = read_thread(surveyor, image);
        bool has_slept = count_turns(counts_fd) == turns;
        thread_deinit(has_slept ? &kept : &thread);
        if (!has_slept)
            continue;
        kept = thread;
        for (int round = 0; with_values && round < 2; round++)
            add_values(surveyor, &kept, round == 0);
        if (!with_values || count_turns(counts_fd) == turns)
            return kept;
        forget_values(&kept);
    }
    struct surveyor late = *surveyor;
    late.deadline_ns = 0;
    for (int round = 0; with_values && round < 2; round++)
        add_values(&late, &kept, round == 0);
    return kept;
}

static void add_task(struct survey *survey, struct interpreter *runtime, struct memory_cache *cache,
                     uint64_t address)
{
    struct task task = {0};
    runtime->kind->read_task(runtime, cache, address, 0, &task);
    if (task.state > TASK_UNCHANGED)
        VEC_PUSH(&survey->tasks,
                 (struct surveyed_task){runtime->kind->name_task(runtime, address, &task), task});
    else
        VEC_FREE(&task.frames);
}

static void add_tasks(struct surveyor *surveyor)
{
    struct survey *survey = surveyor->survey;
    task_list listed = {0};
    scripts_list_tasks(go_on(surveyor), surveyor->cache, survey->space, &listed);
    VEC_EACH (address, &listed) {
        surveyor->blocks.count = 0;
        if (has_time(surveyor))
            add_task(survey, go_on(surveyor), surveyor->cache, *address);
        else
            VEC_PUSH(&survey->unread_tasks, *address);
    }
    VEC_FREE(&listed);
}

static void add_goroutines(struct survey *survey, uint64_t until_ns)
{
    task_list *unread = &survey->unread_tasks;
    size_t done = 0;
    while (done < unread->count && clock_now_ns() < until_ns)
        add_task(survey, survey->native, NULL, unread->items[done++]);
    unread->count -= done;
    if (done)
        memmove(unread->items, unread->items + done, unread->count * sizeof *unread->items);
}

void survey_finish(struct survey *survey)
{
    if (survey->native)
        add_goroutines(survey, UINT64_MAX);
}

void survey_take(struct survey *survey, struct unwinder *unwinder, const struct thread_image *images,
                 size_t count)
{
    unsigned extras = survey->extras;
    if (survey->native && !survey->native->problem) {
        scripts_list_tasks(survey->native, NULL, survey->space, &survey->unread_tasks);
        add_goroutines(survey, clock_now_ns() + GOROUTINES_NS);
    }
    if (!survey->interpreter || survey->interpreter->problem || !count)
        return;
    struct surveyor surveyor = {survey, unwinder, survey->interpreter->pid ? memory_cache_create() : NULL,
                                .tid = images->tid};

    extras &= (survey->interpreter->kind->read_variables ? SURVEY_VALUES : 0U) |
              (survey->interpreter->kind->list_tasks ? SURVEY_TASKS : 0U);
    go_on(&surveyor);
    surveyor.deadline_ns = clock_now_ns() + EXTRA_NS;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&survey->threads, images[i].stopped || !surveyor.cache
                                       ? read_thread(&surveyor, &images[i])
                                       : read_sleeper(&surveyor, &images[i], extras & SURVEY_VALUES));
    for (int round = 0; extras & SURVEY_VALUES && round < 2; round++)
        for (size_t i = 0; i < count; i++)
            if (images[i].stopped)
                add_values(&surveyor, &survey->threads.items[i], round == 0);
    surveyor.deadline_ns = clock_now_ns() + EXTRA_NS;
    if (extras & SURVEY_TASKS && !survey->native)
        add_tasks(&surveyor);
    survey->interpreter->memory = survey->memory;
    VEC_FREE(&surveyor.blocks);
    free(surveyor.cache);
}

void survey_variables(const struct survey *survey, size_t thread, size_t frame, const uint32_t *path,
                      size_t path_length, variable_list *variables)
{
    const struct surveyed_thread *surveyed = &survey->threads.items[thread];
    if (frame >= surveyed->stack.frames.count || !survey->interpreter->kind->read_variables)
        return;
    if (!surveyed->values) {
        survey->interpreter->kind->read_variables(
            survey->interpreter, surveyed->stack.frames.items[frame].record, path, path_length, variables);
        return;
    }
    VEC_EACH (taken, &surveyed->values[frame])
        VEC_PUSH(variables,
                 (struct variable){xstrdup(taken->name), xstrdup(taken->type), xstrdup(taken->value),
                                   taken->is_argument, taken->known, false});
}

void survey_destroy(struct survey *survey)
{
    if (!survey)
        return;
    VEC_EACH (thread, &survey->threads)
        thread_deinit(thread);
    VEC_EACH (task, &survey->tasks) {
        free(task->name);
        VEC_FREE(&task->task.frames);
    }
    VEC_FREE(&survey->threads);
    VEC_FREE(&survey->tasks);
    VEC_FREE(&survey->unread_tasks);
    interpreter_destroy(survey->interpreter);
    interpreter_destroy(survey->native);
    scripts_deinit(&survey->scripts);
    free(survey);
}
