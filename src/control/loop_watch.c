#include "control/loop_watch.h"

#include <sys/ptrace.h>

#include "base/i18n.h"
#include "base/random.h"
#include "control/breakpoint.h"
#include "control/loop_nap.h"
#include "control/loop_place.h"
#include "control/loop_progress.h"
#include "control/loop_script.h"
#include "control/loop_state.h"
#include "control/pause.h"
#include "target/tracer.h"

#define TICK_NS (2 * NS_PER_MS)

enum {
    MAX_WATCHED = 64,
    COPY_SIZE = 64 * 1024,
    LOOKS_FOR_SLEEP = 4, /* a thread that sleeps at one look in so many is waiting, not looping */
    LEAST_SAMPLES = 3,
    WORKING_PART = 30, /* of the time */
    SAMPLES_FOR_VERDICT = 20,
    RECURRING_PERCENT = 50,
};

/* The innermost part of a stack as it was. The frames beyond it hardly change, and are read live. */
struct recent_stack {
    struct memory memory;
    struct live_memory live;
    uint64_t address;
    size_t size;
    uint8_t bytes[COPY_SIZE];
};

struct watched {
    pid_t tid;
    bool dropped, interrupted, has_sample;
    unsigned looks, sleeps;
    bool makes_system_calls;
    struct cpu registers;
    struct vectors vectors;
    struct recent_stack stack;

    /* The candidate is the innermost frame of the first stack that has not been seen to return. */
    full_frames first;
    size_t lasting; /* how many frames, from the root */
    int return_fd;  /* a breakpoint on its return address, or -1 */
    uint64_t since_ns;
    VEC(uint64_t) addresses; /* of the candidate, in each sample since */
    VEC(uint64_t) states;
    bool always_leaf;
    struct script_stack script, lasting_script; /* the latest, and its frames that every one has had */
    unsigned script_looks;
    uint64_t first_run_ns; /* its time on a processor, when the watch began */
    size_t strangers; /* samples with another root: on a fiber, or in the middle of throwing an exception */
};

struct watch {
    struct live_process process;
    struct script_reader scripts;
    uint64_t began_ns;
    uint64_t duration_ns, ended_ns;
    size_t thread_count; /* of the process */
    bool memory_moves;
    VEC(struct watched *) threads;
    full_frames frames;
};

static size_t read_recent(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct recent_stack *stack = (const struct recent_stack *)memory;
    uint64_t offset = address - stack->address;
    if (offset >= stack->size || size > stack->size - offset)
        return stack->live.memory.read(&stack->live.memory, address, buffer, size);
    memcpy(buffer, stack->bytes + offset, size);
    return size;
}

static uint64_t run_ns_of(pid_t pid, pid_t tid)
{
    AUTO_CLOSE int fd = proc_open_schedstat(pid, tid);
    struct proc_schedstat counts = {0};
    proc_reread_schedstat(fd, &counts);
    return counts.run_ns;
}

static void choose_threads(struct watch *watch, pid_t pid)
{
    pid_list tids = {0};
    proc_list(pid, &tids);
    watch->thread_count = tids.count;
    VEC_EACH (tid, &tids) {
        struct proc_stat stat;
        if (watch->threads.count == MAX_WATCHED || !proc_read_stat(pid, *tid, &stat) || stat.is_io_worker ||
            (stat.state != 'R' && !script_reader_is_queued(&watch->scripts, *tid)))
            continue;
        struct watched *thread = xcalloc(1, sizeof *thread);
        thread->tid = *tid;
        thread->first_run_ns = run_ns_of(pid, *tid);
        thread->return_fd = -1;
        thread->stack.memory.read = read_recent;
        thread->stack.live = live_memory_of(*tid);
        VEC_PUSH(&watch->threads, thread);
    }
    VEC_FREE(&tids);
}

static void ask_for_sample(struct watch *watch, struct watched *thread)
{
    if (thread->dropped || thread->interrupted)
        return;
    char state = thread_state_letter(watch->process.pid, thread->tid);
    if (state == 'S' && script_reader_is_queued(&watch->scripts, thread->tid))
        return;
    thread->looks++;
    thread->sleeps += state != 'R';
    thread->dropped =
        state == 'Z' || (thread->looks > LOOKS_FOR_SLEEP && thread->sleeps * LOOKS_FOR_SLEEP > thread->looks);
    thread->interrupted = state == 'R' && !thread->dropped && tracee_interrupt(thread->tid) == 0;
}

