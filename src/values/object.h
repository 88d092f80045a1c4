/* A value of some type at some place, and the ways from it to its parts and to what it points to. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "values/frame_scope.h"
#include "values/place.h"

struct object {
    struct value_place place;
    Dwarf_Die type;
    unsigned dimension;            /* of an array: how many of its indexes are given already */
    uint32_t first_bit, bit_count; /* of a bit field */
};

enum object_kind {
    OBJECT_SCALAR,
    OBJECT_POINTER,
    OBJECT_RECORD,
    OBJECT_ARRAY,
    OBJECT_ANY, /* for searches */
};

/* A reference stands for what it refers to, here and in all that follows. */
struct object object_of_variable(const struct frame_scope *scope, Dwarf_Die *variable);

enum object_kind object_kind(const struct object *object);

/* In bytes; 0 if it is not known. */
uint64_t object_size(const struct frame_scope *scope, const struct object *object);

/* The bits of a scalar or pointer, extended as its type says. */
enum presence object_read(const struct frame_scope *scope, const struct object *object,
                          unsigned __int128 *bits);

/* False for a null pointer, one that is not known, and one to void, a function or an incomplete type. */
bool object_pointee(const struct frame_scope *scope, const struct object *pointer, struct object *pointee);

bool is_data_member(Dwarf_Die *die);

/* Appends the base classes and data members of a record; of a Rust enum, those of its present variant. */
void object_members(const struct frame_scope *scope, const struct object *record, die_list *members);
struct object object_member(const struct frame_scope *scope, const struct object *record, Dwarf_Die *member);

/* The name of a member, or of a base class; "" for an anonymous struct or union. */
const char *member_name(Dwarf_Die *member);

struct array_shape {
    bool known; /* a flexible array's count is not */
    uint64_t count, first_index, stride;
    bool innermost; /* its elements are of the element type, not rows of it */
    bool of_characters;
};

struct array_shape object_shape(const struct frame_scope *scope, const struct object *array);

/* `index` counts from 0. */
struct object object_element(const struct frame_scope *scope, const struct object *array,
                             const struct array_shape *shape, uint64_t index);
