/* A cgroup may limit tprof's own processor time. Once that is used up the kernel freezes tprof for the rest
 * of a period, and a thread that it had stopped just then stays stopped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct quota {
    uint64_t ns, period_ns; /* 0 if there is none */
    int64_t left_ns;
    uint64_t used_ns, read_ns;
};

/* The tightest among tprof's cgroups and those above them. */
struct quota quota_find(void);

/* In thousandths of a processor; UINT64_MAX if there is none. */
uint64_t quota_share(const struct quota *quota);

/* Whether tprof, whose clock of processor time reads `used_ns`, has lately kept well within it. */
bool quota_has_room(struct quota *quota, uint64_t used_ns, uint64_t now_ns);
