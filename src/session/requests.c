#include "session/requests.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "profile/contents.h"
#include "session/counts.h"
#include "session/desk.h"
#include "session/intake.h"
#include "session/symbolizer.h"
#include "target/rights.h"

/* With `work` held. Several modules may share the id, and only the profile knows whether they agree on
 * rights. */
static struct source_origin origin_of(const struct session *session, module_id id)
{
    const struct profile *profile = id & MODULE_OF_FIRST ? session->before : session->profile;
    id &= ~MODULE_OF_FIRST;
    const char *rights =
        id < profile_counts(profile).modules ? profile_module(profile, id)->rights : RIGHTS_OF_ANYONE;
    const struct module *module =
        id < session->intake.modules.count ? session->intake.modules.items[id].module : NULL;
    if (module && strcmp(module->rights_here, rights) == 0)
        return source_origin_of(module);
    return (struct source_origin){module ? module->root_fd : -1, rights, rights,
                                  (int64_t)(profile_facts(profile)->started_ns / NS_PER_S), NULL};
}

struct source *session_read_source(struct session *session, const char *file, module_id id)
{
    size_t size;
    pthread_mutex_lock(&session->work);
    const char *recorded =
        session->sampler
            ? NULL
            : profile_source(id & MODULE_OF_FIRST ? session->before : session->profile, file, &size);
    struct source *source = recorded ? source_from_bytes(recorded, size) : NULL;
    struct source_origin origin = origin_of(session, id);
    pthread_mutex_unlock(&session->work);
    if (source)
        return source;
    return source_load(file, session->options.source_maps, session->options.source_map_count, origin);
}

static void serve_source(struct session *session, const struct source_entry *wanted)
{
    struct source *source = session_read_source(session, wanted->key.file, (module_id)wanted->key.module);
    LOCK_SCOPE(&session->desk.lock);
    ((struct source_entry *)dict_get(&session->desk.sources, &wanted->key))->source = source;
    eventfd_write(session->news_fd, 1);
}

static void serve_save(struct session *session, const char *path)
{
    const struct recorder_options options = {.with_source = session->options.with_source || !session->sampler,
                                             .with_values = session->options.with_values};
    AUTO_FREE char *done = xasprintf(_("wrote %s"), path);
    symbolizer_complete_profile(session);
    pthread_mutex_lock(&session->work);
    struct error *error = recording_save(session->profile, path, &options);
    pthread_mutex_unlock(&session->work);
    const char *failure = error ? desk_keep(session, error->message) : NULL;
    desk_tell(session, error, done);
    LOCK_SCOPE(&session->desk.lock);
    session->desk.save_failure = failure;
    session->desk.saves_done++;
    pthread_cond_signal(&session->desk.saved);
}

static void serve_count(struct session *session, const char *pattern)
{
    AUTO_FREE char *done = xasprintf(_("counting the calls of %s"), pattern);
    desk_tell(session, counts_add(session, pattern), done);
}

bool requests_serve(struct session *session)
{
    struct desk *desk = &session->desk;
    struct source_entry source = {0};
    const char *save = NULL, *count = NULL;
    pthread_mutex_lock(&desk->lock);
    if (desk->sources_read < desk->sources.count)
        source = *(const struct source_entry *)dict_at(&desk->sources, desk->sources_read++);
    else if (desk->saves_done < desk->saves.count)
        save = desk->saves.items[desk->saves_done];
    else if (desk->counts.count)
        count = desk->counts.items[--desk->counts.count];
    pthread_mutex_unlock(&desk->lock);

    if (source.key.file)
        serve_source(session, &source);
    if (save)
        serve_save(session, save);
    if (count)
        serve_count(session, count);
    return source.key.file || save || count;
}
