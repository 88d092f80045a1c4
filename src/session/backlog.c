#include "session/backlog.h"

enum {
    MOST_WAITING = 1024,
    DUE_BYTES = 8 << 20,
    MOST_BYTES = 64 << 20, /* past this the reader cannot keep up, and some are dropped */
};

void snapshot_job_deinit(struct snapshot_job *job)
{
    raw_snapshot_destroy(job->raw);
    free((void *)job->sample.frames);
}

static struct snapshot_job take_any(struct backlog *backlog, snapshot_jobs *jobs)
{
    struct snapshot_job *place = &jobs->items[random_below(&backlog->random, jobs->count)], job = *place;
    *place = jobs->items[--jobs->count];
    backlog->size -= job.size;
    return job;
}

void backlog_add(struct backlog *backlog, struct raw_snapshot *snapshot, const struct sample *sample)
{
    size_t frames_size = sample->depth * sizeof *sample->frames, mapping_count;
    space_mappings(snapshot->space, &mapping_count);
    struct snapshot_job job = {snapshot, *sample,
                               snapshot->bytes.count + mapping_count * sizeof(struct mapping)};
    job.sample.frames = xmemdup(sample->frames, frames_size, frames_size);
    bool ran = sample->state == STATE_RUNNING || sample->state == STATE_QUEUED;
    snapshot_jobs *jobs = ran ? &backlog->running : &backlog->waiting;

    /* As in the profile's reservoir, a newcomer takes the place of any other. */
    if (jobs->count >= (ran ? SNAPSHOT_RESERVOIR : MOST_WAITING) ||
        (jobs->count && backlog->size > MOST_BYTES)) {
        struct snapshot_job dropped = take_any(backlog, jobs);
        snapshot_job_deinit(&dropped);
    }
    VEC_PUSH(jobs, job);
    backlog->size += job.size;
}

bool backlog_is_due(const struct backlog *backlog)
{
    return backlog->is_wanted ? backlog->running.count || backlog->waiting.count
                              : backlog->size > DUE_BYTES || backlog->waiting.count > MOST_WAITING / 2;
}

/* In no order, so that the first that are read are spread over the time. */
struct snapshot_job backlog_take(struct backlog *backlog)
{
    return take_any(backlog,
                    backlog->waiting.count > backlog->running.count ? &backlog->waiting : &backlog->running);
}

void backlog_deinit(struct backlog *backlog)
{
    snapshot_jobs *lists[] = {&backlog->running, &backlog->waiting};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        VEC_EACH (job, lists[i])
            snapshot_job_deinit(job);
        VEC_FREE(lists[i]);
    }
}
