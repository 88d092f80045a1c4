#include "symbols/dwarf_image.h"

#include <dwarf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/reader.h"
#include "symbols/background.h"
#include "symbols/cache.h"
#include "symbols/inflate.h"

#define MAX_SECTION_SIZE (UINT64_C(8) << 30)

enum {
    MAX_INFLATION = 100,             /* real sections grow 2 to 10 times */
    ALWAYS_INFLATED_SIZE = 16 << 20, /* whatever the ratio */
    MIN_CACHED_SIZE = 64 << 10,
    MAX_CACHED_ID_LENGTH = 64,
    SECTION_NAME_SIZE = 24,
};

/* The DIEs are more than half of the work, so they have a thread to themselves. */
enum group {
    GROUP_DIES,
    GROUP_LINES,
    GROUP_VALUES,
    GROUP_COUNT
};

static const struct {
    char name[SECTION_NAME_SIZE];
    enum group group;
} KINDS[] = {
    {".debug_info", GROUP_DIES},       {".debug_str", GROUP_LINES},    {".debug_str_offsets", GROUP_LINES},
    {".debug_abbrev", GROUP_LINES},    {".debug_line", GROUP_LINES},   {".debug_line_str", GROUP_LINES},
    {".debug_aranges", GROUP_LINES},   {".debug_addr", GROUP_LINES},   {".debug_ranges", GROUP_LINES},
    {".debug_rnglists", GROUP_LINES},  {".debug_types", GROUP_LINES},  {".debug_loc", GROUP_VALUES},
    {".debug_loclists", GROUP_VALUES}, {".debug_frame", GROUP_VALUES},
};

enum {
    KIND_INFO,
    KIND_STR,
    KIND_STR_OFFSETS,
    KIND_COUNT = ARRAY_SIZE(KINDS)
};

struct headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[KIND_COUNT + 2]; /* after the null section and that of the names */
    char names[KIND_COUNT + 1][SECTION_NAME_SIZE];
};

struct part {
    struct packed_section packed; /* of size 0 if there is none */
    size_t start, end;            /* in the image: whole pages, followed by one of zeros */
    size_t offset;                /* of the first byte */
    bool is_unreadable;
};

struct section_loader {
    struct dwarf_image *image;
    enum group group;
    struct background job;
    bool is_done;
};

struct dwarf_image {
    int file_fd;
    char *cache_prefix; /* NULL for a file without a build id */
    const atomic_bool *cancelled;
    struct part parts[KIND_COUNT];
    struct section_loader loaders[GROUP_COUNT];
    uint8_t *bytes;
    size_t size, page_size;
    Elf *elf;
    Dwarf *dwarf;
};

/* Two files with one build id may differ, as before and after dwz, and the target may have forged one. */
static char *cache_prefix_of(const struct elf_file *file)
{
    AUTO_FREE char *build_id = elf_file_build_id(file);
    struct stat status;
    if (!*build_id || fstat(file->fd, &status) != 0)
        return NULL;
    int64_t identity[] = {(int64_t)status.st_ino, status.st_size, status.st_ctim.tv_sec,
                          status.st_ctim.tv_nsec};
    return xasprintf("%.*s-%016" PRIx64, MAX_CACHED_ID_LENGTH, build_id,
                     XXH3_64bits(identity, sizeof identity));
}

static int inflate_part(const struct dwarf_image *image, size_t kind)
{
    const struct packed_section *packed = &image->parts[kind].packed;
    AUTO_CLOSE int cache_fd = image->cache_prefix && packed->size >= MIN_CACHED_SIZE ? cache_open() : -1;
    uint64_t checksum;
    if (cache_fd >= 0) {
        AUTO_FREE char *name = xasprintf("%s%s", image->cache_prefix, KINDS[kind].name);
        int fd = cache_find(cache_fd, name, packed->size);
        if (fd >= 0)
            return fd;
        fd = cache_begin(cache_fd, packed->size);
        if (fd >= 0 && inflate_section(image->file_fd, packed, fd, &checksum, image->cancelled)) {
            cache_commit(cache_fd, fd, name, checksum);
            return fd;
        }
        close_descriptor(&fd);
    }
    int fd = memfd_create(KINDS[kind].name, MFD_CLOEXEC);
    if (fd >= 0 && !inflate_section(image->file_fd, packed, fd, &checksum, image->cancelled))
        close_descriptor(&fd);
    return fd;
}

