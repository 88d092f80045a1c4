/* What the threading module adds to a thread: its name, and the meaning of its sleeps. */
#include <fnmatch.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "runtimes/libc/locks.h"
#include "runtimes/python/python.h"

/* Another lock may get the address of one that was freed. */
#define LOCK_NAME_AGE_NS NS_PER_S

enum {
    MOST_STACK_VALUES = 32,
    MOST_NAMED_FRAMES = 4,
    MOST_NAMES = 512, /* that are searched in each scope */
    MOST_LOCK_NAMES = 4096,
};

struct known_lock_name {
    uint64_t address, place;
    const char *name;
    bool is_local;
};

/* Whether the frame is of a function of the standard library. Before 3.11 a name has no class. */
static bool is_in(const struct python *python, const struct script_stack *stack, size_t index,
                  const char *file, const char *functions)
{
    if (index >= stack->frames.count)
        return false;
    struct location place = module_place(python->base.scripts, stack->frames.items[index].place);
    const char *dot = strrchr(place.function, '.');
    return text_matches_path(file, place.file) && !location_is_own_file(place.file) &&
           fnmatch(functions, dot ? dot + 1 : place.function, FNM_EXTMATCH) == 0;
}

static uint64_t self_of(struct python *python, const struct script_stack *stack, size_t index)
{
    return python_slot(python, stack->frames.items[index].record + (uint64_t)python->at.frame_locals);
}

static pid_t id_of_thread(struct python *python, uint64_t ident)
{
    int64_t digits;
    return python_type_of(python, ident).flags & TYPE_INT
               ? libc_thread_id(python->base.memory, (uint64_t)python_integer(python, ident, &digits))
               : 0;
}

char *python_name_thread(struct interpreter *interpreter, pid_t tid, const struct script_stack *stack)
{
    struct python *python = (struct python *)interpreter;
    size_t last = stack->frames.count - 1;
    uint64_t thread =
        is_in(python, stack, last, "threading.py", "_bootstrap") ? self_of(python, stack, last) : 0;
    python_items threads = {0};
    if (!thread && stack->frames.count) {
        python->active_threads = python->active_threads ?: python_global(python, "threading", "_active");
        python_dict_items(python, python->active_threads, MOST_THREAD_STATES, &threads);
    }
    VEC_EACH (item, &threads)
        thread = !thread && id_of_thread(python, item->key) == tid ? item->value : thread;
    VEC_FREE(&threads);
    return python_string_copy(python, python_attribute(python, thread, "_name"));
}

static struct script_wait wait_for_gil(struct python *python, uint64_t futex)
{
    python_states interpreters = {0};
    struct script_wait wait = {0};
    python_list_interpreters(python, &interpreters);
    VEC_EACH (interpreter, &interpreters) {
        uint64_t gil = python->minor < 12 ? python->runtime + (uint64_t)python->at.runtime_gil
                                          : WORD(python, *interpreter, interpreter_gil);
        if (futex - gil < (uint64_t)python->at.gil_size)
            wait = (struct script_wait){gil,
                                        "GIL",
                                        .owner_at = gil + (uint64_t)python->at.gil_holder,
                                        .held_at = gil + (uint64_t)python->at.gil_locked,
                                        .owner_offset = (uint64_t)python->at.thread_id,
                                        .kind = WAIT_MUTEX,
                                        .is_global = true,
                                        .is_untimed = true};
    }
    VEC_FREE(&interpreters);
    return wait;
}

static struct script_wait wait_for_lock(struct python *python, uint64_t object, uint64_t link_at)
{
    struct python_type type = python_type_of(python, object);
    bool has_owner = strcmp(type.name, "_thread.RLock") == 0;
    if (!has_owner && strcmp(type.name, "_thread.lock") != 0)
        return (struct script_wait){0};
    return (struct script_wait){
        object, .link_at = link_at, .link = python_read(python, link_at, sizeof object),
        .owner_at = has_owner ? object + (uint64_t)python->at.object_size + sizeof object : 0,
        .kind = WAIT_MUTEX};
}

/* A newer lock is pointed to by the word before the futex, which is on the waiter's stack. An older one
 * points to the futex. It or one of its methods is then among the values of the call. */
static struct script_wait find_lock(struct python *python, uint64_t frame, uint64_t futex)
{
    uint64_t head = (uint64_t)python->at.object_size, before = futex - sizeof futex;
    struct script_wait wait = {0};
    if (python->minor >= 13)
        wait = wait_for_lock(python, python_read(python, before, sizeof futex) - head, before);
    uint64_t values =
        frame + (uint64_t)python->at.frame_locals + python_count_locals(python, frame) * sizeof frame;
    int32_t count = MIN(INT(python, python_code_of(python, frame), code_stack_size), MOST_STACK_VALUES);
    for (int32_t i = 0; !wait.address && i < count; i++) {
        uint64_t value = python_slot(python, values + (uint64_t)i * sizeof frame);
        uint64_t lock = python_member(python, value, 0) == futex ? value : python_member(python, value, 1);
        if (python_member(python, lock, 0) == futex)
            wait = wait_for_lock(python, lock, lock + head);
    }
    return wait;
}

