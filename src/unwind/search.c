/* The search of the stack for a frame's return address. Below it lies what earlier calls have left, whole
 * chains of frames among it. So each word that points into code is tried: the call before it must be able to
 * lead to the frame, and so must each call above, as far as rules go. A chain that was left behind fails
 * where it joins the live one. */
#include <sys/param.h>

#include "unwind/walk.h"

enum {
    MOST_ELASTIC_BYTES = 4 << 20,  /* of a frame whose rule shows that it has no fixed size */
    MOST_SEARCHED_BYTES = 1 << 16, /* of any other */
    MOST_TRIAL_STEPS = 1 << 16,    /* of one search */
    BLOCK_WORDS = 512,
};

/* How far the callers of a candidate could be followed. */
enum chain_verdict {
    CHAIN_FALSE,
    CHAIN_OPEN,  /* to a frame that no rule passes */
    CHAIN_CUT,   /* to the end of the copy */
    CHAIN_WHOLE, /* to the root */
};

struct candidate {
    struct cursor caller;
    enum fit fit; /* of its own call */
    enum chain_verdict chain;
    unsigned doubts; /* the links of its chain that are unlikely */
    uint64_t top;    /* the stack pointer of the last frame of its chain */
    bool is_learned;
    bool is_off_chain; /* no chain that was tried before it goes through it */
};

/* What came of a chain from one of its frames on. Most candidates are frames of an earlier one's chain. */
struct outcome {
    uint64_t sp;
    uint64_t fp;
    bool used_fp; /* then a chain that brings another frame pointer to this frame may fare otherwise */
    enum chain_verdict chain;
    unsigned doubts;
    uint64_t top;
};

struct search {
    struct walk *walk;
    const struct cursor *callee;
    const struct rule *rule; /* or NULL */
    uint64_t end;
    struct candidate best; /* none while its chain is false */
    bool has_rival;        /* as free of doubts as the best */
    bool is_over;
    VEC(struct outcome) passed; /* of the chain being tried, with the doubts that came before each frame */
    struct dict outcomes;
    int budget;
};

/* Whether the function that `caller` calls comes to the callee's address with just this much stack. If so,
 * `caller` gets the registers that were saved on the way. */
static enum reach measure_callee(struct walk *walk, const struct cursor *callee, struct cursor *caller,
                                 uint64_t slot)
{
    struct rule rule;
    struct branch call =
        caller->frame.module->kind == MODULE_ELF ? walk_call_before(walk, caller) : (struct branch){0};
    if (call.kind != BRANCH_DIRECT)
        return REACH_UNKNOWN;
    bool same_module = caller->frame.module == callee->frame.module;
    enum reach reach = rules_reach(&walk->unwinder->rules, caller->frame.module, call.target,
                                   same_module ? callee->frame.address : 0, &rule);
    if (reach != REACH_FOUND)
        return reach;
    struct cursor tried = *callee;
    uint64_t cfa = slot - rule_return_at(&rule);
    if (rule.base == REGISTER_FP && !registers_has(&tried.registers, REGISTER_FP))
        registers_set(&tried.registers, REGISTER_FP, cfa - (uint64_t)rule.offset);
    if (step_by_rule(walk, &tried, &rule, true) != STEP_DONE || tried.callee_cfa != cfa)
        return REACH_NEVER;
    *caller = tried;
    return REACH_FOUND;
}

enum step step_to_measured_caller(struct walk *walk, struct cursor *cursor, uint64_t size)
{
    uint64_t sp = cursor_value(cursor, REGISTER_SP);
    for (uint64_t slot = sp; slot - sp < size; slot += WORD_SIZE) {
        struct cursor caller = *cursor;
        if (step_to_slot(walk, &caller, slot) == STEP_DONE &&
            measure_callee(walk, cursor, &caller, slot) == REACH_FOUND) {
            *cursor = caller;
            cursor->frame.inferred = true;
            return STEP_DONE;
        }
    }
    return STEP_NO_RULE;
}

