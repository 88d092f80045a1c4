#include "symbols/source.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/i18n.h"
#include "base/text.h"
#include "target/rights.h"

enum {
    MAX_SOURCE_MB = 64, /* SQLite, in one file, has 9 */
    MAX_SOURCE_SIZE = MAX_SOURCE_MB << 20,
};

struct source_way {
    int root_fd; /* or -1 for ours */
    const char *rights;
    const char *mapped; /* the NEW of a map, with which the path begins; or NULL */
    char path[];
};

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

/* Takes over `text`, which has room for one more byte. A line ends as it does for a compiler: with LF, CRLF
 * or a CR alone. */
static void split_lines(struct source *source, char *text, size_t size)
{
    source->text = text;
    text[size] = '\0';
    const char *end = text + size;
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    while (text < end) {
        VEC_PUSH(&source->lines, text);
        while (text < end && *text != '\n' && *text != '\r')
            text++;
        size_t break_size = text[0] == '\r' && text[1] == '\n' ? 2 : 1;
        *text = '\0';
        text += break_size;
    }
}

struct source *source_from_bytes(const char *bytes, size_t size)
{
    struct source *source = xcalloc(1, sizeof *source);
    split_lines(source, xmemdup(size ? bytes : "", size, size + 1), size);
    return source;
}

void source_destroy(struct source *source)
{
    if (!source)
        return;
    free(source->note);
    free(source->way);
    free(source->text);
    VEC_FREE(&source->lines);
    free(source);
}

struct source_origin source_origin_of(const struct module *module)
{
    return (struct source_origin){module->root_fd, module->rights, module->rights_here, module->modified_s,
                                  module->source_folders};
}

struct source_search {
    struct source *source;
    struct source_origin origin;
};

static void note_failure(struct source *source, char *note)
{
    if (source->note)
        free(note);
    else
        source->note = note;
}

/* The plain path where that is the same file for us, and otherwise one through our hold on the root. */
static char *path_for_others(int root_fd, const char *path, const struct stat *file)
{
    struct stat ours;
    if (root_fd < 0 || (stat(path, &ours) == 0 && ours.st_dev == file->st_dev && ours.st_ino == file->st_ino))
        return xstrdup(path);
    AUTO_FREE char *through_root = xasprintf("/proc/%d/fd/%d/%s", getpid(), root_fd, path + (*path == '/'));
    /* A symbolic link inside would lead out of that root. */
    bool is_same =
        stat(through_root, &ours) == 0 && ours.st_dev == file->st_dev && ours.st_ino == file->st_ino;
    return is_same ? xstrdup(through_root) : NULL;
}

static int open_way(const struct source_way *way)
{
    if (way->mapped) {
        const char *rest = way->path + strlen(way->mapped);
        rest += strspn(rest, "/");
        int fd = *rest ? open_regular_file_beneath(way->mapped, rest) : open_regular_file(-1, way->mapped);
        if (fd >= 0 || errno == ENOENT)
            return fd;
    }
    return rights_open(way->rights, way->root_fd, way->path);
}

char *source_path(const struct source *source)
{
    AUTO_CLOSE int fd = source->way ? open_way(source->way) : -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return NULL;
    return path_for_others(source->way->root_fd, source->way->path, &status);
}

static bool try_file(const struct source_search *search, int root_fd, const char *mapped, const char *path)
{
    struct source *source = search->source;
    const struct source_origin *origin = &search->origin;
    size_t path_size = strlen(path) + 1;
    AUTO_FREE struct source_way *way = xmalloc(sizeof *way + path_size);
    *way = (struct source_way){root_fd, root_fd < 0 ? origin->rights_here : origin->rights, mapped};
    memcpy(way->path, path, path_size);
    AUTO_CLOSE int fd = open_way(way);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0) {
        if (errno == EINVAL)
            note_failure(source, xasprintf(_("%s is not a regular file"), path));
        else if (errno == EACCES && geteuid() == 0)
            note_failure(source,
                         xasprintf(_("%s is closed to the program's user; to read it with your rights, "
                                     "name its folder with --source-map FOLDER=FOLDER"),
                                   path));
        else if (errno != ENOENT && errno != ENOTDIR)
            note_failure(source, xasprintf(_("cannot read %s: %s"), path, strerror(errno)));
        return false;
    }
    if (status.st_size > MAX_SOURCE_SIZE) {
        note_failure(source, xasprintf(_("%s is larger than the limit of %d MiB"), path, MAX_SOURCE_MB));
        return false;
    }
    size_t size = 0, wanted = (size_t)status.st_size;
    char *text = xmalloc(wanted + 1);
    for (ssize_t got; size < wanted && (got = read(fd, text + size, wanted - size)) > 0;)
        size += (size_t)got;
    split_lines(source, text, size);

    bool is_newer = origin->built_s && status.st_mtime > origin->built_s;
    source->state = is_newer ? SOURCE_NEWER : SOURCE_FOUND;
    source->way = way;
    way = NULL;
    free(source->note);
    source->note = is_newer ? xasprintf(_("%s is newer than the program; its lines may have moved"),
                                        text_base_name(path))
                            : NULL;
    return true;
}

