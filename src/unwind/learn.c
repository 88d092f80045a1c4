/* Of a sleeper only pc and sp are known, but under frame pointers a frame is found through rbp. How far that
 * lies above sp is learned whenever all registers are at hand. With alloca the distance varies, so a
 * remembered one is believed only if it leads to a caller that it has led to before. Such a word may also be
 * left over from an earlier call, so the belief is put to the test of a stop now and then, and when two
 * distances fit. A frame of a fixed size needs no such lesson, and so no stop: the function's own code gives
 * the distance. */
#include <math.h>

#include "unwind/walk.h"

enum {
    DISTANCES_KEPT = 8,
    FIRST_TESTS = 2,
    MOST_CALLERS = 1 << 18, /* then all is forgotten, which bounds the memory */
};

struct learned_site {
    struct site site;
    uint32_t count; /* of all distances seen, of which the latest are kept */
    uint32_t distances[DISTANCES_KEPT];
    uint32_t uses;
    bool is_useless;
    bool is_explored, is_sure; /* the rest is from explore_fp_distance */
    int32_t fixed_distance;
    uint64_t entry;
};

struct learned_caller {
    struct site site, caller;
    uint32_t distance;
};

void learn_init(struct unwinder *unwinder)
{
    unwinder->learned_sites = DICT_OF(struct learned_site, count);
    unwinder->learned_callers = DICT_OF_KEYS(struct learned_caller);
}

void learn_deinit(struct unwinder *unwinder)
{
    dict_deinit(&unwinder->learned_sites);
    dict_deinit(&unwinder->learned_callers);
}

static struct site site_at(const struct cursor *cursor)
{
    return site_of(cursor->frame.module, cursor->frame.address, cursor->frame.is_return);
}

static void learn(struct unwinder *unwinder, const struct learned_caller *caller)
{
    if (unwinder->learned_callers.count >= MOST_CALLERS)
        learn_deinit(unwinder);
    dict_intern(&unwinder->learned_callers, caller, NULL);
    struct learned_site *site = dict_put(&unwinder->learned_sites, &caller->site, NULL);
    for (size_t i = 0; i < DISTANCES_KEPT && i < site->count; i++)
        if (site->distances[i] == caller->distance)
            return;
    site->distances[site->count++ % DISTANCES_KEPT] = caller->distance;
}

void learn_fp_is_useless(struct walk *walk, const struct cursor *cursor)
{
    struct dict *sites = &walk->unwinder->learned_sites;
    if (cursor->frame.module && cursor->untouched >> REGISTER_FP & 1 &&
        registers_has(&cursor->registers, REGISTER_FP) && sites->count < MOST_CALLERS) {
        struct site key = site_at(cursor);
        ((struct learned_site *)dict_put(sites, &key, NULL))->is_useless = true;
    }
}

static struct learned_site explored_site(struct unwinder *unwinder, const struct cursor *cursor)
{
    const struct raw_frame *frame = &cursor->frame;
    struct site key = site_at(cursor);
    struct learned_site *site = dict_put(&unwinder->learned_sites, &key, NULL);
    if (!site->is_explored) {
        struct rules *rules = &unwinder->rules;
        site->is_explored = true;
        site->entry = rules_function_start(rules, frame->module, frame->address - frame->is_return);
        site->fixed_distance =
            explore_fp_distance(rules->explorer, rules_code(rules, frame->module, site->entry), site->entry,
                                frame->address, &site->is_sure);
    }
    return *site;
}

/* Ever more rarely: at the first uses, and then at the squares. */
static bool is_time_for_test(struct walk *walk, const struct cursor *cursor)
{
    struct site key = site_at(cursor);
    uint32_t uses = ++((struct learned_site *)dict_get(&walk->unwinder->learned_sites, &key))->uses;
    uint32_t root = (uint32_t)sqrt(uses);
    return uses <= FIRST_TESTS || root * root == uses;
}

