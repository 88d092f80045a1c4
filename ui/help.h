/* The help screen, made from the table of actions. */
#pragma once

#include "ui/view.h"

/* `group` is that of the view that it was asked from. */
void help_open(struct screen *screen, enum key_group group, const struct hint *hints);
