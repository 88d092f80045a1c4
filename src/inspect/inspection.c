#include "inspect/subject.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <xxhash.h>

#include "base/i18n.h"
#include "runtimes/runtimes.h"
#include "waits/call_text.h"

struct subject subject_of_core(const struct core *core, struct symbols *symbols, struct unwinder *unwinder)
{
    return (struct subject){
        .symbols = symbols,
        .unwinder = unwinder,
        .space = core->space,
        .memory = core->memory,
        .pid = core->pid,
        .awaits_downloads = true,
        .threads = core->threads,
        .thread_count = core->thread_count,
    };
}

/* The state was read a moment before the stop, and the registers tell better. */
static enum thread_state state_of(const struct thread_image *image)
{
    if (!image->stopped || image->state == STATE_STOPPED)
        return image->state;
    if (image->call.running)
        return image->state == STATE_ASLEEP ? STATE_RUNNING : image->state;
    return STATE_ASLEEP;
}

static struct unwind_result unwind_thread(struct inspected_thread *thread, const struct subject *subject,
                                          const struct thread_image *image)
{
    if (!registers_has(&image->registers, REGISTER_PC))
        return (struct unwind_result){.end = UNWIND_NEEDS_REGISTERS};
    full_frames frames = {0};
    struct script_stack script = {0}; /* the survey's was read while the thread stood still */
    struct unwind_result stack = unwind_stack(
        subject->unwinder,
        &(struct stack_request){subject->space, &image->registers, .memory = subject->memory, .full = &frames,
                                .interpreter = subject->survey ? subject->survey->interpreter : NULL,
                                .script = &script});
    VEC_FREE(&script.frames);
    thread->unwound = frames.items;
    thread->depth = frames.count;
    VEC_EACH (frame, &frames)
        if (frame->raw.module)
            symbols_prepare(subject->symbols, frame->raw.module);
    return stack;
}

/* glibc keeps no record of the mutex that a thread was refused, but a register may still point into it. One
 * that another thread holds is the likelier: a register may as well point to one that it has taken. */
static void recover_refused(const struct subject *subject, struct waits *waits,
                            const struct thread_image *image, struct wait *wait)
{
    struct proc_syscall wanted = {.number = SYS_futex, .arguments[1] = FUTEX_LOCK_PI};
    for (unsigned round = 0; round < 2 && wait->end.party == END_REFUSED; round++)
        for (unsigned number = 0; number < REGISTER_COUNT && wait->end.party == END_REFUSED; number++) {
            uint64_t found = registers_has(&image->registers, number)
                                 ? libc_contended_pi_mutex(subject->memory, image->registers.value[number])
                                 : 0;
            if (!found)
                continue;
            struct wait_call call;
            wanted.arguments[0] = found;
            wait_call_read(&call, subject->pid, image->tid, &wanted, subject->memory, subject->space,
                           subject->live);
            struct wait judged = waits_judge(waits, &call, NULL, 0);
            if (round || judged.end.party != END_ITSELF)
                *wait = judged;
        }
}

/* Returns the lock that it waits for, or a zeroed one. It asks /proc, so it comes before anything slow. */
static struct lock add_thread(struct inspection *inspection, const struct subject *subject,
                              struct waits *waits, const struct thread_image *image)
{
    struct wait_call call;
    struct phrase text = {0};
    wait_call_read(&call, subject->pid, image->tid, &image->call, subject->memory, subject->space,
                   subject->live);
    call_add_text(&text, &call, subject->memory);
    const struct surveyed_thread *surveyed = subject->survey && subject->survey->threads.count
                                                 ? &subject->survey->threads.items[inspection->threads.count]
                                                 : NULL;
    if (surveyed && call.number == SYS_futex)
        call.futex.script = surveyed->wait;
    struct inspected_thread thread = {
        .tid = image->tid,
        .name =
            strings_intern(&inspection->strings, surveyed && surveyed->name ? surveyed->name : image->name),
        .state = state_of(image),
        .stopped = image->stopped,
        .spared = image->spared,
        .signal = image->signal,
        .wait = NO_WAITING,
        .call = strings_intern(&inspection->strings, text.text),
        .owner_index = NO_INDEX,
        .deadlock_index = NO_INDEX,
    };
    struct unwind_result stack = unwind_thread(&thread, subject, image);
    thread.cut = stack.end != UNWIND_COMPLETE;
    waits->lock = (struct lock){0};
    if (!image->call.running) {
        thread.wait = waits_judge(waits, &call, stack.frames, stack.depth);
        recover_refused(subject, waits, image, &thread.wait);
        waits_detail(waits, &call, subject->memory, image->stopped, &inspection->strings, &thread.wait);
    }
    VEC_PUSH(&inspection->threads, thread);
    return waits->lock;
}

