#include "session/symbolizer.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "profile/contents.h"
#include "query/views.h"
#include "session/intake.h"
#include "session/requests.h"
#include "values/arguments.h"

/* A JIT's map grows all the time. */
#define RENAMING_NS NS_PER_S

/* Where a frame is, in the terms of the symbols. */
struct origin {
    const struct module *module;
    module_id id;
    uint64_t address;
};

static struct origin origin_of(const struct session *session, frame_id id)
{
    const struct profile_frame *frame = profile_frame(session->profile, id);
    return (struct origin){session->intake.modules.items[frame->module].module, frame->module,
                           frame_inner_address(frame)};
}

bool symbolizer_is_idle(const struct symbolizer_jobs *jobs)
{
    return !jobs->is_busy && !jobs->unnamed.count && !jobs->uncoded.count &&
           !backlog_is_due(&jobs->snapshots);
}

/* Call it before adding a job. */
static void wake(struct session *session)
{
    if (symbolizer_is_idle(&session->jobs))
        eventfd_write(session->symbolizer_fd, 1);
}

static void want_code(struct session *session, frame_id frame)
{
    struct symbolizer_jobs *jobs = &session->jobs;
    if (frame >= jobs->code_was_asked.count)
        VEC_RESIZE(&jobs->code_was_asked, frame + 1);
    if (jobs->code_was_asked.items[frame] || !origin_of(session, frame).module)
        return;
    wake(session);
    jobs->code_was_asked.items[frame] = true;
    VEC_PUSH(&jobs->uncoded, frame);
}

void symbolizer_want_name(struct session *session, frame_id frame)
{
    wake(session);
    if (!session->jobs.unnamed.count)
        session->jobs.unnamed_since_ns = clock_now_ns();
    VEC_PUSH(&session->jobs.unnamed, frame);
    if (session->recorder)
        want_code(session, frame);
}

void symbolizer_want_for(struct session *session, const struct query *query)
{
    if (view_get(query->view)->needs == NEEDS_ARGUMENTS && !session->jobs.snapshots.is_wanted) {
        wake(session);
        session->jobs.snapshots.is_wanted = true;
    }
    frame_list frames = {0};
    if (session->sampler && view_get(query->view)->needs == NEEDS_CODE)
        query_subject_frames(session->profile, &query->subject, &frames);
    VEC_EACH (frame, &frames)
        want_code(session, *frame);
    VEC_FREE(&frames);
}

void symbolizer_want_arguments(struct session *session, struct raw_snapshot *snapshot,
                               const struct sample *sample)
{
    wake(session);
    session->jobs.snapshots.is_wanted |= session->recorder != NULL;
    backlog_add(&session->jobs.snapshots, snapshot, sample);
}

static void rename_frames(struct session *session, module_id module)
{
    for (frame_id frame = 0, count = profile_counts(session->profile).frames; frame < count; frame++)
        if (profile_frame(session->profile, frame)->module == module)
            symbolizer_want_name(session, frame);
}

void symbolizer_review_modules(struct session *session, bool is_last)
{
    uint64_t now_ns = clock_now_ns();
    for (module_id id = 0; id < session->intake.modules.count; id++) {
        struct known_module *known = &session->intake.modules.items[id];
        if (!known->is_read)
            continue;
        struct symbols_status status = symbols_status(session->symbols, known->module);
        intake_describe_module(session, known->module, &status);
        if (status.revision != known->revision && (is_last || now_ns - known->renamed_ns > RENAMING_NS)) {
            known->revision = status.revision;
            known->renamed_ns = now_ns;
            rename_frames(session, id);
        }
    }
}

void symbolizer_await(struct session *session)
{
    while (!symbolizer_is_idle(&session->jobs))
        pthread_cond_wait(&session->jobs.done, &session->work);
}

/* The jobs are entered and left with `work` held, and let go of it for their slow part. */

static void save_source(struct session *session, const struct module *module, const char *file)
{
    bool added = false;
    if (*file && session->options.with_source)
        dict_intern(&session->jobs.saved_sources, &file, &added);
    if (!added)
        return;
    pthread_mutex_unlock(&session->work);
    struct source *source = source_load(file, session->options.source_maps, session->options.source_map_count,
                                        source_origin_of(module));
    VEC(char) bytes = {0};
    VEC_EACH (line, &source->lines) {
        VEC_APPEND(&bytes, *line, strlen(*line));
        VEC_PUSH(&bytes, '\n');
    }
    pthread_mutex_lock(&session->work);
    if (bytes.count)
        profile_add_source(session->profile, file, bytes.items, bytes.count);
    VEC_FREE(&bytes);
    source_destroy(source);
}

