/* Adds samples: the stack to the prefix tree, the weight to its tally, and the time to the log. */
#include <sys/param.h>

#include "base/clock.h"
#include "profile/store.h"

enum {
    LAST_EPOCH = (1 << 24) - 1
};

/* Ticks come at random times, so the pieces of one sleep need not meet exactly. */
static const uint64_t run_gap_ns = 20 * NS_PER_MS;

void store_plant_roots(struct dict *nodes)
{
    *nodes = DICT_OF(struct node, first_child);
    for (frame_id root = 0; root < ROOT_COUNT; root++)
        dict_intern(nodes, &(struct node){.parent = NO_ID, .frame = root}, NULL);
}

node_id store_child(struct dict *nodes, node_id parent, frame_id frame)
{
    /* Most nodes have one child, which lies beside them; the hash table's slot is far away. */
    const struct node *known = dict_at(nodes, 0);
    if (known[parent].first_child && known[known[parent].first_child].frame == frame)
        return known[parent].first_child;
    bool added;
    node_id id = dict_intern(nodes, &(struct node){.parent = parent, .frame = frame}, &added);
    if (added) {
        struct node *all = dict_at(nodes, 0);
        all[id].next_sibling = all[parent].first_child;
        all[parent].first_child = id;
    }
    return id;
}

/* The outer part that the sample shares with its thread's last stack; `depth` becomes that part's. */
static node_id shared_part(const struct profile *profile, const struct sample *sample, size_t *depth)
{
    const struct thread *thread = thread_at(profile, sample->thread);
    node_id root = sample->cut ? CUT_ROOT : WHOLE_ROOT;
    node_id node = thread->last_node;
    size_t level = thread->last_depth;
    for (; level > sample->depth; level--)
        node = node_at(profile, node)->parent;

    node_id shared = node;
    *depth = level;
    for (; level > 0; level--) {
        const struct node *at = node_at(profile, node);
        node = at->parent;
        if (at->frame != sample->frames[sample->depth - level]) {
            shared = node;
            *depth = level - 1;
        }
    }
    if (node != root)
        *depth = 0;
    return *depth ? shared : root;
}

static node_id store_stack(struct profile *profile, const struct sample *sample)
{
    size_t depth;
    node_id node = shared_part(profile, sample, &depth);
    for (size_t i = sample->depth - depth; i > 0; i--)
        node = store_child(&profile->nodes, node, sample->frames[i - 1]);
    thread_at(profile, sample->thread)->last_node = node;
    thread_at(profile, sample->thread)->last_depth = (uint32_t)sample->depth;
    return node;
}

static node_id shown_stack(struct profile *profile, const struct tally *tally)
{
    frame_list frames = {0};
    node_id whole = profile->hides_kernel ? stack_above_kernel(profile, tally->whole) : tally->whole;
    EACH_CALLER(node, profile, profile->has_scripts ? whole : WHOLE_ROOT)
    {
        if (frame_is_shown(profile, node_at(profile, node)->frame))
            VEC_PUSH(&frames, node_at(profile, node)->frame);
    }
    node_id node = !frames.count ? whole : (node_id)(tally->cut ? CUT_ROOT : WHOLE_ROOT);
    while (frames.count)
        node = store_child(&profile->nodes, node, frames.items[--frames.count]);
    VEC_FREE(&frames);
    return node;
}

void store_show_frames(struct profile *profile, enum frame_choice choice, bool hides_kernel)
{
    if (choice == profile->shown_frames && hides_kernel == profile->hides_kernel)
        return;
    profile->hides_kernel = hides_kernel;
    profile->shown_frames = choice;
    profile->revision++;
    for (tally_id id = 0; id < profile->tallies.count; id++)
        tally_at(profile, id)->node = shown_stack(profile, tally_at(profile, id));
}

tally_id store_tally(struct profile *profile, const struct sample *sample)
{
    if (profile->nodes.count + sample->depth > profile->limits.nodes ||
        profile->tallies.count >= profile->limits.tallies)
        store_merge_stacks(profile);
    struct tally key = {
        .whole = store_stack(profile, sample),
        .thread = sample->thread,
        .wait = sample->wait,
        .epoch = profile->epoch & LAST_EPOCH,
        .state = sample->state & 0x7f,
        .cut = sample->cut,
    };
    profile->revision++;
    bool added;
    tally_id id = dict_intern(&profile->tallies, &key, &added);
    if (added)
        tally_at(profile, id)->node = shown_stack(profile, &key);
    return id;
}

