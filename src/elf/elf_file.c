#include "elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/alloc.h"

enum {
    MAX_EMBEDDED_SIZE = 256 << 20,
    XZ_CHUNK_SIZE = 64 << 10,
};

struct elf_file *elf_file_open(int fd, const char *path)
{
    if (fd < 0)
        return NULL;
    struct elf_file *file = xmalloc(sizeof *file);
    *file = (struct elf_file){.fd = fd, .elf = elf_begin(fd, ELF_C_READ_MMAP, NULL), .path = xstrdup(path)};
    const char *identity = elf_getident(file->elf, NULL);
    if (!identity || identity[EI_CLASS] != ELFCLASS64 || identity[EI_DATA] != ELFDATA2LSB) {
        elf_file_close(file);
        return NULL;
    }
    size_t size = 0;
    const uint8_t *data = (const uint8_t *)elf_rawfile(file->elf, &size);
    file->image = (struct bytes){data, data ? size : 0};
    return file;
}

struct elf_file *elf_file_copy(const struct elf_file *file)
{
    return file ? elf_file_open(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), file->path) : NULL;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    close(file->fd);
    free(file->path);
    free(file);
}

bool elf_file_next_section(const struct elf_file *file, struct section *section)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return false;
    section->handle = elf_nextscn(file->elf, section->handle);
    if (!section->handle || !gelf_getshdr(section->handle, &section->header))
        return false;
    const char *name = elf_strptr(file->elf, names, section->header.sh_name);
    section->name = name ? name : "";
    section->bytes = bytes_slice(file->image, section->header.sh_offset, section->header.sh_size);
    if (section->header.sh_type == SHT_NOBITS || section->bytes.size != section->header.sh_size)
        section->bytes = (struct bytes){0};
    return true;
}

bool section_is_plt(const struct section *section)
{
    return section->header.sh_flags & SHF_EXECINSTR &&
           (strncmp(section->name, ".plt", strlen(".plt")) == 0 || strcmp(section->name, ".iplt") == 0);
}

struct section elf_file_section(const struct elf_file *file, const char *name)
{
    for (struct section section = {0}; elf_file_next_section(file, &section);)
        if (strcmp(section.name, name) == 0)
            return section;
    return (struct section){0};
}

struct bytes elf_file_loaded(const struct elf_file *file, uint64_t address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return bytes_slice(bytes_slice(file->image, segment.p_offset, segment.p_filesz),
                               address - segment.p_vaddr, UINT64_MAX);
    return (struct bytes){0};
}

uint64_t elf_file_first_code(const struct elf_file *file)
{
    uint64_t first = UINT64_MAX;
    for (struct section section = {0}; elf_file_next_section(file, &section);)
        if (section.header.sh_flags & SHF_EXECINSTR)
            first = MIN(first, section.header.sh_addr);
    return first == UINT64_MAX ? 1 : first;
}

char *bytes_in_hexadecimal(struct bytes bytes)
{
    char *text = xcalloc(bytes.size + 1, 2);
    for (size_t i = 0; i < bytes.size; i++)
        snprintf(text + 2 * i, sizeof "ff", "%02x", bytes.data[i]);
    return text;
}

char *elf_file_build_id(const struct elf_file *file)
{
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    return bytes_in_hexadecimal((struct bytes){id, size > 0 ? (size_t)size : 0});
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
    return elf_file_section(file, ".debug_info").bytes.size ||
           elf_file_section(file, ".zdebug_info").bytes.size;
}

static bool unpack_xz(struct bytes packed, int fd)
{
    lzma_stream stream = {.next_in = packed.data, .avail_in = packed.size};
    lzma_ret result = lzma_stream_decoder(&stream, MAX_EMBEDDED_SIZE, 0);
    while (result == LZMA_OK && stream.total_out < MAX_EMBEDDED_SIZE) {
        uint8_t chunk[XZ_CHUNK_SIZE];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        result = lzma_code(&stream, LZMA_FINISH);
        size_t size = sizeof chunk - stream.avail_out;
        if (write(fd, chunk, size) != (ssize_t)size)
            result = LZMA_MEM_ERROR;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
}

struct elf_file *elf_file_open_embedded(const struct elf_file *file)
{
    struct bytes packed = elf_file_section(file, ".gnu_debugdata").bytes;
    int fd = packed.size ? memfd_create("gnu_debugdata", MFD_CLOEXEC) : -1;
    if (fd >= 0 && !unpack_xz(packed, fd))
        close_descriptor(&fd);
    return elf_file_open(fd, file->path);
}

void elf_file_each_symbol(const struct elf_file *file, uint32_t type,
                          void (*visit)(void *context, const char *name, const GElf_Sym *symbol),
                          void *context)
{
    for (struct section section = {0}; elf_file_next_section(file, &section);) {
        Elf_Data *data = section.header.sh_type == type ? elf_getdata(section.handle, NULL) : NULL;
        GElf_Sym symbol;
        for (int i = 0; data && i < INT_MAX && gelf_getsym(data, i, &symbol); i++) {
            const char *name = elf_strptr(file->elf, section.header.sh_link, symbol.st_name);
            if (name && symbol.st_shndx != SHN_UNDEF)
                visit(context, name, &symbol);
        }
    }
}
