/* The text of source files. A path comes from the target, so it is not trusted. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/strings.h"
#include "elf/module.h"

/* --source-map OLD=NEW */
struct source_map {
    const char *old_prefix, *new_prefix;
};

enum source_state {
    SOURCE_FOUND,
    SOURCE_NEWER, /* found, but changed after the program was built: lines may have moved */
    SOURCE_MISSING,
};

/* Who has named a file. The rights are those of target/rights.h. */
struct source_origin {
    int root_fd;                      /* its root, or -1 */
    const char *rights, *rights_here; /* in that root, and in ours */
    int64_t built_s;                  /* or 0 */
    const char *folders;              /* as a module's `source_folders` */
};

struct source_origin source_origin_of(const struct module *module);

struct source {
    enum source_state state;
    char *note; /* translated: why it is missing and what would find it, or that it is newer; else NULL */
    struct source_way *way;  /* how the file was reached; NULL if it was not, or is a recording's */
    char *text;              /* holds the lines */
    VEC(const char *) lines; /* line 1 first; without BOM, CR or LF, but not yet made printable */
};

/* Looks through the maps, inside the origin's root, then in our own. Only what lies within a mapped folder is
 * read with our rights, and all else with the origin's. The maps and the origin's parts must outlive it. */
struct source *source_load(const char *file, const struct source_map *maps, size_t map_count,
                           struct source_origin origin);

/* The sources that have been loaded for modules. A zeroed one is empty. */
struct source_cache {
    struct strings files;
    struct dict sources;
};

/* As source_load, once for each file and module. The source lives as long as the cache. */
const struct source *source_cache_get(struct source_cache *cache, const char *file,
                                      const struct module *module, const struct source_map *maps,
                                      size_t map_count);
void source_cache_deinit(struct source_cache *cache);

/* A path by which one of our processes, such as an editor, can open the file, for the caller to free. NULL if
 * there is none, or if it now leads to something that source_load would refuse. */
char *source_path(const struct source *source);

/* From the bytes of a file, as a recording holds them. */
struct source *source_from_bytes(const char *bytes, size_t size);
void source_destroy(struct source *source);
