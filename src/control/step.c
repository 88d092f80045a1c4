#include "control/step.h"

#include "control/entry_points.h"
#include "control/line_table.h"

enum {
    MAX_STUB_HOPS = 32 /* from a call, through the PLT and lazy binding, to a function with lines */
};

struct stepping {
    struct stepper *stepper;
    struct live_process *process;
    struct position position; /* of the thread, after each hop */
    enum flow flow;           /* of the latest hop */
    bool caught;              /* an exception has taken it into a catch block instead */
};

static enum move run_to(struct stepping *step, uint64_t goal, uint64_t least_sp)
{
    struct stepper *stepper = step->stepper;
    uint64_t catch_entry = least_sp ? entry_point_of_catch(step->process) : 0;
    stepper_mark(stepper, MARK_CATCH, catch_entry, least_sp - RETURN_SIZE);
    stepper_start(stepper, goal, least_sp);
    enum move move = stepper_wait(stepper, NO_DEADLINE);
    if (move == MOVE_ARRIVED && stepper_is_at(stepper, MARK_CATCH)) {
        step->caught = true;
        stepper_start(stepper, live_process_return_address(step->process, &stepper->stop.cpu),
                      cpu_sp(&stepper->stop.cpu));
        move = stepper_wait(stepper, NO_DEADLINE);
    }
    step->process->catch_sought &= move != MOVE_EXECUTED;
    if (move == MOVE_ARRIVED) {
        live_process_touch(step->process, step->stepper->tid);
        live_process_locate(step->process, cpu_pc(&step->stepper->stop.cpu), &step->position);
    }
    return move;
}

static enum move hop(struct stepping *step, unsigned reach)
{
    struct hop hop = live_process_plan_hop(step->process, &step->stepper->stop, reach);
    step->flow = hop.flow;
    return run_to(step, hop.goal, hop.least_sp);
}

static enum move pass_prologue(struct stepping *step)
{
    const struct cpu *registers = &step->stepper->stop.cpu;
    uint64_t end = line_table_end_of_prologue(step->process, cpu_pc(registers));
    enum move move = MOVE_ARRIVED;
    while (move == MOVE_ARRIVED && cpu_pc(registers) < end &&
           instruction_at(step->process->decoder, &step->process->memory.memory, cpu_pc(registers)).flow ==
               FLOW_ONWARD)
        move = hop(step, HOP_INSTRUCTION);
    return move;
}

static bool is_worth_entering(const struct location *callee)
{
    static const char lazy_binder[] = "_dl_runtime_resolve";
    return callee->line && strncmp(callee->function, lazy_binder, strlen(lazy_binder)) != 0;
}

/* The thread has just been called or jumped into a function. It ends behind its prologue, or has returned. */
static enum move enter_or_pass(struct stepping *step, enum step_kind kind, bool *entered)
{
    uint64_t back = live_process_return_address(step->process, &step->stepper->stop.cpu),
             sp = cpu_sp(&step->stepper->stop.cpu);
    *entered = false;
    for (int count = 0; kind == STEP_INTO && count < MAX_STUB_HOPS; count++) {
        if (is_worth_entering(&step->position.levels[0])) {
            *entered = true;
            return pass_prologue(step);
        }
        enum move move = hop(step, HOP_ALONG_LINE | HOP_OVER_CALLS);
        if (move != MOVE_ARRIVED || step->flow == FLOW_RETURN || step->caught)
            return move;
    }
    return run_to(step, back, sp + RETURN_SIZE);
}

static bool has_left_line(const struct position *start, const struct position *now, size_t level,
                          enum step_kind kind)
{
    size_t shared = position_shared_depth(start, now);
    if (shared && !now->levels[shared - 1].line)
        return false; /* code that the compiler gives to no line */
    if (kind == STEP_OUT)
        return shared <= level;
    if (kind == STEP_OVER)
        return !position_same_line(start, now, level);
    return now->depth != start->depth || !position_same_line(start, now, start->depth - 1);
}

