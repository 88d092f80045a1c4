#include "count/paths.h"

#include <errno.h>

#include "base/dict.h"
#include "base/i18n.h"
#include "control/entry_points.h"
#include "control/loop_state.h"
#include "control/stepper.h"
#include "target/tracer.h"

#define LOOK_NS (20 * NS_PER_MS)
#define LOADING_NS (100 * NS_PER_MS)

enum {
    MAX_TRACED_THREADS = 128,
    MAX_PATHS = 100000,
};

enum phase {
    PHASE_STOPPING,
    PHASE_AWAITING_CALL,
    PHASE_IN_CALL,
    PHASE_DONE,
};

struct traced_thread {
    pid_t tid;
    uint64_t cpu_ticks;
    enum phase phase;
    struct stepper stepper;
    struct location function; /* at the entry of the present call */
    uint64_t entry_sp;
    struct dict visited; /* the addresses of the present path */
    VEC(uint32_t) lines;
};

struct path_number {
    uint64_t hash;
    size_t index;
};

struct path_tracing {
    const struct path_request *request;
    struct traced_paths *traced;
    struct live_process process;
    entry_points entries;
    size_t awaited; /* a thread has one breakpoint, so the clones of a function take turns */
    uint64_t deadline_ns;
    VEC(struct traced_thread) threads;
    struct dict numbers; /* of the paths */
    int refusal;
};

static void forget_path(struct traced_thread *thread)
{
    thread->lines.count = 0;
    dict_deinit(&thread->visited);
}

static void end_path(struct path_tracing *tracing, struct traced_thread *thread)
{
    const char *file = thread->function.file;
    uint64_t hash = loop_state_add(0, file, strlen(file));
    hash = loop_state_add(hash, thread->lines.items, thread->lines.count * sizeof *thread->lines.items);
    struct path_number *number = dict_get(&tracing->numbers, &hash);
    if (!number && thread->lines.count && tracing->numbers.count < MAX_PATHS) {
        struct traced_path path = {.function = tracing->entries.items->function, .file = file};
        VEC_APPEND(&path.lines, thread->lines.items, thread->lines.count);
        number = dict_put(&tracing->numbers, &hash, NULL);
        number->index = tracing->traced->paths.count;
        VEC_PUSH(&tracing->traced->paths, path);
    }
    if (number)
        tracing->traced->paths.items[number->index].count++;
    forget_path(thread);
}

/* Optimised code goes to and fro between lines; a path has each once, where it first comes to it. */
static void add_line(struct traced_thread *thread, uint32_t line)
{
    VEC_EACH (known, &thread->lines)
        if (*known == line)
            return;
    if (line)
        VEC_PUSH(&thread->lines, line);
}

static void await_call(const struct path_tracing *tracing, struct traced_thread *thread)
{
    thread->phase = PHASE_AWAITING_CALL;
    stepper_mark(&thread->stepper, MARK_CATCH, tracing->process.catch_entry, UINT64_MAX);
    stepper_start(&thread->stepper, tracing->entries.items[tracing->awaited].address, 0);
}

/* A call that a longjmp has left is dropped once the function is called again from no deeper. */
static void begin_call(struct traced_thread *thread, const struct location *function)
{
    const struct cpu *registers = &thread->stepper.stop.cpu;
    forget_path(thread);
    thread->function = *function;
    thread->entry_sp = cpu_sp(registers);
    stepper_mark(&thread->stepper, MARK_ENTRY, cpu_pc(registers), cpu_sp(registers));
}

/* The loops of inlined calls are theirs, and do not end a path. */
static void add_stop(struct path_tracing *tracing, struct traced_thread *thread,
                     const struct position *position)
{
    const uint64_t pc = cpu_pc(&thread->stepper.stop.cpu);
    if (position->depth == 1) {
        if (dict_find(&thread->visited, &pc) != DICT_NONE)
            end_path(tracing, thread);
        dict_intern(&thread->visited, &pc, NULL);
    }
    if (strcmp(position->levels[0].file, thread->function.file) == 0)
        add_line(thread, position->levels[0].line);
}

