#include "runtimes/scripts.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "base/dict.h"
#include "base/text.h"
#include "runtimes/libc/locks.h"

static const struct interpreter_kind *const kinds[] = {&python_kind, &go_kind};

struct module_role {
    bool is_known;
    bool is_launcher;                        /* it only starts threads, or an interpreter */
    const struct interpreter_kind *kinds[2]; /* that it holds, or NULL: of scripts, and a native one */
};

void scripts_deinit(struct scripts *scripts)
{
    VEC_FREE(&scripts->roles);
    VEC_FREE(&scripts->woven);
}

static struct module_role study(const struct module *module)
{
    const char *name = text_base_name(module->path);
    struct module_role role = {
        true, fnmatch("@(libc.so|libc-|libpthread|ld-musl)*", name, FNM_EXTMATCH) == 0, {NULL}};
    struct elf_file *file = role.is_launcher ? NULL : module_open_elf(module);
    for (size_t i = 0; file && i < ARRAY_SIZE(kinds); i++) {
        role.is_launcher |=
            module->is_executable && kinds[i]->launcher && text_matches(kinds[i]->launcher, name);
        if (kinds[i]->is_in(module, file))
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
        *role = study(module);
    return role;
}

/* The module may be mapped once more, but not as code. */
static struct interpreter *create(struct scripts *scripts, struct space *space, const struct memory *memory,
                                  pid_t pid, const struct module *wanted, bool is_native)
{
    size_t count;
    const struct mapping *mappings = space_mappings(space, &count);
    for (const struct mapping *code = mappings; code < mappings + count; code++) {
        if (!code->executable || (wanted && code->module != wanted))
            continue;
        const struct interpreter_kind *kind = role_of(scripts, code->module)->kinds[is_native];
        struct elf_file *file = kind ? module_open_elf(code->module) : NULL;
        if (!file)
            continue;
        const struct interpreter base = {
            kind, scripts->modules, code->module, space_add_scripts(space, kind->module_path), code->bias,
            pid,  .memory = memory};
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
    if (interpreter)
        interpreter->kind->destroy(interpreter);
}

bool interpreter_is_in_place(const struct interpreter *interpreter, const struct space *space)
{
    const struct mapping *code = space_peek(space, interpreter->bias + interpreter->loops[0].start);
    return code && code->module == interpreter->module && code->bias == interpreter->bias;
}

bool scripts_notice(struct scripts *scripts, struct interpreter **interpreter, struct space *space, pid_t pid,
                    const struct raw_frame *frames, size_t depth, bool *has_changed)
{
    *has_changed = *interpreter && !interpreter_is_in_place(*interpreter, space);
    if (*has_changed) {
        interpreter_destroy(*interpreter);
        *interpreter = NULL;
    }
    for (size_t i = 0; !*interpreter && i < depth; i++)
        if ((!i || frames[i].module != frames[i - 1].module) &&
            role_of(scripts, frames[i].module)->kinds[false]) {
            *interpreter = create(scripts, space, space_memory(space), pid, frames[i].module, false);
            *has_changed = true;
            break;
        }
    return *interpreter && !(*interpreter)->problem && interpreter_count_loops(*interpreter, frames, depth);
}

static bool is_within(const struct interpreter *interpreter, const struct raw_frame *frame,
                      struct address_span span)
{
    return frame->module == interpreter->module && frame->address - frame->is_return - span.start < span.size;
}

static bool is_loop(const struct interpreter *interpreter, const struct raw_frame *frame)
{
    return is_within(interpreter, frame, interpreter->loops[0]) ||
           is_within(interpreter, frame, interpreter->loops[1]);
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
    return frame->module == interpreter->module && !is_within(interpreter, frame, interpreter->hosts[0]) &&
           !is_within(interpreter, frame, interpreter->hosts[1]);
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

const raw_frames *scripts_weave(struct scripts *scripts, const struct interpreter *interpreter,
                                const struct script_stack *stack, const struct raw_frame *frames,
                                size_t depth)
{
    size_t loops = interpreter_count_loops(interpreter, frames, depth), next = 0;
    bool is_unread = stack->is_broken || (loops && !stack->frames.count);
    scripts->has_gap = is_unread;
    bool has_script = is_unread || stack->frames.count;
    size_t launch = has_script ? find_launch(scripts, interpreter, frames, depth) : depth;
    scripts->woven.count = 0;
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
    while (next < stack->frames.count) /* the native stack was cut */
        add_script_frame(scripts, interpreter, stack->frames.items[next++]);
    scripts->woven.count = MIN(scripts->woven.count, MAX_STACK_DEPTH);
    return &scripts->woven;
}

const raw_frames *scripts_read(struct scripts *scripts, struct interpreter *interpreter,
                               const struct memory *memory, pid_t own_tid, struct script_stack *stack,
                               const struct raw_frame *frames, size_t depth)
{
    stack->frames.count = scripts->woven.count = 0;
    scripts->has_gap = false;
    if (!interpreter || interpreter->problem) {
        VEC_APPEND(&scripts->woven, frames, depth);
        return &scripts->woven;
    }
    interpreter->memory = memory;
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
