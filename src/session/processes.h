/* The processes of this machine: the list to pick from, and -p NAME. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

/* No string is NULL, and none is printable as it stands. */
struct process {
    pid_t pid;
    char *user;
    char *name;         /* as the kernel has it: at most 15 bytes */
    char *command;      /* its arguments, between spaces */
    double cpu_percent; /* of one processor, since the last refresh; at first, since it started */
    bool permitted;     /* it is this user's, or this user may trace any; access_check has the last word */
    uint64_t cpu_ns;
};

/* A zeroed list is empty. */
struct process_list {
    VEC(struct process) processes; /* the busiest first; no kernel thread, no zombie, and not tprof itself */
    uint64_t read_ns;
};

void process_list_refresh(struct process_list *list);
void process_list_deinit(struct process_list *list);

/* The process that a user means by a number, or by a pattern for its name or its program's. Several are an
 * error that lists them; but with `family`, one from which all the others descend is taken. */
MUST_USE struct error *process_find(const char *text, bool family, pid_t *pid);
