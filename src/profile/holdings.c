/* The memory that was gained, and the second profile that is made of it. */
#include <sys/param.h>

#include "profile/store.h"

enum {
    MOST_HELD_NODES = 1 << 18
};

void store_free_holdings(struct profile *profile)
{
    VEC_EACH (source, &profile->memory_sources)
        free((void *)source->holdings);
    VEC_FREE(&profile->memory_sources);
    dict_deinit(&profile->held_nodes);
    profile_destroy(profile->of_memory);
}

uint32_t profile_put_held_stack(struct profile *profile, const frame_id *frames, size_t depth, bool cut)
{
    node_id node = cut ? CUT_ROOT : WHOLE_ROOT;
    if (!profile->held_nodes.count)
        store_plant_roots(&profile->held_nodes);
    for (size_t i = depth; i > 0 && node != NO_HELD_STACK; i--)
        node = profile->held_nodes.count < MOST_HELD_NODES || depth == 1
                   ? store_child(&profile->held_nodes, node, frames[i - 1])
                   : dict_find(&profile->held_nodes, &(struct node){.parent = node, .frame = frames[i - 1]});
    return node;
}

static node_id copy_node(const struct dict *from, struct dict *to, node_id *copies, node_id node)
{
    VEC(node_id) way = {0};
    for (; node >= ROOT_COUNT && !copies[node]; node = ((struct node *)dict_at(from, node))->parent)
        VEC_PUSH(&way, node);
    node_id copy = node < ROOT_COUNT ? node : copies[node];
    while (way.count) {
        node = way.items[--way.count];
        copy = copies[node] = store_child(to, copy, ((struct node *)dict_at(from, node))->frame);
    }
    VEC_FREE(&way);
    return copy;
}

void profile_keep_held_stacks(struct profile *profile, uint32_t *const *stacks, size_t count)
{
    AUTO(dict_deinit) struct dict old = profile->held_nodes;
    AUTO_FREE node_id *copies = xcalloc(old.count + 1, sizeof *copies);
    store_plant_roots(&profile->held_nodes);
    for (size_t i = 0; i < count; i++)
        *stacks[i] = copy_node(&old, &profile->held_nodes, copies, *stacks[i]);
    VEC_EACH (source, &profile->memory_sources)
        for (size_t i = 0; i < source->count; i++)
            ((struct holding *)source->holdings)[i].stack =
                copy_node(&old, &profile->held_nodes, copies, source->holdings[i].stack);
}

void profile_set_memory(struct profile *profile, uint32_t source, const struct gained_memory *memory)
{
    if (source >= profile->memory_sources.count)
        VEC_RESIZE(&profile->memory_sources, (size_t)source + 1);
    struct gained_memory *kept = &profile->memory_sources.items[source];
    size_t size = memory->count * sizeof *memory->holdings;
    free((void *)kept->holdings);
    *kept = *memory;
    kept->holdings = size ? xmemdup(memory->holdings, size, size) : NULL;
    profile->revision++;
}

const struct gained_memory *profile_memory(const struct profile *profile, uint32_t source)
{
    return &profile->memory_sources.items[source];
}

struct sample profile_holding_sample(struct profile *profile, const struct holding *holding,
                                     frame_list *frames)
{
    node_id node = holding->stack;
    for (frames->count = 0; node >= ROOT_COUNT;
         node = ((struct node *)dict_at(&profile->held_nodes, node))->parent)
        VEC_PUSH(frames, ((struct node *)dict_at(&profile->held_nodes, node))->frame);
    return (struct sample){
        .time_ns = holding->time_ns,
        .weight_ns = holding->bytes,
        .count = holding->samples,
        .thread = holding->thread,
        .wait =
            profile_put_wait(profile, &(struct profile_wait){.owner = NO_THREAD, .memory = holding->kind}),
        .cut = node == CUT_ROOT,
        .frames = frames->items,
        .depth = frames->count,
    };
}

