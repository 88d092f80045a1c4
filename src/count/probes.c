#include "count/probes.h"

#include <errno.h>

#include "base/dict.h"
#include "base/i18n.h"
#include "control/breakpoint.h"
#include "count/uprobes.h"
#include "target/proc.h"

enum {
    MAX_ATTEMPTS = 20
};

#define NO_GROUP SIZE_MAX

struct probe_slot {
    size_t group, index; /* among the uprobes */
};

struct probes {
    size_t entry_count;
    VEC(int)
    fds; /* for each thread: a breakpoint for each entry point, or beside uprobes two fault counters */
    bool unsteady;              /* threads kept being born while those were opened */
    VEC(struct uprobes) groups; /* one for each module */
    struct probe_slot *slots;   /* with uprobes, one for each entry point; else NULL */
    bool has_forked;
};

static void close_fds(struct probes *probes)
{
    VEC_EACH (fd, &probes->fds)
        close(*fd);
    probes->fds.count = 0;
}

void probes_close(struct probes *probes)
{
    close_fds(probes);
    VEC_EACH (group, &probes->groups)
        uprobes_close(group);
    VEC_FREE(&probes->fds);
    VEC_FREE(&probes->groups);
    free(probes->slots);
    free(probes);
}

typedef int counter_opener(pid_t tid, const entry_points *entries, size_t index);

static int open_breakpoint(pid_t tid, const entry_points *entries, size_t index)
{
    return breakpoint_open_counter(tid, entries->items[index].address);
}

static int open_fault_counter(pid_t tid, const entry_points *entries, size_t index)
{
    (void)entries;
    return page_fault_counter_open(tid, index == 1);
}

/* Opens `count` for the thread, or none if it has exited. Returns 0 or an errno. */
static int open_in_thread(struct probes *probes, pid_t tid, counter_opener *opener,
                          const entry_points *entries, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        int fd = opener(tid, entries, index), failure = errno;
        if (fd < 0) {
            for (; index > 0; index--)
                close(probes->fds.items[--probes->fds.count]);
            return failure == ESRCH ? 0 : failure;
        }
        VEC_PUSH(&probes->fds, fd);
    }
    return 0;
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(*(const pid_t *)left, *(const pid_t *)right);
}

static bool has_new_thread(pid_t pid, pid_list *known)
{
    pid_list tids = {0};
    proc_list(pid, &tids);
    VEC_SORT(known, compare_ids);
    bool found = false;
    VEC_EACH (tid, &tids)
        found |= !known->count || !bsearch(tid, known->items, known->count, sizeof *tid, compare_ids);
    VEC_FREE(&tids);
    return found;
}

/* A thread that is born meanwhile may have inherited the counters or not, so all is then done again. */
static int open_in_threads(struct probes *probes, pid_t pid, counter_opener *opener,
                           const entry_points *entries, size_t count)
{
    int failure = 0;
    probes->unsteady = true;
    for (int attempt = 0; attempt < MAX_ATTEMPTS && probes->unsteady && !failure; attempt++) {
        close_fds(probes);
        pid_list tids = {0};
        proc_list(pid, &tids);
        VEC_EACH (tid, &tids)
            if (!failure)
                failure = open_in_thread(probes, *tid, opener, entries, count);
        probes->unsteady = has_new_thread(pid, &tids);
        VEC_FREE(&tids);
    }
    if (failure)
        close_fds(probes);
    return failure;
}

/* For the module of entries[first], which no earlier entry has. */
static int open_group(struct probes *probes, const struct live_process *process, const entry_points *entries,
                      size_t first)
{
    entry_points members = {0};
    for (size_t i = first; i < entries->count; i++) {
        const struct entry_point *entry = &entries->items[i];
        if (entry->module != entries->items[first].module)
            continue;
        bool countable = uprobes_can_count(entry, &process->memory.memory);
        probes->slots[i] = (struct probe_slot){countable ? probes->groups.count : NO_GROUP, members.count};
        if (countable)
            VEC_PUSH(&members, *entry);
    }
    struct uprobes group;
    int failure = members.count ? uprobes_open(&group, process->pid, members.items, members.count) : 0;
    if (members.count && !failure)
        VEC_PUSH(&probes->groups, group);
    VEC_FREE(&members);
    return failure;
}

