/* A thread's registers, and the convention of system calls. `struct registers` holds those that unwinding
 * knows of one frame. `struct cpu` and `struct vectors` hold all of a stopped thread's, as ptrace and core
 * files lay them out; only the functions here look inside them. None of these functions allocates. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "arch/x86_64/machine.h"
#include "base/reader.h"

enum {
    WORD_SIZE = 8,
    CALL_ARGUMENT_COUNT = 6,
};

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint32_t known; /* one bit for each register whose value holds */
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= 1U << number;
}

/* The registers of a system call's arguments. */
extern const uint8_t argument_registers[CALL_ARGUMENT_COUNT];

/* Which registers perf is to sample, and those of a sample. */
uint64_t registers_perf_mask(void);
struct registers registers_from_perf(const uint64_t sampled[REGISTER_COUNT]);

/* Where a register of the interrupted thread lies, from the stack pointer that a signal's handler returns
 * with. */
size_t registers_signal_offset(unsigned number);

/* For a stopped tracee. */
bool cpu_read(pid_t tid, struct cpu *cpu);
void cpu_write(pid_t tid, const struct cpu *cpu);
bool vectors_read(pid_t tid, struct vectors *vectors);

struct registers cpu_registers(const struct cpu *cpu);
uint64_t cpu_pc(const struct cpu *cpu);
uint64_t cpu_sp(const struct cpu *cpu);
uint64_t cpu_thread_pointer(const struct cpu *cpu);

/* The system call by which the thread has entered the kernel, or -1; and its result. */
long cpu_call(const struct cpu *cpu);
int64_t cpu_result(const struct cpu *cpu);
void cpu_set_result(struct cpu *cpu, int64_t result);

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
