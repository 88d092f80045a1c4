/* The bounded choice of samples whose arguments a profile keeps. */
#include "profile/store.h"

enum {
    MAX_WAITING_SNAPSHOTS = 1024,
    MAX_OF_ONE_WAIT = 32, /* so that a frequent wait leaves room for the others */
};

static struct snapshot_arguments *copy_arguments(const struct snapshot_arguments *arguments, size_t count)
{
    size_t size = count * sizeof *arguments;
    for (size_t i = 0; i < count; i++)
        size += strlen(arguments[i].text ?: "") + 1;
    struct snapshot_arguments *copy = xmalloc(size);
    char *text = (char *)(copy + count);
    for (size_t i = 0; i < count; i++) {
        copy[i] = (struct snapshot_arguments){arguments[i].frame, arguments[i].inlined, text};
        text = stpcpy(text, arguments[i].text ?: "") + 1;
    }
    return copy;
}

/* Offers grow rarer as those to a reservoir are accepted, so each is kept, in the place of any other. */
static struct snapshot *place_among(struct profile *profile, snapshot_list *snapshots, size_t most)
{
    if (snapshots->count >= most)
        return &snapshots->items[random_below(&profile->random, snapshots->count)];
    VEC_RESIZE(snapshots, snapshots->count + 1);
    return &snapshots->items[snapshots->count - 1];
}

/* NULL if it is not kept: fewer places take fewer of the offers. */
static struct snapshot *place_for_waiting(struct profile *profile, const struct tally *tally)
{
    struct snapshot *equal[MAX_OF_ONE_WAIT];
    size_t count = 0;
    VEC_EACH (snapshot, &profile->waiting_snapshots)
        if (count < MAX_OF_ONE_WAIT && tally_is_same_wait(tally_at(profile, snapshot->entry.tally), tally))
            equal[count++] = snapshot;
    if (count < MAX_OF_ONE_WAIT)
        return place_among(profile, &profile->waiting_snapshots, MAX_WAITING_SNAPSHOTS);
    uint64_t place = random_below(&profile->random, SNAPSHOT_RESERVOIR);
    return place < count ? equal[place] : NULL;
}

void profile_add_snapshot(struct profile *profile, const struct sample *sample,
                          const struct snapshot_arguments *arguments, size_t count)
{
    tally_id tally = store_tally(profile, sample);
    struct snapshot *snapshot = tally_is_runnable(tally_at(profile, tally))
                                    ? place_among(profile, &profile->running_snapshots, SNAPSHOT_RESERVOIR)
                                    : place_for_waiting(profile, tally_at(profile, tally));
    if (!snapshot)
        return;
    free(snapshot->arguments);
    *snapshot = (struct snapshot){
        .entry = {sample->time_ns, sample->weight_ns, tally, sample->count, sample->new_waits},
        .arguments = copy_arguments(arguments, count),
        .argument_count = count,
    };
}

static void visit_snapshots(const struct profile *profile, const struct snapshot *snapshots, size_t count,
                            snapshot_visitor *visit, void *context)
{
    frame_list frames = {0};
    for (size_t i = 0; i < count; i++) {
        struct sample sample = entry_sample(profile, &snapshots[i].entry, true, &frames);
        visit(context, &sample, snapshots[i].arguments, snapshots[i].argument_count);
    }
    VEC_FREE(&frames);
}

void profile_each_snapshot(const struct profile *profile, snapshot_visitor *visit, void *context)
{
    visit_snapshots(profile, profile->running_snapshots.items, profile->running_snapshots.count, visit,
                    context);
    visit_snapshots(profile, profile->waiting_snapshots.items, profile->waiting_snapshots.count, visit,
                    context);
}

void store_free_snapshots(struct profile *profile)
{
    VEC_EACH (snapshot, &profile->running_snapshots)
        free(snapshot->arguments);
    VEC_EACH (snapshot, &profile->waiting_snapshots)
        free(snapshot->arguments);
    VEC_FREE(&profile->running_snapshots);
    VEC_FREE(&profile->waiting_snapshots);
}
