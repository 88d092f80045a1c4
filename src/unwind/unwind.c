#include "unwind/unwind.h"

#include <sys/param.h>

#include "runtimes/interpreter.h"
#include "unwind/walk.h"

struct unwinder *unwinder_create(void)
{
    struct unwinder *unwinder = xcalloc(1, sizeof *unwinder);
    rules_init(&unwinder->rules);
    functions_init(&unwinder->functions, &unwinder->rules);
    unwinder->learned_callers = DICT_OF_KEYS(struct learned_caller);
    unwinder->frames = xmalloc(MAX_STACK_DEPTH * sizeof *unwinder->frames);
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    rules_deinit(&unwinder->rules);
    functions_deinit(&unwinder->functions);
    dict_deinit(&unwinder->learned_callers);
    dict_deinit(&unwinder->links);
    evaluator_destroy(unwinder->evaluator);
    free(unwinder->frames);
    free(unwinder);
}

void unwinder_set_debug_dirs(struct unwinder *unwinder, const char *const *folders, size_t count)
{
    unwinder->rules.debug_dirs = folders;
    unwinder->rules.debug_dir_count = count;
}

static struct cursor first_cursor(struct walk *walk, const struct registers *registers)
{
    walk->may_infer |= (registers->known & SAVED_MASK) == SAVED_MASK;
    struct cursor cursor = {
        .registers = *registers, .untouched = UINT64_MAX, .frame.address = registers->value[REGISTER_PC]};
    const struct mapping *mapping = space_find_code(walk->space, cursor.frame.address);
    if (mapping) {
        cursor.frame.module = mapping->module;
        cursor.frame.address -= mapping->bias;
    }
    return cursor;
}

/* Whether no function returns to the cursor's address, which its own rule does not explain either. */
static bool is_out_of_place(struct walk *walk, const struct cursor *cursor)
{
    const struct raw_frame *frame = &cursor->frame;
    const struct rule *rule =
        rules_find(&walk->unwinder->rules, frame->module, frame->address, frame->is_return);
    return !(rule->flags & RULE_AFTER_CALL) && rule->kind != RULE_SIGNAL && rule->kind != RULE_ROOT;
}

static enum step step_by_table(struct walk *walk, struct cursor *cursor, const struct rule *rule)
{
    if (rule->kind == RULE_SWITCH)
        return step_across_stacks(walk, cursor, rule);
    struct cursor caller = *cursor;
    bool is_expression = rule->kind == RULE_EXPRESSION;
    enum step step =
        is_expression ? step_by_expression(walk, &caller) : step_by_rule(walk, &caller, rule, false);
    /* Nothing is learned of an expression, so a stop would help only once. Hand-written code may keep its CFA
     * in the red zone, which a copy from the kernel lacks. */
    if (step == STEP_NEEDS_REGISTERS ? is_expression : step == STEP_NO_RULE && rule->kind == RULE_INDIRECT)
        return step_by_search(walk, cursor, rule, false);
    if (step == STEP_NEEDS_REGISTERS)
        return step_without_base(walk, cursor, rule);
    if (step == STEP_NO_RULE)
        return step_despite_table(walk, cursor, false);
    if ((step == STEP_ROOT || (step == STEP_DONE && is_out_of_place(walk, &caller))) &&
        step_despite_table(walk, cursor, true) == STEP_DONE)
        return STEP_DONE;
    if (step == STEP_DONE && !is_expression)
        learn_caller(walk, cursor, rule->base, &caller);
    if (step == STEP_DONE && HAS_LINK_REGISTER && rule->flags & RULE_IN_REGISTER)
        learn_link(walk, cursor, &caller);
    *cursor = caller;
    return step;
}

