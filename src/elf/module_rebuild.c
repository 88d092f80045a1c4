/* An ELF file from the memory of a process, for when the file itself is out of reach. */
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>

#include "elf/eh_frame.h"
#include "elf/module_image.h"

enum {
    COPY_BLOCK_SIZE = 1 << 18,
    MAX_IMAGE_SIZE = 1 << 30,
};

struct rebuild {
    const struct memory *memory;
    uint64_t bias;
    struct image image;
    VEC(Elf64_Shdr) sections;
    VEC(char) names;
};

static bool write_at(int fd, uint64_t offset, const void *bytes, size_t size)
{
    return pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

static bool copy_range(int fd, uint64_t offset, const struct memory *memory, uint64_t address, uint64_t size)
{
    if (offset > MAX_IMAGE_SIZE || size > MAX_IMAGE_SIZE)
        return false;
    AUTO_FREE uint8_t *block = xmalloc(COPY_BLOCK_SIZE);
    for (uint64_t done = 0; done < size; done += COPY_BLOCK_SIZE) {
        size_t part = MIN(size - done, COPY_BLOCK_SIZE);
        if (!memory_read(memory, address + done, block, part) || !write_at(fd, offset + done, block, part))
            return false;
    }
    return true;
}

int image_copy(const struct memory *memory, uint64_t address, uint64_t size)
{
    int fd = memfd_create("image", MFD_CLOEXEC);
    if (fd >= 0 && !copy_range(fd, 0, memory, address, size))
        close_descriptor(&fd);
    return fd;
}

/* Linkers put the headers of the sections last. */
int image_extract(int outer, uint64_t offset)
{
    Elf64_Ehdr header;
    if (!file_read_at(outer, offset, &header, sizeof header) || header.e_shoff > MAX_IMAGE_SIZE)
        return -1;
    size_t size = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
    int fd = memfd_create("image", MFD_CLOEXEC);
    if (fd >= 0 && sendfile(fd, outer, &(off_t){(off_t)offset}, size) != (ssize_t)size)
        close_descriptor(&fd);
    return fd;
}

/* Returns its number. */
static uint32_t add_section(struct rebuild *rebuild, const char *name, Elf64_Shdr section)
{
    const Elf64_Phdr *segment = image_segment_at(&rebuild->image, section.sh_addr);
    if (segment && section.sh_flags & SHF_ALLOC)
        section.sh_offset = section.sh_addr - segment->p_vaddr + segment->p_offset;
    section.sh_name = (uint32_t)rebuild->names.count;
    VEC_APPEND(&rebuild->names, name, strlen(name) + 1);
    VEC_PUSH(&rebuild->sections, section);
    return (uint32_t)rebuild->sections.count - 1;
}

static Elf64_Shdr loaded_section(uint32_t type, uint64_t address, uint64_t size)
{
    return (Elf64_Shdr){.sh_type = type, .sh_flags = SHF_ALLOC, .sh_addr = address, .sh_size = size};
}

/* An entry of the dynamic section, or 0. */
static uint64_t dynamic_value(const struct rebuild *rebuild, int64_t tag)
{
    const Elf64_Phdr *dynamic = image_segment(&rebuild->image, PT_DYNAMIC);
    Elf64_Dyn entry;
    for (uint64_t at = 0; dynamic && at < MIN(dynamic->p_filesz, 4 * PAGE_SIZE); at += sizeof entry) {
        if (!memory_read(rebuild->memory, rebuild->bias + dynamic->p_vaddr + at, &entry, sizeof entry))
            break;
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    }
    return 0;
}

/* glibc's loader adds the bias to these entries, and musl's does not. */
static uint64_t dynamic_address(const struct rebuild *rebuild, int64_t tag)
{
    uint64_t value = dynamic_value(rebuild, tag);
    return value >= rebuild->image.end ? value - rebuild->bias : value;
}

/* Nothing records the size of the symbol table, but every linker puts another table right behind it. */
static void add_dynamic_symbols(struct rebuild *rebuild)
{
    static const int64_t tables[] = {DT_STRTAB, DT_HASH,    DT_GNU_HASH, DT_VERSYM,
                                     DT_VERDEF, DT_VERNEED, DT_RELA,     DT_JMPREL};
    uint64_t start = dynamic_address(rebuild, DT_SYMTAB), end = UINT64_MAX;
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        uint64_t next = dynamic_address(rebuild, tables[i]);
        if (next > start)
            end = MIN(end, next);
    }
    if (!start || end > rebuild->image.end)
        return;
    Elf64_Shdr symbols = loaded_section(SHT_DYNSYM, start, end - start - (end - start) % sizeof(Elf64_Sym));
    symbols.sh_entsize = sizeof(Elf64_Sym);
    symbols.sh_link = add_section(
        rebuild, ".dynstr",
        loaded_section(SHT_STRTAB, dynamic_address(rebuild, DT_STRTAB), dynamic_value(rebuild, DT_STRSZ)));
    add_section(rebuild, ".dynsym", symbols);
}