/* Steps by the rule, with the value that its base must have if the return address is in `slot`. */
static bool step_by_rule_to_slot(struct walk *walk, struct cursor *cursor, struct rule rule, uint64_t slot)
{
    uint64_t sp = cursor_value(cursor, REGISTER_SP), cfa = slot - rule_return_at(&rule), word;
    uint64_t base = cfa - (uint64_t)rule.offset;
    if (rule.kind == RULE_INDIRECT && rule.base == REGISTER_FP) {
        /* A frame that realigns the stack has a copy of its return address above the saved frame pointer. */
        registers_set(&cursor->registers, REGISTER_FP, slot - WORD_SIZE);
        return walk_read(walk, slot, &word) && step_by_rule(walk, cursor, &rule, true) == STEP_DONE &&
               cursor_value(cursor, REGISTER_PC) == word && cursor->callee_cfa > slot;
    }
    if (rule.kind != RULE_PLAIN || rule.flags & RULE_IN_REGISTER) {
        rule.kind = RULE_PLAIN;
        rule.flags &= (uint8_t)~RULE_IN_REGISTER;
        rule.return_slot = -1;
        rule.base = REGISTER_SP;
        rule.offset = (int32_t)(slot + WORD_SIZE - sp);
        base = sp;
    }
    registers_set(&cursor->registers, rule.base, base);
    if (base < sp || step_by_rule(walk, cursor, &rule, true) != STEP_DONE)
        return false;
    cursor->untouched = 0;
    return true;
}

/* How a chain ends whose frame at `sp` has given `step`. */
static enum chain_verdict end_of_chain(struct walk *walk, struct candidate *candidate,
                                       const struct rule *rule, enum step step, uint64_t sp)
{
    if (step == STEP_NEEDS_REGISTERS)
        return CHAIN_OPEN;
    if (step == STEP_NEEDS_STACK && walk->copy && walk->missing == sp)
        return CHAIN_CUT;
    if (step == STEP_NO_RULE && !(rule->flags & RULE_FROM_CODE))
        return CHAIN_FALSE;
    candidate->doubts++; /* a null return address, another stack, or code that was misread */
    return CHAIN_OPEN;
}

/* A chain that stopped at the first frame with a frame pointer would never be found false. */
static void supply_fp(struct walk *walk, struct cursor *cursor)
{
    const struct raw_frame *frame = &cursor->frame;
    bool is_sure;
    int32_t distance = functions_fp_distance(&walk->unwinder->functions, frame->module, frame->address,
                                             frame->is_return, &is_sure);
    if (distance >= 0 && is_sure)
        registers_set(&cursor->registers, REGISTER_FP,
                      cursor_value(cursor, REGISTER_SP) + (uint64_t)distance);
}

static enum chain_verdict follow_chain(struct search *search, struct candidate *candidate)
{
    struct walk *walk = search->walk;
    search->passed.count = 0;
    for (struct cursor cursor = candidate->caller; search->budget-- > 0;) {
        const struct raw_frame *frame = &cursor.frame;
        uint64_t sp = candidate->top = cursor_value(&cursor, REGISTER_SP);
        /* What is left in a frame of generated code often leads back to that code, which called from there.
         */
        if (!frame->module || frame->module->kind != MODULE_ELF)
            return cursor_is_generated(search->callee) && cursor_is_generated(&cursor) && search->passed.count
                       ? CHAIN_FALSE
                       : CHAIN_OPEN;
        struct rule rule =
            *rules_find(&walk->unwinder->rules, frame->module, frame->address, frame->is_return);
        VEC_PUSH(&search->passed, (struct outcome){.sp = sp,
                                                   .fp = cursor_value(&cursor, REGISTER_FP),
                                                   .used_fp = rule.base == REGISTER_FP,
                                                   .doubts = candidate->doubts});
        if (rule.kind == RULE_ROOT)
            return CHAIN_WHOLE;
        if (rule.kind != RULE_PLAIN && rule.kind != RULE_INDIRECT && rule.kind != RULE_SIGNAL)
            return CHAIN_OPEN;
        if (rule.base == REGISTER_FP && !registers_has(&cursor.registers, REGISTER_FP))
            supply_fp(walk, &cursor);
        struct cursor callee = cursor;
        enum step step = rule.kind == RULE_SIGNAL ? step_over_signal(walk, &cursor)
                                                  : step_by_rule(walk, &cursor, &rule, true);
        if (step != STEP_DONE)
            return end_of_chain(walk, candidate, &rule, step, sp);
        if (!frame->is_return)
            continue;
        if (!call_returns_to(walk, &cursor)) {
            candidate->doubts++; /* a fiber's root, or any pointer to code */
            return CHAIN_WHOLE;
        }
        enum fit fit = call_fit(walk, &callee, &cursor);
        if (fit == FIT_NEVER && !call_returns_from_signal(walk, &cursor))
            return end_of_chain(walk, candidate, &rule, STEP_NO_RULE, sp);
        candidate->doubts += fit == FIT_UNLIKELY;
    }
    return CHAIN_OPEN;
}

