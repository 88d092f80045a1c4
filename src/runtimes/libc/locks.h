/* The locks of glibc and musl. Tells which kind of lock a futex belongs to, and who holds it, from the words
 * around it and the names of the functions that wait on it. The names may be missing: libc is often stripped.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "arch/machine.h"
#include "base/activity.h"
#include "base/memory.h"
#include "elf/module.h"

enum {
    FUTEX_WORDS_BEFORE = 12,
    FUTEX_WORD_COUNT = 24,
    MUTEX_WORD_COUNT = 10,
    THREAD_BLOCK_SIZE = 0x900,
};

/* Whose code makes the system call. */
enum lock_library {
    LIBRARY_UNKNOWN, /* a stripped static program's */
    LIBRARY_GLIBC,
    LIBRARY_OTHER,
};

enum lock_library libc_of_function(const struct module *module, const char *function);

/* Whether the function says nothing of a system call that is made through it. musl, and glibc since 2.41,
 * make all calls that can be cancelled through the same few functions, which are nameless in a stripped
 * library. */
bool libc_is_gate(const struct module *module, const char *function);

struct futex_wait {
    const uint32_t *word; /* the futex, with its neighbours on both sides */
    uint32_t expected;
    int operation;
    bool shared, timed;
    bool odd;             /* it is the upper half of an aligned pair of words */
    bool in_thread_block; /* it is the field of a thread's descriptor that holds its id */
    bool in_own_frames;   /* it lies on the stack, among the frames of the code that waits */
    bool in_libc_frames;  /* and those are a shared library's, so it is no variable of the program */
    enum wait_kind named; /* by the functions that wait */
    enum lock_library library;
};

struct futex_verdict {
    enum wait_kind kind;
    uint32_t offset;  /* of the futex within the lock */
    pid_t own_owner;  /* in the target's own pid namespace; 0 where none is recorded */
    uint32_t readers; /* that hold an rwlock */
    uint32_t waiters; /* on a condition */
    bool is_refused;  /* the kernel has found that it would never get a mutex, which is not this futex */
};

struct futex_verdict libc_judge_futex(const struct futex_wait *wait);

/* The thread, in the target's own pid namespace, that holds the glibc mutex with these words; or 0. */
pid_t futex_mutex_owner(const uint32_t words[MUTEX_WORD_COUNT]);

/* The priority-inheritance mutex, with an owner and waiters, that an address points into; or 0. */
uint64_t libc_contended_pi_mutex(const struct memory *memory, uint64_t address);

bool libc_is_thread_block(const struct memory *memory, uint64_t block);

/* The id, in its own pid namespace, of the thread with this pthread_t; or 0. */
pid_t libc_thread_id(const struct memory *memory, uint64_t block);
pid_t libc_thread_id_by_pointer(const struct memory *memory, uint64_t thread_pointer);