/* The header points to the table, which ends with a terminator of its own. */
static void add_unwind_table(struct rebuild *rebuild, const Elf64_Phdr *header)
{
    uint8_t start[2 * sizeof(uint64_t)];
    add_section(rebuild, ".eh_frame_hdr", loaded_section(SHT_PROGBITS, header->p_vaddr, header->p_filesz));
    size_t size =
        rebuild->memory->read(rebuild->memory, rebuild->bias + header->p_vaddr, start, sizeof start);
    uint64_t table = eh_header_read((struct bytes){start, size}, header->p_vaddr).table_address;
    const Elf64_Phdr *segment = image_segment_at(&rebuild->image, table);
    if (table && segment)
        add_section(rebuild, ".eh_frame",
                    loaded_section(SHT_PROGBITS, table, segment->p_vaddr + segment->p_filesz - table));
}

static void add_sections(struct rebuild *rebuild)
{
    add_section(rebuild, "", (Elf64_Shdr){0});
    VEC_EACH (segment, &rebuild->image.segments) {
        Elf64_Shdr section = loaded_section(SHT_PROGBITS, segment->p_vaddr, segment->p_filesz);
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            section.sh_flags |= SHF_EXECINSTR;
            add_section(rebuild, ".text", section);
        } else if (segment->p_type == PT_LOAD && segment->p_flags & PF_W) {
            add_section(rebuild, ".bss", loaded_section(SHT_NOBITS, segment->p_vaddr, segment->p_memsz));
        } else if (segment->p_type == PT_NOTE) {
            section.sh_type = SHT_NOTE;
            section.sh_addralign = segment->p_align;
            add_section(rebuild, ".note", section);
        } else if (segment->p_type == PT_GNU_EH_FRAME) {
            add_unwind_table(rebuild, segment);
        }
    }
    add_dynamic_symbols(rebuild);
}

/* A symbol names its section by a number that the lost file gave it. */
static bool renumber_symbols(const struct rebuild *rebuild, int fd)
{
    const Elf64_Shdr *table = &rebuild->sections.items[rebuild->sections.count - 1];
    if (table->sh_type != SHT_DYNSYM || table->sh_size > MAX_IMAGE_SIZE)
        return true;
    AUTO_FREE Elf64_Sym *symbols = xcalloc(1, table->sh_size + 1);
    if (pread(fd, symbols, table->sh_size, (off_t)table->sh_offset) < 0)
        return false;
    for (Elf64_Sym *symbol = symbols; symbol < symbols + table->sh_size / sizeof *symbol; symbol++) {
        bool is_defined = symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE;
        symbol->st_shndx = SHN_UNDEF;
        VEC_EACH (section, &rebuild->sections)
            if (is_defined && !symbol->st_shndx && symbol->st_value - section->sh_addr < section->sh_size)
                symbol->st_shndx = (uint16_t)(section - rebuild->sections.items);
    }
    return write_at(fd, table->sh_offset, symbols, table->sh_size);
}

static bool write_sections(struct rebuild *rebuild, int fd)
{
    uint64_t names_offset = (uint64_t)lseek(fd, 0, SEEK_END);
    uint32_t names =
        add_section(rebuild, ".shstrtab", (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = names_offset});
    rebuild->sections.items[names].sh_size = rebuild->names.count;
    Elf64_Ehdr header = rebuild->image.header;
    header.e_shoff = roundup(names_offset + rebuild->names.count, sizeof(uint64_t));
    header.e_shentsize = sizeof(Elf64_Shdr);
    header.e_shnum = (uint16_t)rebuild->sections.count;
    header.e_shstrndx = (uint16_t)names;
    return write_at(fd, names_offset, rebuild->names.items, rebuild->names.count) &&
           write_at(fd, header.e_shoff, rebuild->sections.items, header.e_shnum * sizeof(Elf64_Shdr)) &&
           write_at(fd, 0, &header, sizeof header);
}

/* Writable segments are left out: they are the process's data, and no part of the program. */
static bool copy_segments(const struct rebuild *rebuild, int fd)
{
    VEC_EACH (segment, &rebuild->image.segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_W | PF_X)) != PF_W &&
            !copy_range(fd, segment->p_offset, rebuild->memory, rebuild->bias + segment->p_vaddr,
                        segment->p_filesz))
            return false;
    return true;
}

int image_rebuild(const struct memory *memory, uint64_t address)
{
    struct rebuild rebuild = {.memory = memory};
    int fd = image_copy(memory, address, PAGE_SIZE);
    bool done = fd >= 0 && image_read(&rebuild.image, fd);
    if (done) {
        rebuild.bias = address - rebuild.image.start;
        add_sections(&rebuild);
        done = copy_segments(&rebuild, fd) && renumber_symbols(&rebuild, fd) && write_sections(&rebuild, fd);
    }
    if (!done)
        close_descriptor(&fd);
    image_deinit(&rebuild.image);
    VEC_FREE(&rebuild.sections);
    VEC_FREE(&rebuild.names);
    return fd;
}
