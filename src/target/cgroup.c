#include "target/cgroup.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/clock.h"
#include "target/proc.h"

enum {
    LIST_SIZE = 8192,
    FILE_SIZE = 4096,
};

struct cgroup {
    const char *mount; /* below /sys/fs/cgroup */
    const char *path;
    bool is_version_1;
};

static bool has_word(const char *list, const char *word)
{
    AUTO_FREE char *whole = concat(",", list, ",", NULL), *wanted = concat(",", word, ",", NULL);
    return strstr(whole, wanted);
}

/* Takes the next line of /proc/PID/cgroup that is of version 2, or has this controller. */
static bool next_cgroup(char **rest, const char *controller, struct cgroup *cgroup)
{
    for (char *line; (line = strsep(rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line || (*controllers && !has_word(controllers, controller)))
            continue;
        bool is_beside_version_1 = !*controllers && access("/sys/fs/cgroup/unified", F_OK) == 0;
        *cgroup = (struct cgroup){*controllers          ? controller
                                  : is_beside_version_1 ? "unified"
                                                        : "",
                                  line, *controllers};
        return true;
    }
    return false;
}

/* What follows the label in one of its files, or "". */
static const char *read_after(const struct cgroup *cgroup, const char *name, const char *label,
                              char text[FILE_SIZE])
{
    AUTO_FREE char *path = concat("/sys/fs/cgroup/", cgroup->mount, cgroup->path, "/", name, NULL);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    proc_reread(fd, text, FILE_SIZE);
    const char *found = strstr(text, label);
    return found ? found + strlen(label) : "";
}

/* 0 for "max" and for -1. */
static uint64_t read_number(const struct cgroup *cgroup, const char *name, const char *label)
{
    char text[FILE_SIZE];
    long long number = strtoll(read_after(cgroup, name, label, text), NULL, 10);
    return number > 0 ? (uint64_t)number : 0;
}

static void tighten_cpu(void *context, const struct cgroup *cgroup)
{
    struct cpu_limit *limit = context;
    bool is_old = cgroup->is_version_1;
    uint64_t quota_us = read_number(cgroup, is_old ? "cpu.cfs_quota_us" : "cpu.max", "");
    uint64_t period_us =
        quota_us ? read_number(cgroup, is_old ? "cpu.cfs_period_us" : "cpu.max", is_old ? "" : " ") : 0;
    if (!period_us || (limit->period_ns && (double)quota_us / (double)period_us >=
                                               (double)limit->quota_ns / (double)limit->period_ns))
        return;
    limit->quota_ns = quota_us * NS_PER_US;
    limit->period_ns = period_us * NS_PER_US;
    limit->throttled_ns = is_old ? read_number(cgroup, "cpu.stat", "\nthrottled_time ")
                                 : read_number(cgroup, "cpu.stat", "\nthrottled_usec ") * NS_PER_US;
    snprintf(limit->cgroup, sizeof limit->cgroup, "%s", *cgroup->path ? cgroup->path : "/");
}

/* In a container the mount may begin below the root of the path, so that only the upper folders exist. */
static void each_cgroup(pid_t pid, const char *controller, void (*visit)(void *, const struct cgroup *),
                        void *context)
{
    char list[LIST_SIZE], *rest = list;
    proc_read(list, sizeof list, "%d/cgroup", pid);
    for (struct cgroup cgroup; next_cgroup(&rest, controller, &cgroup);)
        for (char *end = strchr(cgroup.path, '\0'); end; end = strrchr(cgroup.path, '/')) {
            *end = '\0';
            visit(context, &cgroup);
        }
}

struct cpu_limit cgroup_cpu_limit(pid_t pid)
{
    struct cpu_limit limit = {0};
    each_cgroup(pid, "cpu", tighten_cpu, &limit);
    return limit;
}

/* Version 1 writes a huge number for no limit. */
static void tighten_memory(void *context, const struct cgroup *cgroup)
{
    struct memory_limit *limit = context;
    bool is_old = cgroup->is_version_1;
    uint64_t bytes = read_number(cgroup, is_old ? "memory.limit_in_bytes" : "memory.max", "");
    if (!bytes || bytes > INT64_MAX / 2)
        return;
    uint64_t used = read_number(cgroup, is_old ? "memory.usage_in_bytes" : "memory.current", "");
    uint64_t cached =
        read_number(cgroup, "memory.stat", is_old ? "\ntotal_active_file " : "\nactive_file ") +
        read_number(cgroup, "memory.stat", is_old ? "\ntotal_inactive_file " : "\ninactive_file ");
    uint64_t room = bytes - MIN(used - MIN(cached, used), bytes);
    if (!limit->bytes || room < limit->room_bytes)
        *limit = (struct memory_limit){bytes, room};
}

struct memory_limit cgroup_memory_limit(pid_t pid)
{
    struct memory_limit limit = {0};
    each_cgroup(pid, "memory", tighten_memory, &limit);
    return limit;
}

bool cgroup_is_frozen(pid_t pid, char name[CGROUP_NAME_SIZE])
{
    char list[LIST_SIZE], *rest = list, text[FILE_SIZE];
    proc_read(list, sizeof list, "%d/cgroup", pid);
    for (struct cgroup cgroup; next_cgroup(&rest, "freezer", &cgroup);) {
        if (strcmp(cgroup.path, "/") == 0 ||
            (cgroup.is_version_1 ? !*read_after(&cgroup, "freezer.state", "FROZEN", text)
                                 : !read_number(&cgroup, "cgroup.events", "frozen ")))
            continue;
        snprintf(name, CGROUP_NAME_SIZE, "%s", cgroup.path);
        return true;
    }
    return false;
}
