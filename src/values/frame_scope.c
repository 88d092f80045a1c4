#include "values/frame_scope.h"

#include "arch/patterns.h"
#include "base/dict.h"

bool frame_scope_open(struct frame_scope *scope, const struct stack_view *stack, size_t frame, size_t inlined)
{
    if (frame >= stack->depth)
        return false;
    const struct raw_frame *raw = &stack->frames[frame].raw;
    if (!raw->module || raw->inferred)
        return false;
    struct location locations[MAX_INLINE_DEPTH];
    if (inlined >= symbols_locate(stack->symbols, raw->module, raw->address - raw->is_return, locations) ||
        !symbols_lock_dwarf(stack->symbols, raw->module))
        return false;
    *scope = (struct frame_scope){
        .stack = stack, .frame = &stack->frames[frame], .pc = raw->address - raw->is_return};
    Dwarf_Die chain[MAX_INLINE_DEPTH];
    size_t length = symbols_scopes(stack->symbols, raw->module, scope->pc, chain);
    if (inlined >= length) {
        frame_scope_close(scope);
        return false;
    }
    if (strcmp(locations[inlined].file, locations[inlined].function_file) == 0)
        scope->line = locations[inlined].line;
    scope->function = chain[length - 1];
    scope->location = chain[inlined];
    return true;
}

void frame_scope_close(const struct frame_scope *scope)
{
    symbols_unlock_dwarf(scope->stack->symbols, scope->frame->raw.module);
}

void frame_scope_reopen(const struct frame_scope *scope)
{
    symbols_relock_dwarf(scope->stack->symbols, scope->frame->raw.module);
}

/* An inlined or cloned function's DIEs are copies that point to those of the source. */
static Dwarf_Die origin_of(Dwarf_Die die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    for (int depth = 0; depth < MAX_DIE_DEPTH; depth++, die = origin)
        if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &origin))
            break;
    return die;
}

struct found_variable {
    Dwarf_Die die;
    const void *origin;
    bool is_argument;
};

typedef VEC(struct found_variable) found_variables;

/* Of the variables that a compiler adds, only a lambda's captures have names that the source knows. */
static bool is_shown(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    if (tag != DW_TAG_formal_parameter && (tag != DW_TAG_variable || dwarf_hasattr(die, DW_AT_declaration)))
        return false;
    const char *name = die_name(die);
    return *name && (tag == DW_TAG_formal_parameter || !die_flag(die, DW_AT_artificial) ||
                     (*name != '_' && !strchr(name, '.')));
}

static void add_variable(found_variables *found, Dwarf_Die *die)
{
    VEC_PUSH(found,
             (struct found_variable){*die, origin_of(*die).addr, dwarf_tag(die) == DW_TAG_formal_parameter});
}

static bool block_holds(Dwarf_Die *block, uint64_t pc)
{
    return dwarf_haspc(block, pc) > 0 ||
           !(dwarf_hasattr(block, DW_AT_low_pc) || dwarf_hasattr(block, DW_AT_ranges));
}

static void collect(Dwarf_Die *block, uint64_t pc, int depth, found_variables *found)
{
    if (depth > MAX_DIE_DEPTH)
        return;
    DIE_EACH_CHILD (child, block) {
        int tag = dwarf_tag(&child);
        if (is_shown(&child))
            add_variable(found, &child);
        else if (tag == DW_TAG_GNU_formal_parameter_pack ||
                 (tag == DW_TAG_lexical_block && block_holds(&child, pc)))
            collect(&child, pc, depth + 1, found);
    }
}

/* A copy leaves out static variables, and may leave out those that were optimised away. */
static void collect_left_out(Dwarf_Die location, found_variables *found)
{
    Dwarf_Die origin = origin_of(location);
    if (origin.addr == location.addr)
        return;
    struct dict present = DICT_OF_KEYS(const void *);
    VEC_EACH (variable, found)
        dict_intern(&present, (const void *)&variable->origin, NULL);
    DIE_EACH_CHILD (child, &origin)
        if (is_shown(&child) && !dict_get(&present, (const void *)&child.addr))
            add_variable(found, &child);
    dict_deinit(&present);
}

static int compare_variables(const void *left, const void *right)
{
    const struct found_variable *a = left, *b = right;
    return a->is_argument != b->is_argument ? COMPARE(b->is_argument, a->is_argument)
                                            : COMPARE((uintptr_t)a->origin, (uintptr_t)b->origin);
}

void frame_scope_variables(const struct frame_scope *scope, die_list *variables)
{
    found_variables found = {0};
    Dwarf_Die location = scope->location;
    collect(&location, scope->pc, 0, &found);
    collect_left_out(location, &found);
    VEC_SORT(&found, compare_variables);
    VEC_EACH (variable, &found)
        VEC_PUSH(variables, variable->die);
    VEC_FREE(&found);
}

bool frame_scope_has_known_callees(const struct frame_scope *scope)
{
    for (const struct full_frame *frame = scope->frame; frame > scope->stack->frames; frame--)
        if (!frame->raw.is_return || frame[-1].raw.module != frame->raw.module)
            return false;
    Dwarf_Die function = scope->function, unit;
    Dwarf_Attribute attribute;
    const char *producer =
        dwarf_formstring(dwarf_attr(dwarf_diecu(&function, &unit, NULL, NULL), DW_AT_producer, &attribute));
    bool tracked =
        dwarf_hasattr(&function, DW_AT_call_all_calls) || dwarf_hasattr(&function, DW_AT_GNU_all_call_sites);
    return tracked && producer && strncmp(producer, "GNU ", strlen("GNU ")) == 0;
}

uint64_t function_entry(Dwarf_Die *function)
{
    Dwarf_Addr entry, base, end;
    return dwarf_entrypc(function, &entry) == 0 || dwarf_ranges(function, 0, &base, &entry, &end) > 0 ? entry
                                                                                                      : 0;
}

bool frame_scope_in_prologue(const struct frame_scope *scope)
{
    if (scope->frame->raw.is_return)
        return false;
    Dwarf_Die function = scope->function;
    Dwarf_Addr *ends = NULL;
    uint64_t entry = function_entry(&function);
    bool inside = scope->pc == entry ||
                  (dwarf_entry_breakpoints(&function, &ends) > 0 && scope->pc > entry && scope->pc < ends[0]);
    free(ends);
    return inside;
}

bool frame_scope_in_epilogue(const struct frame_scope *scope)
{
    uint8_t code[32];
    const struct memory *memory = scope->stack->memory;
    uint64_t pc = scope->pc + scope->frame->bias;
    return !scope->frame->raw.is_return && code_is_in_epilogue((struct machine_code){
                                               pc, {code, memory->read(memory, pc, code, sizeof code)}});
}
