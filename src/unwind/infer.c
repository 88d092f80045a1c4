/* From a frame to its caller, where no table says how. Every way here is a guess, so each is checked: what
 * it takes for a return address must follow a call. */
#include "base/text.h"
#include "unwind/walk.h"

enum {
    MOST_SEARCHED_BYTES = 1 << 16,
    MOST_BYTES_BELOW_FP = 1 << 10,
    LOOK_AHEAD_BYTES = 32, /* enough for the prologue or the epilogue of generated code */
    TRIAL_STEPS = 8,
};

static bool is_after_call(struct walk *walk, const struct cursor *cursor)
{
    uint64_t target;
    const struct raw_frame *frame = &cursor->frame;
    return walk_call_before(walk, cursor, &target) != CALL_NONE ||
           (frame->module->kind == MODULE_ELF &&
            x86_returns_from_signal(rules_code(&walk->unwinder->rules, frame->module, frame->address),
                                    frame->address, true));
}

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
    enum step step = step_with_learning(walk, &tried, rule, true);
    if (step != STEP_DONE)
        return step;
    if (!(by_fp && tried.frame.module->kind != MODULE_ELF) && !is_after_call(walk, &tried))
        return STEP_NO_RULE;
    bool agrees_with_fp = has_fp && fp == tried.callee_cfa - 2 * WORD_SIZE;
    tried.frame.inferred = !by_fp && !agrees_with_fp;
    tried.is_on_chain = by_fp;
    *cursor = tried;
    return STEP_DONE;
}

/* Takes the word at `slot` for the return address, and knows nothing of the registers. */
static enum step step_to_slot(struct walk *walk, struct cursor *cursor, uint64_t slot)
{
    struct registers caller = {0};
    uint64_t pc;
    if (!walk_read(walk, slot, &pc))
        return STEP_NEEDS_STACK;
    registers_set(&caller, REGISTER_SP, slot + WORD_SIZE);
    registers_set(&caller, REGISTER_PC, pc);
    return step_to(walk, cursor, &caller, true);
}

/* A word that an earlier call left behind seldom has the callers that the rules expect above it. But one
 * in a frame of generated code often leads back to that code, which called its runtime from there. */
static bool leads_on(struct walk *walk, struct cursor cursor, bool from_generated)
{
    for (int i = 0; i < TRIAL_STEPS; i++) {
        if (from_generated && cursor.frame.module->kind == MODULE_JIT)
            return false;
        const struct rule *rule =
            rules_find(&walk->unwinder->rules, cursor.frame.module, cursor.frame.address, true);
        if (rule->kind != RULE_PLAIN)
            return true;
        enum step step = step_by_rule(walk, &cursor, rule, true);
        if (step != STEP_DONE)
            return step != STEP_NO_RULE;
        if (!is_after_call(walk, &cursor))
            return false;
    }
    return true;
}

/* Whether the function that `caller` calls comes to the cursor's address with just this much stack. */
static enum reach check_callee(struct walk *walk, const struct cursor *cursor, struct cursor *caller,
                               uint64_t entry)
{
    struct rule rule;
    const struct raw_frame *frame = &cursor->frame;
    if (caller->frame.module->kind != MODULE_ELF)
        return REACH_UNKNOWN;
    bool same_module = caller->frame.module == frame->module;
    enum reach reach = rules_reach(&walk->unwinder->rules, caller->frame.module, entry,
                                   same_module ? frame->address : 0, &rule);
    if (reach != REACH_FOUND)
        return reach;
    struct cursor tried = *cursor;
    if (rule.base == REGISTER_FP && !registers_has(&tried.registers, REGISTER_FP))
        registers_set(&tried.registers, REGISTER_FP, caller->callee_cfa - (uint64_t)rule.offset);
    if (step_by_rule(walk, &tried, &rule, true) != STEP_DONE || tried.callee_cfa != caller->callee_cfa)
        return REACH_NEVER;
    *caller = tried;
    return REACH_FOUND;
}

static bool is_caller(struct walk *walk, const struct cursor *cursor, struct cursor *caller, bool needs_proof)
{
    uint64_t entry;
    enum call_kind call = walk_call_before(walk, caller, &entry);
    bool is_generated = cursor->frame.module && cursor->frame.module->kind == MODULE_JIT;
    if (is_generated && call == CALL_DIRECT && caller->frame.module->kind == MODULE_ELF)
        return false;
    enum reach reach = call == CALL_DIRECT ? check_callee(walk, cursor, caller, entry) : REACH_UNKNOWN;
    if (reach != REACH_UNKNOWN || needs_proof)
        return reach == REACH_FOUND;
    return caller->callee_cfa % STACK_ALIGNMENT == 0 && is_after_call(walk, caller) &&
           leads_on(walk, *caller, is_generated);
}

/* Looks for the return address in the `size` bytes above the stack pointer. */
static enum step search(struct walk *walk, struct cursor *cursor, uint64_t size, bool needs_proof)
{
    uint64_t sp = cursor_value(cursor, REGISTER_SP), end = space_known_end(walk->space, sp);
    for (uint64_t slot = sp; slot - sp < size && slot != end; slot += WORD_SIZE) {
        uint64_t word;
        if (!walk_read(walk, slot, &word))
            return walk_lacks(walk, sp);
        const struct mapping *mapping = space_peek(walk->space, word);
        if (!mapping || !mapping->executable)
            continue;
        struct cursor caller = *cursor;
        if (step_to_slot(walk, &caller, slot) != STEP_DONE ||
            (needs_proof && caller.frame.module->kind != MODULE_ELF))
            continue;
        /* Nothing tells the live frames of generated code from those that have returned. */
        if (caller.frame.module->kind == MODULE_JIT && cursor->frame.module == caller.frame.module &&
            is_after_call(walk, &caller))
            break;
        if (is_caller(walk, cursor, &caller, needs_proof)) {
            *cursor = caller;
            cursor->frame.inferred = true;
            return STEP_DONE;
        }
    }
    return STEP_NO_RULE;
}

