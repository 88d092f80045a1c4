#include "target/space.h"

#include <sys/param.h>

#include "base/clock.h"
#include "elf/module_set.h"
#include "target/proc.h"
#include "target/space_layout.h"

/* How long a module is taken to be still in its place. */
#define CHECK_INTERVAL_NS (NS_PER_MS / 2)
/* How long code that was unmapped is remembered: longer than a sample waits to be unwound. */
#define FORMER_CODE_NS (250 * NS_PER_MS)
/* Reading the mappings may take 1/50 of the time, and this much at once: a program that starts needs it
 * many times in a row, and one with 20,000 mappings cannot afford that. */
#define RELOAD_SHARE 50
#define RELOAD_BURST_NS (10 * NS_PER_MS)
/* Changes that no look-up reveals are found this late, or later where that takes over 1/4000 of the time. */
#define REFRESH_INTERVAL_NS NS_PER_S
#define REFRESH_SHARE 4000

struct former_code {
    struct mapping mapping;
    uint64_t gone_ns;
};

struct space {
    struct module_set *modules;
    pid_t pid; /* 0 if the space never changes */
    struct live_memory live;
    const struct memory *memory;
    const struct module *jit, *executable;
    mapping_list mappings;
    VEC(uint64_t) checked_ns; /* for each mapping */
    VEC(struct former_code) former;
    uint64_t now_ns;
    bool is_fresh;     /* they were read, or that was tried, since the last space_touch */
    uint64_t paid_ns;  /* when the time spent on reading will have been earned */
    uint64_t stale_ns; /* when they are read again unasked */
};

struct space *space_create(struct module_set *modules, pid_t pid)
{
    struct space *space = xmalloc(sizeof *space);
    *space = (struct space){.modules = modules, .pid = pid, .live = live_memory_of(pid)};
    space->memory = &space->live.memory;
    return space;
}

static int compare_regions(const void *a, const void *b)
{
    return COMPARE(((const struct region *)a)->start, ((const struct region *)b)->start);
}

struct space *space_create_fixed(struct module_set *modules, const struct region *regions, size_t count,
                                 const struct memory *memory, const struct module *executable)
{
    struct space *space = space_create(modules, 0);
    space->memory = memory;
    VEC(struct region) sorted = {0};
    VEC_APPEND(&sorted, regions, count);
    VEC_SORT(&sorted, compare_regions);
    struct layout_source source = {.modules = modules,
                                   .memory = memory,
                                   .regions = sorted.items,
                                   .count = count,
                                   .executable = executable};
    layout_build(&source, &space->mappings);
    space->executable = layout_executable(&space->mappings);
    VEC_FREE(&sorted);
    return space;
}

struct space *space_copy(struct space *space)
{
    size_t count;
    const struct mapping *mappings = space_mappings(space, &count);
    struct space *copy = space_create(space->modules, 0);
    copy->live = space->live;
    copy->executable = space->executable;
    if (space->memory != &space->live.memory)
        copy->memory = space->memory;
    VEC_APPEND(&copy->mappings, mappings, count);
    return copy;
}

void space_destroy(struct space *space)
{
    if (!space)
        return;
    VEC_FREE(&space->mappings);
    VEC_FREE(&space->checked_ns);
    VEC_FREE(&space->former);
    free(space);
}

void space_touch(struct space *space, pid_t live_tid, uint64_t now_ns)
{
    if (space->pid)
        space->live.tid = live_tid;
    space->now_ns = now_ns;
    space->is_fresh = false;
}

const struct module *space_executable(const struct space *space)
{
    return space->executable;
}

const struct memory *space_memory(const struct space *space)
{
    return space->memory;
}

const struct mapping *space_peek(const struct space *space, uint64_t address)
{
    const struct mapping *mapping = space->mappings.items;
    if (!space->mappings.count)
        return NULL;
    for (size_t count = space->mappings.count; count > 1; count -= count / 2)
        mapping += mapping[count / 2].start <= address ? count / 2 : 0;
    return address - mapping->start < mapping->end - mapping->start ? mapping : NULL;
}

uint64_t space_known_end(const struct space *space, uint64_t address)
{
    const struct mapping *mapping = space_peek(space, address);
    return mapping ? mapping->end : 0;
}

static bool read_regions(struct space *space, struct region_list *list)
{
    if (region_list_read(list, space->live.tid))
        return true;
    pid_list threads = {0};
    proc_list(space->pid, &threads);
    size_t at = 0;
    while (at < threads.count && !region_list_read(list, threads.items[at]))
        at++;
    bool found = at < threads.count;
    if (found)
        space->live.tid = threads.items[at];
    VEC_FREE(&threads);
    return found;
}

