/* Compressed sections. They are inflated from file to file, a piece at a time, so that only the pages which
 * are read afterwards take memory, and so that the work can be abandoned. */
#pragma once

#include <stdatomic.h>

#include "elf/elf_file.h"

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_ZLIB,
    COMPRESSION_ZSTD,
    COMPRESSION_UNKNOWN,
};

struct packed_section {
    enum compression compression;
    uint64_t offset, packed_size; /* in the file, after any header */
    uint64_t size;                /* when inflated */
};

struct packed_section packed_section_of(const struct section *section);

/* Writes the section of `file_fd` to `out_fd`, and gives its XXH3_64bits. False if it is damaged, if it
 * cannot be written, or once `cancelled` is set. */
bool inflate_section(int file_fd, const struct packed_section *section, int out_fd, uint64_t *checksum,
                     const atomic_bool *cancelled);
