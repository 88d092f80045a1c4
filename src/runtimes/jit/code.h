/* The pieces of code that a JIT has announced. A JIT reuses memory, so the latest piece at an address counts.
 */
#pragma once

#include "base/location.h"
#include "base/strings.h"

struct jit_piece {
    uint64_t start, size;
    struct location function;      /* without a line */
    size_t first_span, span_count; /* among the spans of all, by address */
    uint64_t bytes_offset;         /* of its machine code in the jitdump, or 0 */
};

struct jit_code {
    struct strings *pool;
    VEC(struct jit_piece) pieces;
    VEC(struct code_span) spans;
    struct dict pages;
    VEC(struct jit_link) links;
};

struct jit_code jit_code_in(struct strings *pool);
void jit_code_deinit(struct jit_code *code);

/* The function that a runtime's label stands for, as its programmers would write it. */
struct location jit_code_parse_label(struct jit_code *code, const char *label);

/* Unless it is beyond the limits of size. */
void jit_code_add(struct jit_code *code, struct jit_piece piece);

/* NULL if there is none. Valid until the next is added. */
const struct jit_piece *jit_code_find(const struct jit_code *code, uint64_t address);
