/* What /proc says of a process or thread. None of this wakes or stops it. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "arch/registers.h"
#include "base/activity.h"
#include "base/alloc.h"
#include "base/vec.h"

enum {
    THREAD_NAME_SIZE = 64,
    COMMAND_SIZE = 256,
};

typedef VEC(pid_t) pid_list;

/* Opens /proc/<format> for reading; -1 and errno on failure. */
int proc_open(const char *format, ...) PRINTF_LIKE(1, 2);

/* Reads an open file from its start into a string. Its length, or -1. */
ssize_t proc_reread(int fd, char *text, size_t size);

/* Reads /proc/<format> into a string. Its length, or -1. */
ssize_t proc_read(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

/* Reads the link /proc/<format>; "" if it cannot. */
void proc_read_link(char target[PATH_MAX], const char *format, ...) PRINTF_LIKE(2, 3);

/* Takes off the mark that /proc adds to the path of a deleted file, and returns whether there was one. */
bool proc_cut_deleted(char *path);

/* The arguments between spaces, or without any the process's name. */
void proc_read_command(pid_t pid, char *text, size_t size);

/* tprof's own process id, which in a tracer is not what getpid gives. */
pid_t proc_own_pid(void);

/* Whether the process is tprof, or the tracer that asks. */
bool proc_is_ours(pid_t pid);

bool proc_is_32_bit(pid_t tid);

struct open_file {
    mode_t type; /* 0 if there is none */
    unsigned major, minor;
    uint64_t inode;
    bool is_terminal;
};

/* It asks no file system, whose server might be the target. */
struct open_file proc_read_descriptor(pid_t tid, int fd);

/* A value of the auxiliary vector, or 0. */
uint64_t proc_read_auxv(pid_t tid, uint64_t type);

/* How many processors it may use; 0 if it is gone. */
uint32_t proc_count_processors(pid_t pid);

/* Appends the threads of a process, or with a pid of 0 all processes. False if it is gone. */
bool proc_list(pid_t pid, pid_list *ids);

/* Opens a file that tells the id most recently given to a process or thread. -1 if none tells the truth. It
 * starts a thread to find that out. */
int proc_open_newest_pid(void);
pid_t proc_reread_newest_pid(int fd);

/* A process descends from itself too. */
bool proc_descends_from(pid_t pid, pid_t ancestor);

/* Appends the children of all its threads. */
void proc_list_children(pid_t pid, pid_list *children);

/* Appends its children, theirs, and so on. */
void proc_list_descendants(pid_t pid, pid_list *descendants);

struct proc_stat {
    char name[THREAD_NAME_SIZE];
    char state; /* R, S, D, T, t, Z and so on */
    pid_t parent;
    bool is_kernel, is_exiting;
    bool is_io_worker;     /* a thread that io_uring has added, and which never leaves the kernel */
    bool is_mere_fork;     /* it has not called exec */
    uint64_t cpu_ticks;    /* this thread's, in units of proc_tick_ns */
    uint64_t system_ticks; /* the part of that in the kernel */
    uint64_t start_ticks;  /* since boot */
    uint64_t stack_start;  /* of its process, which an exec moves */
    uint64_t resident_bytes;
    uint64_t faults;
    int processor;       /* where it last ran */
    size_t thread_count; /* of its process */
};

bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *stat);

/* In bytes. Shared memory counts as a file. */
struct resident_sizes {
    uint64_t anonymous, of_files;
};

/* False if the thread has exited. */
bool proc_read_resident(pid_t tid, struct resident_sizes *sizes);

/* The Unix time of its start, which may be so much too early. */
enum {
    START_SLACK_S = 2
};
int64_t proc_started_s(const struct proc_stat *stat);

/* The unit of the times in `stat`, and how long ago such a start was. */
uint64_t proc_tick_ns(void);
uint64_t proc_age_ns(uint64_t start_ticks);

/* The letter of a thread's state; 'Z' also if it is gone. */
char thread_state_letter(pid_t pid, pid_t tid);

/* Any letter that it does not know is a sleep. */
enum thread_state thread_state_of_letter(char letter);

struct proc_status {
    pid_t pid; /* the thread's process */
    pid_t parent, tracer;
    pid_t own_tid;   /* in its own pid namespace */
    uid_t uid;       /* effective */
    uint64_t sleeps; /* how often it has given up its processor of its own accord, as at a stop too */
    uint64_t ignored_signals, caught_signals, blocked_signals;
    bool is_sandboxed; /* by seccomp */
};

bool proc_read_status(pid_t tid, struct proc_status *status);

/* Its id in its own pid namespace, or 0. */
pid_t proc_own_tid(pid_t tid);

/* The `schedstat` file. While none of it changes, a thread that was asleep has not run. */
struct proc_schedstat {
    uint64_t run_ns;
    uint64_t queue_ns; /* grows when the thread gets a processor, by the time that it waited */
    uint64_t turns;    /* how often it got one */
};

/* A kernel without CONFIG_SCHED_INFO lacks the file, and an old one may fill it with zeros. The counts then
 * come from `stat` and `status`. They still tell whether a sleeper has run, but `run_ns` grows in steps of 10
 * ms, `queue_ns` is 0, and a thread has its turn as soon as it is queued. */
bool proc_has_schedstat(void);

/* `task_fd` is the folder of a process's threads. -1 and errno on failure. */
int proc_open_schedstat_at(int task_fd, pid_t tid);
int proc_open_schedstat(pid_t pid, pid_t tid);
bool proc_reread_schedstat(int fd, struct proc_schedstat *schedstat);

/* The `syscall` file. */
struct proc_syscall {
    bool running; /* or queued; nothing else is known then */
    long number;  /* -1 if it is blocked outside a system call, as in a page fault */
    uint64_t arguments[6];
    uint64_t sp, pc;
};

bool proc_reread_syscall(int fd, struct proc_syscall *call);
bool proc_read_syscall(pid_t pid, pid_t tid, struct proc_syscall *call);

/* The same, from the registers of a thread that is in a call. */
struct proc_syscall proc_syscall_from_registers(long number, const struct registers *registers);
struct proc_syscall proc_syscall_from_cpu(const struct cpu *cpu);

/* Those that the file tells of a thread that is blocked. */
struct registers proc_syscall_registers(const struct proc_syscall *call);
