#include "values/operands.h"

#include <dwarf.h>
#include <limits.h>
#include <string.h>

enum {
    WORD_BITS = 64
};

static bool is_signed(struct operand operand)
{
    return operand.encoding == DW_ATE_signed || operand.encoding == DW_ATE_signed_char;
}

static bool is_float(struct operand operand)
{
    return operand.encoding == DW_ATE_float;
}

static unsigned unused_bits(struct operand operand)
{
    return (unsigned)(WORD_BITS - operand.size * CHAR_BIT);
}

void operands_push(struct operands *stack, struct operand operand)
{
    bool odd_float = is_float(operand) && operand.size != sizeof(float) && operand.size != sizeof(double);
    if (stack->count == MOST_OPERANDS || !operand.size || operand.size > sizeof operand.bits || odd_float) {
        stack->failed = true;
        return;
    }
    unsigned unused = unused_bits(operand);
    uint64_t high = operand.bits << unused;
    operand.bits = is_signed(operand) ? (uint64_t)((int64_t)high >> unused) : high >> unused;
    stack->items[stack->count++] = operand;
}

struct operand operands_pop(struct operands *stack)
{
    if (stack->count)
        return stack->items[--stack->count];
    stack->failed = true;
    return operand_generic(0);
}

static double real_of(struct operand operand)
{
    if (!is_float(operand))
        return is_signed(operand) ? (double)(int64_t)operand.bits : (double)operand.bits;
    float single;
    double full;
    memcpy(&single, &operand.bits, sizeof single);
    memcpy(&full, &operand.bits, sizeof full);
    return operand.size == sizeof single ? single : full;
}

static void push_real(struct operands *stack, struct operand type, double real)
{
    float single = (float)real;
    if (type.size == sizeof single)
        memcpy(&type.bits, &single, sizeof single);
    else
        memcpy(&type.bits, &real, sizeof real);
    operands_push(stack, type);
}

void operands_convert(struct operands *stack, struct operand wanted)
{
    struct operand top = operands_pop(stack);
    double real = real_of(top);
    if (is_float(wanted)) {
        push_real(stack, wanted, real);
        return;
    }
    if (!is_float(top))
        wanted.bits = top.bits;
    else if (real > -0x1p63 && real < 0x1p63)
        wanted.bits = (uint64_t)(int64_t)real;
    else
        stack->failed = true;
    operands_push(stack, wanted);
}

static void combine_reals(struct operands *stack, unsigned atom, struct operand left, struct operand right)
{
    double a = real_of(left), b = real_of(right);
    if (atom == DW_OP_plus || atom == DW_OP_minus)
        push_real(stack, left, atom == DW_OP_plus ? a + b : a - b);
    else if (atom == DW_OP_mul || atom == DW_OP_div)
        push_real(stack, left, atom == DW_OP_mul ? a * b : a / b);
    else
        stack->failed = true;
}

/* The generic type divides and compares with a sign, but takes remainders without. */
static bool divide(unsigned atom, struct operand left, uint64_t divisor, uint64_t *result)
{
    bool with_sign = is_signed(left) || (!left.encoding && atom == DW_OP_div);
    int64_t a = (int64_t)left.bits, b = (int64_t)divisor;
    if (!divisor || (with_sign && a == INT64_MIN && b == -1))
        return false;
    if (atom == DW_OP_div)
        *result = with_sign ? (uint64_t)(a / b) : left.bits / divisor;
    else
        *result = with_sign ? (uint64_t)(a % b) : left.bits % divisor;
    return true;
}

static uint64_t shift(unsigned atom, struct operand left, uint64_t by)
{
    unsigned unused = unused_bits(left);
    uint64_t high = left.bits << unused;
    if (atom == DW_OP_shra)
        return (uint64_t)((int64_t)high >> unused >> (by < WORD_BITS ? by : WORD_BITS - 1));
    if (by >= WORD_BITS)
        return 0;
    return atom == DW_OP_shl ? left.bits << by : high >> unused >> by;
}