static bool map_part(const struct dwarf_image *image, size_t kind)
{
    const struct part *part = &image->parts[kind];
    bool is_packed = part->packed.compression != COMPRESSION_NONE;
    AUTO_CLOSE int inflated_fd = is_packed ? inflate_part(image, kind) : -1;
    if (is_packed && inflated_fd < 0)
        return false;
    off_t offset = is_packed ? 0 : (off_t)(part->packed.offset - (part->offset - part->start));
    return mmap(image->bytes + part->start, part->end - part->start, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, is_packed ? inflated_fd : image->file_fd,
                offset) != MAP_FAILED;
}

static void load_group(void *context)
{
    const struct section_loader *loader = context;
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        struct part *part = &loader->image->parts[kind];
        if (KINDS[kind].group == loader->group && part->packed.size)
            part->is_unreadable = !map_part(loader->image, kind);
    }
}

static void finish_group(struct dwarf_image *image, enum group group)
{
    struct section_loader *loader = &image->loaders[group];
    if (loader->job.work)
        background_finish(&loader->job);
    else if (!loader->is_done)
        load_group(loader);
    loader->is_done = true;
}

static bool is_plausible(const struct packed_section *packed)
{
    return packed->compression != COMPRESSION_UNKNOWN && packed->size <= MAX_SECTION_SIZE &&
           (packed->size <= ALWAYS_INFLATED_SIZE || packed->size / MAX_INFLATION <= packed->packed_size);
}

static void place_part(struct dwarf_image *image, const struct elf_file *file, size_t kind)
{
    AUTO_FREE char *old_name = xasprintf(".z%s", KINDS[kind].name + 1);
    struct section section = elf_file_section(file, KINDS[kind].name);
    if (!section.handle)
        section = elf_file_section(file, old_name);
    if (!section.handle || section.header.sh_type == SHT_NOBITS || !section.header.sh_size)
        return;
    struct part *part = &image->parts[kind];
    struct packed_section packed = packed_section_of(&section);
    part->is_unreadable = !packed.packed_size || !is_plausible(&packed);
    if (part->is_unreadable)
        return;
    part->packed = packed;
    part->start = image->size;
    part->offset =
        part->start + (packed.compression == COMPRESSION_NONE ? packed.offset % image->page_size : 0);
    part->end = roundup(part->offset + packed.size, image->page_size);
    image->size = part->end + image->page_size;
}

struct dwarf_image *dwarf_image_create(const struct elf_file *file, const atomic_bool *cancelled)
{
    struct dwarf_image *image = xcalloc(1, sizeof *image);
    image->file_fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    image->cache_prefix = cache_prefix_of(file);
    image->cancelled = cancelled;
    image->page_size = (size_t)getpagesize();
    image->size = roundup(sizeof(struct headers), image->page_size);
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        place_part(image, file, kind);

