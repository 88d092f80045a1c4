#include "session/desk.h"

#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/clock.h"
#include "session/symbolizer.h"

#define FIRST_REFRESH_NS (10 * NS_PER_MS)
#define REFRESH_NS (250 * NS_PER_MS)
#define SLOW_REFRESH_NS (500 * NS_PER_MS)

/* The time between two answers to a standing query, over what one takes. */
enum {
    LEAST_COST_FACTOR = 10,
    USUAL_COST_FACTOR = 100,
};

void desk_init(struct desk *desk)
{
    *desk = (struct desk){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .sources = DICT_OF(struct source_entry, source),
                          .saved = PTHREAD_COND_INITIALIZER};
}

static void drop_answer(struct slot *slot)
{
    table_destroy(slot->table);
    error_destroy(slot->error);
    slot->table = NULL;
    slot->error = NULL;
}

static void empty_slot(struct slot *slot)
{
    drop_answer(slot);
    if (slot->query)
        query_destroy(slot->query);
    *slot = (struct slot){.serial = slot->serial + 1};
}

void desk_deinit(struct desk *desk)
{
    for (size_t i = 0; i < SESSION_SLOTS; i++)
        empty_slot(&desk->slots[i]);
    for (uint32_t i = 0; i < desk->sources.count; i++) {
        const struct source_entry *entry = dict_at(&desk->sources, i);
        if (entry->source)
            source_destroy(entry->source);
    }
    dict_deinit(&desk->sources);
    error_destroy(desk->failure);
    VEC_FREE(&desk->saves);
    VEC_FREE(&desk->counts);
    strings_deinit(&desk->texts);
}

const char *desk_keep(struct session *session, const char *text)
{
    LOCK_SCOPE(&session->desk.lock);
    return strings_intern(&session->desk.texts, text);
}

void desk_set_phase(struct session *session, enum session_phase phase)
{
    LOCK_SCOPE(&session->desk.lock);
    session->desk.phase = session->desk.status.failure ? SESSION_STOPPED : phase;
    eventfd_write(session->news_fd, 1);
}

void desk_tell(struct session *session, struct error *error, const char *text)
{
    struct desk *desk = &session->desk;
    LOCK_SCOPE(&desk->lock);
    desk->status.message = strings_intern(&desk->texts, error ? error->message : text);
    desk->status.message_failed = error != NULL;
    desk->status.message_serial++;
    error_destroy(error);
    eventfd_write(session->news_fd, 1);
}

void desk_fail(struct session *session, struct error *error)
{
    struct desk *desk = &session->desk;
    LOCK_SCOPE(&desk->lock);
    if (desk->status.failure) {
        error_destroy(error);
    } else {
        desk->status.failure = strings_intern(&desk->texts, error->message);
        desk->failure = error;
    }
    desk->phase = SESSION_STOPPED;
    eventfd_write(session->news_fd, 1);
}

struct error *desk_run_query(struct session *session, const struct query *query, struct table **table)
{
    if (session->before)
        return query_diff(session->before, session->profile, query, table);
    return query_run(session->profile, query, table);
}

/* A copy of the slot's query if it is due; else NULL, and `next_ns` is brought forward to when it will be. */
static struct query *due_query(struct session *session, struct slot *slot, uint64_t *serial,
                               uint64_t *next_ns)
{
    LOCK_SCOPE(&session->desk.lock);
    if (!slot->query || (!slot->is_new && slot->answered_version == session->version))
        return NULL;
    if (!slot->is_new && clock_now_ns() < slot->next_answer_ns) {
        *next_ns = MIN(*next_ns, slot->next_answer_ns);
        return NULL;
    }
    slot->is_new = false;
    *serial = slot->serial;
    return query_clone(slot->query);
}

/* The older a profile is, the more slowly it changes. Findings change slowest, so they may wait longest. */
static uint64_t time_to_refresh_ns(const struct session *session, const struct query *query, uint64_t cost_ns)
{
    uint64_t usual_ns = MAX(cost_ns * USUAL_COST_FACTOR, REFRESH_NS);
    if (query->view != VIEW_FINDINGS)
        usual_ns = MIN(usual_ns, SLOW_REFRESH_NS);
    uint64_t by_age_ns = MAX(profile_facts(session->profile)->watched_ns / 4, FIRST_REFRESH_NS);
    return MAX(MIN(usual_ns, by_age_ns), cost_ns * LEAST_COST_FACTOR);
}

