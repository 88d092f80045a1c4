/* Sessions of running processes. */
#include <limits.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "session/aggregator.h"
#include "session/counts.h"
#include "session/desk.h"
#include "session/gains.h"
#include "session/intake.h"
#include "session/keeper.h"
#include "session/launch.h"
#include "session/symbolizer.h"
#include "target/access.h"

enum {
    MOST_COMMAND_BYTES = 1024
};

struct error *session_create(const struct session_options *options, struct session **created)
{
    struct session *session = session_begin(options);
    const struct sampler_setup setup = {.options = options->sampler,
                                        .modules = session->modules,
                                        .debug_dirs = options->symbols.debug_dirs,
                                        .debug_dir_count = options->symbols.debug_dir_count,
                                        .duration_ns = options->duration_ns,
                                        .snapshots = options->snapshots,
                                        .news_fd = session->aggregator_fd};
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    pthread_mutex_lock(&session->work);
    struct error *error = sampler_create(&setup, &session->sampler);
    session->takes_tasks = options->sampler.tasks;
    session->takes_kernel = options->sampler.kernel;
    session->counters = counters_create(session->modules, session->symbols);
    session->facts = (struct run_facts){.host = desk_keep(session, host),
                                        .knows_kernel = true,
                                        .engine = engine_name(options->sampler.engine)};
    if (options->sampler.memory == MEMORY_WATCHED)
        gains_begin(session);
    pthread_mutex_unlock(&session->work);
    if (error)
        session_destroy(session);
    else
        *created = session;
    return error;
}

struct error *session_record(struct session *session, const char *path)
{
    LOCK_SCOPE(&session->work);
    return keeper_open(session, path);
}

struct error *session_write_kept(struct session *session)
{
    LOCK_SCOPE(&session->work);
    symbolizer_await(session);
    return keeper_write(session, false);
}

void session_follow_waits(struct session *session)
{
    atomic_store(&session->follows_waits, true);
}

void session_follow_children(struct session *session)
{
    LOCK_SCOPE(&session->sampling);
    if (session->sampler)
        sampler_follow_children(session->sampler);
    atomic_store(&session->has_taken_children, true);
}

void session_take_tasks(struct session *session)
{
    LOCK_SCOPE(&session->sampling);
    if (session->sampler)
        sampler_take_tasks(session->sampler);
    atomic_store(&session->takes_tasks, true);
}

void session_take_kernel(struct session *session)
{
    LOCK_SCOPE(&session->sampling);
    if (session->sampler)
        sampler_take_kernel(session->sampler);
    atomic_store(&session->takes_kernel, true);
}

void session_take_memory(struct session *session)
{
    atomic_store(&session->takes_memory, true);
    eventfd_write(session->aggregator_fd, 1);
}

/* With `sampling` held. */
static void start_unless_suspended(struct session *session)
{
    LOCK_SCOPE(&session->desk.lock);
    if (session->sampler && !session->desk.suspensions && session->desk.phase == SESSION_SAMPLING)
        sampler_start(session->sampler);
    eventfd_write(session->news_fd, 1);
}

/* With `work` held. What the sampler still holds is taken in, so that the end of an earlier target is not
 * mistaken for that of the next. */
static void prepare_for_target(struct session *session)
{
    pthread_mutex_lock(&session->sampling);
    sampler_halt(session->sampler);
    pthread_mutex_unlock(&session->sampling);
    intake_drain(session);
}

/* With `work` held. */
static bool start_sampling(struct session *session, pid_t pid, bool young)
{
    LOCK_SCOPE(&session->sampling);
    bool added = sampler_add(session->sampler, pid, young);
    if (added)
        desk_set_phase(session, SESSION_SAMPLING);
    start_unless_suspended(session);
    return added;
}

/* With `work` held. */
static struct error *note_target(struct session *session, pid_t pid, const char *command, bool launched)
{
    struct run_facts *facts = &session->facts;
    if (!facts->runs) {
        facts->command = desk_keep(session, command);
        facts->pid = pid;
        facts->started_ns = clock_read_ns(CLOCK_REALTIME);
        facts->launched = launched;
    }
    facts->runs += launched || !facts->runs;
    profile_set_facts(session->profile, facts);
    if (!session->intake.progress.live_pid)
        session->intake.progress.live_pid = pid;
    pthread_mutex_lock(&session->desk.lock);
    session->desk.status.live = true;
    pthread_mutex_unlock(&session->desk.lock);
    aggregator_publish(session);
    eventfd_write(session->aggregator_fd, 1);
    return session->recorder && !session->options.keep_ns ? recorder_begin(session->recorder, pid) : NULL;
}