    void *bytes =
        mmap(NULL, image->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return image;
    image->bytes = bytes;
    memcpy(bytes, file->image.data, MIN(sizeof(Elf64_Ehdr), file->image.size));
    for (enum group group = 0; group < GROUP_COUNT; group++) {
        struct section_loader *loader = &image->loaders[group];
        *loader = (struct section_loader){.image = image, .group = group};
        if (group != GROUP_VALUES && image->parts[KIND_INFO].packed.compression != COMPRESSION_NONE)
            background_start(&loader->job, load_group, loader);
    }
    return image;
}

void dwarf_image_destroy(struct dwarf_image *image)
{
    if (!image)
        return;
    for (enum group group = 0; group < GROUP_COUNT; group++)
        background_finish(&image->loaders[group].job);
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    if (image->bytes)
        munmap(image->bytes, image->size);
    close_descriptor(&image->file_fd);
    free(image->cache_prefix);
    free(image);
}

static void write_headers(struct dwarf_image *image)
{
    struct headers *headers = (struct headers *)image->bytes;
    headers->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                        .sh_offset = offsetof(struct headers, names),
                                        .sh_size = sizeof headers->names};
    Elf64_Half count = 2;
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        const struct part *part = &image->parts[kind];
        if (!part->packed.size || part->is_unreadable)
            continue;
        memcpy(headers->names[kind + 1], KINDS[kind].name, SECTION_NAME_SIZE);
        /* The strings take in their page of zeros: it ends the last one, and has room for a redirection. */
        headers->sections[count++] = (Elf64_Shdr){
            .sh_name = (Elf64_Word)(kind + 1) * SECTION_NAME_SIZE,
            .sh_type = SHT_PROGBITS,
            .sh_offset = part->offset,
            .sh_size = kind == KIND_STR ? part->end + image->page_size - part->offset : part->packed.size,
        };
    }
    headers->file.e_phoff = headers->file.e_phnum = 0;
    headers->file.e_shoff = offsetof(struct headers, sections);
    headers->file.e_shentsize = sizeof(Elf64_Shdr);
    headers->file.e_shnum = count;
    headers->file.e_shstrndx = 1;
}

Dwarf *dwarf_image_open(struct dwarf_image *image)
{
    if (!image->bytes || image->elf)
        return image->dwarf;
    finish_group(image, GROUP_DIES);
    finish_group(image, GROUP_LINES);
    write_headers(image);
    image->elf = elf_memory((char *)image->bytes, image->size);
    image->dwarf = image->elf ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL) : NULL;
    return image->dwarf;
}

void dwarf_image_add_values(struct dwarf_image *image)
{
    if (image->bytes)
        finish_group(image, GROUP_VALUES);
}

const char *dwarf_image_unreadable(const struct dwarf_image *image)
{
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        if (image->parts[kind].is_unreadable)
            return KINDS[kind].name;
    return NULL;
}

struct bytes dwarf_image_section(const struct dwarf_image *image, const char *name)
{
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        const struct part *part = &image->parts[kind];
        if (strcmp(KINDS[kind].name, name) == 0 && !part->is_unreadable)
            return (struct bytes){image->bytes + part->offset, part->packed.size};
    }
    return (struct bytes){0};
}

/* The bytes that hold the attribute's offset among the strings. */
static struct bytes find_string_offset(struct dwarf_image *image, Dwarf_Die *unit, Dwarf_Attribute *attribute)
{
    uint8_t offset_size = 0;
    dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, NULL, NULL, &offset_size);
    struct bytes dies = dwarf_image_section(image, KINDS[KIND_INFO].name);
    struct reader value = reader_of(dies, (uintptr_t)attribute->valp - (uintptr_t)dies.data);
    uint64_t index;
    if (attribute->form == DW_FORM_strp)
        return read_bytes(&value, offset_size);
    if (attribute->form == DW_FORM_strx)
        index = read_uleb(&value);
    else if (attribute->form >= DW_FORM_strx1 && attribute->form <= DW_FORM_strx4)
        index = read_unsigned(&value, attribute->form - DW_FORM_strx1 + 1);
    else
        return (struct bytes){0};
    Dwarf_Attribute base_attribute;
    Dwarf_Word base;
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_str_offsets_base, &base_attribute), &base) != 0)
        return (struct bytes){0};
    value = reader_of(dwarf_image_section(image, KINDS[KIND_STR_OFFSETS].name), base + index * offset_size);
    return read_bytes(&value, offset_size);
}

bool dwarf_image_redirect(struct dwarf_image *image, Dwarf_Die *unit, Dwarf_Attribute *attribute,
                          const char *text)
{
    const struct part *strings = &image->parts[KIND_STR];
    struct bytes place = find_string_offset(image, unit, attribute);
    if (!place.size || !strings->packed.size)
        return false;
    char *spare = (char *)image->bytes + strings->end + 1;
    snprintf(spare, image->page_size - 1, "%s", text);
    uint64_t offset = strings->end + 1 - strings->offset;
    memcpy(image->bytes + (place.data - image->bytes), &offset, MIN(place.size, sizeof offset));
    return dwarf_formstring(attribute) == spare;
}