/* Makes a sleep that goes on part of the entry that it has already. */
static bool extend_run(struct profile *profile, const struct sample *sample, tally_id tally)
{
    uint32_t last = thread_at(profile, sample->thread)->last_entry;
    if (last == NO_ID || sample->state == STATE_RUNNING || sample->new_waits)
        return false;
    struct entry *run = &profile->log.items[last];
    if (run->tally != tally || sample->time_ns < run->time_ns ||
        sample->time_ns > run->time_ns + run->weight_ns + run_gap_ns ||
        sample->count > UINT32_MAX - run->count)
        return false;
    run->weight_ns += sample->weight_ns;
    run->count += sample->count;
    return true;
}

static void log_sample(struct profile *profile, const struct sample *sample, tally_id tally)
{
    struct entry entry = {sample->time_ns, sample->weight_ns, tally, sample->count, sample->new_waits};
    if (profile->observer)
        profile->observer->entry_added(profile, &entry);
    if (extend_run(profile, sample, tally))
        return;
    if (profile->log.count >= profile->limits.entries)
        store_thin_log(profile);
    struct thread *thread = thread_at(profile, sample->thread);
    thread->first_ns = MIN(thread->first_ns, sample->time_ns);
    thread->last_entry = (uint32_t)profile->log.count;
    VEC_PUSH(&profile->log, entry);
}

void profile_add_sample(struct profile *profile, const struct sample *sample)
{
    tally_id tally = store_tally(profile, sample);
    if (sample->use != SAMPLE_LOG_ONLY) {
        amount_add(&tally_at(profile, tally)->amount,
                   &(struct amount){sample->weight_ns, sample->count, sample->new_waits});
        profile->samples += sample->count;
        profile->weight_ns += sample->weight_ns;
    }
    if (sample->use != SAMPLE_TOTAL_ONLY) {
        log_sample(profile, sample, tally);
        profile->end_ns = MAX(profile->end_ns, sample->time_ns + sample->weight_ns);
    }
    profile->log_thinned |= sample->use != SAMPLE_WHOLE;
}

uint32_t profile_begin_epoch(struct profile *profile)
{
    if (profile->epoch < LAST_EPOCH) {
        profile->epoch++;
        VEC_PUSH(&profile->epoch_starts_ns, MAX(profile->end_ns, profile->facts.watched_ns));
    }
    return profile->epoch;
}

enum time_class tally_time_class(const struct profile *profile, const struct tally *tally)
{
    if (tally->state == STATE_RUNNING)
        return TIME_RUNNING;
    if (tally->state == STATE_QUEUED)
        return TIME_QUEUED;
    return wait_kind_is_sync(profile_wait(profile, tally->wait)->kind) ? TIME_SYNC : TIME_OTHER_WAIT;
}

unsigned tally_traits(const struct profile *profile, const struct tally *tally)
{
    enum kernel_work work = profile_wait(profile, tally->wait)->work;
    enum memory_kind memory = profile_wait(profile, tally->wait)->memory;
    if (memory)
        return 1U << (TRAIT_OF_HEAP + memory - MEMORY_HEAP);
    return (work && tally->state == STATE_RUNNING ? 1U << TRAIT_IN_KERNEL : 0) |
           (work == KERNEL_FAULT || work == KERNEL_PAGE_IN ? 1U << TRAIT_IN_FAULT : 0) |
           (work >= KERNEL_PAGE_IN ? 1U << TRAIT_ON_DISK : 0);
}

bool tally_is_parked(const struct profile *profile, const struct tally *tally)
{
    return !tally_is_runnable(tally) && profile_wait(profile, tally->wait)->purpose >= PURPOSE_WORK;
}

struct sample entry_sample(const struct profile *profile, const struct entry *entry, bool is_whole,
                           frame_list *frames)
{
    const struct tally *tally = tally_at(profile, entry->tally);
    frames->count = 0;
    EACH_CALLER(node, profile, is_whole ? tally->whole : tally->node)
    VEC_PUSH(frames, node_at(profile, node)->frame);
    return (struct sample){
        .time_ns = entry->time_ns,
        .weight_ns = entry->weight_ns,
        .count = entry->count,
        .new_waits = entry->new_waits,
        .thread = tally->thread,
        .wait = tally->wait,
        .state = tally->state,
        .cut = tally->cut,
        .frames = frames->items,
        .depth = frames->count,
    };
}
