#include "control/live_process.h"

#include "base/clock.h"
#include "base/i18n.h"
#include "target/proc.h"
#include "target/tracee.h"

enum {
    MAX_HOP_INSTRUCTIONS = 256
};

void live_process_init(struct live_process *process, pid_t pid, struct module_set *modules,
                       struct symbols *symbols)
{
    *process = (struct live_process){
        .pid = pid,
        .symbols = symbols,
        .space = space_create(modules, pid),
        .unwinder = unwinder_create(),
        .decoder = decoder_create(),
        .memory = live_memory_of(pid),
    };
}

void live_process_deinit(struct live_process *process)
{
    decoder_destroy(process->decoder);
    unwinder_destroy(process->unwinder);
    space_destroy(process->space);
}

void live_process_touch(struct live_process *process, pid_t live_tid)
{
    process->memory = live_memory_of(live_tid);
    space_touch(process->space, live_tid, clock_now_ns());
}

struct error *live_process_load(struct live_process *process)
{
    pid_list tids = {0};
    proc_list(process->pid, &tids);
    bool loaded = false;
    struct proc_stat stat;
    VEC_EACH (tid, &tids) {
        if (!loaded && proc_read_stat(process->pid, *tid, &stat) && stat.state != 'Z') {
            live_process_touch(process, *tid);
            loaded = space_reload(process->space);
        }
    }
    VEC_FREE(&tids);
    return loaded ? NULL : error_new(_("process %d has ended"), process->pid);
}

void live_process_unwind(struct live_process *process, const struct cpu *registers, size_t most,
                         full_frames *frames)
{
    struct registers known = cpu_registers(registers);
    live_process_touch(process, process->memory.tid);
    unwind_stack(process->unwinder,
                 &(struct stack_request){process->space, &known, .memory = &process->memory.memory,
                                         .most = most, .full = frames});
}

uint64_t live_process_return_address(const struct live_process *process, const struct cpu *registers)
{
    return cpu_return_address(registers, &process->memory.memory);
}

uint64_t frame_code_address(const struct full_frame *frame)
{
    return frame->registers.value[REGISTER_PC] - frame->raw.is_return;
}

void live_process_locate(struct live_process *process, uint64_t address, struct position *position)
{
    struct location chain[MAX_INLINE_DEPTH];
    chain[0] = (struct location){.function = "?", .file = "", .function_file = ""};
    position->depth = 1;
    const struct mapping *mapping = space_find(process->space, address);
    if (mapping && mapping->module)
        position->depth = symbols_locate(process->symbols, mapping->module, address - mapping->bias, chain);
    for (size_t level = 0; level < position->depth; level++)
        position->levels[level] = chain[position->depth - 1 - level];
}

static bool on_one_line(const struct location *a, const struct location *b)
{
    return a->line == b->line && strcmp(a->file, b->file) == 0;
}

size_t position_shared_depth(const struct position *a, const struct position *b)
{
    size_t level = 0;
    while (level < a->depth && level < b->depth &&
           strcmp(a->levels[level].function, b->levels[level].function) == 0 &&
           (level == 0 || on_one_line(&a->levels[level - 1], &b->levels[level - 1])))
        level++;
    return level;
}

bool position_same_line(const struct position *a, const struct position *b, size_t level)
{
    return position_shared_depth(a, b) > level && on_one_line(&a->levels[level], &b->levels[level]);
}

/* Extends a hop from `start` to `goal` as far as nothing can happen on the way. */
static uint64_t end_of_straight_run(struct live_process *process, uint64_t start, uint64_t goal)
{
    struct position from, to;
    live_process_locate(process, start, &from);
    for (int count = 0; count < MAX_HOP_INSTRUCTIONS; count++) {
        struct instruction instruction = instruction_at(process->decoder, &process->memory.memory, goal);
        if (instruction.flow != FLOW_ONWARD)
            break;
        live_process_locate(process, goal, &to);
        if (to.depth != from.depth || !position_same_line(&from, &to, from.depth - 1))
            break;
        goal = instruction.next;
    }
    return goal;
}

struct hop live_process_plan_hop(struct live_process *process, const struct tracee_stop *stop, unsigned reach)
{
    const struct cpu *registers = &stop->cpu;
    if (stop->in_wait) /* its pc is behind the system call already, which is yet to start again */
        return (struct hop){
            .flow = FLOW_SYSTEM_CALL, .goal = cpu_pc(registers), .least_sp = cpu_sp(registers)};
    const struct memory *memory = &process->memory.memory;
    struct instruction instruction = instruction_at(process->decoder, memory, cpu_pc(registers));
    struct hop hop = {.flow = instruction.flow, .goal = instruction.next};
    if (hop.flow == FLOW_CALL && (reach & HOP_OVER_CALLS))
        hop.least_sp = cpu_sp(registers); /* not the return of a recursive call */
    else if (hop.flow != FLOW_ONWARD)
        hop.goal = instruction_successor(process->decoder, memory, registers);
    else if (reach & HOP_ALONG_LINE)
        hop.goal = end_of_straight_run(process, cpu_pc(registers), instruction.next);
    return hop;
}
