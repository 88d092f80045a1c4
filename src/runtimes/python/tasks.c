/* asyncio's tasks, and their chains of awaits. */

#include <inttypes.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/text.h"
#include "runtimes/python/python.h"

#define SEARCH_INTERVAL_NS (250 * NS_PER_MS)

enum {
    MOST_TASKS = 1 << 16,
    MOST_TASK_WORDS = 32,
    MOST_AWAITS = 1024,
    MOST_READS = 4,
    FIRST_WITH_TASKS = 11,
    FIRST_WITH_LISTS = 14,
};

/* From 3.14 the module _asyncio describes its structs in a section, and may be a part of the interpreter. */
static void find_layout(struct python *python, struct space *space)
{
    size_t count;
    const struct mapping *mappings = space_mappings(space, &count);
    for (const struct mapping *code = mappings; code < mappings + count && !python->tasks.size; code++) {
        const struct module *module = code->module;
        if (!code->executable || !module || module->kind != MODULE_ELF ||
            (module != python->base.module && !text_matches_path("_asyncio*", module->path)))
            continue;
        struct elf_file *file = module_open_elf(module);
        struct section section = file ? elf_file_section(file, ".AsyncioDebug") : (struct section){0};
        if (section.bytes.size >= sizeof python->tasks)
            memcpy(&python->tasks, section.bytes.data, sizeof python->tasks);
        elf_file_close(file);
    }
}

/* A node that is taken off its list meanwhile leads nowhere. */
static bool add_listed(struct python *python, uint64_t head, task_list *tasks)
{
    uint64_t node = python_read(python, head, sizeof head);
    for (; node && node != head && tasks->count < MOST_TASKS; node = python_read(python, node, sizeof node))
        VEC_PUSH(tasks, node - python->tasks.node);
    return node;
}

static bool list_by_threads(struct python *python, task_list *tasks)
{
    python_states interpreters = {0}, threads = {0};
    bool is_whole = true;
    python_list_interpreters(python, &interpreters);
    VEC_EACH (interpreter, &interpreters) {
        is_whole &= add_listed(python, *interpreter + python->tasks.interpreter_tasks, tasks);
        python_list_threads(python, *interpreter, MOST_THREAD_STATES, &threads);
    }
    VEC_EACH (thread, &threads)
        is_whole &= add_listed(python, *thread + python->tasks.thread_tasks, tasks);
    VEC_FREE(&interpreters);
    VEC_FREE(&threads);
    return is_whole;
}

static void list_weak_set(struct python *python, task_list *tasks)
{
    python_items references = {0};
    python_set_items(python, python->task_set, MOST_TASKS, &references);
    VEC_EACH (reference, &references)
        VEC_PUSH(tasks, python_member(python, reference->value, 0));
    VEC_FREE(&references);
}

bool python_list_tasks(struct interpreter *interpreter, struct space *space, task_list *tasks)
{
    struct python *python = (struct python *)interpreter;
    if (python->minor < FIRST_WITH_TASKS)
        return true;
    if (!python->tasks.size && !python_is(python, python->task_set, "set")) {
        python->task_set = 0;
        if (clock_now_ns() < python->next_search_ns)
            return true;
        python->next_search_ns = clock_now_ns() + SEARCH_INTERVAL_NS;
        if (python->minor >= FIRST_WITH_LISTS)
            find_layout(python, space);
        else
            python->task_set =
                python_attribute(python,
                                 python_global(python, "asyncio.tasks",
                                               python->minor == 11 ? "_all_tasks" : "_scheduled_tasks"),
                                 "data");
    }
    if (python->task_set)
        list_weak_set(python, tasks);
    return !python->tasks.size || list_by_threads(python, tasks);
}

/* Before 3.14 no header says where a task keeps its coroutine, but it has only one, and its name follows. */
static uint64_t coroutine_of(struct python *python, uint64_t task)
{
    uint64_t size = python->tasks.coroutine ? 0 : WORD(python, WORD(python, task, object_type), type_size);
    for (uint64_t at = MIN(size, MOST_TASK_WORDS * sizeof task);
         !python->tasks.coroutine && at > sizeof task;) {
        at -= sizeof task;
        if (python_is(python, python_read(python, task + at, sizeof task), "coroutine")) {
            python->tasks.coroutine = at;
            python->tasks.name = at + sizeof task;
        }
    }
    uint64_t coroutine =
        python->tasks.coroutine ? python_read(python, task + python->tasks.coroutine, sizeof task) : 0;
    return python_is(python, coroutine, "coroutine") ? coroutine : python_attribute(python, task, "_coro");
}

