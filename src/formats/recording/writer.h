/* Turns a profile's tables and a flow of samples into the blocks of a recording. */
#pragma once

#include <stdio.h>

#include "formats/recorder.h"

struct writer;

struct writer *writer_create(struct profile *profile, const struct recorder_options *options);
void writer_destroy(struct writer *writer);

/* Writes the file header. Errors are the stream's to keep. */
void writer_begin(struct writer *writer, FILE *stream);

/* These only keep what they are given, until the next flush. */
void writer_skip_to(struct writer *writer, uint64_t from_ns);
void writer_add_sample(struct writer *writer, const struct sample *sample);
void writer_add_snapshot(struct writer *writer, const struct sample *sample,
                         const struct snapshot_arguments *arguments, size_t count);

/* Whether so much is kept that it is time for a flush. */
bool writer_is_full(const struct writer *writer);

/* The last flush also writes what must come only once, and marks the end. */
void writer_flush(struct writer *writer, bool last);

uint64_t writer_bytes(const struct writer *writer);
