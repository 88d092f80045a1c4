#include "unwind/functions.h"

enum {
    MOST_KEPT = 1 << 16,          /* of each kind; then they are forgotten, which bounds the memory */
    MOST_OUTLINED_BYTES = 1 << 15 /* this runs on the sampler's thread */
};

struct known_start {
    struct site site;
    uint64_t start;
};

struct known_outline {
    struct site site;
    struct outline outline;
};

struct known_distance {
    struct site site;
    int32_t distance;
    bool is_sure;
};

struct known_pointer {
    struct site site;
    struct pointer pointer;
};

#define DICT_BY_SITE(type) ((struct dict){.key_size = sizeof(struct site), .record_size = sizeof(type)})

void functions_init(struct functions *functions, struct rules *rules)
{
    *functions = (struct functions){
        .rules = rules,
        .starts = DICT_BY_SITE(struct known_start),
        .outlines = DICT_BY_SITE(struct known_outline),
        .distances = DICT_BY_SITE(struct known_distance),
        .pointers = DICT_BY_SITE(struct known_pointer),
    };
}

void functions_deinit(struct functions *functions)
{
    dict_deinit(&functions->starts);
    dict_deinit(&functions->outlines);
    dict_deinit(&functions->distances);
    dict_deinit(&functions->pointers);
}

static void *record_of(struct dict *records, struct site site, bool *added)
{
    if (records->count >= MOST_KEPT)
        dict_deinit(records);
    return dict_put(records, &site, added);
}

uint64_t functions_start(struct functions *functions, const struct module *module, uint64_t address)
{
    bool added;
    struct known_start *known = record_of(&functions->starts, site_of(module, address, false), &added);
    if (added)
        known->start = rules_is_in_plt(functions->rules, module, address)
                           ? address
                           : rules_function_bounds(functions->rules, module, address).start;
    return known->start;
}

static void add_exit(struct outline *outline, struct exit exit)
{
    for (size_t i = 0; i < outline->exit_count; i++)
        if (outline->exits[i].address == exit.address)
            return;
    if (outline->exit_count < MOST_EXITS)
        outline->exits[outline->exit_count++] = exit;
    else
        outline->has_other_exits = true;
}

/* With more than its return address on the stack a function is not leaving, and the jump is a switch. */
static bool may_be_leaving(struct functions *functions, const struct module *module, uint64_t address)
{
    const struct rule *rule = rules_find(functions->rules, module, address, false);
    return rule->kind != RULE_PLAIN || (rule->base == REGISTER_SP && rule->offset == RETURN_SIZE);
}

static struct outline read_outline(struct functions *functions, const struct module *module, uint64_t start)
{
    struct machine_code code = rules_code(functions->rules, module, start);
    bool is_plt = rules_is_in_plt(functions->rules, module, start);
    uint64_t end = is_plt ? UINT64_MAX : rules_function_bounds(functions->rules, module, start).end;
    struct outline outline = {0};
    unsigned summed = REGISTER_COUNT; /* a switch adds an entry of its table to a base, and jumps there */
    for (uint64_t address = start; address < end;) {
        struct instruction instruction = instruction_in(functions->rules->decoder, code, address);
        enum effect effect = instruction.effect;
        bool jumps = instruction.flow == FLOW_JUMP;
        uint64_t target = instruction.target;
        if (!instruction.next || address - start > MOST_OUTLINED_BYTES) {
            outline.is_partial = outline.frame_may_vary = true;
            break;
        }
        if (is_plt && instruction_breaks_off(&instruction))
            end = instruction.next;
        if (jumps && target && (target < start || target >= end)) {
            uint64_t its_start = functions_start(functions, module, target);
            add_exit(&outline, (struct exit){.address = its_start ? its_start : target});
        }
        if (jumps && instruction.slot)
            add_exit(&outline, (struct exit){.address = instruction.slot, .is_slot = true});
        if (jumps && !target && !instruction.slot &&
            (summed == REGISTER_COUNT || instruction.operand != summed) &&
            may_be_leaving(functions, module, address))
            outline.has_other_exits = true;
        /* A step of just one page is that of a loop which probes a large frame. */
        if (effect == EFFECT_LOSE_SP || (effect == EFFECT_ADD_TO_SP && instruction.amount == -(int)PAGE_SIZE))
            outline.frame_may_vary = true;
        if (instruction.operand == summed || effect != EFFECT_NONE || instruction.flow != FLOW_ONWARD)
            summed = effect == EFFECT_SUM ? instruction.operand : REGISTER_COUNT;
        address = instruction.next;
    }
    return outline;
}

const struct outline *functions_outline(struct functions *functions, const struct module *module,
                                        uint64_t start)
{
    bool added;
    struct known_outline *known = record_of(&functions->outlines, site_of(module, start, false), &added);
    if (added)
        known->outline = read_outline(functions, module, start);
    return &known->outline;
}

int32_t functions_fp_distance(struct functions *functions, const struct module *module, uint64_t address,
                              bool is_return, bool *is_sure)
{
    bool added;
    struct known_distance *known =
        record_of(&functions->distances, site_of(module, address, is_return), &added);
    if (added) {
        struct rules *rules = functions->rules;
        uint64_t start = functions_start(functions, module, address - is_return);
        known->distance = -1;
        if (start && !functions_outline(functions, module, start)->frame_may_vary)
            known->distance = explore_fp_distance(rules->explorer, rules_code(rules, module, start), start,
                                                  address, &known->is_sure);
    }
    *is_sure = known->is_sure;
    return known->distance;
}

struct pointer functions_pointer(struct functions *functions, const struct module *module,
                                 uint64_t return_address)
{
    bool added;
    struct known_pointer *known =
        record_of(&functions->pointers, site_of(module, return_address, true), &added);
    if (added)
        known->pointer =
            instruction_pointer(functions->rules->decoder,
                                rules_code(functions->rules, module, return_address - 1), return_address);
    return known->pointer;
}
