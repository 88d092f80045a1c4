/* The writer of each format. Only for the files of reports. */
#pragma once

#include "formats/report/report.h"

void report_write_text(FILE *out, const struct table *table, const struct report_options *options);
void report_write_json(FILE *out, const struct table *table, const enum column_id *columns);
void report_write_csv(FILE *out, const struct table *table, const enum column_id *columns);

/* A row's stack as text, a line for each frame, with recursion collapsed. */
void report_write_frames(FILE *out, const struct row *row);

/* Decimals of a number in JSON and CSV. */
int report_decimals(enum cell_type type);
