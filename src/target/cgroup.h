/* What the cgroups of a process do to it, under either version. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    CGROUP_NAME_SIZE = 256
};

struct cpu_limit {
    uint64_t quota_ns, period_ns; /* 0 if there is none */
    uint64_t throttled_ns;        /* since the cgroup was made */
    char cgroup[CGROUP_NAME_SIZE];
};

/* The tightest among its cgroups and those above them. */
struct cpu_limit cgroup_cpu_limit(pid_t pid);

struct memory_limit {
    uint64_t bytes;      /* 0 if there is none */
    uint64_t room_bytes; /* what is free, or holds cached files that can make room */
};

/* The one that leaves the least room. */
struct memory_limit cgroup_memory_limit(pid_t pid);

/* Gives the name of its cgroup if that is frozen. */
bool cgroup_is_frozen(pid_t pid, char name[CGROUP_NAME_SIZE]);
