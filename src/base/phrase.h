/* One line of text of bounded length, built piece by piece. What does not fit is dropped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/memory.h"

enum {
    PHRASE_SIZE = 1024,
    MOST_QUOTED = 200,
};

/* A zeroed one is empty. */
struct phrase {
    size_t length;
    char text[PHRASE_SIZE];
};

void phrase_add(struct phrase *phrase, const char *format, ...) PRINTF_LIKE(2, 3);

/* Goes back to an earlier length. */
void phrase_cut(struct phrase *phrase, size_t length);

/* Adds bytes between two quotes, with the escapes of C, and "..." behind them if there are more. */
void phrase_add_quoted(struct phrase *phrase, char quote, const char *bytes, size_t size, bool more);

/* Adds up to `most` bytes, at most MOST_QUOTED, of the C string at `address`. False if none can be read. */
bool phrase_add_c_string(struct phrase *phrase, const struct memory *memory, uint64_t address, size_t most);
