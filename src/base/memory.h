/* A target's memory, wherever it is kept: in a live process, in a copy of a stack, or in a core file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Embedded as the first member of whatever implements it. */
struct memory {
    /* Returns how many bytes from `address` on could be read. Any address is safe. */
    size_t (*read)(const struct memory *memory, uint64_t address, void *buffer, size_t size);
};

static inline bool memory_read(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    return memory->read(memory, address, buffer, size) == size;
}

/* 0 if it cannot be read. */
static inline uint64_t memory_word(const struct memory *memory, uint64_t address)
{
    uint64_t word;
    return memory_read(memory, address, &word, sizeof word) ? word : 0;
}
