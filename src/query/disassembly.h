/* Turns machine code into text. This is all that the profile knows of x86-64. */
#pragma once

#include "base/location.h"

struct listed_instruction {
    uint64_t address;
    uint32_t size;
    char *text; /* in AT&T syntax, with the name of what it calls or jumps to; the caller frees it */
};

typedef VEC(struct listed_instruction) instruction_list;

/* Appends the code's instructions. A byte that begins none is listed alone. */
void disassemble(const struct code *code, instruction_list *instructions);
