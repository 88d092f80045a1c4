/* From a frame to its caller, where no table says how. Every way here is a guess, so each is checked: what
 * it takes for a return address must follow a call. */
#include <sys/param.h>

#include "base/text.h"
#include "unwind/walk.h"

enum {
    MOST_BYTES_BELOW_FP = 1 << 10,
    LOOK_AHEAD_BYTES = 32, /* enough for the prologue or the epilogue of generated code */
};

static bool is_erlang(const struct walk *walk, const struct cursor *cursor)
{
    const struct module *module = cursor->frame.module, *program = space_executable(walk->space);
    return module && module->kind == MODULE_JIT && program &&
           text_matches("beam.*", text_base_name(program->path));
}

/* Erlang's code runs on the stack of an Erlang process, which is in the heap, and changes to the thread's
 * stack to call C. Its frame pointer stays behind. */
static bool is_on_erlang_stack(const struct walk *walk, const struct cursor *cursor)
{
    return is_erlang(walk, cursor) && cursor_value(cursor, REGISTER_FP) >= PAGE_SIZE;
}

/* Generated code that a chain of frame pointers leads to is believed without reading it: that would take a
 * system call for each frame, and the code may have been replaced since. */
static enum step try_rule(struct walk *walk, struct cursor *cursor, const struct rule *rule)
{
    struct cursor tried = *cursor;
    uint64_t sp = cursor_value(cursor, REGISTER_SP), fp = cursor_value(cursor, REGISTER_FP);
    bool by_fp = rule->base == REGISTER_FP, has_fp = registers_has(&cursor->registers, REGISTER_FP);
    if (by_fp && has_fp &&
        (fp % WORD_SIZE || (fp - sp > MAX_FRAME_BYTES && !is_on_erlang_stack(walk, cursor))))
        return STEP_NO_RULE;
    enum step step = step_by_rule(walk, &tried, rule, true);
    if (step != STEP_DONE)
        return step == STEP_ROOT ? STEP_NO_RULE : step;
    if (!(by_fp && tried.frame.module->kind != MODULE_ELF) && !call_returns_to(walk, &tried))
        return STEP_NO_RULE;
    learn_caller(walk, cursor, rule->base, &tried);
    bool agrees_with_fp = has_fp && !(rule->flags & RULE_IN_REGISTER) &&
                          fp == tried.callee_cfa + rule_return_at(rule) - WORD_SIZE;
    if (by_fp)
        step_settle_sp(walk, &tried);
    tried.frame.inferred = !by_fp && !agrees_with_fp;
    tried.is_on_chain = by_fp;
    *cursor = tried;
    return STEP_DONE;
}

/* Before its prologue and after its epilogue, code has its caller's frame pointer. Generated code changes,
 * so it is read anew each time, but only if what may be a return address is near the top of the stack. */
static enum step step_outside_frame(struct walk *walk, struct cursor *cursor)
{
    uint64_t sp = cursor_value(cursor, REGISTER_SP), pc = cursor_value(cursor, REGISTER_PC);
    struct cursor top = *cursor, below = *cursor;
    if (!HAS_LINK_REGISTER && step_to_slot(walk, &top, sp) != STEP_DONE &&
        step_to_slot(walk, &below, sp + WORD_SIZE) != STEP_DONE)
        return STEP_NO_RULE;
    uint8_t bytes[LOOK_AHEAD_BYTES];
    const struct memory *memory = space_memory(walk->space);
    struct machine_code code = {pc, {bytes, memory->read(memory, pc, bytes, sizeof bytes)}};
    struct rule rule = explore_to_return(walk->unwinder->rules.explorer, code, pc, false);
    if (!code.bytes.size)
        rule = rule_frameless(RETURN_SIZE); /* a call to nowhere */
    return rule.kind == RULE_PLAIN && rule.base == REGISTER_SP ? try_rule(walk, cursor, &rule) : STEP_NO_RULE;
}

static enum step step_in_generated_code(struct walk *walk, struct cursor *cursor)
{
    if (!cursor->frame.is_return && step_outside_frame(walk, cursor) == STEP_DONE)
        return STEP_DONE;
    /* Erlang ends a chain with a null pointer. With a jitdump it is sure to keep a chain at all. */
    if (registers_has(&cursor->registers, REGISTER_FP) && !cursor_value(cursor, REGISTER_FP) &&
        is_erlang(walk, cursor) && (cursor->is_on_chain || cursor->frame.module->jitdump))
        return STEP_ROOT;
    struct rule rule = rule_frame_pointer();
    return try_rule(walk, cursor, &rule);
}

