/* A variable as text: plain data. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"

/* Text comes from the target: pass it through text_printable. */
struct variable {
    char *name;  /* "amount", "next", "[3]", "*p" */
    char *type;  /* as the source writes it */
    char *value; /* one line; for a struct, an array or a pointer to one, with a summary of what is inside */
    bool is_argument;
    bool known; /* false if `value` says why there is none, as "<optimised out>" does */
    bool has_children;
};

typedef VEC(struct variable) variable_list;

enum {
    MAX_CHILDREN = 256 /* of one variable; a last entry named "..." counts the rest */
};

/* Adds that last entry. */
void variables_add_rest(variable_list *variables, unsigned long rest);

void variable_list_deinit(variable_list *variables);
