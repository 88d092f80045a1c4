#include "target/core.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/i18n.h"
#include "elf/module_image.h"
#include "target/core_notes.h"
#include "target/file_memory.h"
#include "target/rights.h"

enum {
    MOST_SEGMENTS = 1 << 22,
    MOST_MODULE_SEGMENTS = 32,
    MOST_NOTE_BYTES = 1 << 30,
};

struct core_file;

struct core_memory {
    struct memory memory;
    const struct core_file *file;
};

struct core_file {
    struct core core;
    const char *path; /* only while it is being opened */
    int fd;
    uint64_t size;
    VEC(Elf64_Phdr) loads; /* by address */
    struct core_notes notes;
    struct core_memory dumped, whole;
};

static bool read_header(int fd, Elf64_Ehdr *header)
{
    return file_read_at(fd, 0, header, sizeof *header) && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_type == ET_CORE;
}

bool core_is_core_file(const char *path)
{
    AUTO_CLOSE int fd = open_regular_file(-1, path);
    Elf64_Ehdr header;
    return fd >= 0 && read_header(fd, &header);
}

static int compare_loads(const void *a, const void *b)
{
    return COMPARE(((const Elf64_Phdr *)a)->p_vaddr, ((const Elf64_Phdr *)b)->p_vaddr);
}

static int compare_with_load(const void *key, const void *element)
{
    const Elf64_Phdr *load = element;
    uint64_t address = *(const uint64_t *)key;
    return address < load->p_vaddr ? -1 : address - load->p_vaddr >= load->p_memsz;
}

static Elf64_Phdr *load_at(const struct core_file *file, uint64_t address)
{
    if (!file->loads.count)
        return NULL;
    return bsearch(&address, file->loads.items, file->loads.count, sizeof *file->loads.items,
                   compare_with_load);
}

static size_t read_piece(const struct core_file *file, uint64_t address, void *buffer, size_t size)
{
    const Elf64_Phdr *load = load_at(file, address);
    if (!load || address - load->p_vaddr >= load->p_filesz)
        return 0;
    uint64_t offset = address - load->p_vaddr;
    size = MIN(size, load->p_filesz - offset);
    return file_read_at(file->fd, load->p_offset + offset, buffer, size) ? size : 0;
}

static size_t read_core(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct core_file *file = ((const struct core_memory *)memory)->file;
    size_t done = 0;
    for (size_t count = 1; count && done < size; done += count) {
        count = read_piece(file, address + done, (char *)buffer + done, size - done);
        if (!count && memory == &file->whole.memory)
            count = file_memory_read(file->core.space, address + done, (char *)buffer + done, size - done);
    }
    return done;
}

static struct error *damaged(const struct core_file *file)
{
    return error_new(_("the core file %s is damaged; take a new one"), file->path);
}

static struct error *check_length(const struct core_file *file, uint64_t needed)
{
    if (needed <= file->size)
        return NULL;
    return error_new(
        _("the core file %s is cut short: it has %llu of at least %llu bytes; check `ulimit -c` and the "
          "free space, and take a new one"),
        file->path, (unsigned long long)file->size, (unsigned long long)needed);
}

static uint64_t end_of(uint64_t offset, uint64_t size)
{
    return offset + size < offset ? UINT64_MAX : offset + size;
}

/* A number that is too large for the header stands in the first section's. */
static struct error *count_segments(const struct core_file *file, const Elf64_Ehdr *header, size_t *count)
{
    Elf64_Shdr section = {.sh_info = header->e_phnum};
    if (header->e_phnum == PN_XNUM) {
        TRY(check_length(file, end_of(header->e_shoff, sizeof section)));
        if (!file_read_at(file->fd, header->e_shoff, &section, sizeof section))
            return damaged(file);
    }
    *count = section.sh_info;
    if (!*count || *count > MOST_SEGMENTS || header->e_phentsize != sizeof(Elf64_Phdr))
        return damaged(file);
    return check_length(file, end_of(header->e_phoff, *count * sizeof(Elf64_Phdr)));
}

static struct error *read_notes(struct core_file *file, const Elf64_Phdr *segment)
{
    AUTO_FREE char *bytes = xmalloc(segment->p_filesz);
    bool whole = file_read_at(file->fd, segment->p_offset, bytes, segment->p_filesz) &&
                 core_notes_read(&file->notes, bytes, segment->p_filesz);
    return whole ? NULL : damaged(file);
}

static struct error *read_segments(struct core_file *file)
{
    Elf64_Ehdr header;
    if (!read_header(file->fd, &header))
        return error_new(_("%s is not a core file; if it is compressed, unpack it first"), file->path);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != ARCH_ELF_MACHINE)
        return error_new(_("%s is not the core file of an %s process; use gdb for it"), file->path,
                         ARCH_NAME);
    size_t count = 0;
    TRY(count_segments(file, &header, &count));
    AUTO_FREE Elf64_Phdr *segments = xcalloc(count, sizeof *segments);
    if (!file_read_at(file->fd, header.e_phoff, segments, count * sizeof *segments))
        return damaged(file);
    uint64_t needed = 0, note_bytes = 0;
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_filesz)
            needed = MAX(needed, end_of(segments[i].p_offset, segments[i].p_filesz));
    TRY(check_length(file, needed));

    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_LOAD && segment->p_vaddr + segment->p_memsz > segment->p_vaddr)
            VEC_PUSH(&file->loads, *segment);
        if (segment->p_type != PT_NOTE)
            continue;
        note_bytes += segment->p_filesz;
        TRY(note_bytes > MIN(file->size, MOST_NOTE_BYTES) ? damaged(file) : read_notes(file, segment));
    }
    VEC_SORT(&file->loads, compare_loads);
    return file->notes.threads.count ? NULL : damaged(file);
}

