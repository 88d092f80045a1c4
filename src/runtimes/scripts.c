#include "runtimes/scripts.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "base/dict.h"
#include "base/i18n.h"
#include "base/text.h"
#include "runtimes/libc/locks.h"

static const struct interpreter_kind *const kinds[] = {&python_kind, &go_kind, &hotspot_kind, &v8_kind,
                                                       &beam_kind};

struct module_role {
    bool is_known;
    bool is_explained;                       /* of generated code: its runtime has been looked for */
    bool is_launcher;                        /* it only starts threads, or an interpreter */
    const struct interpreter_kind *kinds[2]; /* that it holds, or NULL: of scripts, and a native one */
};

void scripts_deinit(struct scripts *scripts)
{
    VEC_FREE(&scripts->roles);
    VEC_FREE(&scripts->woven);
}

static struct module_role study(const struct scripts *scripts, const struct module *module)
{
    const char *name = text_base_name(module->path);
    struct module_role role = {
        true, false, fnmatch("@(libc.so|libc-|libpthread|ld-musl)*", name, FNM_EXTMATCH) == 0, {NULL}};
    struct elf_file *file = role.is_launcher ? NULL : module_open_elf(module);
    for (size_t i = 0; file && i < ARRAY_SIZE(kinds); i++) {
        role.is_launcher |=
            module->is_executable && kinds[i]->launcher && text_matches(kinds[i]->launcher, name);
        if (!(scripts->needs_no_stop && kinds[i]->read_stack) && kinds[i]->is_in(module, file))
            role.kinds[kinds[i]->is_native] = kinds[i];
    }
    elf_file_close(file);
    return role;
}

static const struct module_role *role_of(struct scripts *scripts, const struct module *module)
{
    static const struct module_role none = {0};
    if (!module)
        return &none;
    if (module->index >= scripts->roles.count)
        VEC_RESIZE(&scripts->roles, (size_t)module->index + 1);
    struct module_role *role = &scripts->roles.items[module->index];
    if (!role->is_known)
        *role = study(scripts, module);
    return role;
}

/* The module may be mapped once more, but not as code. */
static struct interpreter *create(struct scripts *scripts, struct space *space, const struct memory *memory,
                                  pid_t pid, const struct module *wanted, bool is_native)
{
    size_t count;
    const struct mapping *mappings = space_mappings(space, &count);
    bool has_generated_code = false;
    for (size_t i = 0; i < count; i++)
        has_generated_code |= mappings[i].module && mappings[i].module->kind == MODULE_JIT;
    for (const struct mapping *code = mappings; code < mappings + count; code++) {
        if (!code->executable || code->is_copy || (wanted && code->module != wanted))
            continue;
        const struct interpreter_kind *kind = role_of(scripts, code->module)->kinds[is_native];
        struct elf_file *file = kind ? module_open_elf(code->module) : NULL;
        if (!file)
            continue;
        AUTO_FREE char *folders = pid && kind->list_source_folders ? kind->list_source_folders(pid) : NULL;
        const struct module *scripts_module =
            space_add_scripts(space, kind->module_path, kind->caveat ? _(kind->caveat) : NULL, folders);
        const struct interpreter base = {
            kind,        scripts->modules,   code->module, scripts_module,  code->bias,
            code->start, has_generated_code, pid,          .memory = memory};
        struct interpreter *interpreter = kind->create(&base, file);
        elf_file_close(file);
        return interpreter;
    }
    return NULL;
}

struct interpreter *scripts_find(struct scripts *scripts, struct space *space, const struct memory *memory,
                                 pid_t pid)
{
    return create(scripts, space, memory, pid, NULL, false);
}

struct interpreter *scripts_find_native(struct scripts *scripts, struct space *space,
                                        const struct memory *memory, pid_t pid, const struct module *module)
{
    return !module || role_of(scripts, module)->kinds[true]
               ? create(scripts, space, memory, pid, module, true)
               : NULL;
}

