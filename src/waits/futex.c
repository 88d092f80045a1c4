#include "waits/futex.h"

#include <fnmatch.h>
#include <linux/futex.h>

#include "base/text.h"

enum {
    CLUE_DEPTH = 6, /* frames from the system call to the function that the program called, at most */
    THREAD_ID_LIMIT = 1 << 22,
    CONTENDED = 2, /* a plain lock that has waiters */
    SHARED = 128,  /* glibc's mark on what several processes use */
};

/* glibc's layouts, in words. */
enum {
    MUTEX_LOCK,
    MUTEX_COUNT,
    MUTEX_OWNER,
    MUTEX_USERS,
    MUTEX_KIND,
    MUTEX_KIND_ROBUST = 16,
    MUTEX_KIND_LIMIT = 1024,
};

enum {
    RWLOCK_READERS,
    RWLOCK_WRITERS,
    RWLOCK_PHASE_FUTEX,
    RWLOCK_WRITERS_FUTEX,
    RWLOCK_PAD_3,
    RWLOCK_PAD_4,
    RWLOCK_WRITER,
    RWLOCK_SHARED,
    RWLOCK_WRITE_PHASE = 1, /* bits of RWLOCK_READERS */
    RWLOCK_WRITE_LOCKED = 2,
    RWLOCK_READERS_WAITING = 4,
    RWLOCK_READER_SHIFT = 3,
    RWLOCK_FUTEX_USED = 2,
};

enum {
    BARRIER_ARRIVED,
    BARRIER_ROUND,
    BARRIER_COUNT,
    BARRIER_SHARED,
};

enum {
    CONDITION_SEQUENCE = 0,
    CONDITION_GROUP_START = 2,
    CONDITION_GROUP_REFERENCES = 4, /* until glibc 2.41 */
    CONDITION_SIGNALS = 10,
    CONDITION_SIGNALS_SINCE_2_41 = 8,
    CONDITION_WAITER_SHIFT = 3, /* of the word before the signals */
};

enum {
    SEMAPHORE_WAITERS = 1,
    SEMAPHORE_SHARED,
};

/* Whose code makes the system call. */
enum lock_library {
    RUNTIME_UNKNOWN, /* a stripped static program's */
    RUNTIME_GLIBC,
    RUNTIME_OTHER,
};

struct clue {
    const struct module *module;
    uint64_t address;
    enum wait_kind kind;
    enum lock_library runtime;
    const char *runtime_lock;
};

static const struct {
    const char *pattern;
    enum wait_kind kind;
} kinds_by_function[] = {
    {"?(_|__|___)pthread_mutex_*lock*", WAIT_MUTEX},
    {"?(_|__|___)pthread_rwlock_*", WAIT_RWLOCK},
    {"?(_|__|___)pthread_cond_*wait*", WAIT_CONDITION},
    {"?(_|__|___)?(new_)sem_*wait*", WAIT_SEMAPHORE},
    {"?(_|__|___)pthread_barrier_wait*", WAIT_BARRIER},
    {"?(_|__|___)pthread_*join*", WAIT_JOIN},
    {"*std::*Mutex*::lock*", WAIT_MUTEX}, /* Rust */
    {"*std::*RwLock*::@(read|write)*", WAIT_RWLOCK},
    {"*std::*Condvar*::wait*", WAIT_CONDITION},
    {"runtime.note?(t)sleep*", WAIT_CONDITION}, /* Go's threads without work */
};

/* Their waiters sleep on a condition, as a thread without work does. */
static const struct {
    const char *pattern, *name;
} runtime_locks[] = {
    {"ObjectMonitor::@(EnterI|ReenterI|enter)*", "Java monitor"},
    {"take_gil", "GIL"},
};

