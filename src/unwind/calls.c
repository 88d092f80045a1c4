/* Whether the call before a return address is the one that made a frame. */
#include <sys/param.h>

#include "unwind/walk.h"

/* The functions that a call may have led to, by their addresses in the process. */
struct trail {
    uint64_t entries[MOST_FOLLOWED];
    size_t count;
    enum fit fit; /* the best that is left, if none of them is the callee */
};

static void follow(struct trail *trail, uint64_t entry)
{
    for (size_t i = 0; i < trail->count; i++)
        if (trail->entries[i] == entry)
            return;
    if (trail->count < MOST_FOLLOWED)
        trail->entries[trail->count++] = entry;
    else
        trail->fit = FIT_POSSIBLE;
}

static bool read_anywhere(struct walk *walk, uint64_t address, uint64_t *word)
{
    if (walk->copy && stack_copy_read(walk->copy, address, word, sizeof *word) == sizeof *word)
        return true;
    for (size_t i = 0; i < MIN(walk->peeked_count, WORDS_PEEKED); i++) {
        *word = walk->peeked[i].word;
        if (walk->peeked[i].address == address)
            return true;
    }
    if (!memory_read(space_memory(walk->space), address, word, sizeof *word))
        return false;
    size_t oldest = walk->peeked_count++ % WORDS_PEEKED;
    walk->peeked[oldest].address = address;
    walk->peeked[oldest].word = *word;
    return true;
}

/* A pointer that the program can write to may have been another at the time of the call. */
static void follow_slot(struct walk *walk, struct trail *trail, uint64_t slot, bool is_of_plt)
{
    const struct mapping *mapping = space_peek(walk->space, slot);
    uint64_t entry;
    if (!is_of_plt && (!mapping || mapping->writable))
        trail->fit = MAX(trail->fit, FIT_UNLIKELY);
    if (read_anywhere(walk, slot, &entry))
        follow(trail, entry);
    else
        trail->fit = FIT_POSSIBLE;
}

static void follow_pointer(struct walk *walk, struct trail *trail, const struct cursor *caller)
{
    struct pointer pointer =
        functions_pointer(&walk->unwinder->functions, caller->frame.module, caller->frame.address);
    bool is_known = registers_has(&caller->registers, pointer.base);
    uint64_t value = is_known ? cursor_value(caller, pointer.base) + (uint64_t)pointer.offsets[0] : 0;
    if (pointer.base == REGISTER_PC && pointer.loads == 1 && !pointer.offsets[1]) {
        follow_slot(walk, trail, value, false);
        return;
    }
    for (size_t i = 1; is_known && i <= pointer.loads; i++) {
        is_known = read_anywhere(walk, value, &value);
        value += (uint64_t)pointer.offsets[i];
    }
    trail->fit = is_known ? FIT_UNLIKELY : FIT_POSSIBLE;
    if (is_known)
        follow(trail, value);
}

/* True if the function at `entry` is the callee's. If not, the trail goes on to where that one may jump. */
static bool arrives(struct walk *walk, struct trail *trail, uint64_t entry, const struct raw_frame *callee)
{
    struct functions *functions = &walk->unwinder->functions;
    const struct mapping *mapping = space_peek(walk->space, entry);
    if (!mapping || !mapping->executable || !mapping->module)
        return false;
    const struct module *module = mapping->module;
    if (module->kind != MODULE_ELF) {
        trail->fit = FIT_POSSIBLE;
        return false;
    }
    uint64_t bias = mapping->bias, start = functions_start(functions, module, entry - bias);
    if (!start) {
        struct rule rule;
        enum reach reach = rules_reach(functions->rules, module, entry - bias,
                                       module == callee->module ? callee->address : 0, &rule);
        trail->fit = reach == REACH_UNKNOWN ? FIT_POSSIBLE : trail->fit;
        return reach == REACH_FOUND;
    }
    if (module == callee->module &&
        start == functions_start(functions, module, callee->address - callee->is_return))
        return true;
    const struct outline *outline = functions_outline(functions, module, start);
    if (outline->has_other_exits || outline->is_partial)
        trail->fit = MAX(trail->fit, outline->has_other_exits ? FIT_POSSIBLE : FIT_UNLIKELY);
    for (const struct exit *exit = outline->exits; exit < outline->exits + outline->exit_count; exit++)
        if (exit->is_slot)
            follow_slot(walk, trail, bias + exit->address, rules_is_in_plt(functions->rules, module, start));
        else
            follow(trail, bias + exit->address);
    return false;
}

static bool leads_to(struct walk *walk, struct trail *trail, const struct cursor *caller, struct branch call,
                     const struct raw_frame *callee)
{
    if (call.kind == BRANCH_DIRECT)
        follow(trail, cursor_value(caller, REGISTER_PC) - caller->frame.address + call.target);
    else
        follow_pointer(walk, trail, caller);
    for (size_t i = 0; i < trail->count; i++)
        if (arrives(walk, trail, trail->entries[i], callee))
            return true;
    return false;
}

size_t call_targets(struct walk *walk, const struct cursor *caller, uint64_t entries[MOST_FOLLOWED])
{
    struct branch call = walk_call_before(walk, caller);
    struct trail trail = {0};
    if (call.kind && caller->frame.module->kind == MODULE_ELF)
        leads_to(walk, &trail, caller, call, &(struct raw_frame){0});
    memcpy(entries, trail.entries, sizeof trail.entries);
    return trail.count;
}

enum fit call_fit(struct walk *walk, const struct cursor *callee, const struct cursor *caller)
{
    struct branch call = walk_call_before(walk, caller);
    if (call.kind == BRANCH_NONE)
        return FIT_NEVER;
    if (caller->frame.module->kind != MODULE_ELF)
        return FIT_POSSIBLE;
    struct trail trail = {.fit = FIT_NEVER};
    if (leads_to(walk, &trail, caller, call, &callee->frame))
        return FIT_SURE;
    /* Generated code calls on in ways that are not followed, but it is never entered by name. */
    if (!callee->frame.module || callee->frame.module->kind != MODULE_ELF)
        return call.kind == BRANCH_DIRECT && cursor_is_generated(callee) ? FIT_NEVER : FIT_POSSIBLE;
    return trail.fit;
}

bool call_returns_from_signal(struct walk *walk, const struct cursor *cursor)
{
    const struct raw_frame *frame = &cursor->frame;
    return frame->module->kind == MODULE_ELF &&
           code_returns_from_signal(rules_code(&walk->unwinder->rules, frame->module, frame->address),
                                    frame->address, true);
}

bool call_returns_to(struct walk *walk, const struct cursor *cursor)
{
    return walk_call_before(walk, cursor).kind || call_returns_from_signal(walk, cursor);
}
