/* The search for the caller of a function that keeps its return address in the link register, which /proc
 * does not tell of a sleeper. The stack has the return address of the caller, whose call names that function.
 * Each of its calls to the sleeping one is tried, as are the callers that stops and samples have shown. */
#include <sys/param.h>

#include "unwind/walk.h"

enum {
    MOST_LINKS = 8,
    MOST_KEPT = 1 << 16,             /* then all is forgotten, which bounds the memory */
    MOST_CALLER_BYTES = 1 << 14,     /* of the caller's frame */
    MOST_FUNCTION_BYTES = 1 << 15,   /* of its code */
    UNBOUNDED_FUNCTION_BYTES = 2048, /* where no table says how long that is */
    MOST_OUTER_CALLS = 8,
};

/* Addresses in a process. A process with other mappings finds them false, and learns its own. */
struct links {
    struct site callee;
    uint64_t function __attribute__((packed)); /* whose calls they are; 0 for those that were learned */
    uint64_t addresses[MOST_LINKS];
    size_t count; /* it may exceed the room, and then the latest are kept */
};

static struct links *links_of(struct walk *walk, const struct cursor *callee, uint64_t function, bool *added)
{
    struct dict *links = &walk->unwinder->links;
    if (!links->record_size || links->count >= MOST_KEPT) {
        dict_deinit(links);
        *links = (struct dict){.key_size = sizeof(struct site) + sizeof function,
                               .record_size = sizeof(struct links)};
    }
    struct links key = {site_of(callee->frame.module, callee->frame.address, false), function, {0}, 0};
    return dict_put(links, &key, added);
}

static bool add_link(struct links *links, uint64_t address)
{
    for (size_t i = 0; i < MIN(links->count, MOST_LINKS); i++)
        if (links->addresses[i] == address)
            return false;
    links->addresses[links->count++ % MOST_LINKS] = address;
    return true;
}

void learn_link(struct walk *walk, const struct cursor *callee, const struct cursor *caller)
{
    struct rules *rules = &walk->unwinder->rules;
    uint64_t before = callee->frame.address - MAX_CALL_SIZE;
    if (instruction_in(rules->decoder, rules_code(rules, callee->frame.module, before), before).flow ==
        FLOW_SYSTEM_CALL)
        add_link(links_of(walk, callee, 0, NULL), cursor_value(caller, REGISTER_PC));
}

struct link_search {
    struct walk *walk;
    const struct cursor *callee;
    const struct rule *rule;
    struct links tried;
    struct cursor best;
    unsigned fitting;
};

static bool step_to_link(const struct link_search *search, uint64_t address, struct cursor *caller)
{
    *caller = *search->callee;
    registers_set(&caller->registers, REGISTER_LINK, address);
    return step_by_rule(search->walk, caller, search->rule, true) == STEP_DONE &&
           caller->frame.module->kind == MODULE_ELF;
}

static void try_links(struct link_search *search, struct links links)
{
    for (size_t i = 0; i < MIN(links.count, MOST_LINKS); i++) {
        struct cursor caller;
        if (add_link(&search->tried, links.addresses[i]) &&
            step_to_link(search, links.addresses[i], &caller) &&
            call_fit(search->walk, search->callee, &caller) >= FIT_POSSIBLE &&
            search_confirms(search->walk, search->callee, &caller) && !search->fitting++)
            search->best = caller;
    }
}

static void try_function(struct link_search *search, uint64_t address)
{
    struct rules *rules = &search->walk->unwinder->rules;
    const struct mapping *found = space_peek(search->walk->space, address);
    if (!found || !found->executable || !found->module || found->module->kind != MODULE_ELF)
        return;
    const struct mapping mapping = *found;
    struct address_range bounds = rules_function_bounds(rules, mapping.module, address - mapping.bias);
    if (!bounds.end)
        bounds = (struct address_range){address - mapping.bias,
                                        address - mapping.bias + UNBOUNDED_FUNCTION_BYTES, 0, 0};
    bool added;
    struct links *links = links_of(search->walk, search->callee, mapping.bias + bounds.start, &added);
    struct machine_code code = rules_code(rules, mapping.module, bounds.start);
    for (uint64_t at = bounds.start; added && at <= MIN(bounds.end, bounds.start + MOST_FUNCTION_BYTES);
         at += MAX_CALL_SIZE) {
        struct cursor caller;
        if (code_call_before(code, at).kind && step_to_link(search, mapping.bias + at, &caller) &&
            call_fit(search->walk, search->callee, &caller) == FIT_SURE)
            add_link(links, mapping.bias + at);
    }
    try_links(search, *links);
}

static void try_outer_calls(struct link_search *search)
{
    uint64_t start = cursor_value(search->callee, search->rule->base) + (uint64_t)search->rule->offset;
    uint64_t end = MIN(start + MOST_CALLER_BYTES, walk_stack_end(search->walk, start));
    for (uint64_t slot = start, calls = 0; slot < end && calls < MOST_OUTER_CALLS && !search->fitting;
         slot += WORD_SIZE) {
        struct cursor outer = *search->callee;
        uint64_t entries[MOST_FOLLOWED];
        enum step step = step_to_slot(search->walk, &outer, slot);
        if (step == STEP_NEEDS_STACK)
            return;
        size_t count = step == STEP_DONE ? call_targets(search->walk, &outer, entries) : 0;
        for (size_t i = 0; i < count; i++)
            try_function(search, entries[i]);
        calls += count > 0;
    }
}

enum step step_without_link(struct walk *walk, struct cursor *cursor, const struct rule *rule)
{
    struct walk trials = *walk; /* what they read of the stack is not what the walk needs of it */
    struct link_search search = {.walk = &trials, .callee = cursor, .rule = rule};
    struct links learned = *links_of(walk, cursor, 0, NULL);
    try_links(&search, learned);
    if (search.fitting) /* its function may have other such calls */
        try_function(&search, cursor_value(&search.best, REGISTER_PC) - 1);
    else
        try_outer_calls(&search);
    if (search.fitting != 1 && walk_may_ask_for(walk, cursor, REGISTER_LINK))
        return STEP_NEEDS_REGISTERS;
    if (!search.fitting) /* it finds the caller's caller */
        return step_by_search(walk, cursor, NULL, false);
    *cursor = search.best;
    cursor->frame.inferred = search.fitting > 1;
    return STEP_DONE;
}
