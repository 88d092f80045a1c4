/* Finding the file behind a region. No name can be trusted to lead to it, so whatever is opened is
 * compared with the target's memory. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/i18n.h"
#include "base/text.h"
#include "elf/module_set.h"
#include "target/proc.h"
#include "target/rights.h"
#include "target/space_layout.h"

enum {
    MOST_REGIONS_BACK = 64 /* from a part of a module to its header */
};

/* The ways to a file, the surest first. */
enum way {
    BY_MAP_FILES, /* needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE */
    BY_EXE,
    BY_ITS_ROOT,
    BY_OUR_ROOT,
    WAY_COUNT
};

struct module_search {
    const struct layout_source *source;
    const struct region *region;
    char path[PATH_MAX];  /* as we would name it */
    const char *its_path; /* the end of that: as the target names it */
    bool deleted, is_executable;
    int failure; /* the errno of the last way that led nowhere */
    bool found_another, found_no_elf;
};

static int pin_link(pid_t tid, const char *name)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/%s", tid, name);
    return open(link, O_PATH | O_CLOEXEC);
}

/* The kernel writes paths from our root where it can, so those of a chroot begin with its folder. */
static const char *within_root(const struct layout_source *source, const char *path)
{
    char root[PATH_MAX];
    proc_read_link(root, "%d/root", source->tid);
    size_t length = strlen(root);
    return length > 1 && strncmp(path, root, length) == 0 && path[length] == '/' ? path + length : path;
}

static const struct region *first_file(const struct layout_source *source)
{
    const struct region *region = source->regions;
    while (region < source->regions + source->count - 1 && region->path[0] != '/')
        region++;
    return region;
}

static void search_init(struct module_search *search, const struct layout_source *source,
                        const struct region *region)
{
    *search = (struct module_search){.source = source, .region = region};
    snprintf(search->path, sizeof search->path, "%s", region->path);
    for (char *at = search->path; (at = strstr(at, "\\012"));) {
        *at++ = '\n';
        memmove(at, at + strlen("012"), strlen(at + strlen("012")) + 1);
    }
    char executable[PATH_MAX];
    proc_read_link(executable, "%d/exe", source->tid);
    search->is_executable = source->pid ? strcmp(search->path, executable) == 0
                                        : strcmp(region->path, first_file(source)->path) == 0;
    search->deleted = proc_cut_deleted(search->path);
    search->its_path = within_root(source, search->path);
}

static struct module draft_of(const struct layout_source *source, enum module_kind kind, const char *path)
{
    struct proc_status status = {0};
    if (source->pid)
        proc_read_status(source->pid, &status);
    return (struct module){.kind = kind,
                           .path = path,
                           .fd = -1,
                           .root_fd = pin_link(source->tid, "root"),
                           .pid = source->pid,
                           .own_pid = status.own_tid};
}

/* The rights are read now, since the process may be gone when its sources are wanted. */
static const struct module *add_module(const struct layout_source *source, struct file_id file,
                                       struct module draft, struct image *image)
{
    AUTO_FREE char *rights = source->pid ? rights_of_process(source->pid) : NULL;
    draft.rights = rights;
    return module_set_add(source->modules, file, &draft, image);
}

static struct file_id file_of(const struct region *region)
{
    return (struct file_id){.device = region->device, .inode = region->inode};
}

/* Finds the bias at which the region is a part of the image. Linkers let segments share a page of the file,
 * so there may be several to try. */
static enum image_match match_region(const struct layout_source *source, const struct region *region,
                                     const struct image *image, uint64_t *bias)
{
    enum image_match best = IMAGE_DIFFERS;
    bool was_code = false;
    VEC_EACH (segment, &image->segments) {
        uint64_t first_page = page_start(segment->p_offset);
        if (segment->p_type != PT_LOAD || region->offset < first_page ||
            region->offset >= segment->p_offset + segment->p_filesz ||
            (region->executable && !(segment->p_flags & PF_X)))
            continue;
        uint64_t tried = region->start - (page_start(segment->p_vaddr) + region->offset - first_page);
        enum image_match match = image_compare(image, source->memory, tried);
        /* Data may begin in the page of the file that has the mark. */
        if (match > best ||
            (match == best && source->pid && !region->executable && !(segment->p_flags & PF_X) && was_code)) {
            was_code = segment->p_flags & PF_X;
            best = match;
            *bias = tried;
        }
    }
    return best;
}

