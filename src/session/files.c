/* Sessions of recordings and imported files. */
#include <sys/eventfd.h>

#include "session/aggregator.h"
#include "session/desk.h"
#include "target/rights.h"

static struct error *read_file(struct session *session, struct profile *profile, const char *path,
                               bool follow)
{
    struct input *input;
    TRY(input_open(path, profile, &input));
    input_set_rights(input, rights_of_author(input_fd(input)));
    if (follow && input_is_stream(input)) {
        VEC_PUSH(&session->streams, input);
        return NULL;
    }
    struct error *error = input_read_all(input);
    if (!error && input_warning(input))
        VEC_PUSH(&session->warnings, desk_keep(session, input_warning(input)));
    input_destroy(input);
    return error;
}

/* Entered with `work` held. */
static struct error *hand_out(struct session *opened, struct error *error, struct session **session)
{
    desk_set_phase(opened, opened->streams.count ? SESSION_SAMPLING : SESSION_FILES);
    aggregator_publish(opened);
    pthread_mutex_unlock(&opened->work);
    eventfd_write(opened->aggregator_fd, 1);
    if (error)
        session_destroy(opened);
    else
        *session = opened;
    return error;
}

struct error *session_open(const struct session_options *options, const char *const *paths, size_t count,
                           bool follow, struct session **session)
{
    struct session *opened = session_begin(options);
    struct error *error = NULL;
    pthread_mutex_lock(&opened->work);
    for (size_t i = 0; i < count && !error; i++)
        error = read_file(opened, opened->profile, paths[i], follow);
    return hand_out(opened, error, session);
}

struct error *session_open_diff(const struct session_options *options, const char *before, const char *after,
                                struct session **session)
{
    struct session *opened = session_begin(options);
    pthread_mutex_lock(&opened->work);
    opened->before = profile_create();
    struct error *error = read_file(opened, opened->before, before, false);
    if (!error)
        error = read_file(opened, opened->profile, after, false);
    return hand_out(opened, error, session);
}

const char *session_warning(const struct session *session, size_t index)
{
    return index < session->warnings.count ? session->warnings.items[index] : NULL;
}
