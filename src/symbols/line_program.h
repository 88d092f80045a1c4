/* One unit's table in .debug_line, DWARF 2 to 5. libdw sorts the rows of all sequences together, which takes
 * most of the time to a first report, and mixes the lines of code that the linker dropped (left at address 0)
 * in with those of real code. */
#pragma once

#include "base/ranges.h"
#include "elf/elf_file.h"

struct line_sections {
    struct bytes lines, strings, line_strings;
};

struct line_file {
    const char *name;
    const char *folder; /* NULL for the folder of the compilation */
};

struct line_row {
    uint64_t address;
    uint32_t file, line;
};

struct line_program {
    VEC(struct line_file) files; /* by the numbers that rows and DIEs use */

    struct bytes instructions, operand_counts;
    uint8_t address_step, line_range, opcode_base;
    int8_t line_base;

    VEC(struct line_row) rows; /* a sequence is in order, and closes with a row for its end */
    VEC(size_t) ends;          /* the index of each closing row */
    range_table sequences;     /* a value is an index of `ends` */
};

/* Reads only the header. What is damaged is left empty. */
struct line_program line_program_read(const struct line_sections *sections, uint64_t offset);
void line_program_deinit(struct line_program *program);

/* Makes the rows, but for sequences below `first_code`. A second call does nothing. */
void line_program_run(struct line_program *program, uint64_t first_code);

/* The row that holds `address`, or NULL. The row after it tells where it ends. */
const struct line_row *line_program_find(const struct line_program *program, uint64_t address);
