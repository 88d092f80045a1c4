/* Types as the debug information describes them. A DIE that is zeroed stands for void. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/phrase.h"

/* How far a chain of DIEs is followed. Only damaged debug information has a longer one. */
enum {
    MAX_DIE_DEPTH = 32
};

#define DIE_EACH_CHILD(child, parent) \
    for (Dwarf_Die child = die_first_child(parent); child.addr; die_next(&child))

Dwarf_Die die_first_child(Dwarf_Die *parent);
void die_next(Dwarf_Die *die);

/* These follow abstract origins and specifications. */
Dwarf_Die die_reference(Dwarf_Die *die, unsigned attribute);
bool die_flag(Dwarf_Die *die, unsigned attribute);
bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *number);
const char *die_name(Dwarf_Die *die); /* "" without one */

/* 0 for void. */
int die_tag(Dwarf_Die *die);

/* The type of a variable or member; what a pointer points to; the element of an array. */
Dwarf_Die type_of(Dwarf_Die *die);

/* Without typedefs and qualifiers. */
Dwarf_Die type_peel(Dwarf_Die type);

/* Whether the type, or a typedef on the way to it, has a name that matches an extended glob. */
bool type_is_called(Dwarf_Die type, const char *pattern);

/* In bytes; 0 where it is not fixed or not known. */
uint64_t type_size(Dwarf_Die type);

/* The DW_ATE_ of a base type or an enum, or 0. */
unsigned type_encoding(Dwarf_Die type);

bool type_is_character(Dwarf_Die type);
bool type_is_record(Dwarf_Die type);
bool type_is_reference(Dwarf_Die type);

/* The index of the first element, for a DW_TAG_subrange_type. */
uint64_t array_lower_bound(Dwarf_Die *range);

void type_add_name(struct phrase *phrase, Dwarf_Die type);
