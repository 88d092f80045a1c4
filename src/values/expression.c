#include "values/expression.h"

#include <gelf.h>
#include <limits.h>

#include "values/call_sites.h"
#include "values/operands.h"

enum {
    MOST_STEPS = 4096, /* for one value, in all frames together */
    MOST_NESTING = 24, /* of frame bases and entry values */
};

struct budget {
    unsigned steps, nesting;
};

struct machine {
    const struct frame_scope *scope;
    Dwarf_Attribute *attribute; /* that the operations come from */
    const Dwarf_Op *ops;
    struct budget *budget;
    struct operands stack;
    struct value_place ending; /* what an operation that ends a description has named */
    bool ended;
    bool lacks_memory; /* why it has failed */
    bool uses_frame;   /* the result depends on the frame's base */
};

static struct value_place run_attribute(struct machine *machine);

/* gcc keeps a value in a scratch register across a call when it knows that the callee leaves that register
 * alone. It says so by a location that goes on after the return. */
static bool outlives_call(const struct machine *machine)
{
    Dwarf_Op *after;
    size_t count;
    return machine->attribute->code == DW_AT_location &&
           dwarf_getlocation_addr(machine->attribute, machine->scope->pc + 1, &after, &count, 1) == 1 &&
           after == machine->ops && frame_scope_has_known_callees(machine->scope);
}

static struct value_place register_place(const struct machine *machine, uint64_t number)
{
    const struct stack_view *stack = machine->scope->stack;
    const struct full_frame *frame = machine->scope->frame;
    bool general = number < REGISTER_COUNT;
    if (frame != stack->frames && !(general && registers_has(&frame->registers, (unsigned)number)) &&
        !(general && (SAVED_MASK >> number & 1 || number == REGISTER_SP)) && outlives_call(machine))
        frame = stack->frames;
    if (general && registers_has(&frame->registers, (unsigned)number))
        return place_of_bytes(&frame->registers.value[number], sizeof *frame->registers.value);
    struct bytes vector = frame == stack->frames && stack->vectors ? vectors_register(stack->vectors, number)
                                                                   : (struct bytes){0};
    return vector.size ? place_of_bytes(vector.data, vector.size) : place_absent(OPTIMISED_OUT);
}

static void push_from(struct machine *machine, struct value_place place, struct operand type, uint64_t addend)
{
    uint64_t bits = 0;
    enum presence presence =
        type.size > sizeof bits
            ? UNSUPPORTED
            : place_read_bits(&place, machine->scope->stack->memory, 0, (size_t)type.size * CHAR_BIT, &bits);
    machine->stack.failed |= presence != PRESENT;
    machine->lacks_memory |= presence == UNREADABLE;
    type.bits = bits + addend;
    operands_push(&machine->stack, type);
}

static void push_number(struct machine *machine, bool known, uint64_t number)
{
    machine->stack.failed |= !known;
    operands_push(&machine->stack, operand_generic(number));
}

static void end_with(struct machine *machine, struct value_place place)
{
    machine->ending = place;
    machine->ended = true;
}

/* The type that an operation names. Its size is 0, which no stack takes, if it cannot be used. */
static struct operand type_in(Dwarf_Attribute *attribute, const Dwarf_Op *op)
{
    Dwarf_Die type;
    if (dwarf_getlocation_die(attribute, op, &type) != 0 || type_size(type) > sizeof(uint64_t))
        return (struct operand){0};
    return (struct operand){.size = (uint8_t)type_size(type), .encoding = (uint8_t)type_encoding(type)};
}

/* The result of an expression that computes a number, or names the register that holds one. */
static bool run_for_number(const struct frame_scope *scope, Dwarf_Attribute *attribute, struct budget *budget,
                           uint64_t *number)
{
    struct machine machine = {.scope = scope, .attribute = attribute, .budget = budget};
    struct value_place place = run_attribute(&machine);
    *number = place.address;
    return place.in_memory || place_read(&place, NULL, number, sizeof *number) == sizeof *number;
}

static void push_frame_base(struct machine *machine, uint64_t offset)
{
    Dwarf_Die function = machine->scope->function;
    Dwarf_Attribute attribute;
    uint64_t base = 0;
    bool known = dwarf_attr(&function, DW_AT_frame_base, &attribute) &&
                 run_for_number(machine->scope, &attribute, machine->budget, &base);
    /* A base in a register is lost in the epilogue; the canonical frame address never is. */
    known = known && (base == machine->scope->frame->cfa || !frame_scope_in_epilogue(machine->scope));
    machine->uses_frame = true;
    push_number(machine, known, base + offset);
}