void interpreter_destroy(struct interpreter *interpreter)
{
    if (!interpreter)
        return;
    VEC_FREE(&interpreter->collectors);
    interpreter->kind->destroy(interpreter);
}

bool interpreter_is_in_place(const struct interpreter *interpreter, const struct space *space)
{
    const struct mapping *code = space_peek(space, interpreter->code_address);
    return code && code->module == interpreter->module && code->bias == interpreter->bias;
}

bool scripts_notice(struct scripts *scripts, struct interpreter **interpreter, struct space *space, pid_t pid,
                    const struct raw_frame *frames, size_t depth, bool *has_changed)
{
    bool is_gone = *interpreter && !interpreter_is_in_place(*interpreter, space);
    *has_changed = false;
    if (is_gone) {
        interpreter_destroy(*interpreter);
        *interpreter = NULL;
    }
    for (size_t i = 0; !*interpreter && !*has_changed && i < depth; i++) {
        const struct module *module = frames[i].module;
        if (!module || (i && module == frames[i - 1].module))
            continue;
        /* A stack that has been cut in generated code shows nothing of its runtime. */
        const struct module_role *role = role_of(scripts, module);
        bool is_generated = module->kind == MODULE_JIT && !role->is_explained;
        if (!is_generated && !role->kinds[false])
            continue;
        scripts->roles.items[module->index].is_explained = true;
        *interpreter = create(scripts, space, space_memory(space), pid, is_generated ? NULL : module, false);
        *has_changed = *interpreter || !is_generated;
    }
    *has_changed |= is_gone;
    return *interpreter && !(*interpreter)->problem && !(*interpreter)->kind->cross &&
           interpreter_count_loops(*interpreter, frames, depth);
}

static bool is_loop(const struct interpreter *interpreter, const struct raw_frame *frame)
{
    if (interpreter->kind->cross)
        return frame->role != FRAME_OF_NATIVE;
    return interpreter_has_frame_in(interpreter, frame, interpreter->loops[0]) ||
           interpreter_has_frame_in(interpreter, frame, interpreter->loops[1]);
}

size_t interpreter_count_loops(const struct interpreter *interpreter, const struct raw_frame *frames,
                               size_t depth)
{
    size_t count = 0;
    for (size_t i = 0; i < depth; i++)
        count += is_loop(interpreter, &frames[i]);
    return count;
}

void interpreter_read_again(struct interpreter *interpreter, pid_t own_tid, const struct raw_frame *frames,
                            size_t depth, struct script_stack *stack)
{
    uint64_t loops[2] = {0};
    for (size_t i = 0, count = 0; i < depth && count < ARRAY_SIZE(loops); i++)
        if (is_loop(interpreter, &frames[i]))
            loops[count++] = frames[i].sp;
    interpreter->loop_distance = loops[1] ? loops[1] - loops[0] : 0;
    interpreter->kind->read_stack(interpreter, own_tid, READ_THOROUGHLY, stack);
    interpreter->loop_distance = 0;
}

static bool is_machinery(const struct interpreter *interpreter, const struct raw_frame *frame)
{
    return frame->module == interpreter->module &&
           !interpreter_has_frame_in(interpreter, frame, interpreter->hosts[0]) &&
           !interpreter_has_frame_in(interpreter, frame, interpreter->hosts[1]);
}

/* The frames from here outwards have done nothing but start the interpreter. */
static size_t find_launch(struct scripts *scripts, const struct interpreter *interpreter,
                          const struct raw_frame *frames, size_t depth)
{
    size_t first = depth;
    while (first && !is_loop(interpreter, &frames[first - 1]) &&
           (is_machinery(interpreter, &frames[first - 1]) ||
            role_of(scripts, frames[first - 1].module)->is_launcher))
        first--;
    return first && is_loop(interpreter, &frames[first - 1]) ? first : depth;
}

