#include "inspect/lock_waits.h"

#include <inttypes.h>
#include <sys/syscall.h>

#include "base/i18n.h"
#include "waits/futex.h"
#include "waits/lock_names.h"
#include "waits/thread_ids.h"

enum {
    MOST_SEARCHED_FRAMES = 12, /* of the program's own, for a lock's name */
    JUDGED_FRAMES = 8,
    THREAD_BLOCK_SIZE = 0x900,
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
    struct futex_judge judge;
    struct thread_ids ids;
    struct dict by_tid, by_block_tid; /* of struct indexed */
    struct dict names, held;
};

static void index_threads(struct locks *locks)
{
    const struct subject *subject = locks->subject;
    for (size_t i = 0; i < subject->thread_count; i++) {
        const struct thread_image *image = &subject->threads[i];
        ((struct indexed *)dict_put(&locks->by_tid, &(uint64_t){(uint64_t)image->tid}, NULL))->index = i;
        uint64_t block_tid =
            subject->live ? 0 : (uint64_t)wait_call_thread_of_block(subject->memory, image->thread_pointer);
        if (block_tid)
            ((struct indexed *)dict_put(&locks->by_block_tid, &block_tid, NULL))->index = i;
    }
}

/* A core file that gcore took from outside a pid namespace has the inner ids only in libc's descriptors. */
static size_t find_owner(struct locks *locks, pid_t own_tid)
{
    const struct subject *subject = locks->subject;
    uint64_t tid = (uint64_t)(subject->live ? thread_ids_find(&locks->ids, subject->pid, own_tid) : own_tid);
    const struct indexed *found = tid ? dict_get(&locks->by_tid, &tid) : NULL;
    if (!found && !subject->live)
        found = dict_get(&locks->by_block_tid, &tid);
    return found ? found->index : NO_INDEX;
}

/* Since glibc 2.43 the word that a join waits on holds no id, but it still lies in the thread's descriptor.
 */
static size_t find_joined(const struct subject *subject, uint64_t address)
{
    for (size_t i = 0; i < subject->thread_count; i++)
        if (subject->threads[i].thread_pointer &&
            address - subject->threads[i].thread_pointer < THREAD_BLOCK_SIZE)
            return i;
    return NO_INDEX;
}

/* NULL if the thread's variables do not lead to it. */
static const char *name_by_variables(struct locks *locks, size_t index, const struct lock *lock)
{
    struct stack_view stack = inspection_stack(locks->inspection, locks->subject, index);
    struct lock_name name = {0};
    size_t searched = 0;
    VEC_EACH (frame, &locks->inspection->threads.items[index].frames)
        if (frame->own && name.quality != LOCK_BY_PATH && searched++ < MOST_SEARCHED_FRAMES)
            lock_name_search(&stack, frame->physical, frame->inlined_index, lock, &name);
    return name.quality ? strings_intern(&locks->inspection->strings, name.text.text) : NULL;
}

static const char *name_lock(struct locks *locks, size_t index, const struct lock *lock)
{
    struct strings *strings = &locks->inspection->strings;
    const char *path = name_by_variables(locks, index, lock);
    if (path && (!lock->global || strpbrk(path, ".[")))
        return path;
    if (!lock->global)
        return strings_format(strings, "%#" PRIx64, lock->address);
    return lock->offset ? strings_format(strings, "%s+%" PRIu64, lock->global, lock->offset)
                        : strings_intern(strings, lock->global);
}

static const char *name_wanted_lock(struct locks *locks, size_t index, const struct lock *lock)
{
    const struct inspected_thread *thread = &locks->inspection->threads.items[index];
    struct known_name key = {.address = lock->address};
    if (thread->frames.count)
        key.place = thread->unwound.items[thread->frames.items[thread->telling_frame].physical].raw.address;
    struct known_name *known = dict_put(&locks->names, &key, NULL);
    if (!known->name)
        known->name = name_lock(locks, index, lock);
    return known->name;
}

/* A name that is relative to one thread's frames needs the address beside it. */
static const char *full_name(struct locks *locks, const char *name, const struct lock *lock)
{
    if (lock->global || name[0] == '0')
        return name;
    return strings_format(&locks->inspection->strings, "%s (%#" PRIx64 ")", name, lock->address);
}

static void add_holder(struct phrase *words, const struct locks *locks, size_t index,
                       const struct futex_verdict *verdict)
{
    size_t owner = locks->inspection->threads.items[index].owner_index;
    if (owner == index)
        phrase_add(words, "%s", _(", which it holds itself"));
    else if (owner != NO_INDEX)
        phrase_add(words, _(", held by thread %d (%s)"), locks->subject->threads[owner].tid,
                   locks->subject->threads[owner].name);
    else if (verdict->own_owner)
        phrase_add(words, _(", held by thread %d, which has exited or belongs to another process"),
                   verdict->own_owner);
    else if (verdict->readers)
        phrase_add(words,
                   ngettext(", held by %u reader, which is not recorded",
                            ", held by %u readers, which are not recorded", verdict->readers),
                   verdict->readers);
    else
        phrase_add(words, "%s", _("; no owner is recorded"));
}

