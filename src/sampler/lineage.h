/* Tells the orphans of a started command from other processes. To adopt them would change what getppid gives
 * them, so they are known by what they have inherited. */
#pragma once

#include "target/proc.h"

enum {
    LINEAGE_STACKS = 256
};

/* A zeroed one has no command. */
struct lineage {
    pid_t command;
    uint64_t start_ticks;
    uint64_t stack_starts[LINEAGE_STACKS]; /* of the latest members. Each exec draws a new one. */
    size_t members;
};

void lineage_begin(struct lineage *lineage, pid_t command);
void lineage_add(struct lineage *lineage, const struct proc_stat *member);

/* Whether it is anyone's orphan, and younger than the command. If so, `stat` is filled. */
bool lineage_is_new_orphan(const struct lineage *lineage, pid_t pid, struct proc_stat *stat);
bool lineage_has(const struct lineage *lineage, pid_t orphan, const struct proc_stat *stat);
