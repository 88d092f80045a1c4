#include "target/calls.h"

#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/compat.h"

static const char *const names[] = {
#include "target/syscall_names.inc"
};

/* Calls with two ends, such as splice, may wait for either, and so have no use. */
static const struct call calls[] = {
    [SYS_read] = {"fpn", WAIT_NONE, USE_READ, CALL_CUT_BUFFER},
    [SYS_pread64] = {"fpnn", WAIT_NONE, USE_READ, CALL_CUT_BUFFER},
    [SYS_readv] = {"fpd", WAIT_NONE, USE_READ, CALL_CUT_VECTOR},
    [SYS_preadv] = {"fpdn", WAIT_NONE, USE_READ, CALL_CUT_VECTOR},
    [SYS_preadv2] = {"fpdn", WAIT_NONE, USE_READ, CALL_CUT_VECTOR},
    [SYS_write] = {"fpn", WAIT_NONE, USE_WRITE, CALL_CUT_BUFFER},
    [SYS_pwrite64] = {"fpnn", WAIT_NONE, USE_WRITE, CALL_CUT_BUFFER},
    [SYS_writev] = {"fpd", WAIT_NONE, USE_WRITE, CALL_CUT_VECTOR},
    [SYS_pwritev] = {"fpdn", WAIT_NONE, USE_WRITE, CALL_CUT_VECTOR},
    [SYS_pwritev2] = {"fpdn", WAIT_NONE, USE_WRITE, CALL_CUT_VECTOR},
    [SYS_getrandom] = {"pnx", WAIT_NONE, USE_NONE, CALL_CUT_RANDOM},
    [SYS_sendfile] = {"ffpn", WAIT_NONE, USE_NONE, CALL_CUT_SENDFILE},
    [SYS_copy_file_range] = {"fpfpn", WAIT_NONE, USE_NONE, CALL_CUT_COPY},
    [SYS_splice] = {"fpfpnx", WAIT_NONE, USE_NONE, CALL_CUT_SPLICE},
    [SYS_tee] = {"ffnx", WAIT_NONE, USE_NONE, CALL_RESTARTS},
    [SYS_vmsplice] = {"fpnx", WAIT_NONE, USE_OTHER, CALL_RESTARTS},

    [SYS_openat] = {"fsx", WAIT_FILE, USE_OPEN, CALL_RESTARTS},
    [SYS_close] = {"f", WAIT_NONE, USE_NONE, CALL_HAS_ACTED},
    [SYS_newfstatat] = {"fspx", WAIT_NONE, USE_NONE, CALL_RESTARTS},
    [SYS_statx] = {"fsxxp", WAIT_NONE, USE_NONE, CALL_RESTARTS},
    [SYS_getdents64] = {"fpn", WAIT_NONE, USE_OTHER, CALL_RESTARTS},
    [SYS_ioctl] = {"fxp", WAIT_NONE, USE_OTHER, CALL_RESTARTS},
    [SYS_fsync] = {"f", WAIT_NONE, USE_OTHER, CALL_RESTARTS},
    [SYS_fdatasync] = {"f", WAIT_NONE, USE_OTHER, CALL_RESTARTS},
    [SYS_sync_file_range] = {"fnnx", WAIT_NONE, USE_OTHER, CALL_RESTARTS},
    [SYS_fallocate] = {"fxnn", WAIT_NONE, USE_OTHER, CALL_RESTARTS},
    [SYS_ftruncate] = {"fn", WAIT_NONE, USE_OTHER, CALL_RESTARTS},
    [SYS_flock] = {"fL", WAIT_FILE_LOCK, USE_OTHER, CALL_RESUMES},
    [SYS_fcntl] = {"fFp", WAIT_FILE_LOCK, USE_OTHER, CALL_RESUMES},

    [SYS_accept] = {"fpp", WAIT_ACCEPT, USE_ACCEPT, CALL_RESTARTS},
    [SYS_accept4] = {"fppx", WAIT_ACCEPT, USE_ACCEPT, CALL_RESTARTS},
    [SYS_connect] = {"fpd", WAIT_SOCKET, USE_CONNECT, CALL_RESTARTS},
    [SYS_recvfrom] = {"fpnMpp", WAIT_SOCKET, USE_READ, CALL_CUT_BUFFER},
    [SYS_recvmsg] = {"fpM", WAIT_SOCKET, USE_READ, CALL_CUT_MESSAGE},
    [SYS_recvmmsg] = {"fpdMt", WAIT_SOCKET, USE_READ, CALL_CUT_MESSAGES},
    [SYS_sendto] = {"fpnMpd", WAIT_SOCKET, USE_WRITE, CALL_CUT_BUFFER},
    [SYS_sendmsg] = {"fpM", WAIT_SOCKET, USE_WRITE, CALL_CUT_MESSAGE},
    [SYS_sendmmsg] = {"fpdM", WAIT_SOCKET, USE_WRITE, CALL_CUT_MESSAGES},

    [SYS_ppoll] = {"pdt", WAIT_POLL, USE_NONE, CALL_RESUMES},
    [SYS_pselect6] = {"dpppt", WAIT_POLL, USE_NONE, CALL_RESUMES},
    [SYS_epoll_pwait] = {"fpdm", WAIT_POLL, USE_NONE, CALL_RESTARTS},
    [SYS_epoll_pwait2] = {"fpdt", WAIT_POLL, USE_NONE, CALL_RESTARTS},
    [SYS_io_uring_enter] = {"fddx", WAIT_POLL, USE_NONE, CALL_CUT_RING},
    [SYS_io_getevents] = {"pnnpt", WAIT_NONE, USE_NONE, CALL_CUT_EVENTS},
    [SYS_io_pgetevents] = {"pnnpt", WAIT_NONE, USE_NONE, CALL_CUT_EVENTS},

    [SYS_futex] = {"pXdt", WAIT_FUTEX, USE_NONE, CALL_RESUMES},
    [SYS_nanosleep] = {"tp", WAIT_SLEEP, USE_NONE, CALL_RESUMES},
    [SYS_clock_nanosleep] = {"Cxtp", WAIT_SLEEP, USE_NONE, CALL_RESUMES},
    [SYS_restart_syscall] = {NULL, WAIT_NONE, USE_NONE, CALL_RESUMES},
    [SYS_rt_sigsuspend] = {"p", WAIT_SIGNAL, USE_NONE, CALL_RESUMES},
    [SYS_rt_sigtimedwait] = {"ppt", WAIT_SIGNAL, USE_NONE, CALL_RESTARTS},
    [SYS_wait4] = {"dpxp", WAIT_CHILD, USE_NONE, CALL_RESUMES},
    [SYS_waitid] = {"ddpx", WAIT_CHILD, USE_NONE, CALL_RESUMES},
    [SYS_clone] = {"xp", WAIT_NONE, USE_NONE, CALL_RESUMES},
    [SYS_clone3] = {"pn", WAIT_NONE, USE_NONE, CALL_RESUMES},
    [SYS_semop] = {"dpn", WAIT_SEMAPHORE, USE_NONE, CALL_RESTARTS},
    [SYS_semtimedop] = {"dpnt", WAIT_SEMAPHORE, USE_NONE, CALL_RESTARTS},
    [SYS_msgrcv] = {"dpnnx", WAIT_NONE, USE_NONE, CALL_RESUMES},
    [SYS_msgsnd] = {"dpnx", WAIT_NONE, USE_NONE, CALL_RESUMES},
    [SYS_mq_timedreceive] = {"fpnpt", WAIT_NONE, USE_NONE, CALL_RESUMES},
    [SYS_mq_timedsend] = {"fpndt", WAIT_NONE, USE_NONE, CALL_RESUMES},

#ifdef SYS_open /* newer processors have only the successors of these */
    [SYS_open] = {"sx", WAIT_FILE, USE_OPEN, CALL_RESTARTS},
    [SYS_stat] = {"sp", WAIT_NONE, USE_NONE, CALL_RESTARTS},
    [SYS_poll] = {"pdm", WAIT_POLL, USE_NONE, CALL_RESUMES},
    [SYS_select] = {"dpppv", WAIT_POLL, USE_NONE, CALL_RESUMES},
    [SYS_epoll_wait] = {"fpdm", WAIT_POLL, USE_NONE, CALL_RESTARTS},
    [SYS_pause] = {"", WAIT_SIGNAL, USE_NONE, CALL_RESUMES},
    [SYS_vfork] = {"", WAIT_CHILD, USE_NONE, CALL_RESUMES},
#endif
};

const struct call *call_of(long number)
{
    static const struct call unknown;
    return (size_t)number < ARRAY_SIZE(calls) ? &calls[number] : &unknown;
}

const char *call_name(long number)
{
    if (number < 0)
        return "";
    return (size_t)number < ARRAY_SIZE(names) && names[number] ? names[number] : "unknown";
}

int call_argument(const struct call *call, const char *letters)
{
    const char *found = call->arguments ? strpbrk(call->arguments, letters) : NULL;
    return found ? (int)(found - call->arguments) : -1;
}
