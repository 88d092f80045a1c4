/* What identifies an ELF image and says how it is loaded, read from a file or from a process. Every number
 * in an image is untrusted. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

#include "arch/registers.h"
#include "base/memory.h"
#include "base/vec.h"

enum {
    MAX_BUILD_ID_SIZE = 64
};

struct image {
    Elf64_Ehdr header;
    VEC(Elf64_Phdr) segments;
    uint64_t start, end; /* of all that is loaded, in whole pages */
    char build_id[2 * MAX_BUILD_ID_SIZE + 1];
    /* Bytes that loading leaves alone and that tell it from other images: the build id, else its headers. */
    uint64_t mark_address, mark_hash;
    size_t mark_size;
};

/* False unless the file has all of those bytes. */
bool file_read_at(int fd, uint64_t offset, void *buffer, size_t size);

/* False unless the file is a program or library for this processor. The caller calls image_deinit either way.
 */
bool image_read(struct image *image, int fd);
void image_deinit(struct image *image);

/* The first segment of a type, or NULL. */
const Elf64_Phdr *image_segment(const struct image *image, uint32_t type);

/* The loaded segment that holds an address of the file, or NULL. */
const Elf64_Phdr *image_segment_at(const struct image *image, uint64_t address);

enum image_match {
    IMAGE_DIFFERS,
    IMAGE_UNKNOWN, /* the memory cannot be read */
    IMAGE_SAME,
};

enum image_match image_compare(const struct image *image, const struct memory *memory, uint64_t bias);

/* A memfd with an ELF file rebuilt from the image whose header is loaded at `address`, or -1. Its sections
 * are those that can be told from the segments: code, unwind tables and dynamic symbols. */
int image_rebuild(const struct memory *memory, uint64_t address);

/* A memfd with a copy of the ELF file that begins at `offset` of another file, or -1. */
int image_extract(int outer, uint64_t offset);

/* A memfd with a copy of `size` bytes of memory, or -1. */
int image_copy(const struct memory *memory, uint64_t address, uint64_t size);

static inline uint64_t page_start(uint64_t address)
{
    return address & -PAGE_SIZE;
}
