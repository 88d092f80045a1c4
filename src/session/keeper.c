#include "session/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "session/aggregator.h"

/* What is kept before a stall that has outlasted `keep_ns`, to show the usual turns. */
#define LEAD_NS (100 * NS_PER_MS)
#define LONGEST_KEPT_TURN_NS (60 * NS_PER_S)

enum {
    CHUNK_SIZE = 1 << 18,
    MOST_CHUNKS = 2048,
};

struct turn {
    uint64_t thread;

    bool has_parked;
    uint64_t began_ns, length_ns;
    frame_id site[2]; /* the callers of the wait for work */
};

static struct error *create_recorder(struct session *session)
{
    const struct recorder_options options = {.with_source = session->options.with_source,
                                             .with_values = session->options.with_values};
    return recorder_create(session->keeper.path, session->profile, &options, &session->recorder);
}

struct error *keeper_open(struct session *session, const char *path)
{
    session->keeper = (struct keeper){.turns = DICT_OF(struct turn, has_parked), .path = xstrdup(path)};
    return create_recorder(session);
}

static void chunk_deinit(struct kept_chunk *chunk)
{
    VEC_FREE(&chunk->samples);
    VEC_FREE(&chunk->frames);
}

void keeper_deinit(struct keeper *keeper)
{
    VEC_EACH (chunk, &keeper->chunks)
        chunk_deinit(chunk);
    VEC_FREE(&keeper->chunks);
    dict_deinit(&keeper->turns);
    free(keeper->path);
}

/* A turn also ends where the thread asks for work and gets it at once. */
static void watch_turn(struct session *session, const struct sample *sample)
{
    struct keeper *keeper = &session->keeper;
    bool is_parked = profile_wait(session->profile, sample->wait)->purpose >= PURPOSE_WORK;
    struct turn *turn = is_parked ? dict_put(&keeper->turns, &(uint64_t){sample->thread}, NULL)
                                  : dict_get(&keeper->turns, &(uint64_t){sample->thread});
    if (!turn)
        return;
    size_t first = 0, last = sample->depth - 1;
    while (first < last &&
           frame_role_of(profile_frame(session->profile, sample->frames[first])) == FRAME_OF_KERNEL)
        first++;
    frame_id site[] = {sample->frames[MIN(first + 1, last)], sample->frames[MIN(first + 2, last)]};
    if (!is_parked && (sample->state != STATE_RUNNING || memcmp(site, turn->site, sizeof site) != 0)) {
        turn->length_ns += sample->weight_ns;
        return;
    }
    if (turn->length_ns >= session->options.stall_ns && !keeper->has_stalled) {
        keeper->has_stalled = true;
        keeper->stall_began_ns = turn->began_ns;
    }
    *turn = (struct turn){sample->thread, true, sample->time_ns + sample->weight_ns, 0, {site[0], site[1]}};
}

/* A stall is kept whole, and so is a turn that may yet be one. */
static uint64_t first_kept_ns(const struct session *session)
{
    const struct keeper *keeper = &session->keeper;
    uint64_t now_ns = session->facts.watched_ns, from_ns = now_ns - MIN(session->options.keep_ns, now_ns);
    if (keeper->has_stalled)
        from_ns = MIN(from_ns, keeper->stall_began_ns - MIN(LEAD_NS, keeper->stall_began_ns));
    return from_ns;
}

static uint64_t first_needed_ns(const struct session *session)
{
    uint64_t from_ns = first_kept_ns(session);
    for (uint32_t i = 0; i < session->keeper.turns.count; i++) {
        const struct turn *turn = dict_at(&session->keeper.turns, i);
        if (turn->began_ns + turn->length_ns + NS_PER_S > session->facts.watched_ns &&
            turn->length_ns < LONGEST_KEPT_TURN_NS)
            from_ns = MIN(from_ns, turn->began_ns - MIN(LEAD_NS, turn->began_ns));
    }
    return from_ns;
}

static void begin_chunk(struct session *session)
{
    struct keeper *keeper = &session->keeper;
    uint64_t from_ns = first_needed_ns(session);
    size_t old = 0;
    while (old < keeper->chunks.count &&
           (keeper->chunks.items[old].end_ns < from_ns || keeper->chunks.count - old >= MOST_CHUNKS)) {
        keeper->dropped_ns = MAX(keeper->dropped_ns, keeper->chunks.items[old].end_ns);
        chunk_deinit(&keeper->chunks.items[old++]);
    }
    keeper->chunks.count -= old;
    if (old)
        memmove(keeper->chunks.items, keeper->chunks.items + old,
                keeper->chunks.count * sizeof *keeper->chunks.items);
    VEC_PUSH(&keeper->chunks, (struct kept_chunk){0});
}

static size_t chunk_size(const struct kept_chunk *chunk)
{
    return chunk->samples.count * sizeof *chunk->samples.items +
           chunk->frames.count * sizeof *chunk->frames.items;
}

void keeper_add_sample(struct session *session, const struct sample *sample)
{
    struct keeper *keeper = &session->keeper;
    if (session->options.stall_ns)
        watch_turn(session, sample);
    if (!session->options.keep_ns) {
        recorder_add_sample(session->recorder, sample);
        return;
    }
    if (!keeper->chunks.count || chunk_size(&keeper->chunks.items[keeper->chunks.count - 1]) > CHUNK_SIZE)
        begin_chunk(session);
    struct kept_chunk *chunk = &keeper->chunks.items[keeper->chunks.count - 1];
    VEC_PUSH(&chunk->samples, (struct held_sample){*sample, chunk->frames.count});
    VEC_APPEND(&chunk->frames, sample->frames, sample->depth);
    chunk->end_ns = MAX(chunk->end_ns, sample->time_ns + sample->weight_ns);
}

/* The recorder has written a file, which the next one must not replace. */
static struct error *renew_recorder(struct session *session)
{
    struct stat status;
    const char *name = recorder_name(session->recorder);
    if (strcmp(session->keeper.path, "-") != 0 && lstat(name, &status) == 0 && S_ISREG(status.st_mode)) {
        for (unsigned number = 1;; number++) {
            AUTO_FREE char *older = xasprintf("%s.%u", name, number);
            if (renameat2(AT_FDCWD, name, AT_FDCWD, older, RENAME_NOREPLACE) == 0)
                break;
            if (errno != EEXIST)
                return error_system(errno, _("cannot rename %s"), name);
        }
    }
    struct recorder *used = session->recorder;
    struct error *error = create_recorder(session);
    if (error)
        session->recorder = used;
    else
        recorder_destroy(used);
    return error;
}

struct error *keeper_write(struct session *session, bool is_last)
{
    struct keeper *keeper = &session->keeper;
    if (!session->options.keep_ns || !session->facts.runs)
        return is_last ? recorder_finish(session->recorder) : NULL;
    if (keeper->writes++)
        TRY(renew_recorder(session));
    recorder_skip_to(session->recorder,
                     MIN(MAX(first_kept_ns(session), keeper->dropped_ns), session->facts.watched_ns));
    TRY(recorder_begin(session->recorder, session->facts.pid));
    aggregator_publish(session);
    VEC_EACH (chunk, &keeper->chunks) {
        VEC_EACH (held, &chunk->samples) {
            held->sample.frames = chunk->frames.items + held->first_frame;
            recorder_add_sample(session->recorder, &held->sample);
        }
        TRY(recorder_flush(session->recorder));
    }
    return recorder_finish(session->recorder);
}
