/* The pieces of tprof's JSON that several writers share. Each returns a new reference. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "query/columns.h"

/* A string of any bytes: what is not UTF-8 becomes U+FFFD. NULL counts as "". */
json_t *report_json_string(const char *text);

/* {function, file, line, module, inlined} */
json_t *report_json_frame(const char *function, const char *file, uint32_t line, const char *module,
                          bool inlined);

json_t *report_json_frames(const struct row_frame *frames, size_t count, bool marks_common);
json_t *report_json_number(double number, enum cell_type type);

/* Takes the value's reference. */
void report_json_dump(FILE *out, json_t *value);

/* Opens a report's object, with the fields of its summary. */
void report_json_begin(FILE *out, const struct table *table);
