/* From a frame of the interpreter, a compiled method or a stub to its caller.
 *
 * A frame that has made a call is whole. The innermost may be half built, and nothing describes the frames of
 * most stubs. There the few ways in which HotSpot's code keeps its caller are tried in turn, and checked. */
#include "arch/patterns.h"
#include "runtimes/hotspot/hotspot.h"

enum {
    MOST_FRAME_BYTES = 1 << 20,
    MOST_CODELETS = 512,
    MONITOR_ENTER = 0xc2,
    MOST_ARGUMENT_BYTES = 260 * WORD_SIZE,
    MOST_SPILLED_BYTES = 6 * WORD_SIZE, /* which code pushes for a few instructions */
};

struct java_caller {
    uint64_t pc, sp, fp;
};

struct java_step {
    struct hotspot *vm;
    struct crossing *crossing;
    uint64_t pc, sp, fp;
};

struct interpreted_frame {
    const struct java_method *method; /* or NULL */
    uint64_t caller_sp, call_sp;
};

static uint64_t value_of(const struct java_step *step, unsigned number)
{
    const struct registers *registers = &step->crossing->registers;
    return registers_has(registers, number) ? registers->value[number] : 0;
}

static uint64_t word_at(const struct java_step *step, uint64_t address, int slot)
{
    return memory_word(step->crossing->stack, address + (uint64_t)(slot * WORD_SIZE));
}

static bool is_above(uint64_t address, uint64_t sp)
{
    return address - sp < MOST_FRAME_BYTES && address % WORD_SIZE == 0;
}

static struct interpreted_frame read_interpreted(const struct java_step *step, uint64_t sp, uint64_t fp)
{
    struct interpreted_frame frame = {0};
    if (!is_above(fp, sp + (uint64_t)JAVA_FIXED_SLOTS * WORD_SIZE))
        return frame;
    frame.caller_sp = word_at(step, fp, JAVA_SLOT_CALLER_SP);
    frame.call_sp = word_at(step, fp, JAVA_SLOT_CALL_SP);
    if ((int64_t)frame.call_sp < 0) /* from Java 22 on, it counts in words from the frame pointer */
        frame.call_sp = fp + frame.call_sp * WORD_SIZE;
    if (is_above(frame.caller_sp + JAVA_OVERLAP, fp)) /* a method handle may have dropped an argument since */
        frame.method = hotspot_method(step->vm, word_at(step, fp, JAVA_SLOT_METHOD));
    return frame;
}

static bool fits(const struct java_step *step, struct java_caller caller)
{
    struct hotspot *vm = step->vm;
    if (!span_has(vm->code, caller.pc) || !is_above(caller.sp, step->sp))
        return false;
    if (caller.pc == vm->call_stub_return)
        return is_above(caller.fp, caller.sp);
    if (span_has(vm->interpreter, caller.pc)) {
        struct interpreted_frame frame = read_interpreted(step, caller.sp, caller.fp);
        return frame.method &&
               (!frame.call_sp || frame.call_sp + WORD_SIZE - caller.sp < MOST_ARGUMENT_BYTES);
    }
    struct java_site site = hotspot_site(vm, caller.pc, true);
    return site.is_resumed && site.kind != SITE_UNKNOWN &&
           (site.kind < SITE_METHOD || span_has(vm->code, word_at(step, caller.sp + site.extent.size, -1)));
}

static enum crossed go_to(const struct java_step *step, struct java_caller caller)
{
    crossing_go_to(step->crossing, caller.pc, caller.sp, caller.fp);
    step->crossing->role = FRAME_OF_MACHINERY;
    return CROSSED_TO_CALLER;
}

static enum crossed go_to_first(const struct java_step *step, const struct java_caller *callers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fits(step, callers[i]))
            return go_to(step, callers[i]);
    return CROSSED_IN_VAIN;
}

static struct java_caller by_extent(const struct java_step *step, struct frame_extent extent)
{
    uint64_t sp = step->sp + extent.size;
    return (struct java_caller){extent.is_in_link ? crossing_link(step->crossing) : word_at(step, sp, -1), sp,
                                extent.has_kept_fp ? word_at(step, sp, -2) : step->fp};
}

static enum crossed go_past_spills(const struct java_step *step, struct frame_extent extent)
{
    for (uint32_t most = extent.size + MOST_SPILLED_BYTES; extent.size <= most; extent.size += WORD_SIZE)
        if (fits(step, by_extent(step, extent)))
            return go_to(step, by_extent(step, extent));
    return CROSSED_IN_VAIN;
}