static void take_sample(struct watch *watch, struct watched *thread)
{
    struct tracee_stop stop;
    enum tracee_status status = tracee_poll(thread->tid, &stop);
    thread->interrupted = status == TRACEE_PENDING;
    if (status != TRACEE_STOPPED)
        return;
    struct recent_stack *stack = &thread->stack;
    stack->address = cpu_sp(&stop.cpu) - RED_ZONE_SIZE;
    stack->size = stack->live.memory.read(&stack->live.memory, stack->address, stack->bytes, COPY_SIZE);
    vectors_read(thread->tid, &thread->vectors);
    script_reader_read(&watch->scripts, thread->tid, &thread->script);
    tracee_release(thread->tid, &stop);
    thread->registers = stop.cpu;
    thread->makes_system_calls |= cpu_call(&stop.cpu) >= 0;
    thread->dropped |= stop.was_cut;
    thread->has_sample = !thread->dropped;
}

static const struct full_frame *from_root(const full_frames *frames, size_t number)
{
    return &frames->items[frames->count - 1 - number];
}

static const char *function_of(const struct watch *watch, const struct full_frame *frame)
{
    const struct raw_frame *raw = &frame->raw;
    return raw->module
               ? symbols_name(watch->process.symbols, raw->module, raw->address - raw->is_return).function
               : "";
}

/* How many frames from the root may be the same calls in the latest stack as in the first. */
static size_t count_shared(const struct watch *watch, const struct watched *thread)
{
    size_t count = 0;
    while (count < thread->lasting && count < watch->frames.count) {
        const struct full_frame *then = from_root(&thread->first, count),
                                *now = from_root(&watch->frames, count);
        if (then->cfa != now->cfa)
            break;
        if (frame_code_address(then) != frame_code_address(now))
            return count + (strcmp(function_of(watch, then), function_of(watch, now)) == 0);
        count++;
    }
    return count;
}

static void set_candidate(struct watched *thread, size_t lasting)
{
    thread->lasting = lasting;

    thread->addresses.count = thread->states.count = 0;
    thread->always_leaf = true;
    close_descriptor(&thread->return_fd);
    thread->strangers = 0;
    if (lasting < 2)
        thread->first.count = 0; /* no frame is left: the next stack begins anew */
    else
        thread->return_fd = breakpoint_open_once(
            thread->tid, from_root(&thread->first, lasting - 2)->registers.value[REGISTER_PC]);
    thread->since_ns = clock_now_ns();
}

static void study_sample(struct watch *watch, struct watched *thread)
{
    struct live_process *process = &watch->process;
    struct registers registers = cpu_registers(&thread->registers);
    struct interpreter *interpreter = watch->scripts.interpreter;
    live_process_touch(process, thread->tid);
    bool is_whole =
        unwind_stack(process->unwinder,
                     &(struct stack_request){process->space, &registers, .memory = &thread->stack.memory,
                                             .full = &watch->frames, .interpreter = interpreter,
                                             .script = &thread->script})
            .end == UNWIND_COMPLETE;
    if (thread->script.frames.count && (is_whole || !interpreter->kind->cross))
        script_stack_keep_shared(&thread->lasting_script, &thread->script, interpreter->scripts,
                                 !thread->script_looks++);
    if (!is_whole)
        return;
    if (!thread->first.count) {
        VEC_APPEND(&thread->first, watch->frames.items, watch->frames.count);
        set_candidate(thread, thread->first.count);
        return;
    }
    size_t shared = count_shared(watch, thread);
    if (!shared && thread->strangers++ <= thread->addresses.count)
        return;
    if (shared < thread->lasting || breakpoint_hits(thread->return_fd)) {
        set_candidate(thread, shared < thread->lasting ? shared : shared - 1);
        return;
    }
    const struct full_frame *frame = from_root(&watch->frames, shared - 1);
    bool is_leaf = frame == watch->frames.items;
    uint64_t state = loop_state_of(frame, &thread->stack.memory, is_leaf);
    if (is_leaf)
        state =
            loop_state_add(state, vectors_bytes(&thread->vectors).data, vectors_bytes(&thread->vectors).size);
    thread->always_leaf &= is_leaf;
    VEC_PUSH(&thread->addresses, frame_code_address(frame));
    VEC_PUSH(&thread->states, state);
}

