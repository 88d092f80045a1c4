/* From a frame to its caller, where a rule says how. */
#include <sys/param.h>

#include "unwind/walk.h"

bool walk_read(struct walk *walk, uint64_t address, uint64_t *word)
{
    if (!walk->copy)
        return memory_read(walk->memory, address, word, sizeof *word);
    for (size_t i = 0; i < walk->copy->count; i++) {
        const struct stack_piece *piece = &walk->copy->pieces[i];
        uint64_t offset = address - piece->address;
        if (offset < piece->size && piece->size - offset >= sizeof *word) {
            memcpy(word, piece->bytes + offset, sizeof *word);
            walk->used_end[i] = MAX(walk->used_end[i], address + sizeof *word);
            return true;
        }
    }
    return false;
}

enum step walk_lacks(struct walk *walk, uint64_t address)
{
    walk->missing = address;
    return STEP_NEEDS_STACK;
}

uint64_t walk_stack_end(struct walk *walk, uint64_t sp)
{
    /* A stack that has grown is missing from the mappings, until space_find reads them again. */
    const struct mapping *stack = space_peek(walk->space, sp);
    stack = stack ? stack : space_find(walk->space, sp);
    return stack ? stack->end : UINT64_MAX;
}

struct branch walk_call_before(struct walk *walk, const struct cursor *cursor)
{
    const struct raw_frame *frame = &cursor->frame;
    if (frame->module->kind == MODULE_ELF)
        return code_call_before(rules_code(&walk->unwinder->rules, frame->module, frame->address - 1),
                                frame->address);
    uint8_t bytes[MAX_CALL_SIZE];
    if (!memory_read(space_memory(walk->space), cursor_value(cursor, REGISTER_PC) - sizeof bytes, bytes,
                     sizeof bytes))
        return (struct branch){0};
    return code_call_before((struct machine_code){frame->address - sizeof bytes, {bytes, sizeof bytes}},
                            frame->address);
}

enum step step_to(struct walk *walk, struct cursor *cursor, const struct registers *caller, bool is_guess)
{
    uint64_t pc = caller->value[REGISTER_PC];
    const struct mapping *mapping =
        is_guess ? space_peek(walk->space, pc - 1) : space_find_code(walk->space, pc - 1);
    if (!mapping || !mapping->executable || !mapping->module)
        return STEP_NO_RULE;

    cursor->callee_cfa = caller->value[REGISTER_SP];
    cursor->registers = *caller;
    cursor->untouched = 0;
    cursor->is_on_chain = false;
    cursor->frame =
        (struct raw_frame){.module = mapping->module, .address = pc - mapping->bias, .is_return = true};
    return STEP_DONE;
}

void step_settle_sp(struct walk *walk, struct cursor *cursor)
{
    if (!HAS_LINK_REGISTER || !registers_has(&cursor->registers, REGISTER_FP))
        return;
    const struct raw_frame *frame = &cursor->frame;
    const struct rule *rule = rules_find(&walk->unwinder->rules, frame->module, frame->address, true);
    uint64_t sp =
        cursor_value(cursor, REGISTER_FP) + WORD_SIZE - rule_return_at(rule) - (uint64_t)rule->offset;
    if (rule_is_chained(rule) && rule->base == REGISTER_SP && sp - cursor->callee_cfa < MAX_FRAME_BYTES)
        cursor->registers.value[REGISTER_SP] = cursor->callee_cfa = sp;
}

enum step step_to_slot(struct walk *walk, struct cursor *cursor, uint64_t slot)
{
    struct registers caller = {0};
    uint64_t pc, fp;
    if (!walk_read(walk, slot, &pc))
        return STEP_NEEDS_STACK;
    registers_set(&caller, REGISTER_SP, slot + WORD_SIZE);
    registers_set(&caller, REGISTER_PC, return_address_of(pc));
    enum step step = step_to(walk, cursor, &caller, true);
    struct cursor chained = *cursor;
    if (HAS_LINK_REGISTER && step == STEP_DONE && walk_read(walk, slot - WORD_SIZE, &fp)) {
        registers_set(&chained.registers, REGISTER_FP, fp);
        step_settle_sp(walk, &chained);
        cursor->registers.value[REGISTER_SP] = cursor->callee_cfa = chained.callee_cfa;
    }
    return step;
}

/* In an epilogue the tables still name the slots of registers that have been popped, and which have their
 * values already. Such a slot lies below the stack pointer, where a copy may not reach; or it counts from a
 * frame pointer that is the caller's again. */
static bool restore_saved(struct walk *walk, const struct rule *rule, uint64_t cfa, uint64_t sp,
                          struct registers *caller, uint64_t *untouched)
{
    uint64_t origin = rule->flags & RULE_SAVED_AT_FP ? caller->value[REGISTER_FP] : cfa;
    if (rule->flags & RULE_SAVED_AT_FP && !registers_has(caller, REGISTER_FP)) {
        caller->known &= ~(uint64_t)rule->stored;
        return true;
    }
    if (rule->flags & RULE_SAVED_AT_FP && (origin < sp || origin >= cfa))
        return true;
    for (unsigned i = 0; i < SAVED_COUNT; i++) {
        uint64_t slot = origin + (uint64_t)((int64_t)rule->saved[i] * WORD_SIZE), value;
        if (!(rule->stored >> saved_registers[i] & 1))
            continue;
        if (walk_read(walk, slot, &value)) {
            registers_set(caller, saved_registers[i], value);
            *untouched &= ~REGISTER_BIT(saved_registers[i]);
        } else if (slot >= sp) {
            return false;
        }
    }
    return true;
}