static struct java_caller by_fp(const struct java_step *step)
{
    return is_above(step->fp, step->sp)
               ? (struct java_caller){word_at(step, step->fp, 1), step->fp + 2UL * WORD_SIZE,
                                      word_at(step, step->fp, 0)}
               : (struct java_caller){0};
}

/* The interpreter moves on to the next bytecode before it waits for a monitor. */
static bool is_locking(const struct java_step *step, uint64_t bytecode)
{
    struct hotspot *vm = step->vm;
    if (!step->crossing->is_return || word_at(step, step->fp, JAVA_SLOT_CALL_SP) ||
        hotspot_read(vm, bytecode - 1, (struct hotspot_entry){0, 1}) != MONITOR_ENTER)
        return false;
    uint64_t codelet = vm->interpreter.start;
    for (unsigned i = 0; !vm->locking.size && i < MOST_CODELETS;
         i++, codelet += GET(vm, codelet, codelet_size))
        if ((uint32_t)GET(vm, codelet, codelet_bytecode) == MONITOR_ENTER)
            vm->locking = (struct address_span){codelet, GET(vm, codelet, codelet_size)};
    return span_has(vm->locking, step->pc);
}

static enum crossed cross_interpreted(const struct java_step *step, struct interpreted_frame frame)
{
    const struct java_method *method = frame.method;
    uint64_t bytecode = value_of(step, JAVA_REGISTER_BYTECODE);
    if (!span_has(method->code, bytecode))
        bytecode = word_at(step, step->fp, JAVA_SLOT_BYTECODE);
    bytecode -= span_has(method->code, bytecode - 1) && is_locking(step, bytecode);
    if (!method->is_hidden)
        crossing_add(
            step->crossing,
            hotspot_frame(step->vm, method,
                          span_has(method->code, bytecode) ? (int64_t)(bytecode - method->code.start) : 0));
    struct java_caller caller = by_fp(step);
    caller.sp = JAVA_OVERLAP && frame.caller_sp < caller.sp ? caller.sp : frame.caller_sp;
    return go_to(step, caller);
}

/* The interpreter, or an adapter between it and compiled code, is on its way into a method or out of one.
 * That time goes to the call. */
static enum crossed cross_passage(const struct java_step *step)
{
    uint64_t sp = step->sp, fp = step->fp, top = word_at(step, sp, 0), next = word_at(step, sp, 1);
    uint64_t entry_sp = value_of(step, JAVA_REGISTER_ENTRY_SP),
             exit_sp = value_of(step, JAVA_REGISTER_EXIT_SP);
    struct interpreted_frame frame = read_interpreted(step, sp, fp);
    if (frame.method && frame.call_sp &&
        (frame.call_sp == entry_sp || frame.call_sp == exit_sp || frame.call_sp - sp <= WORD_SIZE))
        return cross_interpreted(step, frame);
    struct java_caller building = {0};
    if (fp - sp < (uint64_t)JAVA_FIXED_SLOTS * WORD_SIZE) {
        building = by_fp(step);
        building.sp = fp == sp ? entry_sp : word_at(step, fp, JAVA_SLOT_CALLER_SP);
    }
    const struct java_caller callers[] = {
        building,
        {top, entry_sp, fp},
        {value_of(step, JAVA_REGISTER_ENTRY_PC), entry_sp, fp},
        {top == fp ? next : 0, entry_sp, fp},
        {top, exit_sp, fp},
        {value_of(step, JAVA_REGISTER_EXIT_PC), exit_sp, fp},
        {value_of(step, JAVA_REGISTER_ENTRY_PC), sp, fp},
    };
    return go_to_first(step, callers, ARRAY_SIZE(callers));
}

static enum crossed cross_interpreter(const struct java_step *step)
{
    struct interpreted_frame frame = read_interpreted(step, step->sp, step->fp);
    if (frame.method && (step->crossing->is_return || !frame.call_sp))
        return cross_interpreted(step, frame);
    return step->crossing->is_return ? CROSSED_IN_VAIN : cross_passage(step);
}

/* The VM's C++ calls a few stubs too, as to flush the instruction cache. */
static bool is_native_call(const struct java_step *step, uint64_t pc)
{
    uint8_t bytes[MAX_CALL_SIZE];
    return !span_has(step->vm->code, pc) &&
           memory_read(step->vm->base.memory, pc - sizeof bytes, bytes, sizeof bytes) &&
           code_call_before((struct machine_code){pc - sizeof bytes, {bytes, sizeof bytes}}, pc).kind;
}

