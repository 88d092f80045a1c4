#include "values/call_sites.h"

#include "arch/patterns.h"

enum {
    MOST_TAIL_CALLED = 32, /* functions that are searched for a way back */
};

/* DWARF 5 made a standard of what was a GNU extension, under other numbers. */
static Dwarf_Attribute *either(Dwarf_Die *die, unsigned standard, unsigned gnu, Dwarf_Attribute *attribute)
{
    return dwarf_attr(die, standard, attribute) ? attribute : dwarf_attr(die, gnu, attribute);
}

static bool is_site(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_call_site || dwarf_tag(die) == DW_TAG_GNU_call_site;
}

static uint64_t site_end(Dwarf_Die *site)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr end;
    return dwarf_formaddr(either(site, DW_AT_call_return_pc, DW_AT_low_pc, &attribute), &end) == 0 ? end : 0;
}

/* Appends the sites that end at `end`, or with 0 those of tail calls. */
static void collect_sites(Dwarf_Die *block, uint64_t end, int depth, die_list *sites)
{
    Dwarf_Attribute attribute;
    DIE_EACH_CHILD (child, block) {
        int tag = dwarf_tag(&child);
        if (is_site(&child)) {
            bool tail = either(&child, DW_AT_call_tail_call, DW_AT_GNU_tail_call, &attribute);
            if (end ? !tail && site_end(&child) == end : tail)
                VEC_PUSH(sites, child);
        } else if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
                   depth < MAX_INLINE_DEPTH &&
                   (!end || dwarf_haspc(&child, end - 1) > 0 || tag == DW_TAG_lexical_block)) {
            collect_sites(&child, end, depth + 1, sites);
        }
    }
}

/* What can be read of the code around `address`. */
static struct machine_code code_around(const struct memory *memory, uint64_t address,
                                       uint8_t bytes[static 2 * MAX_STUB_SIZE])
{
    size_t before = memory_read(memory, address - MAX_CALL_SIZE, bytes, MAX_CALL_SIZE) ? MAX_CALL_SIZE : 0;
    return (struct machine_code){
        address - before, {bytes, before + memory->read(memory, address, bytes + before, MAX_STUB_SIZE)}};
}

static uint64_t slot_target(const struct memory *memory, uint64_t slot)
{
    uint64_t target;
    return memory_read(memory, slot, &target, sizeof target) ? target : 0;
}

/* The site names the function that is called, but not which of its clones: the code does. */
static uint64_t direct_target(const struct memory *memory, uint64_t return_address)
{
    uint8_t bytes[2 * MAX_STUB_SIZE];
    struct branch call = code_call_before(code_around(memory, return_address, bytes), return_address);
    uint64_t slot = call.kind == BRANCH_DIRECT
                        ? code_stub_slot(code_around(memory, call.target, bytes), call.target)
                        : call.target;
    return slot ? slot_target(memory, slot) : call.target;
}

static bool names_its_callee(Dwarf_Die *site)
{
    Dwarf_Attribute attribute;
    return either(site, DW_AT_call_origin, DW_AT_abstract_origin, &attribute);
}

/* A site gives either the start of its jump or the end. For a jump through the GOT this is the slot. */
static uint64_t tail_target(const struct frame_scope *scope, Dwarf_Die *site)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr start = 0;
    dwarf_formaddr(dwarf_attr(site, DW_AT_call_pc, &attribute), &start);
    uint8_t bytes[2 * MAX_STUB_SIZE];
    uint64_t bias = scope->frame->bias, address = bias + (start ? start : site_end(site));
    struct branch jump = (start ? code_branch_at : code_jump_before)(
        code_around(scope->stack->memory, address, bytes), address);
    return jump.kind && names_its_callee(site) ? jump.target - bias : 0;
}

/* Appends the functions of this module that `function` tail-calls. False if there may be unknown ones. */
static bool add_tail_called(const struct frame_scope *scope, Dwarf_Die function, die_list *functions)
{
    Dwarf_Attribute attribute;
    bool known = either(&function, DW_AT_call_all_calls, DW_AT_GNU_all_call_sites, &attribute) ||
                 either(&function, DW_AT_call_all_tail_calls, DW_AT_GNU_all_tail_call_sites, &attribute);
    die_list sites = {0};
    collect_sites(&function, 0, 0, &sites);
    VEC_EACH (site, &sites) {
        Dwarf_Die chain[MAX_INLINE_DEPTH];
        uint64_t target = tail_target(scope, site);
        size_t length =
            target ? symbols_scopes(scope->stack->symbols, scope->frame->raw.module, target, chain) : 0;
        known = known && target;
        if (length)
            VEC_PUSH(functions, chain[length - 1]);
    }
    VEC_FREE(&sites);
    return known;
}