/* Completes `frame`, which is the cursor's, and moves on to its caller. */
static enum step step(struct walk *walk, struct cursor *cursor, struct raw_frame *frame)
{
    *frame = cursor->frame;
    frame->sp = cursor_value(cursor, REGISTER_SP);
    enum step crossed;
    if (walk->interpreter && step_by_runtime(walk, cursor, frame, &crossed))
        return crossed;
    struct rule rule = {.kind = RULE_NONE, .flags = RULE_AFTER_CALL};
    if (frame->module)
        rule = *rules_find(&walk->unwinder->rules, frame->module, frame->address, frame->is_return);
    if (!(rule.flags & RULE_AFTER_CALL)) {
        /* No call left this address: the kernel put it there, or whatever made a fiber's stack. */
        frame->is_return = false;
        return rule.kind == RULE_SIGNAL ? step_over_signal(walk, cursor) : STEP_ROOT;
    }
    if (rule.kind == RULE_ROOT)
        return STEP_ROOT;
    if (HAS_LINK_REGISTER && rule.flags & RULE_IN_REGISTER && rule.base == REGISTER_SP && !frame->is_return &&
        !registers_has(&cursor->registers, rule.addend))
        return step_without_link(walk, cursor, &rule);
    if (rule.kind == RULE_NONE || rule.flags & RULE_FROM_CODE)
        return step_by_inference(walk, cursor, &rule);
    return step_by_table(walk, cursor, &rule);
}

static uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* A stack goes back and forth between a few modules, so those that this walk has met are tried first. */
static const struct mapping *find_code(struct walk *walk, uint64_t address)
{
    for (const struct mapping *code = walk->met; code < walk->met + MODULES_MET; code++)
        if (address - code->start < code->end - code->start)
            return code;
    const struct mapping *mapping = address + 1 ? space_find_code(walk->space, address) : NULL;
    if (!mapping || !mapping->module)
        return NULL;
    struct mapping *code = &walk->met[walk->met_count++ % MODULES_MET];
    *code = *mapping;
    return code;
}

/* What step() does for a plain rule from a table, for as many frames as have one and lie in the first piece
 * of the copy: that is nearly all of them. Returns where the next frame goes. */
static struct raw_frame *step_quickly(struct walk *walk, struct cursor *cursor, struct raw_frame *frame,
                                      const struct raw_frame *end)
{
    const struct stack_piece piece = walk->copy->pieces[0];
    struct rules *rules = &walk->unwinder->rules;
    uint64_t *value = cursor->registers.value, sp = value[REGISTER_SP];
    uint64_t known = cursor->registers.known & SAVED_MASK, untouched = cursor->untouched & SAVED_MASK;
    const struct raw_frame *first = frame;
    struct mapping code = {0};
    for (*frame = cursor->frame; frame < end && frame->module; frame++) {
        const struct rule *rule = rules_find(rules, frame->module, frame->address, frame->is_return);
        if (rule->kind != RULE_PLAIN || rule->flags != RULE_AFTER_CALL ||
            (rule->base != REGISTER_SP && !((known & ~untouched) >> rule->base & 1)))
            break;
        uint64_t cfa = (rule->base == REGISTER_SP ? sp : value[rule->base]) + (uint64_t)rule->offset;
        uint64_t top = cfa - piece.address;
        if (cfa <= sp || top > piece.size || top < (uint64_t)-rule->lowest * WORD_SIZE)
            break;
        const uint8_t *at_cfa = piece.bytes + top;
        uint64_t pc = return_address_of(word_at(at_cfa + (ptrdiff_t)rule->return_slot * WORD_SIZE));
        if (pc - 1 - code.start >= code.end - code.start) {
            const struct mapping *mapping = find_code(walk, pc - 1);
            if (!mapping)
                break;
            code = *mapping;
        }
#pragma GCC unroll 12
        for (unsigned i = 0; i < SAVED_COUNT; i++)
            if (rule->saved[i])
                value[saved_registers[i]] = word_at(at_cfa + (ptrdiff_t)rule->saved[i] * WORD_SIZE);
        known = (known & ~(uint64_t)rule->lost) | rule->stored;
        untouched &= ~(uint64_t)(rule->stored | rule->lost);
        frame->sp = sp;
        sp = cfa;
        value[REGISTER_PC] = pc;
        frame[1] = (struct raw_frame){.module = code.module, .address = pc - code.bias, .is_return = true};
    }
    if (frame > first) {
        cursor->frame = *frame;
        cursor->untouched = untouched;
        cursor->is_on_chain = false;
        cursor->registers.known = known | REGISTER_BIT(REGISTER_PC);
        registers_set(&cursor->registers, REGISTER_SP, sp);
        walk->used_end[0] = MAX(walk->used_end[0], sp);
    }
    return frame;
}

