/* A system call with its arguments, much as strace writes it. The data that it moves is never shown. */
#pragma once

#include "base/phrase.h"
#include "waits/wait_call.h"

void call_add_text(struct phrase *phrase, const struct wait_call *call, const struct memory *memory);

/* The seconds of a timespec, or with a smaller `parts_per_s` of a timeval. False if it cannot be read. */
bool call_read_seconds(const struct memory *memory, uint64_t address, uint64_t parts_per_s, double *seconds);