static void push_indexed(struct machine *machine, const Dwarf_Op *op, bool is_address)
{
    Dwarf_Attribute entry;
    uint64_t number = 0;
    bool known = dwarf_getlocation_attr(machine->attribute, op, &entry) == 0 &&
                 (is_address ? dwarf_formaddr(&entry, &number) : dwarf_formudata(&entry, &number)) == 0;
    push_number(machine, known && (number || !is_address),
                number + (is_address ? machine->scope->frame->bias : 0));
}

/* Only the executable's block lies at a fixed distance from the thread pointer. In split units gcc gives an
 * address where the offset should be. */
static void push_thread_local(struct machine *machine)
{
    const struct frame_scope *scope = machine->scope;
    const struct module *module = scope->frame->raw.module;
    uint64_t offset = operands_pop(&machine->stack).bits, block = 0;
    Elf *elf = module->is_executable && scope->stack->thread_pointer ? module_begin_elf(module) : NULL;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_TLS && segment.p_align && offset < segment.p_memsz &&
            offset < segment.p_vaddr)
            block = (uint64_t)thread_data_offset(segment.p_vaddr, segment.p_memsz, segment.p_align);
    elf_end(elf);
    push_number(machine, block, scope->stack->thread_pointer + block + offset);
}

/* What the caller says that it passed, evaluated in the caller's frame. */
static bool passed_value(struct machine *machine, const struct passed *passed, uint64_t *value)
{
    struct frame_call call;
    if (!call_open(&call, machine->scope))
        return false;
    Dwarf_Attribute attribute;
    uint64_t target = call.target;
    bool known = (target || (call_target_expression(&call, &attribute) &&
                             run_for_number(&call.caller, &attribute, machine->budget, &target))) &&
                 target == call.callee_entry && call_passed_expression(&call, passed, &attribute) &&
                 run_for_number(&call.caller, &attribute, machine->budget, value);
    call_close(&call, machine->scope);
    return known;
}

static void push_entry_value(struct machine *machine, const Dwarf_Op *op)
{
    Dwarf_Attribute inner;
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_getlocation_attr(machine->attribute, op, &inner) != 0 ||
        dwarf_getlocation(&inner, &ops, &count) != 0 || count != 1) {
        machine->stack.failed = true;
        return;
    }
    struct passed passed = {0};
    bool typed = ops->atom == DW_OP_regval_type || ops->atom == DW_OP_GNU_regval_type;
    struct operand value = typed ? type_in(&inner, ops) : operand_generic(0);
    passed.register_number = ops->number;
    if (!(typed || call_names_register(ops, &passed.register_number)) ||
        !passed_value(machine, &passed, &value.bits))
        machine->stack.failed = true;
    operands_push(&machine->stack, value);
}

static void push_parameter(struct machine *machine, const Dwarf_Op *op)
{
    struct passed passed = {0};
    uint64_t value = 0;
    bool known = dwarf_getlocation_die(machine->attribute, op, &passed.parameter) == 0 &&
                 passed_value(machine, &passed, &value);
    push_number(machine, known, value);
}

static struct value_place block_place(struct machine *machine, const Dwarf_Op *op)
{
    Dwarf_Attribute attribute;
    Dwarf_Block block;
    bool found = dwarf_getlocation_attr(machine->attribute, op, &attribute) == 0 &&
                 dwarf_formblock(&attribute, &block) == 0;
    return found ? place_of_bytes(block.data, block.length) : place_absent(OPTIMISED_OUT);
}

static void end_with_implicit_pointer(struct machine *machine, const Dwarf_Op *op)
{
    struct value_place place = {.pointers = {{.offset = op->number2}}};
    place.pointer_count = dwarf_getlocation_die(machine->attribute, op, &place.pointers[0].target) == 0;
    end_with(machine, place);
}

static void change_type(struct machine *machine, const Dwarf_Op *op, bool keep_bits)
{
    struct operand type = op->number ? type_in(machine->attribute, op) : operand_generic(0);
    if (keep_bits) {
        type.bits = operands_pop(&machine->stack).bits;
        operands_push(&machine->stack, type);
    } else {
        operands_convert(&machine->stack, type);
    }
}

static void dereference(struct machine *machine, struct operand type)
{
    push_from(machine, place_in_memory(operands_pop(&machine->stack).bits), type, 0);
}