static void add_script_frame(struct scripts *scripts, const struct interpreter *interpreter,
                             struct script_frame frame)
{
    VEC_PUSH(&scripts->woven,
             (struct raw_frame){interpreter->scripts, frame.place, frame.record, .role = FRAME_OF_SCRIPT});
}

/* Frames without anchors are paired with the loops from the outermost, since the innermost of either may be
 * just beginning or ending. */
static bool runs_in(const struct script_frame *frame, size_t frames_left, const struct raw_frame *caller,
                    size_t outer_loops, bool is_of_runtime)
{
    return is_of_runtime &&
           (frame->anchor ? caller && frame->anchor < caller->sp : frames_left > outer_loops);
}

/* What the innermost frame of the script has called in the runtime is shown: it is the work of that line.
 * This and the next return how many frames of the script have found their place. */
static size_t weave_crossed(struct scripts *scripts, const struct interpreter *interpreter,
                            const struct script_stack *stack, const struct raw_frame *frames, size_t depth)
{
    size_t next = 0;
    VEC_EACH (frame, &stack->frames)
        scripts->has_gap |= frame->place == SCRIPT_UNREAD;
    for (size_t i = 0; i < depth; i++) {
        struct raw_frame frame = frames[i];
        while (next < stack->frames.count && stack->frames.items[next].anchor == frame.sp)
            add_script_frame(scripts, interpreter, stack->frames.items[next++]);
        if (!stack->frames.count)
            frame.role = FRAME_OF_NATIVE;
        else if (frame.role || is_machinery(interpreter, &frame))
            frame.role = next ? FRAME_OF_MACHINERY : frame.role ?: FRAME_OF_SERVICE;
        VEC_PUSH(&scripts->woven, frame);
    }
    for (struct raw_frame *frame = scripts->woven.items + scripts->woven.count;
         next && frame-- > scripts->woven.items;) {
        if (frame->role != FRAME_OF_MACHINERY && !role_of(scripts, frame->module)->is_launcher)
            break;
        frame->role = FRAME_OF_MACHINERY;
    }
    return next;
}

static size_t weave_read(struct scripts *scripts, const struct interpreter *interpreter,
                         const struct script_stack *stack, const struct raw_frame *frames, size_t depth)
{
    size_t loops = interpreter_count_loops(interpreter, frames, depth), next = 0;
    bool is_unread = stack->is_broken || (loops && !stack->frames.count);
    scripts->has_gap = is_unread;
    bool has_script = is_unread || stack->frames.count;
    size_t launch = has_script ? find_launch(scripts, interpreter, frames, depth) : depth;
    bool is_below_script = loops > 0;
    for (size_t i = 0; i < depth; i++) {
        struct raw_frame frame = frames[i];
        bool is_own = is_machinery(interpreter, &frame), runs = is_loop(interpreter, &frame);
        loops -= runs;
        if (is_unread && (is_own || i + 1 == depth)) {
            add_script_frame(scripts, interpreter, (struct script_frame){SCRIPT_UNREAD, 0, 0});
            is_unread = false;
        }
        while (next < stack->frames.count && runs_in(&stack->frames.items[next], stack->frames.count - next,
                                                     i + 1 < depth ? &frames[i + 1] : NULL, loops,
                                                     stack->frames.items[next].anchor ? is_own : runs))
            add_script_frame(scripts, interpreter, stack->frames.items[next++]);
        frame.role = has_script && (is_own || i >= launch) ? FRAME_OF_MACHINERY : FRAME_OF_NATIVE;
        is_below_script &= !runs && !next;
        if (is_below_script && frame.role == FRAME_OF_MACHINERY &&
            !is_machinery(interpreter, &frames[i + 1]) && frames[i + 1].module &&
            frames[i + 1].module->kind == MODULE_ELF)
            frame.role = FRAME_OF_SERVICE;
        VEC_PUSH(&scripts->woven, frame);
    }
    return next;
}