static void remember_former_code(struct space *space, const mapping_list *before)
{
    size_t kept = 0;
    VEC_EACH (former, &space->former)
        if (space->now_ns < former->gone_ns + FORMER_CODE_NS)
            space->former.items[kept++] = *former;
    space->former.count = kept;
    VEC_EACH (old, before) {
        const struct mapping *now = old->executable ? space_peek(space, old->start) : NULL;
        if (old->executable && !(now && now->executable))
            VEC_PUSH(&space->former, (struct former_code){*old, space->now_ns});
    }
}

static void replace_mappings(struct space *space, const struct region_list *list)
{
    struct layout_source source = {
        .modules = space->modules,
        .memory = space->memory,
        .regions = list->regions.items,
        .count = list->regions.count,
        .pid = space->pid,
        .tid = space->live.tid,
        .jit = space->jit,
    };
    mapping_list before = space->mappings;
    space->mappings = (mapping_list){0};
    layout_build(&source, &space->mappings);
    space->jit = source.jit;
    space->executable = layout_executable(&space->mappings);
    remember_former_code(space, &before);
    VEC_FREE(&before);
    VEC_RESIZE(&space->checked_ns, space->mappings.count);
    VEC_EACH (checked_ns, &space->checked_ns)
        *checked_ns = space->now_ns;
}

/* A process that has gone keeps its last mappings, for the samples that are still to be unwound. */
bool space_reload(struct space *space)
{
    if (!space->pid)
        return true;
    uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    AUTO(region_list_deinit) struct region_list list = {0};
    bool alive = read_regions(space, &list);
    uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    if (alive)
        replace_mappings(space, &list);
    space->is_fresh = true;
    space->paid_ns = MAX(space->paid_ns, space->now_ns) + cost_ns * RELOAD_SHARE;
    space->stale_ns = space->now_ns + MAX(REFRESH_INTERVAL_NS, cost_ns * REFRESH_SHARE);
    return alive;
}

static bool may_reload(const struct space *space)
{
    return space->pid && !space->is_fresh && space->paid_ns <= space->now_ns + RELOAD_BURST_NS * RELOAD_SHARE;
}

static enum image_match check(struct space *space, const struct mapping *mapping)
{
    if (mapping->executable && !mapping->module) /* as when it was replaced while the mappings were read */
        return IMAGE_UNKNOWN;
    if (!space->pid || !mapping->module || mapping->module->kind != MODULE_ELF || mapping->is_copy)
        return IMAGE_SAME;
    uint64_t *checked_ns = &space->checked_ns.items[mapping - space->mappings.items];
    if (space->now_ns < *checked_ns + CHECK_INTERVAL_NS)
        return IMAGE_SAME;
    enum image_match match = image_compare(module_image(mapping->module), space->memory, mapping->bias);
    if (match != IMAGE_DIFFERS)
        *checked_ns = space->now_ns;
    return match;
}

static const struct mapping *find(struct space *space, uint64_t address, bool must_be_code)
{
    const struct mapping *mapping = space_peek(space, address);
    enum image_match match = IMAGE_DIFFERS;
    if (mapping && (mapping->executable || !must_be_code))
        match = check(space, mapping);
    if ((match != IMAGE_SAME || space->now_ns >= space->stale_ns) && may_reload(space) &&
        space_reload(space)) {
        mapping = space_peek(space, address);
        return mapping && (mapping->executable || !must_be_code) ? mapping : NULL;
    }
    return match == IMAGE_DIFFERS ? NULL : mapping;
}

const struct mapping *space_find(struct space *space, uint64_t address)
{
    return find(space, address, false);
}

const struct mapping *space_find_code(struct space *space, uint64_t address)
{
    const struct mapping *mapping = find(space, address, true);
    for (size_t i = space->former.count; !mapping && i-- > 0;) {
        const struct former_code *former = &space->former.items[i];
        if (address >= former->mapping.start && address < former->mapping.end &&
            space->now_ns < former->gone_ns + FORMER_CODE_NS)
            mapping = &former->mapping;
    }
    return mapping;
}

const struct mapping *space_mappings(struct space *space, size_t *count)
{
    if (!space->mappings.count)
        space_reload(space);
    *count = space->mappings.count;
    return space->mappings.items;
}

const struct module *space_add_scripts(struct space *space, const char *path, const char *problem,
                                       const char *source_folders)
{
    return layout_add_scripts(
        &(struct layout_source){.modules = space->modules, .pid = space->pid, .tid = space->live.tid}, path,
        problem, source_folders);
}