static enum crossed cross_stub(const struct java_step *step, const struct java_site *site)
{
    const struct frame_extent none = EXTENT_AT_ENTRY,
                              pushed = {2 * WORD_SIZE, .has_kept_fp = step->fp == step->sp};
    bool is_return = step->crossing->is_return;
    struct java_caller callers[5];
    size_t count = 0;
    if (!is_return) {
        callers[count++] = by_extent(step, none);
        callers[count++] = by_extent(step, pushed);
    }
    if (site->extent.size)
        callers[count++] = by_extent(step, site->extent);
    /* A stub that keeps no frame pointer still has that of some caller. One has pushed a word before it. */
    struct java_caller linked = by_fp(step);
    if (linked.sp && !read_interpreted(step, step->sp, step->fp).method) {
        callers[count++] = linked;
        callers[count++] =
            (struct java_caller){word_at(step, linked.sp, 0), linked.sp + WORD_SIZE, linked.fp};
    }
    if (go_to_first(step, callers, count) == CROSSED_TO_CALLER ||
        (!is_return && cross_passage(step) == CROSSED_TO_CALLER))
        return CROSSED_TO_CALLER;
    for (size_t i = 0; !is_return && i < 2; i++)
        if (is_native_call(step, callers[i].pc))
            return go_to(step, callers[i]);
    return go_past_spills(step, pushed);
}

static enum crossed cross_compiled(const struct java_step *step, const struct java_site *site)
{
    for (uint32_t i = 0; i < site->count; i++)
        crossing_add(step->crossing, step->vm->inlined.items[site->first + i]);
    struct java_caller caller = by_extent(step, site->extent);
    if (step->crossing->is_return && span_has(step->vm->code, caller.pc))
        return go_to(step, caller);
    return go_past_spills(step, site->extent);
}

/* They change while the VM starts. */
static void read_bounds(struct hotspot *vm)
{
    uint64_t queue = GET(vm, 0, interpreter);
    if (!queue)
        return;
    vm->code = (struct address_span){GET(vm, 0, code_start), GET(vm, 0, code_end) - GET(vm, 0, code_start)};
    vm->interpreter = (struct address_span){GET(vm, queue, queue_start), GET(vm, queue, queue_size)};
    vm->call_stub_return = GET(vm, 0, call_stub_return);
    vm->bounded_ns = vm->now_ns;
}

enum crossed hotspot_cross(struct interpreter *interpreter, struct crossing *crossing)
{
    struct hotspot *vm = (struct hotspot *)interpreter;
    const uint64_t *values = crossing->registers.value;
    struct java_step step = {vm, crossing, values[REGISTER_PC], values[REGISTER_SP], values[REGISTER_FP]};
    vm->now_ns = clock_now_ns();
    if (vm->now_ns - vm->bounded_ns >= CODE_TRUST_NS)
        read_bounds(vm);
    if (!span_has(vm->code, step.pc))
        return CROSSED_NOTHING;
    uint64_t collections =
        crossing->script->frames.count ? vm->collections : GET(vm, GET(vm, 0, heap), heap_collections);
    vm->collected_ns = collections == vm->collections ? vm->collected_ns : vm->now_ns;
    vm->collections = collections;
    hotspot_trim_sites(vm);
    /* /proc does not tell a sleeper's frame pointer, but the thread has noted it as it left Java. */
    if (!registers_has(&crossing->registers, REGISTER_FP))
        step.fp = GET(vm, hotspot_thread_by_stack(vm, step.sp) + vm->at.thread_anchor.at, anchor_fp);
    if (span_has(vm->interpreter, step.pc))
        return cross_interpreter(&step);
    struct java_site site = hotspot_site(vm, step.pc, crossing->is_return);
    if (site.kind == SITE_DEOPTIMIZED)
        site = hotspot_site(vm, word_at(&step, step.sp + site.original_pc, 0), true);
    /* The older frames of a virtual thread may be in the heap. It then returns to a stub that made no call.
     */
    if (site.kind == SITE_UNKNOWN || site.kind == SITE_DEOPTIMIZED ||
        (crossing->is_return && !site.is_resumed))
        return CROSSED_IN_VAIN;
    if (site.kind == SITE_METHOD)
        return cross_compiled(&step, &site);
    bool is_entry = site.kind == SITE_UPCALL || step.pc == vm->call_stub_return;
    return is_entry && crossing->is_return ? go_to(&step, by_fp(&step)) : cross_stub(&step, &site);
}