static void operate(struct machine *machine, const Dwarf_Op *op)
{
    const struct frame_scope *scope = machine->scope;
    struct operand word = operand_generic(0);
    uint64_t number;
    if (call_names_register(op, &number)) {
        end_with(machine, register_place(machine, number));
        return;
    }
    switch (op->atom) {
    case DW_OP_addr: /* 0 is what a linker leaves of something that it dropped */
        push_number(machine, op->number, op->number + scope->frame->bias);
        break;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        push_indexed(machine, op, op->atom == DW_OP_addrx || op->atom == DW_OP_GNU_addr_index);
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        machine->uses_frame |= op->atom == DW_OP_breg0 + REGISTER_FP || op->atom == DW_OP_breg0 + REGISTER_SP;
        push_from(machine, register_place(machine, op->atom - (unsigned)DW_OP_breg0), word, op->number);
        break;
    case DW_OP_bregx:
        push_from(machine, register_place(machine, op->number), word, op->number2);
        break;
    case DW_OP_regval_type:
    case DW_OP_GNU_regval_type:
        push_from(machine, register_place(machine, op->number), type_in(machine->attribute, op), 0);
        break;
    case DW_OP_const_type:
    case DW_OP_GNU_const_type:
        push_from(machine, block_place(machine, op), type_in(machine->attribute, op), 0);
        break;
    case DW_OP_fbreg:
        push_frame_base(machine, op->number);
        break;
    case DW_OP_call_frame_cfa:
        push_number(machine, scope->frame->cfa, scope->frame->cfa);
        break;
    case DW_OP_deref:
        dereference(machine, word);
        break;
    case DW_OP_deref_size:
        dereference(machine, (struct operand){.size = (uint8_t)op->number});
        if (machine->stack.count)
            machine->stack.items[machine->stack.count - 1].size = word.size;
        break;
    case DW_OP_deref_type:
    case DW_OP_GNU_deref_type:
        dereference(machine, type_in(machine->attribute, op));
        break;
    case DW_OP_convert:
    case DW_OP_GNU_convert:
    case DW_OP_reinterpret:
    case DW_OP_GNU_reinterpret:
        change_type(machine, op, op->atom == DW_OP_reinterpret || op->atom == DW_OP_GNU_reinterpret);
        break;
    case DW_OP_form_tls_address:
    case DW_OP_GNU_push_tls_address:
        push_thread_local(machine);
        break;
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        push_entry_value(machine, op);
        break;
    case DW_OP_GNU_parameter_ref:
        push_parameter(machine, op);
        break;
    case DW_OP_stack_value:
        word = operands_pop(&machine->stack);
        end_with(machine, place_of_bytes(&word.bits, sizeof word.bits));
        break;
    case DW_OP_implicit_value:
        end_with(machine, block_place(machine, op));
        break;
    case DW_OP_implicit_pointer:
    case DW_OP_GNU_implicit_pointer:
        end_with_implicit_pointer(machine, op);
        break;
    default:
        operands_operate(&machine->stack, op);
    }
}

/* The index of the operation that a branch leads to; `count` for the end. */
static size_t branch_target(const Dwarf_Op *ops, size_t count, size_t from)
{
    enum {
        BRANCH_SIZE = 3
    };
    uint64_t offset = ops[from].offset + BRANCH_SIZE + (uint64_t)(int16_t)ops[from].number;
    size_t index = 0;
    while (index < count && ops[index].offset != offset)
        index++;
    return index;
}

/* Runs the description of a whole value or of one piece. */
static struct value_place run_description(struct machine *machine, const Dwarf_Op *ops, size_t count)
{
    for (size_t i = 0; i < count && !machine->stack.failed; i++) {
        if (++machine->budget->steps > MOST_STEPS || machine->ended)
            machine->stack.failed = true;
        else if (ops[i].atom != DW_OP_skip && ops[i].atom != DW_OP_bra)
            operate(machine, &ops[i]);
        else if (ops[i].atom == DW_OP_skip || operands_pop(&machine->stack).bits)
            i = branch_target(ops, count, i) - 1;
    }
    struct value_place place =
        machine->ended ? machine->ending : place_in_memory(operands_pop(&machine->stack).bits);
    if (machine->stack.failed)
        place = place_absent(machine->lacks_memory ? UNREADABLE : OPTIMISED_OUT);
    machine->stack.count = 0;
    machine->stack.failed = machine->ended = false;
    return place;
}

