#include "session/inspector_hold.h"

#include "base/thread.h"

struct hold {
    pid_t pid;
    pthread_t thread;
    atomic_bool cancelled;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t expires_ns;
    hold_job *job; /* until it has run */
    void *context;
    bool releasing, released;
    struct error *error;
};

static void begin_release(struct hold *hold)
{
    hold->releasing = true;
    hold->cancelled = true;
    pthread_cond_broadcast(&hold->changed);
}

/* Both the holder and whoever waits for a job mind the expiry, since the holder cannot while it steps. */
static void await_change(struct hold *hold)
{
    struct timespec expiry = clock_timespec(hold->expires_ns);
    if (hold->releasing)
        pthread_cond_wait(&hold->changed, &hold->lock);
    else if (clock_now_ns() >= hold->expires_ns)
        begin_release(hold);
    else
        pthread_cond_clockwait(&hold->changed, &hold->lock, CLOCK_MONOTONIC, &expiry);
}

static void serve_jobs(struct pause *pause, void *context)
{
    struct hold *hold = context;
    LOCK_SCOPE(&hold->lock);
    while (!hold->releasing) {
        if (!hold->job) {
            await_change(hold);
            continue;
        }
        pthread_mutex_unlock(&hold->lock);
        hold->job(pause, &hold->cancelled, hold->context);
        pthread_mutex_lock(&hold->lock);
        hold->job = NULL;
        pthread_cond_broadcast(&hold->changed);
    }
}

static void *keep_hold(void *context)
{
    struct hold *hold = context;
    struct error *error = pause_run(hold->pid, STOP_RESTARTS, serve_jobs, hold);
    LOCK_SCOPE(&hold->lock);
    hold->error = error;
    hold->released = true;
    pthread_cond_broadcast(&hold->changed);
    return NULL;
}

struct hold *hold_create(pid_t pid, uint64_t expires_ns)
{
    struct hold *hold = xmalloc(sizeof *hold);
    *hold = (struct hold){
        .pid = pid,
        .expires_ns = expires_ns,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    hold->thread = thread_start("tprof hold", keep_hold, hold);
    return hold;
}

void hold_set_expiry(struct hold *hold, uint64_t expires_ns)
{
    LOCK_SCOPE(&hold->lock);
    hold->expires_ns = expires_ns;
}

bool hold_run(struct hold *hold, hold_job *job, void *context)
{
    LOCK_SCOPE(&hold->lock);
    hold->job = job;
    hold->context = context;
    pthread_cond_broadcast(&hold->changed);
    while (hold->job && !hold->released)
        await_change(hold);
    return !hold->job;
}

void hold_cancel(struct hold *hold, bool cancelled)
{
    LOCK_SCOPE(&hold->lock);
    hold->cancelled = cancelled || hold->releasing;
}

struct error *hold_take_error(struct hold *hold)
{
    LOCK_SCOPE(&hold->lock);
    struct error *error = hold->error;
    hold->error = NULL;
    return error;
}

void hold_release(struct hold *hold)
{
    LOCK_SCOPE(&hold->lock);
    begin_release(hold);
    while (!hold->released)
        await_change(hold);
}

void hold_destroy(struct hold *hold)
{
    hold_release(hold);
    pthread_join(hold->thread, NULL);
    error_destroy(hold->error);
    free(hold);
}