static bool compare(unsigned atom, struct operand left, struct operand right)
{
    bool equal = left.bits == right.bits;
    bool less =
        is_signed(left) || !left.encoding ? (int64_t)left.bits < (int64_t)right.bits : left.bits < right.bits;
    switch (atom) {
    case DW_OP_eq:
        return equal;
    case DW_OP_ne:
        return !equal;
    case DW_OP_lt:
        return less;
    case DW_OP_ge:
        return !less;
    case DW_OP_le:
        return less || equal;
    default:
        return !less && !equal;
    }
}

static void combine(struct operands *stack, unsigned atom)
{
    struct operand right = operands_pop(stack), left = operands_pop(stack);
    if (is_float(left) || is_float(right)) {
        combine_reals(stack, atom, left, right);
        return;
    }
    switch (atom) {
    case DW_OP_and:
        left.bits &= right.bits;
        break;
    case DW_OP_or:
        left.bits |= right.bits;
        break;
    case DW_OP_xor:
        left.bits ^= right.bits;
        break;
    case DW_OP_plus:
        left.bits += right.bits;
        break;
    case DW_OP_minus:
        left.bits -= right.bits;
        break;
    case DW_OP_mul:
        left.bits *= right.bits;
        break;
    case DW_OP_div:
    case DW_OP_mod:
        stack->failed |= !divide(atom, left, right.bits, &left.bits);
        break;
    case DW_OP_shl:
    case DW_OP_shr:
    case DW_OP_shra:
        left.bits = shift(atom, left, right.bits);
        break;
    case DW_OP_eq ... DW_OP_ne:
        left = operand_generic(compare(atom, left, right));
        break;
    default:
        stack->failed = true;
    }
    operands_push(stack, left);
}

static void change_top(struct operands *stack, const Dwarf_Op *op)
{
    struct operand top = operands_pop(stack);
    bool negative =
        is_float(top) ? real_of(top) < 0 : (is_signed(top) || !top.encoding) && (int64_t)top.bits < 0;
    bool negate = op->atom == DW_OP_neg || (op->atom == DW_OP_abs && negative);
    if (is_float(top)) {
        stack->failed |= op->atom != DW_OP_neg && op->atom != DW_OP_abs;
        push_real(stack, top, negate ? -real_of(top) : real_of(top));
        return;
    }
    if (negate)
        top.bits = -top.bits;
    else if (op->atom == DW_OP_not)
        top.bits = ~top.bits;
    else if (op->atom == DW_OP_plus_uconst)
        top.bits += op->number;
    operands_push(stack, top);
}

static void pick(struct operands *stack, uint64_t depth)
{
    if (depth < stack->count)
        operands_push(stack, stack->items[stack->count - 1 - depth]);
    else
        stack->failed = true;
}

/* Puts the top under the next `depth` operands. */
static void sink_top(struct operands *stack, size_t depth)
{
    if (depth >= stack->count) {
        stack->failed = true;
        return;
    }
    struct operand *first = &stack->items[stack->count - 1 - depth], top = first[depth];
    memmove(first + 1, first, depth * sizeof top);
    *first = top;
}

void operands_operate(struct operands *stack, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        operands_push(stack, operand_generic(op->atom - (unsigned)DW_OP_lit0));
        break;
    case DW_OP_const1u ... DW_OP_consts:
        operands_push(stack, operand_generic(op->number));
        break;
    case DW_OP_dup:
    case DW_OP_over:
        pick(stack, op->atom == DW_OP_over);
        break;
    case DW_OP_pick:
        pick(stack, op->number);
        break;
    case DW_OP_drop:
        operands_pop(stack);
        break;
    case DW_OP_swap:
    case DW_OP_rot:
        sink_top(stack, op->atom == DW_OP_swap ? 1 : 2);
        break;
    case DW_OP_abs:
    case DW_OP_neg:
    case DW_OP_not:
    case DW_OP_plus_uconst:
        change_top(stack, op);
        break;
    case DW_OP_nop:
        break;
    default:
        combine(stack, op->atom);
    }
}