/* gcore writes no segment for what it leaves out. Then the file's own headers, which it keeps, tell. */
static uint32_t flags_by_headers(const struct core_file *file, uint64_t header_address,
                                 const struct region *region)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_MODULE_SEGMENTS];
    const struct memory *memory = &file->dumped.memory;
    if (!memory_read(memory, header_address, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    size_t count = MIN(header.e_phnum, ARRAY_SIZE(segments));
    count = memory->read(memory, header_address + header.e_phoff, segments, count * sizeof *segments) /
            sizeof *segments;
    const Elf64_Phdr *first = NULL;
    uint32_t flags = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        first = first ? first : segment;
        if (segment->p_vaddr - first->p_vaddr < region->start - header_address + PAGE_SIZE)
            flags = segment->p_flags;
    }
    return flags;
}

static struct region with_flags(struct region region, uint32_t flags)
{
    region.executable = flags & PF_X;
    region.writable = flags & PF_W;
    return region;
}

static void build_space(struct core_file *file, struct module_set *modules, const struct module *executable)
{
    VEC(struct region) regions = {0};
    AUTO_FREE bool *has_file = xcalloc(file->loads.count + 1, sizeof *has_file);
    const struct region *header = NULL;
    VEC_EACH (mapped, &file->notes.files) {
        if (!header || header->path != mapped->path)
            header = mapped;
        const Elf64_Phdr *load = load_at(file, mapped->start);
        if (load)
            has_file[load - file->loads.items] = true;
        VEC_PUSH(&regions,
                 with_flags(*mapped, load ? load->p_flags : flags_by_headers(file, header->start, mapped)));
    }
    VEC_EACH (load, &file->loads) {
        struct region anonymous = {.start = load->p_vaddr,
                                   .end = load->p_vaddr + load->p_memsz,
                                   .path = load->p_vaddr == file->notes.vdso ? "[vdso]" : ""};
        if (!has_file[load - file->loads.items])
            VEC_PUSH(&regions, with_flags(anonymous, load->p_flags));
    }
    file->core.space =
        space_create_fixed(modules, regions.items, regions.count, &file->dumped.memory, executable);
    VEC_FREE(&regions);
}

static const char *program_path(const struct core_notes *notes)
{
    VEC_EACH (mapped, &notes->files)
        if (notes->entry >= mapped->start && notes->entry < mapped->end)
            return mapped->path;
    return NULL;
}

static struct error *check_program(const struct core_file *file, const struct module *given)
{
    const char *path = program_path(&file->notes);
    if (!path)
        return damaged(file);
    size_t count;
    const struct mapping *mappings = space_mappings(file->core.space, &count);
    for (size_t i = 0; given && i < count; i++)
        if (mappings[i].module == given && mappings[i].executable)
            return NULL;
    if (given)
        return error_new(
            _("%s is not the executable of the core file %s, which comes from %s; name that very build"),
            given->path, file->path, path);
    const struct mapping *entry = space_find(file->core.space, file->notes.entry);
    if (entry && entry->module && entry->module->kind == MODULE_ELF && entry->module->modified_s)
        return NULL;
    return error_new(access(path, F_OK) == 0
                         ? _("the executable %s is not the build that the core file comes from; name that "
                             "build after the core file")
                         : _("the executable %s of the core file is missing; name it after the core file"),
                     path);
}

static struct error *load(struct core_file *file, struct module_set *modules, const char *executable)
{
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return errno == EINVAL
                   ? error_new(_("%s is not a regular file; save the core file first"), file->path)
                   : error_system(errno, _("cannot open %s"), file->path);
    file->size = (uint64_t)status.st_size;
    TRY(read_segments(file));
    AUTO_FREE char *rights = rights_of_author(file->fd);
    if (!rights)
        rights = file->notes.name ? rights_of_user(file->notes.uid) : xstrdup(RIGHTS_OF_ANYONE);
    module_set_grant(modules, rights);
    const struct module *given = NULL;
    if (executable)
        TRY(module_set_open(modules, executable, &given));
    build_space(file, modules, given);
    return check_program(file, given);
}

struct error *core_open(struct module_set *modules, const char *path, const char *executable,
                        struct core **core)
{
    struct core_file *file = xcalloc(1, sizeof *file);
    file->path = path;
    file->dumped = file->whole = (struct core_memory){{read_core}, file};
    file->fd = open_regular_file(-1, path);
    struct error *error = load(file, modules, executable);
    if (error) {
        core_destroy(&file->core);
        return error;
    }
    const struct core_notes *notes = &file->notes;
    core_notes_finish(&file->notes, &file->whole.memory);
    file->core.pid = notes->pid;
    file->core.command = notes->command ? notes->command : "";
    file->core.threads = notes->threads.items;
    file->core.thread_count = notes->threads.count;
    file->core.memory = &file->whole.memory;
    *core = &file->core;
    return NULL;
}

void core_destroy(struct core *core)
{
    struct core_file *file = (struct core_file *)core;
    if (!file)
        return;
    space_destroy(core->space);
    core_notes_deinit(&file->notes);
    VEC_FREE(&file->loads);
    close_descriptor(&file->fd);
    free(file);
}
