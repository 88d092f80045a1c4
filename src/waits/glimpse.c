#include "waits/glimpse.h"

#include <sys/syscall.h>

#include "base/clock.h"

enum {
    MOST_PROCESSES = 64
};

/* Finding a runtime is dear, and a process may wait for several others in turn. */
struct glimpsed_process {
    uint64_t pid;
    struct space *space;
    struct interpreter *interpreter;
};

static void forget_processes(struct glimpser *glimpser)
{
    for (uint32_t i = 0; i < glimpser->processes.count; i++) {
        struct glimpsed_process *process = dict_at(&glimpser->processes, i);
        space_destroy(process->space);
        interpreter_destroy(process->interpreter);
    }
    dict_deinit(&glimpser->processes);
    glimpser->processes = DICT_OF(struct glimpsed_process, space);
}

void glimpser_deinit(struct glimpser *glimpser)
{
    forget_processes(glimpser);
    scripts_deinit(&glimpser->scripts);
    VEC_FREE(&glimpser->script.frames);
    if (glimpser->unwinder)
        unwinder_destroy(glimpser->unwinder);
}

static const struct glimpsed_process *enter_process(struct glimpser *glimpser, pid_t pid)
{
    glimpser->unwinder = glimpser->unwinder ?: unwinder_create();
    if (!glimpser->processes.record_size || glimpser->processes.count == MOST_PROCESSES)
        forget_processes(glimpser);
    struct glimpsed_process *process = dict_put(&glimpser->processes, &(uint64_t){(uint64_t)pid}, NULL);
    if (process->space &&
        (!process->interpreter || interpreter_is_in_place(process->interpreter, process->space)))
        return process;
    space_destroy(process->space);
    process->space = space_create(glimpser->modules, pid);
    space_reload(process->space);
    interpreter_destroy(process->interpreter);
    glimpser->scripts.modules = glimpser->modules;
    process->interpreter =
        scripts_find(&glimpser->scripts, process->space, space_memory(process->space), pid);
    return process;
}

bool glimpse_thread(struct glimpser *glimpser, pid_t pid, pid_t tid, struct glimpse *glimpse)
{
    struct proc_stat stat;
    struct proc_syscall syscall;
    if (!proc_read_stat(pid, tid, &stat) || stat.state == 'Z' || !proc_read_syscall(pid, tid, &syscall))
        return false;
    *glimpse = (struct glimpse){
        .pid = pid,
        .tid = tid,
        .name = strings_intern(glimpser->strings, stat.name),
        .is_alone = stat.thread_count == 1,
        .state = syscall.running ? STATE_RUNNING : thread_state_of_letter(stat.state),
        .wait = NO_WAITING,
    };
    if (glimpse->state == STATE_RUNNING || glimpse->state == STATE_STOPPED)
        return true;

    struct live_memory live = live_memory_of(tid);
    struct registers registers = proc_syscall_registers(&syscall);
    struct wait_call call;
    const struct glimpsed_process *process = enter_process(glimpser, pid);
    space_touch(process->space, tid, clock_now_ns());
    wait_call_capture(&call, pid, tid, &syscall, process->space);
    struct interpreter *interpreter = process->interpreter;
    if (interpreter)
        interpreter->memory = &live.memory;
    struct unwind_result stack = unwind_stack(
        glimpser->unwinder,
        &(struct stack_request){process->space, &registers, .memory = &live.memory, .most = GLIMPSED_FRAMES,
                                .interpreter = interpreter, .script = &glimpser->script});
    pid_t own_tid = interpreter ? proc_own_tid(tid) : 0;
    const raw_frames *frames =
        scripts_read(&glimpser->scripts, interpreter, own_tid, &glimpser->script, stack.frames, stack.depth);
    for (; glimpse->depth < frames->count && glimpse->depth < GLIMPSED_FRAMES; glimpse->depth++)
        glimpse->frames[glimpse->depth] = frames->items[glimpse->depth];
    if (call.number == SYS_futex && interpreter && glimpser->script.frames.count &&
        interpreter->kind->judge_futex)
        call.futex.script =
            interpreter->kind->judge_futex(interpreter, own_tid, &glimpser->script, call.arguments[0]);
    glimpse->wait = waits_judge(glimpser->waits, &call, glimpse->frames, glimpse->depth);
    waits_detail(glimpser->waits, &call, &live.memory, false, glimpser->strings, &glimpse->wait);
    return true;
}
