#include "values/object.h"

#include <limits.h>

#include "values/expression.h"

enum {
    MOST_DIMENSIONS = 16
};

static struct value_place pointed_place(const struct frame_scope *scope, const struct object *pointer)
{
    const struct implicit_pointer *implicit = place_implicit_pointer(&pointer->place);
    if (implicit) {
        Dwarf_Die target = implicit->target;
        struct value_place place = expression_locate(scope, &target);
        place.address += implicit->offset;
        return place;
    }
    uint64_t address = 0;
    enum presence presence =
        place_read_bits(&pointer->place, scope->stack->memory, 0, sizeof address * CHAR_BIT, &address);
    return presence == PRESENT ? place_in_memory(address) : place_absent(presence);
}

/* Fortran keeps an array of unknown shape behind a descriptor, which is not read. */
static struct object settle(const struct frame_scope *scope, struct object object)
{
    Dwarf_Die plain = type_peel(object.type);
    if (type_is_reference(plain)) {
        object = (struct object){.place = pointed_place(scope, &object), .type = type_of(&plain)};
        plain = type_peel(object.type);
    }
    if (plain.addr && dwarf_hasattr(&plain, DW_AT_data_location))
        object.place = place_absent(UNSUPPORTED);
    return object;
}

struct object object_of_variable(const struct frame_scope *scope, Dwarf_Die *variable)
{
    return settle(scope,
                  (struct object){.place = expression_locate(scope, variable), .type = type_of(variable)});
}

enum object_kind object_kind(const struct object *object)
{
    Dwarf_Die plain = type_peel(object->type);
    if (die_tag(&plain) == DW_TAG_pointer_type)
        return OBJECT_POINTER;
    if (die_tag(&plain) == DW_TAG_array_type)
        return OBJECT_ARRAY;
    return type_is_record(plain) ? OBJECT_RECORD : OBJECT_SCALAR;
}

uint64_t object_size(const struct frame_scope *scope, const struct object *object)
{
    if (object_kind(object) != OBJECT_ARRAY)
        return type_size(object->type);
    struct array_shape shape = object_shape(scope, object);
    return shape.count * shape.stride;
}

enum presence object_read(const struct frame_scope *scope, const struct object *object,
                          unsigned __int128 *bits)
{
    uint64_t count = object->bit_count ? object->bit_count : type_size(object->type) * CHAR_BIT;
    uint64_t unused = sizeof *bits * CHAR_BIT - count;
    *bits = 0;
    if (!count || count > sizeof *bits * CHAR_BIT)
        return object->place.presence == PRESENT ? UNSUPPORTED : object->place.presence;
    enum presence presence =
        place_read_bits(&object->place, scope->stack->memory, object->first_bit, count, bits);
    unsigned encoding = type_encoding(object->type);
    if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char)
        *bits = (unsigned __int128)((__int128)(*bits << unused) >> unused);
    return presence;
}

bool object_pointee(const struct frame_scope *scope, const struct object *pointer, struct object *pointee)
{
    Dwarf_Die plain = type_peel(pointer->type);
    struct object found = {.place = pointed_place(scope, pointer), .type = type_of(&plain)};
    *pointee = settle(scope, found);
    return pointee->place.presence == PRESENT && (pointee->place.address || !pointee->place.in_memory) &&
           object_size(scope, pointee);
}

/* Before DWARF 4 a bit field was counted from the high end of a unit of storage. Compilers still do. */
static uint64_t first_bit_of(Dwarf_Die *member, uint64_t bit_count)
{
    uint64_t first = 0, unit_size = type_size(type_of(member));
    if (die_number(member, DW_AT_data_bit_offset, &first) || !die_number(member, DW_AT_bit_offset, &first))
        return first;
    die_number(member, DW_AT_byte_size, &unit_size);
    return unit_size * CHAR_BIT - first - bit_count;
}

struct object object_member(const struct frame_scope *scope, const struct object *record, Dwarf_Die *member)
{
    struct object object = {.place = record->place, .type = type_of(member)};
    uint64_t offset = 0, bit_count = 0;
    if (!die_number(member, DW_AT_data_member_location, &offset) &&
        dwarf_hasattr(member, DW_AT_data_member_location) &&
        !expression_number(scope, member, DW_AT_data_member_location, &record->place, &object.place.address))
        object.place =
            place_absent(record->place.in_memory ? UNREADABLE : OPTIMISED_OUT); /* a virtual base */
    die_number(member, DW_AT_bit_size, &bit_count);
    uint64_t first_bit = first_bit_of(member, bit_count);
    object.place.address += offset + first_bit / CHAR_BIT;
    object.first_bit = first_bit % CHAR_BIT;
    object.bit_count = (uint32_t)bit_count;
    return settle(scope, object);
}

bool is_data_member(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_inheritance ||
           (dwarf_tag(die) == DW_TAG_member && !die_flag(die, DW_AT_declaration));
}