/* Collects the stops until a time. No stack is unwound while another thread is about to be stopped for it. */
static void collect(struct watch *watch, uint64_t until_ns)
{
    for (bool waiting = true; waiting;) {
        waiting = false;
        VEC_EACH (thread, &watch->threads) {
            if ((*thread)->interrupted)
                take_sample(watch, *thread);
            waiting |= (*thread)->interrupted;
        }
        waiting = waiting && clock_now_ns() < until_ns;
        if (waiting)
            tracee_await(until_ns);
    }
    VEC_EACH (thread, &watch->threads) {
        if ((*thread)->has_sample && !(*thread)->dropped)
            study_sample(watch, *thread);
        (*thread)->has_sample = false;
    }
}

static bool needs_more(const struct watch *watch, uint64_t began_ns)
{
    uint64_t now_ns = clock_now_ns();
    VEC_EACH (each, &watch->threads) {
        const struct watched *thread = *each;
        if (!thread->dropped &&
            now_ns - (thread->first.count ? thread->since_ns : began_ns) < watch->duration_ns)
            return now_ns - began_ns < 2 * watch->duration_ns;
    }
    return false;
}

static void run_watch(void *context)
{
    struct watch *watch = context;
    uint64_t began_ns = watch->began_ns = clock_now_ns();
    struct random random = {began_ns};
    while (needs_more(watch, began_ns)) {
        uint64_t tick_ns = clock_now_ns() + TICK_NS / 2 + random_below(&random, TICK_NS);
        VEC_EACH (thread, &watch->threads)
            ask_for_sample(watch, *thread);
        collect(watch, tick_ns);
        struct timespec tick = clock_timespec(tick_ns);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &tick, NULL);
    }
    watch->ended_ns = clock_now_ns();
    collect(watch, watch->ended_ns + PAUSE_DEADLINE_NS);
}

/* Whether the last quarter of the samples is mostly in states that the first half had. One that gets on has
 * none of them. */
static bool states_recur(const struct watched *thread)
{
    size_t count = thread->states.count, half = count / 2, quarter = count / 4, recurring = 0;
    for (size_t later = count - quarter; later < count; later++) {
        size_t earlier = 0;
        while (earlier < half && thread->states.items[earlier] != thread->states.items[later])
            earlier++;
        recurring += earlier < half;
    }
    return count >= SAMPLES_FOR_VERDICT && recurring * 100 >= quarter * RECURRING_PERCENT;
}

/* Whether the frame was seen at one address in two states. */
static bool states_vary(const struct watched *thread)
{
    for (size_t a = 0; a < thread->states.count; a++)
        for (size_t b = 0; b < a; b++)
            if (thread->addresses.items[a] == thread->addresses.items[b] &&
                thread->states.items[a] != thread->states.items[b])
                return true;
    return false;
}

/* A frame that never changes proves little if it makes calls, as a server's outermost loop shows, or if
 * another thread may yet change what it looks at. */
static const char *evidence_of_no_end(const struct watch *watch, const struct watched *thread)
{
    if (thread->makes_system_calls || thread->sleeps || !states_recur(thread))
        return NULL;
    if (states_vary(thread))
        return _("its frame keeps coming back to the same few states, and no system call was seen");
    if (thread->always_leaf && watch->thread_count == 1)
        return _("none of its registers changes, and there is no other thread to end it");
    return NULL;
}

static bool let_run(void *unused, uint64_t length_ns)
{
    (void)unused;
    struct timespec length = clock_timespec(length_ns);
    return nanosleep(&length, NULL) == 0;
}

static bool may_progress(struct watch *watch, const struct watched *thread)
{
    uint64_t sp = from_root(&thread->first, thread->lasting - 1)->registers.value[REGISTER_SP];
    watch->memory_moves =
        watch->memory_moves || loop_progress_of(&watch->process, sp, let_run, NULL) != PROGRESS_NONE;
    return watch->memory_moves;
}