/* Stacks that a runtime allocates may share a mapping, so nearness counts too. */
static bool is_on_one_stack(const struct walk *walk, uint64_t sp, uint64_t cfa)
{
    enum {
        NEAR_BYTES = 1 << 16
    };
    const struct mapping *stack = space_peek(walk->space, sp);
    return cfa > sp && (cfa - sp < NEAR_BYTES || !stack || (cfa <= stack->end && cfa - sp < MAX_FRAME_BYTES));
}

/* The return address could not be read. If the rule has led off every stack, reading on would not help. */
static enum step lacks_frame(struct walk *walk, const struct rule *rule, uint64_t sp, uint64_t base,
                             uint64_t cfa, bool is_guess)
{
    uint64_t end = walk_stack_end(walk, sp), slot = cfa + rule_return_at(rule);
    if (slot >= end || slot < sp) {
        const struct mapping *other =
            is_guess ? space_peek(walk->space, slot) : space_find(walk->space, slot);
        if (end != UINT64_MAX && (!other || !other->writable))
            return STEP_NO_RULE;
    }
    return walk_lacks(walk, rule->base == REGISTER_SP || is_on_one_stack(walk, sp, cfa) ? sp : base);
}

enum step step_by_rule(struct walk *walk, struct cursor *cursor, const struct rule *rule, bool is_guess)
{
    if (!registers_has(&cursor->registers, rule->base) ||
        (rule->flags & RULE_IN_REGISTER && !registers_has(&cursor->registers, rule->addend)))
        return STEP_NEEDS_REGISTERS;
    uint64_t sp = cursor_value(cursor, REGISTER_SP), base = cursor_value(cursor, rule->base);
    uint64_t cfa = base + (uint64_t)rule->offset, pc;
    if (rule->kind == RULE_INDIRECT) {
        if (!walk_read(walk, cfa, &cfa))
            return cfa < sp ? STEP_NO_RULE : walk_lacks(walk, sp);
        cfa += rule->addend;
    }
    if (rule->flags & RULE_IN_REGISTER)
        pc = cursor_value(cursor, rule->addend);
    else if (rule->base == REGISTER_SP && cfa <= sp)
        return STEP_NO_RULE;
    else if ((HAS_LINK_REGISTER && !walk_read(walk, cfa - WORD_SIZE, &pc)) || /* a copy is to have no gap */
             !walk_read(walk, cfa + rule_return_at(rule), &pc))
        return lacks_frame(walk, rule, sp, base, cfa, is_guess);
    pc = return_address_of(pc);
    if (!pc)
        return STEP_ROOT;
    struct registers caller = cursor->registers;
    caller.known &= SAVED_MASK & ~(uint64_t)rule->lost;
    uint64_t untouched = cursor->untouched & SAVED_MASK & ~(uint64_t)rule->lost;
    if (!restore_saved(walk, rule, cfa, sp, &caller, &untouched))
        return walk_lacks(walk, sp);
    if (cfa == sp && pc == cursor_value(cursor, REGISTER_PC))
        return STEP_NO_RULE;
    if (HAS_LINK_REGISTER && rule->flags & RULE_INTERRUPTS) { /* the faked call has pushed that register */
        if (!walk_read(walk, cfa, &base))
            return walk_lacks(walk, sp);
        registers_set(&caller, REGISTER_LINK, base);
        cfa += STACK_ALIGNMENT;
    }
    registers_set(&caller, REGISTER_SP, cfa);
    registers_set(&caller, REGISTER_PC, pc);

    enum step step = step_to(walk, cursor, &caller, is_guess);
    if (step == STEP_DONE) {
        cursor->untouched = untouched;
        cursor->frame.is_return = !(rule->flags & RULE_INTERRUPTS);
    }
    return step;
}

enum step step_over_signal(struct walk *walk, struct cursor *cursor)
{
    uint64_t sp = cursor_value(cursor, REGISTER_SP);
    struct registers interrupted = {.known = REGISTER_BIT(REGISTER_COUNT) - 1};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (!walk_read(walk, sp + registers_signal_offset(number), &interrupted.value[number]))
            return walk_lacks(walk, sp);
    /* The signal may have come from a jump to nowhere, which is then a frame like an innermost one. */
    uint64_t pc = interrupted.value[REGISTER_PC];
    const struct mapping *mapping = space_find_code(walk->space, pc);
    if (!mapping && !space_peek(walk->space, interrupted.value[REGISTER_SP]))
        return STEP_NO_RULE;
    *cursor = (struct cursor){
        .registers = interrupted,

        .frame = {.module = mapping ? mapping->module : NULL, .address = pc - (mapping ? mapping->bias : 0)},
        .callee_cfa = interrupted.value[REGISTER_SP],
    };
    return STEP_DONE;
}
