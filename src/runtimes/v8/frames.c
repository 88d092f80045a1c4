/* From a frame of V8's to its caller. Frame pointers link all of them, but the innermost may have none of its
 * own: a built-in often makes no frame, and neither does the handler of a bytecode. */
#include "runtimes/v8/v8.h"

/* Only a full collection frees or moves code, and it takes longer than this to make other code there. The
 * innermost frames come and go fastest, so those are checked each time. */
#define TRUST_NS (20 * NS_PER_MS)

enum {
    UNTRUSTED_FRAMES = 2,
    MOST_FRAME_BYTES = 1 << 20,
    MOST_SEARCHED_WORDS = 24,
    MOST_INTERPRETER_RETURNS = 1 << 16,
};

struct v8_step {
    struct v8 *v8;
    struct crossing *crossing;
    uint64_t pc, sp, fp;
};

static uint64_t word_at(const struct v8_step *step, uint64_t address, int slot)
{
    return memory_word(step->crossing->stack, address + (uint64_t)(slot * WORD_SIZE));
}

/* 0 if the frame does not reach that far. */
static uint64_t slot_of(const struct v8_step *step, int slot)
{
    uint64_t address = step->fp + (uint64_t)(slot * WORD_SIZE);
    return address - step->sp < MOST_FRAME_BYTES ? word_at(step, address, 0) : 0;
}

static bool is_generated(const struct v8_step *step, uint64_t address)
{
    const struct mapping *mapping = space_peek(step->crossing->space, address);
    return mapping && mapping->executable && mapping->module && mapping->module->kind == MODULE_JIT;
}

/* At the frame's own stack pointer, the return address is in the link register. */
static uint64_t return_address_below(const struct v8_step *step, uint64_t sp)
{
    return sp == step->sp ? crossing_link(step->crossing) : return_address_of(word_at(step, sp, -1));
}

static enum crossed go_to(const struct v8_step *step, uint64_t sp, uint64_t fp)
{
    crossing_go_to(step->crossing, return_address_below(step, sp), sp, fp);
    return CROSSED_TO_CALLER;
}

static enum crossed go_by_fp(const struct v8_step *step)
{
    bool is_frame = step->fp - step->sp < MOST_FRAME_BYTES && step->fp % WORD_SIZE == 0;
    return is_frame ? go_to(step, step->fp + 2UL * WORD_SIZE, slot_of(step, 0)) : CROSSED_IN_VAIN;
}

static void add_frames(const struct v8_step *step, const struct v8_site *site)
{
    for (uint32_t i = 0; i < site->count; i++)
        crossing_add(step->crossing, step->v8->inlined.items[site->first + i]);
    if (site->kind == V8_UNNAMED)
        crossing_add(step->crossing, (struct script_frame){SCRIPT_UNREAD, 0, 0});
}

/* The frame of a built-in function has the same slots, where an earlier frame may have left its bytecode. So
 * the closure has to agree, unless the address is one that has been seen to be the interpreter's. */
static void add_interpreted(const struct v8_step *step)
{
    struct v8 *v8 = step->v8;
    const struct registers *registers = &step->crossing->registers;
    bool is_return = step->crossing->is_return;
    uint64_t bytecode = slot_of(step, SCRIPT_SLOT_BYTECODE), offset = slot_of(step, SCRIPT_SLOT_OFFSET);
    if (!v8_is_object(bytecode) || !offset || (uint32_t)offset)
        return;
    uint64_t closure = slot_of(step, SCRIPT_SLOT_CLOSURE),
             returns_to = is_return ? step->pc : crossing_link(step->crossing) ?: word_at(step, step->sp, 0);
    if (!dict_get(&v8->interpreter_returns, &returns_to)) {
        uint64_t function = v8_function_of(v8, closure), own = v8_bytecode_of(v8, function);
        if (own != bytecode &&
            !(is_return && (own || !function) && v8_as(v8, bytecode, v8->is.bytecode_type)))
            return;
        if (is_return && own == bytecode && v8->interpreter_returns.count < MOST_INTERPRETER_RETURNS)
            dict_intern(&v8->interpreter_returns, &returns_to, NULL);
    }
    struct v8_site site = {0};
    if (!is_return && registers_has(registers, SCRIPT_REGISTER_OFFSET) &&
        registers->value[SCRIPT_REGISTER_BYTECODE] == bytecode)
        site = v8_bytecode_site(v8, bytecode, (uint32_t)registers->value[SCRIPT_REGISTER_OFFSET], closure);
    if (site.kind != V8_NAMED)
        site = v8_bytecode_site(v8, bytecode, (uint32_t)v8_integer(offset), closure);
    if (is_return || site.kind == V8_NAMED)
        add_frames(step, &site);
}

