/* What a stop has to find out again about a system call, where the kernel has forgotten it
 * (CPU_FORGETS_CALL). It serves tracee.c and mend.c, and allocates nothing. */
#pragma once

#include "target/tracee.h"

/* For a thread that has just been seized: whether it is inside a call, whose end its next stop will be. */
bool recall_is_sure(pid_t tid);

/* Gives the stop the first argument of the call that has just ended. False if that cannot be known, and the
 * call must not be made again. */
bool recall_call(pid_t tid, struct tracee_stop *stop, bool is_sure);

/* Whether a handler is about to run. It could not end a call that has been set back to begin again. */
bool recall_sees_signal(pid_t tid, const struct tracee_stop *stop);
