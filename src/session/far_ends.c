/* Puts the waits of threads into the profile, with who is at their far ends, and follows them there. */
#include "base/clock.h"
#include "session/intake.h"
#include "target/access.h"

/* The same call may lead to another child or connection the next time. */
#define DESCRIPTION_AGE_NS (200 * NS_PER_MS)

/* A process is followed once it has been waited for for this long. */
#define AWAITED_NS (20 * NS_PER_MS)

enum {
    MOST_FAR_ENDS = 8192, /* further ones go unnamed */
    FARTHEST = 4,
};

static bool has_room_for(struct dict *far_ends, uint64_t key)
{
    if (far_ends->count < MOST_FAR_ENDS)
        dict_intern(far_ends, &key, NULL);
    return dict_get(far_ends, &key);
}

wait_id far_ends_put_wait(struct session *session, const struct wait *wait, const char *label)
{
    struct intake *intake = &session->intake;
    bool has_owner = wait->end.party == END_THREAD || wait->end.party == END_ITSELF;
    const struct thread_by_tid *owner = has_owner ? dict_get(&intake->thread_ids, &wait->end.id) : NULL;
    struct profile_wait kept = {.syscall = wait->syscall,
                                .object = label,
                                .kind = wait->kind,
                                .owner = owner ? owner->id : NO_THREAD,
                                .purpose = wait->purpose,
                                .use = wait->use};
    if (wait->end.party == END_PROCESS && has_room_for(&intake->far_ends, ~(uint64_t)wait->end.id)) {
        kept.peer = wait->end.id;
        kept.other_peers = wait->end.others > 0;
        kept.peer_name = wait->end.name;
    }
    /* A server has countless connections, of which only those matter that a sampled thread waits on. */
    if (kept.peer ? has_room_for(&intake->far_ends, wait->channel)
                  : dict_get(&intake->far_ends, &wait->channel) != NULL)
        kept.channel = wait->channel;
    return profile_put_wait(session->profile, &kept);
}

static bool is_stale(const struct session *session, const struct known_thread *thread,
                     const struct fed_sample *fed)
{
    const struct profile_wait *wait = profile_wait(session->profile, thread->wait);
    bool may_lead_far = wait->kind == WAIT_POLL || wait->kind == WAIT_CHILD || wait->kind == WAIT_PIPE ||
                        wait->kind == WAIT_SOCKET || wait->kind == WAIT_FILE_LOCK;
    if (fed->time_ns < thread->described_ns + DESCRIPTION_AGE_NS)
        return false;
    return may_lead_far && (fed->new_waits || (!wait->peer && wait->purpose < PURPOSE_WORK));
}

static void describe(struct session *session, struct known_thread *thread, const struct fed_sample *fed)
{
    struct intake *intake = &session->intake;
    struct wait found =
        waits_judge(&intake->waits, thread->call, thread->raw_frames.items, thread->raw_frames.count);
    thread->described_ns = fed->time_ns;
    /* The descriptors are gone once the process is. */
    if (thread->is_described && found.purpose == PURPOSE_UNKNOWN && found.end.party != END_PROCESS &&
        !fed->new_waits)
        return;
    thread->wait = far_ends_put_wait(session, &found, waits_label(&intake->waits, &found));
    thread->may_deadlock = !thread_kind_is_task(thread->kind) && wait_may_deadlock(&found);
    /* A new thread can take a lock before the sampler lists it. */
    thread->is_described = (found.end.party != END_THREAD && found.end.party != END_ITSELF) ||
                           profile_wait(session->profile, thread->wait)->owner != NO_THREAD;
}

static void follow(struct session *session, const struct known_thread *thread, uint64_t weight_ns)
{
    struct intake *intake = &session->intake;
    const struct profile_wait *wait = profile_wait(session->profile, thread->wait);
    unsigned distance = vitals_process(intake, thread->process)->distance + 1;
    if (!wait->peer || wait->purpose == PURPOSE_WORK || distance > FARTHEST)
        return;
    struct known_process *peer = dict_put(&intake->processes, &(int64_t){wait->peer}, NULL);
    peer->awaited_ns += weight_ns;
    if (peer->living || peer->is_invited || peer->awaited_ns < AWAITED_NS)
        return;
    peer->is_invited = true;
    peer->distance = distance;
    struct error *obstacle = access_check(wait->peer);
    if (!obstacle)
        sampler_invite(session->sampler, wait->peer);
    else if (thread_state_letter(wait->peer, wait->peer) != 'Z')
        profile_set_note(session->profile, "follow", obstacle->message);
    error_destroy(obstacle);
}

void far_ends_describe(struct session *session, struct known_thread *thread, const struct fed_sample *fed)
{
    if (!thread->is_described || is_stale(session, thread, fed))
        describe(session, thread, fed);
    if (atomic_load(&session->follows_waits))
        follow(session, thread, fed->weight_ns);
}