/* The region that has the ELF header of this one's file, or NULL. It lies at the start of the file, unless
 * that `is_archive`. */
static const struct region *find_header(const struct layout_source *source, const struct region *region,
                                        bool is_archive)
{
    const struct region *header = NULL;
    size_t end = (size_t)(region - source->regions) + 1;
    for (size_t i = end; i-- > 0 && end - i <= MOST_REGIONS_BACK && !(header && is_archive);) {
        const struct region *other = &source->regions[i];
        char magic[SELFMAG];
        if (strcmp(other->path, region->path) != 0) {
            if (other->path[0] == '/')
                break;
        } else if ((is_archive || other->offset == 0) &&
                   memory_read(source->memory, other->start, magic, sizeof magic) &&
                   memcmp(magic, ELFMAG, SELFMAG) == 0) {
            header = other;
        } else if (header) {
            break;
        }
    }
    return header;
}

/* Passes a descriptor on, unless the set may keep no more. */
static int keep_within_limit(const struct layout_source *source, int fd)
{
    if (fd >= 0 && module_set_is_full(source->modules)) {
        close_descriptor(&fd);
        errno = EMFILE;
    }
    return fd;
}

static char *link_of(const struct region *region)
{
    return xasprintf("map_files/%" PRIx64 "-%" PRIx64, region->start, region->end);
}

static bool names_the_file(const struct module_search *search, char *link)
{
    proc_cut_deleted(link);
    return strcmp(text_base_name(link), text_base_name(search->path)) == 0;
}

/* Another library may have taken the region's place since it was read. Its code must not get this name. */
static bool is_replaced(const struct module_search *search)
{
    char link[PATH_MAX];
    AUTO_FREE char *name = link_of(search->region);
    proc_read_link(link, "%d/%s", search->source->tid, name);
    proc_cut_deleted(link);
    return search->source->pid && *link && strcmp(link, search->path) != 0;
}

static int open_by(const struct module_search *search, enum way way)
{
    pid_t tid = search->source->tid;
    if (way == BY_MAP_FILES) {
        char link[PATH_MAX];
        AUTO_FREE char *name = link_of(search->region);
        int fd = reopen_regular_file(pin_link(tid, name));
        if (fd < 0)
            return -1;
        proc_read_link(link, "thread-self/fd/%d", fd);
        struct stat status;
        bool has_inode = fstat(fd, &status) == 0 && status.st_ino == search->region->inode;
        if (!names_the_file(search, link) || (!has_inode && is_replaced(search)))
            close_descriptor(&fd);
        return fd;
    }
    if (way == BY_EXE)
        return search->is_executable ? reopen_regular_file(pin_link(tid, "exe")) : -1;
    if (way == BY_OUR_ROOT)
        return open_regular_file(-1, search->path);
    AUTO_CLOSE int root_fd = pin_link(tid, "root");
    return root_fd < 0 ? -1 : open_regular_file(root_fd, search->its_path);
}

static bool is_the_file(const struct module_search *search, enum way way, const struct image *image,
                        enum image_match match, const struct stat *status)
{
    if (match == IMAGE_DIFFERS)
        return false;
    if (!search->source->pid)
        return match == IMAGE_SAME || !find_header(search->source, search->region, false);
    if (status->st_ino == search->region->inode)
        return true;
    /* Equal headers prove little, but an overlay may give one file two inode numbers. */
    return match == IMAGE_SAME &&
           (*image->build_id || way <= BY_EXE || (way == BY_ITS_ROOT && !search->deleted));
}

/* The path that exec was given, if it leads to that file; a script's does not. A relative one is tried beside
 * the file, for the process may have left its folder. */
