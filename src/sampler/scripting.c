#include "sampler/scripting.h"

#include <sys/param.h>
#include <sys/syscall.h>

#define LONGEST_SCRIPT_NAME_AGE_NS (2 * NS_PER_S)
#define SHORTEST_SCRIPT_NAME_AGE_NS (20 * NS_PER_MS)

enum {
    MOST_EMPTY_READS = 500 /* then a thread is taken to have left the interpreter */
};

struct interpreter *scripting_open(struct sampler *sampler, const struct watched_process *process, pid_t tid,
                                   likely_blocks *likely)
{
    sampler->cache = sampler->cache ?: memory_cache_create();
    process->interpreter->memory = memory_cache_begin(sampler->cache, tid, likely);
    return process->interpreter;
}

/* Another thread may have found since that the process is no longer the same program. */
static bool has_script(const struct watched_thread *thread)
{
    const struct interpreter *interpreter = thread->process->interpreter;
    return thread->script.is_wanted && interpreter && !interpreter->problem && interpreter->kind->read_stack;
}

static bool is_crossed(const struct watched_thread *thread)
{
    return interpreter_crosses(thread->process->interpreter);
}

/* Such an interpreter remembers what it needs often, so nothing is worth fetching ahead. */
struct interpreter *scripting_guide(struct sampler *sampler, struct watched_thread *thread,
                                    struct capture *capture)
{
    if (!is_crossed(thread))
        return NULL;
    if (capture->is_guided)
        return thread->process->interpreter;
    capture->is_guided = true;
    thread->script.for_stack.count = 0;
    return scripting_open(sampler, thread->process, thread->tid, &thread->script.for_stack);
}

void scripting_read(struct sampler *sampler, struct watched_thread *thread, struct capture *capture)
{
    struct scripting *script = &thread->script;
    if (!has_script(thread))
        return;
    struct interpreter *interpreter =
        scripting_open(sampler, thread->process, thread->tid, &script->for_stack);
    if (capture->script_reads++)
        interpreter_read_again(interpreter, script->own_tid, capture->unwound.frames, capture->unwound.depth,
                               &script->stack);
    else
        interpreter->kind->read_stack(interpreter, script->own_tid, READ_HASTILY, &script->stack);
    script->empty_reads = script->stack.frames.count ? 0 : script->empty_reads + 1;
    script->is_overdue |= script->empty_reads == 1;
}

bool scripting_weave(struct sampler *sampler, struct watched_thread *thread, struct capture *capture)
{
    struct watched_process *process = thread->process;
    struct scripting *script = &thread->script;
    const struct unwind_result *native = &capture->unwound;
    bool has_changed = false;
    bool is_in_interpreter = scripts_notice(&sampler->scripts, &process->interpreter, process->space,
                                            process->pid, native->frames, native->depth, &has_changed);
    capture->frames = native->frames;
    capture->depth = native->depth;
    capture->cut = native->end != UNWIND_COMPLETE;
    capture->script_reads = has_changed ? 0 : capture->script_reads;
    capture->is_guided &= !has_changed;
    if (has_changed && is_crossed(thread))
        return false;
    if (has_changed && process->interpreter && process->interpreter->problem)
        sampler->progress.script_problem = process->interpreter->problem;
    script->is_wanted = is_in_interpreter || (script->is_wanted && script->empty_reads < MOST_EMPTY_READS);
    script->is_wanted = has_script(thread);
    if ((script->is_wanted || is_crossed(thread)) && !script->own_tid)
        script->own_tid = proc_own_tid(thread->tid);

    if (capture->script_reads == 1 && !capture->is_confirmed) {
        struct interpreter *interpreter =
            scripting_open(sampler, process, thread->tid, &script->for_confirming);
        capture->is_confirmed = interpreter->kind->confirm_stack(interpreter);
        capture->script_reads = capture->is_confirmed;
    }

    /* A thread that is new to the interpreter, or is just entering it, takes a second, thorough reading. */
    bool is_missing = capture->script_reads == 1 && !script->stack.frames.count &&
                      interpreter_count_loops(process->interpreter, native->frames, native->depth);
    script->is_overdue = capture->lacks_script = is_missing || (is_in_interpreter && !capture->script_reads);
    if (!capture->script_reads && !is_crossed(thread)) {
        script->stack.frames.count = 0;
        return true;
    }
    const raw_frames *woven =
        scripts_weave(&sampler->scripts, process->interpreter, &script->stack, native->frames, native->depth);
    capture->frames = woven->items;
    capture->depth = woven->count;
    capture->cut |= sampler->scripts.has_gap || woven->count == MAX_STACK_DEPTH;
    return true;
}

void scripting_judge_sleep(struct sampler *sampler, struct watched_thread *thread, bool is_new,
                           struct wait_call *wait)
{
    struct script_wait *known = &thread->sleep.script;
    if (wait->number != SYS_futex || !(has_script(thread) || is_crossed(thread)) ||
        !thread->process->interpreter->kind->judge_futex) {
        *known = (struct script_wait){0};
        return;
    }
    if (is_new || known->is_fleeting) {
        struct interpreter *interpreter =
            scripting_open(sampler, thread->process, thread->tid, &thread->script.for_sleep);
        *known = interpreter->kind->judge_futex(interpreter, thread->script.own_tid, &thread->script.stack,
                                                wait->arguments[0]);
    } else {
        script_wait_refresh(known, space_memory(thread->process->space), wait->arguments[0]);
    }
    wait->futex.script = *known;
}

bool scripting_rename(struct sampler *sampler, struct watched_thread *thread)
{
    struct scripting *script = &thread->script;
    uint64_t now_ns = sampler->pace.done.ns, age_ns = now_ns - thread->identity.first_seen_ns;
    if (!(has_script(thread) || is_crossed(thread)) || !thread->process->interpreter->kind->name_thread ||
        !script->stack.frames.count || now_ns < script->next_naming_ns)
        return false;
    script->next_naming_ns =
        now_ns + MIN(MAX(age_ns, SHORTEST_SCRIPT_NAME_AGE_NS), LONGEST_SCRIPT_NAME_AGE_NS);

    struct interpreter *interpreter =
        scripting_open(sampler, thread->process, thread->tid, &thread->process->for_naming);
    char *name = interpreter->kind->name_thread(interpreter, script->own_tid, &script->stack);

    bool is_news = name && strcmp(name, script->name ?: "") != 0;
    free(is_news ? script->name : name);
    script->name = is_news ? name : script->name;
    return is_news;
}

void scripting_deinit(struct scripting *script)
{
    VEC_FREE(&script->stack.frames);
    VEC_FREE(&script->for_stack);
    VEC_FREE(&script->for_confirming);
    VEC_FREE(&script->for_sleep);
    free(script->name);
    *script = (struct scripting){0};
}
