/* Finds the samples that a selector has. Parents come before their children, so one pass over the nodes
 * tells of each whether its stack has something. */
#include "query/selector_bits.h"

static uint64_t hash_chain(uint64_t hash, struct chain chain)
{
    for (uint32_t i = chain.length; i > 0; i--)
        hash = path_hash(hash, chain.lines[i - 1]);
    return hash;
}

uint64_t *hash_stacks(const struct profile *profile)
{
    uint64_t *hashes = xmalloc(profile->nodes.count * sizeof *hashes);
    for (node_id id = 0; id < profile->nodes.count; id++)
        hashes[id] =
            id < ROOT_COUNT ? id : hash_chain(hashes[node_at(profile, id)->parent], node_chain(profile, id));
    return hashes;
}

uint64_t hash_stack(const struct profile *profile, node_id stack)
{
    VEC(node_id) nodes = {0};
    uint64_t hash = WHOLE_ROOT;
    EACH_CALLER(node, profile, stack)
    {
        VEC_PUSH(&nodes, node);
        hash = node_at(profile, node)->parent;
    }
    while (nodes.count)
        hash = hash_chain(hash, node_chain(profile, nodes.items[--nodes.count]));
    VEC_FREE(&nodes);
    return hash;
}

static bool *new_flags(size_t count)
{
    return xcalloc(count + 1, sizeof(bool));
}

/* Gives each tally the flag of its node or of any above it, and frees the nodes' flags. */
static bool *inherit(const struct profile *profile, bool *nodes)
{
    for (node_id id = ROOT_COUNT; id < profile->nodes.count; id++)
        nodes[id] |= nodes[node_at(profile, id)->parent];
    bool *tallies = new_flags(profile->tallies.count);
    for (tally_id id = 0; id < profile->tallies.count; id++)
        tallies[id] = nodes[tally_at(profile, id)->node];
    free(nodes);
    return tallies;
}

bool *match_frames(const struct profile *profile, const bool *frames)
{
    bool *nodes = new_flags(profile->nodes.count);
    for (node_id id = ROOT_COUNT; id < profile->nodes.count; id++)
        nodes[id] = frames[node_at(profile, id)->frame];
    return inherit(profile, nodes);
}

bool *frames_with_lines(const struct profile *profile, const bool *lines)
{
    bool *frames = new_flags(profile->frames.count);
    for (frame_id id = 0; id < profile->frames.count; id++) {
        struct chain chain = frame_chain(profile, id);
        for (uint32_t i = 0; i < chain.length; i++)
            frames[id] |= lines[chain.lines[i]];
    }
    return frames;
}

bool *match_lines(const struct profile *profile, const bool *lines)
{
    AUTO_FREE bool *frames = frames_with_lines(profile, lines);
    return match_frames(profile, frames);
}

static bool *match_instruction(const struct profile *profile, const struct selector *selector)
{
    AUTO_FREE bool *frames = new_flags(profile->frames.count);
    for (frame_id id = 0; id < profile->frames.count; id++) {
        const struct profile_frame *frame = profile_frame(profile, id);
        frames[id] =
            frame->module == selector_detail(selector) / INSTRUCTION_SIZE_LIMIT &&
            frame_inner_address(frame) - selector->id < selector_detail(selector) % INSTRUCTION_SIZE_LIMIT;
    }
    return match_frames(profile, frames);
}

static bool *match_edge(const struct profile *profile, const struct selector *selector)
{
    enum grain grain = selector_grain(selector);
    bool *nodes = new_flags(profile->nodes.count);
    for (node_id id = ROOT_COUNT; id < profile->nodes.count; id++) {
        node_id parent = node_at(profile, id)->parent;
        uint32_t caller =
            parent < ROOT_COUNT ? NO_ID : site_of(profile, grain, node_chain(profile, parent).lines[0]);
        struct chain chain = node_chain(profile, id);
        for (uint32_t i = chain.length; i > 0; i--) {
            uint32_t callee = site_of(profile, grain, chain.lines[i - 1]);
            nodes[id] |= ((uint64_t)caller << 32 | callee) == selector->id;
            caller = callee;
        }
    }
    return inherit(profile, nodes);
}