/* The frame pointer is that of a compiled function. What it has called lies below an address in its code. */
static uint64_t find_calling_sp(const struct v8_step *step)
{
    uint64_t closure = slot_of(step, SCRIPT_SLOT_CLOSURE);
    for (uint64_t i = 0, at = step->sp + RETURN_SIZE; i < MOST_SEARCHED_WORDS && at <= step->fp;
         i++, at += WORD_SIZE) {
        uint64_t address = return_address_below(step, at);
        if (!is_generated(step, address))
            continue;
        struct v8_site site = v8_code_site(step->v8, address, true, closure);
        uint64_t function = v8_function_of(step->v8, closure);
        if (site.kind == V8_NAMED && site.function && (function ? site.function == function : !i))
            return at;
    }
    return 0;
}

/* A frame of a function has its context where any other has a number for its type. */
static enum crossed cross_builtin(const struct v8_step *step)
{
    struct crossing *crossing = step->crossing;
    bool is_of_function = v8_is_object(slot_of(step, SCRIPT_SLOT_CONTEXT));
    crossing->role = is_of_function || !crossing->is_return ? FRAME_OF_SERVICE : FRAME_OF_MACHINERY;
    /* A function that was compiled while it ran still has the slots of the interpreter. So they come second.
     */
    uint64_t sp = is_of_function && !crossing->is_return ? find_calling_sp(step) : 0;
    if (is_of_function && !sp)
        add_interpreted(step);
    return sp ? go_to(step, sp, step->fp) : go_by_fp(step);
}

static enum crossed cross_generated(const struct v8_step *step)
{
    struct crossing *crossing = step->crossing;
    bool is_wasm = slot_of(step, SCRIPT_SLOT_CONTEXT) == (uint64_t)step->v8->is.wasm_frame << 1;
    struct v8_site site =
        is_wasm ? (struct v8_site){0}
                : v8_code_site(step->v8, step->pc, crossing->is_return, slot_of(step, SCRIPT_SLOT_CLOSURE));
    if (site.kind == V8_STUB) {
        enum crossed crossed = cross_builtin(step);
        crossing->role = FRAME_OF_MACHINERY; /* it has no name to show */
        return crossed;
    }
    /* The code of a function that the collector has moved since the stack was copied. */
    if (site.kind == V8_UNKNOWN && crossing->is_return && v8_is_object(slot_of(step, SCRIPT_SLOT_CONTEXT)))
        site.kind = V8_UNNAMED;
    crossing->role = FRAME_OF_SERVICE;
    add_frames(step, &site);
    if (site.extent.is_in_link) {
        crossing_go_to(crossing, crossing_link(crossing), step->sp + site.extent.size, step->fp);
        return CROSSED_TO_CALLER;
    }
    return site.extent.size ? go_to(step, step->sp + site.extent.size, step->fp) : go_by_fp(step);
}

/* /proc does not tell a sleeper's frame pointer. But the frame by which it has left JavaScript holds the
 * stack pointer of that call. */
static uint64_t find_exit_frame(const struct v8_step *step)
{
    for (int i = 0; i < MOST_SEARCHED_WORDS; i++)
        if (word_at(step, step->sp, i) == step->sp)
            return step->sp + (uint64_t)((i - SCRIPT_SLOT_EXIT_SP) * WORD_SIZE);
    return 0;
}

enum crossed v8_cross(struct interpreter *interpreter, struct crossing *crossing)
{
    struct v8 *v8 = (struct v8 *)interpreter;
    const struct module *module = crossing->frame->module;
    const uint64_t *values = crossing->registers.value;
    bool is_builtin = interpreter_has_frame_in(interpreter, crossing->frame, v8->builtins);
    if (!is_builtin && !(module && module->kind == MODULE_JIT))
        return CROSSED_NOTHING;
    struct v8_step step = {v8, crossing, values[REGISTER_PC], values[REGISTER_SP], values[REGISTER_FP]};
    if (!registers_has(&crossing->registers, REGISTER_FP))
        step.fp = find_exit_frame(&step);
    v8->now_ns = clock_now_ns();
    v8->trust_ns = crossing->script->frames.count < UNTRUSTED_FRAMES ? 0 : TRUST_NS;
    v8_trim_sites(v8);
    if (!v8->interpreter_returns.record_size)
        v8->interpreter_returns = DICT_OF_KEYS(uint64_t);
    return is_builtin ? cross_builtin(&step) : cross_generated(&step);
}