/* A function that keeps no frame pointer leaves its caller's in place, and following that would skip the
 * caller. So a return address below it comes first, if it can be proved. */
static enum step step_in_file(struct walk *walk, struct cursor *cursor, const struct rule *from_code)
{
    enum step step = from_code->kind == RULE_PLAIN ? try_rule(walk, cursor, from_code) : STEP_NO_RULE;
    if (step != STEP_NO_RULE)
        return step;
    struct cursor caller = *cursor;
    struct rule rule = rule_frame_pointer();
    step = try_rule(walk, &caller, &rule);
    if (step != STEP_DONE)
        return step;
    uint64_t below_fp = caller.callee_cfa - WORD_SIZE - cursor_value(cursor, REGISTER_SP);
    if (step_to_measured_caller(walk, cursor, MIN(below_fp, MOST_BYTES_BELOW_FP)) != STEP_DONE)
        *cursor = caller;
    return STEP_DONE;
}

enum step step_by_inference(struct walk *walk, struct cursor *cursor, const struct rule *rule)
{
    bool is_file = cursor->frame.module && cursor->frame.module->kind == MODULE_ELF;
    if (rule->flags & RULE_AFTER_CLONE && registers_has(&cursor->registers, REGISTER_RESULT) &&
        cursor_value(cursor, REGISTER_RESULT) == 0) {
        enum step step = rule->kind == RULE_PLAIN ? try_rule(walk, cursor, rule) : STEP_NO_RULE;
        return step == STEP_DONE ? step : STEP_ROOT;
    }
    enum step step = is_file ? step_in_file(walk, cursor, rule) : step_in_generated_code(walk, cursor);
    if (step != STEP_NO_RULE && step != STEP_NEEDS_REGISTERS)
        return step;
    if (step == STEP_NO_RULE) {
        learn_caller(walk, cursor, REGISTER_FP, NULL);
        return step_by_search(walk, cursor, NULL, false);
    }
    bool may_ask = walk_may_ask_for(walk, cursor, REGISTER_FP) && !learned_caller(walk, cursor, NULL);
    return step_by_search(walk, cursor, rule->kind == RULE_PLAIN && rule->base == REGISTER_FP ? rule : NULL,
                          may_ask);
}

static enum fit fit_of(struct walk *walk, const struct cursor *callee, const struct cursor *caller)
{
    return call_returns_from_signal(walk, caller) ? FIT_POSSIBLE : call_fit(walk, callee, caller);
}

/* In a frame of a fixed size, the function's own code says how far above sp the frame pointer is. */
static enum step step_by_prologue(struct walk *walk, struct cursor *cursor, const struct rule *rule)
{
    const struct raw_frame *frame = &cursor->frame;
    bool is_sure;
    int32_t distance = functions_fp_distance(&walk->unwinder->functions, frame->module, frame->address,
                                             frame->is_return, &is_sure);
    if (distance < 0)
        return STEP_NO_RULE;
    struct cursor tried = *cursor;
    registers_set(&tried.registers, REGISTER_FP, cursor_value(cursor, REGISTER_SP) + (uint64_t)distance);
    enum step step = step_by_rule(walk, &tried, rule, true);
    if (step != STEP_DONE)
        return step == STEP_NEEDS_STACK ? step : STEP_NO_RULE;
    enum fit fit = fit_of(walk, cursor, &tried);
    if (fit < (is_sure ? FIT_UNLIKELY : FIT_POSSIBLE))
        return STEP_NO_RULE;
    tried.frame.inferred = !is_sure && fit != FIT_SURE && !learned_caller(walk, cursor, &tried);
    if (tried.frame.inferred && walk_may_ask_for(walk, cursor, REGISTER_FP))
        return STEP_NEEDS_REGISTERS;
    *cursor = tried;
    return STEP_DONE;
}

