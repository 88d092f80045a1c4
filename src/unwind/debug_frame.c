#include "unwind/debug_frame.h"

#include <fcntl.h>
#include <stdatomic.h>

#include "base/thread.h"

#define SECTION_NAMES "\0.shstrtab\0.debug_frame"

/* libdw inflates every section of the file that it is given, so it gets a file with only this one. */
struct lone_section_file {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[sizeof SECTION_NAMES];
    uint8_t contents[];
};

struct debug_frame {
    struct debug_search search;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_loaded;
    struct lone_section_file *file;
    Elf *elf;
    Dwarf *dwarf;
};

static void open_lone_section(struct debug_frame *frame, const Elf64_Ehdr *model, const Elf_Data *data)
{
    size_t size = sizeof *frame->file + data->d_size;
    struct lone_section_file *file = frame->file = xmalloc(size);
    *file = (struct lone_section_file){.header = *model, .names = SECTION_NAMES};
    file->header.e_phoff = file->header.e_phnum = 0;
    file->header.e_shoff = offsetof(struct lone_section_file, sections);
    file->header.e_shnum = ARRAY_SIZE(file->sections);
    file->header.e_shstrndx = 1;
    file->sections[1] = (Elf64_Shdr){.sh_name = 1,
                                     .sh_type = SHT_STRTAB,
                                     .sh_offset = offsetof(struct lone_section_file, names),
                                     .sh_size = sizeof file->names};
    file->sections[2] = (Elf64_Shdr){.sh_name = 1 + sizeof ".shstrtab",
                                     .sh_type = SHT_PROGBITS,
                                     .sh_offset = offsetof(struct lone_section_file, contents),
                                     .sh_size = data->d_size};
    memcpy(file->contents, data->d_buf, data->d_size);
    frame->elf = elf_memory((char *)file, size);
    frame->dwarf = dwarf_begin_elf(frame->elf, DWARF_C_READ, NULL);
}

static bool load_from(struct debug_frame *frame, const struct elf_file *file)
{
    struct section section = elf_file_section(file, ".debug_frame");
    if (section.header.sh_flags & SHF_COMPRESSED && elf_compress(section.handle, 0, 0) < 0)
        return false;
    if (!section.bytes.size) {
        section = elf_file_section(file, ".zdebug_frame");
        if (!section.bytes.size || elf_compress_gnu(section.handle, 0, 0) < 0)
            return false;
    }
    const Elf_Data *data = elf_getdata(section.handle, NULL);
    if (data && data->d_buf)
        open_lone_section(frame, elf64_getehdr(file->elf), data);
    return frame->dwarf != NULL;
}

static void *load(void *argument)
{
    struct debug_frame *frame = argument;

    const struct module *module = frame->search.module;
    struct elf_file *binary = module_open_elf(module), *debug = NULL;
    if (binary && !load_from(frame, binary) && (debug = debug_file_find(&frame->search, binary)))
        load_from(frame, debug);
    elf_file_close(debug);
    elf_file_close(binary);
    dwarf_getcfi(frame->dwarf);
    atomic_store(&frame->is_loaded, true);
    return NULL;
}

struct debug_frame *debug_frame_begin(struct debug_search search)
{
    struct debug_frame *frame = xcalloc(1, sizeof *frame);
    frame->search = search;
    frame->thread = thread_start("debug_frame", load, frame);
    frame->has_thread = true;
    return frame;
}

static void join(struct debug_frame *frame)
{
    if (frame->has_thread)
        pthread_join(frame->thread, NULL);
    frame->has_thread = false;
}

void debug_frame_destroy(struct debug_frame *frame)
{
    if (!frame)
        return;
    join(frame);
    dwarf_end(frame->dwarf);
    elf_end(frame->elf);
    free(frame->file);
    free(frame->search.rejected);
    free(frame);
}

bool debug_frame_get(struct debug_frame *frame, bool may_wait, Dwarf_CFI **table)
{
    if (frame->has_thread && !may_wait && !atomic_load(&frame->is_loaded))
        return false;
    join(frame);
    *table = dwarf_getcfi(frame->dwarf);
    return true;
}