static void name_frame(struct session *session, frame_id frame)
{
    struct location chain[MAX_INLINE_DEPTH];
    struct origin origin = origin_of(session, frame);
    pthread_mutex_unlock(&session->work);
    size_t length = symbols_locate(session->symbols, origin.module, origin.address, chain);
    pthread_mutex_lock(&session->work);
    profile_name_frame(session->profile, frame, chain, length);
    session->intake.modules.items[origin.id].is_read = true;
    for (size_t i = 0; i < length; i++)
        save_source(session, origin.module, chain[i].file);
}

static void read_code(struct session *session, frame_id frame)
{
    struct code code = {0};
    struct origin origin = origin_of(session, frame);
    if (profile_code_at(session->profile, origin.id, origin.address))
        return;
    pthread_mutex_unlock(&session->work);
    bool found = symbols_code(session->symbols, origin.module, origin.address, &code);
    pthread_mutex_lock(&session->work);
    if (found) {
        profile_add_code(session->profile, origin.id, &code);
        code_deinit(&code);
    }
}

static void read_arguments(struct session *session, struct snapshot_job job)
{
    const struct raw_snapshot *raw = job.raw;
    argument_list found = {0};
    VEC(struct snapshot_arguments) arguments = {0};
    pthread_mutex_unlock(&session->work);
    if (!session->jobs.unwinder)
        session->jobs.unwinder = unwinder_create();
    arguments_read(session->symbols, session->jobs.unwinder, &session->jobs.calls, raw->space,
                   &raw->registers, &raw->copy, raw->frames.items, raw->frames.count, &found);
    uint32_t gates = (uint32_t)(raw->frames.count - job.sample.depth); /* which the sample lacks */
    VEC_EACH (each, &found)
        if (each->frame >= gates)
            VEC_PUSH(&arguments, (struct snapshot_arguments){each->frame - gates, each->inlined, each->text});
    pthread_mutex_lock(&session->work);
    if (session->recorder)
        recorder_add_snapshot(session->recorder, &job.sample, arguments.items, arguments.count);
    else
        profile_add_snapshot(session->profile, &job.sample, arguments.items, arguments.count);
    VEC_FREE(&arguments);
    argument_list_deinit(&found);
    snapshot_job_deinit(&job);
}

/* False if there was none. */
static bool do_a_job(struct session *session, bool with_snapshots)
{
    struct symbolizer_jobs *jobs = &session->jobs;
    LOCK_SCOPE(&session->work);
    bool was_busy = jobs->is_busy;
    jobs->is_busy = true;
    if (jobs->unnamed.count) {
        name_frame(session, jobs->unnamed.items[--jobs->unnamed.count]);
    } else if (jobs->uncoded.count) {
        read_code(session, jobs->uncoded.items[--jobs->uncoded.count]);
    } else if (backlog_is_due(&jobs->snapshots) && with_snapshots) {
        read_arguments(session, backlog_take(&jobs->snapshots));
    } else {
        jobs->is_busy = false;
        pthread_cond_broadcast(&jobs->done);
        if (was_busy)
            eventfd_write(session->aggregator_fd, 1);
        return false;
    }
    session->version++;
    return true;
}

void symbolizer_complete_profile(struct session *session)
{
    pthread_mutex_lock(&session->work);
    for (frame_id frame = 0; session->sampler && frame < profile_counts(session->profile).frames; frame++)
        want_code(session, frame);
    session->jobs.snapshots.is_wanted |= session->options.with_values;
    pthread_mutex_unlock(&session->work);
    while (!atomic_load(&session->is_closing) && do_a_job(session, session->options.with_values))
        continue;
}

void *symbolizer_run(void *argument)
{
    struct session *session = argument;
    while (!atomic_load(&session->is_closing)) {
        eventfd_t ignored;
        if (requests_serve(session) || do_a_job(session, true))
            continue;
        poll(&(struct pollfd){.fd = session->symbolizer_fd, .events = POLLIN}, 1, -1);
        eventfd_read(session->symbolizer_fd, &ignored);
    }
    return NULL;
}

void symbolizer_deinit(struct symbolizer_jobs *jobs)
{
    backlog_deinit(&jobs->snapshots);
    call_cache_deinit(&jobs->calls);
    VEC_FREE(&jobs->unnamed);
    VEC_FREE(&jobs->uncoded);
    VEC_FREE(&jobs->code_was_asked);
    dict_deinit(&jobs->saved_sources);
    if (jobs->unwinder)
        unwinder_destroy(jobs->unwinder);
}
