#include "session/intake.h"

#include "base/clock.h"
#include "base/i18n.h"
#include "base/text.h"
#include "runtimes/scripts.h"
#include "session/counts.h"
#include "session/desk.h"
#include "session/gains.h"
#include "session/keeper.h"
#include "session/symbolizer.h"
#include "session/troubles.h"

/* A display frozen for so long that this much is held back moves on by that much. */
enum {
    MOST_HELD_FRAMES = 16 << 20
};

struct worked_wait {
    wait_id plain;
    enum kernel_work work;
    wait_id id;
};

void intake_init(struct session *session)
{
    session->intake = (struct intake){
        .thread_ids = DICT_OF(struct thread_by_tid, id),
        .processes = DICT_OF(struct known_process, living),
        .worked_waits = DICT_OF(struct worked_wait, id),
        .far_ends = DICT_OF_KEYS(uint64_t),
        .deadlocks = DICT_OF(struct known_deadlock, first_member),
        .waits.symbols = session->symbols,
    };
}

static void forget_thread(struct known_thread *thread)
{
    VEC_FREE(&thread->frames);
    VEC_FREE(&thread->raw_frames);
    VEC_FREE(&thread->kernel_frames);
    free(thread->call);
    raw_snapshot_destroy(thread->snapshot);
    *thread = (struct known_thread){0};
}

void intake_deinit(struct intake *intake)
{
    VEC_EACH (thread, &intake->threads)
        forget_thread(thread);
    VEC_FREE(&intake->threads);
    dict_deinit(&intake->thread_ids);
    VEC_FREE(&intake->modules);
    VEC_FREE(&intake->module_ids);
    VEC_FREE(&intake->held);
    VEC_FREE(&intake->held_frames);
    VEC_FREE(&intake->joined);
    glimpser_deinit(&intake->glimpser);
    waits_deinit(&intake->waits);
    dict_deinit(&intake->processes);
    dict_deinit(&intake->worked_waits);
    dict_deinit(&intake->far_ends);
    dict_deinit(&intake->deadlocks);
}

static module_id put_module(struct session *session, const struct module *module,
                            const struct symbols_status *status)
{
    if (!module)
        return profile_put_module(session->profile,
                                  &(struct profile_module){.path = "[unknown]", .has_lines = true});
    /* Generated code has no build id, and an address in it means something in one process only. The paths of
     * scripts mean something in one root only. */
    bool is_local = module->kind == MODULE_JIT ||
                    (module->kind == MODULE_SCRIPT && module->rights != module->rights_here);
    AUTO_FREE char *process = is_local ? xasprintf("%s:%d", session->facts.host, module->pid) : NULL;
    return profile_put_module(session->profile, &(struct profile_module){
                                                    .path = module->shown_path,
                                                    .build_id = process ? process : module->build_id,
                                                    .is_executable = module->is_executable,
                                                    .has_lines = status->has_lines,
                                                    .note = status->note ? status->note : module->problem,
                                                    .rights = module->rights_here,
                                                });
}

void intake_describe_module(struct session *session, const struct module *module,
                            const struct symbols_status *status)
{
    put_module(session, module, status);
}

module_id intake_module(struct session *session, const struct module *module)
{
    struct intake *intake = &session->intake;
    size_t place = module ? module->index + 1 : 0;
    if (place >= intake->module_ids.count)
        VEC_RESIZE(&intake->module_ids, place + 1);
    if (!intake->module_ids.items[place]) {
        /* It is not said to lack lines before they have been looked for. */
        module_id id = put_module(session, module, &(struct symbols_status){.has_lines = true});
        intake->module_ids.items[place] = id + 1;
        if (id >= intake->modules.count)
            VEC_RESIZE(&intake->modules, id + 1);
        intake->modules.items[id].module = module;
        if (module)
            symbols_prepare(session->symbols, module);
    }
    return intake->module_ids.items[place] - 1;
}

/* Not translated: they are the names of rows, in JSON too. */
static const char *name_without_module(uint64_t address)
{
    static const char *const names[BLIND_SPOT_END] = {
        "[unknown]",
        [BLIND_UNSEEN] = "[did not stop]",
        [BLIND_REFUSED] = "[ptrace refused]",
        [BLIND_EXITING] = "[exiting]",
        [BLIND_FORKED] = "[just forked]",
        [BLIND_NEWBORN] = "[not yet started]",
        [BLIND_STACKLESS] = "[exec or exit]",
        [BLIND_IO_WORKER] = "[io_uring worker]",
        [BLIND_UNSAMPLED] = "[between samples]",
        [BLIND_UNEXPLAINED] = "[not explained]",
    };
    return names[address < BLIND_SPOT_END ? address : 0];
}

