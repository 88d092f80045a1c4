/* Values as one line of text. */
#pragma once

#include <stdbool.h>

#include "base/phrase.h"
#include "values/object.h"

enum value_detail {
    VALUE_BRIEF, /* for a list of arguments */
    VALUE_FULL,  /* with long strings, and a summary of what a pointer points to */
};

/* Returns false if the text only says why there is no value. */
bool value_add_text(struct phrase *phrase, const struct frame_scope *scope, const struct object *object,
                    enum value_detail detail);
