#include "target/space_layout.h"

#include <fnmatch.h>

#include "base/text.h"
#include "elf/module_set.h"
#include "target/proc.h"

enum {
    READ_SIZE = 1 << 16
};

/* "start-end rwxp offset major:minor inode path" */
static struct region parse_region(char *line)
{
    struct region region = {0};
    region.start = strtoull(line, &line, 16);
    region.end = strtoull(line + 1, &line, 16);
    region.writable = line[2] == 'w';
    region.executable = line[3] == 'x';
    region.offset = strtoull(line + strlen(" rwxp"), &line, 16);
    region.device = strtoull(line, &line, 16) << 32;
    region.device |= strtoull(line + 1, &line, 16);
    region.inode = strtoull(line, &line, 10);
    region.path = line + strspn(line, " ");
    return region;
}

bool region_list_read(struct region_list *list, pid_t tid)
{
    list->regions.count = list->text.count = 0;
    AUTO_CLOSE int fd = proc_open("%d/maps", tid);
    for (ssize_t got = 1; fd >= 0 && got > 0; list->text.count += (size_t)got) {
        VEC_RESERVE(&list->text, list->text.count + READ_SIZE);
        got = read(fd, list->text.items + list->text.count, READ_SIZE);
        if (got < 0)
            return false;
    }
    VEC_PUSH(&list->text, '\0');
    for (char *line = list->text.items, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        struct region region = parse_region(line);
        /* The file is read in parts, between which regions may merge: the later word holds. */
        while (list->regions.count && list->regions.items[list->regions.count - 1].end > region.start)
            list->regions.count--;
        VEC_PUSH(&list->regions, region);
    }
    /* A process that exits or execs meanwhile ends the file early. */
    char first;
    return list->regions.count > 0 && pread(fd, &first, 1, 0) == 1;
}

void region_list_deinit(struct region_list *list)
{
    VEC_FREE(&list->regions);
    VEC_FREE(&list->text);
}

static bool is_jitdump(const struct region *region)
{
    return region->path[0] == '/' && fnmatch("jit-[0-9]*.dump", text_base_name(region->path), 0) == 0;
}

static bool is_file(const struct region *region)
{
    return region->path[0] == '/' && !is_jitdump(region);
}

