/* The table of functions and lines that the Go runtime needs, and that stripping therefore leaves in.
 * It is read as Go 1.18 and later write it. */
#pragma once

#include "elf/elf_file.h"

/* The bytes belong to the file. A zeroed table is empty. */
struct go_table {
    uint64_t function_count, text_start;
    struct bytes names, units, files, values, functions;
};

struct go_table go_table_of(const struct elf_file *file);
