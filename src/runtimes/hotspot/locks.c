/* What a Java thread that sleeps on a futex waits for. All of them sleep on conditions of their own. */
#include <fnmatch.h>
#include <sys/param.h>

#include "runtimes/hotspot/hotspot.h"

/* Another lock may get the address of one that has moved. */
#define LOCK_NAME_AGE_NS NS_PER_S

enum {
    JUDGED_METHODS = 12,
    MOST_NAMING_CLASSES = 3,
    MOST_CLUES = 1 << 16,
    MOST_LOCK_NAMES = 4096,
};

#define THREAD "java.lang.Thread"
#define CONCURRENT "java.util.concurrent."

/* The innermost method that is listed says how the thread sleeps, and one further out may say more. */
static const struct java_clue {
    const char *function;
    enum wait_kind kind;
    enum wait_purpose purpose;
} clues[] = {
    {COLLECTOR_FRAME, WAIT_COLLECTOR, PURPOSE_PROGRESS},
    {SAFEPOINT_FRAME, WAIT_OTHER, PURPOSE_PROGRESS},
    {THREAD ".sleep*", WAIT_SLEEP, PURPOSE_UNKNOWN},
    {"@(java.lang.Object.wait*|jdk.internal.misc.Unsafe.park)", WAIT_CONDITION, PURPOSE_UNKNOWN},
    {THREAD ".join", WAIT_JOIN, PURPOSE_UNKNOWN},
    {CONCURRENT "Semaphore.*", WAIT_SEMAPHORE, PURPOSE_UNKNOWN},
    {CONCURRENT "@(CyclicBarrier|Phaser).*", WAIT_BARRIER, PURPOSE_UNKNOWN},
    {CONCURRENT "locks.ReentrantLock[.$]*", WAIT_MUTEX, PURPOSE_UNKNOWN},
    {CONCURRENT "locks.ReentrantReadWriteLock$*", WAIT_RWLOCK, PURPOSE_UNKNOWN},
    {CONCURRENT "*BlockingQueue.put", WAIT_CONDITION, PURPOSE_PROGRESS},
    {"@(*.ThreadPoolExecutor.getTask|" CONCURRENT "ForkJoinPool.awaitWork|java.util.TimerThread.mainLoop|"
     "*.QueuedThreadPool$Runner.idleJobPoll)",
     WAIT_CONDITION, PURPOSE_WORK},
    {"java.lang.@(ref.Reference.waitFor*|ref.*ReferenceQueue.remove*|VirtualThread.takeVirtualThreadList*)",
     WAIT_CONDITION, PURPOSE_UPKEEP},
};

struct known_clue {
    uint64_t place;
    const struct java_clue *clue; /* or NULL */
    bool is_own;
};

struct java_lock_name {
    uint64_t object, place;
    uint64_t named_ns;
    const char *name;
    enum lock_naming naming;
};

static const struct known_clue *clue_of(struct hotspot *vm, uint64_t place)
{
    if (!vm->clues.record_size || vm->clues.count >= MOST_CLUES) {
        dict_deinit(&vm->clues);
        vm->clues = DICT_OF(struct known_clue, clue);
    }
    bool added;
    struct known_clue *known = dict_put(&vm->clues, &place, &added);
    if (!added)
        return known;
    struct location location = module_place(vm->base.scripts, place);
    known->is_own =
        *location.file && fnmatch("java/*", location.file, 0) != 0 && fnmatch("jdk/*", location.file, 0) != 0;
    for (const struct java_clue *clue = clues; !known->clue && clue < clues + ARRAY_SIZE(clues); clue++)
        if (strcmp(clue->function, location.function) == 0 ||
            (*clue->function != '[' && fnmatch(clue->function, location.function, FNM_EXTMATCH) == 0))
            known->clue = clue;
    return known;
}

/* A kind of WAIT_NONE unless the innermost method is one that sleeps. */
static struct java_clue judge_methods(struct hotspot *vm, const struct script_stack *stack)
{
    struct java_clue found = {0};
    for (size_t i = 0; i < MIN(stack->frames.count, JUDGED_METHODS); i++) {
        const struct known_clue *known = clue_of(vm, stack->frames.items[i].place);
        found = known->clue ? *known->clue : found;
        if (found.kind != WAIT_CONDITION || found.purpose || known->is_own)
            break;
    }
    return found;
}

static void name_by_class(struct hotspot *vm, uint64_t object, struct phrase *name)
{
    hotspot_add_class_name(vm, hotspot_class_of(vm, object), name);
    if (strcmp(name->text, "java.lang.Class") == 0) {
        uint64_t offset = GET(vm, 0, mirror_class);
        phrase_cut(name, 0);
        if (hotspot_add_class_name(vm, memory_word(vm->base.memory, object + offset), name))
            phrase_add(name, ".class");
    } else if (fnmatch(CONCURRENT "locks.*$*Sync", name->text, 0) == 0) {
        phrase_cut(name, (size_t)(strrchr(name->text, '$') - name->text));
    }
}

