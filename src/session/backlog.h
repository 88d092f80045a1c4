/* Snapshots whose arguments are yet to be read. That takes milliseconds for each, and most are never looked
 * at: so they wait here until they are wanted, or until they take too much room. */
#pragma once

#include "base/random.h"
#include "profile/profile.h"
#include "sampler/feed.h"

struct snapshot_job {
    struct raw_snapshot *raw;
    struct sample sample; /* owns its frames */
    size_t size;
};

typedef VEC(struct snapshot_job) snapshot_jobs;

/* A zeroed one is empty. */
struct backlog {
    snapshot_jobs running, waiting;
    size_t size;
    bool is_wanted;
    struct random random;
};

/* Takes the snapshot. */
void backlog_add(struct backlog *backlog, struct raw_snapshot *snapshot, const struct sample *sample);

/* Whether one should be read now. */
bool backlog_is_due(const struct backlog *backlog);

/* Only while one is due. The caller deinits the job. */
struct snapshot_job backlog_take(struct backlog *backlog);

void snapshot_job_deinit(struct snapshot_job *job);
void backlog_deinit(struct backlog *backlog);
