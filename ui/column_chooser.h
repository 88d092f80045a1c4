/* The list in which the user chooses a view's columns. */
#pragma once

#include "query/views.h"
#include "ui/view.h"

/* Changes `columns` as the user goes. */
void column_chooser_open(struct screen *screen, enum view_id view, struct column_list *columns);

/* Unless it is there, puts it beside the one that is nearest to it in the table of columns. */
void column_list_add(struct column_list *columns, enum column_id id);
