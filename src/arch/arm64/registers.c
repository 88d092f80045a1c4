/* Before a stop for a signal, the kernel forgets the system call that the thread was in, and sets it back to
 * make the call again if that is due. The functions here show the thread as it was before that. */
#include "arch/registers.h"

#include <asm/ptrace.h>
#include <elf.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#include "arch/arm64/words.h"
#include "arch/patterns.h"

#define PC_TAG (UINT64_C(1) << 56)

enum {
    FIRST_VECTOR = 64,
    VECTOR_SIZE = 16,
    BREAKPOINT_COUNT = 4,
    BREAKPOINT_ON_INSTRUCTION = 0xf << 5 | 2 << 1, /* its four bytes, outside the kernel */
    THREAD_HEADER_SIZE = 16,
};

const uint8_t argument_registers[CALL_ARGUMENT_COUNT] = {0, 1, 2, 3, 4, 5};

/* perf, ptrace and a signal's frame all have the order of DWARF. */
uint64_t registers_perf_mask(void)
{
    return REGISTER_BIT(REGISTER_COUNT) - 1;
}

struct registers registers_from_perf(const uint64_t sampled[PERF_REGISTER_COUNT])
{
    struct registers registers = {.known = registers_perf_mask()};
    memcpy(registers.value, sampled, sizeof registers.value);
    return registers;
}

bool registers_perf_show_fault(const uint64_t sampled[PERF_REGISTER_COUNT])
{
    (void)sampled;
    return false;
}

size_t registers_signal_offset(unsigned number)
{
    return sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs) + (size_t)number * WORD_SIZE;
}

static bool get_set(pid_t tid, long type, void *set, size_t size)
{
    return ptrace(PTRACE_GETREGSET, tid, type, &(struct iovec){set, size}) == 0;
}

static bool put_set(pid_t tid, long type, const void *set, size_t size)
{
    return ptrace(PTRACE_SETREGSET, tid, type, &(struct iovec){(void *)set, size}) == 0;
}

bool cpu_read(pid_t tid, struct cpu *cpu)
{
    int call = -1;
    *cpu = (struct cpu){0};
    get_set(tid, NT_ARM_SYSTEM_CALL, &call, sizeof call);
    get_set(tid, NT_ARM_TLS, &cpu->thread_pointer, sizeof cpu->thread_pointer);
    bool is_read = get_set(tid, NT_PRSTATUS, &cpu->user, sizeof cpu->user);
    cpu->call = call;
    cpu->is_in_call = call >= 0;
    cpu->first_argument = cpu->user.regs[0];
    return is_read;
}

void cpu_show_call(pid_t tid, long number)
{
    put_set(tid, NT_ARM_SYSTEM_CALL, &(int){(int)number}, sizeof(int));
}

void cpu_write(pid_t tid, const struct cpu *cpu)
{
    put_set(tid, NT_PRSTATUS, &cpu->user, sizeof cpu->user);
    if (cpu->is_in_call)
        cpu_show_call(tid, cpu->call);
}

void cpu_take_note(struct cpu *cpu, uint32_t type, struct bytes note)
{
    if (type == NT_PRSTATUS && note.size == sizeof cpu->user) {
        *cpu = (struct cpu){.call = -1};
        memcpy(&cpu->user, note.data, note.size);
    } else if (type == NT_ARM_TLS && note.size >= sizeof cpu->thread_pointer) {
        memcpy(&cpu->thread_pointer, note.data, sizeof cpu->thread_pointer);
    }
}

/* A thread that is just about to make a call looks the same as one that has been set back, and fares so too.
 */
void cpu_find_call(struct cpu *cpu, const struct memory *memory)
{
    if (cpu->call >= 0)
        return;
    cpu->rewound = code_is_system_call(memory, cpu->user.pc & ~PC_TAG) ? INSTRUCTION_SIZE : 0;
    cpu->first_argument = cpu->rewound ? cpu->user.regs[0] : UINT64_MAX;
    if (cpu->rewound || code_is_system_call(memory, cpu->user.pc - INSTRUCTION_SIZE))
        cpu->call = (int)cpu->user.regs[REGISTER_X8];
}

bool vectors_read(pid_t tid, struct vectors *vectors)
{
    return get_set(tid, NT_FPREGSET, &vectors->user, sizeof vectors->user);
}

struct registers cpu_registers(const struct cpu *cpu)
{
    struct registers registers = {.known = registers_perf_mask()};
    memcpy(registers.value, &cpu->user, sizeof registers.value);
    registers.value[REGISTER_PC] = cpu_pc(cpu);
    return registers;
}

uint64_t cpu_pc(const struct cpu *cpu)
{
    return (cpu->user.pc & ~PC_TAG) + cpu->rewound;
}

uint64_t cpu_sp(const struct cpu *cpu)
{
    return cpu->user.sp;
}

uint64_t cpu_thread_pointer(const struct cpu *cpu)
{
    return cpu->thread_pointer;
}

uint64_t cpu_return_address(const struct cpu *cpu, const struct memory *memory)
{
    (void)memory;
    return return_address_of(cpu->user.regs[REGISTER_LINK]);
}

