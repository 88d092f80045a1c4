/* What the two halves of the inspector share: inspector.c takes requests, inspector_work.c serves them. */
#pragma once

#include <pthread.h>

#include "session/inspector.h"
#include "session/inspector_hold.h"

enum request_kind {
    REQUEST_SELECT,
    REQUEST_TOGGLE,
    REQUEST_STEP,
    REQUEST_LOOP,
};

struct inspector_request {
    enum request_kind kind;
    uint32_t serial;
    size_t thread, frame;
    uint64_t row_id;
    enum step_kind step;
};

struct inspector {
    /* These never change while the thread runs. */
    const struct session_options *options;
    struct module_set *modules;
    struct symbols *symbols;
    struct hold *hold; /* of a process, or NULL */
    struct core *core; /* or NULL; then the modules and the symbols are the session's */
    pthread_t thread;
    int fd;

    struct session *suspended;   /* until it has been resumed; for the opening thread */
    struct source_cache sources; /* for the inspector's thread, but they outlive it */

    pthread_mutex_t lock;
    pthread_cond_t requested;
    VEC(struct inspector_request) requests;
    bool ending;
    struct inspector_status status;
    struct error *failure;
    struct inspector_stop *stop;
    struct inspector_frame *frame;
};

/* The inspector's thread; the context is the inspector. */
void *inspector_work(void *context);