static enum lock_library runtime_of(const struct module *module, const char *function)
{
    if (strcmp(function, "syscall") == 0)
        return RUNTIME_OTHER;
    if (fnmatch("@(libc.so.6|libc-2.*|libpthread[-.]*|ld-linux*)", text_base_name(module->path),
                FNM_EXTMATCH) == 0 ||
        fnmatch("*@(lll_lock_wait|futex_abstimed_wait|futex_lock_pi|pthread_|syscall_cancel)*", function,
                FNM_EXTMATCH) == 0)
        return RUNTIME_GLIBC;
    return module->is_executable && !location_is_name(function) ? RUNTIME_UNKNOWN : RUNTIME_OTHER;
}

static const struct clue *clue_of(struct futex_judge *judge, const struct raw_frame *frame)
{
    if (!judge->clues.record_size)
        judge->clues = DICT_OF(struct clue, kind);
    bool added;
    struct clue key = {.module = frame->module, .address = frame->address - frame->is_return};
    struct clue *clue = dict_put(&judge->clues, &key, &added);
    if (!added || !frame->module)
        return clue;
    const char *function = symbols_name(judge->symbols, key.module, key.address).function;
    clue->runtime = runtime_of(key.module, function);
    for (size_t i = 0; i < ARRAY_SIZE(kinds_by_function) && !clue->kind; i++)
        if (fnmatch(kinds_by_function[i].pattern, function, FNM_EXTMATCH) == 0)
            clue->kind = kinds_by_function[i].kind;
    for (size_t i = 0; i < ARRAY_SIZE(runtime_locks); i++)
        if (fnmatch(runtime_locks[i].pattern, function, FNM_EXTMATCH) == 0)
            clue->runtime_lock = runtime_locks[i].name;
    return clue;
}

void futex_judge_deinit(struct futex_judge *judge)
{
    dict_deinit(&judge->clues);
}

struct futex_wait {
    const uint32_t *word; /* the futex, with its neighbours on both sides */
    uint32_t expected;
    int operation;
    bool shared, timed;
    bool odd; /* it is the upper half of an aligned pair of words */
    enum wait_kind named;
    enum lock_library runtime;
};

static pid_t thread_id(uint32_t word)
{
    return word < THREAD_ID_LIMIT ? (pid_t)word : 0;
}

static uint32_t offset_of(unsigned word)
{
    return word * (uint32_t)sizeof(uint32_t);
}

pid_t futex_mutex_owner(const uint32_t words[MUTEX_WORD_COUNT])
{
    bool held = words[MUTEX_LOCK] && words[MUTEX_USERS] && words[MUTEX_USERS] < THREAD_ID_LIMIT &&
                words[MUTEX_KIND] < MUTEX_KIND_LIMIT;
    return held ? thread_id(words[MUTEX_OWNER]) : 0;
}

static bool is_owned_mutex(const struct futex_wait *wait, struct futex_verdict *verdict)
{
    bool robust = wait->word[MUTEX_KIND] & MUTEX_KIND_ROBUST;
    if (wait->odd || (wait->operation != FUTEX_WAIT && !wait->timed) ||
        (robust ? !(wait->expected & FUTEX_WAITERS) : wait->expected != CONTENDED))
        return false;
    *verdict = (struct futex_verdict){.kind = WAIT_MUTEX, .own_owner = futex_mutex_owner(wait->word)};
    return verdict->own_owner;
}

/* musl keeps the owner in the futex, and only for a mutex whose type, in the word before, is not normal. */
static bool is_musl_mutex(const struct futex_wait *wait, struct futex_verdict *verdict)
{
    enum {
        TYPE_BITS = 15
    };
    if (wait->named != WAIT_MUTEX || !wait->odd || !(wait->expected & FUTEX_WAITERS))
        return false;
    *verdict = (struct futex_verdict){
        .kind = WAIT_MUTEX,
        .offset = offset_of(1),
        .own_owner = wait->word[-1] & TYPE_BITS ? thread_id(*wait->word & FUTEX_TID_MASK) : 0,
    };
    return true;
}

