/* Prints what inspect/dump.h has collected, the verdict first. The caller checks the stream for errors. */
#pragma once

#include <stdio.h>

struct dump;

void dump_report_text(struct dump *dump, FILE *out);
void dump_report_json(struct dump *dump, FILE *out);