/* Optimised code runs single instructions of other lines out of turn. A call is never such a one. */
static bool is_worth_a_stop(const struct stepping *step)
{
    struct live_process *process = step->process;
    uint64_t pc = cpu_pc(&step->stepper->stop.cpu);
    return instruction_at(process->decoder, &process->memory.memory, pc).flow != FLOW_ONWARD ||
           line_table_is_statement(process, pc);
}

/* Steps within the innermost real frame. `level` becomes that of the frame to show. */
static enum move step_lines(struct stepping *step, enum step_kind kind, const struct position *start,
                            size_t *level)
{
    enum move move = MOVE_ARRIVED;
    while (move == MOVE_ARRIVED) {
        bool is_elsewhere = has_left_line(start, &step->position, *level, kind);
        if (is_elsewhere && is_worth_a_stop(step))
            break;
        move = hop(step, (is_elsewhere ? HOP_INSTRUCTION : HOP_ALONG_LINE) |
                             (kind == STEP_INTO ? 0U : HOP_OVER_CALLS));
        bool has_left = step->flow == FLOW_RETURN;
        bool called = step->flow == FLOW_CALL && kind == STEP_INTO;
        bool tail_called = step->flow == FLOW_JUMP && !position_shared_depth(start, &step->position);
        if (move == MOVE_ARRIVED && (called || tail_called))
            move = enter_or_pass(step, kind, &has_left);
        if (has_left || tail_called || step->caught) {
            *level = kind == STEP_INTO && step->flow != FLOW_RETURN && !step->caught ? 0 : MAX_INLINE_DEPTH;
            return move;
        }
    }
    size_t shared = position_shared_depth(start, &step->position);
    *level = kind == STEP_INTO ? shared : shared > *level ? *level : shared - (shared > 0);
    return move;
}

static enum move step_in_frames(struct stepping *step, enum step_kind kind, const full_frames *frames,
                                struct step_frame from, size_t *level)
{
    struct position start;
    live_process_locate(step->process, frame_code_address(&frames->items[from.physical]), &start);
    step->position = start;
    size_t start_level = from.inlined_index < start.depth ? start.depth - 1 - from.inlined_index : 0;
    bool leaves_frame = kind == STEP_OUT && start_level == 0;
    size_t wanted = from.physical + leaves_frame;
    if (wanted >= frames->count)
        return MOVE_GOING;
    if (wanted) {
        const uint64_t *there = frames->items[wanted].registers.value;
        enum move move = run_to(step, there[REGISTER_PC], there[REGISTER_SP]);
        if (move != MOVE_ARRIVED || leaves_frame || step->caught || !start.levels[0].line)
            return move;
    }
    if (!*start.levels[0].file)
        return hop(step, kind == STEP_OVER ? HOP_OVER_CALLS : HOP_INSTRUCTION);
    *level = start_level;
    return step_lines(step, kind, &start, level);
}

enum move step_from(struct stepper *stepper, struct live_process *process, enum step_kind kind,
                    struct step_frame *frame)
{
    struct stepping step = {.stepper = stepper, .process = process};
    size_t level = MAX_INLINE_DEPTH;
    enum move move = MOVE_GOING;
    full_frames frames = {0};
    live_process_touch(process, stepper->tid);
    live_process_unwind(process, &stepper->stop.cpu, frame->physical + 2, &frames);
    if (kind == STEP_INSTRUCTION)
        move = hop(&step, HOP_INSTRUCTION);
    else if (frame->physical < frames.count)
        move = step_in_frames(&step, kind, &frames, *frame, &level);
    VEC_FREE(&frames);
    if (move == MOVE_ARRIVED)
        *frame = (struct step_frame){.inlined_index =
                                         level < step.position.depth ? step.position.depth - 1 - level : 0};
    return move;
}
