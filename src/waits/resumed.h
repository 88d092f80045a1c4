/* After a stop the kernel resumes a few calls under the number of restart_syscall. It does not tell which
 * call that was, but the arguments are still in place. */
#pragma once

#include "target/memory.h"
#include "target/proc.h"

/* The number of the call that the thread made, or that of restart_syscall if the evidence is not clear. */
long resumed_call(const struct proc_syscall *call, const struct memory *memory);
