/* Writes a profile in the formats of other tools. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/error.h"
#include "query/query.h"

struct export_options {
    struct query query;   /* which samples count, and by which metric; its view and rows do not matter */
    struct profile *base; /* to compare with, or NULL */
    bool lines;           /* folded, speedscope and svg: a frame for each line, not for each function */
};

struct export_data;

struct export_format {
    const char *name;
    const char *help;  /* pass it through _ */
    const char *files; /* the names that mean it, as an extended pattern of fnmatch */
    bool binary;       /* not for a terminal */
    bool compares;     /* it takes a base */
    bool timed;        /* it takes the single samples, in the order of time, not their totals */
    void (*write)(const struct export_data *data, FILE *stream);
};

extern const struct export_format export_formats[];
extern const size_t export_format_count;

/* Or NULL. */
const struct export_format *export_format_of_file(const char *path);

struct output;

/* Selects the samples, and only then begins the output (formats/output.h) and writes to it. The caller closes
 * the output, and learns there whether the writing failed. */
MUST_USE struct error *export_profile(const struct export_format *format, struct profile *profile,
                                      const struct export_options *options, struct output *output);
