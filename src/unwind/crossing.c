/* From a frame to its caller, where a runtime knows the code. */
#include "runtimes/interpreter.h"
#include "unwind/walk.h"

struct walked_stack {
    struct memory memory;
    struct walk *walk;
    struct crossing crossing;
    bool falls_short;
};

/* A runtime also tries words that turn out to be no addresses. Those say nothing of the copy. */
static size_t read_walked(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct walked_stack *stack = (struct walked_stack *)memory;
    uint64_t sp = stack->crossing.sp;
    if (size == WORD_SIZE && walk_read(stack->walk, address, buffer))
        return size;
    stack->falls_short |=
        stack->walk->copy && address - sp < MAX_FRAME_BYTES && address < walk_stack_end(stack->walk, sp);
    return 0;
}

bool step_by_runtime(struct walk *walk, struct cursor *cursor, struct raw_frame *frame, enum step *step)
{
    struct walked_stack stack = {{read_walked}, walk, .falls_short = false};
    struct crossing *crossing = &stack.crossing;
    *crossing = (struct crossing){cursor->registers, frame->is_return, frame,        walk->space,
                                  frame->sp,         &stack.memory,    walk->script, FRAME_OF_NATIVE};
    enum crossed crossed = walk->interpreter->kind->cross(walk->interpreter, crossing);
    if (crossed == CROSSED_NOTHING)
        return false;
    frame->role = crossing->role;
    if (stack.falls_short) /* what follows a read that has failed is a second choice, and may be wrong */
        *step = walk_lacks(walk, crossing->sp);
    else if (crossed == CROSSED_AT_ROOT)
        *step = STEP_ROOT;
    else if (crossed == CROSSED_IN_VAIN ||
             crossing->registers.value[REGISTER_SP] < crossing->sp + frame->is_return)
        *step = STEP_NO_RULE;
    else if ((*step = step_to(walk, cursor, &crossing->registers, false)) == STEP_DONE)
        step_settle_sp(walk, cursor);
    return true;
}

static struct runtime_pause find_collector(struct interpreter *interpreter, const struct raw_frame *frames,
                                           size_t count)
{
    for (size_t i = count; i-- > 0;)
        VEC_EACH (span, &interpreter->collectors)
            if (interpreter_has_frame_in(interpreter, &frames[i], *span))
                return (struct runtime_pause){COLLECTOR_FRAME, i};
    return (struct runtime_pause){0};
}

void walk_add_pause(struct walk *walk, const struct raw_frame *frames, size_t depth)
{
    struct interpreter *interpreter = walk->interpreter;
    struct script_stack *script = walk->script;
    size_t inner = 0;
    while (inner < depth && (!script->frames.count || frames[inner].sp != script->frames.items[0].anchor))
        inner++;
    struct runtime_pause pause =
        (interpreter->kind->find_pause ?: find_collector)(interpreter, frames, inner);
    if (!pause.name)
        return;
    struct script_frame frame = {
        module_add_place(interpreter->scripts, &(struct location){pause.name, "", "", 0, 0}), 0,
        pause.frame + 1 < depth ? frames[pause.frame + 1].sp : 0};
    VEC_PUSH(&script->frames, frame);
    memmove(script->frames.items + 1, script->frames.items, (script->frames.count - 1) * sizeof frame);
    script->frames.items[0] = frame;
}
