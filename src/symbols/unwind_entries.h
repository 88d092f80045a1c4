/* The bounds of functions as the unwind tables give them, for code that has no symbols. */
#pragma once

#include "elf/elf_file.h"
#include "symbols/ranges.h"

/* Adds a range for each entry of .eh_frame and .debug_frame. */
void unwind_entries_read(const struct elf_file *file, range_table *entries);
