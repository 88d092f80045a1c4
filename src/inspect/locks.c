/* The locks of an inspection: their owners among its threads, and their names in the source. */
#include "inspect/subject.h"

enum {
    MOST_SEARCHED_FRAMES = 12, /* of the program's own, for a lock's name */
};

struct indexed {
    uint64_t key;
    size_t index;
};

/* Threads that wait for one lock at one place have one name for it. */
struct known_name {
    uint64_t address, place;
    const char *name;
};

struct held {
    uint64_t address, thread;
};

struct locks {
    struct inspection *inspection;
    const struct subject *subject;
    struct dict by_tid, by_block_tid; /* of struct indexed */
    struct dict names, held;
};

static void index_threads(struct locks *locks)
{
    const struct subject *subject = locks->subject;
    for (size_t i = 0; i < subject->thread_count; i++) {
        const struct thread_image *image = &subject->threads[i];
        ((struct indexed *)dict_put(&locks->by_tid, &(uint64_t){(uint64_t)image->tid}, NULL))->index = i;
        uint32_t own_tid =
            subject->live ? 0 : (uint32_t)libc_thread_id_by_pointer(subject->memory, image->thread_pointer);
        if (own_tid)
            ((struct indexed *)dict_put(&locks->by_block_tid, &(uint64_t){own_tid}, NULL))->index = i;
    }
}

/* A core file that gcore took from outside a pid namespace has the inner ids only in libc's descriptors. */
static size_t find_owner(struct locks *locks, const struct wait_end *end)
{
    uint64_t tid = (uint64_t)end->id;
    if (end->party != END_THREAD && end->party != END_ITSELF &&
        (end->party != END_GONE || locks->subject->live))
        return NO_INDEX;
    const struct indexed *found = dict_get(&locks->by_tid, &tid) ?: dict_get(&locks->by_block_tid, &tid);
    return found ? found->index : NO_INDEX;
}

/* Since glibc 2.43 the word that a join waits on holds no id, but it still lies in the thread's descriptor.
 */
static size_t find_joined(const struct subject *subject, uint64_t address)
{
    for (size_t i = 0; i < subject->thread_count; i++)
        if (subject->threads[i].thread_pointer &&
            address + THREAD_BLOCK_BELOW - subject->threads[i].thread_pointer < THREAD_BLOCK_SIZE)
            return i;
    return NO_INDEX;
}

/* As the variables of this thread lead to it. They are no better than `known` for a whole global. */
static const char *name_lock(struct locks *locks, size_t index, const struct lock *lock, const char *known)
{
    struct stack_view stack = inspection_stack(locks->inspection, locks->subject, index);
    struct lock_name name = {0};
    size_t searched = 0;
    VEC_EACH (frame, &locks->inspection->threads.items[index].frames)
        if (frame->own && !frame->is_script && name.quality != LOCK_BY_PATH &&
            searched++ < MOST_SEARCHED_FRAMES)
            lock_name_search(&stack, frame->physical, frame->inlined_index, lock, &name);
    bool is_better = name.quality && (!lock->global || strpbrk(name.text.text, ".["));
    return is_better ? strings_intern(&locks->inspection->strings, name.text.text) : known;
}

static const char *name_wanted_lock(struct locks *locks, size_t index, const struct lock *lock)
{
    const struct inspected_thread *thread = &locks->inspection->threads.items[index];
    struct known_name key = {.address = lock->address};
    if (thread->frames.count)
        key.place = thread->unwound[thread->frames.items[thread->telling_frame].physical].raw.address;
    struct known_name *known = dict_put(&locks->names, &key, NULL);
    if (!known->name)
        known->name = name_lock(locks, index, lock, thread->wait.object.name);
    return known->name;
}

static void describe(struct locks *locks, size_t index, const struct lock *lock)
{
    struct inspected_thread *threads = locks->inspection->threads.items;
    struct wait *wait = &threads[index].wait;
    size_t owner = find_owner(locks, &wait->end);
    if (wait->kind == WAIT_JOIN && owner == NO_INDEX)
        owner = find_joined(locks->subject, lock->address);
    threads[index].owner_index = owner;
    if (owner != NO_INDEX)
        wait->end = (struct wait_end){owner == index ? END_ITSELF : END_THREAD, threads[owner].tid,
                                      .name = threads[owner].name};
    if (wait->kind == WAIT_JOIN) {
        wait->object.name = wait->end.name;
        return;
    }
    const struct survey *survey = locks->subject->survey;
    const struct script_wait *script =
        survey && survey->threads.count ? &survey->threads.items[index].wait : NULL;
    bool added = false, is_of_script = script && script->address;
    if (owner != NO_INDEX)
        dict_intern(&locks->held, &(struct held){lock->address, owner}, &added);
    if (added)
        VEC_PUSH(&threads[owner].holds,
                 (struct wait_object){!is_of_script ? name_lock(locks, owner, lock, wait->object.name)
                                      : script->naming == NAMED_LOCALLY ? ""
                                                                        : wait->object.name,
                                      wait->object.address});
    if (!is_of_script)
        wait->object.name = name_wanted_lock(locks, index, lock);
}

void inspection_name_locks(struct inspection *inspection, const struct subject *subject,
                           const struct lock *wanted)
{
    struct locks locks = {
        .inspection = inspection,
        .subject = subject,
        .by_tid = DICT_OF(struct indexed, index),
        .by_block_tid = DICT_OF(struct indexed, index),
        .names = DICT_OF(struct known_name, name),
        .held = DICT_OF_KEYS(struct held),
    };
    index_threads(&locks);
    for (size_t i = 0; i < subject->thread_count; i++)
        if (wanted[i].address)
            describe(&locks, i, &wanted[i]);
    dict_deinit(&locks.by_tid);
    dict_deinit(&locks.by_block_tid);
    dict_deinit(&locks.names);
    dict_deinit(&locks.held);
}