/* What follows the folder `prefix` in `file`, or NULL. "." and "" are the folder of every relative path. */
static const char *after_prefix(const char *file, const char *prefix)
{
    while (prefix[0] == '.' && (prefix[1] == '/' || !prefix[1]))
        prefix += 1 + strspn(prefix + 1, "/");
    size_t length = strlen(prefix);
    if (!length)
        return *file == '/' ? NULL : file;
    if (strncmp(file, prefix, length) != 0)
        return NULL;
    return prefix[length - 1] == '/' || file[length] == '/' || !file[length] ? file + length : NULL;
}

static bool try_map(const struct source_search *search, const char *file, const struct source_map *map)
{
    const char *rest = after_prefix(file, map->old_prefix);
    if (!rest)
        return false;
    const char *folder = *map->new_prefix ? map->new_prefix : ".";
    rest += *rest == '/';
    bool needs_slash = *rest && folder[strlen(folder) - 1] != '/';
    AUTO_FREE char *path = xasprintf("%s%s%s", folder, needs_slash ? "/" : "", rest);
    int root_fd = search->origin.root_fd;
    return try_file(search, -1, folder, path) ||
           (root_fd >= 0 && *path == '/' && try_file(search, root_fd, NULL, path));
}

struct source *source_load(const char *file, const struct source_map *maps, size_t map_count,
                           struct source_origin origin)
{
    struct source *source = xcalloc(1, sizeof *source);
    source->state = SOURCE_MISSING;
    if (!*file) {
        source->note = xstrdup(_("this code has no line numbers"));
        return source;
    }
    struct source_search search = {source, origin};
    if (*file == '<') { /* as an interpreter calls what it has read from elsewhere */
        note_failure(source, xasprintf(_("%s is no file"), file));
        return source;
    }
    for (size_t i = 0; i < map_count; i++)
        if (try_map(&search, file, &maps[i]))
            return source;
    for (const char *folder = *file == '/' ? NULL : origin.folders; folder && *folder;) {
        size_t length = strcspn(folder, "\n");
        AUTO_FREE char *path = xasprintf("%.*s/%s", (int)length, folder, file);
        if (try_file(&search, origin.root_fd, NULL, path))
            return source;
        folder += length + (folder[length] != '\0');
    }
    if ((origin.root_fd >= 0 && *file == '/' && try_file(&search, origin.root_fd, NULL, file)) ||
        try_file(&search, -1, NULL, file))
        return source;
    note_failure(source,
                 xasprintf(*file == '/'
                               ? _("%s is missing; if it has moved, use --source-map OLD=NEW")
                               : _("%s is missing; name the top of its tree with --source-map .=FOLDER"),
                           file));
    return source;
}

struct cached_source {
    const char *file;
    const struct module *module;
    struct source *source;
};

const struct source *source_cache_get(struct source_cache *cache, const char *file,
                                      const struct module *module, const struct source_map *maps,
                                      size_t map_count)
{
    if (!cache->sources.record_size)
        cache->sources = DICT_OF(struct cached_source, source);
    struct cached_source key = {strings_intern(&cache->files, file), module, NULL},
                         *cached = dict_put(&cache->sources, &key, NULL);
    if (!cached->source)
        cached->source = source_load(key.file, maps, map_count, source_origin_of(module));
    return cached->source;
}

void source_cache_deinit(struct source_cache *cache)
{
    for (uint32_t i = 0; i < cache->sources.count; i++)
        source_destroy(((struct cached_source *)dict_at(&cache->sources, i))->source);
    dict_deinit(&cache->sources);
    strings_deinit(&cache->files);
}