/* The coroutine or generator that is, or is behind, an awaited object; or 0. */
static uint64_t generator_of(struct python *python, uint64_t object)
{
    for (int wrappers = 0; wrappers < 3; wrappers++, object = python_member(python, object, 0)) {
        struct python_type type = python_type_of(python, object);
        if (strcmp(type.name, "coroutine") == 0 || strcmp(type.name, "generator") == 0 ||
            strcmp(type.name, "async_generator") == 0)
            return object;
        if (strcmp(type.name, "coroutine_wrapper") != 0 && strcmp(type.name, "anext_awaitable") != 0 &&
            !strstr(type.name, "async_generator_a"))
            break;
    }
    return 0;
}

/* It is the top value of the frame's stack. From 3.15 an empty slot lies above it. */
static uint64_t awaited_by(struct python *python, uint64_t frame)
{
    uint64_t top = python->minor >= 14 ? WORD(python, frame, frame_top)
                                       : frame + (uint64_t)python->at.frame_locals +
                                             (uint64_t)INT(python, frame, frame_top) * sizeof frame;
    return generator_of(python,
                        python_slot(python, top - sizeof top) ?: python_slot(python, top - 2 * sizeof top));
}

static enum task_state state_of(struct python *python, uint64_t generator)
{
    int8_t state = BYTE(python, generator, generator_state);
    return state == python->at.state_created                                        ? TASK_NEW
           : state == python->at.state_executing                                    ? TASK_RUNNING
           : state > python->at.state_created && state < python->at.state_executing ? TASK_SUSPENDED
                                                                                    : TASK_UNKNOWN;
}

/* Outermost first. */
static enum task_state read_awaits(struct python *python, uint64_t address, struct task *task)
{
    uint64_t generator = generator_of(python, coroutine_of(python, address));
    enum task_state state = generator ? state_of(python, generator) : TASK_UNKNOWN;
    task->frames.count = 0;
    task->stamp = state;
    while (state && generator && task->frames.count < MOST_AWAITS) {
        struct raw_frame frame = {python->base.scripts,
                                  .sp = generator + (uint64_t)python->at.generator_frame,
                                  .role = FRAME_OF_SCRIPT};
        if (state_of(python, generator) != state ||
            python_place(python, frame.sp, &frame.address) != PLACE_FOUND)
            return TASK_UNKNOWN;
        VEC_PUSH(&task->frames, frame);
        task->stamp =
            XXH3_64bits_withSeed((uint64_t[]){frame.address, frame.sp}, 2 * sizeof address, task->stamp);
        /* A plain generator may have any value on top, such as what it iterates over. */
        generator = state == TASK_SUSPENDED && !python_is(python, generator, "generator")
                        ? awaited_by(python, frame.sp)
                        : 0;
    }
    return state;
}

/* A task may be resumed while it is read, so its chain counts once two readings agree. */
void python_read_task(struct interpreter *interpreter, struct memory_cache *cache, uint64_t address,
                      uint64_t known_stamp, struct task *task)
{
    (void)known_stamp;
    struct python *python = (struct python *)interpreter;
    task->state = read_awaits(python, address, task);
    for (int reads = 1; cache && task->state != TASK_RUNNING; reads++) {
        const struct task before = *task;
        memory_cache_renew(cache);
        task->state = reads < MOST_READS ? read_awaits(python, address, task) : TASK_UNKNOWN;
        if (task->state == before.state && (!task->state || task->stamp == before.stamp))
            break;
    }
    if (!task->state)
        return;
    struct raw_frame *frames = task->frames.items;
    task->function = python_name_root(interpreter, frames);
    task->span = (struct address_span){frames->sp, 1};
    task->is_outline = task->state == TASK_RUNNING;
    task->wait = (struct task_wait){"await", .kind = WAIT_OTHER, .fd = -1};
    for (size_t inner = 0, outer = task->frames.count; inner + 1 < outer; inner++) {
        struct raw_frame frame = frames[--outer];
        frames[outer] = frames[inner];
        frames[inner] = frame;
    }
}

const char *python_name_root(struct interpreter *interpreter, const struct raw_frame *frame)
{
    return frame->module == interpreter->scripts ? module_place(frame->module, frame->address).function
                                                 : NULL;
}

char *python_name_task(struct interpreter *interpreter, uint64_t address, const struct task *task)
{
    (void)task;
    struct python *python = (struct python *)interpreter;
    int64_t digits;
    uint64_t name = python_attribute(python, address, "_name")
                        ?: python_read(python, address + python->tasks.name, sizeof address);
    if (python_type_of(python, name).flags & TYPE_INT)
        return xasprintf("Task-%" PRIu64, (uint64_t)python_integer(python, name, &digits));
    return python_string_copy(python, name) ?: xstrdup("");
}
