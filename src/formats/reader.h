/* What every reader of a format has in common. Readers are handed a file's bytes as they arrive. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/vec.h"
#include "profile/profile.h"

enum {
    READER_MAX_DEPTH = 1 << 16, /* frames of a stack */
    /* Compressed data may inflate to this much, and this many times its size beyond. */
    READER_INFLATION_ALLOWANCE = 64 << 20,
    READER_INFLATION_RATIO = 200,
};

/* No time, and no sum of weights in a file or of several, passes this (nine years), so that sums cannot
 * overflow. */
#define READER_MAX_NS (UINT64_C(1) << 58)

/* One file on its way into a profile. */
struct reading {
    struct profile *profile;
    const char *name;          /* for messages */
    char *warning;             /* or NULL */
    uint64_t length_ns;        /* of a recording, if that is known beforehand */
    VEC(uint64_t) member_ends; /* in the inflated bytes of a gzip file, where another member follows */
    char *rights; /* of the file's author, which replace any that it claims; or NULL to believe it */
};

/* Replaces the warning, here and in the profile's notes. */
void reading_warn(struct reading *reading, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds a note that names the file to the profile: something to know about it, though nothing is wrong. */
void reading_note(struct reading *reading, const char *format, ...) PRINTF_LIKE(2, 3);

MUST_USE struct error *reading_check_inflation(const struct reading *reading, uint64_t compressed_size,
                                               uint64_t inflated_size);
/* Each reader bounds the weights of its own file. This bounds them with those that were there. */
MUST_USE struct error *reading_check_weights(const struct reading *reading);
MUST_USE struct error *reading_unknown_format(const struct reading *reading);

/* The first member of each reader's state. */
struct file_reader {
    struct error *(*take)(struct file_reader *reader, const uint8_t *bytes, size_t size);
    struct error *(*finish)(struct file_reader *reader);
    void (*destroy)(struct file_reader *reader);
};

/* Chooses one of the others by the first bytes. */
struct file_reader *reader_of_any_format(struct reading *reading, bool may_be_gzipped);

struct file_reader *reader_of_gzip(struct reading *reading);
struct file_reader *reader_of_recording(struct reading *reading);
struct file_reader *reader_of_pprof(struct reading *reading);
struct file_reader *reader_of_text(struct reading *reading);

/* Takes NULL too. */
void reader_destroy(struct file_reader *reader);