static void name_among(struct python *python, const python_items *items, uint64_t lock, const char *prefix,
                       struct phrase *name)
{
    VEC_EACH (item, items)
        if (!name->length && item->value == lock)
            phrase_add(name, "%s%s%s", prefix, *prefix ? "." : "", python_item_name(python, item).text);
}

/* A global variable is the same for all who wait, so it is the best name. Returns whether it is one. */
static bool name_in_frame(struct python *python, uint64_t frame, uint64_t lock, struct phrase *name)
{
    python_items items = {0}, locals = {0};
    python_dict_items(python, WORD(python, frame, frame_globals), MOST_NAMES, &items);
    name_among(python, &items, lock, "", name);
    bool is_global = name->length;
    python_locals(python, frame, &locals);
    for (size_t i = 0; !name->length && i < MIN(locals.count, MOST_STACK_VALUES); i++) {
        items.count = 0;
        python_attributes(python, locals.items[i].value, MOST_NAMES, &items);
        name_among(python, &items, lock, python_item_name(python, &locals.items[i]).text, name);
    }
    name_among(python, &locals, lock, "", name);
    VEC_FREE(&items);
    VEC_FREE(&locals);
    return is_global;
}

static void name_lock(struct python *python, const struct script_stack *stack, struct script_wait *wait)
{
    if (clock_now_ns() >= python->lock_names_until_ns || python->lock_names.count >= MOST_LOCK_NAMES) {
        dict_deinit(&python->lock_names);
        python->lock_names = DICT_OF(struct known_lock_name, name);
        python->lock_names_until_ns = clock_now_ns() + LOCK_NAME_AGE_NS;
    }
    bool added;
    struct phrase name = {0};
    struct known_lock_name *known =
        dict_put(&python->lock_names, (uint64_t[]){wait->address, stack->frames.items[0].place}, &added);
    for (size_t i = 0; added && !name.length && i < MIN(stack->frames.count, MOST_NAMED_FRAMES); i++)
        known->is_local = !name_in_frame(python, stack->frames.items[i].record, wait->address, &name);
    if (name.length)
        known->name = module_set_keep(python->base.modules, name.text);
    wait->name = known->name;
    wait->naming = known->is_local ? NAMED_LOCALLY : NAMED_GLOBALLY;
}

/* A queue is also how a pool of connections is waited for. Only a thread's own function takes work from one.
 */
static bool takes_work(const struct python *python, const struct script_stack *stack)
{
    return is_in(python, stack, 1, "queue.py", "get") &&
           is_in(python, stack, 3, "threading.py", "@(run|_bootstrap_inner)");
}

/* Events, queues, semaphores and joins are all built on locks, which they wait for as for a signal. */
static struct script_wait judge_frames(struct python *python, const struct script_stack *stack,
                                       uint64_t futex)
{
    struct script_wait wait = find_lock(python, stack->frames.items[0].record, futex);
    /* A condition that has been notified takes its own lock again. */
    if (!wait.owner_at && is_in(python, stack, 0, "threading.py", "wait"))
        return (struct script_wait){self_of(python, stack, 0), .kind = WAIT_CONDITION,
                                    .purpose = takes_work(python, stack) ? PURPOSE_WORK : PURPOSE_UNKNOWN};
    if (is_in(python, stack, 0, "concurrent/futures/thread.py", "_worker"))
        return (struct script_wait){futex, .kind = WAIT_CONDITION, .purpose = PURPOSE_WORK};
    if (is_in(python, stack, 0, "threading.py", "_shutdown"))
        return (struct script_wait){futex, .kind = WAIT_JOIN};
    if (is_in(python, stack, 0, "threading.py", "@(join|_wait_for_tstate_lock)"))
        return (struct script_wait){
            futex, .kind = WAIT_JOIN,
            .owner = id_of_thread(python, python_attribute(python, self_of(python, stack, 0), "_ident"))};
    if (wait.address)
        name_lock(python, stack, &wait);
    return wait;
}

struct script_wait python_judge_futex(struct interpreter *interpreter, pid_t tid,
                                      const struct script_stack *stack, uint64_t futex)
{
    struct python *python = (struct python *)interpreter;
    (void)tid;
    struct script_wait wait = wait_for_gil(python, futex);
    if (!wait.address && stack->frames.count)
        wait = judge_frames(python, stack, futex);
    wait.futex = futex;
    script_wait_refresh(&wait, interpreter->memory, futex);
    return wait;
}
