/* What a profile knows of the circumstances of its samples: processes, deadlocks and the time of day. */
#include <math.h>

#include "profile/store.h"

struct stored_process {
    const char *host;
    int64_t pid;

    struct profile_process process;
    VEC(struct resident_mark) marks;
};

enum {
    MOST_MARKS = 256
};

void store_init_circumstances(struct profile *profile)
{
    profile->processes = DICT_OF(struct stored_process, process);
    profile->deadlock_members = DICT_OF(struct deadlock_member, seen_ns);
}

void store_free_circumstances(struct profile *profile)
{
    for (uint32_t i = 0; i < profile->deadlock_members.count; i++)
        free((void *)profile_deadlock_member(profile, i)->frames);
    dict_deinit(&profile->deadlock_members);
    for (uint32_t i = 0; i < profile->processes.count; i++)
        VEC_FREE(&((struct stored_process *)dict_at(&profile->processes, i))->marks);
    dict_deinit(&profile->processes);
    VEC_FREE(&profile->clock_marks);
}

void profile_put_process(struct profile *profile, const struct profile_process *process)
{
    struct stored_process fresh = {strings_intern(&profile->strings, process->host), process->pid,
                                   .process = *process};
    fresh.process.host = fresh.host;
    fresh.process.command = strings_intern(&profile->strings, process->command);
    fresh.process.cgroup = strings_intern(&profile->strings, process->cgroup);
    ((struct stored_process *)dict_put(&profile->processes, &fresh, NULL))->process = fresh.process;
}

/* That which leaves the least gap for its age, so that any end of the time has enough of them. */
static void drop_a_mark(struct resident_mark *marks, size_t count, uint64_t now_ns)
{
    size_t dropped = 1;
    double least = INFINITY;
    for (size_t i = 1; i + 1 < count; i++) {
        double gap =
            (double)(marks[i + 1].time_ns - marks[i - 1].time_ns) / (double)(now_ns - marks[i].time_ns);
        dropped = gap < least ? i : dropped;
        least = fmin(least, gap);
    }
    memmove(marks + dropped, marks + dropped + 1, (count - dropped - 1) * sizeof *marks);
}

void profile_add_resident_mark(struct profile *profile, const char *host, int32_t pid,
                               struct resident_mark mark)
{
    struct stored_process *stored = dict_get(
        &profile->processes, &(struct stored_process){strings_intern(&profile->strings, host), .pid = pid});
    if (!stored ||
        (stored->marks.count && mark.time_ns <= stored->marks.items[stored->marks.count - 1].time_ns))
        return;
    if (stored->marks.count == MOST_MARKS)
        drop_a_mark(stored->marks.items, stored->marks.count--, mark.time_ns);
    VEC_PUSH(&stored->marks, mark);
}

struct resident_marks profile_resident_marks(const struct profile *profile, const char *host, int32_t pid)
{
    const struct stored_process *found =
        dict_get(&profile->processes, &(struct stored_process){host, .pid = pid});
    return found ? (struct resident_marks){found->marks.items, found->marks.count}
                 : (struct resident_marks){0};
}

const struct profile_process *profile_process(const struct profile *profile, const char *host, int32_t pid)
{
    const struct stored_process *found =
        dict_get(&profile->processes, &(struct stored_process){host, .pid = pid});
    return found ? &found->process : NULL;
}

const struct profile_process *profile_process_at(const struct profile *profile, uint32_t number)
{
    return &((const struct stored_process *)dict_at(&profile->processes, number))->process;
}

void profile_put_deadlock_member(struct profile *profile, const struct deadlock_member *member)
{
    struct deadlock_member fresh = *member;
    size_t size = member->depth * sizeof *member->frames;
    fresh.frames = xmemdup(member->frames, size, size);
    struct deadlock_member *held = dict_put(&profile->deadlock_members, &fresh, NULL);
    free((void *)held->frames);
    *held = fresh;
}

const struct deadlock_member *profile_deadlock_member(const struct profile *profile, uint32_t number)
{
    return dict_at(&profile->deadlock_members, number);
}

void profile_add_clock_mark(struct profile *profile, struct clock_mark mark)
{
    VEC_PUSH(&profile->clock_marks, mark);
}

const struct clock_mark *profile_clock_mark(const struct profile *profile, uint32_t number)
{
    return &profile->clock_marks.items[number];
}

uint64_t profile_unix_ns(const struct profile *profile, uint64_t time_ns)
{
    struct clock_mark latest = {0, profile->facts.started_ns};
    VEC_EACH (mark, &profile->clock_marks)
        if (mark->time_ns <= time_ns && mark->time_ns >= latest.time_ns)
            latest = *mark;
    return latest.unix_ns ? latest.unix_ns + (time_ns - latest.time_ns) : 0;
}