static enum step step_by_memory(struct walk *walk, struct cursor *cursor, const struct rule *rule,
                                bool is_guess)
{
    struct learned_caller key = {.site = site_at(cursor)};
    const struct learned_site *site = dict_get(&walk->unwinder->learned_sites, &key.site);
    enum step failure = site && site->is_useless ? STEP_NO_RULE : STEP_NEEDS_REGISTERS;
    struct cursor farthest = {0};
    unsigned fitting = 0;
    for (size_t i = 0; site && i < DISTANCES_KEPT && i < site->count; i++) {
        struct cursor tried = *cursor;
        key.distance = site->distances[i];
        registers_set(&tried.registers, rule->base, cursor_value(cursor, REGISTER_SP) + key.distance);
        enum step step = step_by_rule(walk, &tried, rule, true);
        key.caller = site_at(&tried);
        if (step == STEP_DONE && dict_get(&walk->unwinder->learned_callers, &key) &&
            (!fitting++ || tried.callee_cfa > farthest.callee_cfa))
            farthest = tried;
        if (step == STEP_NEEDS_STACK && site->count == 1)
            failure = step;
    }
    if (!fitting)
        return failure;
    bool may_vary =
        !is_guess && rule->base == REGISTER_FP && explored_site(walk->unwinder, cursor).fixed_distance < 0;
    if (!walk->may_infer && (fitting > 1 || (may_vary && is_time_for_test(walk, cursor))))
        return STEP_NEEDS_REGISTERS;
    *cursor = farthest;
    cursor->frame.inferred = fitting > 1;
    return STEP_DONE;
}

static enum step step_by_prologue(struct walk *walk, struct cursor *cursor, const struct rule *rule)
{
    struct learned_site site = explored_site(walk->unwinder, cursor);
    if (site.fixed_distance < 0)
        return STEP_NEEDS_REGISTERS;
    struct cursor tried = *cursor;
    registers_set(&tried.registers, REGISTER_FP,
                  cursor_value(cursor, REGISTER_SP) + (uint64_t)site.fixed_distance);
    enum step step = step_by_rule(walk, &tried, rule, true);
    if (step == STEP_NEEDS_STACK)
        return step;
    uint64_t target = 0;
    enum call_kind call = step == STEP_DONE ? walk_call_before(walk, &tried, &target) : CALL_NONE;
    bool is_proved = site.is_sure || (call == CALL_DIRECT && target == site.entry &&
                                      tried.frame.module == cursor->frame.module);
    if (call == CALL_NONE || !(is_proved || walk->may_infer))
        return STEP_NEEDS_REGISTERS;
    *cursor = tried;
    cursor->frame.inferred = !is_proved;
    return STEP_DONE;
}

static enum step step_without_base(struct walk *walk, struct cursor *cursor, const struct rule *rule,
                                   bool is_guess)
{
    enum step step = cursor->untouched >> rule->base & 1 ? step_by_memory(walk, cursor, rule, is_guess)
                                                         : STEP_NEEDS_REGISTERS;
    return step == STEP_NEEDS_REGISTERS && rule->base == REGISTER_FP && !is_guess
               ? step_by_prologue(walk, cursor, rule)
               : step;
}

enum step step_with_learning(struct walk *walk, struct cursor *cursor, const struct rule *rule, bool is_guess)
{
    if (cursor->frame.module && !registers_has(&cursor->registers, rule->base))
        return step_without_base(walk, cursor, rule, is_guess);
    if (rule->base == REGISTER_SP || !(cursor->untouched >> rule->base & 1) || !cursor->frame.module)
        return step_by_rule(walk, cursor, rule, is_guess);
    uint64_t distance = cursor_value(cursor, rule->base) - cursor_value(cursor, REGISTER_SP);
    struct learned_caller caller = {.site = site_at(cursor), .distance = (uint32_t)distance};
    enum step step = step_by_rule(walk, cursor, rule, is_guess);
    caller.caller = site_at(cursor);
    if (step == STEP_DONE && distance <= UINT32_MAX)
        learn(walk->unwinder, &caller);
    return step;
}
