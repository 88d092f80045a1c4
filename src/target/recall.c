#include "target/recall.h"

#include <signal.h>
#include <sys/syscall.h>

#include "target/memory.h"
#include "target/proc.h"

enum {
    MOST_SIGNAL_FRAME_BYTES = 16 << 10,
    BLOCK_WORDS = 128,
    MOST_PENDING = 32,
};

bool recall_is_sure(pid_t tid)
{
    struct proc_syscall call;
    return CPU_FORGETS_CALL && proc_read_syscall(tid, tid, &call) && !call.running && call.number >= 0 &&
           call.number != SYS_rt_sigreturn;
}

/* The frame of a signal that has been handled still lies below the stack pointer. */
static bool has_signal_frame(pid_t tid, const struct cpu *cpu)
{
    struct live_memory live = live_memory_of(tid);
    uint64_t words[BLOCK_WORDS], sp = cpu_sp(cpu);
    uint64_t to_pc = registers_signal_offset(REGISTER_PC) - registers_signal_offset(REGISTER_SP);
    for (uint64_t at = sp / sizeof words * sizeof words;
         sp - at < MOST_SIGNAL_FRAME_BYTES && memory_read(&live.memory, at, words, sizeof words);
         at -= sizeof words)
        for (size_t i = 0; i < BLOCK_WORDS && at + i * WORD_SIZE < sp; i++)
            if (words[i] == sp && memory_word(&live.memory, at + i * WORD_SIZE + to_pc) == cpu_pc(cpu))
                return true;
    return false;
}

/* A thread that returns from a handler has the registers of the call that the signal broke into, while the
 * kernel has the first argument of the return. A stack for handlers cannot be searched, and is to be expected
 * wherever SIGSEGV has one. */
static bool may_come_from_handler(pid_t tid, const struct cpu *cpu)
{
    struct proc_status status;
    return !proc_read_status(tid, &status) || status.caught_signals >> (SIGSEGV - 1) & 1 ||
           has_signal_frame(tid, cpu);
}

/* The `syscall` file has the argument, but shows it only while the kernel knows of a call. */
bool recall_call(pid_t tid, struct tracee_stop *stop, bool is_sure)
{
    struct proc_syscall call;
    bool is_forgotten = stop->at == AT_NO_CALL;
    if (!CPU_FORGETS_CALL)
        return true;
    if (is_forgotten && !is_sure && may_come_from_handler(tid, &stop->cpu))
        return false;
    if (is_forgotten)
        cpu_show_call(tid, cpu_call(&stop->cpu));
    bool is_read = proc_read_syscall(tid, tid, &call) && !call.running && call.number == cpu_call(&stop->cpu);
    if (is_forgotten)
        cpu_show_call(tid, -1);
    if (is_read)
        cpu_set_first_argument(&stop->cpu, call.arguments[0]);
    return is_read;
}

bool recall_sees_signal(pid_t tid, const struct tracee_stop *stop)
{
    struct proc_status status;
    if (!CPU_FORGETS_CALL || !proc_read_status(tid, &status))
        return false;
    uint64_t coming = stop->signal ? UINT64_C(1) << (stop->signal - 1) : 0;
    for (uint32_t flags = 0; flags <= PTRACE_PEEKSIGINFO_SHARED; flags++) {
        siginfo_t pending[MOST_PENDING];
        struct __ptrace_peeksiginfo_args which = {.flags = flags, .nr = MOST_PENDING};
        for (long i = ptrace(PTRACE_PEEKSIGINFO, tid, &which, pending); i-- > 0;)
            coming |= UINT64_C(1) << (pending[i].si_signo - 1);
    }
    return coming & status.caught_signals & ~status.blocked_signals;
}
