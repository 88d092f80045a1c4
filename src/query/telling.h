/* Which few frames of a stack say the most about it. Private to this folder. */
#pragma once

#include "query/finding.h"
#include "query/inquiry.h"

/* Set the first member, and zero the rest. */
struct teller {
    struct inquiry *inquiry;
    uint8_t *marks; /* for each line, once it has been met */
    number_list lines;
};

void teller_deinit(struct teller *teller);

/* The lines of a stack that are of the best sort it has, innermost first: the program's own outside its
 * headers, its own, named ones outside the C library, nameless ones there, or any. They hold until the next
 * call. */
const number_list *teller_lines(struct teller *teller, node_id stack);

/* The first of them whose function's name says more than that it waits. */
line_id teller_wait_line(struct teller *teller, node_id stack);

struct row_frame teller_frame(const struct teller *teller, line_id line);

/* Gives the step the frames of a stack that waits. */
void teller_tell_wait(struct teller *teller, node_id stack, struct finding_step *step);

/* The same for a stack that is in no sample. */
void teller_tell_frames(struct teller *teller, const frame_id *frames, size_t depth,
                        struct finding_step *step);

/* Of equally heavy samples that run: finds the innermost function that half of them have, gives the step
 * its frames, and takes its samples off the list. */
function_id teller_tell_running(struct teller *teller, number_list *tallies, struct finding_step *step);