/* One of 128 bits comes as a block. */
static bool read_discriminant(Dwarf_Die *variant, unsigned __int128 *value)
{
    Dwarf_Attribute attribute;
    Dwarf_Block block;
    uint64_t number;
    *value = 0;
    if (die_number(variant, DW_AT_discr_value, &number))
        *value = number;
    else if (dwarf_formblock(dwarf_attr(variant, DW_AT_discr_value, &attribute), &block) == 0 &&
             block.length <= sizeof *value)
        memcpy(value, block.data, block.length);
    else
        return false;
    return true;
}

/* The variant with the discriminant's value, or else the one that has no value. */
static Dwarf_Die present_variant(const struct frame_scope *scope, const struct object *record,
                                 Dwarf_Die *part)
{
    Dwarf_Die member = die_reference(part, DW_AT_discr), found = {0};
    unsigned __int128 value = 0;
    unsigned __int128 mask = ~value, wanted;
    if (member.addr) {
        struct object discriminant = object_member(scope, record, &member);
        uint64_t size = type_size(discriminant.type);
        if (!size || size > sizeof mask || object_read(scope, &discriminant, &value) != PRESENT)
            return found;
        mask >>= (sizeof mask - size) * CHAR_BIT;
    }
    DIE_EACH_CHILD (variant, part) {
        if (dwarf_tag(&variant) != DW_TAG_variant)
            continue;
        if (!read_discriminant(&variant, &wanted))
            found = variant;
        else if (((wanted ^ value) & mask) == 0)
            return variant;
    }
    return found;
}

void object_members(const struct frame_scope *scope, const struct object *record, die_list *members)
{
    Dwarf_Die plain = type_peel(record->type);
    DIE_EACH_CHILD (child, &plain) {
        if (is_data_member(&child))
            VEC_PUSH(members, child);
        if (dwarf_tag(&child) != DW_TAG_variant_part)
            continue;
        Dwarf_Die variant = present_variant(scope, record, &child);
        DIE_EACH_CHILD (member, &variant)
            if (is_data_member(&member))
                VEC_PUSH(members, member);
    }
}

const char *member_name(Dwarf_Die *member)
{
    Dwarf_Die type = type_of(member);
    return die_name(dwarf_tag(member) == DW_TAG_inheritance ? &type : member);
}

/* Outermost first, which in Fortran is the last index. */
static size_t list_dimensions(Dwarf_Die *array, Dwarf_Die ranges[MOST_DIMENSIONS])
{
    size_t count = 0;
    bool reversed = dwarf_arrayorder(array) == DW_ORD_col_major;
    DIE_EACH_CHILD (range, array) {
        if (dwarf_tag(&range) != DW_TAG_subrange_type || count == MOST_DIMENSIONS)
            continue;
        if (reversed)
            memmove(ranges + 1, ranges, count * sizeof *ranges);
        ranges[reversed ? 0 : count] = range;
        count++;
    }
    return count;
}

static bool count_of(const struct frame_scope *scope, Dwarf_Die *range, uint64_t *count)
{
    if (expression_number(scope, range, DW_AT_count, NULL, count))
        return true;
    uint64_t last, first = array_lower_bound(range);
    if (!expression_number(scope, range, DW_AT_upper_bound, NULL, &last) ||
        (dwarf_hasattr(range, DW_AT_lower_bound) && !die_number(range, DW_AT_lower_bound, &first)))
        return false;
    *count = last + 1 - first;
    return true;
}

struct array_shape object_shape(const struct frame_scope *scope, const struct object *array)
{
    Dwarf_Die plain = type_peel(array->type), ranges[MOST_DIMENSIONS];
    size_t dimensions = list_dimensions(&plain, ranges);
    struct array_shape shape = {.stride = type_size(type_of(&plain)),
                                .innermost = array->dimension + 1 == dimensions};
    if (array->dimension >= dimensions || !count_of(scope, &ranges[array->dimension], &shape.count))
        return (struct array_shape){0};
    for (size_t i = array->dimension + 1; i < dimensions; i++) {
        uint64_t count;
        if (!count_of(scope, &ranges[i], &count))
            return (struct array_shape){0};
        shape.stride *= count;
    }
    shape.known = true;
    shape.first_index = array_lower_bound(&ranges[array->dimension]);
    shape.of_characters = shape.innermost && type_is_character(type_of(&plain));
    return shape;
}

struct object object_element(const struct frame_scope *scope, const struct object *array,
                             const struct array_shape *shape, uint64_t index)
{
    struct object element = *array;
    element.place.address += index * shape->stride;
    element.dimension++;
    if (!shape->innermost)
        return element;
    Dwarf_Die plain = type_peel(array->type);
    return settle(scope, (struct object){.place = element.place, .type = type_of(&plain)});
}