static struct value_place run_pieces(struct machine *machine, const Dwarf_Op *ops, size_t count)
{
    struct value_place whole = {0};
    size_t start = 0;
    uint64_t at = 0;
    for (size_t i = 0; i < count; i++) {
        if (ops[i].atom != DW_OP_piece && ops[i].atom != DW_OP_bit_piece)
            continue;
        bool in_bytes = ops[i].atom == DW_OP_piece;
        uint64_t bits = in_bytes ? ops[i].number * CHAR_BIT : ops[i].number;
        struct value_place piece = run_description(machine, ops + start, i - start);
        place_add_piece(&whole, at, &piece, machine->scope->stack->memory, in_bytes ? 0 : ops[i].number2,
                        bits);
        at += bits;
        start = i + 1;
    }
    if (!start)
        return run_description(machine, ops, count);
    return place_is_empty(&whole) ? place_absent(OPTIMISED_OUT) : whole;
}

static struct value_place run_attribute(struct machine *machine)
{
    Dwarf_Op *ops;
    size_t count;
    /* Go writes expressions as blocks, which libdw refuses since DWARF 4. A short one has the same bytes. */
    if (machine->attribute->form == DW_FORM_block1 && *machine->attribute->valp <= SCHAR_MAX)
        machine->attribute->form = DW_FORM_exprloc;
    if (machine->budget->nesting == MOST_NESTING ||
        dwarf_getlocation_addr(machine->attribute, machine->scope->pc, &ops, &count, 1) != 1)
        return place_absent(OPTIMISED_OUT);
    machine->ops = ops;
    machine->budget->nesting++;
    struct value_place place = run_pieces(machine, ops, count);
    machine->budget->nesting--;
    return place;
}

static struct value_place constant_place(Dwarf_Die *variable, Dwarf_Attribute *attribute)
{
    Dwarf_Block block;
    Dwarf_Word number;
    if (dwarf_formblock(attribute, &block) == 0)
        return place_of_bytes(block.data, block.length);
    if (dwarf_formudata(attribute, &number) == 0) {
        bool has_sign = attribute->form == DW_FORM_sdata || attribute->form == DW_FORM_implicit_const;
        __int128 wide = has_sign ? (__int128)(int64_t)number : (__int128)number;
        return place_of_bytes(&wide, sizeof wide);
    }
    const char *text = dwarf_formstring(attribute);
    Dwarf_Die type = type_peel(type_of(variable));
    return text && die_tag(&type) == DW_TAG_array_type ? place_of_bytes(text, strlen(text) + 1)
                                                       : place_absent(OPTIMISED_OUT);
}

static bool is_one_expression(Dwarf_Attribute *attribute)
{
    Dwarf_Block block;
    return dwarf_formblock(attribute, &block) == 0;
}

/* A slot that is named for the whole function holds the variable only once it has been stored. */
static bool is_ahead(const struct frame_scope *scope, Dwarf_Die *variable)
{
    uint64_t declared;
    return frame_scope_in_prologue(scope) ||
           (dwarf_tag(variable) == DW_TAG_variable && scope->line &&
            die_number(variable, DW_AT_decl_line, &declared) && declared > scope->line);
}

struct value_place expression_locate(const struct frame_scope *scope, Dwarf_Die *variable)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(variable, DW_AT_location, &attribute) &&
        dwarf_attr_integrate(variable, DW_AT_const_value, &attribute))
        return constant_place(variable, &attribute);
    if (!dwarf_attr_integrate(variable, DW_AT_location, &attribute))
        return place_absent(OPTIMISED_OUT);
    struct machine machine = {.scope = scope, .attribute = &attribute, .budget = &(struct budget){0}};
    struct value_place place = run_attribute(&machine);
    bool unset = machine.uses_frame && is_one_expression(&attribute) && is_ahead(scope, variable);
    return unset ? place_absent(NOT_YET_SET) : place;
}

bool expression_number(const struct frame_scope *scope, Dwarf_Die *die, unsigned attribute,
                       const struct value_place *object, uint64_t *number)
{
    Dwarf_Attribute found;
    if (die_number(die, attribute, number))
        return true;
    Dwarf_Die variable = die_reference(die, attribute);
    if (variable.addr) {
        struct value_place place = expression_locate(scope, &variable);
        size_t size = type_size(type_of(&variable));
        *number = 0;
        return size && size <= sizeof *number &&
               place_read(&place, scope->stack->memory, number, size) == size;
    }
    if (!dwarf_attr_integrate(die, attribute, &found) || (object && !object->in_memory))
        return false;
    struct machine machine = {.scope = scope, .attribute = &found, .budget = &(struct budget){0}};
    if (object)
        operands_push(&machine.stack, operand_generic(object->address));
    struct value_place place = run_attribute(&machine);
    *number = place.address;
    return place.in_memory && !(machine.uses_frame && frame_scope_in_prologue(scope));
}
