/* The writer of each format. Only for the files of reports and findings. */
#pragma once

#include "formats/report/report.h"

void report_write_text(FILE *out, const struct table *table, const struct report_options *options);
void report_write_json(FILE *out, const struct table *table, const enum column_id *columns);
void report_write_csv(FILE *out, const struct table *table, const enum column_id *columns);

/* A row's stack as text, a line for each frame, with recursion collapsed. */
void report_write_frames(FILE *out, const struct row *row, size_t width);

/* What the table is of, and how far it can be trusted. */
void report_write_head(FILE *out, const struct table *table, size_t width);

/* Decimals of a number in JSON and CSV. */
int report_decimals(enum cell_type type);