static bool is_barrier(const struct futex_wait *wait, struct futex_verdict *verdict)
{
    const uint32_t *barrier = wait->word - BARRIER_ROUND;
    uint32_t count = barrier[BARRIER_COUNT], arrived = barrier[BARRIER_ARRIVED] - wait->expected;
    *verdict = (struct futex_verdict){.kind = WAIT_BARRIER, .offset = offset_of(BARRIER_ROUND)};
    return wait->odd && wait->operation == FUTEX_WAIT && !wait->timed && count > 1 &&
           count < THREAD_ID_LIMIT && wait->expected % count == 0 && arrived > 0 && arrived <= count &&
           barrier[BARRIER_SHARED] == (wait->shared ? SHARED : 0);
}

static bool is_rwlock(const struct futex_wait *wait, struct futex_verdict *verdict)
{
    unsigned field = wait->odd ? RWLOCK_WRITERS_FUTEX : RWLOCK_PHASE_FUTEX;
    if (wait->named == WAIT_RWLOCK && !wait->odd && (wait->expected & RWLOCK_READERS_WAITING))
        field = RWLOCK_READERS; /* a reader behind a writer that is preferred */
    else if ((wait->expected & ~1U) != RWLOCK_FUTEX_USED)
        return false;
    const uint32_t *lock = wait->word - field;
    uint32_t state = lock[RWLOCK_READERS];
    bool writing = state & RWLOCK_WRITE_PHASE;
    *verdict = (struct futex_verdict){
        .kind = WAIT_RWLOCK,
        .offset = offset_of(field),
        .own_owner = writing && (state & RWLOCK_WRITE_LOCKED) ? thread_id(lock[RWLOCK_WRITER]) : 0,
        .readers = writing ? 0 : state >> RWLOCK_READER_SHIFT,
    };
    return (state & RWLOCK_WRITE_LOCKED) && lock[RWLOCK_PHASE_FUTEX] >> 2 == 0 &&
           lock[RWLOCK_WRITERS_FUTEX] >> 2 == 0 && !lock[RWLOCK_PAD_3] && !lock[RWLOCK_PAD_4] &&
           lock[RWLOCK_SHARED] == wait->shared;
}

/* Both counters of a condition are doubled, and the sequence of waiters runs ahead of its group's start. */
static bool has_condition_layout(const struct futex_wait *wait, unsigned signals,
                                 struct futex_verdict *verdict)
{
    const uint32_t *condition = wait->word - wait->odd - signals;
    uint32_t waiters = condition[signals - 1] >> CONDITION_WAITER_SHIFT;
    uint32_t references = condition[CONDITION_GROUP_REFERENCES + wait->odd] / 2;
    uint32_t ahead = condition[CONDITION_SEQUENCE] / 2 - condition[CONDITION_GROUP_START] / 2;
    *verdict = (struct futex_verdict){.kind = WAIT_CONDITION, .offset = offset_of(signals + wait->odd)};
    if (!waiters || waiters >= THREAD_ID_LIMIT || !ahead || (condition[signals - 1] & 1) != wait->shared)
        return false;
    if (signals == CONDITION_SIGNALS)
        return !wait->expected && references && references <= waiters;
    return wait->expected == condition[CONDITION_GROUP_START] ||
           condition[CONDITION_SEQUENCE] / 2 > wait->expected;
}

static bool is_condition(const struct futex_wait *wait, struct futex_verdict *verdict)
{
    return has_condition_layout(wait, CONDITION_SIGNALS, verdict);
}

static bool is_newer_condition(const struct futex_wait *wait, struct futex_verdict *verdict)
{
    return has_condition_layout(wait, CONDITION_SIGNALS_SINCE_2_41, verdict);
}

static bool is_semaphore(const struct futex_wait *wait, struct futex_verdict *verdict)
{
    uint32_t waiters = wait->word[SEMAPHORE_WAITERS];
    *verdict = (struct futex_verdict){.kind = WAIT_SEMAPHORE};
    return !wait->odd && !wait->expected && wait->operation == FUTEX_WAIT_BITSET && waiters &&
           waiters < THREAD_ID_LIMIT && wait->word[SEMAPHORE_SHARED] == (wait->shared ? SHARED : 0);
}

