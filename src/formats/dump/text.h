/* What the parts of a dump's text share. */
#pragma once

#include <stdio.h>

#include "formats/dump/report.h"
#include "formats/wait_words.h"

enum {
    DUMP_INDENT = 2,
    DUMP_DETAIL_INDENT = 8,
};

/* Control bytes are escaped. */
void dump_print_line(FILE *out, int indent, const char *format, ...) PRINTF_LIKE(3, 4);
void dump_print_holds(FILE *out, int indent, const struct inspected_thread *thread);

/* `details` may be NULL. */
void dump_print_stack(FILE *out, const inspected_frames *frames, const struct frame_details *details,
                      bool cut);

/* The caller frees these. */
char *dump_describe_place(const struct location *location, const char *module_path);
char *dump_describe_followed(const struct followed_thread *thread);

void dump_print_tasks(FILE *out, const struct inspection *inspection);

/* The first few groups, with a line for their place and one for what they do. */
void dump_sum_up_goroutines(FILE *out, const struct inspection *inspection, size_t most);

void dump_print_verdict(FILE *out, const struct dump *dump);
