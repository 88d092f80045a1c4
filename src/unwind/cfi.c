#include "unwind/cfi.h"

#include <dwarf.h>

#include "base/alloc.h"

enum {
    OPERATIONS_NEEDED = 3 /* the room that dwarf_frame_register asks for */
};

struct expression {
    Dwarf_Op *operations;
    size_t count;
    Dwarf_Op room[OPERATIONS_NEEDED];
};

static bool is_at(const struct expression *expression, size_t index, uint8_t atom)
{
    return index < expression->count && expression->operations[index].atom == atom;
}

/* Whether the operation adds a constant to a register. */
static bool is_based(const Dwarf_Op *operation, uint64_t *base, int64_t *offset)
{
    bool extended = operation->atom == DW_OP_bregx;
    *base = extended ? operation->number : (uint64_t)operation->atom - DW_OP_breg0;
    *offset = (int64_t)(extended ? operation->number2 : operation->number);
    return *base < REGISTER_PC;
}

static bool read_cfa(const struct expression *cfa, struct rule *rule)
{
    uint64_t base;
    int64_t offset;
    if (!cfa->count || !is_based(cfa->operations, &base, &offset) || offset != (int32_t)offset)
        return false;
    *rule = rule_plain((enum register_number)base, (int32_t)offset);
    if (cfa->count == 1)
        return true;
    rule->kind = RULE_INDIRECT;
    if (is_at(cfa, 2, DW_OP_plus_uconst) && cfa->operations[2].number <= UINT8_MAX)
        rule->addend = (uint8_t)cfa->operations[2].number;
    return is_at(cfa, 1, DW_OP_deref) && cfa->count == (rule->addend ? 3 : 2);
}

static bool is_from_cfa(const struct expression *place, int64_t *offset)
{
    *offset = is_at(place, 1, DW_OP_plus_uconst) ? (int64_t)place->operations[1].number : 0;
    return is_at(place, 0, DW_OP_call_frame_cfa) && place->count == (*offset ? 2 : 1);
}

/* libdw begins the expression of a register with the CFA, whether or not it is used. */
static bool is_from_fp(const struct expression *place, int64_t *offset)
{
    uint64_t base;
    size_t first = is_at(place, 0, DW_OP_call_frame_cfa);
    return place->count == first + 1 && is_based(&place->operations[first], &base, offset) &&
           base == REGISTER_FP;
}

static struct expression place_of(Dwarf_Frame *frame, int number, struct expression *place)
{
    if (dwarf_frame_register(frame, number, place->room, &place->operations, &place->count) != 0)
        *place = (struct expression){place->room, 0, {{0}}};
    return *place;
}

/* A register without a rule keeps its value. libdw may call it undefined then, so "undefined" means the same
 * here: compilers say it of no register but the return address. */
static bool read_saved(Dwarf_Frame *frame, struct rule *rule)
{
    for (unsigned i = 0; i < SAVED_COUNT; i++) {
        struct expression place;
        int64_t offset;
        if (!place_of(frame, saved_registers[i], &place).count)
            continue;
        if (is_from_fp(&place, &offset) && (!rule->stored || rule->flags & RULE_SAVED_AT_FP))
            rule->flags |= RULE_SAVED_AT_FP;
        else if (!is_from_cfa(&place, &offset) || rule->flags & RULE_SAVED_AT_FP)
            return false;
        if (!rule_save(rule, i, offset))
            return false;
    }
    return true;
}

static bool read_return_address(const struct expression *place, struct rule *rule)
{
    int64_t offset;
    if (is_from_cfa(place, &offset))
        return offset == -WORD_SIZE || (HAS_LINK_REGISTER && rule_save_return(rule, offset));
    if (rule->kind == RULE_PLAIN && !place->count) {
        rule_return_in(rule, REGISTER_LINK);
        return true;
    }
    if (rule->kind != RULE_PLAIN || place->count != 1 || !is_at(place, 0, DW_OP_regx) ||
        place->operations->number >= REGISTER_PC)
        return false;
    rule_return_in(rule, (unsigned)place->operations->number);
    return true;
}

/* libunwind would run a loop in a hostile file for ever. */
static bool may_loop(const struct expression *expression)
{
    for (size_t i = 0; i < expression->count; i++)
        if ((is_at(expression, i, DW_OP_skip) || is_at(expression, i, DW_OP_bra)) &&
            (int16_t)expression->operations[i].number < 0)
            return true;
    return false;
}

static bool is_safe_to_evaluate(Dwarf_Frame *frame, const struct expression *cfa)
{
    for (int number = 0; number < REGISTER_COUNT; number++) {
        struct expression place;
        if (dwarf_frame_register(frame, number, place.room, &place.operations, &place.count) != 0 ||
            may_loop(&place))
            return false;
    }
    return !may_loop(cfa);
}

struct rule cfi_rule(Dwarf_CFI *table, uint64_t address)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    struct expression cfa, return_address, stack_pointer;
    if (!table || dwarf_cfi_addrframe(table, address, &frame) != 0 ||
        dwarf_frame_cfa(frame, &cfa.operations, &cfa.count) != 0)
        return (struct rule){.kind = RULE_NONE};
    /* Without operations it is undefined, or still in its register. */
    if (!place_of(frame, dwarf_frame_info(frame, NULL, NULL, NULL), &return_address).count &&
        (!HAS_LINK_REGISTER || return_address.operations))
        return (struct rule){.kind = RULE_ROOT};
    place_of(frame, REGISTER_SP, &stack_pointer);
    bool sp_is_cfa =
        !stack_pointer.count || (stack_pointer.count == 2 && is_at(&stack_pointer, 1, DW_OP_stack_value));
    struct rule rule;
    if (sp_is_cfa && read_cfa(&cfa, &rule) && read_return_address(&return_address, &rule) &&
        read_saved(frame, &rule))
        return rule;
    return (struct rule){.kind = is_safe_to_evaluate(frame, &cfa) ? RULE_EXPRESSION : RULE_NONE};
}
