#include "arch/registers.h"

#include <asm/perf_regs.h>
#include <elf.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <ucontext.h>

enum {
    SYSCALL_OPCODE = 0x050f,
    SYSCALL_SIZE = 2,
    DEBUG_CONTROL = 7,
    BREAKPOINT_COUNT = 4,
    FIRST_VECTOR = 17,
    VECTOR_SIZE = 16,
};

#define PLACES(name, perf, signal) \
    { \
        offsetof(struct user_regs_struct, name) / WORD_SIZE, PERF_REG_X86_##perf, REG_##signal \
    }

/* By DWARF number: the place in ptrace's layout, in perf's and in a signal's frame. */
static const struct {
    uint8_t user, perf, signal;
} places[REGISTER_COUNT] = {
    PLACES(rax, AX, RAX),  PLACES(rdx, DX, RDX),  PLACES(rcx, CX, RCX),  PLACES(rbx, BX, RBX),
    PLACES(rsi, SI, RSI),  PLACES(rdi, DI, RDI),  PLACES(rbp, BP, RBP),  PLACES(rsp, SP, RSP),
    PLACES(r8, R8, R8),    PLACES(r9, R9, R9),    PLACES(r10, R10, R10), PLACES(r11, R11, R11),
    PLACES(r12, R12, R12), PLACES(r13, R13, R13), PLACES(r14, R14, R14), PLACES(r15, R15, R15),
    PLACES(rip, IP, RIP),
};

const uint8_t argument_registers[CALL_ARGUMENT_COUNT] = {REGISTER_RDI, REGISTER_RSI, REGISTER_RDX,
                                                         REGISTER_R10, REGISTER_R8,  REGISTER_R9};

uint64_t registers_perf_mask(void)
{
    uint64_t mask = UINT64_C(1) << PERF_REG_X86_FLAGS;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        mask |= UINT64_C(1) << places[number].perf;
    return mask;
}

/* The segments, between the flags and r8, are not sampled. */
struct registers registers_from_perf(const uint64_t sampled[PERF_REGISTER_COUNT])
{
    struct registers registers = {0};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        unsigned place = places[number].perf;
        registers_set(&registers, number,
                      sampled[place > PERF_REG_X86_IP ? place - (PERF_REG_X86_R8 - PERF_REG_X86_CS) : place]);
    }
    return registers;
}

bool registers_perf_show_fault(const uint64_t sampled[PERF_REGISTER_COUNT])
{
    return sampled[PERF_REG_X86_FLAGS] & RESUME_FLAG;
}

size_t registers_signal_offset(unsigned number)
{
    return offsetof(ucontext_t, uc_mcontext.gregs) + places[number].signal * sizeof(greg_t);
}

bool cpu_read(pid_t tid, struct cpu *cpu)
{
    return ptrace(PTRACE_GETREGS, tid, 0, &cpu->user) == 0;
}

void cpu_write(pid_t tid, const struct cpu *cpu)
{
    ptrace(PTRACE_SETREGS, tid, 0, &cpu->user);
}

void cpu_take_note(struct cpu *cpu, uint32_t type, struct bytes note)
{
    if (type == NT_PRSTATUS && note.size == sizeof cpu->user)
        memcpy(&cpu->user, note.data, note.size);
}

/* The kernel forgets nothing here. */
void cpu_find_call(struct cpu *cpu, const struct memory *memory)
{
    (void)cpu, (void)memory;
}

void cpu_show_call(pid_t tid, long number)
{
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, orig_rax), number);
}

bool vectors_read(pid_t tid, struct vectors *vectors)
{
    return ptrace(PTRACE_GETFPREGS, tid, 0, &vectors->user) == 0;
}

struct registers cpu_registers(const struct cpu *cpu)
{
    struct registers registers = {0};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        registers_set(&registers, number, ((const unsigned long long *)&cpu->user)[places[number].user]);
    return registers;
}

