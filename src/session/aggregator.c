#include "session/aggregator.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/clock.h"
#include "profile/contents.h"
#include "session/counts.h"
#include "session/desk.h"
#include "session/intake.h"
#include "session/symbolizer.h"

/* How often a recording is written, counts are read and deadlocks are looked for. */
#define CHORES_NS (400 * NS_PER_MS)

/* Nearly every batch has new frames, whose lines are not worth a word if they come within this time. */
#define BRIEF_READING_NS (50 * NS_PER_MS)

void aggregator_publish(struct session *session)
{
    LOCK_SCOPE(&session->desk.lock);
    struct session_status *status = &session->desk.status;
    const struct session_status before = *status;
    status->reading_symbols =
        session->jobs.unnamed.count && clock_now_ns() - session->jobs.unnamed_since_ns > BRIEF_READING_NS;
    status->recorded_bytes = session->recorder ? recorder_bytes(session->recorder) : 0;
    status->has_stalled = session->keeper.has_stalled;
    if (session->recorder)
        status->recording_name = strings_intern(&session->desk.texts, recorder_name(session->recorder));
    status->watched_ns =
        session->sampler ? session->intake.progress.watched_ns : profile_facts(session->profile)->watched_ns;
    status->samples = session->sampler ? session->intake.samples : profile_counts(session->profile).samples;
    if (status->live)
        status->pid = session->intake.progress.live_pid;
    if (status->reading_symbols != before.reading_symbols || status->watched_ns != before.watched_ns ||
        status->pid != before.pid)
        eventfd_write(session->news_fd, 1);
}

static void follow_desk(struct session *session)
{
    pthread_mutex_lock(&session->desk.lock);
    bool frozen = session->desk.frozen;
    uint32_t epoch = session->desk.epoch;
    pthread_mutex_unlock(&session->desk.lock);
    if (session->intake.epoch < epoch)
        intake_freeze(session, false); /* what was held back belongs to the epoch before */
    while (session->intake.epoch < epoch)
        session->intake.epoch = profile_begin_epoch(session->profile);
    intake_freeze(session, frozen);
}

/* `ready` has an entry for each stream. */
static void read_streams(struct session *session, const struct pollfd *ready)
{
    size_t kept = 0;
    for (size_t i = 0; i < session->streams.count; i++) {
        struct input *input = session->streams.items[i];
        bool ended = false;
        struct error *error = ready[i].revents ? input_read_some(input, &ended) : NULL;
        session->version += ready[i].revents != 0;
        if (error || ended)
            input_destroy(input);
        else
            session->streams.items[kept++] = input;
        if (error)
            desk_fail(session, error);
    }
    if (session->streams.count && !kept)
        desk_set_phase(session, SESSION_FILES);
    session->streams.count = kept;
}

static void do_chores(struct session *session)
{
    symbolizer_review_modules(session, false);
    counts_update(session);
    if (!session->intake.progress.is_last) {
        vitals_update(session);
        pid_t pid = deadlocks_update(session);
        LOCK_SCOPE(&session->desk.lock);
        session->desk.status.deadlocked_pid = pid;
    }
    struct error *error =
        session->recorder && !session->is_recorded ? recorder_flush(session->recorder) : NULL;
    if (error) {
        session->is_recorded = true;
        desk_fail(session, error);
    }
}

void *aggregator_run(void *argument)
{
    struct session *session = argument;
    VEC(struct pollfd) watched = {0};
    uint64_t chores_ns = clock_now_ns() + CHORES_NS;
    VEC_PUSH(&watched, (struct pollfd){.fd = session->aggregator_fd, .events = POLLIN});
    while (true) {
        eventfd_t ignored;
        eventfd_read(session->aggregator_fd, &ignored);
        if (atomic_load(&session->is_closing))
            break;

        pthread_mutex_lock(&session->work);
        follow_desk(session);
        intake_drain(session);
        if (watched.count > 1)
            read_streams(session, watched.items + 1);
        if (session->sampler && clock_now_ns() >= chores_ns) {
            do_chores(session);
            chores_ns = clock_now_ns() + CHORES_NS;
        }
        aggregator_publish(session);
        uint64_t next_ns = desk_answer(session);
        if (session->sampler)
            next_ns = MIN(next_ns, chores_ns);
        /* A frozen display leaves its streams unread. */
        VEC_RESIZE(&watched, 1);
        VEC_EACH (input, &session->streams)
            if (!session->intake.frozen)
                VEC_PUSH(&watched, (struct pollfd){.fd = input_fd(*input), .events = POLLIN});
        pthread_mutex_unlock(&session->work);

        struct timespec timeout = clock_timespec(clock_until_ns(next_ns));
        ppoll(watched.items, watched.count, next_ns == UINT64_MAX ? NULL : &timeout, NULL);
    }
    VEC_FREE(&watched);
    return NULL;
}
