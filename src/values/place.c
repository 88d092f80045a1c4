#include "values/place.h"

#include <limits.h>
#include <string.h>

enum {
    MOST_LOOSE_BITS = MOST_LOOSE_BYTES * CHAR_BIT
};

struct value_place place_of_bytes(const void *bytes, size_t size)
{
    struct value_place place = {0};
    size = size < MOST_LOOSE_BYTES ? size : MOST_LOOSE_BYTES;
    memcpy(place.bytes, bytes, size);
    memset(place.known, UINT8_MAX, size);
    return place;
}

size_t place_read(const struct value_place *place, const struct memory *memory, void *buffer, size_t size)
{
    if (place->presence != PRESENT)
        return 0;
    if (place->in_memory)
        return memory->read(memory, place->address, buffer, size);
    size_t count = 0;
    for (uint64_t at = place->address; count < size && at < MOST_LOOSE_BYTES && place->known[at] == UINT8_MAX;
         at++)
        ((uint8_t *)buffer)[count++] = place->bytes[at];
    return count;
}

static unsigned bit_at(const uint8_t *bytes, uint64_t index)
{
    return bytes[index / CHAR_BIT] >> index % CHAR_BIT & 1U;
}

static void put_bit(uint8_t *bytes, uint64_t index, unsigned bit)
{
    bytes[index / CHAR_BIT] |= (uint8_t)(bit << index % CHAR_BIT);
}

/* The same value in `bytes`, as far as it has `count` bits from `*first` on, which moves with them. */
static struct value_place loosen(const struct value_place *place, const struct memory *memory,
                                 uint64_t *first, uint64_t count)
{
    if (!place->in_memory) {
        bool inside =
            place->presence == PRESENT && place->address < MOST_LOOSE_BYTES && *first < MOST_LOOSE_BITS;
        *first = inside ? *first + place->address * CHAR_BIT : MOST_LOOSE_BITS;
        return *place;
    }
    uint8_t bytes[MOST_LOOSE_BYTES];
    uint64_t address = place->address + *first / CHAR_BIT;
    *first %= CHAR_BIT;
    size_t size =
        count < MOST_LOOSE_BITS - *first ? (*first + count + CHAR_BIT - 1) / CHAR_BIT : sizeof bytes;
    return place_of_bytes(bytes, memory->read(memory, address, bytes, size));
}

enum presence place_read_bits(const struct value_place *place, const struct memory *memory, uint64_t first,
                              size_t count, void *buffer)
{
    if (place->presence != PRESENT)
        return place->presence;
    enum presence failure = place->in_memory ? UNREADABLE : OPTIMISED_OUT;
    if (!first && count % CHAR_BIT == 0)
        return place_read(place, memory, buffer, count / CHAR_BIT) == count / CHAR_BIT ? PRESENT : failure;
    struct value_place loose = loosen(place, memory, &first, count);
    for (size_t i = 0; i < count; i++) {
        if (first + i >= MOST_LOOSE_BITS || !bit_at(loose.known, first + i))
            return failure;
        put_bit(buffer, i, bit_at(loose.bytes, first + i));
    }
    return PRESENT;
}

void place_add_piece(struct value_place *whole, uint64_t at, const struct value_place *piece,
                     const struct memory *memory, uint64_t first, uint64_t count)
{
    const struct implicit_pointer *pointer = place_implicit_pointer(piece);
    if (pointer && whole->pointer_count < MOST_IMPLICIT_POINTERS) {
        whole->pointers[whole->pointer_count] = *pointer;
        whole->pointers[whole->pointer_count++].at = at / CHAR_BIT;
    }
    struct value_place loose = loosen(piece, memory, &first, count);
    for (; count && at < MOST_LOOSE_BITS && first < MOST_LOOSE_BITS; count--, at++, first++) {
        put_bit(whole->bytes, at, bit_at(loose.bytes, first));
        put_bit(whole->known, at, bit_at(loose.known, first));
    }
}

bool place_is_empty(const struct value_place *place)
{
    static const uint8_t nothing[MOST_LOOSE_BYTES];
    return !place->pointer_count && memcmp(place->known, nothing, sizeof nothing) == 0;
}

const struct implicit_pointer *place_implicit_pointer(const struct value_place *place)
{
    for (size_t i = 0; i < place->pointer_count; i++)
        if (place->pointers[i].at == place->address)
            return &place->pointers[i];
    return NULL;
}
