/* The frame that shows a started command's output, lets the user type to it, and asks about ending it. */
#pragma once

#include "session/launch.h"
#include "ui/view.h"

/* Sets `*end_command` if the user, on quitting, wants that. */
void output_pane_open(struct screen *screen, struct launch *launch, bool *end_command);