static const char *const sentences[WAIT_KIND_COUNT] = {
    [WAIT_MUTEX] = N_("waits for mutex %s"),        [WAIT_RWLOCK] = N_("waits for rwlock %s"),
    [WAIT_CONDITION] = N_("waits on condition %s"), [WAIT_SEMAPHORE] = N_("waits for semaphore %s"),
    [WAIT_BARRIER] = N_("waits at barrier %s"),     [WAIT_FUTEX] = N_("waits on futex %s"),
};

static void describe_lock(struct locks *locks, size_t index, const struct wait_call *call,
                          const struct futex_verdict *verdict, struct phrase *words)
{
    struct inspected_thread *threads = locks->inspection->threads.items, *thread = &threads[index];
    struct lock lock = {.address = call->arguments[0] - verdict->offset};
    lock.global = futex_variable(locks->subject->symbols, call, verdict, &lock.offset);
    thread->wait.name = name_wanted_lock(locks, index, &lock);
    phrase_add(words, _(sentences[verdict->kind]), full_name(locks, thread->wait.name, &lock));
    if (verdict->kind == WAIT_MUTEX || verdict->kind == WAIT_RWLOCK)
        add_holder(words, locks, index, verdict);
    if (thread->owner_index == NO_INDEX)
        return;
    bool added;
    dict_intern(&locks->held, &(struct held){lock.address, thread->owner_index}, &added);
    if (added)
        VEC_PUSH(&threads[thread->owner_index].holds,
                 full_name(locks, name_lock(locks, thread->owner_index, &lock), &lock));
}

static void describe_join(struct locks *locks, struct inspected_thread *thread, const struct wait_call *call,
                          struct phrase *words)
{
    if (thread->owner_index == NO_INDEX && !call->futex.in_thread_block)
        thread->owner_index = find_joined(locks->subject, call->arguments[0]);
    if (thread->owner_index == NO_INDEX) {
        phrase_add(words, "%s", _("waits for a thread to end"));
        return;
    }
    const struct inspected_thread *joined = &locks->inspection->threads.items[thread->owner_index];
    thread->wait.name = joined->name;
    phrase_add(words, _("waits for thread %d (%s) to end"), joined->tid, joined->name);
}

static void describe(struct locks *locks, size_t index, const struct wait_call *call)
{
    struct inspected_thread *thread = &locks->inspection->threads.items[index];
    struct raw_frame frames[JUDGED_FRAMES];
    size_t depth = 0;
    for (; depth < JUDGED_FRAMES && depth < thread->unwound.count; depth++)
        frames[depth] = thread->unwound.items[depth].raw;
    struct futex_verdict verdict = futex_judge(&locks->judge, call, frames, depth);
    thread->wait.kind = verdict.kind;
    thread->wait.timed = verdict.timed && !verdict.runtime_lock; /* whose waiters only look again */
    thread->wait.lacks_owner =
        !verdict.own_owner && (verdict.kind == WAIT_MUTEX || verdict.kind == WAIT_RWLOCK ||
                               verdict.kind == WAIT_SEMAPHORE || verdict.kind == WAIT_FUTEX);
    thread->owner_index = find_owner(locks, verdict.own_owner);

    struct phrase words = {0};
    if (verdict.runtime_lock) {
        thread->wait.name = verdict.runtime_lock;
        phrase_add(&words, _("waits for a lock of the runtime (%s), whose owner is not known"),
                   verdict.runtime_lock);
    } else if (verdict.kind == WAIT_JOIN) {
        describe_join(locks, thread, call, &words);
    } else {
        describe_lock(locks, index, call, &verdict, &words);
    }
    if (thread->wait.timed)
        phrase_add(&words, "%s", _(", with a timeout"));
    thread->wait.words = strings_intern(&locks->inspection->strings, words.text);
    if (thread->owner_index != NO_INDEX)
        thread->wait.owner = locks->subject->threads[thread->owner_index].tid;
}

void lock_waits_describe(struct inspection *inspection, const struct subject *subject,
                         const struct wait_call *calls)
{
    struct locks locks = {
        .inspection = inspection,
        .subject = subject,
        .judge = {.symbols = subject->symbols},
        .by_tid = DICT_OF(struct indexed, index),
        .by_block_tid = DICT_OF(struct indexed, index),
        .names = DICT_OF(struct known_name, name),
        .held = DICT_OF_KEYS(struct held),
    };
    index_threads(&locks);
    for (size_t i = 0; i < subject->thread_count; i++)
        if (calls[i].number == SYS_futex)
            describe(&locks, i, &calls[i]);
    futex_judge_deinit(&locks.judge);
    thread_ids_deinit(&locks.ids);
    dict_deinit(&locks.by_tid);
    dict_deinit(&locks.by_block_tid);
    dict_deinit(&locks.names);
    dict_deinit(&locks.held);
}
