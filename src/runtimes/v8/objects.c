/* The types of V8's objects, and its arrays and strings. */
#include <limits.h>
#include <sys/param.h>

#include "base/text.h"
#include "runtimes/v8/v8.h"

enum {
    MAP_TYPE = 12,
    ARRAY_LENGTH = 8,
    WEAK_BIT = 2,
    WRAPPED_FUNCTION = 8,
    STRING_LENGTH = 12,
    STRING_FIRST = 16,  /* its characters, or the string or the resource that has them */
    STRING_SECOND = 24, /* the rest of a pair, the offset of a slice, or the characters of a resource */
    MOST_LINKS = 4,
    MOST_PIECES = 64,

    /* In a string's type. */
    FORM_MASK = 7,
    FORM_PLAIN = 0,
    FORM_PAIR = 1,
    FORM_EXTERNAL = 2,
    FORM_SLICE = 3,
    IS_NARROW = 8,
    IS_UNCACHED = 16,
};

static uint32_t type_in(const struct v8 *v8, uint64_t map)
{
    uint16_t type;
    return v8_is_object(map) && memory_read(v8->base.memory, map - 1 + MAP_TYPE, &type, sizeof type)
               ? type
               : V8_NO_TYPE;
}

/* A map is an object too, whose own map is the one of all maps. */
uint32_t v8_type_of(const struct v8 *v8, uint64_t object)
{
    uint64_t map = v8_is_object(object) ? v8_field(v8, object, 0) : 0;
    return v8_is_object(map) && type_in(v8, v8_field(v8, map, 0)) == v8->is.map_type ? type_in(v8, map)
                                                                                     : V8_NO_TYPE;
}

uint64_t v8_as(const struct v8 *v8, uint64_t object, uint32_t type)
{
    return type && v8_type_of(v8, object) == type ? object : 0;
}

uint64_t v8_length(const struct v8 *v8, uint64_t array)
{
    return (uint32_t)v8_integer(v8_field(v8, array, ARRAY_LENGTH));
}

struct reader v8_read_table(struct v8 *v8, uint64_t table)
{
    uint32_t type = v8_type_of(v8, table);
    bool is_table = type == v8->is.bytes_type || (type && type == v8->is.trusted_bytes_type);
    size_t size = is_table ? MIN(v8_length(v8, table), V8_MOST_TABLE_BYTES) : 0;
    VEC_RESERVE(&v8->table, size);
    const struct memory *memory = v8->base.memory;
    return (struct reader){v8->table.items,
                           size ? memory->read(memory, table - 1 + V8_ARRAY_ITEMS, v8->table.items, size) : 0,
                           false};
}

uint64_t v8_item(const struct v8 *v8, uint64_t array, uint64_t index)
{
    uint64_t item = v8_is_object(array) && index < v8_length(v8, array)
                        ? v8_field(v8, array, V8_ARRAY_ITEMS + index * WORD_SIZE) & ~(uint64_t)WEAK_BIT
                        : 0;
    return v8_as(v8, item, v8->is.wrapper_type) ? v8_field(v8, item, WRAPPED_FUNCTION) : item;
}

static uint32_t length_of(const struct v8 *v8, uint64_t string)
{
    return (uint32_t)v8_field(v8, string, STRING_LENGTH);
}

struct v8_characters v8_characters_of(const struct v8 *v8, uint64_t string)
{
    uint32_t count = v8_is_object(string) ? length_of(v8, string) : 0;
    uint64_t offset = 0;
    for (unsigned links = 0; links < MOST_LINKS; links++, string = v8_field(v8, string, STRING_FIRST)) {
        uint32_t type = v8_type_of(v8, string), form = type & FORM_MASK, width = type & IS_NARROW ? 1 : 2;
        if (type >= v8->is.first_other_type || offset + count > length_of(v8, string) ||
            (form == FORM_EXTERNAL && type & IS_UNCACHED))
            break;
        if (form == FORM_PLAIN || form == FORM_EXTERNAL)
            return (struct v8_characters){
                (form == FORM_PLAIN ? string - 1 + STRING_FIRST : v8_field(v8, string, STRING_SECOND)) +
                    offset * width,
                count, width};
        if (form == FORM_SLICE)
            offset += (uint32_t)v8_integer(v8_field(v8, string, STRING_SECOND));
    }
    return (struct v8_characters){0};
}

/* A name that V8 has inferred is a tree of pairs. */
bool v8_read_string(const struct v8 *v8, uint64_t string, char *text, size_t size)
{
    uint16_t units[PATH_MAX];
    uint64_t rest[MOST_PIECES] = {string};
    *text = '\0';
    for (size_t waiting = 1, steps = 1; waiting; steps++) {
        string = rest[--waiting];
        uint32_t type = v8_type_of(v8, string);
        if (type < v8->is.first_other_type && (type & FORM_MASK) == FORM_PAIR && steps < MOST_PIECES) {
            rest[waiting++] = v8_field(v8, string, STRING_SECOND);
            rest[waiting++] = v8_field(v8, string, STRING_FIRST);
            continue;
        }
        struct v8_characters characters = v8_characters_of(v8, string);
        size_t used = strlen(text), count = MIN(characters.count, MIN(size - used, ARRAY_SIZE(units)));
        if (!characters.width ||
            !memory_read(v8->base.memory, characters.address, units, count * characters.width)) {
            *text = '\0';
            return !v8_is_moving(v8, string);
        }
        text_from_units(text + used, size - used, units, count, characters.width);
    }
    return true;
}
