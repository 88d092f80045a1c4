/* What a line table says of where a step should stop. Slow, as symbols_locate is. */
#pragma once

#include "control/live_process.h"

/* Where the arguments of the function that begins at `entry` are in their places, or 0. */
uint64_t line_table_end_of_prologue(struct live_process *process, uint64_t entry);

/* Whether the address is in a row that begins a statement. True where there is no table. */
bool line_table_is_statement(struct live_process *process, uint64_t address);
