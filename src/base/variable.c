#include "base/variable.h"

#include "base/i18n.h"

void variables_add_rest(variable_list *variables, unsigned long rest)
{
    VEC_PUSH(variables, (struct variable){.name = xstrdup("..."),
                                          .type = xstrdup(""),
                                          .value = xasprintf(ngettext("%lu more", "%lu more", rest), rest)});
}

void variable_list_deinit(variable_list *variables)
{
    VEC_EACH (variable, variables) {
        free(variable->name);
        free(variable->type);
        free(variable->value);
    }
    VEC_FREE(variables);
}
