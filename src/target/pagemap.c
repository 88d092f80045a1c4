#include "target/pagemap.h"

#include <sys/param.h>

#include "base/dict.h"
#include "target/proc.h"

/* The main thread may have exited. */
bool pagemap_read_regions(struct pagemap *map)
{
    pid_list tids = {0};
    bool is_read = region_list_read(&map->list, map->tid);
    if (!is_read)
        proc_list(map->pid, &tids);
    for (size_t i = 0; i < tids.count && !is_read; i++)
        is_read = region_list_read(&map->list, map->tid = tids.items[i]);
    VEC_FREE(&tids);
    return is_read;
}

bool pagemap_open(struct pagemap *map, pid_t pid)
{
    *map = (struct pagemap){-1, pid, .tid = pid};
    map->fd = pagemap_read_regions(map) ? proc_open("%d/pagemap", map->tid) : -1;
    if (map->fd < 0)
        region_list_deinit(&map->list);
    return map->fd >= 0;
}

void pagemap_close(struct pagemap *map)
{
    close_descriptor(&map->fd);
    region_list_deinit(&map->list);
}

/* Beyond the end of user space there is nothing to read, but a program may fault there. */
bool pagemap_read(const struct pagemap *map, uint64_t address, uint64_t entries[BLOCK_PAGES])
{
    memset(entries, 0, BLOCK_PAGES * sizeof *entries);
    return pread(map->fd, entries, BLOCK_PAGES * sizeof *entries,
                 (off_t)(address / PAGE_SIZE * sizeof *entries)) > 0 ||
           pagemap_is_current(map);
}

bool pagemap_is_current(const struct pagemap *map)
{
    uint64_t entry;
    return pread(map->fd, &entry, sizeof entry, 0) > 0;
}

static int smallest_first(const void *first, const void *second)
{
    const struct region *a = first, *b = second;
    return COMPARE(a->end - a->start, b->end - b->start);
}

void pagemap_each_block(struct pagemap *map,
                        void (*visit)(void *context, uint64_t address, const uint64_t entries[BLOCK_PAGES]),
                        void *context)
{
    AUTO(dict_deinit) struct dict met = DICT_OF_KEYS(uint64_t);
    uint64_t entries[BLOCK_PAGES], scanned = 0;
    VEC_SORT(&map->list.regions, smallest_first);
    VEC_EACH (region, &map->list.regions) {
        if (!region->writable && !region->executable && !region->inode)
            continue;
        scanned += region->end - region->start;
        for (uint64_t at = region->start / BLOCK_SIZE * BLOCK_SIZE;
             at < region->end && scanned <= MOST_SCANNED_BYTES; at += BLOCK_SIZE) {
            bool is_new;
            dict_intern(&met, &at, &is_new);
            if (is_new && pagemap_read(map, at, entries))
                visit(context, at, entries);
        }
    }
    map->list.regions.count = 0;
}
