/* Puts findings into words. All results are translated and printable, and the caller frees them. */
#pragma once

#include <stdio.h>

#include "query/finding.h"
#include "query/summary.h"

/* The name in JSON. */
const char *finding_kind_name(enum finding_kind kind);

/* A finding in one or two sentences: the symptom, and the cause or the remedy. */
struct finding_words {
    char *first, *second; /* the second may be "" */
};

enum wordiness {
    WORDS_FULL,
    WORDS_BRIEF, /* without the names of functions whose lines are known */
    WORDS_TERSE, /* and threads and processes by their names alone */
};

struct finding_words finding_words(const struct finding *finding, enum audience reader,
                                   enum wordiness wordiness);
void finding_words_deinit(struct finding_words *words);

/* The sentence of one step, and the one that follows the last step, which may be "". */
char *finding_step_words(const struct finding *finding, size_t index);
char *finding_closing_words(const struct finding *finding, enum audience reader);

/* report.c. A table of VIEW_FINDINGS; text is wrapped to the width. */
void findings_write_text(FILE *out, const struct table *table, size_t width);
void findings_write_json(FILE *out, const struct table *table);
