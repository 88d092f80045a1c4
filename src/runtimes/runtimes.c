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
    {LOCKS({"?(_|__|___)pthread_mutex_*lock*", .kind = WAIT_MUTEX},
           {"?(_|__|___)pthread_rwlock_*", .kind = WAIT_RWLOCK},
           {"?(_|__|___)pthread_cond_*wait*", .kind = WAIT_CONDITION},
           {"?(_|__|___)?(new_)sem_*wait*", .kind = WAIT_SEMAPHORE},
           {"?(_|__|___)pthread_barrier_wait*", .kind = WAIT_BARRIER},
           {"?(_|__|___)pthread_*join*", .kind = WAIT_JOIN})},
    /* Rust */
    {LOCKS({"*std::*Mutex*::lock*", .kind = WAIT_MUTEX},
           {"*std::*RwLock*::@(read|write)*", .kind = WAIT_RWLOCK},
           {"*std::*Condvar*::wait*", .kind = WAIT_CONDITION})},
    {LOCKS({"@(take_gil|drop_gil|_PyRuntime)", .runtime_lock = "GIL"})},
    {"Perl_runops_standard", N_("The frames are the interpreter's, not the Perl script's."), .locks = NULL},
    {"runtime.mstart",
     N_("Goroutines that wait are on no thread, and are not shown; `tprof dump` lists them."),
     LOCKS({"runtime.note?(t)sleep*", .kind = WAIT_CONDITION, .purpose = PURPOSE_WORK}), true},
    /* HotSpot */
    {LOCKS({"ObjectMonitor::@(EnterI|ReenterI|*enter)*", .runtime_lock = "Java monitor"},
           {"@(?(os::)?(Platform)Monitor::wait|PosixSemaphore::*wait)*", .purpose = PURPOSE_UPKEEP})},
    /* Erlang */
    {LOCKS({"ethr_event_*wait", .kind = WAIT_CONDITION, .purpose = PURPOSE_WORK})},
    /* node. In a stripped library, its helpers are the only functions without a name that wait. */
    {LOCKS(
        {"node::*@(PlatformWorkerThread|StartIoThreadMain|DelayedTaskScheduler)*", .purpose = PURPOSE_UPKEEP},
        {"libnode.so*+0x*", .purpose = PURPOSE_UPKEEP})},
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