const raw_frames *scripts_weave(struct scripts *scripts, const struct interpreter *interpreter,
                                const struct script_stack *stack, const struct raw_frame *frames,
                                size_t depth)
{
    scripts->woven.count = 0;
    scripts->has_gap = false;
    size_t next =
        (interpreter->kind->cross ? weave_crossed : weave_read)(scripts, interpreter, stack, frames, depth);
    while (next < stack->frames.count) /* the native stack was cut */
        add_script_frame(scripts, interpreter, stack->frames.items[next++]);
    scripts->woven.count = MIN(scripts->woven.count, MAX_STACK_DEPTH);
    return &scripts->woven;
}

const raw_frames *scripts_read(struct scripts *scripts, struct interpreter *interpreter, pid_t own_tid,
                               struct script_stack *stack, const struct raw_frame *frames, size_t depth)
{
    if (interpreter_crosses(interpreter))
        return scripts_weave(scripts, interpreter, stack, frames, depth);
    stack->frames.count = scripts->woven.count = 0;
    scripts->has_gap = false;
    if (!interpreter || interpreter->problem) {
        VEC_APPEND(&scripts->woven, frames, depth);
        return &scripts->woven;
    }
    interpreter->kind->read_stack(interpreter, own_tid, READ_AS_USUAL, stack);
    if (!stack->frames.count && interpreter_count_loops(interpreter, frames, depth))
        interpreter_read_again(interpreter, own_tid, frames, depth, stack);
    return scripts_weave(scripts, interpreter, stack, frames, depth);
}

bool scripts_list_tasks(struct interpreter *interpreter, struct memory_cache *cache, struct space *space,
                        task_list *tasks)
{
    enum {
        MOST_LISTINGS = 3
    };
    bool is_whole = interpreter->kind->list_tasks(interpreter, space, tasks);
    if (interpreter->kind->is_native)
        return is_whole;
    for (int listings = 1; cache && !is_whole && listings < MOST_LISTINGS; listings++) {
        memory_cache_renew(cache);
        tasks->count = 0;
        is_whole = interpreter->kind->list_tasks(interpreter, space, tasks);
    }
    struct dict met = DICT_OF_KEYS(uint64_t);
    VEC_EACH (task, tasks)
        tasks->items[dict_intern(&met, task, NULL)] = *task;
    tasks->count = met.count;
    dict_deinit(&met);
    return is_whole;
}

bool scripts_find_task(struct interpreter *interpreter, struct task *task, const struct raw_frame *frames,
                       size_t depth)
{
    for (; depth; depth--) {
        const struct raw_frame *frame = &frames[depth - 1];
        if (frame->sp - task->span.start >= task->span.size)
            continue;
        if (interpreter->kind->name_root(interpreter, frame) != task->function)
            return false;
        task_take_frames(task, frames, depth);
        return true;
    }
    return false;
}

bool scripts_run_tasks(const struct module *module, const char *file)
{
    for (size_t i = 0; module->kind == MODULE_SCRIPT && i < ARRAY_SIZE(kinds); i++)
        if (strcmp(module->path, kinds[i]->module_path) == 0)
            return kinds[i]->event_loop && text_matches_path(kinds[i]->event_loop, file);
    return false;
}

void script_wait_refresh(struct script_wait *wait, const struct memory *memory, uint64_t futex)
{
    if (futex != wait->futex || (wait->link_at && memory_word(memory, wait->link_at) != wait->link))
        *wait = (struct script_wait){0};
    if (!wait->owner_at)
        return;
    int32_t held = 0;
    uint64_t owner = memory_word(memory, wait->owner_at);
    if (wait->held_at)
        owner = memory_read(memory, wait->held_at, &held, sizeof held) && held > 0
                    ? memory_word(memory, owner + wait->owner_offset)
                    : 0;
    wait->owner = owner ? libc_thread_id(memory, owner) : 0;
}