uint64_t cpu_pc(const struct cpu *cpu)
{
    return cpu->user.rip;
}

uint64_t cpu_sp(const struct cpu *cpu)
{
    return cpu->user.rsp;
}

uint64_t cpu_thread_pointer(const struct cpu *cpu)
{
    return cpu->user.fs_base;
}

uint64_t cpu_return_address(const struct cpu *cpu, const struct memory *memory)
{
    return memory_word(memory, cpu->user.rsp);
}

uint64_t cpu_first_argument(const struct cpu *cpu)
{
    return cpu->user.rdi;
}

void cpu_set_first_argument(struct cpu *cpu, uint64_t argument)
{
    cpu->user.rdi = argument;
}

long cpu_call(const struct cpu *cpu)
{
    return (long)cpu->user.orig_rax;
}

int64_t cpu_result(const struct cpu *cpu)
{
    return (int64_t)cpu->user.rax;
}

void cpu_set_result(struct cpu *cpu, int64_t result)
{
    cpu->user.rax = (uint64_t)result;
}

/* This result turns back into EINTR if a handler runs, so a real signal interrupts as it always did. */
void cpu_restart_call(pid_t tid, struct cpu *cpu)
{
    cpu_set_result(cpu, -ERESTARTNOHAND);
    cpu_write(tid, cpu);
}

bool cpu_call_is_native(pid_t tid, const struct cpu *cpu)
{
    return (ptrace(PTRACE_PEEKTEXT, tid, cpu->user.rip - sizeof(long), 0) >> 48 & 0xffff) == SYSCALL_OPCODE;
}

void cpu_after_call(struct cpu *cpu, uint64_t pc, long number, const uint64_t arguments[CALL_ARGUMENT_COUNT])
{
    for (size_t i = 0; i < CALL_ARGUMENT_COUNT; i++)
        ((unsigned long long *)&cpu->user)[places[argument_registers[i]].user] = arguments[i];
    cpu->user.rip = pc;
    cpu->user.orig_rax = (uint64_t)number;
}

void cpu_before_call(struct cpu *cpu, uint64_t pc, long number, const uint64_t arguments[CALL_ARGUMENT_COUNT])
{
    cpu_after_call(cpu, pc - SYSCALL_SIZE, -1, arguments);
    cpu->user.rax = (uint64_t)number;
}

static bool set_debug_register(pid_t tid, size_t index, uint64_t value)
{
    return ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg) + index * WORD_SIZE, value) == 0;
}

bool cpu_place_breakpoint(pid_t tid, size_t index, uint64_t address)
{
    return set_debug_register(tid, index, address);
}

bool cpu_enable_breakpoints(pid_t tid, unsigned mask)
{
    uint64_t control = 0;
    for (unsigned i = 0; i < BREAKPOINT_COUNT; i++)
        control |= (mask >> i & 1) << (2 * i);
    return set_debug_register(tid, DEBUG_CONTROL, control);
}

void cpu_pass_breakpoint(pid_t tid, struct cpu *cpu, bool passes)
{
    cpu->user.eflags = (cpu->user.eflags & ~(uint64_t)RESUME_FLAG) | (passes ? RESUME_FLAG : 0);
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, eflags), cpu->user.eflags);
}

struct bytes vectors_bytes(const struct vectors *vectors)
{
    return (struct bytes){(const uint8_t *)vectors->user.xmm_space, sizeof vectors->user.xmm_space};
}

/* Those of the x87 come next. They are never read, since theirs is another format than the variable's. */
struct bytes vectors_register(const struct vectors *vectors, uint64_t number)
{
    return bytes_slice(vectors_bytes(vectors), (uint64_t)(uint32_t)(number - FIRST_VECTOR) * VECTOR_SIZE,
                       VECTOR_SIZE);
}

int64_t thread_data_offset(uint64_t address, uint64_t size, uint64_t alignment)
{
    return -(int64_t)(size + (-address - size) % alignment);
}
