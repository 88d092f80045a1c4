/* Where a value is: in memory, or put together from registers, constants and pieces. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#include "target/memory.h"

enum presence {
    PRESENT,
    OPTIMISED_OUT,
    NOT_YET_SET,
    UNREADABLE,
    UNSUPPORTED,
};

enum {
    MOST_LOOSE_BYTES = 256, /* of a value that is not in memory; the rest of it reads as optimised out */
    MOST_IMPLICIT_POINTERS = 4,
};

/* A pointer that was optimised away, to something whose value is known all the same. */
struct implicit_pointer {
    uint64_t at; /* its offset in `bytes` */
    Dwarf_Die target;
    uint64_t offset;
};

struct value_place {
    enum presence presence;
    bool in_memory;
    uint64_t address; /* in memory, or else the offset in `bytes` */
    uint8_t bytes[MOST_LOOSE_BYTES];
    uint8_t known[MOST_LOOSE_BYTES]; /* the bits of `bytes` that hold */
    struct implicit_pointer pointers[MOST_IMPLICIT_POINTERS];
    size_t pointer_count;
};

static inline struct value_place place_in_memory(uint64_t address)
{
    return (struct value_place){.in_memory = true, .address = address};
}

static inline struct value_place place_absent(enum presence why)
{
    return (struct value_place){.presence = why};
}

struct value_place place_of_bytes(const void *bytes, size_t size);

/* Returns how many bytes from its start on are known. */
size_t place_read(const struct value_place *place, const struct memory *memory, void *buffer, size_t size);

/* Reads `count` bits from bit `first` on into the low end of a zeroed buffer. */
enum presence place_read_bits(const struct value_place *place, const struct memory *memory, uint64_t first,
                              size_t count, void *buffer);

/* Makes `count` bits of `piece`, from bit `first` on, those of `whole` from bit `at` on. */
void place_add_piece(struct value_place *whole, uint64_t at, const struct value_place *piece,
                     const struct memory *memory, uint64_t first, uint64_t count);

/* Whether nothing at all is known of a value that is not in memory. */
bool place_is_empty(const struct value_place *place);

/* The implicit pointer at the start of the place, or NULL. */
const struct implicit_pointer *place_implicit_pointer(const struct value_place *place);
