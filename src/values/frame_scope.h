/* One frame's place in the debug information, which stays locked while the scope is open. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"
#include "values/types.h"
#include "values/variables.h"

struct frame_scope {
    const struct stack_view *stack;
    const struct full_frame *frame;
    uint64_t pc;        /* in the module's ELF file; in a caller, within the call */
    uint32_t line;      /* that `location` is at, if in its own file; else 0 */
    Dwarf_Die function; /* that has the frame */
    Dwarf_Die location; /* that function, or a call inlined into it */
};

/* False, with nothing to close, where there is no debug information or the frame is only inferred. One scope
 * may be open at a time. */
bool frame_scope_open(struct frame_scope *scope, const struct stack_view *stack, size_t frame,
                      size_t inlined);
void frame_scope_close(const struct frame_scope *scope);

/* Locks again a scope that was closed, so that another could be opened. */
void frame_scope_reopen(const struct frame_scope *scope);

typedef VEC(Dwarf_Die) die_list;

/* Appends the arguments in their order, and then the locals that are in scope at the pc. */
void frame_scope_variables(const struct frame_scope *scope, die_list *variables);

/* Whether the function is still setting up its frame, or has begun to take it down: then the slots that the
 * debug information names for the whole function hold something else. */
bool frame_scope_in_prologue(const struct frame_scope *scope);
bool frame_scope_in_epilogue(const struct frame_scope *scope);

/* Whether gcc has tracked the variables of the frame's function, and only plain calls within the module lie
 * below it. */
bool frame_scope_has_known_callees(const struct frame_scope *scope);

/* The address at which a function is entered, or 0. */
uint64_t function_entry(Dwarf_Die *function);
