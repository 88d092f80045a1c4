#include "control/loop_script.h"

#include <sys/syscall.h>

#include "target/proc.h"

void script_reader_init(struct script_reader *reader, struct live_process *process,
                        struct module_set *modules)
{
    *reader = (struct script_reader){.scripts.modules = modules};
    reader->interpreter =
        scripts_find(&reader->scripts, process->space, space_memory(process->space), process->pid);
    if (reader->interpreter && reader->interpreter->problem) {
        interpreter_destroy(reader->interpreter);
        reader->interpreter = NULL;
    }
}

void script_reader_deinit(struct script_reader *reader)
{
    interpreter_destroy(reader->interpreter);
    scripts_deinit(&reader->scripts);
}

void script_reader_read(struct script_reader *reader, pid_t tid, struct script_stack *stack)
{
    if (reader->interpreter && reader->interpreter->kind->read_stack)
        reader->interpreter->kind->read_stack(reader->interpreter, proc_own_tid(tid), READ_AS_USUAL, stack);
}

bool script_reader_is_queued(struct script_reader *reader, pid_t tid)
{
    struct interpreter *interpreter = reader->interpreter;
    struct proc_syscall call;
    return interpreter && !interpreter->kind->cross && proc_read_syscall(interpreter->pid, tid, &call) &&
           (call.running ||
            ((call.number == SYS_futex || call.number == SYS_restart_syscall) &&
             interpreter->kind->judge_futex(interpreter, 0, &(struct script_stack){0}, call.arguments[0])
                 .is_global));
}

/* A frame that has moved on is still the same, but those that it has called are not. */
void script_stack_keep_shared(struct script_stack *lasting, const struct script_stack *stack,
                              const struct module *scripts, bool is_first)
{
    size_t shared = is_first ? stack->frames.count : 0;
    while (shared < lasting->frames.count && shared < stack->frames.count) {
        const struct script_frame *then = &lasting->frames.items[lasting->frames.count - 1 - shared],
                                  *now = &stack->frames.items[stack->frames.count - 1 - shared];
        if (then->record != now->record ||
            module_place(scripts, then->place).function != module_place(scripts, now->place).function)
            break;
        shared++;
        if (then->place != now->place)
            break;
    }
    lasting->frames.count = 0;
    VEC_APPEND(&lasting->frames, stack->frames.items + stack->frames.count - shared, shared);
}

struct location script_stack_own_place(const struct script_stack *stack, const struct module *scripts)
{
    VEC_EACH (frame, &stack->frames)
        if (location_is_own_file(module_place(scripts, frame->place).file))
            return module_place(scripts, frame->place);
    return module_place(scripts, stack->frames.items[0].place);
}
