/* Hardware breakpoints as perf events. They leave the target's code alone, and die with their descriptor,
 * so also with tprof. A thread has four. Each function that opens one gives its descriptor, or -1 and errno.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    MAX_BREAKPOINTS = 4
};

/* The user wants no hardware breakpoint, by perf or by ptrace, and no uprobe. Opening one fails. */
bool breakpoints_are_off(void);

/* Counts in the thread, and in the threads and children that it starts, until each calls exec. */
int breakpoint_open_counter(pid_t tid, uint64_t address);

/* Counts to one and then turns itself off, so that it costs the thread nothing. */
int breakpoint_open_once(pid_t tid, uint64_t address);

/* Sends the thread a signal before it executes the instruction. */
int breakpoint_open_signalling(pid_t tid, uint64_t address, int signal);
bool breakpoint_move_signalling(int fd, uint64_t address);

/* No breakpoint, but read as one: counts the page faults of a thread and of the threads that it starts. */
int page_fault_counter_open(pid_t tid, bool with_children);

/* 0 for a descriptor of -1. */
uint64_t breakpoint_hits(int fd);
