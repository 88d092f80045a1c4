/* The evidence about a blocked system call: plain data, taken while the thread is still in the call, and
 * judged later (see waits/waits.h). Nothing here wakes or stops a thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "runtimes/interpreter.h"
#include "runtimes/libc/locks.h"
#include "target/memory.h"
#include "target/proc.h"
#include "target/space.h"

enum {
    WAIT_TARGET_SIZE = 160,
    MOST_POLLED = 16,
};

struct polled {
    uint32_t fd : 31, only_writes : 1;
};

struct futex_evidence {
    const struct module *module;      /* whose data holds the futex, or NULL */
    uint64_t module_address;          /* of the futex, in that module's ELF file */
    uint32_t words[FUTEX_WORD_COUNT]; /* the futex is words[FUTEX_WORDS_BEFORE]; 0 where unreadable */
    bool in_thread_block;      /* it is the field of a glibc thread descriptor that holds the thread's id */
    bool in_own_frames;        /* it lies on the stack, among the frames of the code that waits */
    struct script_wait script; /* for the caller to add, if the thread has an interpreter */
};

struct task_evidence {
    const struct module *module; /* as for a futex */
    uint64_t module_address;
    struct task_wait wait;
};

struct wait_call {
    pid_t pid, tid;
    long number; /* -1 outside a system call. For restart_syscall, the call restarted where that is known */
    uint64_t arguments[6];
    int fd;                    /* the one descriptor that it waits on, or -1 */
    bool is_fifo;              /* `fd` is a named pipe */
    bool is_over;              /* the evidence was taken after the wait, so a lock may have changed hands */
    enum wait_purpose purpose; /* if a task's runtime knows it */
    bool is_of_task;           /* which waits in its runtime, and for no descriptor */
    uint16_t polled_count;     /* of poll and select; one more than are kept, if there are more */
    struct polled polled[MOST_POLLED];
    union {
        struct futex_evidence futex; /* of SYS_futex */
        struct task_evidence task;
        char target[WAIT_TARGET_SIZE]; /* the link of `fd` in /proc, or the path being opened, or "" */
    };
};

/* For a live thread, right after its `syscall` file was read; a few microseconds. `space` may be NULL; if
 * not, it has been touched. The owner of a lock may change while its waiter sleeps on: capture again to
 * learn that. */
void wait_call_capture(struct wait_call *call, pid_t pid, pid_t tid, const struct proc_syscall *syscall,
                       struct space *space);

/* The same from any memory, as of a core file. Descriptors are looked up only if the thread `is_live`. */
void wait_call_read(struct wait_call *call, pid_t pid, pid_t tid, const struct proc_syscall *syscall,
                    const struct memory *memory, struct space *space, bool is_live);

/* Whether the call waits for a mutex of libc that has lost the owner which it had when it was captured. */
bool wait_call_has_changed_hands(const struct wait_call *call);

/* A task that waits for a descriptor counts as being in the system call that would block. `tid` is any
 * thread. */
struct wait_call wait_call_of_task(pid_t pid, pid_t tid, const struct task_wait *wait, struct space *space,
                                   bool is_live);

/* What a descriptor of a live thread leads to, or "". Of a long path it keeps the end. */
void wait_call_read_link(pid_t tid, int fd, char target[WAIT_TARGET_SIZE]);

/* Whether such a link is that of an unnamed pipe. */
bool wait_call_is_pipe(const char *target);

/* The inode in the link of an unnamed pipe or a socket, else 0. */
uint64_t wait_call_inode(const char *target);

/* Whether it is a futex call of the kinds that mutexes and rwlocks make. */
bool wait_call_may_have_owner(const struct proc_syscall *syscall);
