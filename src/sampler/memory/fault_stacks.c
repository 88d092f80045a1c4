#include "sampler/memory/fault_stacks.h"

#include "base/clock.h"
#include "sampler/priority.h"
#include "target/proc.h"

/* From a sample to the switch that its wake-up causes. */
#define SWITCH_NS (50 * NS_PER_US)

enum {
    MOST_DROPPED = 8 /* samples in a row that lack their script; further ones are kept, and say so */
};

void fault_unwinder_init(struct fault_unwinder *unwinder, const struct sampler_setup *setup)
{
    *unwinder = (struct fault_unwinder){unwinder_create(),
                                        {setup->modules, .needs_no_stop = setup->options.native_only},
                                        .cache = memory_cache_create()};
    unwinder_set_debug_dirs(unwinder->unwinder, setup->debug_dirs, setup->debug_dir_count);
    sched_getaffinity(0, sizeof unwinder->processors, &unwinder->processors);
}

void fault_unwinder_deinit(struct fault_unwinder *unwinder)
{
    unwinder_destroy(unwinder->unwinder);
    scripts_deinit(&unwinder->scripts);
    VEC_FREE(&unwinder->script.frames);
    free(unwinder->cache);
}

/* On the thread's processor for a script, and off it for anything else. */
static void take_place(const struct fault_unwinder *unwinder, uint32_t processor, bool joins)
{
    cpu_set_t wanted = joins ? (cpu_set_t){0} : unwinder->processors;
    if (((uint32_t)priority_own_processor() == processor) == joins)
        return;
    if (joins)
        CPU_SET(processor, &wanted);
    else
        CPU_CLR(processor, &wanted);
    sched_setaffinity(0, sizeof wanted, &wanted);
}

/* Whether the ring ends with a switch that has come right after the sample. */
static bool stands_at_fault(const struct faulting_thread *thread, const struct fault_sample *sample)
{
    const struct perf_buffer *ring = &thread->stacks;
    const struct perf_event_header *next = perf_buffer_at(ring, ring->position);
    return !perf_buffer_is_empty(ring) && ring->position + next->size == perf_buffer_head(ring) &&
           next->type == PERF_RECORD_SWITCH && next->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT &&
           *(const uint64_t *)perf_buffer_at(ring, ring->position + sizeof *next) - sample->time_ns <
               SWITCH_NS;
}

/* NULL if the sample is to be dropped. */
static const raw_frames *add_script(struct fault_unwinder *unwinder, struct faulting_thread *thread,
                                    const struct fault_sample *sample, const struct unwind_result *native)
{
    struct faulting_process *process = thread->process;
    const raw_frames *frames = NULL;
    if (stands_at_fault(thread, sample))
        frames = scripts_read(&unwinder->scripts, process->interpreter, thread->own_tid, &unwinder->script,
                              native->frames, native->depth);
    if (frames && stands_at_fault(thread, sample)) {
        process->misses = 0;
        return frames;
    }
    if (++process->misses <= MOST_DROPPED)
        return NULL;
    return scripts_weave(&unwinder->scripts, process->interpreter, &(struct script_stack){.is_broken = true},
                         native->frames, native->depth);
}

void fault_unwind(struct fault_unwinder *unwinder, struct faulting_thread *thread,
                  const struct fault_sample *sample, struct fault fault, struct faults *faults)
{
    struct faulting_process *process = thread->process;
    struct registers registers;
    struct stack_copy copy;
    struct unwind_result native;
    bool has_changed, runs_script;
    if (!perf_read_user_state(sample->user_state, &registers, &copy))
        return;
    space_touch(process->space, thread->tid, clock_now_ns());
    do {
        if (process->interpreter)
            process->interpreter->memory =
                memory_cache_begin(unwinder->cache, thread->tid, &thread->for_script);
        native = unwind_stack(unwinder->unwinder, &(struct stack_request){process->space, &registers, &copy,
                                                                          .interpreter = process->interpreter,
                                                                          .script = &unwinder->script});
        runs_script = scripts_notice(&unwinder->scripts, &process->interpreter, process->space, process->pid,
                                     native.frames, native.depth, &has_changed);
        if (has_changed && process_has_heap_frames(process))
            priority_preempt();
    } while (has_changed && process->interpreter);
    thread->fell_short |= native.end == UNWIND_NEEDS_STACK;
    thread->own_tid = thread->own_tid ?: proc_own_tid(thread->tid);

    const raw_frames *frames =
        runs_script ? add_script(unwinder, thread, sample, &native)
                    : scripts_read(&unwinder->scripts,
                                   interpreter_crosses(process->interpreter) ? process->interpreter : NULL,
                                   thread->own_tid, &unwinder->script, native.frames, native.depth);
    take_place(unwinder, sample->processor, process_has_heap_frames(process));
    if (!frames)
        return;
    fault.first_frame = (uint32_t)faults->frames.count;
    fault.depth = (uint32_t)frames->count;
    fault.cut = native.end != UNWIND_COMPLETE || unwinder->scripts.has_gap;
    fault.sp = registers.value[REGISTER_SP];
    VEC_PUSH(&faults->list, fault);
    VEC_APPEND(&faults->frames, frames->items, frames->count);
}