long cpu_call(const struct cpu *cpu)
{
    return cpu->call;
}

uint64_t cpu_first_argument(const struct cpu *cpu)
{
    return cpu->first_argument;
}

void cpu_set_first_argument(struct cpu *cpu, uint64_t argument)
{
    cpu->first_argument = argument;
}

/* These may go on by restart_syscall. */
static bool has_deadline(const struct cpu *cpu)
{
    return cpu->call == SYS_nanosleep || (cpu->call == SYS_futex && cpu->user.regs[3]) ||
           (cpu->call == SYS_clock_nanosleep && !(cpu->user.regs[1] & TIMER_ABSTIME));
}

int64_t cpu_result(const struct cpu *cpu)
{
    if (!cpu->rewound)
        return (int64_t)cpu->user.regs[0];
    return has_deadline(cpu) && !(cpu->user.pc & PC_TAG) ? -ERESTART_RESTARTBLOCK : -ERESTARTSYS;
}

void cpu_set_result(struct cpu *cpu, int64_t result)
{
    cpu->user.regs[0] = (uint64_t)result;
}

/* The kernel puts restart_syscall in place of the call unless the pc has been changed. A tag is such a
 * change, and the processor drops it on the way back to the thread. */
void cpu_restart_call(pid_t tid, struct cpu *cpu)
{
    cpu->user.pc = cpu->rewound ? cpu->user.pc | PC_TAG : cpu->user.pc - INSTRUCTION_SIZE;
    cpu->user.regs[0] = cpu->first_argument;
    cpu->rewound = INSTRUCTION_SIZE;
    cpu_write(tid, cpu);
}

/* A process has code of one kind only. */
bool cpu_call_is_native(pid_t tid, const struct cpu *cpu)
{
    (void)tid, (void)cpu;
    return true;
}

void cpu_after_call(struct cpu *cpu, uint64_t pc, long number, const uint64_t arguments[CALL_ARGUMENT_COUNT])
{
    memcpy(cpu->user.regs, arguments, CALL_ARGUMENT_COUNT * sizeof *arguments);
    cpu->user.pc = pc;
    cpu->first_argument = arguments[0];
    cpu->call = number;
    cpu->rewound = 0;
}

void cpu_before_call(struct cpu *cpu, uint64_t pc, long number, const uint64_t arguments[CALL_ARGUMENT_COUNT])
{
    cpu_after_call(cpu, pc - INSTRUCTION_SIZE, -1, arguments);
    cpu->user.regs[REGISTER_X8] = (uint64_t)number;
}

/* The number of those that are used, which is 0 if there are none. */
static size_t get_breakpoints(pid_t tid, struct user_hwdebug_state *state)
{
    size_t count = get_set(tid, NT_ARM_HW_BREAK, state, sizeof *state) ? state->dbg_info & UINT8_MAX : 0;
    return count < BREAKPOINT_COUNT ? count : BREAKPOINT_COUNT;
}

/* The kernel reserves a breakpoint for each that is written. */
static bool put_breakpoints(pid_t tid, const struct user_hwdebug_state *state, size_t count)
{
    return put_set(tid, NT_ARM_HW_BREAK, state,
                   offsetof(struct user_hwdebug_state, dbg_regs) + count * sizeof *state->dbg_regs);
}

bool cpu_place_breakpoint(pid_t tid, size_t index, uint64_t address)
{
    struct user_hwdebug_state state;
    if (index >= get_breakpoints(tid, &state))
        return false;
    state.dbg_regs[index].addr = address;
    return put_breakpoints(tid, &state, index + 1);
}

bool cpu_enable_breakpoints(pid_t tid, unsigned mask)
{
    struct user_hwdebug_state state;
    size_t used = 0;
    for (size_t i = 0, count = get_breakpoints(tid, &state); i < count; i++) {
        used = state.dbg_regs[i].addr || state.dbg_regs[i].ctrl & 1 ? i + 1 : used;
        state.dbg_regs[i].ctrl = BREAKPOINT_ON_INSTRUCTION | (mask >> i & 1);
    }
    return !used || put_breakpoints(tid, &state, used);
}

void cpu_pass_breakpoint(pid_t tid, struct cpu *cpu, bool passes)
{
    (void)tid, (void)cpu, (void)passes;
}

struct bytes vectors_bytes(const struct vectors *vectors)
{
    return (struct bytes){(const uint8_t *)vectors->user.vregs, sizeof vectors->user.vregs};
}

struct bytes vectors_register(const struct vectors *vectors, uint64_t number)
{
    return bytes_slice(vectors_bytes(vectors), (uint64_t)(uint32_t)(number - FIRST_VECTOR) * VECTOR_SIZE,
                       VECTOR_SIZE);
}

int64_t thread_data_offset(uint64_t address, uint64_t size, uint64_t alignment)
{
    (void)size;
    return (int64_t)(THREAD_HEADER_SIZE + (address - THREAD_HEADER_SIZE) % alignment);
}
