#include "waits/glimpse.h"
#include <sys/syscall.h>

void glimpser_deinit(struct glimpser *glimpser)
{
    space_destroy(glimpser->space);
    interpreter_destroy(glimpser->interpreter);
    scripts_deinit(&glimpser->scripts);
    VEC_FREE(&glimpser->script.frames);
    if (glimpser->unwinder)
        unwinder_destroy(glimpser->unwinder);
}

static void enter_process(struct glimpser *glimpser, pid_t pid)
{
    glimpser->unwinder = glimpser->unwinder ?: unwinder_create();
    if (glimpser->pid == pid)
        return;
    space_destroy(glimpser->space);
    glimpser->space = space_create(glimpser->modules, pid);
    glimpser->pid = pid;
    space_reload(glimpser->space);
    interpreter_destroy(glimpser->interpreter);
    glimpser->scripts.modules = glimpser->modules;
    glimpser->interpreter =
        scripts_find(&glimpser->scripts, glimpser->space, space_memory(glimpser->space), pid);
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
    enter_process(glimpser, pid);
    wait_call_capture(&call, pid, tid, &syscall, glimpser->space);
    struct unwind_result stack = unwind_stack(
        glimpser->unwinder, &(struct stack_request){glimpser->space, &registers, .memory = &live.memory,
                                                    .most = GLIMPSED_FRAMES});
    struct interpreter *interpreter = glimpser->interpreter;
    const raw_frames *frames = scripts_read(&glimpser->scripts, interpreter, &live.memory, proc_own_tid(tid),
                                            &glimpser->script, stack.frames, stack.depth);
    for (; glimpse->depth < frames->count && glimpse->depth < GLIMPSED_FRAMES; glimpse->depth++)
        glimpse->frames[glimpse->depth] = frames->items[glimpse->depth];
    if (call.number == SYS_futex && glimpser->script.frames.count)
        call.futex.script = interpreter->kind->judge_futex(interpreter, &glimpser->script, call.arguments[0]);
    glimpse->wait = waits_judge(glimpser->waits, &call, glimpse->frames, glimpse->depth);
    waits_detail(glimpser->waits, &call, &live.memory, false, glimpser->strings, &glimpse->wait);
    return true;
}