static char *path_as_started(const struct module *draft, const struct layout_source *source,
                             const struct stat *file)
{
    char given[PATH_MAX] = "";
    source->memory->read(source->memory, proc_read_auxv(source->tid, AT_EXECFN), given, sizeof given - 1);
    const char *name = text_base_name(draft->path);
    if (!*given || strcmp(text_base_name(given), name) == 0 || text_begins_with(given, "/proc/") ||
        text_begins_with(given, "/dev/"))
        return NULL;
    AUTO_FREE char *path =
        *given == '/' ? xstrdup(given)
                      : xasprintf("%.*s%s", (int)(name - draft->path), draft->path, text_base_name(given));
    AUTO_CLOSE int fd = open_regular_file(draft->root_fd, path);
    struct stat found;
    return fstat(fd, &found) == 0 && found.st_dev == file->st_dev && found.st_ino == file->st_ino
               ? xstrdup(path)
               : NULL;
}

/* Takes `fd` over. A way of WAY_COUNT stands for an image from memory. */
static struct placement try_file(struct module_search *search, enum way way, int fd)
{
    struct placement placement = {0};
    struct image image;
    struct stat status = {0};
    fstat(fd, &status);
    if (image_read(&image, fd)) {
        enum image_match match = match_region(search->source, search->region, &image, &placement.bias);
        if (way == WAY_COUNT ? match == IMAGE_SAME || !*image.build_id
                             : is_the_file(search, way, &image, match, &status)) {
            struct module draft = draft_of(search->source, MODULE_ELF, search->its_path);
            draft.fd = fd;
            draft.is_executable = search->is_executable;
            AUTO_FREE char *started =
                draft.is_executable && draft.pid ? path_as_started(&draft, search->source, &status) : NULL;
            draft.shown_path = started;
            draft.modified_s = way == WAY_COUNT ? 0 : status.st_mtime;
            placement.module = add_module(search->source, file_of(search->region), draft, &image);
            return placement;
        }
        search->found_another = true;
    } else {
        search->found_no_elf = true;
    }
    image_deinit(&image);
    close(fd);
    return placement;
}

static struct placement place_unreadable(const struct module_search *search)
{
    AUTO_FREE char *problem =
        search->failure == EMFILE ? xstrdup(_("too many files are open; raise the limit with ulimit -n"))
        : search->found_another ? xstrdup(_("the file is not the one that was loaded; put the original back"))
        : search->found_no_elf  ? xasprintf(_("it is not an %s program or library"), ARCH_NAME)
                                : xasprintf(_("cannot open it: %s"), strerror(search->failure));
    struct module draft = draft_of(search->source, MODULE_UNREADABLE, search->its_path);
    draft.problem = problem;
    draft.is_executable = search->is_executable;
    return (struct placement){add_module(search->source, (struct file_id){0}, draft, NULL),
                              search->region->start - search->region->offset};
}

/* A library may be mapped straight from an archive that has not compressed it. It gets a file of its own. */
static struct placement search_archive(const struct module_search *search)
{
    const struct layout_source *source = search->source;
    const struct region *header = find_header(source, search->region, true);
    if (!header || !header->offset || header->offset > search->region->offset)
        return (struct placement){0};
    struct region inner = *search->region;
    inner.offset -= header->offset;
    inner.device ^= header->offset << 32;
    struct placement known = {.module = module_set_find(source->modules, file_of(&inner))};
    if (known.module && match_region(source, &inner, module_image(known.module), &known.bias) == IMAGE_SAME)
        return known;
    struct module_search within = *search;
    within.region = &inner;
    for (enum way way = source->pid ? BY_MAP_FILES : BY_OUR_ROOT; way < WAY_COUNT; way++) {
        AUTO_CLOSE int archive = open_by(search, way);
        int fd = archive < 0 ? -1 : keep_within_limit(source, image_extract(archive, header->offset));
        if (fd >= 0)
            return try_file(&within, WAY_COUNT, fd);
    }
    return (struct placement){0};
}

