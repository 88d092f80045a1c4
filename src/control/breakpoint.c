#include "control/breakpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/compat.h"

bool breakpoints_are_off(void)
{
    const char *value = getenv("TPROF_NO_BREAKPOINTS");
    return value && *value;
}

/* With a period of 1 each hit is an event; with 0 hits are only counted. */
static struct perf_event_attr breakpoint_at(uint64_t address, uint64_t period)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof(struct perf_event_attr),
        .bp_type = HW_BREAKPOINT_X,
        .bp_addr = address,
        .bp_len = sizeof(long),
        .sample_period = period,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        PERF_REMOVE_ON_EXEC,
    };
}

static int open_event(struct perf_event_attr *attributes, pid_t tid)
{
    if (attributes->type == PERF_TYPE_BREAKPOINT && breakpoints_are_off()) {
        errno = EPERM;
        return -1;
    }
    return (int)syscall(SYS_perf_event_open, attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

int breakpoint_open_counter(pid_t tid, uint64_t address)
{
    struct perf_event_attr attributes = breakpoint_at(address, 0);
    attributes.inherit = 1;
    return open_event(&attributes, tid);
}

int breakpoint_open_once(pid_t tid, uint64_t address)
{
    struct perf_event_attr attributes = breakpoint_at(address, 1);
    attributes.disabled = 1;
    int fd = open_event(&attributes, tid);
    if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) != 0)
        close_descriptor(&fd);
    return fd;
}

int breakpoint_open_signalling(pid_t tid, uint64_t address, int signal)
{
    struct perf_event_attr attributes = breakpoint_at(address, 1);
    struct f_owner_ex owner = {.type = F_OWNER_TID, .pid = tid};
    int fd = open_event(&attributes, tid);
    if (fd >= 0 && (fcntl(fd, F_SETOWN_EX, &owner) != 0 || fcntl(fd, F_SETSIG, signal) != 0 ||
                    fcntl(fd, F_SETFL, O_ASYNC) != 0))
        close_descriptor(&fd);
    return fd;
}

bool breakpoint_move_signalling(int fd, uint64_t address)
{
    struct perf_event_attr attributes = breakpoint_at(address, 1);
    return ioctl(fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attributes) == 0;
}

int page_fault_counter_open(pid_t tid, bool with_children)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_PAGE_FAULTS,
        .exclude_kernel = 1,
        .inherit = 1,
        PERF_INHERIT_THREAD(!with_children),
    };
    return open_event(&attributes, tid);
}

uint64_t breakpoint_hits(int fd)
{
    uint64_t hits;
    return fd >= 0 && read(fd, &hits, sizeof hits) == sizeof hits ? hits : 0;
}