static bool has_function(const struct inspection *inspection, const char *function)
{
    VEC_EACH (thread, &inspection->threads)
        VEC_EACH (frame, &thread->frames)
            if (strcmp(frame->location.function, function) == 0)
                return true;
    return false;
}

/* All threads stood still while their locks were read, so a cycle needs no second look. */
static void find_deadlocks(struct inspection *inspection)
{
    struct inspected_thread *threads = inspection->threads.items;
    AUTO_FREE size_t *next = xcalloc(inspection->threads.count, sizeof *next);
    for (size_t i = 0; i < inspection->threads.count; i++)
        next[i] = threads[i].wait.end.party == END_REFUSED               ? i
                  : threads[i].stopped && wait_blocker(&threads[i].wait) ? threads[i].owner_index
                                                                         : NO_INDEX;
    cycles_find(next, inspection->threads.count, &inspection->deadlocks);
    for (size_t i = 0; i < inspection->deadlocks.count; i++)
        VEC_EACH (member, &inspection->deadlocks.items[i])
            threads[*member].deadlock_index = i;
}

/* The lower, the more a thread tells of why the program is stuck. */
enum rank {
    RANK_DEADLOCKED,
    RANK_CRASHED,
    RANK_RUNNING,
    RANK_NOT_STOPPED,
    RANK_HOLDING,
    RANK_LOCKED_OUT,
    RANK_WAITING,
    RANK_PARKED,
    RANK_COUNT
};

static enum rank rank_of(const struct inspected_thread *thread)
{
    enum wait_kind kind = thread->wait.kind;
    if (thread->deadlock_index != NO_INDEX)
        return RANK_DEADLOCKED;
    if (thread->signal)
        return RANK_CRASHED;
    if (!thread->stopped && !thread->spared)
        return RANK_NOT_STOPPED;
    if (kind == WAIT_NONE)
        return RANK_RUNNING;
    if (thread->holds.count)
        return RANK_HOLDING;
    if (kind == WAIT_MUTEX || kind == WAIT_RWLOCK || kind == WAIT_FILE_LOCK)
        return RANK_LOCKED_OUT;
    return (wait_kind_is_passive(kind) && thread->wait.purpose != PURPOSE_REPLY) || kind == WAIT_SIGNAL ||
                   thread->wait.purpose >= PURPOSE_WORK
               ? RANK_PARKED
               : RANK_WAITING;
}

/* The inspection's strings are equal where their addresses are. A thread that holds a lock stands alone. */
static uint64_t hash_of(const struct inspected_thread *thread)
{
    bool alone = thread->holds.count || rank_of(thread) <= RANK_CRASHED;
    const struct wait *wait = thread->wait.kind == WAIT_SLEEP ? &NO_WAITING : &thread->wait;
    uintptr_t facts[] = {thread->state,
                         thread->stopped,
                         thread->cut,
                         alone ? (uintptr_t)thread : 0,
                         wait->kind,
                         wait->timed,
                         (uintptr_t)wait->object.name,
                         wait->object.address,
                         (uintptr_t)wait->end.id,
                         (uintptr_t)wait->kernel_function};
    uint64_t hash = XXH3_64bits(facts, sizeof facts);
    VEC_EACH (frame, &thread->frames) {
        uintptr_t place[] = {(uintptr_t)frame->location.function, (uintptr_t)frame->location.file,
                             frame->location.line};
        hash = XXH3_64bits_withSeed(place, sizeof place, hash);
    }
    return hash;
}

