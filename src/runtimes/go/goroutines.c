/* Go's goroutines as tasks. They are read while the process runs: a stack counts if its goroutine has not
 * stirred between a reading before it and one after. */
#include <inttypes.h>
#include <sys/param.h>
#include <xxhash.h>

#include "arch/registers.h"
#include "base/i18n.h"
#include "runtimes/go/go.h"

enum {
    MOST_GOROUTINES = 1 << 22,
    ROOT_BYTES = 4 * WORD_SIZE, /* at the top of a stack, which belong to no function of the goroutine's */
};

enum go_status {
    STATUS_RUNNABLE = 1,
    STATUS_RUNNING,
    STATUS_IN_CALL, /* of the kernel, or of C */
    STATUS_WAITING,
    STATUS_GROWING = 8,
    STATUS_PREEMPTED,
    STATUS_LEAKED,
    STATUS_BITS = 0xfff, /* the collector sets a higher one while it scans the stack */
};

static bool is_in(const struct module *module, const struct elf_file *file)
{
    (void)module;
    return go_is_in(file);
}

static struct interpreter *create(const struct interpreter *base, const struct elf_file *file)
{
    struct go *go = xcalloc(1, sizeof *go);
    go->base = *base;
    go->sites = DICT_OF(struct go_site, frame_size);
    go->file = elf_file_copy(file);
    go->base.loops[0].start = elf_file_first_code(file);
    if (go->file)
        go->table = go_table_of(go->file);
    if (!go->table.function_count || !go_find_layout(go))
        go->base.problem = _("Its goroutines cannot be read: the tables of this Go program are not in a form "
                             "that tprof knows.");
    return &go->base;
}

static void destroy(struct interpreter *interpreter)
{
    struct go *go = (struct go *)interpreter;
    elf_file_close(go->file);
    free(go->root);
    VEC_FREE(&go->lists);
    VEC_FREE(&go->stack);
    dict_deinit(&go->sites);
    free(go);
}

/* The list only grows, and keeps the goroutines that have ended for later ones. */
static bool list_tasks(struct interpreter *interpreter, struct space *space, task_list *tasks)
{
    (void)space;
    struct go *go = (struct go *)interpreter;
    const struct memory *memory = interpreter->memory;
    VEC_EACH (list, &go->lists) {
        struct {
            uint64_t items, count, capacity;
        } slice;
        if (!memory_read(memory, *list, &slice, sizeof slice) || !slice.count || slice.count > slice.capacity)
            continue;
        uint64_t first = memory_word(memory, slice.items);
        if (!first || memory_word(memory, first + go->at[SAVED_G]) != first)
            continue;
        go->lists.items[0] = *list;
        go->lists.count = 1;
        VEC_RESIZE(tasks, MIN(slice.count, MOST_GOROUTINES));
        tasks->count = memory->read(memory, slice.items, tasks->items, tasks->count * WORD_SIZE) / WORD_SIZE;
        return tasks->count == slice.count;
    }
    return false;
}

static enum go_status status_of(const struct go *go, const uint8_t *g)
{
    return go_word(go, g, G_STATUS) & STATUS_BITS;
}

/* The runtime counts a goroutine's turns in one byte. */
static uint64_t stamp_of(const struct go *go, const uint8_t *g)
{
    const uint64_t facts[] = {go_word(go, g, G_ID),      status_of(go, g),         g[go->at[G_TURNS]],
                              go_word(go, g, SAVED_SP),  go_word(go, g, SAVED_PC), go_word(go, g, G_THREAD),
                              go_word(go, g, G_CALL_SP), go_word(go, g, G_WAITING)};
    return XXH3_64bits(facts, sizeof facts);
}

/* One that helps the collector says that it waits, but keeps its thread. */
static enum task_state state_of(const struct go *go, bool is_at_start)
{
    switch (status_of(go, go->g)) {
    case STATUS_RUNNABLE:
    case STATUS_PREEMPTED:
        return is_at_start ? TASK_NEW : TASK_READY;
    case STATUS_WAITING:
    case STATUS_LEAKED:
    case STATUS_GROWING:
        return go_word(go, go->g, G_THREAD) ? TASK_RUNNING : TASK_SUSPENDED;
    case STATUS_RUNNING:
    case STATUS_IN_CALL:
        return TASK_RUNNING;
    default:
        return TASK_ABSENT;
    }
}

