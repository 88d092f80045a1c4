/* Evaluates the DWARF expressions of one frame. Whatever is not known for certain comes out as absent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "values/frame_scope.h"
#include "values/place.h"

/* Where a variable is at the frame's pc, by its location or its constant value. */
struct value_place expression_locate(const struct frame_scope *scope, Dwarf_Die *variable);

/* The number that an attribute of `die` gives: a constant, an expression, or another variable. An expression
 * begins with the address of `object` on its stack, unless that is NULL. */
bool expression_number(const struct frame_scope *scope, Dwarf_Die *die, unsigned attribute,
                       const struct value_place *object, uint64_t *number);
