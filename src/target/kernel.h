/* What the kernel tells of its own functions, and what their names say about a thread that waits in them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/activity.h"
#include "base/vec.h"

struct kernel_symbols;

/* It takes a tenth of a second. NULL if the addresses are hidden from us. Any thread may use the result. */
struct kernel_symbols *kernel_symbols_read(void);

/* Takes NULL too. */
void kernel_symbols_destroy(struct kernel_symbols *symbols);

/* The function that holds the address, or NULL. */
const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address);

enum {
    KERNEL_STACK_SIZE = 8192,
    KERNEL_NAME_SIZE = 128,
};

/* The functions of a thread that sleeps, innermost first and a line each. False without the right to them. */
bool kernel_read_stack(pid_t tid, char names[KERNEL_STACK_SIZE]);

/* The one that it waits in, which anyone may read who may trace it. False if it is not known. */
bool kernel_read_wait(pid_t tid, char name[KERNEL_NAME_SIZE]);

/* For an uninterruptible sleep in that function. */
enum kernel_work kernel_work_of_wait(const char *function, bool is_in_call);