static bool *match_callers(const struct places *places, const struct selector *selector)
{
    const struct profile *profile = places->profile;
    enum path_kind kind = selector_detail(selector) % PATH_KIND_COUNT;
    AUTO_FREE uint64_t *hashes = xmalloc(profile->nodes.count * sizeof *hashes);
    AUTO_FREE uint32_t *last_sites = xmalloc(profile->nodes.count * sizeof *last_sites);
    bool *nodes = new_flags(profile->nodes.count);
    for (node_id id = 0; id < ROOT_COUNT; id++) {
        hashes[id] = id;
        last_sites[id] = NO_ID;
    }
    for (node_id id = ROOT_COUNT; id < profile->nodes.count; id++) {
        hashes[id] = hashes[node_at(profile, id)->parent];
        last_sites[id] = last_sites[node_at(profile, id)->parent];
        struct chain chain = node_chain(profile, id);
        for (uint32_t i = chain.length; i > 0; i--) {
            uint32_t site = path_step(places, kind, last_sites[id], chain.lines[i - 1]);
            if (site == NO_ID)
                continue;
            last_sites[id] = site;
            hashes[id] = path_hash(hashes[id], site);
            nodes[id] |= hashes[id] == selector->id;
        }
    }
    return inherit(profile, nodes);
}

static bool has_callees(const struct places *places, const struct selector *selector, node_id stack)
{
    enum path_kind kind = selector_detail(selector) % PATH_KIND_COUNT;
    uint32_t steps = selector_detail(selector) / PATH_KIND_COUNT, last_site = NO_ID;
    uint64_t hash = WHOLE_ROOT;
    EACH_CALLER(node, places->profile, stack)
    {
        struct chain chain = node_chain(places->profile, node);
        for (uint32_t i = 0; i < chain.length; i++) {
            uint32_t site = path_step(places, kind, last_site, chain.lines[i]);
            if (site == NO_ID)
                continue;
            hash = path_hash(hash, last_site = site);
            if (--steps == 0)
                return hash == selector->id;
        }
    }
    return false;
}

static bool *match_stack(const struct profile *profile, const struct selector *selector)
{
    AUTO_FREE uint64_t *hashes = hash_stacks(profile);
    bool *tallies = new_flags(profile->tallies.count);
    for (tally_id id = 0; id < profile->tallies.count; id++)
        tallies[id] = hashes[tally_at(profile, id)->node] == selector->id;
    return tallies;
}

static bool has_tally(const struct places *places, const struct selector *selector, const struct tally *tally)
{
    switch (selector->kind) {
    case SELECT_CALLEES:
        return has_callees(places, selector, tally->node);
    case SELECT_WAIT:
        return tally->state != STATE_RUNNING &&
               (wait_hash(places->profile, tally, true) == selector->id ||
                wait_hash(places->profile, tally, false) == selector->id) &&
               innermost_own_line(places, tally->node) == selector_shown(selector);
    case SELECT_THREAD:
        return tally->thread == selector->id;
    case SELECT_EXECUTABLE:
        return (uintptr_t)profile_thread(places->profile, tally->thread)->executable == selector->id;
    default:
        return true;
    }
}

bool *selector_match(const struct places *places, const struct selector *selector)
{
    const struct profile *profile = places->profile;
    switch (selector->kind) {
    case SELECT_PATTERN:
    case SELECT_LINE:
    case SELECT_FUNCTION: {
        AUTO_FREE bool *lines = selector_lines(profile, selector).has;
        return match_lines(profile, lines);
    }
    case SELECT_EDGE:
        return match_edge(profile, selector);
    case SELECT_STACK:
    case SELECT_SAMPLE:
        return match_stack(profile, selector);
    case SELECT_CALLERS:
        return match_callers(places, selector);
    case SELECT_INSTRUCTION:
        return match_instruction(profile, selector);
    default: {
        bool *tallies = new_flags(profile->tallies.count);
        for (tally_id id = 0; id < profile->tallies.count; id++)
            tallies[id] = has_tally(places, selector, tally_at(profile, id));
        return tallies;
    }
    }
}
