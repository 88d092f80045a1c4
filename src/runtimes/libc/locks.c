#include "runtimes/libc/locks.h"

#include <fnmatch.h>
#include <linux/futex.h>

#include "base/alloc.h"
#include "base/compat.h"
#include "base/location.h"
#include "base/text.h"

enum {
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
    MUTEX_KIND_INHERITS = 32,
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

enum lock_library libc_of_function(const struct module *module, const char *function)
{
    if (strcmp(function, "syscall") == 0)
        return LIBRARY_OTHER;
    if (fnmatch("@(libc.so.6|libc-2.*|libpthread[-.]*|ld-linux*)", text_base_name(module->path),
                FNM_EXTMATCH) == 0 ||
        fnmatch("*@(lll_lock_wait|futex_abstimed_wait|futex_lock_pi|pthread_|syscall_cancel)*", function,
                FNM_EXTMATCH) == 0)
        return LIBRARY_GLIBC;
    return module->is_executable && !location_is_name(function) ? LIBRARY_UNKNOWN : LIBRARY_OTHER;
}

bool libc_is_gate(const struct module *module, const char *function)
{
    if (!location_is_name(function))
        return fnmatch("@(libc.so*|libc-2.*|libpthread[-.]*|ld-musl-*)", text_base_name(module->path),
                       FNM_EXTMATCH) == 0;
    return fnmatch("@(__?(internal_)syscall_cancel*|__syscall_cp*|__cp_@(begin|end))", function,
                   FNM_EXTMATCH) == 0;
}

bool libc_is_thread_block(const struct memory *memory, uint64_t block)
{
    return block && memory_word(memory, block + THREAD_BLOCK_MARK_OFFSET) == block + THREAD_BLOCK_MARK_TARGET;
}

static pid_t thread_id(uint32_t word)
{
    return word < THREAD_ID_LIMIT ? (pid_t)word : 0;
}

/* musl begins a descriptor with its own address, and then has links that are that too while it is alone. */
pid_t libc_thread_id(const struct memory *memory, uint64_t block)
{
    uint32_t id;
    bool is_glibc =
        libc_is_thread_block(memory, block) && memory_word(memory, block + 3 * sizeof block) != block;
    if (!is_glibc && (!block || memory_word(memory, block) != block))
        return 0;
    return memory_read(memory, block + (is_glibc ? THREAD_BLOCK_ID_OFFSET : MUSL_ID_OFFSET), &id, sizeof id)
               ? thread_id(id)
               : 0;
}

/* Its size differs from release to release. */
pid_t libc_thread_id_by_pointer(const struct memory *memory, uint64_t thread_pointer)
{
    pid_t id = 0;
    for (uint64_t below = 0; thread_pointer && !id && below <= THREAD_BLOCK_BELOW; below += sizeof below)
        id = libc_thread_id(memory, thread_pointer - below);
    return id;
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

uint64_t libc_contended_pi_mutex(const struct memory *memory, uint64_t address)
{
    uint32_t words[MUTEX_WORD_COUNT];
    for (unsigned word = 0; word < MUTEX_WORD_COUNT; word += 2)
        if (memory_read(memory, address - offset_of(word), words, sizeof words) && futex_mutex_owner(words) &&
            words[MUTEX_KIND] & MUTEX_KIND_INHERITS &&
            words[MUTEX_LOCK] == (FUTEX_WAITERS | words[MUTEX_OWNER]))
            return address - offset_of(word);
    return 0;
}

/* Where the kernel refuses a priority-inheritance mutex, glibc sleeps for ever on a word of its own stack. */
static bool is_refused_mutex(const struct futex_wait *wait, struct futex_verdict *verdict)
{
    *verdict = (struct futex_verdict){.kind = WAIT_MUTEX, .is_refused = true};
    return wait->in_own_frames && !wait->timed && !wait->expected && wait->operation == FUTEX_WAIT_BITSET &&
           (wait->named == WAIT_MUTEX || (wait->in_libc_frames && wait->library == LIBRARY_GLIBC));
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
    *verdict = (struct futex_verdict){
        .kind = WAIT_CONDITION, .offset = offset_of(signals + wait->odd), .waiters = waiters};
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
    {WAIT_MUTEX, is_refused_mutex}, /* first, since anything may lie around its word */
    {WAIT_BARRIER, is_barrier},           {WAIT_RWLOCK, is_rwlock},
    {WAIT_CONDITION, is_condition},       {WAIT_SEMAPHORE, is_semaphore},
    {WAIT_CONDITION, is_newer_condition},
};

struct futex_verdict libc_judge_futex(const struct futex_wait *wait)
{
    struct futex_verdict verdict;
    if (wait->operation == FUTEX_LOCK_PI || wait->operation == FUTEX_LOCK_PI2) /* the kernel's own layout */
        return (struct futex_verdict){.kind = WAIT_MUTEX,
                                      .own_owner = thread_id(*wait->word & FUTEX_TID_MASK)};
    if (wait->library != LIBRARY_GLIBC && is_musl_mutex(wait, &verdict))
        return verdict;
    if (wait->library != LIBRARY_OTHER) {
        if (wait->in_thread_block)
            return (struct futex_verdict){.kind = WAIT_JOIN, .own_owner = thread_id(*wait->word)};
        if (is_owned_mutex(wait, &verdict)) /* also under a condition, which takes its mutex back */
            return verdict;
        for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
            if ((!wait->named || wait->named == layouts[i].kind) && layouts[i].fits(wait, &verdict))
                return verdict;
    }
    /* A mutex that is just changing hands, or one of libc's own locks, as in malloc. */
    if (wait->library == LIBRARY_GLIBC && wait->operation == FUTEX_WAIT && wait->expected == CONTENDED &&
        wait->named != WAIT_BARRIER)
        return (struct futex_verdict){.kind = WAIT_MUTEX};
    return (struct futex_verdict){.kind = wait->named ? wait->named : WAIT_FUTEX};
}
