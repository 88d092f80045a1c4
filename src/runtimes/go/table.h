/* The table of functions and lines that the Go runtime needs, and that stripping therefore leaves in.
 * It is read as Go 1.18 and later write it. Addresses are those of the file. */
#pragma once

#include "base/location.h"
#include "elf/elf_file.h"

/* The bytes belong to the file. A zeroed table is empty. */
struct go_table {
    uint64_t function_count, text_start;
    bool is_before_1_20;
    uint8_t quantum; /* the bytes of code for each unit of a length */
    struct bytes names, units, files, values, functions;
    /* These are empty if the linker's record of the module was not found. */
    uint64_t types_address;
    struct bytes types, details;
};

bool go_is_in(const struct elf_file *file);
struct go_table go_table_of(const struct elf_file *file);

struct go_function {
    uint64_t start, end;
    const char *name;
    struct bytes record;
};

/* In the order of their addresses. False past the last. */
bool go_function_number(const struct go_table *table, uint64_t number, struct go_function *function);
bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function);

/* The bytes between the stack pointer and the return address, or -1. */
int64_t go_frame_size(const struct go_table *table, const struct go_function *function, uint64_t address);

/* If the compiler wrote this function for a `go` statement, the address of the one that it calls; else 0. */
uint64_t go_wrapped(const struct go_table *table, const struct go_function *function);

/* Returns the length of the chain, which is 0 where there are no lines. */
size_t go_locate(const struct go_table *table, uint64_t address, struct location chain[MAX_INLINE_DEPTH]);

/* Gives the code of a function its lines, if it is Go's. */
void go_add_spans(const struct go_table *table, struct code *code);
