#include "elf/debug_file.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "base/text.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct hunt {
    struct debug_search *search;
    const char *build_id; /* or "", and then the checksum decides; NULL for a .dwo file */
    uint32_t checksum;
    struct elf_file *found;
};

static bool is_wanted(const struct hunt *hunt, const struct elf_file *file)
{
    /* libdw reads a .dwo file by itself, and would follow a link in it to anywhere. */
    if (!hunt->build_id)
        return !elf_file_section(file, ".gnu_debugaltlink").handle;
    AUTO_FREE char *build_id = elf_file_build_id(file);
    if (*build_id || *hunt->build_id)
        return strcmp(build_id, hunt->build_id) == 0;
    return crc32_z(0, file->image.data, file->image.size) == hunt->checksum;
}

/* A debuglink may have the name of the stripped file itself. A dwz file may hold only strings. */
static bool adds_something(const struct hunt *hunt, const struct elf_file *file)
{
    if (!hunt->build_id)
        return elf_file_section(file, ".debug_info.dwo").bytes.size;
    return elf_file_has_dwarf(file) || elf_file_section(file, ".symtab").bytes.size ||
           elf_file_section(file, ".debug_str").bytes.size;
}

static void try_in_root(struct hunt *hunt, int root_fd, const char *path)
{
    if (hunt->found && (!hunt->build_id || elf_file_has_dwarf(hunt->found)))
        return;
    struct elf_file *file = elf_file_open(open_regular_file(root_fd, path), path);
    if (file && adds_something(hunt, file)) {
        if (is_wanted(hunt, file)) {
            elf_file_close(hunt->found);
            hunt->found = file;
            return;
        }
        if (hunt->build_id && !hunt->search->rejected)
            hunt->search->rejected = xstrdup(path);
    }
    elf_file_close(file);
}

static void try_path(struct hunt *hunt, const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name + (*name == '/'));
    if (hunt->search->module->root_fd >= 0)
        try_in_root(hunt, hunt->search->module->root_fd, path);
    try_in_root(hunt, -1, path);
}

static void try_debug_dirs(struct hunt *hunt, const char *name)
{
    for (size_t i = 0; i < hunt->search->debug_dir_count; i++)
        try_path(hunt, hunt->search->debug_dirs[i], name);
    try_path(hunt, SYSTEM_DEBUG_DIR, name);
}

static void try_build_id(struct hunt *hunt)
{
    if (!*hunt->build_id)
        return;
    AUTO_FREE char *name = xasprintf(".build-id/%.2s/%s.debug", hunt->build_id, hunt->build_id + 2);
    try_debug_dirs(hunt, name);
}

static char *folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? xstrndup(path, (size_t)(slash - path)) : xstrdup(".");
}

static void try_name(struct hunt *hunt, const char *name)
{
    AUTO_FREE char *folder = folder_of(hunt->search->module->path);
    AUTO_FREE char *hidden = xasprintf(".debug/%s", name);
    AUTO_FREE char *mirrored = xasprintf("%s/%s", folder, name);
    try_debug_dirs(hunt, name);
    try_path(hunt, folder, name);
    try_path(hunt, folder, hidden);
    try_debug_dirs(hunt, mirrored);
}

struct elf_file *debug_file_find(struct debug_search *search, const struct elf_file *binary)
{
    struct hunt hunt = {.search = search, .build_id = search->module->build_id};
    try_build_id(&hunt);
    const char *link = dwelf_elf_gnu_debuglink(binary->elf, &hunt.checksum);
    if (link) {
        try_name(&hunt, text_base_name(link));
    } else if (*hunt.build_id) {
        /* Without a link: NAME.debug, or an unstripped copy in a debug folder. */
        const char *name = text_base_name(search->module->path);
        AUTO_FREE char *with_suffix = xasprintf("%s.debug", name);
        try_name(&hunt, with_suffix);
        try_debug_dirs(&hunt, name);
    }
    return hunt.found;
}

struct shared_link debug_file_shared_link(const struct elf_file *file)
{
    struct bytes link = elf_file_section(file, ".gnu_debugaltlink").bytes;
    const uint8_t *end = link.size ? memchr(link.data, '\0', link.size) : NULL;
    struct bytes id = end ? bytes_slice(link, (size_t)(end - link.data) + 1, UINT64_MAX) : (struct bytes){0};
    if (!id.size)
        return (struct shared_link){0};
    return (struct shared_link){(const char *)link.data, bytes_in_hexadecimal(id)};
}

struct elf_file *debug_file_find_shared(struct debug_search *search, const struct elf_file *file)
{
    struct shared_link link = debug_file_shared_link(file);
    if (!link.path)
        return NULL;
    struct hunt hunt = {.search = search, .build_id = link.build_id};
    try_build_id(&hunt);

    /* A relative link starts from where the file really is, which one found by build id need not be. */
    AUTO_FREE char *real_path = realpath(file->path, NULL);
    AUTO_FREE char *folder = folder_of(real_path ? real_path : file->path);
    try_path(&hunt, *link.path == '/' ? "" : folder, link.path);
    const char *in_package = strstr(link.path, "/.dwz/");
    try_debug_dirs(&hunt, in_package ? in_package : text_base_name(link.path));
    free(link.build_id);
    return hunt.found;
}

struct elf_file *debug_file_find_split(struct debug_search *search, const char *folder, const char *name)
{
    struct hunt hunt = {.search = search};
    AUTO_FREE char *beside = folder_of(search->module->path);
    try_debug_dirs(&hunt, name);
    try_debug_dirs(&hunt, text_base_name(name));
    try_path(&hunt, *name == '/' ? "" : folder ? folder : ".", name);
    try_path(&hunt, beside, name);
    try_path(&hunt, beside, text_base_name(name));
    return hunt.found;
}