/* At exit it traces the program's threads, and gives up if we happen to hold one. */
static bool is_leak_sanitizer(const struct module *module, const char *function)
{
    return (strstr(module->path, "san.so") && text_matches_path("lib[al]san.so*", module->path)) ||
           (*function == '_' && text_matches("__[al]san[_:]*", function));
}

frame_id intake_frame(struct session *session, const struct raw_frame *raw)
{
    bool added;
    const struct profile_frame frame = {
        .address = raw->address,
        .module = intake_module(session, raw->module),
        .flags = (raw->is_return ? FRAME_RETURN : 0U) | (raw->inferred ? FRAME_INFERRED : 0U) |
                 raw->role * FRAME_ROLE_UNIT,
    };
    frame_id id = profile_put_frame(session->profile, &frame, &added);
    if (!added)
        return id;
    struct location location = {
        .function = name_without_module(raw->address), .file = "", .function_file = ""};
    if (raw->module) {
        location = symbols_name(session->symbols, raw->module, frame_inner_address(&frame));
        symbolizer_want_name(session, id);
        session->intake.has_event_loop |= scripts_run_tasks(raw->module, location.file);
        session->intake.has_leak_sanitizer |= is_leak_sanitizer(raw->module, location.function);
    }
    profile_name_frame(session->profile, id, &location, 1);
    return id;
}

static void take_thread(struct session *session, struct known_thread *thread, const struct fed_thread *fed)
{
    bool is_task = thread_kind_is_task(fed->kind);
    if (thread->kind != THREAD_CARRIER ||
        strcmp(profile_thread(session->profile, thread->id)->executable, fed->executable) != 0)
        thread->kind = fed->kind;
    thread->process = is_task ? dict_intern(&session->intake.processes, &(int64_t){fed->pid}, NULL)
                              : vitals_take_thread(session, fed, !thread->tid);
    thread->pid = fed->pid;
    thread->tid = fed->tid;
    thread->id = profile_put_thread(session->profile, &(struct profile_thread){
                                                          .host = session->facts.host,
                                                          .pid = fed->pid,
                                                          .tid = fed->tid,
                                                          .start = fed->start_ticks,
                                                          .name = fed->name,
                                                          .executable = fed->executable,
                                                          .kind = thread->kind,
                                                      });
    if (is_task)
        return;
    ((struct thread_by_tid *)dict_put(&session->intake.thread_ids, &fed->tid, NULL))->id = thread->id;
    if (fed->has_execed)
        counts_note_exec(session, fed->pid, fed->executable);
}

/* Makes room for `fresh` items before the last `kept`. */
#define KEEP_OUTER(vec, fresh, kept) \
    do { \
        VEC_RESERVE(vec, (fresh) + (kept) + 1); \
        memmove((vec)->items + (fresh), (vec)->items + (vec)->count - (kept), \
                (kept) * sizeof *(vec)->items); \
        (vec)->count = (fresh) + (kept); \
    } while (0)

/* Every stack of a thread that runs goroutines begins in Go's runtime. */
static void notice_carrier(struct session *session, struct known_thread *thread)
{
    struct location chain[MAX_INLINE_DEPTH];
    size_t length =
        profile_frame_chain(session->profile, thread->frames.items[thread->frames.count - 1], chain);
    if (!length || strncmp(chain[length - 1].function, "runtime.", strlen("runtime.")) != 0)
        return;
    struct profile_thread details = *profile_thread(session->profile, thread->id);
    details.kind = thread->kind = THREAD_CARRIER;
    profile_put_thread(session->profile, &details);
    session->intake.has_goroutines = true;
}

static void take_stack(struct session *session, struct known_thread *thread, const struct batch *batch,
                       const struct fed_stack *stack)
{
    KEEP_OUTER(&thread->frames, stack->fresh, stack->kept);
    KEEP_OUTER(&thread->raw_frames, stack->fresh, stack->kept);
    for (size_t i = 0; i < stack->fresh; i++) {
        thread->raw_frames.items[i] = batch->frames.items[stack->first + i];
        thread->frames.items[i] = intake_frame(session, &thread->raw_frames.items[i]);
    }
    if (thread->kind == THREAD_PLAIN && !stack->kept && stack->fresh)
        notice_carrier(session, thread);
    thread->gates =
        waits_count_gates(&session->intake.waits, thread->raw_frames.items, thread->raw_frames.count);
    thread->cut = stack->cut;
    thread->is_described = false;
}

static void take_kernel_stack(struct session *session, struct known_thread *thread, const struct batch *batch,
                              const struct fed_stack *stack)
{
    thread->kernel_frames.count = 0;
    for (size_t i = 0; i < stack->fresh; i++)
        VEC_PUSH(&thread->kernel_frames, intake_frame(session, &batch->frames.items[stack->first + i]));
}