/* With `work` held. Takes the error, which may be NULL. */
static void note_obstacle(struct session *session, struct error *obstacle)
{
    if (obstacle)
        profile_set_note(session->profile, NOTE_OF_ACCESS, obstacle->message);
    error_destroy(obstacle);
}

struct error *session_attach(struct session *session, pid_t pid)
{
    char command[MOST_COMMAND_BYTES];
    TRY(access_check(pid));
    proc_read_command(pid, command, sizeof command);
    if (session->options.counted_count)
        TRY(counts_add_at_attach(session, pid));

    LOCK_SCOPE(&session->work);
    prepare_for_target(session);
    note_obstacle(session,
                  error_context(access_check_untraced(pid), _("running threads may have no stacks")));
    if (!start_sampling(session, pid, false))
        return error_new(_("cannot attach to %d: it has just ended"), pid);
    char child[2];
    if (!session->options.sampler.children &&
        proc_read(child, sizeof child, "%d/task/%d/children", pid, pid) > 0)
        profile_set_note(session->profile, NOTE_OF_CHILDREN,
                         _("It has child processes; --children, or K on the screen, samples them too."));
    return note_target(session, pid, command, false);
}

static char *join_words(char *const *words)
{
    VEC(char) text = {0};
    for (; *words && text.count < MOST_COMMAND_BYTES; words++) {
        VEC_APPEND(&text, *words, strnlen(*words, MOST_COMMAND_BYTES));
        VEC_PUSH(&text, words[1] ? ' ' : '\0');
    }
    VEC_PUSH(&text, '\0');
    for (char *end = text.items; (end = strchr(end, '\n'));)
        *end = ' ';
    return text.items;
}

/* A launch's hook, with `work` held. */
static void start_sampling_command(pid_t pid, void *session)
{
    if (!start_sampling(session, pid, true))
        desk_set_phase(session, SESSION_TARGET_ENDED);
}

struct error *session_launch(struct session *session, const struct launch_options *options,
                             struct launch **launch)
{
    const char *denial = access_denial_of_all();
    if (denial)
        return error_new(_("cannot sample %s: %s"), options->argv[0], denial);

    /* While counters are set up the command is held, and that is none of its time. */
    struct launch_options hooked = *options;
    hooked.context = session;
    hooked.at_exec = session->options.counted_count ? counts_add_at_exec : NULL;
    hooked.before_exec = hooked.at_exec ? NULL : start_sampling_command;
    AUTO_FREE char *command = join_words(options->argv);

    LOCK_SCOPE(&session->work);
    prepare_for_target(session);
    TRY(launch_start(&hooked, launch));
    pid_t pid = session->command_pid = launch_pid(*launch);
    if (!hooked.before_exec)
        start_sampling_command(pid, session);
    struct error *obstacle = access_check(pid);
    struct proc_stat stat;
    if (obstacle && (!proc_read_stat(pid, pid, &stat) || stat.is_exiting))
        error_destroy(obstacle);
    else
        note_obstacle(session, obstacle);
    struct error *error = note_target(session, pid, command, true);
    if (error)
        desk_fail(session, error); /* the command runs, and is the caller's to wait for */
    return NULL;
}

void session_suspend(struct session *session)
{
    counts_end_paths(session);
    LOCK_SCOPE(&session->sampling);
    if (session->sampler)
        sampler_halt(session->sampler);
    pthread_mutex_lock(&session->desk.lock);
    session->desk.suspensions++;
    pthread_mutex_unlock(&session->desk.lock);
    eventfd_write(session->news_fd, 1);
}

void session_resume(struct session *session)
{
    LOCK_SCOPE(&session->sampling);
    pthread_mutex_lock(&session->desk.lock);
    session->desk.suspensions--;
    pthread_mutex_unlock(&session->desk.lock);
    start_unless_suspended(session);
}
