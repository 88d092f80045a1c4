#include "sampler/lineage.h"

#include <sys/param.h>

#include "base/vec.h"

enum {
    COMPARED_ENVIRONMENT_SIZE = 16384
};

void lineage_begin(struct lineage *lineage, pid_t command)
{
    struct proc_stat stat;
    *lineage = (struct lineage){0};
    if (proc_read_stat(command, command, &stat))
        *lineage = (struct lineage){.command = command, .start_ticks = stat.start_ticks};
}

static bool is_fork_of_member(const struct lineage *lineage, const struct proc_stat *stat)
{
    for (size_t i = 0; stat->stack_start && i < MIN(lineage->members, LINEAGE_STACKS); i++)
        if (lineage->stack_starts[i] == stat->stack_start)
            return true;
    return false;
}

void lineage_add(struct lineage *lineage, const struct proc_stat *member)
{
    if (!member->is_mere_fork && !is_fork_of_member(lineage, member))
        lineage->stack_starts[lineage->members++ % LINEAGE_STACKS] = member->stack_start;
}

/* Orphans go to init, or to a manager of services above tprof. A shell above tprof has children of its own,
 * but those share their session with both. */
static bool is_adopted(pid_t pid, pid_t parent)
{
    pid_t session = getsid(proc_own_pid());
    return parent == 1 || (proc_descends_from(proc_own_pid(), parent) &&
                           (getsid(parent) != session || getsid(pid) != session));
}

static bool is_leaving(pid_t parent)
{
    struct proc_stat stat;
    return parent && (!proc_read_stat(parent, parent, &stat) || stat.is_exiting);
}

/* That is what the command was given. */
static bool has_our_environment(pid_t pid)
{
    char its[COMPARED_ENVIRONMENT_SIZE], ours[COMPARED_ENVIRONMENT_SIZE];
    ssize_t size = proc_read(ours, sizeof ours, "%d/environ", proc_own_pid());
    return size > 0 && proc_read(its, sizeof its, "%d/environ", pid) == size &&
           memcmp(its, ours, (size_t)size) == 0;
}

/* A tprof's own helpers are orphans too. */
static bool runs_our_program(pid_t pid)
{
    char its[PATH_MAX], ours[PATH_MAX];
    proc_read_link(its, "%d/exe", pid);
    proc_read_link(ours, "%d/exe", proc_own_pid());
    return strcmp(its, ours) == 0;
}

bool lineage_is_new_orphan(const struct lineage *lineage, pid_t pid, struct proc_stat *stat)
{
    return lineage->command && proc_read_stat(pid, pid, stat) &&
           (COMPARE(stat->start_ticks, lineage->start_ticks) ?: COMPARE(pid, lineage->command)) > 0 &&
           (is_adopted(pid, stat->parent) || is_leaving(stat->parent));
}

bool lineage_has(const struct lineage *lineage, pid_t orphan, const struct proc_stat *stat)
{
    return (getpgid(orphan) == getpgid(lineage->command) || is_fork_of_member(lineage, stat) ||
            has_our_environment(orphan)) &&
           !runs_our_program(orphan);
}
