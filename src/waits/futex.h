/* Tells which kind of lock a futex belongs to, and who holds it, from the words around it and the names of
 * the functions that wait on it. Either may be missing: libc is often stripped, and so are static programs.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/activity.h"
#include "base/dict.h"
#include "symbols/symbols.h"
#include "target/wait_call.h"
#include "unwind/unwind.h"

struct futex_verdict {
    enum wait_kind kind;
    uint32_t offset;  /* of the futex within the lock */
    pid_t own_owner;  /* in the target's own pid namespace; 0 where none is recorded */
    uint32_t readers; /* that hold an rwlock */
    bool timed;
    const char *runtime_lock; /* the name of a lock that a runtime has built on this futex, or NULL */
};

/* Remembers what each function's name says. Set `symbols` and zero the rest. */
struct futex_judge {
    struct symbols *symbols;
    struct dict clues;
};

void futex_judge_deinit(struct futex_judge *judge);

/* `call` is one of SYS_futex. With a depth of 0 the words alone decide. */
struct futex_verdict futex_judge(struct futex_judge *judge, const struct wait_call *call,
                                 const struct raw_frame *frames, size_t depth);

/* The global variable that holds the lock, and the lock's offset in it; or NULL. */
const char *futex_variable(struct symbols *symbols, const struct wait_call *call,
                           const struct futex_verdict *verdict, uint64_t *offset);

/* The thread, in the target's own pid namespace, that holds the glibc mutex with these words; or 0. */
enum {
    MUTEX_WORD_COUNT = 10
};
pid_t futex_mutex_owner(const uint32_t words[MUTEX_WORD_COUNT]);
