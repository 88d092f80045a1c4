/* A pane with the source around one line. */
#pragma once

#include "session/session.h"
#include "ui/draw.h"
#include "ui/view.h"

struct source_spot {
    const char *function, *file, *module; /* none is NULL; `file` is "" without line numbers */
    uint32_t line;
    bool is_of_earlier_build;    /* its number is of no use in a file that has changed since */
    const struct source *source; /* NULL while it is being read, and without line numbers */
    const uint32_t *path;        /* lines to mark as taken, or NULL */
    size_t path_length;
};

/* With a rule on top that names the place. Says why there is no source, or that it is newer. */
void source_pane_draw(struct rect area, const struct source_spot *spot);

/* For ACTION_EDIT: opens the line in the editor, or says why not. */
void source_pane_edit(struct screen *screen, const struct source_spot *spot);

/* The lines that the pane can use, up to `most`. */
int source_pane_height(const struct source_spot *spot, int width, int most);
