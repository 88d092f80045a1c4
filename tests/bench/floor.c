/* floor PID COUNT: the least that a sample by ptrace can cost. Stops the thread COUNT times, a millisecond
 * apart, copies its registers and 8 KiB of stack, and resumes it. It stays attached, keeps off the thread's
 * processor, and spins for each stop, so that the thread never waits for it to wake. */
#include <sched.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static int part_ways(pid_t pid, cpu_set_t *allowed)
{
    cpu_set_t ours, theirs;
    CPU_ZERO(&ours);
    CPU_SET(sched_getcpu(), &ours);
    if (sched_getaffinity(pid, sizeof *allowed, allowed) != 0)
        return -1;
    CPU_XOR(&theirs, allowed, &ours);
    return sched_setaffinity(0, sizeof ours, &ours) | sched_setaffinity(pid, sizeof theirs, &theirs);
}

int main(int argc, char **argv)
{
    cpu_set_t allowed;
    pid_t pid = argc == 3 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
    if (!pid || part_ways(pid, &allowed) != 0 || ptrace(PTRACE_SEIZE, pid, 0, 0) != 0)
        return EXIT_FAILURE;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        static char stack[8192];
        struct user_regs_struct registers;
        usleep(1000);
        if (ptrace(PTRACE_INTERRUPT, pid, 0, 0) != 0)
            return EXIT_FAILURE;
        while (waitpid(pid, NULL, __WALL | WNOHANG) == 0)
            continue;
        if (ptrace(PTRACE_GETREGS, pid, 0, &registers) != 0)
            return EXIT_FAILURE;
        struct iovec ours = {stack, sizeof stack}, theirs = {(void *)registers.rsp, sizeof stack};
        if (process_vm_readv(pid, &ours, 1, &theirs, 1, 0) <= 0 || ptrace(PTRACE_CONT, pid, 0, 0) != 0)
            return EXIT_FAILURE;
    }
    return sched_setaffinity(pid, sizeof allowed, &allowed) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