enum step step_by_search(struct walk *walk, struct cursor *cursor, const struct rule *rule)
{
    struct cursor callee = *cursor;
    enum step step = search(walk, cursor, MOST_SEARCHED_BYTES, false);
    if (step != STEP_DONE || !rule->stored || rule->flags & RULE_SAVED_AT_FP)
        return step;
    struct rule mended = *rule;
    mended.kind = RULE_PLAIN;
    mended.base = REGISTER_SP;
    mended.offset = (int32_t)(cursor->callee_cfa - cursor_value(&callee, REGISTER_SP));
    if (step_by_rule(walk, &callee, &mended, true) == STEP_DONE)
        cursor->registers = callee.registers;
    return STEP_DONE;
}

/* Before its prologue and after its epilogue, code has its caller's frame pointer. Generated code changes,
 * so it is read anew each time, but only if what may be a return address is near the top of the stack. */
static enum step step_outside_frame(struct walk *walk, struct cursor *cursor)
{
    uint64_t sp = cursor_value(cursor, REGISTER_SP), pc = cursor_value(cursor, REGISTER_PC);
    struct cursor top = *cursor, below = *cursor;
    if (step_to_slot(walk, &top, sp) != STEP_DONE && step_to_slot(walk, &below, sp + WORD_SIZE) != STEP_DONE)
        return STEP_NO_RULE;
    uint8_t bytes[LOOK_AHEAD_BYTES];
    const struct memory *memory = space_memory(walk->space);
    struct machine_code code = {pc, {bytes, memory->read(memory, pc, bytes, sizeof bytes)}};
    struct rule rule = explore_to_return(walk->unwinder->rules.explorer, code, pc, false);
    if (!code.bytes.size)
        rule = rule_plain(REGISTER_SP, WORD_SIZE); /* a call to nowhere */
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
    if (search(walk, cursor, below_fp < MOST_BYTES_BELOW_FP ? below_fp : MOST_BYTES_BELOW_FP, true) !=
        STEP_DONE)
        *cursor = caller;
    return STEP_DONE;
}

enum step step_by_inference(struct walk *walk, struct cursor *cursor, const struct rule *rule)
{
    bool is_file = cursor->frame.module && cursor->frame.module->kind == MODULE_ELF;
    if (rule->flags & RULE_AFTER_CLONE && registers_has(&cursor->registers, REGISTER_RAX) &&
        cursor_value(cursor, REGISTER_RAX) == 0) {
        enum step step = rule->kind == RULE_PLAIN ? try_rule(walk, cursor, rule) : STEP_NO_RULE;
        return step == STEP_DONE ? step : STEP_ROOT;
    }
    enum step step = is_file ? step_in_file(walk, cursor, rule) : step_in_generated_code(walk, cursor);
    if (step != STEP_NO_RULE && step != STEP_NEEDS_REGISTERS)
        return step;
    if (step == STEP_NO_RULE)
        learn_fp_is_useless(walk, cursor);
    if (step == STEP_NEEDS_REGISTERS && walk_may_ask_for(walk, cursor, REGISTER_FP)) {
        /* A caller that can be proved spares the thread a stop. */
        return search(walk, cursor, MOST_BYTES_BELOW_FP, true) == STEP_DONE ? STEP_DONE : step;
    }
    return search(walk, cursor, MOST_SEARCHED_BYTES, false);
}

/* Before Go 1.21 these functions have no frame, so the frame pointer is their caller's. The return address
 * is the word below it that follows a call to them, in a function whose frame has just that size. */
static enum step step_to_frame_below_fp(struct walk *walk, struct cursor *cursor)
{
    struct rules *rules = &walk->unwinder->rules;
    uint64_t sp = cursor_value(cursor, REGISTER_SP), fp = cursor_value(cursor, REGISTER_FP), entry;
    uint64_t lowest = fp - sp < MOST_BYTES_BELOW_FP ? sp : fp - MOST_BYTES_BELOW_FP;
    for (uint64_t slot = fp - WORD_SIZE; slot >= lowest && slot < fp; slot -= WORD_SIZE) {
        struct cursor caller = *cursor;
        enum step step = step_to_slot(walk, &caller, slot);
        if (step == STEP_NEEDS_STACK)
            return walk_lacks(walk, lowest);
        const struct raw_frame *frame = &caller.frame;
        if (step == STEP_DONE && frame->module == cursor->frame.module &&
            slot + (uint64_t)rules_find(rules, frame->module, frame->address, true)->offset ==
                fp + WORD_SIZE &&
            walk_call_before(walk, &caller, &entry) == CALL_DIRECT &&
            rules_find(rules, frame->module, entry, false)->kind == RULE_SWITCH) {
            *cursor = caller;
            return STEP_DONE;
        }
    }
    return STEP_NO_RULE;
}

enum step step_across_stacks(struct walk *walk, struct cursor *cursor, const struct rule *rule)
{
    if (!registers_has(&cursor->registers, REGISTER_FP))
        return walk_may_ask_for(walk, cursor, REGISTER_FP) ? STEP_NEEDS_REGISTERS : STEP_NO_RULE;
    if (!cursor_value(cursor, REGISTER_FP))
        return STEP_ROOT;
    enum step step = rule->stored ? STEP_NO_RULE : step_to_frame_below_fp(walk, cursor);
    struct rule by_fp = rule_frame_pointer();
    return step == STEP_NO_RULE ? step_by_rule(walk, cursor, &by_fp, false) : step;
}
