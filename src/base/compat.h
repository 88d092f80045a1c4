/* What the headers of Debian 11 (glibc 2.31, Linux 5.10) lack. The kernel that tprof runs on may have it all
 * the same. The numbers are those of every architecture. */
#pragma once

#include <linux/close_range.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifndef __NR_epoll_pwait2
#define __NR_epoll_pwait2 441
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 __NR_epoll_pwait2
#endif
#ifndef FUTEX_LOCK_PI2
#define FUTEX_LOCK_PI2 13
#endif
#ifndef IORING_ENTER_REGISTERED_RING
#define IORING_ENTER_REGISTERED_RING (1U << 4)
#endif
#ifndef P_PIDFD
#define P_PIDFD ((idtype_t)3)
#endif

#ifndef HAVE_CLOSE_RANGE
#define close_range(first, last, flags) syscall(__NR_close_range, first, last, flags)
#define closefrom(first) close_range(first, ~0U, 0)
#endif

/* Initializers for a perf_event_attr. With old headers, use only one of them in each. */
#ifdef HAVE_STRUCT_PERF_EVENT_ATTR_REMOVE_ON_EXEC
#define PERF_INHERIT_THREAD(is_set) .inherit_thread = (is_set)
#define PERF_REMOVE_ON_EXEC .remove_on_exec = 1
#else
#define PERF_INHERIT_THREAD(is_set) .__reserved_1 = (is_set) ? 2 : 0
#define PERF_REMOVE_ON_EXEC .__reserved_1 = 4
#endif