/* Reads the frames, unless it runs Go code. False if it has stirred meanwhile. */
static bool read_frames(struct go *go, struct task *task)
{
    bool is_in_call = status_of(go, go->g) == STATUS_IN_CALL;
    if (task->state == TASK_RUNNING && !is_in_call)
        return false;
    go->sp = go_word(go, go->g, is_in_call ? G_CALL_SP : SAVED_SP);
    uint64_t pc = go_word(go, go->g, is_in_call ? G_CALL_PC : SAVED_PC);
    task->likeness = (task->span.start + task->span.size - go->sp) << 32 ^ pc << 3 ^ task->state;
    go_walk(go, pc, task->state != TASK_NEW, task);
    if (task->state == TASK_SUSPENDED && task->frames.count)
        task->wait = go_judge_wait(go, task);
    uint8_t again[MOST_STRUCT_BYTES];
    return task->frames.count && memory_read(go->base.memory, go->address, again, go->g_size) &&
           stamp_of(go, again) == task->stamp;
}

static void read_task(struct interpreter *interpreter, struct memory_cache *cache, uint64_t address,
                      uint64_t known_stamp, struct task *task)
{
    (void)cache;
    struct go *go = (struct go *)interpreter;
    go->address = address;
    if (!memory_read(interpreter->memory, address, go->g, go->g_size))
        return;
    /* The goroutine that a thread of C is lent for its calls to Go has no function of its own. */
    uint64_t start = go_word(go, go->g, G_START) ?: interpreter->bias + go->callback, bounds[2];
    task->stamp = stamp_of(go, go->g);
    task->state = go_word(go, go->g, SAVED_G) == address ? state_of(go, go_word(go, go->g, SAVED_PC) == start)
                                                         : TASK_ABSENT;
    if (task->stamp == known_stamp && task->state != TASK_RUNNING)
        task->state = TASK_UNCHANGED;
    if (task->state == TASK_UNCHANGED || task->state == TASK_ABSENT)
        return;
    memcpy(bounds, go->g + go->at[G_STACK], sizeof bounds);
    task->span = (struct address_span){bounds[0], bounds[1] - bounds[0] - ROOT_BYTES};
    task->id = go_word(go, go->g, G_ID);
    task->function = go_site_at(go, start - interpreter->bias)->started;
    if (!read_frames(go, task)) {
        task->is_outline = true;
        task->cut = false;
        task->frames.count = 0;
        task->wait = GO_PARKED;
        VEC_PUSH(&task->frames,
                 (struct raw_frame){interpreter->module, .address = start - interpreter->bias});
    }
    /* The runtime's own goroutines matter only while they work. */
    bool is_of_runtime = true;
    VEC_EACH (frame, &task->frames) {
        const struct go_site *site = go_site_at(go, frame->address - frame->is_return);
        is_of_runtime &= site->is_of_runtime;
        task->has_own_code |= site->is_own;
    }
    if (is_of_runtime && (task->state != TASK_RUNNING || status_of(go, go->g) == STATUS_IN_CALL))
        task->state = TASK_ABSENT;
    go_add_creator(go, task);
}

static const char *name_root(struct interpreter *interpreter, const struct raw_frame *frame)
{
    return frame->module == interpreter->module
               ? go_site_at((struct go *)interpreter, frame->address - frame->is_return)->started
               : NULL;
}

static char *name_task(struct interpreter *interpreter, uint64_t address, const struct task *task)
{
    (void)interpreter;
    (void)address;
    return xasprintf("%" PRIu64, task->id);
}

const struct interpreter_kind go_kind = {
    .module_path = "<go>",
    .is_native = true,
    .is_in = is_in,
    .create = create,
    .destroy = destroy,
    .list_tasks = list_tasks,
    .read_task = read_task,
    .name_root = name_root,
    .name_task = name_task,
};
