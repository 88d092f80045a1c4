/* May tprof profile this process? Asking neither stops nor wakes it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* "cause; remedy", translated, if not even a command that tprof starts could be sampled; else NULL. */
const char *access_denial_of_all(void);

/* NULL if it may be sampled; else "cannot attach to PID: cause; remedy". */
MUST_USE struct error *access_check(pid_t pid);

/* NULL unless another process traces one of its threads; else "PID is already traced by gdb (812); remedy".
 * Sampling can go on with what is to be read without ptrace. Pause and dump cannot. */
MUST_USE struct error *access_check_untraced(pid_t pid);

/* The value of kernel.yama.ptrace_scope; 0 where there is no Yama. */
enum yama_scope {
    YAMA_SAME_USER,
    YAMA_DESCENDANTS,
    YAMA_ADMINISTRATOR,
    YAMA_NOBODY,
};
enum yama_scope access_yama_scope(void);

/* Whether tprof has an effective capability, such as CAP_SYS_PTRACE. */
bool access_has_capability(int capability);

/* What decides why the kernel has denied us a process. */
struct access_denial {
    enum yama_scope yama;
    bool we_are_root, may_ptrace_any;
    bool same_user, dumpable;
};

/* "cause; remedy", translated. */
const char *access_explain(const struct access_denial *denial);

/* The process that traces a thread; 0 if none does, or tprof itself. */
pid_t access_foreign_tracer(pid_t tid);
