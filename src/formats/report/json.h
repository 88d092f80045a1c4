/* The pieces of tprof's JSON that several writers share. Each returns a new reference. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* A string of any bytes: what is not UTF-8 becomes U+FFFD. NULL counts as "". */
json_t *report_json_string(const char *text);

/* {function, file, line, module, inlined} */
json_t *report_json_frame(const char *function, const char *file, uint32_t line, const char *module,
                          bool inlined);
