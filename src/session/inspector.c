#include "session/inspector.h"

#include <sys/eventfd.h>

#include "base/thread.h"
#include "session/inspector_state.h"
#include "session/state.h"

static struct inspector *start(struct inspector given)
{
    struct inspector *inspector = xmemdup(&given, sizeof given, sizeof given);
    inspector->status.busy = true;
    inspector->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&inspector->lock, NULL);
    pthread_cond_init(&inspector->requested, NULL);
    inspector->thread = thread_start("tprof inspector", inspector_work, inspector);
    return inspector;
}

struct inspector *inspector_pause(struct session *session, pid_t pid, uint64_t expires_ns)
{
    session_suspend(session);
    return start((struct inspector){
        .options = &session->options,
        .modules = session_modules(session),
        .symbols = session_symbols(session),
        .hold = hold_create(pid, expires_ns),
        .suspended = session,
        .status = {.phase = INSPECTOR_STOPPING, .pid = pid},
    });
}

void inspector_set_expiry(struct inspector *inspector, uint64_t expires_ns)
{
    if (inspector->hold)
        hold_set_expiry(inspector->hold, expires_ns);
}

struct error *inspector_open_core(const struct session_options *options, const char *path,
                                  const char *executable, struct inspector **inspector)
{
    struct module_set *modules = module_set_create();
    struct core *core;
    struct error *error = core_open(modules, path, executable, &core);
    if (error) {
        module_set_destroy(modules);
        return error;
    }
    *inspector = start((struct inspector){
        .options = options,
        .modules = modules,
        .symbols = symbols_create(&options->symbols),
        .core = core,
        .status = {.phase = INSPECTOR_PAUSED, .pid = core->pid},
    });
    return NULL;
}

void inspector_resume(struct inspector *inspector)
{
    pthread_mutex_lock(&inspector->lock);
    inspector->ending = true;
    pthread_cond_signal(&inspector->requested);
    pthread_mutex_unlock(&inspector->lock);
    if (inspector->suspended) {
        hold_release(inspector->hold);
        session_resume(inspector->suspended);
    }
    inspector->suspended = NULL;
}

void inspector_destroy(struct inspector *inspector)
{
    inspector_resume(inspector);
    if (inspector->core)
        symbols_cancel(inspector->symbols);
    pthread_join(inspector->thread, NULL);
    inspector_stop_destroy(inspector->stop);
    inspector_frame_destroy(inspector->frame);
    source_cache_deinit(&inspector->sources);
    if (inspector->core) {
        core_destroy(inspector->core);
        symbols_destroy(inspector->symbols);
        module_set_destroy(inspector->modules);
    } else {
        hold_destroy(inspector->hold);
    }
    error_destroy(inspector->failure);
    VEC_FREE(&inspector->requests);
    close(inspector->fd);
    free(inspector);
}

int inspector_fd(const struct inspector *inspector)
{
    return inspector->fd;
}

struct inspector_status inspector_status(struct inspector *inspector)
{
    eventfd_t ignored;
    eventfd_read(inspector->fd, &ignored);
    LOCK_SCOPE(&inspector->lock);
    return inspector->status;
}

struct inspector_stop *inspector_take_stop(struct inspector *inspector)
{
    LOCK_SCOPE(&inspector->lock);
    struct inspector_stop *stop = inspector->stop;
    inspector->stop = NULL;
    return stop;
}

struct inspector_frame *inspector_take_frame(struct inspector *inspector)
{
    LOCK_SCOPE(&inspector->lock);
    struct inspector_frame *frame = inspector->frame;
    inspector->frame = NULL;
    return frame;
}

static void ask(struct inspector *inspector, struct inspector_request request)
{
    LOCK_SCOPE(&inspector->lock);
    /* Of the frames that the user passes on the way to one, none need be read. */
    size_t count = inspector->requests.count;
    if (request.kind == REQUEST_SELECT && count &&
        inspector->requests.items[count - 1].kind == REQUEST_SELECT)
        inspector->requests.count--;
    VEC_PUSH(&inspector->requests, request);
    inspector->status.busy = true;
    pthread_cond_signal(&inspector->requested);
}

void inspector_select(struct inspector *inspector, uint32_t serial, size_t thread, size_t frame)
{
    ask(inspector, (struct inspector_request){
                       .kind = REQUEST_SELECT, .serial = serial, .thread = thread, .frame = frame});
}

void inspector_toggle(struct inspector *inspector, uint64_t row_id)
{
    ask(inspector, (struct inspector_request){.kind = REQUEST_TOGGLE, .row_id = row_id});
}

void inspector_step(struct inspector *inspector, enum step_kind kind)
{
    ask(inspector, (struct inspector_request){.kind = REQUEST_STEP, .step = kind});
}

void inspector_step_loop(struct inspector *inspector)
{
    ask(inspector, (struct inspector_request){.kind = REQUEST_LOOP});
}

void inspector_cancel_steps(struct inspector *inspector)
{
    LOCK_SCOPE(&inspector->lock);
    inspector->requests.count = 0;
    hold_cancel(inspector->hold, true);
}