/* By a static field of one of the classes that wait for it; or else by its class. */
static void name_lock(struct hotspot *vm, const struct script_stack *stack, uint64_t object,
                      struct script_wait *wait)
{
    if (!vm->lock_names.record_size || vm->lock_names.count >= MOST_LOCK_NAMES) {
        dict_deinit(&vm->lock_names);
        vm->lock_names = DICT_OF(struct java_lock_name, named_ns);
    }
    size_t first = 0, end = MIN(stack->frames.count, JUDGED_METHODS);
    while (first + 1 < end && !clue_of(vm, stack->frames.items[first].place)->is_own)
        first++;
    struct java_lock_name *known =
        dict_put(&vm->lock_names, (uint64_t[]){object, stack->frames.items[first].place}, NULL);
    if (!known->name || clock_now_ns() - known->named_ns > LOCK_NAME_AGE_NS) {
        struct phrase name = {0};
        bool is_static = false;
        for (size_t i = first; !is_static && i < MIN(end, first + MOST_NAMING_CLASSES); i++) {
            phrase_cut(&name, 0);
            is_static = hotspot_add_static_name(vm, stack->frames.items[i].record, object, &name);
        }
        if (!is_static) {
            phrase_cut(&name, 0);
            name_by_class(vm, object, &name);
        }
        known->named_ns = clock_now_ns();
        known->name = module_set_keep(vm->base.modules, name.text);
        known->naming = is_static || fnmatch("*.class", name.text, 0) == 0 ? NAMED_GLOBALLY : NAMED_BY_TYPE;
    }
    wait->name = known->name;
    wait->naming = known->naming;
}

static pid_t id_of_object(struct hotspot *vm, uint64_t thread)
{
    thread = hotspot_reference(vm, thread, "java.lang.VirtualThread", "carrierThread") ?: thread;
    return hotspot_id_of(vm, hotspot_number(vm, thread, THREAD, "eetop", WORD_SIZE));
}

/* One of a monitor's waiters has a timeout, only to look again. */
static struct script_wait wait_for_monitor(struct hotspot *vm, const struct script_stack *stack,
                                           uint64_t monitor)
{
    struct script_wait wait = {monitor, .kind = WAIT_MUTEX,
                               .owner = hotspot_id_of(vm, hotspot_owner_of(vm, monitor)), .is_untimed = true,
                               .is_fleeting = true};
    uint64_t object = hotspot_follow_handle(vm, GET(vm, monitor, monitor_object));
    if (object)
        name_lock(vm, stack, object, &wait);
    return wait;
}

static void add_lock(struct hotspot *vm, uint64_t thread, const struct script_stack *stack,
                     struct script_wait *wait)
{
    uint64_t handle = GET(vm, thread, thread_virtual_object) ?: GET(vm, thread, thread_object);
    uint64_t lock = hotspot_reference(vm, hotspot_follow_handle(vm, handle), THREAD, "parkBlocker");
    wait->is_fleeting = true;
    if (!lock)
        return;
    wait->address = lock;
    wait->owner = id_of_object(vm, hotspot_reference(vm, lock, CONCURRENT "locks.AbstractOwnableSynchronizer",
                                                     "exclusiveOwnerThread"));
    name_lock(vm, stack, lock, wait);
}

struct script_wait hotspot_judge_futex(struct interpreter *interpreter, pid_t tid,
                                       const struct script_stack *stack, uint64_t futex)
{
    struct hotspot *vm = (struct hotspot *)interpreter;
    struct java_clue clue = judge_methods(vm, stack);
    struct script_wait wait = {clue.kind ? futex : 0, .futex = futex, .kind = clue.kind,
                               .purpose = (uint8_t)clue.purpose};
    bool is_locked_out = clue.kind == WAIT_MUTEX || clue.kind == WAIT_RWLOCK;
    if (clue.kind == WAIT_OTHER)
        wait.name = "safepoint";
    uint64_t thread = stack->frames.count && (!clue.kind || is_locked_out || clue.kind == WAIT_JOIN)
                          ? hotspot_thread_by_id(vm, tid)
                          : 0;
    if (!thread)
        return wait;
    if (is_locked_out)
        add_lock(vm, thread, stack, &wait);
    else if (clue.kind == WAIT_JOIN)
        wait.owner = id_of_object(
            vm, hotspot_follow_handle(vm, GET(vm, GET(vm, thread, thread_awaited_monitor), monitor_object)));
    else if (GET(vm, thread, thread_monitor))
        wait = wait_for_monitor(vm, stack, GET(vm, thread, thread_monitor));
    return wait;
}
