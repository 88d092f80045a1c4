/* Which threads are idle, and which are in scope. */
#include <sys/param.h>

#include "base/i18n.h"
#include "base/text.h"
#include "query/selection.h"

static const double idle_share = 0.99;

enum {
    QUEUED_PART = 10, /* of its time, for which a thread that wakes with many others may wait for its turn */
    START_PART = 10   /* a thread that is seen in the first tenth of the time was there already */
};

static void add_up_threads(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        const struct tally *tally = tally_at(profile, id);
        const struct amount *amount = &selection->shares[id].amount;
        struct thread_use *use = &selection->threads[tally->thread];
        use->seen |= !amount_is_empty(amount);
        use->watched_ns += amount->weight_ns;
        use->queued_ns += tally->state == STATE_QUEUED ? amount->weight_ns : 0;
        use->running_ns += tally->state == STATE_RUNNING ? amount->weight_ns : 0;
        const struct profile_wait *wait = profile_wait(profile, tally->wait);
        if (tally->state != STATE_ASLEEP || wait_purpose_is_urgent(wait->purpose) ||
            wait->kind == WAIT_MUTEX || wait->kind == WAIT_RWLOCK || wait->kind == WAIT_FILE_LOCK)
            continue;
        use->slept_ns += amount->weight_ns;
        use->upkeep_ns += wait->purpose == PURPOSE_UPKEEP ? amount->weight_ns : 0;
        if (wait->kind == WAIT_SIGNAL || wait_kind_is_passive(wait->kind) || wait->purpose >= PURPOSE_WORK)
            use->dormant_ns += amount->weight_ns;
    }
}

/* A thread that came only to sleep a while, as `sleep 1` in a script, is part of the work. One that was
 * there already may seem brief only because its samples come late. A runtime's housekeepers wake often. */
static bool is_idle(const struct selection *selection, thread_id id)
{
    const struct thread_use *use = &selection->threads[id];
    const struct run_facts *facts = &selection->profile->facts;
    double needed_ns =
        idle_share * (double)(use->watched_ns - MIN(use->queued_ns, use->watched_ns / QUEUED_PART));
    if (use->upkeep_ns > use->running_ns &&
        2 * use->upkeep_ns > use->watched_ns - use->running_ns - use->queued_ns)
        return true;
    if (!use->watched_ns || profile_thread(selection->profile, id)->kind == THREAD_TASK ||
        (double)use->slept_ns < needed_ns)
        return false;
    uint64_t run_ns = MIN(selection->watched_ns, facts->watched_ns / MAX(facts->runs, 1));
    bool was_there = !facts->launched && thread_at(selection->profile, id)->first_ns <=
                                             selection->range.from_ns + selection->watched_ns / START_PART;
    return was_there || use->watched_ns >= run_ns / 2 || (double)use->dormant_ns >= needed_ns;
}

static void choose_active(struct selection *selection, bool all)
{
    uint32_t count = selection->profile->threads.count;
    bool any_active = false;
    for (thread_id id = 0; id < count; id++)
        any_active |= selection->threads[id].seen && !selection->threads[id].idle;
    for (thread_id id = 0; id < count; id++)
        selection->threads[id].in_scope =
            selection_has_kind(selection, id) && (all || !any_active || !selection->threads[id].idle);
}

static bool choose_named(struct selection *selection, const char *word)
{
    char *end;
    long tid = strtol(word, &end, 10);
    bool found = false;
    for (thread_id id = 0; id < selection->profile->threads.count; id++) {
        const struct profile_thread *thread = profile_thread(selection->profile, id);
        if (selection_has_kind(selection, id) &&
            ((!*end && thread->tid == tid) || text_matches(word, thread->name)))
            found = selection->threads[id].in_scope = true;
    }
    return found;
}

struct error *selection_choose_threads(struct selection *selection)
{
    add_up_threads(selection);
    for (thread_id id = 0; id < selection->profile->threads.count; id++)
        selection->threads[id].idle = is_idle(selection, id);

    const char *wanted = selection->query->threads ?: "active";
    if (strcmp(wanted, "active") == 0 || strcmp(wanted, "all") == 0) {
        /* Tasks are asked for to see where they wait. */
        choose_active(selection,
                      strcmp(wanted, "all") == 0 || (selection->is_of_tasks && selection_is_open(selection)));
        return NULL;
    }
    AUTO_FREE char *words = xstrdup(wanted);
    char *rest;
    bool found = !selection->profile->threads.count;
    for (char *word = strtok_r(words, ",", &rest); word; word = strtok_r(NULL, ",", &rest))
        found |= choose_named(selection, word + strspn(word, " "));
    return found ? NULL
                 : error_new(_("no thread has the id or name %s; the threads view lists them"), wanted);
}