/* The thread has come to the function's entry, or to its next stop. */
static void go_on(struct path_tracing *tracing, struct traced_thread *thread)
{
    struct live_process *process = &tracing->process;
    struct stepper *stepper = &thread->stepper;
    const struct cpu *registers = &stepper->stop.cpu;
    live_process_touch(process, thread->tid);
    if (stepper_is_at(stepper, MARK_CATCH)) {
        stepper_start(stepper, live_process_return_address(process, registers), cpu_sp(registers));
        return;
    }
    struct position position;
    live_process_locate(process, cpu_pc(registers), &position);
    if (thread->phase == PHASE_AWAITING_CALL ||
        (!stepper_is_at(stepper, MARK_GOAL) && stepper_is_at(stepper, MARK_ENTRY)))
        begin_call(thread, &position.levels[0]);
    /* A tail call or an exception may have taken it out. */
    if (cpu_sp(registers) <= thread->entry_sp &&
        strcmp(position.levels[0].function, thread->function.function) == 0) {
        add_stop(tracing, thread, &position);
        struct hop hop = live_process_plan_hop(process, &stepper->stop, HOP_ALONG_LINE | HOP_OVER_CALLS);
        if (hop.flow != FLOW_RETURN) {
            thread->phase = PHASE_IN_CALL;
            stepper_mark(stepper, MARK_CATCH, process->catch_entry, cpu_sp(registers) - RETURN_SIZE);
            stepper_start(stepper, hop.goal, hop.least_sp);
            return;
        }
    }
    end_path(tracing, thread);
    tracing->traced->calls++;
    await_call(tracing, thread);
}

static void let_go(struct traced_thread *thread)
{
    if (thread->phase != PHASE_DONE && thread->phase != PHASE_STOPPING)
        stepper_release(&thread->stepper);
    thread->phase = PHASE_DONE;
}

static void serve(struct path_tracing *tracing, struct traced_thread *thread)
{
    if (thread->phase == PHASE_STOPPING) {
        struct tracee_stop stop;
        enum tracee_status status = tracee_poll(thread->tid, &stop);
        if (status == TRACEE_STOPPED && !stop.job_stopped && clock_now_ns() < tracing->deadline_ns) {
            stepper_init(&thread->stepper, tracing->process.pid, thread->tid, &stop);
            await_call(tracing, thread);
        } else if (status != TRACEE_PENDING) {
            if (status == TRACEE_STOPPED)
                tracee_release(thread->tid, &stop);
            thread->phase = PHASE_DONE;
        }
    } else if (thread->phase != PHASE_DONE) {
        enum move move = stepper_poll(&thread->stepper);
        if (move == MOVE_ARRIVED)
            go_on(tracing, thread);
        else if (move != MOVE_GOING)
            let_go(thread);
        if (move == MOVE_EXECUTED)
            tracing->deadline_ns = 0;
    }
}

static int compare_busy_first(const void *left, const void *right)
{
    const struct traced_thread *a = left, *b = right;
    return COMPARE(b->cpu_ticks, a->cpu_ticks);
}

/* Takes in the threads that are new, the busiest first. A sleeper whose call might end early is left for
 * later. */
static void seize_threads(struct path_tracing *tracing)
{
    struct dict known = DICT_OF_KEYS(pid_t);
    size_t kept_count = 0;
    VEC_EACH (thread, &tracing->threads) {
        if (thread->phase != PHASE_DONE) {
            dict_intern(&known, &thread->tid, NULL);
            tracing->threads.items[kept_count++] = *thread;
        } else {
            dict_deinit(&thread->visited);
            VEC_FREE(&thread->lines);
        }
    }
    tracing->threads.count = kept_count;
    pid_list tids = {0};
    VEC(struct traced_thread) newcomers = {0};
    if (kept_count < MAX_TRACED_THREADS)
        proc_list(tracing->process.pid, &tids);
    struct proc_stat stat;
    struct proc_syscall call;
    VEC_EACH (tid, &tids)
        if (dict_find(&known, tid) == DICT_NONE && proc_read_stat(tracing->process.pid, *tid, &stat) &&
            stat.state != 'Z' && stop_effect_of(tracing->process.pid, *tid, &stat, &call) <= STOP_RESTARTS)
            VEC_PUSH(&newcomers, (struct traced_thread){.tid = *tid,
                                                        .cpu_ticks = stat.cpu_ticks,
                                                        .visited = DICT_OF_KEYS(uint64_t)});
    VEC_SORT(&newcomers, compare_busy_first);
    VEC_EACH (thread, &newcomers)
        if (tracing->threads.count < MAX_TRACED_THREADS &&
            !(tracing->refusal = tracee_interrupt(thread->tid)))
            VEC_PUSH(&tracing->threads, *thread);
    VEC_FREE(&newcomers);
    VEC_FREE(&tids);
    dict_deinit(&known);
}

