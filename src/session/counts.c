#include "session/counts.h"

#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "count/paths.h"
#include "session/desk.h"
#include "session/intake.h"

struct path_job {
    struct session *session;
    struct path_request request;
    atomic_bool cancelled;
    pthread_t thread;
};

/* Takes the list. */
static struct error *add_in(struct session *session, pid_list *pids, bool with_children,
                            const struct counting *counting)
{
    /* They are listed first, since those that are born later inherit their parent's counters. */
    if (with_children)
        proc_list_descendants(pids->items[0], pids);
    LOCK_SCOPE(&session->counting);
    struct error *error = counters_add(session->counters, pids, counting);
    VEC_FREE(pids);
    return error;
}

struct error *counts_add_at_attach(struct session *session, pid_t pid)
{
    pid_list pids = {0};
    VEC_PUSH(&pids, pid);
    return add_in(session, &pids, session->options.sampler.children,
                  &(struct counting){session->options.counted, session->options.counted_count, false});
}

struct error *counts_add(struct session *session, const char *pattern)
{
    pid_list pids = {0};
    pthread_mutex_lock(&session->work);
    if (session->intake.progress.live_pid)
        VEC_PUSH(&pids, session->intake.progress.live_pid);
    VEC_EACH (thread, &session->intake.threads)
        if (pids.count && thread->pid && thread->pid != pids.items[pids.count - 1])
            VEC_PUSH(&pids, thread->pid);
    bool with_children = session->facts.launched || session->options.sampler.children;
    pthread_mutex_unlock(&session->work);
    if (!pids.count)
        return error_new(_("calls can be counted only in a running process; record with --count"));
    return add_in(session, &pids, with_children, &(struct counting){&pattern, 1, true});
}

struct error *counts_add_at_exec(pid_t pid, void *context)
{
    struct session *session = context;
    LOCK_SCOPE(&session->counting);
    return counters_add_at_exec(session->counters, pid, session->options.counted,
                                session->options.counted_count);
}

void counts_note_exec(struct session *session, pid_t pid, const char *executable)
{
    if (session->counted_since_ns.count || session->options.counted_count)
        VEC_PUSH(&session->execs, (struct exec){pid, desk_keep(session, executable)});
}

void counts_update(struct session *session)
{
    size_t count = 0;
    if (!session->counters || session->intake.frozen || pthread_mutex_trylock(&session->counting) != 0)
        return;
    VEC_EACH (exec, &session->execs)
        counters_note_exec(session->counters, exec->pid, exec->executable);
    session->execs.count = 0;
    const struct counted_function *counted = counters_read(session->counters, &count);
    uint64_t watched_ns = session->intake.progress.watched_ns, now_ns = clock_now_ns();
    for (size_t i = 0; i < count; i++) {
        /* The profile's time at which each was first seen here, less how long it had been counted by then. */
        if (i == session->counted_since_ns.count)
            VEC_PUSH(&session->counted_since_ns, watched_ns - MIN(watched_ns, now_ns - counted[i].since_ns));
        uint64_t since_ns = session->counted_since_ns.items[i];
        profile_put_call_count(session->profile, &(struct call_count){
                                                     .function = counted[i].function,
                                                     .module = intake_module(session, counted[i].module),
                                                     .calls = counted[i].calls,
                                                     .since_ns = since_ns,
                                                     .counted_ns = watched_ns - since_ns,
                                                     .exact = counted[i].exact,
                                                     .note = counted[i].note,
                                                 });
    }
    if (count) {
        profile_set_note(session->profile, "counting", counters_cost_note(session->counters));
        session->version++;
    }
    pthread_mutex_unlock(&session->counting);
}

static void *trace_paths(void *argument)
{
    struct path_job *job = argument;
    struct session *session = job->session;
    struct traced_paths traced = {0};
    struct error *error = job->request.pid ? paths_trace(&job->request, &traced)
                                           : error_new(_("paths can be traced only in a running process"));
    pthread_mutex_lock(&session->work);
    VEC_EACH (path, &traced.paths)
        profile_add_path(session->profile, path->function, path->file, path->lines.items, path->lines.count,
                         path->count);
    session->version++;
    pthread_mutex_unlock(&session->work);
    AUTO_FREE char *done =
        xasprintf(ngettext("traced %llu call of %s", "traced %llu calls of %s", traced.calls),
                  (unsigned long long)traced.calls, job->request.function);
    traced_paths_deinit(&traced);
    desk_tell(session, error, done);
    eventfd_write(session->aggregator_fd, 1);
    session_resume(session);
    return NULL;
}

void session_trace_paths(struct session *session, const char *function, uint64_t duration_ns)
{
    session_suspend(session);
    struct path_job *job = session->path_job = xcalloc(1, sizeof *job);
    job->session = session;
    job->request = (struct path_request){.function = desk_keep(session, function),
                                         .duration_ns = duration_ns,
                                         .cancelled = &job->cancelled,
                                         .modules = session->modules,
                                         .symbols = session->symbols};
    LOCK_SCOPE(&session->desk.lock);
    job->request.pid = session->desk.status.pid;
    job->thread = thread_start("tprof paths", trace_paths, job);
}

void session_cancel_paths(struct session *session)
{
    if (session->path_job)
        atomic_store(&session->path_job->cancelled, true);
}

void counts_end_paths(struct session *session)
{
    session_cancel_paths(session);
    if (session->path_job)
        pthread_join(session->path_job->thread, NULL);
    free(session->path_job);
    session->path_job = NULL;
}
