/* The inspector's thread: it reads the process, has the holder step it, and publishes what it finds. */
#include <inttypes.h>
#include <sys/eventfd.h>

#include "base/i18n.h"
#include "base/thread.h"
#include "session/inspector_state.h"
#include "session/inspector_values.h"

#define LOOK_NS (100 * NS_PER_MS)

struct work {
    struct inspector *inspector;
    struct live_process process;
    struct thread_image *images;
    struct subject subject;
    bool has_news; /* the images are newer than the inspection */
    bool over;
    pid_t warned_tid; /* a spared thread that the next step key stops */

    /* The screen owns a stop once it has taken it, and frees it only when it has taken the next one. */
    const struct inspection *inspection;
    uint32_t serial;
    size_t thread, frame;
    struct value_tree values;
};

struct step_job {
    struct work *work;
    const struct inspector_request *request;
    pid_t tid;
    struct step_frame frame;
    struct inspector_stop *stop;
    enum move move;
};

static void announce(struct inspector *inspector)
{
    eventfd_write(inspector->fd, 1);
}

static void set_phase(struct inspector *inspector, enum inspector_phase phase)
{
    LOCK_SCOPE(&inspector->lock);
    inspector->status.phase = phase;
    if (phase == INSPECTOR_STEPPING || phase == INSPECTOR_LOOPING)
        inspector->status.stepped_ns = clock_now_ns();
    announce(inspector);
}

static void take_images(struct work *work, const struct pause *pause)
{
    free(work->images);
    work->subject.threads = work->images = pause_images(pause);
    work->subject.thread_count = pause->threads.count;
    work->has_news = true;
    if (pause->threads.count) {
        live_process_touch(&work->process, pause_live_tid(pause));
        space_reload(work->process.space);
    }
}

static void first_look(struct pause *pause, const atomic_bool *cancelled, void *context)
{
    (void)cancelled;
    struct work *work = context;
    take_images(work, pause);
    LOCK_SCOPE(&work->inspector->lock);
    work->inspector->status.paused_ns = pause->began_ns;
}

static void look_for_news(struct pause *pause, const atomic_bool *cancelled, void *context)
{
    (void)cancelled;
    if (pause_has_news(pause) && pause_refresh(pause))
        take_images(context, pause);
}

static void run_step(struct pause *pause, const atomic_bool *cancelled, void *context)
{
    struct step_job *job = context;
    const struct paused_thread *before = pause_find(pause, job->tid);
    struct stepper stepper;
    stepper_init(&stepper, pause->pid, job->tid, &before->stop);
    stepper.cancelled = cancelled;
    stepper.pause = pause;
    if (job->request->kind == REQUEST_LOOP) {
        /* With the others paused, a loop that waits for one of them would seem to have no end. */
        pause_release_others(pause, job->tid);
        job->move = loop_step(&stepper, &job->work->process, &job->frame, &job->stop->loop);
    } else {
        job->move = step_from(&stepper, &job->work->process, job->request->step, &job->frame);
    }
    struct paused_thread *after = pause_find(pause, job->tid);
    after->stopped = stepper_halt(&stepper);
    after->state = stepper.stop.in_wait ? STATE_ASLEEP : STATE_RUNNING;
    after->asked_ns = clock_now_ns();
    pause_refresh(pause);
    take_images(job->work, pause);
}

static void on_hold(struct work *work, hold_job *job, void *context)
{
    work->over |= !hold_run(work->inspector->hold, job, context) || !work->subject.thread_count;
}

static struct inspector_frame *read_frame(struct work *work, size_t index)
{
    struct inspector_frame *frame = xcalloc(1, sizeof *frame);
    *frame = (struct inspector_frame){.serial = work->serial, .thread = work->thread, .frame = index};
    const struct inspected_thread *thread = &work->inspection->threads.items[work->thread];
    if (index >= thread->frames.count)
        return frame;
    value_tree_read(&work->values, work->inspection, &work->subject, frame);
    const struct inspected_frame *inspected = &thread->frames.items[index];
    const struct session_options *options = work->inspector->options;
    if (*inspected->location.file && inspected->module)
        frame->source = source_cache_get(&work->inspector->sources, inspected->location.file,
                                         inspected->module, options->source_maps, options->source_map_count);
    uint64_t pc = thread->unwound[inspected->physical].registers.value[REGISTER_PC];
    instruction_at(work->process.decoder, work->subject.memory, pc);
    AUTO_FREE char *text = instruction_text(work->process.decoder);
    frame->instruction = xasprintf("%#" PRIx64 "  %s", pc, text);
    return frame;
}