/* Leaves to step() a last frame that leads to an address out of place, since its table may be wrong. Going
 * back in that rare case is cheaper than looking ahead at every frame. */
static struct raw_frame *skip_ahead(struct walk *walk, struct cursor *cursor, struct raw_frame *first,
                                    const struct raw_frame *end)
{
    for (const struct cursor before = *cursor;; *cursor = before) {
        struct raw_frame *reached = step_quickly(walk, cursor, first, end);
        if (reached == first || !is_out_of_place(walk, cursor))
            return reached;
        end = reached - 1;
    }
}

/* Where the base register of a frame was lacking, its caller tells it, unless that is a guess. */
static void place_frame(struct walk *walk, struct full_frame *frame, const struct cursor *caller)
{
    const struct raw_frame *raw = &frame->raw;
    const struct rule *rule =
        raw->module ? rules_find(&walk->unwinder->rules, raw->module, raw->address, raw->is_return) : NULL;
    if (rule && (rule->kind == RULE_PLAIN || rule->kind == RULE_INDIRECT) &&
        !registers_has(&frame->registers, rule->base)) {
        if (caller->frame.inferred)
            return;
        if (rule->kind == RULE_PLAIN)
            registers_set(&frame->registers, rule->base, caller->callee_cfa - (uint64_t)rule->offset);
    }
    frame->cfa = caller->callee_cfa;
}

static enum step step_fully(struct walk *walk, struct cursor *cursor, struct raw_frame *frame,
                            full_frames *frames)
{
    struct full_frame full = {.bias = cursor_value(cursor, REGISTER_PC) - cursor->frame.address,
                              .registers = cursor->registers};
    enum step last = step(walk, cursor, frame);
    full.raw = *frame;
    if (last == STEP_DONE)
        place_frame(walk, &full, cursor);
    VEC_PUSH(frames, full);
    return last;
}

/* The frames of a script are placed by stack addresses, so a function without a frame gets one of its own. */
static void part_from_caller(const struct walk *walk, struct raw_frame *frame, const struct cursor *caller)
{
    size_t count = walk->script ? walk->script->frames.count : 0;
    if (frame->sp == caller->callee_cfa &&
        !(count && walk->script->frames.items[count - 1].anchor == frame->sp))
        frame->sp -= WORD_SIZE;
}

struct unwind_result unwind_stack(struct unwinder *unwinder, const struct stack_request *request)
{
    struct walk walk = {.unwinder = unwinder,
                        .space = request->space,
                        .copy = request->copy,
                        .memory = request->memory,
                        .may_infer = request->may_infer || !request->copy};
    unwinder->rules.may_wait = !request->copy;
    if (request->full)
        request->full->count = 0;
    if (interpreter_crosses(request->interpreter)) {
        walk.interpreter = request->interpreter;
        walk.script = request->script;
        walk.script->frames.count = 0;
    }
    struct cursor cursor = first_cursor(&walk, request->registers);
    struct raw_frame *frame = unwinder->frames,
                     *end = frame + MIN(request->most ?: SIZE_MAX, MAX_STACK_DEPTH);
    enum step last = STEP_DONE;
    for (; last == STEP_DONE && frame < end; frame++) {
        if (!request->full && request->copy && request->copy->count)
            frame = skip_ahead(&walk, &cursor, frame, end - 1);
        last = request->full ? step_fully(&walk, &cursor, frame, request->full) : step(&walk, &cursor, frame);
        if (HAS_LINK_REGISTER && last == STEP_DONE)
            part_from_caller(&walk, frame, &cursor);
    }
    struct unwind_result result = {
        .frames = unwinder->frames,
        .depth = (size_t)(frame - unwinder->frames),
        .end = last == STEP_DONE ? UNWIND_TOO_DEEP : (enum unwind_end)last,
        .missing = last == STEP_NEEDS_STACK ? walk.missing : 0,
    };
    if (walk.interpreter)
        walk_add_pause(&walk, result.frames, result.depth);
    memcpy(result.used_end, walk.used_end, sizeof result.used_end);
    return result;
}
