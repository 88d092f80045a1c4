#include "session/processes.h"

#include <limits.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/dict.h"
#include "base/i18n.h"
#include "base/text.h"
#include "target/access.h"
#include "target/proc.h"

enum {
    SEARCHED_COMMAND_SIZE = 1024,
    MOST_CANDIDATES_NAMED = 8,
    CANDIDATE_WIDTH = 48,
};

static char *read_command(pid_t pid)
{
    char text[SEARCHED_COMMAND_SIZE];
    proc_read_command(pid, text, sizeof text);
    return xstrdup(text);
}

static char *user_name(uid_t uid)
{
    char space[4096];
    struct passwd entry, *found = NULL;
    getpwuid_r(uid, &entry, space, sizeof space, &found);
    return found ? xstrdup(found->pw_name) : xasprintf("%u", uid);
}

static bool has_several_threads(pid_t pid)
{
    pid_list tids = {0};
    bool several = proc_list(pid, &tids) && tids.count > 1;
    VEC_FREE(&tids);
    return several;
}

/* False for what cannot be profiled by anyone. A process whose main thread has left looks like a zombie. */
static bool read_live_stat(pid_t pid, struct proc_stat *stat)
{
    return pid != getpid() && proc_read_stat(pid, pid, stat) && !stat->is_kernel &&
           (stat->state != 'Z' || has_several_threads(pid));
}

static bool read_process(pid_t pid, struct process *process)
{
    struct proc_stat stat;
    struct proc_status status;
    clockid_t clock;
    if (!read_live_stat(pid, &stat) || !proc_read_status(pid, &status) ||
        clock_getcpuclockid(pid, &clock) != 0)
        return false;
    uint64_t cpu_ns = clock_read_ns(clock);
    double age_s = clock_seconds(proc_age_ns(stat.start_ticks));
    *process = (struct process){
        .pid = pid,
        .user = user_name(status.uid),
        .name = xstrdup(stat.name),
        .command = read_command(pid),
        .cpu_percent = age_s > 0 ? 100 * clock_seconds(cpu_ns) / age_s : 0,
        .permitted = status.uid == geteuid() || access_has_capability(CAP_SYS_PTRACE),
        .cpu_ns = cpu_ns,
    };
    return true;
}

static int busiest_first(const void *left, const void *right)
{
    const struct process *a = left, *b = right;
    return a->cpu_percent != b->cpu_percent ? COMPARE(b->cpu_percent, a->cpu_percent)
                                            : COMPARE(b->pid, a->pid);
}

void process_list_refresh(struct process_list *list)
{
    struct earlier {
        uint64_t pid, cpu_ns;
    };
    struct dict earlier = DICT_OF(struct earlier, cpu_ns);
    VEC_EACH (process, &list->processes)
        ((struct earlier *)dict_put(&earlier, &(uint64_t){(uint64_t)process->pid}, NULL))->cpu_ns =
            process->cpu_ns;
    uint64_t now_ns = clock_now_ns(), elapsed_ns = now_ns - list->read_ns;
    process_list_deinit(list);
    list->read_ns = now_ns;

    pid_list pids = {0};
    proc_list(0, &pids);
    VEC_EACH (pid, &pids) {
        struct process process;
        if (!read_process(*pid, &process))
            continue;
        const struct earlier *before = dict_get(&earlier, &(uint64_t){(uint64_t)*pid});
        if (before && before->cpu_ns <= process.cpu_ns)
            process.cpu_percent = 100 * (double)(process.cpu_ns - before->cpu_ns) / (double)elapsed_ns;
        VEC_PUSH(&list->processes, process);
    }
    VEC_SORT(&list->processes, busiest_first);
    VEC_FREE(&pids);
    dict_deinit(&earlier);
}

void process_list_deinit(struct process_list *list)
{
    VEC_EACH (process, &list->processes) {
        free(process->user);
        free(process->name);
        free(process->command);
    }
    VEC_FREE(&list->processes);
}

static bool is_named(pid_t pid, const char *pattern)
{
    struct proc_stat stat;
    if (!read_live_stat(pid, &stat))
        return false;
    char argument[PATH_MAX], program[PATH_MAX];
    proc_read_link(program, "%d/exe", pid);
    return text_matches(pattern, stat.name) ||
           (proc_read(argument, sizeof argument, "%d/cmdline", pid) > 0 &&
            text_matches_path(pattern, argument)) ||
           (*program && text_matches_path(pattern, program));
}

/* The one from which all the others descend, or 0. */
static pid_t family_head(const pid_list *pids)
{
    pid_t head = pids->items[0];
    VEC_EACH (pid, pids)
        if (proc_descends_from(head, *pid))
            head = *pid;
    VEC_EACH (pid, pids)
        if (!proc_descends_from(*pid, head))
            return 0;
    return head;
}

static struct error *ambiguity(const char *text, const pid_list *pids, pid_t head)
{
    AUTO_FREE char *names = xstrdup("");
    for (size_t i = 0; i < pids->count && i < MOST_CANDIDATES_NAMED; i++) {
        AUTO_FREE char *before = names, *command = read_command(pids->items[i]);
        names = xasprintf("%s%s%d (%.*s)", before, i ? ", " : "", pids->items[i], CANDIDATE_WIDTH, command);
    }
    const char *more = pids->count > MOST_CANDIDATES_NAMED ? ", ..." : "";
    if (head)
        return error_new(_("%zu processes are named %s: %s%s; give one's pid, or add --children for all"),
                         pids->count, text, names, more);
    return error_new(_("%zu processes are named %s: %s%s; give one's pid"), pids->count, text, names, more);
}

static struct error *choose(const char *text, const pid_list *pids, bool family, pid_t *pid)
{
    if (!pids->count)
        return error_new(_("no process is named %s; run tprof alone to pick one from a list"), text);
    *pid = family_head(pids);
    return pids->count == 1 || (family && *pid) ? NULL : ambiguity(text, pids, *pid);
}

struct error *process_find(const char *text, bool family, pid_t *pid)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    if (!*end) {
        *pid = (pid_t)number;
        return number > 0 && number <= INT_MAX ? NULL : error_usage(_("'%s' is not a process id"), text);
    }
    pid_list all = {0}, named = {0};
    proc_list(0, &all);
    VEC_EACH (each, &all)
        if (is_named(*each, text))
            VEC_PUSH(&named, *each);
    struct error *error = choose(text, &named, family, pid);
    VEC_FREE(&all);
    VEC_FREE(&named);
    return error;
}
