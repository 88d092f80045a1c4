/* What a command line asks for, checked as a whole, in the terms of the folders that do the work. */
#pragma once

#include "cli/arguments.h"
#include "formats/report/report.h"
#include "query/views.h"
#include "session/session.h"

/* It points into its arguments and into itself, so it must not move. */
struct request {
    const struct arguments *arguments;
    bool on_screen;                /* else the result is printed */
    const char *core, *executable; /* either may be NULL */
    const struct export_format *export_format;
    struct session_options session;
    struct query query;
    struct report_options report;
    const char *output; /* NULL for standard output */
    uint64_t runs;

    const char *traced_function; /* whose paths are traced before any sampling, or NULL */
    uint64_t tracing_ns;
    bool only_traces;

    struct column_list columns;
    VEC(struct narrowing) narrowings;
    VEC(struct source_map) source_maps;
};

/* `has_terminal`: standard output is one. Call request_deinit whatever the result. */
MUST_USE struct error *request_init(struct request *request, const struct arguments *arguments,
                                    bool has_terminal);
void request_deinit(struct request *request);