static struct placement search_file(struct module_search *search)
{
    const struct layout_source *source = search->source;
    struct placement placement = {0};
    for (enum way way = source->pid ? BY_MAP_FILES : BY_OUR_ROOT; way < WAY_COUNT && !placement.module;
         way++) {
        int fd = keep_within_limit(source, open_by(search, way));
        if (fd >= 0)
            placement = try_file(search, way, fd);
        else if (search->failure != EMFILE)
            search->failure = errno;
    }
    if (placement.module || is_replaced(search))
        return placement;
    if (search->found_no_elf && (placement = search_archive(search)).module)
        return placement;
    const struct region *header = find_header(source, search->region, false);
    int fd = header && search->failure != EMFILE
                 ? keep_within_limit(source, image_rebuild(source->memory, header->start))
                 : -1;
    if (is_replaced(search)) {
        close_descriptor(&fd);
        return placement;
    }
    if (fd >= 0)
        placement = try_file(search, WAY_COUNT, fd);
    bool is_program = header || (search->region->executable && !search->deleted);
    return placement.module || !is_program ? placement : place_unreadable(search);
}

static struct placement place_vdso(const struct layout_source *source, const struct region *region)
{
    struct module_search search = {.source = source, .region = region, .its_path = region->path};
    int fd = image_copy(source->memory, region->start, region->end - region->start);
    return fd < 0 ? (struct placement){0} : try_file(&search, WAY_COUNT, fd);
}

static bool has_gone(const struct layout_source *source)
{
    char byte;
    return !memory_read(source->memory, first_file(source)->start, &byte, sizeof byte);
}

struct placement layout_place(const struct layout_source *source, const struct region *region)
{
    struct region named = *region;
    if (region->path[0] != '/') {
        named.offset = 0;
        named.inode = source->pid ? UINT64_MAX : 0; /* every process has the same vDSO */
    }
    struct placement known = {.module = module_set_find(source->modules, file_of(&named))};
    enum image_match known_match =
        known.module ? match_region(source, &named, module_image(known.module), &known.bias) : IMAGE_DIFFERS;
    if (known_match == IMAGE_SAME || (known_match == IMAGE_UNKNOWN && has_gone(source)))
        return known;
    if (region->path[0] != '/')
        return place_vdso(source, &named);
    if (source->executable) {
        struct placement given = {.module = source->executable};
        enum image_match match = match_region(source, region, module_image(given.module), &given.bias);
        if (match == IMAGE_SAME ||
            (match == IMAGE_UNKNOWN && strcmp(region->path, first_file(source)->path) == 0))
            return given;
    }
    struct module_search search;
    search_init(&search, source, region);
    return search_file(&search);
}

struct placement layout_place_executable(const struct layout_source *source)
{
    struct image image = {0};
    int fd = keep_within_limit(source, reopen_regular_file(pin_link(source->tid, "exe")));
    if (fd >= 0 && image_read(&image, fd)) {
        uint64_t bias = proc_read_auxv(source->tid, AT_ENTRY) - image.header.e_entry;
        if (image_compare(&image, source->memory, bias) == IMAGE_SAME) {
            char path[PATH_MAX];
            struct module_search search;
            proc_read_link(path, "%d/exe", source->tid);
            search_init(&search, source, &(struct region){.path = path});
            struct module draft = draft_of(source, MODULE_ELF, search.its_path);
            draft.fd = fd;
            draft.is_executable = true;
            return (struct placement){add_module(source, (struct file_id){0}, draft, &image), bias};
        }
    }
    image_deinit(&image);
    close_descriptor(&fd);
    return (struct placement){0};
}

const struct module *layout_add_jit(const struct layout_source *source, const char *jitdump)
{
    struct module draft = draft_of(source, MODULE_JIT, "[jit]");
    draft.jitdump = jitdump ? within_root(source, jitdump) : NULL;
    return add_module(source, (struct file_id){0}, draft, NULL);
}

/* A script that has changed since the process began may no longer be what runs. */
const struct module *layout_add_scripts(const struct layout_source *source, const char *path,
                                        const char *problem, const char *source_folders)
{
    struct module draft = draft_of(source, MODULE_SCRIPT, path);
    draft.problem = problem;
    draft.source_folders = source_folders;
    struct proc_stat stat;
    if (source->pid && proc_read_stat(source->pid, source->pid, &stat))
        draft.modified_s = proc_started_s(&stat) + START_SLACK_S;
    return add_module(source, (struct file_id){0}, draft, NULL);
}
