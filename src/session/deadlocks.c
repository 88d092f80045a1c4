/* Keeps the deadlocks of a live profile up to date. Their members need not be sampled. */
#include <sys/syscall.h>
#include <xxhash.h>

#include "profile/contents.h"
#include "session/intake.h"

enum {
    MOST_DEADLOCKS = 64,
    MOST_MEMBERS = 256, /* that are kept of one */
};

static thread_id thread_of(struct session *session, const struct glimpse *glimpse)
{
    const struct thread_by_tid *known = dict_get(&session->intake.thread_ids, &glimpse->tid);
    if (known)
        return known->id;
    return profile_put_thread(session->profile, &(struct profile_thread){.host = session->facts.host,
                                                                         .pid = glimpse->pid,
                                                                         .tid = glimpse->tid,
                                                                         .name = glimpse->name});
}

static void add_members(struct session *session, const waiter_cycle *cycle, struct known_deadlock *deadlock)
{
    struct glimpser *glimpser = &session->intake.glimpser;
    deadlock->first_member = profile_counts(session->profile).deadlock_members;
    VEC_EACH (waiter, cycle) {
        struct glimpse glimpse;
        frame_id frames[GLIMPSED_FRAMES];
        if (deadlock->member_count == MOST_MEMBERS ||
            !glimpse_thread(glimpser, waiter->pid, waiter->tid, &glimpse) || !glimpse.depth)
            continue;
        for (size_t i = 0; i < glimpse.depth; i++)
            frames[i] = intake_frame(session, &glimpse.frames[i]);
        const char *label =
            glimpse.wait.kind == WAIT_CHILD ? "" : waits_label(glimpser->waits, &glimpse.wait);
        profile_put_deadlock_member(
            session->profile,
            &(struct deadlock_member){.cycle = deadlock->first_member,
                                      .place = deadlock->member_count++,
                                      .thread = thread_of(session, &glimpse),
                                      .wait = far_ends_put_wait(session, &glimpse.wait, label),
                                      .frames = frames,
                                      .depth = glimpse.depth});
    }
}

static void confirm(struct session *session, const waiter_cycle *cycle)
{
    struct dict *deadlocks = &session->intake.deadlocks;
    uint64_t hash = 0;
    VEC_EACH (waiter, cycle)
        hash += XXH3_64bits(&waiter->tid, sizeof waiter->tid);
    if (deadlocks->count < MOST_DEADLOCKS && !dict_get(deadlocks, &hash))
        add_members(session, cycle, dict_put(deadlocks, &hash, NULL));
    const struct known_deadlock *known = dict_get(deadlocks, &hash);
    for (uint32_t i = 0; known && i < known->member_count; i++) {
        struct deadlock_member member = *profile_deadlock_member(session->profile, known->first_member + i);
        member.seen_ns = session->intake.progress.watched_ns;
        profile_put_deadlock_member(session->profile, &member);
    }
    session->version++;
}

pid_t deadlocks_update(struct session *session)
{
    struct intake *intake = &session->intake;
    VEC(struct waiter) waiters = {0};
    VEC_EACH (thread, &intake->threads)
        if (thread->is_waiting && thread->may_deadlock)
            VEC_PUSH(&waiters, (struct waiter){thread->pid, thread->tid, thread->raw_frames.items,
                                               thread->raw_frames.count,
                                               thread->call->number == SYS_futex ? thread->call->futex.script
                                                                                 : (struct script_wait){0}});
    waiter_cycles cycles = {0};
    struct strings strings = {0};
    intake->glimpser.waits = &intake->waits;
    intake->glimpser.modules = session->modules;
    intake->glimpser.strings = &strings;
    deadlock_watch_look(&intake->deadlock_watch, &intake->glimpser, waiters.items, waiters.count, &cycles);
    pid_t pid = 0;
    VEC_EACH (cycle, &cycles) {
        confirm(session, cycle);
        VEC_EACH (waiter, cycle)
            pid = !pid && dict_get(&intake->thread_ids, &waiter->tid) ? waiter->pid : pid;
    }
    strings_deinit(&strings);
    waiter_cycles_deinit(&cycles);
    VEC_FREE(&waiters);
    return pid;
}
