#include "runtimes/runtimes.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/i18n.h"

#define LOCKS(...) \
    .locks = (const struct lock_clue[]) \
    { \
        __VA_ARGS__, \
        { \
            0 \
        } \
    }

const struct runtime runtimes[] = {
    /* C */
    {LOCKS({"?(_|__|___)pthread_mutex_*lock*", WAIT_MUTEX, NULL},
           {"?(_|__|___)pthread_rwlock_*", WAIT_RWLOCK, NULL},
           {"?(_|__|___)pthread_cond_*wait*", WAIT_CONDITION, NULL},
           {"?(_|__|___)?(new_)sem_*wait*", WAIT_SEMAPHORE, NULL},
           {"?(_|__|___)pthread_barrier_wait*", WAIT_BARRIER, NULL},
           {"?(_|__|___)pthread_*join*", WAIT_JOIN, NULL})},
    /* Rust */
    {LOCKS({"*std::*Mutex*::lock*", WAIT_MUTEX, NULL}, {"*std::*RwLock*::@(read|write)*", WAIT_RWLOCK, NULL},
           {"*std::*Condvar*::wait*", WAIT_CONDITION, NULL})},
    {"_PyEval_EvalFrameDefault",
     N_("The frames are the interpreter's; `py-spy dump` shows the Python lines."),
     LOCKS({"take_gil", WAIT_NONE, "GIL"})},
    {"Perl_runops_standard", N_("The frames are the interpreter's, not the Perl script's."), NULL},
    {"runtime.mstart",
     N_("Goroutines that wait are on no thread, and are not shown; `dlv attach` lists them."),
     LOCKS({"runtime.note?(t)sleep*", WAIT_CONDITION, NULL})},
    {"JavaThread::thread_main_inner", N_("`jstack` shows who holds the locks of Java."),
     LOCKS({"ObjectMonitor::@(EnterI|ReenterI|enter)*", WAIT_NONE, "Java monitor"})},
};

const size_t runtime_count = ARRAY_SIZE(runtimes);

struct lock_clue runtimes_lock_clue(const char *function)
{
    for (size_t i = 0; i < runtime_count; i++)
        for (const struct lock_clue *clue = runtimes[i].locks; clue && clue->function; clue++)
            if (fnmatch(clue->function, function, FNM_EXTMATCH) == 0)
                return *clue;
    return (struct lock_clue){0};
}
