/* What a caller's debug information says of the call that made a frame. An optimised function often keeps an
 * argument nowhere, while its caller still knows what it passed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "values/frame_scope.h"

/* Addresses are the process's. Unless the call led straight to `callee_entry`, a tail call lies between,
 * and the call's arguments were another function's. */
struct frame_call {
    struct frame_scope caller;
    Dwarf_Die site;
    uint64_t target; /* by the machine code; 0 for an indirect call */
    uint64_t callee_entry;
};

/* An argument: by its DIE, or with a zeroed one by the register that it came in. */
struct passed {
    Dwarf_Die parameter;
    uint64_t register_number;
};

/* Trades the callee's open scope for the caller's, until call_close. False, with the callee's still open,
 * if the call is not described, or if the callee may have entered itself again through tail calls. */
bool call_open(struct frame_call *call, const struct frame_scope *callee);
void call_close(struct frame_call *call, const struct frame_scope *callee);

/* Expressions to evaluate in the caller. */
bool call_target_expression(struct frame_call *call, Dwarf_Attribute *expression);
bool call_passed_expression(struct frame_call *call, const struct passed *passed,
                            Dwarf_Attribute *expression);

/* Whether the operation is DW_OP_regN or DW_OP_regx. */
bool call_names_register(const Dwarf_Op *op, uint64_t *number);
