#include "elf/module_image.h"

#include <stdio.h>
#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    MAX_SEGMENTS = 256,
    MAX_NOTES_SIZE = 4096,
    MAX_MARK_SIZE = 4096,
};

const Elf64_Phdr *image_segment(const struct image *image, uint32_t type)
{
    VEC_EACH (segment, &image->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

const Elf64_Phdr *image_segment_at(const struct image *image, uint64_t address)
{
    VEC_EACH (segment, &image->segments)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
            return segment;
    return NULL;
}

bool file_read_at(int fd, uint64_t offset, void *buffer, size_t size)
{
    return offset <= INT64_MAX && pread(fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

static void set_mark(struct image *image, uint64_t address, const void *bytes, size_t size)
{
    image->mark_address = address;
    image->mark_size = size;
    image->mark_hash = XXH3_64bits(bytes, size);
}

static void read_build_id(struct image *image, int fd, const Elf64_Phdr *segment)
{
    uint8_t notes[MAX_NOTES_SIZE];
    size_t size = MIN(segment->p_filesz, sizeof notes), alignment = segment->p_align == 8 ? 8 : 4;
    if (!file_read_at(fd, segment->p_offset, notes, size))
        return;
    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
        Elf64_Nhdr note;
        memcpy(&note, notes + at, sizeof note);
        size_t name = at + sizeof note, value = roundup(name + note.n_namesz, alignment);
        if (value + note.n_descsz > size)
            return;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(notes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0 &&
            note.n_descsz <= MAX_BUILD_ID_SIZE) {
            for (size_t i = 0; i < note.n_descsz; i++)
                snprintf(image->build_id + 2 * i, sizeof "ff", "%02x", notes[value + i]);
            if (image_segment_at(image, segment->p_vaddr))
                set_mark(image, segment->p_vaddr + value, notes + value, note.n_descsz);
            return;
        }
        at = roundup(value + note.n_descsz, alignment);
    }
}

/* Code is left out, since a debugger may have written breakpoints into it. */
static void mark_by_headers(struct image *image, int fd)
{
    uint8_t bytes[MAX_MARK_SIZE];
    const Elf64_Phdr *first = image_segment(image, PT_LOAD);
    size_t size = MIN(first->p_filesz, sizeof bytes);
    if (first->p_flags & (PF_X | PF_W))
        size = MIN(size, sizeof image->header + image->segments.count * sizeof *first);
    if (file_read_at(fd, first->p_offset, bytes, size))
        set_mark(image, first->p_vaddr, bytes, size);
}

static bool is_supported(const Elf64_Ehdr *header)
{
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && header->e_ident[EI_CLASS] == ELFCLASS64 &&
           header->e_machine == ARCH_ELF_MACHINE && (header->e_type == ET_EXEC || header->e_type == ET_DYN) &&
           header->e_phentsize == sizeof(Elf64_Phdr) && header->e_phnum > 0 &&
           header->e_phnum <= MAX_SEGMENTS;
}

bool image_read(struct image *image, int fd)
{
    *image = (struct image){.start = UINT64_MAX};
    if (!file_read_at(fd, 0, &image->header, sizeof image->header) || !is_supported(&image->header))
        return false;
    VEC_RESIZE(&image->segments, image->header.e_phnum);
    if (!file_read_at(fd, image->header.e_phoff, image->segments.items,
                      image->segments.count * sizeof(Elf64_Phdr)))
        return false;
    VEC_EACH (segment, &image->segments) {
        if (segment->p_type == PT_LOAD) {
            image->start = MIN(image->start, page_start(segment->p_vaddr));
            image->end = MAX(image->end, page_start(segment->p_vaddr + segment->p_memsz + PAGE_SIZE - 1));
        }
        if (segment->p_type == PT_NOTE && !*image->build_id)
            read_build_id(image, fd, segment);
    }
    if (image->start >= image->end)
        return false;
    if (!image->mark_size)
        mark_by_headers(image, fd);
    return true;
}

void image_deinit(struct image *image)
{
    VEC_FREE(&image->segments);
}

enum image_match image_compare(const struct image *image, const struct memory *memory, uint64_t bias)
{
    uint8_t bytes[MAX_MARK_SIZE];
    if (!image->mark_size || !memory_read(memory, bias + image->mark_address, bytes, image->mark_size))
        return IMAGE_UNKNOWN;
    return XXH3_64bits(bytes, image->mark_size) == image->mark_hash ? IMAGE_SAME : IMAGE_DIFFERS;
}
