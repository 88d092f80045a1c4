/* The frames of one stack as a list, innermost first, with recursion collapsed. Zeroed, it shows none. */
#pragma once

#include "query/query.h"
#include "ui/view.h"

/* A frame that shows. In a recursion, those of its innermost turn stand for all turns. */
struct frame_entry {
    size_t frame;
    uint32_t turns; /* on the first frame of a turn; else 0 */
    bool in_cycle;
};

struct frames {
    struct list list;
    const struct row *row; /* or NULL */
    VEC(struct frame_entry) entries;
    bool expanded;
    struct selector origin; /* the line that the stacks were chosen by */

    bool chosen; /* the user has moved, to the frame so far from the root */
    size_t height;

    int function_width, place_width; /* while it is drawn */
    const char *search;
};

void frames_deinit(struct frames *frames);

/* The row must live until the next call. Until the user moves, the selection is the origin's frame, or else
 * the innermost of the program's own. */
void frames_show(struct frames *frames, const struct row *row, const struct selector *origin);

/* After the user has moved in its list. */
void frames_moved(struct frames *frames);

/* NULL if there is none. */
const struct row_frame *frames_at(const struct frames *frames, size_t index);
const struct row_frame *frames_selected(const struct frames *frames);

void frames_draw(struct frames *frames, struct rect area, bool focused, const char *search);