static void take_wait(struct known_thread *thread, const struct wait_call *call)
{
    if (!thread->call)
        thread->call = xmalloc(sizeof *thread->call);
    *thread->call = *call;
    thread->is_described = false;
}

static void release_held(struct session *session)
{
    struct intake *intake = &session->intake;
    VEC_EACH (held, &intake->held) {
        held->sample.frames = intake->held_frames.items + held->first_frame;
        profile_add_sample(session->profile, &held->sample);
    }
    VEC_FREE(&intake->held);
    VEC_FREE(&intake->held_frames);
}

static void deliver(struct session *session, const struct sample *sample)
{
    struct intake *intake = &session->intake;
    intake->samples += sample->count;
    if (session->recorder) {
        keeper_add_sample(session, sample);
    } else if (intake->frozen) {
        VEC_PUSH(&intake->held, (struct held_sample){*sample, intake->held_frames.count});
        VEC_APPEND(&intake->held_frames, sample->frames, sample->depth);
        if (intake->held_frames.count > MOST_HELD_FRAMES)
            release_held(session);
    } else {
        profile_add_sample(session->profile, sample);
    }
}

/* A thread that runs in the kernel has a wait too, of no kind. */
static wait_id with_work(struct session *session, wait_id plain, enum kernel_work work)
{
    struct worked_wait *known =
        dict_put(&session->intake.worked_waits, &(struct worked_wait){plain, work, 0}, NULL);
    if (!known->id) {
        struct profile_wait wait = *profile_wait(session->profile, plain);
        wait.work = work;
        known->id = profile_put_wait(session->profile, &wait);
    }
    return known->id;
}

static void add_kernel_frames(struct intake *intake, const struct known_thread *thread, struct sample *sample)
{
    intake->joined.count = 0;
    VEC_APPEND(&intake->joined, thread->kernel_frames.items, thread->kernel_frames.count);
    VEC_APPEND(&intake->joined, sample->frames, sample->depth);
    sample->frames = intake->joined.items;
    sample->depth = intake->joined.count;
}

static void take_sample(struct session *session, struct known_thread *thread, const struct fed_sample *fed)
{
    if (!fed->weight_ns ||
        (session->recorder && session->options.sampler.tasks && !thread_kind_is_task(thread->kind)))
        return;
    thread->is_waiting = fed->has_wait && thread->call;
    if (thread->is_waiting)
        far_ends_describe(session, thread, fed);
    struct sample sample = {
        .time_ns = fed->time_ns,
        .count = fed->count,
        .new_waits = fed->new_waits,
        .thread = thread->id,
        .wait = thread->is_waiting ? thread->wait : NO_WAIT,
        .cut = thread->cut,
        .frames = thread->gates ? thread->frames.items + thread->gates : thread->frames.items,
        .depth = thread->frames.count - thread->gates,
    };
    struct {
        enum thread_state state;
        uint64_t weight_ns;
        enum kernel_work work;
    } parts[] = {{fed->state, fed->weight_ns - fed->queued_ns - fed->waking_ns, fed->work},
                 {STATE_QUEUED, fed->queued_ns, KERNEL_NOTHING},
                 {STATE_RUNNING, fed->waking_ns, KERNEL_RUNNING}};
    wait_id freeze = vitals_process(&session->intake, thread->process)->freeze;
    if (freeze != NO_WAIT) {
        memset(parts, 0, sizeof parts);
        parts[0].state = STATE_STOPPED;
        parts[0].weight_ns = fed->weight_ns;
        sample.wait = freeze;
    }
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        sample.state = parts[i].state;
        sample.weight_ns = parts[i].weight_ns;
        if (sample.weight_ns) {
            struct sample whole = sample;
            if (parts[i].work)
                whole.wait = with_work(session, sample.wait, parts[i].work);
            if (fed->has_kernel_frames)
                add_kernel_frames(&session->intake, thread, &whole);
            deliver(session, &whole);
            if (thread->snapshot)
                symbolizer_want_arguments(session, thread->snapshot, &sample);
            thread->snapshot = NULL;
            sample.count = 0;
        }
        sample.time_ns += sample.weight_ns;
        sample.new_waits = 0;
        sample.wait = NO_WAIT;
    }
}

