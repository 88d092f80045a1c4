/* A thread's registers, and the convention of system calls. `struct registers` holds those that unwinding
 * knows of one frame. `struct cpu` and `struct vectors` hold all of a stopped thread's, as ptrace and core
 * files lay them out; only the functions here look inside them. None of these functions allocates. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "arch/machine.h"
#include "base/memory.h"
#include "base/reader.h"

enum {
    WORD_SIZE = 8,
    CALL_ARGUMENT_COUNT = 6,
    HAS_LINK_REGISTER = RETURN_SIZE == 0,
};

/* Results that the kernel keeps to itself; only a tracer or a core file has them. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR = 513,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516,
};

#define REGISTER_BIT(number) (UINT64_C(1) << (number))

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint64_t known; /* one bit for each register whose value holds */
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= REGISTER_BIT(number);
}

/* The registers of a system call's arguments. */
extern const uint8_t argument_registers[CALL_ARGUMENT_COUNT];

/* Which registers perf is to sample, and those of a sample. */
uint64_t registers_perf_mask(void);
struct registers registers_from_perf(const uint64_t sampled[PERF_REGISTER_COUNT]);

/* For a sample that was taken in the kernel: whether a fault has brought the thread there. */
bool registers_perf_show_fault(const uint64_t sampled[PERF_REGISTER_COUNT]);

/* Where a register of the interrupted thread lies, from the stack pointer that a signal's handler returns
 * with. */
size_t registers_signal_offset(unsigned number);

/* For a stopped tracee. */
bool cpu_read(pid_t tid, struct cpu *cpu);
void cpu_write(pid_t tid, const struct cpu *cpu);
bool vectors_read(pid_t tid, struct vectors *vectors);

/* For a note of a core file. That of type NT_PRSTATUS comes first, and is given as its registers alone. */
void cpu_take_note(struct cpu *cpu, uint32_t type, struct bytes note);

/* With CPU_FORGETS_CALL, at a stop for a signal: the first finds the call by the code at the pc, but not the
 * first argument of one that has ended. The second has the kernel know of a call, or with -1 of none. */
void cpu_find_call(struct cpu *cpu, const struct memory *memory);
void cpu_show_call(pid_t tid, long number);

struct registers cpu_registers(const struct cpu *cpu);
uint64_t cpu_pc(const struct cpu *cpu);
uint64_t cpu_sp(const struct cpu *cpu);
uint64_t cpu_thread_pointer(const struct cpu *cpu);

/* At the entry of a function. */
uint64_t cpu_return_address(const struct cpu *cpu, const struct memory *memory);

/* The system call by which the thread has entered the kernel, or -1; and its result. */
long cpu_call(const struct cpu *cpu);
int64_t cpu_result(const struct cpu *cpu);
void cpu_set_result(struct cpu *cpu, int64_t result);
uint64_t cpu_first_argument(const struct cpu *cpu);
void cpu_set_first_argument(struct cpu *cpu, uint64_t argument);

/* Has the stopped tracee make that same call again, and not restart_syscall. */
void cpu_restart_call(pid_t tid, struct cpu *cpu);

/* Whether that call follows this convention, and not that of 32-bit code. */
bool cpu_call_is_native(pid_t tid, const struct cpu *cpu);

/* These put the thread before the system call that ends at `pc`, and behind it. */
void cpu_before_call(struct cpu *cpu, uint64_t pc, long number,
                     const uint64_t arguments[CALL_ARGUMENT_COUNT]);
void cpu_after_call(struct cpu *cpu, uint64_t pc, long number, const uint64_t arguments[CALL_ARGUMENT_COUNT]);

/* A tracee's hardware breakpoints: the address of one, and a bit for each that is to fire. */
bool cpu_place_breakpoint(pid_t tid, size_t index, uint64_t address);
bool cpu_enable_breakpoints(pid_t tid, unsigned mask);

/* Whether the tracee's next instruction runs without firing a breakpoint. */
void cpu_pass_breakpoint(pid_t tid, struct cpu *cpu, bool passes);

/* One vector register by its DWARF number, or nothing; and all of them. */
struct bytes vectors_register(const struct vectors *vectors, uint64_t number);
struct bytes vectors_bytes(const struct vectors *vectors);

/* Where an executable's thread-local data lies from the thread pointer, by its segment. */
int64_t thread_data_offset(uint64_t address, uint64_t size, uint64_t alignment);