static void group_threads(struct inspection *inspection)
{
    struct dict hashes = DICT_OF_KEYS(uint64_t);
    for (enum rank rank = 0; rank < RANK_COUNT; rank++) {
        for (size_t i = 0; i < inspection->threads.count; i++) {
            struct inspected_thread *thread = &inspection->threads.items[i];
            if (rank_of(thread) != rank)
                continue;
            thread->group_index = dict_intern(&hashes, &(uint64_t){hash_of(thread)}, NULL);
            VEC_RESIZE(&inspection->groups, hashes.count);
            VEC_PUSH(&inspection->groups.items[thread->group_index], i);
        }
    }
    if (inspection->groups.count)
        inspection->telling_thread = inspection->groups.items[0].items[0];
    dict_deinit(&hashes);
}

struct inspection *inspection_create(const struct subject *subject)
{
    struct inspection *inspection = xcalloc(1, sizeof *inspection);
    inspection->pid = subject->pid;
    struct waits waits = {.symbols = subject->symbols, .is_of_core = !subject->live};
    AUTO_FREE struct lock *locks = xcalloc(subject->thread_count, sizeof *locks);
    for (size_t i = 0; i < subject->thread_count; i++)
        locks[i] = add_thread(inspection, subject, &waits, &subject->threads[i]);
    if (subject->awaits_downloads)
        symbols_await_downloads(subject->symbols);
    for (size_t i = 0; i < subject->thread_count; i++)
        inspection_add_frames(inspection, subject, i);
    inspection_add_tasks(inspection, subject, &waits);
    waits_deinit(&waits);
    if (subject->survey && subject->survey->interpreter && subject->survey->interpreter->problem)
        VEC_PUSH(&inspection->runtime_notes,
                 strings_intern(&inspection->strings, subject->survey->interpreter->problem));
    for (size_t i = 0; i < runtime_count; i++)
        if (runtimes[i].mark && !(runtimes[i].is_of_tasks && subject->survey && subject->survey->native) &&
            has_function(inspection, runtimes[i].mark))
            VEC_PUSH(&inspection->runtime_notes, _(runtimes[i].note));
    inspection_name_locks(inspection, subject, locks);
    find_deadlocks(inspection);
    group_threads(inspection);
    return inspection;
}

void inspection_destroy(struct inspection *inspection)
{
    if (!inspection)
        return;
    VEC_EACH (thread, &inspection->threads) {
        VEC_FREE(&thread->frames);
        free(thread->unwound);
        VEC_FREE(&thread->holds);
        VEC_FREE(&thread->beyond);
    }
    VEC_FREE(&inspection->threads);
    VEC_EACH (group, &inspection->task_groups)
        VEC_FREE(&group->frames);
    VEC_FREE(&inspection->task_groups);
    VEC_FREE(&inspection->tasks);
    VEC_EACH (circle, &inspection->circles)
        VEC_FREE(circle);
    VEC_FREE(&inspection->circles);
    VEC_FREE(&inspection->runtime_notes);
    thread_sets_deinit(&inspection->groups);
    thread_sets_deinit(&inspection->deadlocks);
    strings_deinit(&inspection->strings);
    free(inspection);
}

struct stack_view inspection_stack(const struct inspection *inspection, const struct subject *subject,
                                   size_t thread)
{
    const struct thread_image *image = &subject->threads[thread];
    return (struct stack_view){
        .symbols = subject->symbols,
        .space = subject->space,
        .memory = subject->memory,
        .frames = inspection->threads.items[thread].unwound,
        .depth = inspection->threads.items[thread].depth,
        .vectors = image->has_vectors ? &image->vectors : NULL,
        .thread_pointer = image->thread_pointer,
        .partial = subject->partial,
        .lacks_registers = !image->stopped,
    };
}

void inspection_variables(const struct inspection *inspection, const struct subject *subject, size_t thread,
                          size_t frame, const uint32_t *path, size_t path_length, variable_list *variables)
{
    if (thread >= inspection->threads.count || frame >= inspection->threads.items[thread].frames.count)
        return;
    const struct inspected_frame *inspected = &inspection->threads.items[thread].frames.items[frame];
    struct stack_view stack = inspection_stack(inspection, subject, thread);
    if (inspected->is_script)
        survey_variables(subject->survey, thread, inspected->script_index, path, path_length, variables);
    else
        variables_read(&stack, inspected->physical, inspected->inlined_index, path, path_length, variables);
}
