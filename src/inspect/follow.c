/* Follows a wait into other processes, from each thread to the one that it waits for. */
#include "inspect/subject.h"

enum {
    MOST_STARTS = 4,
    MOST_STEPS = 8,
};

/* False if it cannot be read. */
static bool look_at(struct inspection *inspection, const struct subject *subject, struct module_set *modules,
                    struct followed_thread *thread)
{
    struct proc_stat stat;
    struct proc_syscall syscall;
    if (!proc_read_stat(thread->pid, thread->tid, &stat) || stat.state == 'Z' ||
        !proc_read_syscall(thread->pid, thread->tid, &syscall))
        return false;
    thread->name = strings_intern(&inspection->strings, stat.name);
    thread->is_alone = stat.thread_count == 1;
    thread->state = syscall.running ? STATE_RUNNING : thread_state_of_letter(stat.state);
    thread->wait = NO_WAITING;
    if (thread->state == STATE_RUNNING || thread->state == STATE_STOPPED)
        return true;

    struct live_memory live = live_memory_of(thread->tid);
    struct space *space = space_create(modules, thread->pid);
    struct registers registers = proc_syscall_registers(&syscall);
    struct waits waits = {.symbols = subject->symbols};
    struct wait_call call;
    space_reload(space);
    wait_call_capture(&call, thread->pid, thread->tid, &syscall, space);
    struct unwind_result stack =
        unwind_stack(subject->unwinder, &(struct stack_request){space, &registers, .memory = &live.memory,
                                                                .most = JUDGED_FRAMES});
    thread->wait = waits_judge(&waits, &call, stack.frames, stack.depth);
    waits_detail(&waits, &call, &live.memory, false, &inspection->strings, &thread->wait);
    waits_deinit(&waits);
    space_destroy(space);
    return true;
}

static void follow(struct inspection *inspection, const struct subject *subject, struct module_set *modules,
                   struct inspected_thread *start)
{
    struct followed_thread thread = {.wait = start->wait};
    while (start->beyond.count < MOST_STEPS &&
           (thread.wait.end.party == END_PROCESS || thread.wait.end.party == END_THREAD)) {
        thread.tid = thread.wait.end.id;
        thread.pid = thread.wait.end.party == END_PROCESS ? thread.tid : thread.pid;
        VEC_EACH (earlier, &start->beyond)
            if (earlier->tid == thread.tid)
                return;
        if (thread.pid == inspection->pid || !look_at(inspection, subject, modules, &thread))
            return;
        VEC_PUSH(&start->beyond, thread);
    }
}

void inspection_follow(struct inspection *inspection, const struct subject *subject,
                       struct module_set *modules)
{
    size_t count = 0;
    VEC_EACH (group, &inspection->groups) {
        struct inspected_thread *thread = &inspection->threads.items[group->items[0]];
        if (subject->live && thread->wait.end.party == END_PROCESS &&
            thread->wait.end.id != inspection->pid && count++ < MOST_STARTS)
            follow(inspection, subject, modules, thread);
    }
}