/* Each is added in the same order, and so has the same id. */
static void mirror_tables(struct profile *mirror, const struct profile *profile)
{
    for (module_id id = 0; id < profile->modules.count; id++)
        store_copy_module(mirror, profile, id);
    VEC_EACH (note, &profile->notes)
        if (strcmp(note->topic, NOTE_OF_CHILDREN) == 0 || strcmp(note->topic, NOTE_OF_ACCESS) == 0)
            profile_set_note(mirror, note->topic, note->text);
    for (line_id id = mirror->lines.count; id < profile->lines.count; id++) {
        struct location location = store_location(profile, id);
        store_line(mirror, function_at(profile, line_at(profile, id)->function)->module, &location);
    }
    mirror->chains.count = 0;
    VEC_APPEND(&mirror->chains, profile->chains.items, profile->chains.count);
    for (frame_id id = mirror->frames.count; id < profile->frames.count; id++)
        profile_put_frame(mirror, profile_frame(profile, id), NULL);
    for (frame_id id = 0; id < profile->frames.count; id++)
        *frame_at(mirror, id) = *frame_at(profile, id);
    for (thread_id id = 0; id < profile->threads.count; id++)
        profile_put_thread(mirror, profile_thread(profile, id));
    for (uint32_t i = 0; i < profile->processes.count; i++)
        profile_put_process(mirror, profile_process_at(profile, i));
    for (size_t i = mirror->codes.count; i < profile->codes.count; i++)
        profile_add_code(mirror, profile->codes.items[i].module, &profile->codes.items[i].code);
}

static void forget_samples(struct profile *profile)
{
    store_drop_observer(profile);
    dict_deinit(&profile->nodes);
    store_plant_roots(&profile->nodes);
    dict_deinit(&profile->tallies);
    dict_deinit(&profile->corrections);
    profile->log.count = profile->samples = profile->end_ns = 0;
    for (thread_id id = 0; id < profile->threads.count; id++) {
        struct thread *thread = thread_at(profile, id);
        thread->last_node = thread->last_depth = 0;
        thread->last_entry = NO_ID;
    }
}

struct like_holdings {
    uint32_t stack, thread, kind, unused;
    struct holding sum;
};

struct profile *store_of_memory(struct profile *profile, uint64_t from_ns, uint64_t to_ns)
{
    struct profile *mirror = profile->of_memory = profile->of_memory ?: profile_create();
    AUTO(dict_deinit) struct dict groups = DICT_OF(struct like_holdings, sum);
    struct run_facts facts = profile->facts;
    facts.untimed = true;
    facts.quantity = QUANTITY_OF_MEMORY;
    facts.unit = UNIT_BYTES;
    facts.rate_hz = facts.late_percent = 0;
    facts.has_all_goroutines = false;
    facts.runs =
        MIN(facts.runs, (uint32_t)profile->memory_sources.count); /* of repeated ones, the last is left */
    from_ns = MAX(from_ns, profile->memory_sources.items[0].since_ns);
    facts.watched_ns = MIN(to_ns, facts.watched_ns) - MIN(from_ns, MIN(to_ns, facts.watched_ns));
    profile_set_facts(mirror, &facts);
    mirror_tables(mirror, profile);
    forget_samples(mirror);
    VEC_EACH (source, &profile->memory_sources)
        for (const struct holding *holding = source->holdings;
             holding && holding < source->holdings + source->count; holding++) {
            if (holding->time_ns < from_ns || holding->time_ns > to_ns)
                continue;
            struct like_holdings *group = dict_put(
                &groups, &(struct like_holdings){holding->stack, holding->thread, .kind = holding->kind},
                NULL);
            group->sum = (struct holding){0,
                                          group->sum.bytes + holding->bytes,
                                          holding->stack,
                                          holding->thread,
                                          holding->kind,
                                          group->sum.samples + holding->samples};
        }
    frame_list frames = {0};
    for (uint32_t i = 0; i < groups.count; i++) {
        struct sample sample =
            profile_holding_sample(profile, &((struct like_holdings *)dict_at(&groups, i))->sum, &frames);
        sample.wait = profile_put_wait(mirror, profile_wait(profile, sample.wait));
        sample.weight_ns *= COUNT_WEIGHT_NS;
        profile_add_sample(mirror, &sample);
    }
    VEC_FREE(&frames);
    return mirror;
}