struct answer {
    const void *function;
    uint64_t
        return_address; /* of the site that was looked for; 0 asks whether the function may reenter itself */

    bool is_known, yes;
    Dwarf_Die site;
};

void call_cache_deinit(struct call_cache *cache)
{
    dict_deinit(&cache->answers);
}

/* Without a cache it is `fresh`, which has the question. */
static struct answer *answer_for(const struct stack_view *stack, struct answer *fresh)
{
    if (!stack->calls)
        return fresh;
    if (!stack->calls->answers.record_size)
        stack->calls->answers = DICT_OF(struct answer, is_known);
    return dict_put(&stack->calls->answers, fresh, NULL);
}

static bool may_reenter(const struct frame_scope *scope)
{
    struct answer fresh = {.function = scope->function.addr}, *answer = answer_for(scope->stack, &fresh);
    if (answer->is_known)
        return answer->yes;
    die_list functions = {0};
    bool may = !add_tail_called(scope, scope->function, &functions);
    for (size_t i = 0; i < functions.count && !may; i++)
        may = i == MOST_TAIL_CALLED || functions.items[i].addr == scope->function.addr ||
              !add_tail_called(scope, functions.items[i], &functions);
    VEC_FREE(&functions);
    answer->is_known = true;
    return answer->yes = may;
}

static bool find_site(struct frame_call *call)
{
    const struct full_frame *frame = call->caller.frame;
    struct answer fresh = {.function = call->caller.function.addr, .return_address = frame->raw.address};
    struct answer *answer = answer_for(call->caller.stack, &fresh);
    if (!answer->is_known) {
        die_list sites = {0};
        collect_sites(&call->caller.function, frame->raw.address, 0, &sites);
        answer->is_known = true;
        answer->yes = sites.count == 1;
        if (answer->yes)
            answer->site = sites.items[0];
        VEC_FREE(&sites);
    }
    call->site = answer->site;
    if (answer->yes && names_its_callee(&call->site))
        call->target = direct_target(call->caller.stack->memory, frame->raw.address + frame->bias);
    return answer->yes;
}

bool call_open(struct frame_call *call, const struct frame_scope *callee)
{
    const struct stack_view *stack = callee->stack;
    size_t caller = (size_t)(callee->frame - stack->frames) + 1;
    if (caller >= stack->depth || !stack->frames[caller].raw.is_return || may_reenter(callee))
        return false;
    Dwarf_Die function = callee->function;
    *call = (struct frame_call){.callee_entry = function_entry(&function) + callee->frame->bias};
    frame_scope_close(callee);
    if (!frame_scope_open(&call->caller, stack, caller, 0)) {
        frame_scope_reopen(callee);
        return false;
    }
    bool found = find_site(call);
    if (!found)
        call_close(call, callee);
    return found;
}

void call_close(struct frame_call *call, const struct frame_scope *callee)
{
    frame_scope_close(&call->caller);
    frame_scope_reopen(callee);
}

bool call_target_expression(struct frame_call *call, Dwarf_Attribute *expression)
{
    return either(&call->site, DW_AT_call_target, DW_AT_GNU_call_site_target, expression);
}

bool call_names_register(const Dwarf_Op *op, uint64_t *number)
{
    if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31)
        *number = op->atom - (unsigned)DW_OP_reg0;
    else if (op->atom == DW_OP_regx)
        *number = op->number;
    else
        return false;
    return true;
}

static bool describes(Dwarf_Die *entry, const struct passed *passed)
{
    Dwarf_Attribute attribute;
    Dwarf_Die parameter;
    if (passed->parameter.addr)
        return dwarf_formref_die(either(entry, DW_AT_call_parameter, DW_AT_abstract_origin, &attribute),
                                 &parameter) &&
               parameter.addr == passed->parameter.addr;
    Dwarf_Op *ops;
    size_t count;
    uint64_t number;
    return dwarf_getlocation(dwarf_attr(entry, DW_AT_location, &attribute), &ops, &count) == 0 &&
           count == 1 && call_names_register(ops, &number) && number == passed->register_number;
}

bool call_passed_expression(struct frame_call *call, const struct passed *passed, Dwarf_Attribute *expression)
{
    DIE_EACH_CHILD (entry, &call->site)
        if (describes(&entry, passed))
            return either(&entry, DW_AT_call_value, DW_AT_GNU_call_site_value, expression);
    return false;
}