static void try_chain(struct search *search, struct candidate *candidate)
{
    const struct outcome *known = dict_get(&search->outcomes, &candidate->caller.callee_cfa);
    candidate->is_off_chain = !known;
    if (known && (!known->used_fp || known->fp == cursor_value(&candidate->caller, REGISTER_FP))) {
        candidate->chain = known->chain;
        candidate->doubts += known->doubts;
        candidate->top = known->top;
        return;
    }
    candidate->chain = follow_chain(search, candidate);
    bool used_fp = false;
    for (size_t i = search->passed.count; i-- > 0;) {
        const struct outcome *passed = &search->passed.items[i];
        used_fp |= passed->used_fp;
        *(struct outcome *)dict_put(&search->outcomes, &passed->sp, NULL) = (struct outcome){
            passed->sp,    passed->fp, used_fp, candidate->chain, candidate->doubts - passed->doubts,
            candidate->top};
    }
}

bool search_confirms(struct walk *walk, const struct cursor *callee, const struct cursor *caller)
{
    struct search search = {.walk = walk, .callee = callee, .budget = MOST_TRIAL_STEPS};
    struct candidate candidate = {.caller = *caller};
    enum chain_verdict chain = follow_chain(&search, &candidate);
    VEC_FREE(&search.passed);
    return chain != CHAIN_FALSE && (!candidate.doubts || candidate.top != caller->callee_cfa);
}

/* All but the chain. False if the word in `slot` cannot be the return address. */
static bool nominate(struct search *search, uint64_t slot, struct candidate *candidate)
{
    struct walk *walk = search->walk;
    const struct cursor *callee = search->callee;
    struct cursor *caller = &candidate->caller;
    *candidate = (struct candidate){.caller = *callee};
    if (step_to_slot(walk, caller, slot) != STEP_DONE || !call_returns_to(walk, caller))
        return false;
    candidate->is_learned = learned_caller(walk, callee, caller);
    /* Nothing tells the live frames of generated code from those that have returned. */
    if (cursor_is_generated(callee) && cursor_is_generated(caller) && !candidate->is_learned) {
        search->is_over = true;
        return false;
    }
    enum reach reach = search->rule ? REACH_UNKNOWN : measure_callee(walk, callee, caller, slot);
    if (search->rule || (candidate->is_learned && reach == REACH_UNKNOWN)) {
        *caller = *callee;
        if (!step_by_rule_to_slot(walk, caller, search->rule ? *search->rule : rule_frame_pointer(), slot))
            return false;
    }
    if (call_returns_from_signal(walk, caller)) {
        /* It fits any handler, and so does the record of a signal that is long over. */
        candidate->fit = FIT_SURE;
        candidate->doubts = 1;
        return true;
    }
    candidate->fit = reach == REACH_FOUND   ? FIT_SURE
                     : reach == REACH_NEVER ? FIT_NEVER
                                            : call_fit(walk, callee, caller);
    candidate->doubts = candidate->fit == FIT_UNLIKELY;
    return candidate->fit == FIT_SURE ||
           (candidate->fit != FIT_NEVER && caller->callee_cfa % STACK_ALIGNMENT == 0);
}