static void publish_frame(struct work *work)
{
    struct inspector_frame *frame = read_frame(work, work->frame);
    LOCK_SCOPE(&work->inspector->lock);
    inspector_frame_destroy(work->inspector->frame);
    work->inspector->frame = frame;
}

/* Keeps to a thread, and to a frame of it, as far as they are still there. */
static void select_again(struct work *work, pid_t tid, const struct step_frame *wanted)
{
    const struct inspection *inspection = work->inspection;
    work->thread = inspection->telling_thread;
    VEC_EACH (thread, &inspection->threads)
        if (thread->tid == tid)
            work->thread = (size_t)(thread - inspection->threads.items);
    const struct inspected_thread *thread = &inspection->threads.items[work->thread];
    work->frame = thread->telling_frame;
    VEC_EACH (frame, &thread->frames)
        if (wanted && !frame->is_script && frame->physical == wanted->physical &&
            frame->inlined_index == wanted->inlined_index)
            work->frame = (size_t)(frame - thread->frames.items);
}

/* Takes over `stop`. */
static void publish_stop(struct work *work, struct inspector_stop *stop, pid_t tid,
                         const struct step_frame *frame)
{
    struct subject *subject = &work->subject;
    survey_destroy(subject->survey);
    subject->frames = work->inspector->options->frames;
    subject->survey = survey_create(work->inspector->modules, subject->space, subject->memory,
                                    subject->live ? subject->pid : 0, 0);
    survey_take(subject->survey, subject->unwinder, subject->threads, subject->thread_count);
    work->inspection = stop->inspection = inspection_create(&work->subject);
    work->has_news = false;
    select_again(work, tid, frame);
    stop->serial = ++work->serial;
    stop->thread = work->thread;
    stop->frame = work->frame;
    struct inspector_frame *selected = read_frame(work, work->frame);
    struct inspector *inspector = work->inspector;
    LOCK_SCOPE(&inspector->lock);
    inspector_stop_destroy(inspector->stop);
    inspector_frame_destroy(inspector->frame);
    inspector->stop = stop;
    inspector->frame = selected;
}

static struct inspector_stop *new_stop(void)
{
    return xcalloc(1, sizeof(struct inspector_stop));
}

void inspector_stop_destroy(struct inspector_stop *stop)
{
    if (!stop)
        return;
    inspection_destroy(stop->inspection);
    loop_report_deinit(&stop->loop);
    free(stop);
}

static const char *remark_on(enum move move)
{
    switch (move) {
    case MOVE_GOING:
        return _("There is no caller to step out to.");
    case MOVE_CANCELLED:
        return _("The step was ended before it got there.");
    case MOVE_JOB_STOPPED:
        return _("A signal has stopped the process during the step.");
    case MOVE_EXECUTED:
        return _("The process has begun another program during the step.");
    case MOVE_GONE:
        return _("The thread has ended during the step.");
    default:
        return NULL;
    }
}

static void insist(struct pause *pause, const atomic_bool *cancelled, void *context)
{
    (void)cancelled;
    struct step_job *job = context;
    pause_insist(pause, job->tid);
    take_images(job->work, pause);
}

static void refuse_step(struct step_job *job, bool is_spared)
{
    struct work *work = job->work;
    if (!is_spared)
        job->stop->remark = _("This thread will not stop, so it cannot be stepped.");
    else if (work->warned_tid != job->tid)
        job->stop->remark =
            _("A stop may end this thread's system call early, or come only at its end. Press "
              "the key again to stop it all the same.");
    else
        on_hold(work, insist, job);
    work->warned_tid = is_spared && work->warned_tid != job->tid ? job->tid : 0;
    if (work->over)
        inspector_stop_destroy(job->stop);
    else
        publish_stop(work, job->stop, job->tid, NULL);
}