static const struct {
    enum wait_kind kind;
    bool (*fits)(const struct futex_wait *wait, struct futex_verdict *verdict);
} layouts[] = {
    {WAIT_BARRIER, is_barrier},           {WAIT_RWLOCK, is_rwlock},
    {WAIT_CONDITION, is_condition},       {WAIT_SEMAPHORE, is_semaphore},
    {WAIT_CONDITION, is_newer_condition},
};

static struct futex_verdict judge_wait(const struct futex_wait *wait, bool in_thread_block)
{
    struct futex_verdict verdict;
    if (wait->operation == FUTEX_LOCK_PI || wait->operation == FUTEX_LOCK_PI2) /* the kernel's own layout */
        return (struct futex_verdict){.kind = WAIT_MUTEX,
                                      .own_owner = thread_id(*wait->word & FUTEX_TID_MASK)};
    if (wait->runtime != RUNTIME_GLIBC && is_musl_mutex(wait, &verdict))
        return verdict;
    if (wait->runtime != RUNTIME_OTHER) {
        if (in_thread_block)
            return (struct futex_verdict){.kind = WAIT_JOIN, .own_owner = thread_id(*wait->word)};
        if (is_owned_mutex(wait, &verdict)) /* also under a condition, which takes its mutex back */
            return verdict;
        for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
            if ((!wait->named || wait->named == layouts[i].kind) && layouts[i].fits(wait, &verdict))
                return verdict;
    }
    /* A mutex that is just changing hands, or one of libc's own locks, as in malloc. */
    if (wait->runtime == RUNTIME_GLIBC && wait->operation == FUTEX_WAIT && wait->expected == CONTENDED &&
        wait->named != WAIT_BARRIER)
        return (struct futex_verdict){.kind = WAIT_MUTEX};
    return (struct futex_verdict){.kind = wait->named ? wait->named : WAIT_FUTEX};
}

struct futex_verdict futex_judge(struct futex_judge *judge, const struct wait_call *call,
                                 const struct raw_frame *frames, size_t depth)
{
    struct futex_wait wait = {
        .word = call->futex.words + FUTEX_WORDS_BEFORE,
        .expected = (uint32_t)call->arguments[2],
        .operation = (int)call->arguments[1] & FUTEX_CMD_MASK,
        .shared = !(call->arguments[1] & FUTEX_PRIVATE_FLAG),
        .timed = call->arguments[3],
        .odd = call->arguments[0] & sizeof(uint32_t),
        .runtime = depth ? clue_of(judge, frames)->runtime : RUNTIME_UNKNOWN,
    };
    for (size_t i = 0; i < depth && i < CLUE_DEPTH && !wait.named; i++)
        wait.named = clue_of(judge, &frames[i])->kind;
    struct futex_verdict verdict = judge_wait(&wait, call->futex.in_thread_block);
    for (size_t i = 0; i < depth && i < CLUE_DEPTH && verdict.kind == WAIT_CONDITION; i++) {
        const char *name = clue_of(judge, &frames[i])->runtime_lock;
        if (name)
            verdict = (struct futex_verdict){.kind = WAIT_MUTEX, .runtime_lock = name};
    }
    verdict.timed = wait.timed;
    return verdict;
}

const char *futex_variable(struct symbols *symbols, const struct wait_call *call,
                           const struct futex_verdict *verdict, uint64_t *offset)
{
    if (!call->futex.module || verdict->kind == WAIT_JOIN)
        return NULL;
    const char *name = symbols_variable(symbols, call->futex.module, call->futex.module_address, offset);
    if (name)
        *offset = *offset > verdict->offset ? *offset - verdict->offset : 0;
    return name;
}