/* Whether the native frame that has lasted was called by the script, and is not one that runs it. */
static bool is_below_script(const struct watch *watch, const struct watched *thread)
{
    for (size_t i = 0; i + thread->lasting <= thread->first.count; i++)
        if (interpreter_count_loops(watch->scripts.interpreter, &thread->first.items[i].raw, 1))
            return false;
    return true;
}

/* Nothing tells when a script's frame returns, so unless a native call holds it or it has no caller, it may
 * have been called anew between two looks. */
static bool place_loop(struct watch *watch, const struct watched *thread, struct loop *loop)
{
    const struct interpreter *interpreter = watch->scripts.interpreter;
    const struct script_stack *script = &thread->lasting_script;
    bool has_lasted = thread->addresses.count >= LEAST_SAMPLES &&
                      loop->watched_ns >= watch->duration_ns / 2 && !breakpoint_hits(thread->return_fd);
    /* One that waits for its turn in the interpreter wakes often, only to look. */
    if (thread->script_looks &&
        (run_ns_of(watch->process.pid, thread->tid) - thread->first_run_ns) * WORKING_PART <
            watch->duration_ns)
        return false;
    if (script->frames.count && thread->script_looks >= LEAST_SAMPLES) {
        bool is_below = has_lasted && is_below_script(watch, thread);
        loop->or_above = (!is_below || loop->or_above) && script->frames.count > 1;
        if (!is_below)
            loop->watched_ns = watch->ended_ns - watch->began_ns;
        loop->place = module_place(interpreter->scripts, script->frames.items[0].place);
        return true;
    }
    live_process_touch(&watch->process, thread->tid);
    return has_lasted &&
           (loop_place_of(&watch->process, thread->addresses.items, thread->addresses.count, &loop->place) ||
            loop->or_above);
}

static void report(struct watch *watch, const struct watched *thread, loops *found)
{
    struct loop loop = {.tid = thread->tid,
                        .or_above = thread->return_fd < 0,
                        .watched_ns = watch->ended_ns - thread->since_ns};
    if (thread->dropped || !place_loop(watch, thread, &loop))
        return;
    const char *function = loop.place.function;
    double seconds = clock_seconds(loop.watched_ns);
    const char *evidence = loop.or_above || thread->script_looks ? NULL : evidence_of_no_end(watch, thread);
    loop.endless = evidence && !may_progress(watch, thread);
    if (loop.or_above)
        loop.seen = xasprintf(_("was in %s at every look for %.1f s; the loop is in this frame or above"),
                              function, seconds);
    else if (loop.endless)
        loop.seen = xasprintf(_("did not leave %s in %.1f s; %s"), function, seconds, evidence);
    else
        loop.seen = xasprintf(_("did not leave %s in %.1f s"), function, seconds);
    VEC_PUSH(found, loop);
}

void loops_watch(pid_t pid, struct module_set *modules, struct symbols *symbols, uint64_t duration_ns,
                 loops *found)
{
    struct watch watch = {.duration_ns = duration_ns};
    size_t known = found->count;
    live_process_init(&watch.process, pid, modules, symbols);
    script_reader_init(&watch.scripts, &watch.process, modules);
    choose_threads(&watch, pid);
    if (watch.threads.count)
        tracer_run(pid, run_watch, &watch);
    VEC_EACH (each, &watch.threads) {
        struct watched *thread = *each;
        report(&watch, thread, found);
        close_descriptor(&thread->return_fd);
        VEC_FREE(&thread->first);
        VEC_FREE(&thread->addresses);
        VEC_FREE(&thread->states);
        VEC_FREE(&thread->script.frames);
        VEC_FREE(&thread->lasting_script.frames);
        free(thread);
    }
    if (found->count == known)
        loop_nap_watch(&watch.process, &watch.scripts, duration_ns, found);
    VEC_FREE(&watch.threads);
    VEC_FREE(&watch.frames);
    script_reader_deinit(&watch.scripts);
    live_process_deinit(&watch.process);
}

void loops_deinit(loops *found)
{
    VEC_EACH (loop, found)
        free(loop->seen);
    VEC_FREE(found);
}