static void answer(struct session *session, struct slot *slot, const struct query *query, uint64_t serial)
{
    struct slot fresh = {0};
    uint64_t start_ns = clock_now_ns();
    symbolizer_want_for(session, query);
    fresh.error = desk_run_query(session, query, &fresh.table);
    uint64_t end_ns = clock_now_ns();

    LOCK_SCOPE(&session->desk.lock);
    if (slot->serial != serial) {
        drop_answer(&fresh);
        return;
    }
    drop_answer(slot);
    slot->table = fresh.error ? NULL : fresh.table;
    slot->error = fresh.error;
    slot->answered_version = session->version;
    slot->next_answer_ns = end_ns + time_to_refresh_ns(session, query, end_ns - start_ns);
    eventfd_write(session->news_fd, 1);
}

uint64_t desk_answer(struct session *session)
{
    uint64_t next_ns = UINT64_MAX;
    for (size_t i = 0; i < SESSION_SLOTS; i++) {
        uint64_t serial = 0;
        struct query *query = due_query(session, &session->desk.slots[i], &serial, &next_ns);
        if (query) {
            answer(session, &session->desk.slots[i], query, serial);
            query_destroy(query);
        }
    }
    return next_ns;
}

int session_fd(const struct session *session)
{
    return session->news_fd;
}

struct session_status session_status(struct session *session)
{
    eventfd_t ignored;
    eventfd_read(session->news_fd, &ignored);
    LOCK_SCOPE(&session->desk.lock);
    struct session_status status = session->desk.status;
    status.phase = session->desk.suspensions ? SESSION_SUSPENDED : session->desk.phase;
    status.is_saving = session->desk.saves_done < session->desk.saves.count;
    return status;
}

void session_watch(struct session *session, unsigned number, const struct query *query)
{
    struct slot *slot = &session->desk.slots[number];
    LOCK_SCOPE(&session->desk.lock);
    empty_slot(slot);
    slot->query = query ? query_clone(query) : NULL;
    slot->is_new = true;
    eventfd_write(session->aggregator_fd, 1);
}

bool session_take(struct session *session, unsigned number, struct table **table, struct error **error)
{
    struct slot *slot = &session->desk.slots[number];
    LOCK_SCOPE(&session->desk.lock);
    *table = slot->table;
    *error = slot->error;
    slot->table = NULL;
    slot->error = NULL;
    return *table || *error;
}

void session_freeze(struct session *session, bool frozen)
{
    LOCK_SCOPE(&session->desk.lock);
    session->desk.frozen = frozen;
    eventfd_write(session->aggregator_fd, 1);
}

uint32_t session_begin_epoch(struct session *session)
{
    LOCK_SCOPE(&session->desk.lock);
    eventfd_write(session->aggregator_fd, 1);
    return ++session->desk.epoch;
}

const struct source *session_source(struct session *session, const char *file, module_id module)
{
    struct desk *desk = &session->desk;
    LOCK_SCOPE(&desk->lock);
    bool added;
    const struct source_entry wanted = {.key = {strings_intern(&desk->texts, file), module}};
    const struct source_entry *entry = dict_put(&desk->sources, &wanted.key, &added);
    if (added)
        eventfd_write(session->symbolizer_fd, 1);
    return entry->source;
}

void session_save(struct session *session, const char *path)
{
    LOCK_SCOPE(&session->desk.lock);
    VEC_PUSH(&session->desk.saves, strings_intern(&session->desk.texts, path));
    eventfd_write(session->symbolizer_fd, 1);
}

struct error *session_await_saves(struct session *session)
{
    struct desk *desk = &session->desk;
    LOCK_SCOPE(&desk->lock);
    while (desk->saves_done < desk->saves.count)
        pthread_cond_wait(&desk->saved, &desk->lock);
    return desk->save_failure ? error_new("%s", desk->save_failure) : NULL;
}

void session_count_calls(struct session *session, const char *pattern)
{
    LOCK_SCOPE(&session->desk.lock);
    VEC_PUSH(&session->desk.counts, strings_intern(&session->desk.texts, pattern));
    eventfd_write(session->symbolizer_fd, 1);
}
