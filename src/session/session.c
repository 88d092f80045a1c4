#include <sys/eventfd.h>

#include "base/i18n.h"
#include "session/aggregator.h"
#include "session/counts.h"
#include "session/desk.h"
#include "session/gains.h"
#include "session/intake.h"
#include "session/keeper.h"
#include "session/symbolizer.h"

struct session *session_begin(const struct session_options *options)
{
    struct session *session = xmalloc(sizeof *session);
    *session = (struct session){
        .options = *options,
        .modules = module_set_create(),
        .symbols = symbols_create(&options->symbols),
        .news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .aggregator_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .symbolizer_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .work = PTHREAD_MUTEX_INITIALIZER,
        .sampling = PTHREAD_MUTEX_INITIALIZER,
        .counting = PTHREAD_MUTEX_INITIALIZER,
        .profile = profile_create(),
        .follows_waits = options->follow,
        .jobs = {.saved_sources = DICT_OF_KEYS(const char *), .done = PTHREAD_COND_INITIALIZER},
    };
    desk_init(&session->desk);
    intake_init(session);
    session->aggregator = thread_start("tprof aggregate", aggregator_run, session);
    session->symbolizer = thread_start("tprof symbolize", symbolizer_run, session);
    return session;
}

static void halt_sampler(struct session *session)
{
    counts_end_paths(session);
    LOCK_SCOPE(&session->sampling);
    if (session->sampler)
        sampler_halt(session->sampler);
}

void session_destroy(struct session *session)
{
    if (!session)
        return;
    halt_sampler(session);
    atomic_store(&session->is_closing, true);
    symbols_cancel(session->symbols);
    eventfd_write(session->aggregator_fd, 1);
    eventfd_write(session->symbolizer_fd, 1);
    pthread_join(session->aggregator, NULL);
    pthread_join(session->symbolizer, NULL);

    sampler_destroy(session->sampler);
    counters_destroy(session->counters);
    VEC_FREE(&session->counted_since_ns);
    VEC_FREE(&session->execs);
    VEC_EACH (input, &session->streams)
        input_destroy(*input);
    VEC_FREE(&session->streams);
    VEC_FREE(&session->warnings);
    keeper_deinit(&session->keeper);
    recorder_destroy(session->recorder);
    desk_deinit(&session->desk);
    symbolizer_deinit(&session->jobs);
    gains_deinit(&session->gains);
    intake_deinit(&session->intake);
    profile_destroy(session->profile);
    if (session->before)
        profile_destroy(session->before);
    symbols_destroy(session->symbols);
    module_set_destroy(session->modules);
    close(session->news_fd);
    close(session->aggregator_fd);
    close(session->symbolizer_fd);
    free(session);
}

static void await_symbols(struct session *session)
{
    symbolizer_await(session);
    pthread_mutex_unlock(&session->work);
    symbols_await_downloads(session->symbols);
    pthread_mutex_lock(&session->work);
    /* The first round names frames from what has come, and the second notes which modules have lines now. */
    for (int round = 0; round < 2; round++) {
        symbolizer_review_modules(session, true);
        symbolizer_await(session);
    }
}

static void note_daemon(struct session *session)
{
    pid_t left = session->intake.progress.live_pid;
    struct proc_stat command, stat;
    if (!session->command_pid || !left || left == session->command_pid ||
        (proc_read_stat(session->command_pid, session->command_pid, &command) && command.state != 'Z') ||
        !proc_read_stat(left, left, &stat))
        return;
    AUTO_FREE char *text = xasprintf(_("The command has left process %d (%s) running; -p %d samples it, and "
                                       "-d follows it from the start."),
                                     left, stat.name, left);
    profile_set_note(session->profile, NOTE_OF_DAEMON, text);
}

struct error *session_finish(struct session *session)
{
    halt_sampler(session);
    LOCK_SCOPE(&session->work);
    if (session->sampler) {
        session->is_finishing = true;
        intake_freeze(session, false);
        intake_drain(session);
        note_daemon(session);
        counts_update(session);
        vitals_update(session);
        deadlocks_update(session);
        desk_set_phase(session, SESSION_STOPPED);
        await_symbols(session);
    }
    struct error *error = session->recorder && !session->is_recorded ? keeper_write(session, true) : NULL;
    if (error)
        desk_fail(session, error);
    session->is_recorded = true;
    aggregator_publish(session);
    pthread_mutex_lock(&session->desk.lock);
    error = session->desk.failure;
    session->desk.failure = NULL;
    pthread_mutex_unlock(&session->desk.lock);
    return error;
}

struct error *session_query(struct session *session, const struct query *query, struct table **table)
{
    LOCK_SCOPE(&session->work);
    symbolizer_want_for(session, query);
    symbolizer_await(session);
    return desk_run_query(session, query, table);
}

struct profile *session_profile(struct session *session)
{
    return session->profile;
}

struct module_set *session_modules(struct session *session)
{
    return session->modules;
}

struct symbols *session_symbols(struct session *session)
{
    return session->symbols;
}