static void await_next_clone(struct path_tracing *tracing)
{
    tracing->awaited = (tracing->awaited + 1) % tracing->entries.count;
    VEC_EACH (thread, &tracing->threads)
        if (thread->phase == PHASE_AWAITING_CALL)
            stepper_redirect(&thread->stepper, tracing->entries.items[tracing->awaited].address);
}

static bool is_cancelled(const struct path_tracing *tracing)
{
    return tracing->request->cancelled && *tracing->request->cancelled;
}

static void trace_threads(void *context)
{
    struct path_tracing *tracing = context;
    for (uint64_t now_ns, look_ns = 0;
         (now_ns = clock_now_ns()) < tracing->deadline_ns && !is_cancelled(tracing);) {
        if (now_ns >= look_ns) {
            seize_threads(tracing);
            if (tracing->entries.count > 1)
                await_next_clone(tracing);
            look_ns = now_ns + LOOK_NS;
        }
        if (!tracing->threads.count)
            break;
        VEC_EACH (thread, &tracing->threads)
            serve(tracing, thread);
        tracee_await(look_ns);
    }
    tracing->deadline_ns = 0;
    VEC_EACH (thread, &tracing->threads) {
        if (thread->phase == PHASE_STOPPING)
            serve(tracing, thread);
        let_go(thread);
        dict_deinit(&thread->visited);
        VEC_FREE(&thread->lines);
    }
    VEC_FREE(&tracing->threads);
}

static struct error *find_function(struct path_tracing *tracing)
{
    const char *pattern = tracing->request->function;
    entry_points *entries = &tracing->entries;
    TRY(live_process_load(&tracing->process));
    if (!entry_points_find(&tracing->process, pattern, entries)) {
        /* A command that has just been started may be loading its libraries. */
        struct timespec loading = clock_timespec(LOADING_NS);
        nanosleep(&loading, NULL);
        TRY(live_process_load(&tracing->process));
        if (!entry_points_find(&tracing->process, pattern, entries))
            return entry_points_missing(&tracing->process, pattern);
    }
    VEC_EACH (entry, entries) {
        if (strcmp(entry->function, entries->items->function) != 0)
            return error_new(_("%s matches both %s and %s; paths are traced for one function"), pattern,
                             entries->items->function, entry->function);
        struct position position;
        live_process_locate(&tracing->process, entry->address, &position);
        if (!*position.levels[0].file)
            return error_new(_("%s has no line numbers, which paths are made of; build it with -g, or "
                               "install its debug package"),
                             entry->function);
    }
    return NULL;
}

static struct error *trace_function(struct path_tracing *tracing)
{
    const char *refusal = stepper_refusal(tracing->process.pid);
    if (refusal)
        return error_new("%s", refusal);
    entry_point_of_catch(&tracing->process);
    uint64_t began_ns = clock_now_ns();
    tracing->deadline_ns = began_ns + tracing->request->duration_ns;
    tracer_run(tracing->process.pid, trace_threads, tracing);
    if (tracing->traced->paths.count)
        return NULL;
    if (tracing->refusal && tracing->refusal != ESRCH)
        return pause_refusal(tracing->process.pid, tracing->refusal);
    return error_new(_("%s was not called in the %.1f s of tracing, other than inlined, or did not return; "
                       "trace for longer, while it is in use"),
                     tracing->entries.items->function, clock_seconds(clock_now_ns() - began_ns));
}

struct error *paths_trace(const struct path_request *request, struct traced_paths *traced)
{
    struct path_tracing tracing = {
        .request = request, .traced = traced, .numbers = DICT_OF(struct path_number, index)};
    *traced = (struct traced_paths){0};
    live_process_init(&tracing.process, request->pid, request->modules, request->symbols);
    struct error *error = find_function(&tracing);
    if (!error)
        error = trace_function(&tracing);
    VEC_FREE(&tracing.entries);
    dict_deinit(&tracing.numbers);
    live_process_deinit(&tracing.process);
    return error;
}

void traced_paths_deinit(struct traced_paths *traced)
{
    VEC_EACH (path, &traced->paths)
        VEC_FREE(&path->lines);
    VEC_FREE(&traced->paths);
}