/* The nearer of two is the likelier: the farther is mostly one of its callers. */
static bool is_better(const struct candidate *farther, const struct candidate *nearer)
{
    if (nearer->chain == CHAIN_FALSE)
        return true;
    if (nearer->fit == FIT_SURE)
        return farther->fit == FIT_SURE && farther->doubts < nearer->doubts;
    if (farther->doubts != nearer->doubts)
        return farther->doubts < nearer->doubts;
    if (farther->is_learned != nearer->is_learned)
        return farther->is_learned;
    return farther->fit == FIT_SURE && (farther->doubts || farther->is_off_chain);
}

static bool has_tables(const struct search *search)
{
    return search->rule && !(search->rule->flags & RULE_FROM_CODE);
}

static void try_slot(struct search *search, uint64_t slot)
{
    struct candidate candidate, *best = &search->best;
    if (!nominate(search, slot, &candidate))
        return;
    try_chain(search, &candidate);
    if (candidate.chain == CHAIN_FALSE)
        return;
    /* A root starts a thread through a pointer that is gone, and would be a rival to every frame. */
    bool is_root = candidate.chain == CHAIN_WHOLE && candidate.top == candidate.caller.callee_cfa;
    candidate.doubts += is_root && candidate.fit != FIT_SURE;
    search->has_rival |= best->chain != CHAIN_FALSE && !best->doubts && !candidate.doubts;
    if (!is_better(&candidate, best))
        return;
    *best = candidate;
    if (best->chain == CHAIN_WHOLE && (!best->doubts || best->fit == FIT_SURE))
        search->end = MIN(search->end, best->top);
    /* What follows can only tell whether the best is proved, or show a caller that is better vouched for. */
    bool is_unbeatable = best->fit == FIT_SURE || best->is_learned;
    search->is_over = !best->doubts && (best->chain != CHAIN_WHOLE || (is_unbeatable && !has_tables(search)));
}

/* False if the copy ends too soon. */
static bool scan(struct search *search)
{
    struct walk *walk = search->walk;
    uint64_t words[BLOCK_WORDS], slot = cursor_value(search->callee, REGISTER_SP), no_code = 0;
    for (size_t i = 0, count = 0; slot < search->end && !search->is_over; i++, slot += WORD_SIZE) {
        if (i == count) {
            i = 0;
            count = (walk->copy ? stack_copy_read(walk->copy, slot, words, sizeof words)
                                : walk->memory->read(walk->memory, slot, words, sizeof words)) /
                    WORD_SIZE;
            if (!count)
                return !walk->copy;
        }
        if (words[i] == no_code)
            continue;
        const struct mapping *mapping = space_peek(walk->space, return_address_of(words[i]));
        if (mapping && mapping->executable)
            try_slot(search, slot);
        else
            no_code = words[i];
    }
    return true;
}

enum step step_by_search(struct walk *walk, struct cursor *cursor, const struct rule *rule, bool may_ask)
{
    uint64_t sp = cursor_value(cursor, REGISTER_SP), stack_end = walk_stack_end(walk, sp);
    struct walk trials = *walk; /* what they read of the stack is not what the walk needs of it */
    struct search search = {
        .walk = &trials,
        .callee = cursor,
        .rule = rule,
        .end = MIN(sp + (rule ? MOST_ELASTIC_BYTES : MOST_SEARCHED_BYTES), stack_end),
        .outcomes = DICT_OF(struct outcome, fp),
        .budget = MOST_TRIAL_STEPS,
    };
    bool is_finished = scan(&search);
    VEC_FREE(&search.passed);
    dict_deinit(&search.outcomes);

    const struct candidate *best = &search.best;
    if (!is_finished)
        return walk_lacks(walk, sp);
    bool is_confirmed = best->chain != CHAIN_FALSE && best->fit == FIT_SURE && !best->doubts;
    if (may_ask && !is_confirmed && !best->is_learned && best->chain != CHAIN_CUT)
        return STEP_NEEDS_REGISTERS;
    if (best->chain == CHAIN_FALSE)
        return STEP_NO_RULE;
    bool is_proved = is_confirmed && best->chain == CHAIN_WHOLE && !search.has_rival && has_tables(&search);
    *cursor = best->caller;
    cursor->frame.inferred = !is_proved;
    walk_read(walk, cursor->callee_cfa - WORD_SIZE, &(uint64_t){0}); /* which counts it as used */
    return STEP_DONE;
}
