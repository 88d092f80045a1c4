#include "sampler/quota.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "target/proc.h"

/* Parts of the quota, for steady use and for a burst. The kernel hands it to processors in slices, so some of
 * it may be out of reach. */
enum {
    STEADY_PART = 2,
    BURST_PART = 4
};

/* The number at `index` in a file; 0 for "max" and for -1. */
static uint64_t read_us(const char *folder, const char *name, int index)
{
    char text[64], *rest = text;
    AUTO_FREE char *path = concat(folder, "/", name, NULL);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    proc_reread(fd, text, sizeof text);
    long long number = strtoll(rest, &rest, 10);
    number = index ? strtoll(rest, NULL, 10) : number;
    return number > 0 ? (uint64_t)number * NS_PER_US : 0;
}

/* In a container the mount may begin below the root of the path, so that only the upper folders exist. */
static void tighten(struct quota *quota, const char *path, bool is_version_1)
{
    AUTO_FREE char *folder = concat("/sys/fs/cgroup", is_version_1 ? "/cpu" : "", path, NULL);
    for (char *end = strchr(folder, '\0'); end; end = strrchr(folder, '/')) {
        *end = '\0';
        struct quota found = {.ns = read_us(folder, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", 0)};
        if (found.ns)
            found.period_ns =
                is_version_1 ? read_us(folder, "cpu.cfs_period_us", 0) : read_us(folder, "cpu.max", 1);
        if (quota_share(&found) < quota_share(quota))
            *quota = found;
    }
}

struct quota quota_find(void)
{
    struct quota quota = {0};
    char text[8192], *rest;
    proc_read(text, sizeof text, "self/cgroup");
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *path = strstr(line, ":/");
        if (path &&
            (strncmp(line, "0::", strlen("0::")) == 0 || strstr(line, ":cpu:") || strstr(line, ":cpu,")))
            tighten(&quota, path + 1, *line != '0');
    }
    return quota;
}

uint64_t quota_share(const struct quota *quota)
{
    return quota->period_ns ? 1000 * quota->ns / quota->period_ns : UINT64_MAX;
}

bool quota_has_room(struct quota *quota, uint64_t used_ns, uint64_t now_ns)
{
    uint64_t elapsed_ns = MIN(now_ns - quota->read_ns, NS_PER_S);
    int64_t earned_ns = (int64_t)(elapsed_ns * quota_share(quota) / 1000 / STEADY_PART);
    int64_t left_ns = quota->left_ns + earned_ns - (int64_t)(used_ns - MIN(quota->used_ns, used_ns));
    quota->left_ns = MIN(MAX(left_ns, -(int64_t)quota->ns / STEADY_PART), (int64_t)quota->ns / BURST_PART);
    quota->used_ns = used_ns;
    quota->read_ns = now_ns;
    return quota->left_ns > 0;
}
