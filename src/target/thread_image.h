/* One thread at the moment of a pause, or as a core file has it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "arch/registers.h"
#include "base/activity.h"
#include "target/proc.h"

struct thread_image {
    pid_t tid;
    char name[THREAD_NAME_SIZE];
    enum thread_state state; /* before the pause */
    bool stopped;            /* if not, only the registers of `call` are known */
    bool spared;             /* it was not stopped, since its call would not have gone on unchanged */
    struct registers registers;
    uint64_t thread_pointer;
    struct vectors vectors;
    bool has_vectors;
    struct proc_syscall call; /* `running`, unless it is blocked */
    int signal;               /* in a core file, the one that ended the process; else 0 */
};

/* Sets `stopped`, the registers and `call` from what ptrace or a core file gives. `in_wait` says that the
 * thread is inside its system call. */
void thread_image_set_registers(struct thread_image *image, const struct cpu *cpu, bool in_wait);

/* For a live thread that is not stopped: sets `state`, and what its `syscall` file tells. */
void thread_image_set_unstopped(struct thread_image *image, pid_t pid);
