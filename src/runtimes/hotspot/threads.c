/* Finds the VM's record of a thread: by its id, by its stack, or by a monitor that it holds. */
#include <sys/param.h>

#include "runtimes/hotspot/hotspot.h"

/* A search reads every thread, so one that has found nothing is not repeated at once. */
#define SEARCH_REST_NS (100 * NS_PER_MS)

enum {
    MOST_THREADS = 1 << 17,
    MOST_ANSWERS = 1 << 16,
    MOST_HELD_LOCKS = 16,
    ANONYMOUS_OWNER = 1,
    DEFLATING_OWNER = 2,
};

struct thread_question {
    enum __attribute__((mode(DI))) {
        HAS_ID,
        HAS_STACK,
        HAS_OWNER_ID,
        HOLDS_OBJECT,
    } kind;
    uint64_t value;
};

struct thread_answer {
    struct thread_question question;
    uint64_t thread, searched_ns;
};

static pid_t id_of(const struct hotspot *vm, uint64_t thread)
{
    return (pid_t)GET(vm, GET(vm, thread, thread_system), system_id);
}

/* Without contention, a thread only notes the objects that it has locked. */
static bool holds_object(const struct hotspot *vm, uint64_t thread, uint64_t object)
{
    uint64_t locks = thread + vm->at.thread_locks.at, first = locks + vm->at.locks_items.at;
    uint64_t end = MIN(thread + GET(vm, locks, locks_end), first + (uint64_t)MOST_HELD_LOCKS * WORD_SIZE);
    for (uint64_t at = first; at < end; at += WORD_SIZE)
        if (memory_word(vm->base.memory, at) == object)
            return true;
    return false;
}

/* The record of an ended thread lingers, while a new thread gets its stack. */
static bool answers(const struct hotspot *vm, uint64_t thread, struct thread_question question)
{
    uint32_t phase = (uint32_t)memory_word(vm->base.memory, thread + vm->at.thread_phase.at);
    if (phase != vm->at.phase_is_living.at && phase != vm->at.phase_is_exiting.at)
        return false;
    switch (question.kind) {
    case HAS_ID:
        return (uint64_t)id_of(vm, thread) == question.value;
    case HAS_STACK:
        return GET(vm, thread, thread_stack_base) - question.value - 1 < GET(vm, thread, thread_stack_size);
    case HAS_OWNER_ID:
        return GET(vm, thread, thread_owner_id) == question.value;
    default:
        return holds_object(vm, thread, question.value);
    }
}

/* The newest threads are last in the list, and the likeliest to be unknown. */
static uint64_t search(const struct hotspot *vm, struct thread_question question)
{
    uint64_t list = GET(vm, 0, threads), items = GET(vm, list, threads_items);
    for (uint64_t i = MIN(GET(vm, list, threads_length), MOST_THREADS); i-- > 0;) {
        uint64_t thread = memory_word(vm->base.memory, items + i * WORD_SIZE);
        if (!thread || answers(vm, thread, question))
            return thread;
    }
    return 0;
}

static uint64_t find(struct hotspot *vm, struct thread_question question)
{
    if (!vm->threads.record_size || vm->threads.count >= MOST_ANSWERS) {
        dict_deinit(&vm->threads);
        vm->threads = DICT_OF(struct thread_answer, thread);
    }
    struct thread_answer *known = dict_put(&vm->threads, &question, NULL);
    uint64_t now_ns = clock_now_ns();
    if (known->thread ? !answers(vm, known->thread, question) : now_ns - known->searched_ns >= SEARCH_REST_NS)
        *known = (struct thread_answer){question, search(vm, question), now_ns};
    return known->thread;
}

uint64_t hotspot_thread_by_id(struct hotspot *vm, pid_t tid)
{
    return tid > 0 ? find(vm, (struct thread_question){HAS_ID, (uint64_t)tid}) : 0;
}

uint64_t hotspot_thread_by_stack(struct hotspot *vm, uint64_t address)
{
    return find(vm, (struct thread_question){HAS_STACK, address / PAGE_SIZE * PAGE_SIZE});
}

pid_t hotspot_id_of(struct hotspot *vm, uint64_t thread)
{
    pid_t tid = thread ? id_of(vm, thread) : 0;
    return hotspot_thread_by_id(vm, tid) == thread ? tid : 0;
}

/* Up to Java 23 the owner is a thread, or an address on its stack. From then on it is a number. */
uint64_t hotspot_owner_of(struct hotspot *vm, uint64_t monitor)
{
    uint64_t owner = GET(vm, monitor, monitor_owner), locker = GET(vm, monitor, monitor_stack_locker);
    if (owner == ANONYMOUS_OWNER)
        return locker
                   ? hotspot_thread_by_stack(vm, locker)
                   : find(vm, (struct thread_question){
                                  HOLDS_OBJECT, hotspot_follow_handle(vm, GET(vm, monitor, monitor_object))});
    if (owner <= DEFLATING_OWNER)
        return 0;
    if (vm->at.thread_owner_id.size)
        return find(vm, (struct thread_question){HAS_OWNER_ID, owner});
    return hotspot_thread_by_stack(vm, owner) ?: owner;
}

char *hotspot_name_thread(struct interpreter *interpreter, pid_t tid, const struct script_stack *stack)
{
    struct hotspot *vm = (struct hotspot *)interpreter;
    uint64_t thread = stack->frames.count ? hotspot_thread_by_id(vm, tid) : 0;
    uint64_t object = thread ? hotspot_follow_handle(vm, GET(vm, thread, thread_object)) : 0;
    return hotspot_string(vm, hotspot_reference(vm, object, "java.lang.Thread", "name"));
}
