#include "elf/module.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/dict.h"
#include "base/i18n.h"
#include "base/strings.h"
#include "base/text.h"
#include "base/thread.h"
#include "elf/elf_file.h"
#include "elf/module_set.h"

struct record {
    struct module module;
    struct image image;
    struct module_set *set;
};

struct script_place {
    uint64_t address;
    struct location location;
};

struct record_by_file {
    struct file_id file;
    struct record *record;
};

struct record_by_content {
    const char *content; /* interned */
    struct record *record;
};

struct root {
    uint64_t mount, inode;
    int fd;
};

struct module_set {
    pthread_mutex_t lock;
    VEC(struct record *) records;
    struct dict by_file, by_content, roots, places;
    struct strings strings;
    size_t file_count;
    const char *granted_rights;
};

/* Files are mapped, and whoever owns one may cut it short at any time. What is gone then reads as zeros,
 * which the readers refuse as they refuse any other damage. */
static void replace_lost_page(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    if (info->si_code != BUS_ADRERR ||
        mmap((void *)page_start((uintptr_t)info->si_addr), PAGE_SIZE, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved_errno;
}

struct module_set *module_set_create(void)
{
    elf_version(EV_CURRENT);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO}, NULL);
    struct module_set *set = xmalloc(sizeof *set);
    *set = (struct module_set){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .by_file = DICT_OF(struct record_by_file, record),
        .by_content = DICT_OF(struct record_by_content, record),
        .roots = DICT_OF(struct root, fd),
        .places = DICT_OF(struct script_place, location),
        .granted_rights = RIGHTS_OF_ANYONE,
    };
    return set;
}

void module_set_destroy(struct module_set *set)
{
    if (!set)
        return;
    VEC_EACH (record, &set->records) {
        close_descriptor(&(*record)->module.fd);
        image_deinit(&(*record)->image);
        free(*record);
    }
    for (uint32_t i = 0; i < set->roots.count; i++)
        close(((struct root *)dict_at(&set->roots, i))->fd);
    VEC_FREE(&set->records);
    dict_deinit(&set->by_file);
    dict_deinit(&set->by_content);
    dict_deinit(&set->roots);
    dict_deinit(&set->places);
    strings_deinit(&set->strings);
    free(set);
}

/* Takes `fd` over, and returns the set's one descriptor for that folder. */
static int share_root(struct module_set *set, int fd)
{
    struct statx status;
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status) != 0) {
        close_descriptor(&fd);
        return -1;
    }
    bool added;
    struct root key = {.mount = status.stx_mnt_id ^ (uint64_t)status.stx_dev_minor << 32,
                       .inode = status.stx_ino};
    struct root *root = dict_put(&set->roots, &key, &added);
    if (added)
        root->fd = fd;
    else
        close(fd);
    return root->fd;
}

/* A text that is equal for modules that can stand in for each other. The size tells a stripped file from
 * the one with symbols. */