static int open_uprobes(struct probes *probes, const struct live_process *process,
                        const entry_points *entries)
{
    struct dict modules = DICT_OF_KEYS(const struct module *);
    probes->slots = xcalloc(entries->count, sizeof *probes->slots);
    int failure = 0;
    for (size_t i = 0; i < entries->count && !failure; i++) {
        bool added;
        dict_intern(&modules, &entries->items[i].module, &added);
        if (added)
            failure = open_group(probes, process, entries, i);
    }
    dict_deinit(&modules);
    return failure ? failure : open_in_threads(probes, process->pid, open_fault_counter, entries, 2);
}

static const char *why_no_breakpoints(int number)
{
    switch (number) {
    case ENOSPC:
        return _("hardware breakpoints count four entry points at most");
    case EACCES:
    case EPERM:
        return _("hardware breakpoints need kernel.perf_event_paranoid at 2 or less, or CAP_PERFMON");
    case EMFILE:
        return _("hardware breakpoints for so many threads need a higher `ulimit -n`");
    default:
        return _("hardware breakpoints are not to be had here (they need Linux 5.13)");
    }
}

static struct error *refusal(size_t count, int breakpoint_number, int uprobe_number)
{
    const char *remedy =
        uprobe_number == EPERM || uprobe_number == EACCES
            ? _("uprobes need root, or CAP_BPF and CAP_PERFMON; run with sudo")
            : _("the kernel refuses these uprobes (they need Linux 6.6); count fewer functions");
    return error_new(
        ngettext("cannot count %zu function: %s, and %s", "cannot count %zu functions: %s, and %s", count),
        count, why_no_breakpoints(breakpoint_number), remedy);
}

struct error *probes_open(const struct live_process *process, const entry_points *entries,
                          struct probes **opened)
{
    struct probes *probes = xcalloc(1, sizeof *probes);
    probes->entry_count = entries->count;
    int breakpoint_failure =
        entries->count > MAX_BREAKPOINTS
            ? ENOSPC
            : open_in_threads(probes, process->pid, open_breakpoint, entries, entries->count);
    int uprobe_failure = breakpoint_failure ? open_uprobes(probes, process, entries) : 0;
    if (uprobe_failure) {
        probes_close(probes);
        return refusal(entries->count, breakpoint_failure, uprobe_failure);
    }
    *opened = probes;
    return NULL;
}

/* No child runs without a page fault. The counter that takes in children is opened last and read first, so
 * that the threads' own faults meanwhile cannot pass for theirs. */
void probes_refresh(struct probes *probes)
{
    for (size_t i = 0; probes->slots && !probes->has_forked && i < probes->fds.count; i += 2) {
        uint64_t with_children = breakpoint_hits(probes->fds.items[i + 1]);
        probes->has_forked = with_children > breakpoint_hits(probes->fds.items[i]);
    }
}

uint64_t probes_hits(const struct probes *probes, size_t index)
{
    if (probes->slots) {
        struct probe_slot slot = probes->slots[index];
        return slot.group == NO_GROUP ? 0 : uprobes_hits(&probes->groups.items[slot.group], slot.index);
    }
    uint64_t hits = 0;
    for (size_t i = index; i < probes->fds.count; i += probes->entry_count)
        hits += breakpoint_hits(probes->fds.items[i]);
    return hits;
}

const char *probes_doubt(const struct probes *probes, size_t index)
{
    if (probes->slots && probes->slots[index].group == NO_GROUP)
        return _(
            "not counted: no uprobe can be put on its first instruction; count it with three others at most");
    if (probes->has_forked)
        return _("without the calls in child processes, which are counted for four functions at most");
    if (!probes->slots && probes->unsteady)
        return _("threads that were born as counting began may be left out");
    return NULL;
}