/* Memory that no file of a program stands behind, though it may be shared or have a name. */
static bool is_anonymous(const struct region *region)
{
    static const char *const prefixes[] = {"[anon", "[heap]", "/memfd:", "/dev/", "/SYSV", "/anon_hugepage"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (strncmp(region->path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return !region->path[0] || strstr(region->path, " (deleted)");
}

static bool is_anonymous_code(const struct region *region)
{
    return region->executable && is_anonymous(region);
}

static bool begins_code(const struct image *image, uint64_t address)
{
    VEC_EACH (segment, &image->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && page_start(segment->p_vaddr) == address)
            return true;
    return false;
}

/* Where segments are aligned to more than a page, the kernel fills the holes between them with other things.
 */
static bool is_in_hole(const struct image *image, uint64_t start, uint64_t end)
{
    VEC_EACH (segment, &image->segments)
        if (segment->p_type == PT_LOAD && start < segment->p_vaddr + segment->p_memsz &&
            end > segment->p_vaddr)
            return false;
    return true;
}

/* Gives the module every region within its image: so its bss, and text that was moved to huge pages. */
static void claim(const struct layout_source *source, mapping_list *mappings, size_t index,
                  struct placement placement)
{
    const struct image *image = module_image(placement.module);
    uint64_t start = placement.bias + image->start, end = placement.bias + image->end;
    const char *path = source->regions[index].path;
    while (index > 0 && mappings->items[index - 1].end > start)
        index--;
    for (; index < mappings->count && mappings->items[index].start < end; index++) {
        struct mapping *mapping = &mappings->items[index];
        if (mapping->module || mapping->start < start ||
            (strcmp(source->regions[index].path, path) != 0 &&
             is_in_hole(image, mapping->start - placement.bias, mapping->end - placement.bias)))
            continue;
        mapping->module = placement.module;
        mapping->bias = placement.bias;
        /* A core file need not say what a region that it leaves out was allowed to do. */
        mapping->executable |= !source->pid && begins_code(image, mapping->start - placement.bias);
    }
}

/* Whether it is a piece from the middle of a file, with no other piece of that file next to it. */
static bool is_stray(const struct layout_source *source, const struct region *region)
{
    return is_file(region) && region->offset &&
           (region == source->regions || strcmp(region[-1].path, region->path) != 0) &&
           (region + 1 == source->regions + source->count || strcmp(region[1].path, region->path) != 0);
}

/* Whether the region before it is code of the same file, in which no program was found. A compiler may map
 * thousands of such views. */
static bool follows_failure(const struct layout_source *source, const mapping_list *mappings, size_t index)
{
    if (!index)
        return false;
    const struct region *region = &source->regions[index], *before = region - 1;
    const struct module *module = mappings->items[index - 1].module;
    return region->executable && before->executable && region->inode && before->inode == region->inode &&
           before->device == region->device && !is_stray(source, before) &&
           (!module || module->kind == MODULE_UNREADABLE);
}

static void place(const struct layout_source *source, mapping_list *mappings, size_t index)
{
    const struct region *region = &source->regions[index];
    if (follows_failure(source, mappings, index)) {
        mappings->items[index].module = mappings->items[index - 1].module;
        mappings->items[index].bias = mappings->items[index].module ? region->start - region->offset : 0;
        return;
    }
    struct placement placement = layout_place(source, region);
    if (placement.module && placement.module->kind == MODULE_ELF) {
        claim(source, mappings, index, placement);
    } else if (placement.module) {
        mappings->items[index].module = placement.module;
        mappings->items[index].bias = placement.bias;
    }
}

/* V8 maps its built-in code a second time, among the code that it generates. Returns whether it is such a
 * copy. */
static bool place_copy(const struct layout_source *source, mapping_list *mappings, size_t index)
{
    const struct region *region = &source->regions[index];
    for (size_t i = 0; i < source->count; i++) {
        const struct module *module = mappings->items[i].module;
        if (!module || module->kind != MODULE_ELF || source->regions[i].inode != region->inode ||
            strcmp(source->regions[i].path, region->path) != 0)
            continue;
        VEC_EACH (segment, &module_image(module)->segments) {
            if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
                region->offset - segment->p_offset >= segment->p_filesz)
                continue;
            mappings->items[index] =
                (struct mapping){region->start,
                                 region->end,
                                 region->start - (segment->p_vaddr + region->offset - segment->p_offset),
                                 module,
                                 .executable = true,
                                 .is_copy = true};
            return true;
        }
        break;
    }
    return false;
}

/* Whether a region of a file may belong to a program although no code is mapped from that file. */
static bool may_lack_code(const struct layout_source *source, const mapping_list *mappings, size_t index)
{
    const struct region *region = &source->regions[index];
    if (!source->pid && region->offset == 0)
        return true;
    if (index > 0 && region[-1].end == region->start && is_anonymous_code(region - 1) &&
        !mappings->items[index - 1].module)
        return true;
    return index + 1 < source->count && region[1].start == region->end && is_anonymous_code(region + 1) &&
           !mappings->items[index + 1].module;
}

const struct module *layout_executable(const mapping_list *mappings)
{
    VEC_EACH (mapping, mappings)
        if (mapping->module && mapping->module->is_executable)
            return mapping->module;
    return NULL;
}

static void place_generated_code(struct layout_source *source, mapping_list *mappings)
{
    const char *jitdump = NULL;
    for (size_t i = 0; i < source->count; i++)
        if (is_jitdump(&source->regions[i]))
            jitdump = source->regions[i].path;
    if (source->jit && jitdump && !source->jit->jitdump)
        source->jit = NULL;
    for (size_t i = 0; i < source->count; i++) {
        if (mappings->items[i].module || !is_anonymous_code(&source->regions[i]))
            continue;
        if (!source->jit)
            source->jit = layout_add_jit(source, jitdump);
        mappings->items[i].module = source->jit;
    }
}

static bool is_memfd(const struct region *region)
{
    return strncmp(region->path, "/memfd:", strlen("/memfd:")) == 0;
}

/* Code that was moved to a memfd looks like a file of its own, so the files beside one come first. */
static void place_by_data(const struct layout_source *source, mapping_list *mappings, bool beside_memfd)
{
    for (size_t i = 0; i < source->count; i++) {
        const struct region *region = &source->regions[i];
        bool is_beside = !is_memfd(region) &&
                         ((i > 0 && is_memfd(region - 1)) || (i + 1 < source->count && is_memfd(region + 1)));
        if (!mappings->items[i].module && is_file(region) && !region->executable &&
            (is_beside || !beside_memfd) && may_lack_code(source, mappings, i))
            place(source, mappings, i);
    }
}

void layout_build(struct layout_source *source, mapping_list *mappings)
{
    mappings->count = 0;
    for (const struct region *region = source->regions; region < source->regions + source->count; region++)
        VEC_PUSH(mappings, (struct mapping){.start = region->start,
                                            .end = region->end,
                                            .executable = region->executable,
                                            .writable = region->writable});
    place_by_data(source, mappings, true);
    for (size_t i = 0; i < source->count; i++) {
        const struct region *region = &source->regions[i];
        if (!mappings->items[i].module && !is_stray(source, region) &&
            (is_file(region) ? region->executable : strcmp(region->path, "[vdso]") == 0))
            place(source, mappings, i);
    }
    for (size_t i = 0; i < source->count; i++) {
        const struct region *region = &source->regions[i];
        if (!mappings->items[i].module && is_stray(source, region) && (region->executable || !source->pid) &&
            !place_copy(source, mappings, i) && region->executable)
            place(source, mappings, i);
    }
    place_by_data(source, mappings, false);
    if (source->pid && !layout_executable(mappings)) {
        struct placement placement = layout_place_executable(source);
        if (placement.module)
            claim(source, mappings, 0, placement);
    }
    place_generated_code(source, mappings);
}