static const char *content_of(struct module_set *set, const struct module *draft)
{
    struct stat status = {0};
    if (draft->kind == MODULE_JIT)
        return strings_format(&set->strings, "jit %zu", set->records.count);
    if (draft->kind == MODULE_SCRIPT)
        return strings_format(&set->strings, "script %s %d %s %s", draft->path, draft->root_fd,
                              draft->rights ?: "", draft->source_folders ?: "");
    if (draft->kind == MODULE_UNREADABLE)
        return strings_format(&set->strings, "unreadable %s %s", draft->path, draft->problem);
    fstat(draft->fd, &status);
    if (*draft->build_id)
        return strings_format(&set->strings, "build %s %ld", draft->build_id, status.st_size);
    return strings_format(&set->strings, "file %lu %lu %ld.%ld", status.st_dev, status.st_ino,
                          status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

static const char *keep_text(struct module_set *set, const char *text)
{
    return text ? strings_intern(&set->strings, text) : NULL;
}

const char *module_set_keep(struct module_set *set, const char *text)
{
    LOCK_SCOPE(&set->lock);
    return set->strings.by_hash.count < MOST_KEPT_NAMES ? keep_text(set, text) : "[too many names]";
}

uint64_t module_add_place(const struct module *module, const struct location *location)
{
    enum {
        ADDRESS_BITS = 52 /* which JSON holds exactly */
    };
    struct module_set *set = ((const struct record *)module)->set;
    uint64_t hash = text_hash(location->function, text_hash(location->file, (uint64_t)location->line << 32 |
                                                                                location->function_line));
    uint64_t address = MAX(hash >> (64 - ADDRESS_BITS), SCRIPT_UNLISTED + 1);
    LOCK_SCOPE(&set->lock);
    if (dict_get(&set->places, &address))
        return address;
    if (set->places.count == MOST_SCRIPT_PLACES)
        return SCRIPT_UNLISTED;
    ((struct script_place *)dict_put(&set->places, &address, NULL))->location =
        (struct location){keep_text(set, location->function), keep_text(set, location->file),
                          keep_text(set, location->function_file), location->line, location->function_line};
    return address;
}

struct location module_place(const struct module *module, uint64_t address)
{
    struct module_set *set = ((const struct record *)module)->set;
    LOCK_SCOPE(&set->lock);
    const struct script_place *place = dict_get(&set->places, &address);
    return place ? place->location
                 : (struct location){address == SCRIPT_UNREAD ? "[script not read]" : "[too many lines]", "",
                                     "", 0, 0};
}

void module_set_grant(struct module_set *set, const char *rights)
{
    LOCK_SCOPE(&set->lock);
    set->granted_rights = keep_text(set, rights);
}

static bool is_our_root(int fd)
{
    struct stat its, ours;
    return fstat(fd, &its) == 0 && stat("/", &ours) == 0 && its.st_dev == ours.st_dev &&
           its.st_ino == ours.st_ino;
}

static void note_rights(struct module_set *set, struct module *module)
{
    module->rights = module->pid ? keep_text(set, module->rights) : set->granted_rights;
    module->rights_here = !module->pid || is_our_root(module->root_fd) ? module->rights : RIGHTS_OF_ANYONE;
}

static struct record *add_record(struct module_set *set, const struct module *draft,
                                 const struct image *image)
{
    struct record *record = xcalloc(1, sizeof *record);
    record->module = *draft;
    record->set = set;
    record->module.index = (uint32_t)set->records.count;
    record->module.path = keep_text(set, draft->path);
    record->module.shown_path = keep_text(set, draft->shown_path ?: draft->path);
    record->module.build_id = keep_text(set, draft->build_id);
    record->module.problem = keep_text(set, draft->problem);
    record->module.jitdump = keep_text(set, draft->jitdump);
    record->module.source_folders = keep_text(set, draft->source_folders);
    note_rights(set, &record->module);
    if (image)
        record->image = *image;
    set->file_count += draft->fd >= 0;
    VEC_PUSH(&set->records, record);
    return record;
}

/* A file that was written over in place is no longer the module that it was. */
static bool is_intact(const struct record *record)
{
    if (record->module.kind != MODULE_ELF)
        return true;
    AUTO(image_deinit) struct image now;
    return image_read(&now, record->module.fd) && now.mark_hash == record->image.mark_hash;
}

const struct module *module_set_add(struct module_set *set, struct file_id file, const struct module *draft,
                                    struct image *image)
{
    struct module module = *draft;
    module.build_id = image ? image->build_id : "";
    LOCK_SCOPE(&set->lock);
    module.root_fd = share_root(set, module.root_fd);
    const char *content = content_of(set, &module);
    struct record_by_content *known = dict_put(&set->by_content, &content, NULL);
    if (!known->record || !is_intact(known->record)) {
        known->record = add_record(set, &module, image);
    } else if (image) {
        close(module.fd);
        image_deinit(image);
    }
    struct record *record = known->record;
    if (file.inode)
        ((struct record_by_file *)dict_put(&set->by_file, &file, NULL))->record = record;
    return &record->module;
}

const struct module *module_set_kernel(struct module_set *set)
{
    const struct module draft = {.kind = MODULE_SCRIPT, .path = KERNEL_MODULE, .fd = -1, .root_fd = -1};
    return module_set_add(set, (struct file_id){0}, &draft, NULL);
}

const struct module *module_set_find(struct module_set *set, struct file_id file)
{
    LOCK_SCOPE(&set->lock);
    const struct record_by_file *known = dict_get(&set->by_file, &file);
    return known ? &known->record->module : NULL;
}

bool module_set_is_full(struct module_set *set)
{
    /* Once its lines are read, a module has this many descriptors, and some 15 of our 65,530 mappings. */
    enum {
        DESCRIPTORS_EACH = 3,
        MOST_FILES = 3000
    };
    LOCK_SCOPE(&set->lock);
    return set->file_count >= MOST_FILES ||
           set->file_count * DESCRIPTORS_EACH + set->roots.count >= (size_t)getdtablesize() / 2;
}

struct error *module_set_open(struct module_set *set, const char *path, const struct module **module)
{
    int fd = open_regular_file(-1, path);
    if (fd < 0 && errno == EINVAL)
        return error_new(_("%s is not a regular file"), path);
    if (fd < 0)
        return error_system(errno, _("cannot open %s"), path);
    struct image image;
    if (!image_read(&image, fd)) {
        image_deinit(&image);
        close(fd);
        return error_new(_("%s is not an %s program or library"), path, ARCH_NAME);
    }
    struct stat status = {0};
    fstat(fd, &status);
    AUTO_FREE char *whole_path = realpath(path, NULL);
    struct module draft = {
        .kind = MODULE_ELF,
        .path = whole_path ? whole_path : path,
        .is_executable = true,
        .fd = fd,
        .root_fd = -1,
        .modified_s = status.st_mtime,
    };
    *module = module_set_add(set, (struct file_id){0}, &draft, &image);
    return NULL;
}

const struct image *module_image(const struct module *module)
{
    return &((const struct record *)module)->image;
}

Elf *module_begin_elf(const struct module *module)
{
    return module->kind == MODULE_ELF ? elf_begin(module->fd, ELF_C_READ_MMAP, NULL) : NULL;
}

struct elf_file *module_open_elf(const struct module *module)
{
    return module->kind == MODULE_ELF ? elf_file_open(fcntl(module->fd, F_DUPFD_CLOEXEC, 0), module->path)
                                      : NULL;
}