static void take_event(struct session *session, const struct batch *batch, struct feed_event *event)
{
    if (event->key >= session->intake.threads.count)
        VEC_RESIZE(&session->intake.threads, event->key + 1);
    struct known_thread *thread = &session->intake.threads.items[event->key];
    if (event->kind == FEED_STACK || event->kind == FEED_SNAPSHOT) {
        raw_snapshot_destroy(thread->snapshot);
        thread->snapshot = NULL;
    }
    switch (event->kind) {
    case FEED_THREAD:
        take_thread(session, thread, event->thread);
        break;
    case FEED_STACK:
        take_stack(session, thread, batch, &event->stack);
        break;
    case FEED_KERNEL_STACK:
        take_kernel_stack(session, thread, batch, &event->stack);
        break;
    case FEED_WAIT:
        take_wait(thread, &batch->waits.items[event->wait]);
        break;
    case FEED_SAME_WAIT:
        take_wait(thread, session->intake.threads.items[event->other_key].call);
        break;
    case FEED_SNAPSHOT:
        thread->snapshot = event->snapshot;
        event->snapshot = NULL;
        break;
    case FEED_SAMPLE:
        take_sample(session, thread, &event->sample);
        break;
    case FEED_FAULT:
        gains_add_tick(session, thread, event->address);
        break;
    case FEED_THREAD_END:
        vitals_end_thread(session, thread->process);
        forget_thread(thread);
        break;
    }
}

static void mark_clock(struct session *session)
{
    const struct sampler_progress *progress = &session->intake.progress;
    if (!progress->watched_ns || progress->origin_ns == session->intake.marked_origin_ns)
        return;
    session->intake.marked_origin_ns = progress->origin_ns;
    uint64_t time_ns = session->facts.watched_ns;
    uint64_t unix_ns = clock_read_ns(CLOCK_REALTIME) - clock_now_ns() + progress->origin_ns + time_ns;
    profile_add_clock_mark(session->profile, (struct clock_mark){time_ns, unix_ns});
}

static const char *offer_tasks(struct session *session)
{
    if (atomic_load(&session->takes_tasks) || session->intake.progress.script_problem)
        return NULL;
    if (session->intake.has_goroutines)
        return _("Goroutines that wait are on no thread; --tasks, or A on the screen, shows them.");
    return session->intake.has_event_loop
               ? _("It runs an event loop; --tasks, or A on the screen, shows where its tasks wait.")
               : NULL;
}

static void update_facts(struct session *session)
{
    const struct sampler_progress *progress = &session->intake.progress;
    struct run_facts *facts = &session->facts;
    enum engine engine = session->options.sampler.engine;
    if (engine == ENGINE_AUTO)
        engine = progress->perf_ticks > progress->ptrace_ticks ? ENGINE_PERF : ENGINE_PTRACE;
    mark_clock(session);
    facts->engine = engine_name(engine);
    facts->watched_ns = progress->watched_ns;
    facts->has_all_goroutines = progress->has_all_goroutines && !progress->script_problem;
    if (progress->watched_ns) {
        facts->rate_hz = (double)progress->ticks / clock_seconds(progress->watched_ns);
        facts->loss_percent = 100 * (double)progress->lost_ns / (double)progress->watched_ns;
        facts->late_percent = 100 * (double)progress->late_ns / (double)progress->watched_ns;
    }
    profile_set_facts(session->profile, facts);
    troubles_note(session->profile, progress, session->options.sampler.engine,
                  session->intake.has_leak_sanitizer);
    if (atomic_load(&session->takes_kernel))
        troubles_note_kernel(session->profile, progress);
    profile_set_note(session->profile, NOTE_OF_TASKS, offer_tasks(session));
    session->version++;
}

static struct batch *next_batch(struct session *session)
{
    LOCK_SCOPE(&session->sampling);
    return session->sampler ? sampler_take(session->sampler) : NULL;
}

void intake_drain(struct session *session)
{
    struct intake *intake = &session->intake;
    if (atomic_load(&session->takes_memory))
        gains_begin(session);
    for (struct batch *batch; (batch = next_batch(session)); batch_destroy(batch)) {
        VEC_EACH (event, &batch->events)
            take_event(session, batch, event);
        intake->progress = batch->progress;
        if (!intake->frozen)
            update_facts(session);
        vitals_mark_sizes(session);
        gains_update(session, batch->progress.is_last || session->is_finishing);
        if (session->keeper.has_stalled)
            desk_set_phase(session, SESSION_STOPPED);
        else if (batch->progress.is_last)
            desk_set_phase(session, batch->progress.live_pid ? SESSION_STOPPED : SESSION_TARGET_ENDED);
    }
}

void intake_freeze(struct session *session, bool frozen)
{
    if (session->intake.frozen && !frozen && session->sampler) {
        release_held(session);
        update_facts(session);
    }
    bool thaws = session->intake.frozen && !frozen;
    session->intake.frozen = frozen;
    if (thaws)
        gains_publish(session);
}