enum step step_without_base(struct walk *walk, struct cursor *cursor, const struct rule *rule)
{
    enum step step = rule->base == REGISTER_FP ? step_by_prologue(walk, cursor, rule) : STEP_NO_RULE;
    return step == STEP_NO_RULE
               ? step_by_search(walk, cursor, rule, walk_may_ask_for(walk, cursor, rule->base))
               : step;
}

static struct rule rule_despite_table(struct walk *walk, const struct raw_frame *frame)
{
    struct rules *rules = &walk->unwinder->rules;
    struct rule rule = rules_from_code(rules, frame->module, frame->address, frame->is_return);
    if (rule.kind == RULE_PLAIN)
        return rule;
    uint64_t start =
        functions_start(&walk->unwinder->functions, frame->module, frame->address - frame->is_return);
    bool is_found = start && rules_reach(rules, frame->module, start, frame->address, &rule) == REACH_FOUND;
    return is_found ? rule : (struct rule){.kind = RULE_NONE};
}

/* The table may be right and the frame wrong, as while an exception's handler is installed. Then there is no
 * caller to find, and a poor fit would only skip to one further up. */
enum step step_despite_table(struct walk *walk, struct cursor *cursor, bool may_be_root)
{
    struct rule rule = rule_despite_table(walk, &cursor->frame);
    struct cursor caller = *cursor;
    enum step step = rule.kind == RULE_PLAIN ? try_rule(walk, &caller, &rule) : STEP_NO_RULE;
    enum fit least = FIT_UNLIKELY;
    if (!may_be_root && (step != STEP_DONE || fit_of(walk, cursor, &caller) < least)) {
        caller = *cursor;
        step = step_by_search(walk, &caller, NULL, false);
        least = FIT_POSSIBLE;
    }
    if (step != STEP_DONE)
        return step;
    if (fit_of(walk, cursor, &caller) < least)
        return STEP_NO_RULE;
    *cursor = caller;
    cursor->frame.inferred = true;
    return STEP_DONE;
}

/* Before Go 1.21 these functions have no frame, so the frame pointer is their caller's. The return address
 * is the word below it that follows a call to them, in a function whose frame has just that size. */
static enum step step_to_frame_below_fp(struct walk *walk, struct cursor *cursor)
{
    struct rules *rules = &walk->unwinder->rules;
    uint64_t sp = cursor_value(cursor, REGISTER_SP), fp = cursor_value(cursor, REGISTER_FP);
    uint64_t lowest = fp - sp < MOST_BYTES_BELOW_FP ? sp : fp - MOST_BYTES_BELOW_FP;
    for (uint64_t slot = fp - WORD_SIZE; slot >= lowest && slot < fp; slot -= WORD_SIZE) {
        struct cursor caller = *cursor;
        enum step step = step_to_slot(walk, &caller, slot);
        if (step == STEP_NEEDS_STACK)
            return walk_lacks(walk, lowest);
        const struct raw_frame *frame = &caller.frame;
        struct branch call;
        if (step == STEP_DONE && frame->module == cursor->frame.module &&
            slot + (uint64_t)rules_find(rules, frame->module, frame->address, true)->offset ==
                fp + WORD_SIZE &&
            (call = walk_call_before(walk, &caller)).kind == BRANCH_DIRECT &&
            rules_find(rules, frame->module, call.target, false)->kind == RULE_SWITCH) {
            *cursor = caller;
            return STEP_DONE;
        }
    }
    return STEP_NO_RULE;
}

enum step step_across_stacks(struct walk *walk, struct cursor *cursor, const struct rule *rule)
{
    if (rule->flags & RULE_IN_REGISTER) /* it has no frame yet, or no more */
        return step_by_rule(walk, cursor, rule, false);
    if (!registers_has(&cursor->registers, REGISTER_FP))
        return walk_may_ask_for(walk, cursor, REGISTER_FP) ? STEP_NEEDS_REGISTERS : STEP_NO_RULE;
    if (!cursor_value(cursor, REGISTER_FP))
        return STEP_ROOT;
    enum step step = rule->stored ? STEP_NO_RULE : step_to_frame_below_fp(walk, cursor);
    struct rule by_fp = rule_frame_pointer();
    if (step == STEP_NO_RULE && (step = step_by_rule(walk, cursor, &by_fp, false)) == STEP_DONE)
        step_settle_sp(walk, cursor);
    return step;
}