static void step(struct work *work, const struct inspector_request *request)
{
    const struct inspected_thread *thread = &work->inspection->threads.items[work->thread];
    struct step_job job = {.work = work, .request = request, .tid = thread->tid, .stop = new_stop()};
    job.stop->remark =
        thread->stopped && work->frame < thread->frames.count && thread->frames.items[work->frame].is_script
            ? _("Only native frames can be stepped; --frames native shows the interpreter's.")
            : stepper_refusal(work->process.pid);
    if (job.stop->remark) {
        publish_stop(work, job.stop, job.tid, NULL);
        return;
    }
    if (!thread->stopped || !thread->frames.count) {
        refuse_step(&job, thread->spared);
        return;
    }
    const struct inspected_frame *from = &thread->frames.items[work->frame];
    job.frame = (struct step_frame){from->physical, from->inlined_index};
    inspector_frame_destroy(
        read_frame(work, work->frame + 1)); /* to compare with, should it end in the caller */
    value_tree_age(&work->values);
    set_phase(work->inspector, request->kind == REQUEST_LOOP ? INSPECTOR_LOOPING : INSPECTOR_STEPPING);
    on_hold(work, run_step, &job);
    if (work->over) {
        inspector_stop_destroy(job.stop);
        return;
    }
    job.stop->remark = remark_on(job.move);
    job.stop->by_instruction = request->kind == REQUEST_STEP && request->step == STEP_INSTRUCTION;
    bool has_frame = request->kind == REQUEST_LOOP ? job.stop->loop.verdict != LOOP_NOT_FOUND
                                                   : job.move == MOVE_ARRIVED || job.move == MOVE_GOING;
    publish_stop(work, job.stop, job.tid, has_frame ? &job.frame : NULL);
    set_phase(work->inspector, INSPECTOR_PAUSED);
}

static void serve(struct work *work, const struct inspector_request *request)
{
    if (request->kind == REQUEST_TOGGLE) {
        value_tree_toggle(&work->values, request->row_id);
        publish_frame(work);
    } else if (request->kind != REQUEST_SELECT) {
        step(work, request);
    } else if (request->serial == work->serial) {
        work->thread = request->thread;
        work->frame = request->frame;
        publish_frame(work);
    }
}

/* False if none has come for a while. */
static bool next_request(struct work *work, struct inspector_request *request)
{
    struct inspector *inspector = work->inspector;
    struct timespec until = clock_timespec(clock_now_ns() + LOOK_NS);
    LOCK_SCOPE(&inspector->lock);
    if (inspector->status.busy || inspector->stop)
        announce(inspector);
    inspector->status.busy = inspector->requests.count > 0;
    if (!inspector->requests.count && !inspector->ending)
        pthread_cond_clockwait(&inspector->requested, &inspector->lock, CLOCK_MONOTONIC, &until);
    work->over |= inspector->ending;
    if (work->over || !inspector->requests.count)
        return false;
    *request = inspector->requests.items[0];
    memmove(inspector->requests.items, inspector->requests.items + 1,
            --inspector->requests.count * sizeof *request);
    if (inspector->hold)
        hold_cancel(inspector->hold, false);
    return true;
}

static void follow_process(struct work *work)
{
    on_hold(work, look_for_news, work);
    if (work->has_news && !work->over)
        publish_stop(work, new_stop(), work->inspection->threads.items[work->thread].tid, NULL);
}

static void finish(struct work *work)
{
    struct inspector *inspector = work->inspector;
    struct error *failure = inspector->hold ? hold_take_error(inspector->hold) : NULL;
    if (!failure && work->images && !work->subject.thread_count)
        failure = error_new(_("process %d has ended"), work->subject.pid);
    survey_destroy(work->subject.survey);
    free(work->images);
    value_tree_deinit(&work->values);
    live_process_deinit(&work->process);
    LOCK_SCOPE(&inspector->lock);
    inspector->failure = failure;
    inspector->status.failure = failure ? failure->message : NULL;
    inspector->status.phase = INSPECTOR_OVER;
    announce(inspector);
}

void *inspector_work(void *context)
{
    struct inspector *inspector = context;
    struct work work = {.inspector = inspector};
    value_tree_init(&work.values);
    live_process_init(&work.process, inspector->status.pid, inspector->modules, inspector->symbols);
    if (inspector->core) {
        work.subject = subject_of_core(inspector->core, inspector->symbols, work.process.unwinder);
    } else {
        work.subject = (struct subject){
            .symbols = inspector->symbols,
            .unwinder = work.process.unwinder,
            .space = work.process.space,
            .memory = &work.process.memory.memory,
            .pid = work.process.pid,
            .live = true,
        };
        on_hold(&work, first_look, &work);
    }
    if (!work.over) {
        set_phase(inspector, INSPECTOR_PAUSED);
        publish_stop(&work, new_stop(), 0, NULL);
    }
    for (struct inspector_request request; !work.over;) {
        if (next_request(&work, &request))
            serve(&work, &request);
        else if (inspector->hold && !work.over)
            follow_process(&work);
    }
    finish(&work);
    return NULL;
}
